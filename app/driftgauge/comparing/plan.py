"""The profile of a table that comes in batches. How it is read is settled once, from a sample of all of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.profiles import Layout, NumericSummary, Profile, build_profile
from driftgauge.sources.batches import counting_from
from driftgauge.tables import NO_LIMITS, ColumnType, Reading, Table, conform, infer_types, timestamp_columns
from driftgauge.tables.values.columns import as_numbers
from driftgauge.tables.values.inference import are_codes
from driftgauge.wording import quoted

# Merging costs nearly as much for one more profile as for this many.
FAN_IN = 16
# Such as 1.234, which is a thousand times more if the mark sets off thousands.
_EITHER_WAY = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"


class MistypedError(Exception):
    """A column that the sample showed as numbers has turned out to hold codes. Its one argument is the column."""


@dataclass(frozen=True)
class Plan:
    """`model` is the sample without its rows. `witnesses` has, by column, a doubtful number and how it was read."""

    reading: Reading
    layout: Layout
    newest_windows: int | None
    given: frozenset[str]
    model: Table
    witnesses: dict[str, tuple[str, float]] = field(default_factory=dict)

    @classmethod
    def settle(cls, sample: Table, reading: Reading, layout: Layout, newest_windows: int | None = None) -> "Plan":
        sample = conform(sample, reading, layout.timestamp)
        uncut = replace(layout, window=None)
        try:
            types = build_profile(sample, uncut, newest_windows=newest_windows).layout.types
        except InputError as error:
            if not error.row:
                raise
            # The batch that holds the faulty row will give its true number.
            scored = {
                name: values
                for name, values in sample.columns.items()
                if name not in timestamp_columns(layout.timestamp)
            }
            types = infer_types(
                replace(sample, columns=scored), layout.types | dict.fromkeys(layout.segment_by, "categorical")
            )
        witnesses = {}
        for name, values in _numbers_as_text(sample, types):
            if len(places := values.str.contains(_EITHER_WAY).arg_true()):
                witnesses[name] = values[places[0]], as_numbers(values, sample.notation)[0][places[0]]
        given = frozenset(name for name, kind in layout.types.items() if kind != "empty")
        layout = replace(layout, types=layout.types | types)
        return cls(reading, layout, newest_windows, given, replace(sample, columns={}, rows=0), witnesses)

    def carry_out(self, profile_all: Callable[["Plan"], Profile]) -> Profile:
        """`profile_all` reads every batch. It is called again if a column turns out to be of another type."""
        try:
            profile = profile_all(self)
            numeric = profile.whole.of_kind(NumericSummary)
            mistyped = [name for name, column in numeric.items() if self._holds_labels(name, column)]
        except MistypedError as error:
            mistyped = list(error.args)
        if not mistyped:
            return profile
        types = dict(self.layout.types)
        types |= dict.fromkeys(mistyped, "categorical")
        return replace(self, layout=replace(self.layout, types=types)).carry_out(profile_all)

    def profile(self, batches: Iterable[Table], *, exact: bool = False) -> Profile:
        """Unless it is to be `exact`, the profile is shrunk as it grows."""
        profiles = self._profiles(batches)
        if exact:
            return merge_all(list(profiles))
        shrunk = (profile.shrink() for profile in profiles)
        total = next(shrunk)
        while group := list(islice(shrunk, FAN_IN if len(total.parts) == 1 else 2)):
            total = self._grown(total, group)
        return total

    def _grown(self, total: Profile, group: list[Profile]) -> Profile:
        """Only the parts that grow are merged: in a file that is in order of time, few windows do."""
        alike = all(profile.layout == total.layout for profile in group)
        # Pooling segments moves rows between parts that did not grow.
        alike &= self.layout.known_segments is None or not self.layout.segment_by
        grown = {
            part: summary for part, summary in total.parts.items() if not alike or any(part in p.parts for p in group)
        }
        merged = merge_all([Profile(total.layout, grown), *group]).shrink()
        total = _within_limits(Profile(merged.layout, total.parts | merged.parts if alike else merged.parts))
        if not self.newest_windows:
            return total
        kept = {None, *list(total.windows())[-self.newest_windows :]}
        parts = {part: summary for part, summary in total.parts.items() if part.window in kept}
        return Profile(total.layout, parts).shrink(coarse_windows=True)

    def _profiles(self, batches: Iterable[Table]) -> Iterator[Profile]:
        layout, rows = self.layout, 0
        for batch in batches:
            batch = conform(batch, self.reading, None)
            batch = replace(batch, notation=self.model.notation, date_format=self.model.date_format)
            with counting_from(rows):
                profile = build_profile(batch, layout, newest_windows=self.newest_windows)
            numeric = profile.whole.of_kind(NumericSummary)
            for name, values in _numbers_as_text(batch, profile.layout.types):
                if name not in self.given and _has_codes(values, numeric[name]):
                    raise MistypedError(name)
                if name in self.witnesses:
                    self._check_marks(name, values, rows)
            # A column that was empty until now has its type from here on.
            layout, rows = replace(layout, types=layout.types | profile.layout.types), rows + batch.rows
            yield profile

    def _check_marks(self, name: str, values: pl.Series, rows: int) -> None:
        """A column's own cells decide its decimal mark. They must not decide otherwise in one batch."""
        cell, meant = self.witnesses[name]
        cells = pl.concat([values, pl.Series([cell])])
        if as_numbers(cells, self.model.notation)[0][-1] == meant:
            return
        proved = as_numbers(cells, "." if self.model.notation == "," else ",")[0][-1] != meant
        if proved or values.str.contains(_EITHER_WAY).any():
            raise InputError(
                f"Column {quoted(name)} seems to have another decimal mark in rows {rows + 1} to {rows + len(values)} "
                f"than where it has {quoted(cell)}. Write its numbers in one way, or set `decimal` if they are.",
                field="decimal",
                column=name,
            )

    def _holds_labels(self, name: str, column: NumericSummary) -> bool:
        """Words among a few numbers are labels. Enough words to matter otherwise would be in the sample."""
        return name not in self.given and column.unparsable > 0 and len(column.values) <= 10


def merge_all(profiles: Sequence[Profile]) -> Profile:
    return _within_limits(Profile.merge(profiles))


def _within_limits(profile: Profile) -> Profile:
    """Batches that each have few segments may have too many together, which only current rows may."""
    if profile.layout.known_segments is None and len(profile.segments) > NO_LIMITS.max_segments:
        raise InputError(str(NO_LIMITS.refusal("max_segments")), field="segment_by")
    return profile


def _numbers_as_text(table: Table, types: dict[str, ColumnType]) -> list[tuple[str, pl.Series]]:
    texts = {name: values for name, values in table.columns.items() if values.dtype == pl.String}
    return [(name, values) for name, values in texts.items() if types.get(name) == "numeric"]


def _has_codes(values: pl.Series, summary: NumericSummary) -> bool:
    whole = (summary.values == np.floor(summary.values)).all()
    return bool(whole and are_codes(values))

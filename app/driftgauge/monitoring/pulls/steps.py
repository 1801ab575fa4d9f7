"""One step of a pull: from a source's rows to profiles. The server and `driftgauge pull` both run this."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from driftgauge.comparing.plan import Plan
from driftgauge.comparing.profiling import LEARNED_WINDOWS, reading_of, reference_profile
from driftgauge.errors import InputError
from driftgauge.monitoring.ingest.merging import looked_at_again, merge_as, settled_by
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.options import validated
from driftgauge.profiles import Profile, build_window_profiles
from driftgauge.replies import PullStep
from driftgauge.sources.batches import PULLED_CELLS, regrouped
from driftgauge.sources.connections.failures import SourceError, cause_of, explained
from driftgauge.sources.connections.opening import read_source
from driftgauge.sources.connections.time_limit import TimeLimit
from driftgauge.sources.connections.wanted import Period, Wanted, lacking
from driftgauge.tables import NO_LIMITS, Habits, Limits, Table, conform, read_timestamps, timestamp_columns
from driftgauge.tables.conforming import named_as_expected
from driftgauge.timing import DAY, EPOCH, INSTANT, epoch_micros, parse_length, rfc3339
from driftgauge.wording import quoted

# A step holds the profiles of this many windows at most.
MOST_WINDOWS = 32
# Merging many profiles at once is cheaper, but each takes megabytes until then.
_MOST_UNMERGED = 16


@dataclass(frozen=True)
class Found:
    """What a step found before `until`. A window's digest changes with its rows, but not with their order."""

    until: datetime
    reference: Profile | None = None
    windows: dict[datetime, Profile] = field(default_factory=dict)
    digests: dict[datetime, str] = field(default_factory=dict)
    habits: Habits = field(default_factory=Habits)


def as_result(found: Found) -> dict[str, Any]:
    """As `driftgauge pull` sends it."""

    def text(profile: Profile) -> str:
        return b64encode(profile.to_bytes()).decode()

    windows = [
        {"start": rfc3339(start), "digest": found.digests[start], "profile": text(profile)}
        for start, profile in found.windows.items()
    ]
    shown = {habit: way for habit, way in found.habits.shown.items() if way}
    reference = found.reference and text(found.reference)
    return {"until": rfc3339(found.until), "reference": reference, "windows": windows, "file_habits": shown}


class _Crowded(Exception):
    """The step has too many windows with rows. Its one argument is where it should end."""


def take_step(step: PullStep, seconds: float, limits: Limits, meanwhile: Callable[[], None] = lambda: None) -> Found:
    """Any failure of the source is a `SourceError`."""
    while True:
        reader = _Reader(step, TimeLimit(seconds), limits)
        try:
            return reader.limit.run(reader.reference if step.reference else reader.windows, meanwhile)
        except _Crowded as crowded:
            step = step.model_copy(update={"until": crowded.args[0]})
        except SourceError:
            raise
        except InputError as error:
            raise SourceError(f"{cause_of(error)}." if error.row or error.field == "decimal" else str(error)) from None


class _Reader:
    def __init__(self, step: PullStep, limit: TimeLimit, limits: Limits) -> None:
        self.limit, self._step, self._limits = limit, step, limits
        self._options = options = validated(MonitorOptions, step.options)
        assert options.source and options.timestamp
        self._timestamp, self._shown = options.timestamp, Habits()
        habits = Habits.from_json(step.file_habits).expecting(step.columns)
        self._reading = reading_of(options, NO_LIMITS, habits, trusted=True)
        first, *clock = timestamp_columns(options.timestamp)
        # Beside a column of times, a column of dates stands at some midnight near the row's time.
        margin = 2 * DAY if clock else timedelta()
        since, until, alone = step.since - margin, step.until + margin, not (clock and options.date_format)
        period = Period(first, options.timezone, since, until, options.lookback, alone)
        self._wanted = Wanted(options.source, self._reading, limit, period, tuple(step.required))

    def reference(self) -> Found:
        with closing(self._batches()) as batches:
            if (first := next(batches, None)) is None:
                raise SourceError(
                    f"It has no rows for the reference, before {rfc3339(self._step.until)}. "
                    "Correct `since` or `reference_until`."
                )
            plan = Plan.settle(first[0], self._reading, self._options.layout(), LEARNED_WINDOWS)
            # The source is read a second time only if a column turns out to be of another type.
            readings = chain([chain([first], batches)], iter(self._batches, None))
            profile = plan.carry_out(lambda plan: plan.profile(table for table, _ in next(readings)))
        profile = reference_profile(profile, self._options).shrink(coarse_windows=True)
        return Found(self._step.until, profile, habits=self._shown)

    def windows(self) -> Found:
        layout = self._options.layout(self._step.column_types, map(tuple, self._step.known_segments))
        pieces: dict[datetime, list[Profile]] = defaultdict(list)
        sums: dict[datetime, int] = defaultdict(int)

        def folded(own: list[Profile]) -> Profile:
            merged = looked_at_again(merge_as(own, layout.types), layout)
            return merged.shrink(known_segments=layout.known_segments, large_vocabularies=self._step.large_vocabularies)

        with closing(self._batches()) as batches:
            for table, times in batches:
                for start, total in self._summed_by_window(table, times):
                    sums[start] = (sums[start] + total) % 2**64
                if len(sums) > MOST_WINDOWS:
                    raise _Crowded(sorted(sums)[MOST_WINDOWS])
                profiles = build_window_profiles(table, layout, NO_LIMITS, latest=self._step.until)
                for start, profile in profiles.items():
                    pieces[start].append(profile.shrink())
                while sum(len(own) - 1 for own in pieces.values()) >= _MOST_UNMERGED:
                    fullest = max(pieces.values(), key=len)
                    fullest[:] = [folded(fullest)]
                layout = replace(layout, types=layout.types | settled_by(list(profiles.values())))
                del table, profiles  # Or they would still be held while the next batch is read.
        windows = {start: folded(pieces[start]) for start in sorted(pieces)}
        return Found(self._step.until, None, windows, {at: f"{sums[at]:016x}" for at in windows}, self._shown)

    def _batches(self) -> Generator[tuple[Table, np.ndarray]]:
        """Exactly the step's rows, each batch with their times."""
        with closing(read_source(self._wanted)) as tables:
            for batch in regrouped(filter(None, map(self._vetted, tables)), PULLED_CELLS // 2):
                table, times = self._in_period(batch)
                self._shown = self._shown.joined(table.habits)
                if table.rows:
                    yield table, times

    def _vetted(self, table: Table) -> Table | None:
        """Each file is looked at by itself, since among others its lost column would pass for nulls."""
        self.limit.check()
        self._limits.check("max_columns", len(table.columns))
        if not table.rows:
            return None
        table = named_as_expected(table, self._reading.habits)
        for name in timestamp_columns(self._timestamp):
            if name not in table.columns:
                raise lacking(name)
        if not table.columns.keys() >= set(self._step.required):
            within, _ = self._in_period(table)
            # The fields of a record come and go.
            present = {name.partition(".")[0] for name in within.columns}
            lost = [name for name in self._step.required if name.partition(".")[0] not in present]
            if lost and within.rows:
                raise SourceError(
                    f"It has lost the column {', '.join(map(quoted, lost[:5]))}. "
                    "Bring that back or, if it is gone for good, ignore it in `columns`."
                )
        return table

    def _in_period(self, table: Table) -> tuple[Table, np.ndarray]:
        """A row with no time is in no window, as in a database, where no range finds it."""
        with explained():
            table = conform(table, self._reading, self._timestamp)
            for name in timestamp_columns(self._timestamp):
                if table.columns[name].has_nulls():
                    table = table.filtered(table.columns[name].is_not_null().to_numpy())
            times = read_timestamps(table, self._timestamp, self._options.timezone)
        kept = (times >= epoch_micros(self._step.since)) & (times < epoch_micros(self._step.until))
        return (table, times) if kept.all() else (table.filtered(kept), times[kept])

    def _summed_by_window(self, table: Table, times: np.ndarray) -> Iterator[tuple[datetime, int]]:
        """The sum of its rows' hashes for each window, oldest first, up to one more than a step may have."""
        kept = sorted(name for name in table.columns if not self._options.ignores(name))
        # The same rows give another profile under other names, types or rules.
        seed = crc32(repr([kept, self._options.layout()]).encode())
        hashes = pl.DataFrame({str(place): table.columns[name] for place, name in enumerate(kept)}).hash_rows(seed)
        order = times.argsort(kind="stable")
        times, hashed, first = times[order], hashes.to_numpy()[order], 0
        for _ in range(MOST_WINDOWS + 1):
            if first < len(times):
                instant = EPOCH + int(times[first]) * INSTANT
                start, end = parse_length(self._options.window).window_at(instant, self._options.timezone)
                after = int(times.searchsorted(epoch_micros(end)))
                yield start, int(hashed[first:after].sum())
                first = after

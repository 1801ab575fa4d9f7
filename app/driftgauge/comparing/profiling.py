"""From whatever a user holds to a profile."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftgauge.comparing.plan import Plan
from driftgauge.errors import InputError, TooLargeError
from driftgauge.options import Options, validated
from driftgauge.profiles import MAGIC, Layout, Profile, build_profile
from driftgauge.profiles.encoding import decode
from driftgauge.profiles.layout import CUT_OPTIONS
from driftgauge.rendering.progress import progress_bar
from driftgauge.sources import open_batches
from driftgauge.sources.batches import Batches
from driftgauge.tables import (
    NO_LIMITS,
    Habits,
    Limits,
    Reading,
    ReadOptions,
    Table,
    conform,
    read_bytes,
    read_table,
    unpack,
)
from driftgauge.wording import quoted

# Up to this many cells a profile stays exact.
MOST_EXACT_CELLS = 100_000_000
# A longer file is shrunk however narrow it is, or two of them would need over a gigabyte.
MOST_EXACT_FILE_ROWS = 10_000_000
# Enough windows to learn how a column varies: two months of days.
LEARNED_WINDOWS = 60


@dataclass(frozen=True)
class Upload:
    """A file that is already in memory. Unless it is `trusted`, it is unpacked under a cap on memory and time."""

    data: bytes
    media_type: str = ""
    trusted: bool = False


@dataclass(frozen=True)
class LargeFile:
    """A file that has only been looked through. It is read, in batches, when it is profiled."""

    path: Path
    batches: Batches
    reading: Reading
    habits: Habits
    exact: bool

    def profile(self, layout: Layout, newest_windows: int | None) -> Profile:
        def tables(advance: Callable[[float], None]) -> Iterator[Table]:
            rows = 0
            for table in self.batches.read():
                advance(rows / self.batches.rows)
                rows += table.rows
                yield table

        plan = Plan.settle(self.batches.sample, self.reading, layout, newest_windows)
        with _opening(self.path), progress_bar(f"Reading {self.path.name}") as advance:
            return plan.carry_out(lambda plan: plan.profile(tables(advance), exact=self.exact))


Opened = Table | Profile | LargeFile


def profile(table: Any, *, like: Profile | None = None, **options: Any) -> Profile:
    """Summarise a table, to be merged, stored, sent or compared.

    Takes the options that read, cut and type a table: `columns`, `timestamp`, `window`, `timezone` and `segment_by`.
    `like` copies those, and the column types, from another profile, so that the two can merge.
    """
    parsed, layout = profiling_options(like, options)
    return profile_of(open_source(table, parsed, habits=Habits().expecting(layout.types)), layout)


def profiling_options(like: Profile | None, options: dict[str, Any]) -> tuple[Options, Layout]:
    for name in options.keys() & Options.model_fields.keys() - {"columns", *CUT_OPTIONS, *ReadOptions.model_fields}:
        raise InputError(f"{quoted(name)} does not change a profile. Give it to compare instead.", field=name)
    parsed = validated(Options, {**cut_options(like), **options})
    return parsed, parsed.layout(like.layout.types if like else None)


def cut_options(source: Any) -> dict[str, Any]:
    """The options that `source` was cut with, if it is a profile."""
    return {name: getattr(source.layout, name) for name in CUT_OPTIONS} if isinstance(source, Profile) else {}


def open_source(
    source: Any, options: Options, limits: Limits = NO_LIMITS, habits: Habits | None = None, *, shrunk: bool = False
) -> Opened:
    """Like `load`, but a large file is left to be read in batches. `shrunk` says that its profile need not be exact."""
    if not isinstance(source, str | os.PathLike):
        return load(source, options, limits, habits)
    path, reading = Path(source), reading_of(options, limits, habits, trusted=True)
    with _opening(source), progress_bar(f"Looking through {path.name}") as advance:
        # A pipe can be read only once.
        batches = open_batches(path, reading, advance) if path.is_file() else None
    if batches is None:
        return load(source, options, limits, habits)
    exact = not shrunk and batches.rows <= min(
        MOST_EXACT_FILE_ROWS, MOST_EXACT_CELLS // max(1, len(batches.sample.columns))
    )
    return LargeFile(path, batches, reading, conform(batches.sample, reading, options.timestamp).habits, exact)


def reading_of(options: Options, limits: Limits, habits: Habits | None, *, trusted: bool) -> Reading:
    return Reading(options, (habits or Habits()).expecting(options.named_columns), limits, trusted)


def load(source: Any, options: Options, limits: Limits = NO_LIMITS, habits: Habits | None = None) -> Table | Profile:
    """Read a path, an upload or a table in memory. A file may also hold a serialised profile.

    `habits` are what earlier files settled. A `Table` or a `Profile` has been read already.
    """
    if isinstance(source, Table | Profile):
        return source
    if isinstance(source, str | os.PathLike):
        with _opening(source):
            source = Upload(Path(source).read_bytes(), trusted=True)
    reading = reading_of(options, limits, habits, trusted=not isinstance(source, Upload) or source.trusted)
    try:
        if not isinstance(source, Upload):
            return conform(read_table(source, limits), reading, options.timestamp)
        data = unpack(source.data, limits, trusted=source.trusted)
        if data.startswith(MAGIC):
            return Profile(*decode(data, limits))
        return conform(read_bytes(data, reading, source.media_type), reading, options.timestamp)
    except MemoryError:
        raise TooLargeError("The table needs more memory than there is. Split it into parts.") from None


@contextmanager
def _opening(path: str | os.PathLike[str]) -> Iterator[None]:
    if "\0" in str(path):
        raise InputError(f"The file {quoted(str(path), 200)} cannot be read: its name holds a NUL. Check its path.")
    try:
        yield
    except (OSError, UnicodeEncodeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"The file {quoted(str(path), 200)} cannot be read: {reason}. Check its path.") from None


def habits_of(source: Opened) -> Habits:
    """What `source` settles about later files. A profile keeps its columns' names, but not their order."""
    return Habits().expecting(source.layout.types) if isinstance(source, Profile) else source.habits


def profile_of(
    source: Opened, layout: Layout, limits: Limits = NO_LIMITS, *, newest_windows: int | None = None
) -> Profile:
    if isinstance(source, Profile):
        return source.retyped(layout.types)
    if isinstance(source, LargeFile):
        return source.profile(layout, newest_windows)
    built = build_profile(source, layout, limits, newest_windows=newest_windows)
    return built.shrink() if source.rows * len(source.columns) > MOST_EXACT_CELLS else built


def reference_profile(source: Opened, options: Options, limits: Limits = NO_LIMITS) -> Profile:
    """The profile of a reference, whose column types every current table then follows."""
    layout = options.layout()
    if isinstance(source, Profile):
        # A profile that was not cut by time just has no history to learn from.
        layout.check_same_cut(source.layout, CUT_OPTIONS if source.windows() else ["segment_by"])
    reference = profile_of(source, layout, limits, newest_windows=LEARNED_WINDOWS)
    if not reference.rows or not reference.layout.types:
        raise InputError("The reference is empty. Give it at least one row and one column to score.", field="reference")
    options.check_columns(reference.layout.types)
    oldest = min(list(reference.windows())[-LEARNED_WINDOWS:], default=None)
    parts = {
        part: rows for part, rows in reference.parts.items() if not (oldest and part.window and part.window < oldest)
    }
    return Profile(replace(layout, types=reference.layout.types), parts)

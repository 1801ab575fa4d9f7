"""From whatever a user holds to a profile."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftgauge.errors import InputError, TooLargeError, quoted
from driftgauge.options import Options, validated
from driftgauge.profiles import MAGIC, Layout, Profile, build_profile
from driftgauge.profiles.encoding import decode
from driftgauge.profiles.layout import CUT_OPTIONS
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

# Up to this many cells a profile stays exact.
MOST_EXACT_CELLS = 100_000_000
# Enough windows to learn how a column varies: two months of days.
LEARNED_WINDOWS = 60


@dataclass(frozen=True)
class Upload:
    """A file that is already in memory."""

    data: bytes
    media_type: str = ""


def profile(table: Any, *, like: Profile | None = None, **options: Any) -> Profile:
    """Summarise a table, to be merged, stored, sent or compared.

    Takes the options that read, cut and type a table: `columns`, `timestamp`, `window`, `timezone` and `segment_by`.
    `like` copies those, and the column types, from another profile, so that the two can merge.
    """
    for name in options.keys() & Options.model_fields.keys() - {"columns", *CUT_OPTIONS, *ReadOptions.model_fields}:
        raise InputError(f"{quoted(name)} does not change a profile. Give it to compare instead.", field=name)
    parsed = validated(Options, {**cut_options(like), **options})
    layout = parsed.layout(like.layout.types if like else None)
    return profile_of(load(table, parsed, habits=Habits().expecting(layout.types)), layout)


def cut_options(source: Any) -> dict[str, Any]:
    """The options that `source` was cut with, if it is a profile."""
    return {name: getattr(source.layout, name) for name in CUT_OPTIONS} if isinstance(source, Profile) else {}


def load(source: Any, options: Options, limits: Limits = NO_LIMITS, habits: Habits | None = None) -> Table | Profile:
    """Read a path, an upload or a table in memory. A file may also hold a serialised profile.

    `habits` are what earlier files settled. A `Table` or a `Profile` has been read already.
    """
    if isinstance(source, Table | Profile):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            source = Upload(Path(source).read_bytes())
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"The file {quoted(str(source), 200)} cannot be read: {reason}. Check its path.") from None
    reading = Reading(options, (habits or Habits()).expecting(options.named_columns), limits)
    try:
        if not isinstance(source, Upload):
            return conform(read_table(source, limits), reading, options.timestamp)
        data = unpack(source.data, limits)
        if data.startswith(MAGIC):
            return Profile(*decode(data, limits))
        return conform(read_bytes(data, reading, source.media_type), reading, options.timestamp)
    except MemoryError:
        raise TooLargeError("The table needs more memory than there is. Split it into parts.") from None


def habits_of(source: Table | Profile) -> Habits:
    """What `source` settles about later files. A profile keeps its columns' names, but not their order."""
    return source.habits if isinstance(source, Table) else Habits().expecting(source.layout.types)


def profile_of(
    source: Table | Profile, layout: Layout, limits: Limits = NO_LIMITS, *, newest_windows: int | None = None
) -> Profile:
    if isinstance(source, Profile):
        return source.retyped(layout.types)
    built = build_profile(source, layout, limits, newest_windows=newest_windows)
    return built.shrink() if source.rows * len(source.columns) > MOST_EXACT_CELLS else built


def reference_profile(source: Table | Profile, options: Options, limits: Limits = NO_LIMITS) -> Profile:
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

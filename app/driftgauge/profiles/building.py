"""From a table to its profile."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice
from operator import call
from typing import Any, cast

import polars as pl

from driftgauge.errors import InputError
from driftgauge.profiles.distinct import Distinct, hashed_rows
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, of_rows
from driftgauge.profiles.layout import WHOLE, Layout, Part
from driftgauge.profiles.model.model_summary import ModelSummary
from driftgauge.profiles.model.outcomes import Outcomes
from driftgauge.profiles.personal import personal_columns
from driftgauge.profiles.profile import Profile
from driftgauge.profiles.segments import cut_into_segments
from driftgauge.profiles.summary import MOST_VOLUMES, Summary, most_sampled, pick_rows
from driftgauge.profiles.tallies import tally_parts
from driftgauge.profiles.threads import FEWEST_THREADED, map_in_threads
from driftgauge.tables import (
    NO_LIMITS,
    Column,
    ColumnType,
    Limits,
    Table,
    calendar_columns,
    infer_types,
    read_timestamps,
    timestamp_columns,
)
from driftgauge.timing import EPOCH, INSTANT, epoch_micros, parse_length
from driftgauge.wording import quoted

Windows = dict[datetime | None, Rows]
# Columns of one type are read and summarised together, up to this many cells.
_BLOCK_CELLS = 2**21


def build_profile(
    table: Table, layout: Layout, limits: Limits = NO_LIMITS, *, newest_windows: int | None = None
) -> Profile:
    """Summarise `table`, cut as `layout` says. Columns that `layout` gives no type get an inferred one.

    `newest_windows` limits how many windows get summaries of their own. The whole always covers every row.
    """
    times = _event_times(table, layout) if newest_windows != 0 else None
    found = list(islice(_window_rows(times, layout), None if newest_windows is None else MOST_VOLUMES))
    layout, parts = _summarise(table, layout, times, dict([(None, None), *found[:newest_windows]]), limits)
    volumes = {start: len(rows) for start, rows in reversed(found[:MOST_VOLUMES])}
    return Profile(layout, parts | {WHOLE: replace(parts[WHOLE], volumes=volumes)})


def build_window_profiles(table: Table, layout: Layout, limits: Limits, *, latest: datetime) -> dict[datetime, Profile]:
    """One profile for each window of `table`, oldest first. A row after `latest` is refused, and no segment is."""
    layout = replace(layout, known_segments=layout.known_segments or ())
    times = _event_times(table, layout, latest)
    windows: Windows = dict(islice(_window_rows(times, layout), limits.max_windows + 1))
    limits.check("max_windows", len(windows))
    return Profile(*_summarise(table, layout, times, windows, limits)).split_by_window()


def _summarise(
    table: Table, layout: Layout, times: Counts | None, windows: Windows, limits: Limits
) -> tuple[Layout, dict[Part, Summary]]:
    roles = layout.model
    unscored = *timestamp_columns(layout.timestamp), *(roles.unscored if roles else ())
    scored = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in unscored})
    known = dict(layout.types)
    known |= dict.fromkeys(filter(layout.ignores, scored.columns), "ignored")
    known |= dict.fromkeys(layout.segment_by, "categorical")
    if times is not None:
        known |= dict.fromkeys(calendar_columns(scored, known, times, layout.timezone), "date")
    types = infer_types(scored, known | personal_columns(scored, known))
    parts = cut_into_segments(table, layout, windows, limits)
    limits.check("max_summaries", len(parts) * len(types))
    sizes = [table.rows if rows is None else len(rows) for rows in parts.values()]
    picks = [pick_rows(size, most_sampled(model=bool(roles))) for size in sizes]

    def read(name: str) -> Column:
        column = KINDS[types[name]].read(table, name, types[name])
        _check_label_lengths(column.values, name, limits)
        return column

    def summarise(names: Sequence[str]) -> dict[str, list[ColumnSummary]]:
        built = KINDS[types[names[0]]].build(list(map(read, names)), list(parts.values()), picks)
        return dict(zip(names, built, strict=True))

    def count_rows() -> tuple[int, dict[Part, Distinct]]:
        hashes = hashed_rows(table, types)
        uncut = {part: Distinct.of(of_rows(hashes, rows)) for part, rows in parts.items() if part.segment is None}
        return int(hashes.sum()), uncut

    # It is the size of the parts that counts: on small ones, threads only fight over the interpreter's lock.
    typical = sum(size * size for size in sizes) // max(1, sum(sizes))
    blocks = _blocks(types, table.rows, pl.thread_pool_size() if typical >= FEWEST_THREADED else 1)
    jobs: list[Callable[[], Any]] = [count_rows, *(partial(summarise, names) for names in blocks)]
    (seed, distinct), *done = map_in_threads(call, jobs, values_each=typical)
    built, summaries = {name: by_part for block in done for name, by_part in block.items()}, {}
    tally = tally_parts(table, layout, types)
    outcomes = Outcomes.read(table, roles, seed) if roles else None
    for index, (part, rows) in enumerate(parts.items()):
        columns, own = {name: built[name][index] for name in types}, slice(None) if rows is None else rows
        newest = None if times is None or part.segment else EPOCH + int(times[own].max()) * INSTANT
        tallies = tally(rows) if part.segment is None else {}
        model = ModelSummary.build(roles, outcomes[own], picks[index]) if roles and outcomes is not None else None
        summaries[part] = Summary(
            sizes[index], columns, len(picks[index]), distinct.get(part), newest, tallies=tallies, model=model
        )
    return replace(layout, types=types), summaries


def _check_label_lengths(values: pl.Series, name: str, limits: Limits) -> None:
    if isinstance(values.dtype, pl.String) and _may_be_longer(values, limits.max_label_length):
        rows = (values.str.len_chars() > limits.max_label_length).arg_true()
        if len(rows):
            problem = f"Row {rows[0] + 1}, column {quoted(name)}: {limits.refusal('max_label_length')}"
            raise InputError(problem, column=name, row=rows[0] + 1)


def _may_be_longer(values: pl.Series, length: int) -> bool:
    return values.estimated_size() > length and cast(int, values.str.len_bytes().max() or 0) > length


def _blocks(types: Mapping[str, ColumnType], rows: int, threads: int) -> Iterator[list[str]]:
    """The columns of each type, in a block for each thread, or in more if they are large."""
    for kind in dict.fromkeys(types.values()):
        names = [name for name in types if types[name] == kind]
        together = max(1, min(_BLOCK_CELLS // max(1, rows), math.ceil(len(names) / threads)))
        yield from (names[start : start + together] for start in range(0, len(names), together))


def _event_times(table: Table, layout: Layout, latest: datetime | None = None) -> Counts | None:
    if layout.timestamp is None or not table.rows:
        return None
    return read_timestamps(table, layout.timestamp, layout.timezone, latest)


def _window_rows(times: Counts | None, layout: Layout) -> Iterator[tuple[datetime, Counts]]:
    """Each window's start and rows, newest first."""
    if times is None or layout.window is None:
        return
    length = parse_length(layout.window)
    order = times.argsort(kind="stable")
    times, after = times[order], len(times)
    while after:
        start, _ = length.window_at(EPOCH + int(times[after - 1]) * INSTANT, layout.timezone)
        first = int(times.searchsorted(epoch_micros(start)))
        yield start, order[first:after]
        after = first

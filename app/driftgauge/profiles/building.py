"""From a table to its profile."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import cast

import polars as pl

from driftgauge.errors import InputError
from driftgauge.profiles.distinct import Distinct, hashed_rows
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows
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
    Limits,
    Table,
    calendar_columns,
    infer_types,
    read_timestamps,
    timestamp_columns,
)
from driftgauge.timing import EPOCH, INSTANT, parse_length
from driftgauge.wording import quoted

Windows = dict[datetime | None, Rows]
# Columns are summarised together while a part of them stays in the processor's cache.
_BLOCK_CELLS = 2**16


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
        return _summarise_columns({name: read(name) for name in names}, list(parts.values()), picks)

    names, together = list(types), max(1, _BLOCK_CELLS * len(sizes) // max(1, sum(sizes)))
    if table.rows >= FEWEST_THREADED:
        together = min(together, len(names) // (2 * pl.thread_pool_size()) or 1)
    blocks = [names[start : start + together] for start in range(0, len(names), together)]
    done = map_in_threads(summarise, blocks, values_each=table.rows)
    row_hashes, summaries = hashed_rows(table, types), {}
    tally = tally_parts(table, layout, types)
    outcomes = Outcomes.read(table, roles, int(row_hashes.sum())) if roles else None
    for index, (part, rows) in enumerate(parts.items()):
        columns = {name: by_part[index] for block in done for name, by_part in block.items()}
        distinct, newest, own = None, None, slice(None) if rows is None else rows
        if part.segment is None:
            distinct = Distinct.of(row_hashes[own])
            newest = None if times is None else EPOCH + int(times[own].max()) * INSTANT
        tallies = tally(rows) if part.segment is None else {}
        model = ModelSummary.build(roles, outcomes[own], picks[index]) if roles and outcomes is not None else None
        summaries[part] = Summary(
            sizes[index], columns, len(picks[index]), distinct, newest, tallies=tallies, model=model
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


def _summarise_columns(
    columns: dict[str, Column], parts: list[Rows], picks: list[Counts]
) -> dict[str, list[ColumnSummary]]:
    summaries: dict[str, list[ColumnSummary]] = {}
    for kind in {column.type for column in columns.values()}:
        alike = {name: column for name, column in columns.items() if column.type == kind}
        summaries.update(zip(alike, KINDS[kind].build(list(alike.values()), parts, picks), strict=True))
    return {name: summaries[name] for name in columns}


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
        first = int(times.searchsorted((start - EPOCH) // INSTANT))
        yield start, order[first:after]
        after = first

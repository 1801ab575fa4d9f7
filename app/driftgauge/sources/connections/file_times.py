"""The first and last time in each file that has been read, so that a backfill need not open it again at every step."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, cast

from driftgauge.sources.connections.time_limit import TimeLimit
from driftgauge.sources.connections.wanted import Period
from driftgauge.tables import Reading, Table, conform
from driftgauge.tables.values.timestamps import to_micros
from driftgauge.timing import epoch_micros

Sieve = Callable[[Iterable[Table]], Iterator[Table]]


class _Span(NamedTuple):
    """In microseconds since the epoch."""

    first: float
    last: float


_ANY_TIME = _Span(float("-inf"), float("inf"))


class FileTimes:
    """An `entry` is pyarrow's `FileInfo`. A file counts as the same until its size or its time of writing changes."""

    def __init__(self, url: str, period: Period, reading: Reading, limit: TimeLimit) -> None:
        self._period, self._reading, self._limit = period, reading, limit
        self._since, self._until = (epoch_micros(end) for end in (period.since, period.until))
        self._date_format = reading.options.date_format or reading.habits.shown.get("date_order") or None
        self._known = _remembered(url, reading.options.model_dump_json(), reading.habits.columns, self._date_format)

    def rules_out(self, entry: Any) -> bool:
        stamp, span = self._known.get(entry.path, (None, _ANY_TIME))
        return stamp == (entry.size, entry.mtime_ns) and not self._overlaps(span)

    def sifted(self, entry: Any, tables: Iterable[Table]) -> Iterator[Table]:
        """Those of a file's tables that may have rows of the period. Once all are read, its span is known."""
        spans = []
        for table in tables:
            self._limit.check()
            spans.append(span := self._span_of(table))
            if self._overlaps(span):
                yield table
        if spans and entry.mtime_ns:
            whole = _Span(min(span.first for span in spans), max(span.last for span in spans))
            self._known[entry.path] = (entry.size, entry.mtime_ns), whole

    def _overlaps(self, span: _Span) -> bool:
        return span.first < self._until and span.last >= self._since

    def _span_of(self, table: Table) -> _Span:
        if not self._period.readable_alone or (name := self._period.name_in(table, self._reading)) is None:
            return _ANY_TIME
        column = self._period.column
        alone = conform(Table.of([(column, table.columns[name])]), self._reading, column)
        cells = alone.columns[column].drop_nulls()
        times = to_micros(cells, self._period.timezone, alone.date_format)
        # A file that shows whether days or months come first may be needed to read the others.
        if times.is_empty() or times.has_nulls() or alone.date_format != self._date_format:
            return _ANY_TIME
        return _Span(cast(int, times.min()), cast(int, times.max()))


@lru_cache(maxsize=64)
def _remembered(*source: object) -> dict[str, tuple[tuple[int, int], _Span]]:
    """One dict for each source and way of reading it. Forgetting one only costs time."""
    return {}

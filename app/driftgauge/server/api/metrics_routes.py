"""Prometheus metrics. No label holds a sample value, and the columns that are named are capped."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from driftgauge.monitoring.queries.vitals import Vitals, read_vitals
from driftgauge.server.api.key_guard import Caller
from driftgauge.server.service import Served

router = APIRouter(tags=["Health"])

_OTHER_COLUMNS = "(other)"


class _Exposition(PlainTextResponse):
    media_type = "text/plain; version=0.0.4"


@router.get("/metrics", response_class=_Exposition)
def metrics(service: Served, caller: Caller) -> _Exposition:
    """The latest scores, firing alerts, the age of the data, and the backlogs, for the monitors that the key covers."""
    now = service.clock()
    vitals = read_vitals(service.database, caller, now)
    return _Exposition(generate_latest(_Metrics(vitals, service.settings.metrics_columns, now)))


class _Metrics(Collector):
    def __init__(self, vitals: Vitals, most_columns: int, now: datetime) -> None:
        self._vitals, self._most_columns, self._now = vitals, most_columns, now

    def collect(self) -> Iterable[Metric]:
        return [*self._monitors(), *self._scores(), self._alerts(), *self._deliveries()]

    def _monitors(self) -> Iterator[Metric]:
        monitors = self._vitals.monitors
        received = CounterMetricFamily("driftgauge_rows_received", "Rows accepted.", labels=["monitor"])
        for row in monitors:
            received.add_metric([row.monitor], row.rows_received)
        yield received
        ages = {(row.monitor,): self._age(row.received_at) for row in monitors}
        yield _gauge("data_age_seconds", "Time since the last batch, or since the monitor was made.", ["monitor"], ages)
        ages = {(row.monitor,): self._age(row.checked_until) for row in monitors if row.checked_until}
        yield _gauge("score_age_seconds", "Time since the end of the newest checked window.", ["monitor"], ages)
        waiting = {(row.monitor,): row.waiting for row in monitors}
        yield _gauge("windows_waiting", "Windows that await their check, with the open one.", ["monitor"], waiting)
        lag = max((self._age(row.due_at) for row in monitors), default=0)
        yield _gauge("scheduler_lag_seconds", "The longest that a due monitor has waited for its turn.", [], {(): lag})

    def _scores(self) -> Iterator[Metric]:
        judged = [row for row in self._vitals.scores if row.status in ("ok", "drifted")]
        judged.sort(key=lambda row: (row.status != "drifted", -(row.score or 0) / (row.threshold or 1)))
        named = self._named(judged)
        rows = [row for row in judged if (row.monitor, row.column) in named]
        for field, meaning in (("score", "score"), ("threshold", "limit for the score")):
            values = {(row.monitor, row.column, row.method or ""): getattr(row, field) for row in rows}
            yield _gauge(field, f"The {meaning} in the newest closed window.", ["monitor", "column", "method"], values)
        drifted = {(row.monitor, row.column): row.status == "drifted" for row in rows}
        yield _gauge("drifted", "1 if the column drifted in the newest closed window.", ["monitor", "column"], drifted)

    def _alerts(self) -> Metric:
        named = self._named([row for row in self._vitals.firing if row.column is not None])
        counts: Counter[tuple[str, ...]] = Counter()
        for row in self._vitals.firing:
            column = (row.column or "") if row.column is None or (row.monitor, row.column) in named else _OTHER_COLUMNS
            counts[row.monitor, column, row.kind, row.severity, "true" if row.muted else "false"] += 1
        return _gauge("alerts_firing", "Alerts that fire.", ["monitor", "column", "kind", "severity", "muted"], counts)

    def _deliveries(self) -> Iterator[Metric]:
        rows, channels = self._vitals.deliveries, self._vitals.channels
        idle = {(channel.name,): 0 for channel in channels}
        for name, meaning, values in (
            ("deliveries_pending", "Messages not yet delivered.", [row.pending for row in rows]),
            ("deliveries_failed", "Messages that failed for good in the last 30 days.", [row.failed for row in rows]),
            ("delivery_age_seconds", "The age of the oldest pending message.", [self._age(row.oldest) for row in rows]),
        ):
            by_channel = {(row.channel,): value for row, value in zip(rows, values, strict=True)}
            yield _gauge(name, meaning, ["channel"], idle | by_channel)
        working = {(channel.name,): channel.last_ok for channel in channels}
        yield _gauge("channel_up", "1 if the latest attempt or test succeeded.", ["channel"], working)

    def _named(self, rows: Sequence[Any]) -> set[tuple[str, str]]:
        """Of each monitor, the first columns up to the cap."""
        named, taken = set(), Counter[str]()
        for monitor, column in dict.fromkeys((row.monitor, row.column) for row in rows):
            taken[monitor] += 1
            if taken[monitor] <= self._most_columns:
                named.add((monitor, column))
        return named

    def _age(self, since: datetime | None) -> float:
        return max(0.0, (self._now - since).total_seconds()) if since else 0.0


def _gauge(name: str, meaning: str, labels: list[str], values: dict[Any, Any]) -> Metric:
    gauge = GaugeMetricFamily(f"driftgauge_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            gauge.add_metric(key, float(value))
    return gauge

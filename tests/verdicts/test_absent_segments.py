"""A segment that stops sending is missed, unless it often does."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import driftgauge
from driftgauge.options import Options
from driftgauge.verdicts.history import History
from support.judged import judge

CUT = {"timestamp": "at", "window": "1d", "segment_by": "store"}


def sales(day, closed=(), rows=3000):
    stores = np.random.default_rng(day).choice([f"s{number}" for number in range(60)], rows)
    table = pl.DataFrame({"store": stores}).with_columns(at=datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day))
    return table.filter(~pl.col("store").is_in(list(closed)))


def messages(report):
    return [finding.message for column in report.columns for finding in column.findings]


def test_one_store_of_sixty_is_missed_unless_it_closes_on_sundays():
    reference = driftgauge.profile(pl.concat(sales(day, ["s1"] * (day == 6)) for day in range(10)), **CUT)
    report = driftgauge.compare(reference, sales(13, ["s1", "s7"]))
    assert (report.status, report.findings) == ("drifted", [])
    assert messages(report) == ["There are no rows where 'store' is 's7'; such rows were 1.7% of the reference"]
    assert driftgauge.compare(reference, sales(13, ["s1"])).status == "ok"
    assert driftgauge.compare(reference, sales(14, ["s7"], rows=200)).status == "ok"


def test_past_windows_excuse_an_absence_only_once_the_store_is_back():
    baseline = driftgauge.profile(sales(99, rows=30_000).drop("at"), segment_by="store")
    past, missed = [], []
    for day in range(9):
        window = driftgauge.profile(sales(day, ["s7"] * (day in (4, 5, 8))).drop("at"), like=baseline)
        verdict = judge(baseline, window, Options(segment_by="store"), History.of(past))
        past.insert(0, verdict.readings(without_drifted=True))
        missed += [day] * verdict.report.drifted
    assert missed == [4, 5]

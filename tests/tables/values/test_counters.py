"""Columns that only count time or rows are skipped, and measurements that resemble them are not."""

from datetime import UTC, datetime

import numpy as np
import pytest

import driftgauge
from driftgauge.tables import infer_types
from support.files import table_of

NOW = 1_706_713_445


def arrivals(g, rows, days=3):
    """Busy by day and quiet by night."""
    hours = g.normal(14, 4, rows) % 24 + 24 * g.integers(days, size=rows)
    return np.sort(NOW + (hours * 3600).astype(int))


def compact(pattern, days):
    return lambda g, n: [
        int(datetime.fromtimestamp(t, UTC).strftime(pattern)) for t in g.permutation(arrivals(g, n, days))
    ]


def late(g, values, by):
    return values[(np.arange(len(values)) + g.exponential(by, len(values))).argsort()]


COUNTERS = {
    "seconds, a little out of order": lambda g, n: late(g, arrivals(g, n, 1), 3),
    "seconds, in no order": lambda g, n: g.permutation(arrivals(g, n, 9)),
    "seconds of a busy minute": lambda g, n: NOW + g.integers(20, size=n),
    "seconds, some of them 0": lambda g, n: arrivals(g, n) * (g.random(n) > 0.1),
    "seconds with fractions": lambda g, n: late(g, arrivals(g, n) + g.random(n), 2),
    "milliseconds": lambda g, n: late(g, arrivals(g, n) * 1000, 2),
    "nanoseconds, as text": lambda g, n: [f"{t}123456789" for t in arrivals(g, n)],
    "midnights": lambda g, n: g.permutation(arrivals(g, n, 4) // 86400 * 86400),
    "the time of the export": lambda g, n: [NOW] * n,
    "a spreadsheet's days": lambda g, n: arrivals(g, n, 30) / 86400 + 25569,
    **{pattern: compact(pattern, 90) for pattern in ("%Y%m%d", "%Y%m", "%y%m%d", "%Y%m%d%H", "%Y%m%d%H%M%S")},
    "days, some for ever": lambda g, n: np.where(g.random(n) < 0.3, 99991231, compact("%Y%m%d", 90)(g, n)),
    "rows, shuffled": lambda g, n: g.permutation(n),
    "ids, a little out of order": lambda g, n: late(g, np.cumsum(g.integers(1, 400, n)), 3),
    "ids, sampled": lambda g, n: np.sort(g.choice(1000 * n, n, replace=False)),
    "ids, sampled and shuffled": lambda g, n: 5_000_000 + g.choice(100 * n, n, replace=False),
    "ids, a fifth of them, shuffled": lambda g, n: g.choice(5 * n, n, replace=False),
    "ids, drawn at random": lambda g, n: g.integers(2**40, size=n),
}
MEASUREMENTS = {
    "pressures": lambda g, n: g.normal(101_325, 900, n).round(),
    "bytes in use": lambda g, n: g.normal(1.7e9, 4e7, n).round(),
    "a limit in bytes": lambda g, n: [2**31] * n,
    "budgets": lambda g, n: g.choice([1.5e9, 1.8e9, 2e9], n),
    "salaries, evenly drawn": lambda g, n: g.integers(20_000, 150_000, n),
    "prices, sorted": lambda g, n: np.sort(g.lognormal(12, 0.5, n).round()),
    "prices near 200,000": lambda g, n: g.normal(200_000, 2000, n).round(),
    "heights, sorted": lambda g, n: np.sort(g.normal(1700, 90, n).round()),
    "ages, sorted": lambda g, n: np.sort(g.integers(18, 90, n)),
    "a random walk": lambda g, n: 50_000 + g.normal(0, 20, n).cumsum(),
}


def types(draw, rows, name="x"):
    tables = ({name: draw(np.random.default_rng(seed), rows), "other": [0.5] * rows} for seed in range(10))
    return {infer_types(table_of(table), {})[name] for table in tables}


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_is_not_scored(name, rows):
    assert types(COUNTERS[name], rows) <= {"date", "identifier"}


@pytest.mark.parametrize("rows", [60, 300, 3000])
@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_measurement_is_scored(name, rows):
    assert types(MEASUREMENTS[name], rows) == {"numeric"}


@pytest.mark.parametrize(("name", "kind"), [("order_id", "identifier"), ("orderId", "identifier"), ("paid", "numeric")])
def test_a_name_settles_what_behaviour_cannot(name, kind):
    assert types(lambda g, n: g.choice(10**6, n, replace=False), 300, name) == {kind}


def test_what_counts_up_with_the_timestamp_is_not_scored():
    generator = np.random.default_rng(0)
    at = generator.permutation(arrivals(generator, 2000, 140))
    table = {"at": at, "week": (at - NOW) // 604_800, "uptime": (at - NOW) / 60, "x": generator.normal(at / 1e6)}
    assert driftgauge.profile(table, timestamp="at").layout.types == {"week": "date", "uptime": "date", "x": "numeric"}


@pytest.mark.parametrize(("name", "kind"), [("created_at", "date"), ("createdAt", "date"), ("heat", "numeric")])
def test_a_name_settles_whether_a_bell_is_one_of_times(name, kind):
    assert types(MEASUREMENTS["bytes in use"], 300, name) == {kind}

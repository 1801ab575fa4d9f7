from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.options import Options
from driftgauge.signals.table_survey import survey_tables
from driftgauge.verdicts import History, learn
from support.judged import judge

DAILY = {"timestamp": "at", "window": "1d"}


def day(number, rng, rows=200):
    """Each day has its own level, spread, correlation, nulls and mix of labels."""
    x, wobble = rng.normal(size=rows), rng.normal(size=5)
    return pl.DataFrame(
        {
            "at": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(number)] * rows,
            "still": rng.normal(size=rows),
            "level": x + wobble[0] / 2,
            "spread": rng.normal(size=rows) * np.exp(wobble[1] / 3),
            "tied": x * wobble[2] + rng.normal(size=rows),
            "gaps": np.where(rng.random(rows) < abs(wobble[3]) / 5, np.nan, rng.normal(size=rows)),
            "label": np.where(rng.normal(size=rows) < wobble[4] / 2, "a", "b"),
            "shop": rng.choice(["north", "south"], rows),
        }
    )


@pytest.mark.parametrize("extra", [{}, {"segment_by": "shop"}, {"causes": "all"}, {"joint": "kl_gaussian"}])
def test_a_comparison_learns_every_limit_that_it_needs(extra):
    rng, options = np.random.default_rng(0), Options(**DAILY, **extra)
    cut = {**DAILY, "segment_by": extra.get("segment_by")}
    reference = driftgauge.profile(pl.concat(day(number, rng) for number in range(10)), **cut)
    everything = History.of(learn(reference, options))
    for number in range(6):
        rows = day(20, rng)
        current = driftgauge.profile(pl.concat([rows] * (1 + (number == 5))), like=reference)
        [surveyed] = survey_tables(reference, [current], options)
        needed = History.of(learn(reference, options, surveyed))
        assert (
            judge(reference, current, options, needed).report == judge(reference, current, options, everything).report
        )


def test_windows_that_are_measured_together_get_the_reports_that_they_get_alone():
    rng, options = np.random.default_rng(1), Options(segment_by="shop", causes="all")
    reference = driftgauge.profile(day(0, rng, 2000).drop("at"), segment_by="shop")
    tables = [day(0, rng, rows).drop("at") for rows in (3, 60, 200, 900, 200, 40, 200, 200)]
    tables[2], tables[4] = tables[2].drop("level"), tables[4].with_columns(pl.col("still").round(), label=pl.lit("c"))
    currents = [driftgauge.profile(table, like=reference) for table in tables]
    for current, surveyed in zip(currents, survey_tables(reference, currents, options), strict=True):
        together = driftgauge.verdicts.judge(surveyed, options, History()).report
        assert together == judge(reference, current, options, History()).report

"""A table of levels that is carried on from window to window."""

from datetime import timedelta

import numpy as np
import pytest

from driftgauge.monitoring.checks.past.level_tables import LevelTable
from support.days import MONDAY

KEYS = ["nulls:x", "count:x", "middle:x", "count:a:b", "17:a:b", "18:a:b"]


def table_of(windows, anchored, before=LevelTable()):  # noqa: B008
    starts = [MONDAY + timedelta(days=number) for number in windows]
    return before.moved_to(starts, list(windows.values()), anchored, lambda start: start.weekday())


def test_a_label_with_no_level_was_rare_unless_its_column_had_too_few_values():
    table = table_of({0: {"count:x": 50}, 1: {}, 2: {"17:x": 1.0, "middle:y": 4.0}}, 0)
    np.testing.assert_allclose(table.figures, [[2 * np.arcsin(0.03**0.5), np.nan, 1], [np.nan, np.nan, 4]], atol=1e-4)


@pytest.mark.parametrize("anchored", [0, 5])
def test_a_carried_table_is_the_one_that_would_be_gathered_afresh(anchored):
    draw = np.random.default_rng(anchored)

    def levels():
        return {key: draw.random() for key in draw.permutation(KEYS).tolist() if draw.random() < 0.8}

    anchor, own, carried = {number: levels() for number in range(-anchored, 0)}, {}, LevelTable()
    for number in range(300):
        own = dict(list(own.items())[-draw.choice([8, 8, 8, 3]) :]) | {number: levels()}
        for changed in (anchor, own):
            if changed and draw.random() < 0.1:
                changed[draw.choice(list(changed)).item()] = levels()
        if draw.random() < 0.1:
            continue
        carried, fresh = table_of(anchor | own, anchored, carried), table_of(anchor | own, anchored)
        assert (carried.levels, carried.phases.tolist()) == (fresh.levels, fresh.phases.tolist())
        np.testing.assert_array_equal(carried.figures, fresh.figures)

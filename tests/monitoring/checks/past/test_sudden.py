from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from support.days import DAILY, MONDAY


@pytest.mark.parametrize(("rows", "alerts_due"), [(3, 0), (7, 1)])
@pytest.mark.parametrize("usual", [0.0, 1 / 3, float(np.float32(19.99))])
def test_a_few_rows_are_no_jump_in_a_column_that_nearly_always_has_one_value(usual, rows, alerts_due):
    def window(day):
        ones = rows if day == 40 else day % 4 == 0
        return pl.DataFrame({"x": usual + (np.arange(40) < ones)}).with_columns(at=MONDAY + timedelta(days=day))

    alerts = driftgauge.backtest(pl.concat(map(window, range(-28, 41))), MONDAY, **DAILY, causes="none").alerts
    assert len(alerts) == alerts_due, [one.message for one in alerts]

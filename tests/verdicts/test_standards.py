from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from support.days import DAILY, MONDAY


@pytest.mark.parametrize(("together", "status"), [(False, "drifted"), (True, "ok")])
def test_only_groups_that_other_columns_show_excuse_a_new_label(together, status):
    draw = np.random.default_rng(0)

    def window(day):
        def labels(swinging):
            return draw.choice(list("abcd"), 300, p=draw.dirichlet([3] * 4) if swinging else None).tolist()

        species = labels(True)
        species[: 24 if day == 28 else 1] = [f"new {day}"] * (24 if day == 28 else 1)
        others = {name: labels(together) for name in ("plot", "sex")}
        return pl.DataFrame({"species": species, **others}).with_columns(at=MONDAY + timedelta(days=day))

    report = driftgauge.compare(pl.concat(map(window, range(28))), window(28), **DAILY, causes="none")
    assert next(one.status for one in report.columns if one.column == "species") == status

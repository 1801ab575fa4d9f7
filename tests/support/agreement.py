"""A table of every kind of column, and what it means for two profiles of a table to agree."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from driftgauge.profiles import LabelSummary, NumericSummary


def orders(rows):
    """Thirty days of them, in order of time."""
    generator, start = np.random.default_rng(0), datetime(2024, 1, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "at": [start + timedelta(days=30) * row / rows for row in range(rows)],
            "price": generator.lognormal(3, 1, rows),
            "items": generator.poisson(3, rows),
            "region": generator.choice(["north", "south", "west"], rows),
            "late": [None if row < 0.9 * rows else row % 7 / 2 for row in range(rows)],
        }
    )


def assert_agree(profile, exact):
    assert (profile.layout, profile.parts.keys()) == (exact.layout, exact.parts.keys())
    for part, summary in exact.parts.items():
        assert profile.parts[part].rows == summary.rows
        for name, expected in summary.columns.items():
            found = profile.parts[part].column_as(name, exact.layout.types[name])
            assert (found.count, found.nulls) == (expected.count, expected.nulls)
            if isinstance(expected, LabelSummary):
                assert found.labels == expected.labels
            elif isinstance(expected, NumericSummary) and expected.count:
                assert (found.mean, found.variance) == pytest.approx((expected.mean, expected.variance), rel=1e-9)
                gap = np.abs(found.at_most(expected.values) - expected.at_most(expected.values)).max()
                assert gap / expected.count <= found.error + 1e-12 < 0.01

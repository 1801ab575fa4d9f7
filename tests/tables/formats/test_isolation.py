"""A table comes back from the child process as it was read there."""

import io
import socket
from queue import SimpleQueue

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftgauge.tables import Limits, Reading, ReadOptions, read_bytes
from driftgauge.tables.formats import isolation

FRAME = pl.DataFrame(
    {
        "floats": [1.5, float("nan"), float("-inf")],
        "label": ["a", None, "a label too long to be held in line"],
        "whole": [-(2**63), 0, 2**53 + 1],
        "gaps": [1.5, None, 2.5],
        "narrow": pl.Series([1, 2, 3], dtype=pl.Int8),
        "last": [0.1, 0.2, 0.3],
    }
)


def round_trip(frame):
    file = io.BytesIO()
    frame.write_parquet(file, row_group_size=20_000)
    return pl.DataFrame(read_bytes(file.getvalue(), Reading(ReadOptions(), limits=Limits())).columns)


@pytest.mark.parametrize("rows", [0, 3, 50_000])
def test_every_column_keeps_its_place_its_type_and_its_values(rows):
    frame = FRAME.sample(rows, with_replacement=True, seed=0)
    assert_frame_equal(round_trip(frame), frame, check_exact=True)


def test_a_default_timeout_for_sockets_does_not_reach_the_child(monkeypatch):
    monkeypatch.setattr(isolation, "_idle", SimpleQueue())
    socket.setdefaulttimeout(0.001)
    try:
        assert_frame_equal(round_trip(FRAME), FRAME)
    finally:
        socket.setdefaulttimeout(None)
        isolation._end_idle_children()

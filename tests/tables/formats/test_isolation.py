"""A table comes back from the child process as it was read there."""

import io
import subprocess
import sys
from queue import SimpleQueue

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftgauge.tables import Limits, Reading, ReadOptions, read_bytes
from driftgauge.tables.formats import isolation
from support.files import environment_as_table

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


SCRIPT = """
import multiprocessing, os, sys
from driftgauge.comparing.profiling import Upload, load
from driftgauge.options import Options

def read():
    print(load(Upload(open(sys.argv[1], "rb").read()), Options()).rows, flush=True)

worker = multiprocessing.get_context("fork").Process(target=read, daemon=True)
worker.start()
worker.join()
read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It forks")
def test_an_unguarded_script_and_a_daemonic_process_can_have_a_child(tmp_path):
    FRAME.write_parquet(tmp_path / "table")
    (tmp_path / "script.py").write_text(SCRIPT)
    ran = subprocess.run([sys.executable, tmp_path / "script.py", tmp_path / "table"], capture_output=True, text=True)
    assert ran.stdout.split() == ["3", "3"], ran.stderr


def test_the_child_gets_no_settings(monkeypatch):
    monkeypatch.setattr(isolation, "_idle", SimpleQueue())
    monkeypatch.setenv("DRIFTGAUGE_API_KEY", "secret")
    monkeypatch.setenv("OTHER", "kept")
    names = isolation.read_isolated(environment_as_table, b"", Reading(ReadOptions())).columns["names"]
    isolation._end_idle_children()
    assert "OTHER" in names and "DRIFTGAUGE_API_KEY" not in names

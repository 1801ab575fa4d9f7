"""A table in several files, or in Dask's partitions. The truth is the same table in memory."""

import io
import sys

import polars as pl
import pytest

import driftgauge
from driftgauge.cli import main
from driftgauge.sources import batches
from support.agreement import assert_agree, orders
from support.files import cells, refused

TABLE = orders(1200)


@pytest.fixture
def folder(tmp_path):
    for (region,), part in TABLE.group_by("region"):
        place = tmp_path / "orders" / f"region={region or '__HIVE_DEFAULT_PARTITION__'}"
        place.mkdir(parents=True)
        part.drop("region").head(100).write_parquet(place / "a.parquet")
        part.drop("region").slice(100).write_parquet(place / "b.snappy.parquet")
        for name in ("_SUCCESS", ".a.parquet.crc", "README.md"):
            (place / name).write_text("not data")
    return tmp_path / "orders"


@pytest.mark.parametrize("cells_in_a_batch", [2000, 4_000_000])
@pytest.mark.parametrize(
    "given",
    [
        lambda folder: folder,
        lambda folder: f"{folder}/*/*.parquet",
        lambda folder: f"{folder}/**",
        lambda folder: list(folder.glob("*/*.parquet")),
        lambda folder: list(map(str, folder.glob("*/*.parquet"))),
    ],
    ids=["folder", "glob", "deep glob", "paths", "names"],
)
def test_partitions_are_one_table_with_their_keys_as_columns(folder, given, cells_in_a_batch, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", cells_in_a_batch)
    cut = {"timestamp": "at", "window": "1w", "segment_by": "region"}
    assert_agree(driftgauge.profile(given(folder), **cut).shrink(), driftgauge.profile(TABLE, **cut))


def test_a_key_above_the_folder_is_a_column_if_the_reference_has_it(tmp_path):
    (place := tmp_path / "city=New%20York").mkdir()
    (place / "000000_0").write_text("x\n1\n")
    assert cells(place) == {"x": [1]}
    assert cells(place, {"x": [1], "city": ["a"]}) == {"x": [1], "city": ["New York"]}


def test_files_may_differ_in_their_columns_and_types(tmp_path):
    pl.DataFrame({"x": [1], "y": ["a"]}).write_parquet(tmp_path / "1.parquet")
    (tmp_path / "2.csv").write_text("X,z\n2.5,b\n")
    assert cells(tmp_path) == {"x": [1, 2.5], "y": ["a", None], "z": [None, "b"]}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "no file with data"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x;y\n1.234;2\n"}, "another separator"),
        ({"a.csv": "x,y\n1,2\n", "b.json": '{"made": "today"}'}, "none of the first file's columns"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": 'x,y\n1,"2\n'}, "b.csv': Line 2 opens a quote"),
        ({"a.csv": "x\n1\n", "_delta_log/0.json": "{}"}, "deleted rows"),
    ],
)
def test_files_that_are_not_one_table_are_refused(tmp_path, files, words):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert words in str(refused(tmp_path))


def test_a_list_of_names_sent_to_the_server_is_labels(sqlite_api, tmp_path):
    (tmp_path / "a.csv").write_text("secret\n1\n")
    names = [str(tmp_path / "a.csv")]
    check = sqlite_api.ok("POST", "/v1/compare", json={"reference": names, "current": names})
    assert [column["column"] for column in check["columns"]] == ["value"]


def test_the_command_takes_a_folder_several_files_and_standard_input(folder, monkeypatch, capsys):
    files = sorted(map(str, folder.glob("*/*.parquet")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.write_csv().encode())))
    for arguments in (["-", *files], [str(folder), f"{folder}/*"]):
        assert main(["compare", *arguments]) == 0
        assert "1,200 rows against 1,200" in capsys.readouterr().out
    for arguments, words in ((files, "glob in quotes"), (["-", "-"], "only one")):
        assert main(["compare", *arguments]) == 2
        assert words in capsys.readouterr().err


def test_a_dask_frame_is_scored():
    frame = pytest.importorskip("dask.dataframe").from_pandas(TABLE.to_pandas().set_index("at"), npartitions=3)
    cut = {"timestamp": "at", "window": "1w"}
    assert_agree(driftgauge.profile(frame, **cut).shrink(), driftgauge.profile(TABLE, **cut))
    assert driftgauge.compare(TABLE, frame).status == "ok"


def test_send_takes_a_folder_several_files_and_standard_input(folder, client, name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.write_csv().encode())))
    for arguments in ([str(folder), "--reference"], map(str, folder.glob("*/*.parquet")), ["-"]):
        assert main(["send", name, *arguments]) == 0
        assert "1,200 rows" in capsys.readouterr().out

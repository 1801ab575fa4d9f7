"""JSON, workbooks and data frames."""

import io
import json
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftgauge.tables import Limits, read_column
from support.files import cells, refused, table_of, workbook

FLAT = {"id": [1, 2], "user.age": [30, None], "user.home.city": ["Oslo", None]}
NESTED = [{"id": 1, "user": {"age": 30, "home": {"city": "Oslo"}}}, {"id": 2, "user": None}]
SHEET = [["city", "price"], ["Oslo", 1.5], ["Rome", 2]]
PRICES = {"city": ["Oslo", "Rome"], "price": [1.5, 2]}


def written(frame, method):
    file = io.BytesIO()
    getattr(frame, method)(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        NESTED,
        json.dumps(NESTED),
        json.dumps(NESTED).encode("utf-16"),
        json.dumps({"data": NESTED, "count": 2}),
        "\r\n\r\n".join(map(json.dumps, NESTED)),
        pd.DataFrame(NESTED),
        pl.DataFrame(NESTED),
        written(pl.DataFrame(NESTED), "write_parquet"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_nested_records_become_columns(data):
    assert cells(data) == FLAT


def test_a_nested_record_that_is_null_in_a_whole_batch_keeps_its_fields():
    assert cells({"id": 3, "user": None}, NESTED) == {"id": [3], "user.age": [None], "user.home.city": [None]}


def test_a_value_where_other_rows_have_a_record_is_kept():
    assert cells([{"a": {"b": 1}}, {"a": "x"}]) == {"a": [None, "x"], "a.b": [1, None]}


@pytest.mark.parametrize("orient", ["columns", "records", "index", "split"])
def test_the_json_that_pandas_writes(orient):
    assert cells(pd.DataFrame(PRICES).to_json(orient=orient)) == PRICES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{"a": 1, "a": 2}]', "'a' appears 2 times"),
        ('{"a.b": 1, "a": {"b": 2}}', "'a.b' appears 2 times"),
        ('// prices\n[{"a": 1}]', "JSON is not valid"),
        ('{"a": 1}\n{"a": }\n', "Row 2 is not valid JSON"),
        ("[" * 5000, "nested more than"),
    ],
    ids=lambda text: text[:20],
)
def test_json_that_is_no_table_is_refused(text, words):
    assert words in str(refused(text))


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_the_server_reads_a_binary_file_as_a_caller_does(method):
    frame = pl.DataFrame({"*": [1.5, None], "b": pl.Series(["x", "y"], dtype=pl.Categorical), "c": [[1], []]})
    data = written(frame, method)
    table = table_of(data, limits=Limits())
    assert {name: values.to_list() for name, values in table.columns.items()} == frame.to_dict(as_series=False)
    assert "damaged" in str(refused(data[:-100], limits=Limits()))


def test_cells_of_a_sheet_keep_their_values():
    rows = [
        ["at", "x", "zip", "paid", "n"],
        [datetime.fromisoformat("2024-02-01T09:30"), 1.234e-12, "00501", True, "1.234,5"],
        ["2024-02-02", 1.125, 90210, False, "1.234"],
    ]
    assert cells(workbook(data=rows)) == {
        "at": ["2024-02-01 09:30:00", "2024-02-02"],
        "x": [1.234e-12, 1.125],
        "zip": ["00501", "90210"],
        "paid": ["true", "false"],
        "n": [1234.5, 1234],
    }


def test_an_error_cell_is_counted_and_not_made_null():
    table = table_of(workbook(data=[["x", "y"], [1, 1], ["#DIV/0!", 2], ["#N/A", 3]]))
    assert read_column(table, "x", "numeric").unparsable.to_list() == [None, "#DIV/0!", None]


def test_a_sheet_with_a_title_a_margin_and_a_total():
    rows = [[], [None, "Prices"], [], *([None, *row] for row in SHEET), [None, "Total", 3.5], [], [None, "Net of tax"]]
    assert cells(workbook(data=rows)) == PRICES
    assert cells(workbook(data=rows), header=4) == PRICES


def test_which_sheet_is_read():
    assert cells(workbook(empty=[], old=[["a"], [1]], data=SHEET, notes=[["Hello"]], hidden=["old"])) == PRICES
    covered = workbook(Cover=[["Our prices"]], Data=SHEET)
    assert "Set `sheet` to one of 'Cover', 'Data'" in str(refused(covered))
    assert cells(covered, sheet="data") == cells(covered, sheet=2) == cells(covered, PRICES) == PRICES
    assert refused(covered, sheet="Prices").field == "sheet"


def test_a_damaged_workbook_is_refused():
    assert "not a workbook" in str(refused(workbook(data=SHEET)[:-100]))


def test_the_server_reads_a_map_as_one_cell():
    file = io.BytesIO()
    pq.write_table(pa.table({"tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))}), file)
    assert cells(table_of(file.getvalue(), limits=Limits())) == {"tags": ["{'a': 1}"]}

"""Bytes and data frames in, typed columns out."""

from driftgauge.tables.columns import Column, ColumnType, as_labels, count_labels, type_column
from driftgauge.tables.formats import parse_json, read_bytes, unpack
from driftgauge.tables.inference import infer_types
from driftgauge.tables.reading import Limits, ReadOptions, Table
from driftgauge.tables.sources import read_table
from driftgauge.tables.timestamps import calendar_columns, read_timestamps

__all__ = [
    "Column",
    "ColumnType",
    "Limits",
    "ReadOptions",
    "Table",
    "as_labels",
    "calendar_columns",
    "count_labels",
    "infer_types",
    "parse_json",
    "read_bytes",
    "read_table",
    "read_timestamps",
    "type_column",
    "unpack",
]

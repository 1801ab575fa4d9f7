"""Bytes and data frames in, typed columns out."""

from driftgauge.tables.conforming import conform
from driftgauge.tables.formats.detecting import may_unpack_past, read_bytes, unpack
from driftgauge.tables.formats.in_memory import read_table
from driftgauge.tables.formats.json_text import parse_json
from driftgauge.tables.habits import Habits
from driftgauge.tables.limits import NO_LIMITS, Limits
from driftgauge.tables.reading import Reading, ReadOptions, Table
from driftgauge.tables.values.calendar_parts import calendar_columns
from driftgauge.tables.values.columns import Column, ColumnType, as_labels, read_column, type_column
from driftgauge.tables.values.inference import infer_types
from driftgauge.tables.values.spelling import tidy_labels
from driftgauge.tables.values.timestamps import Timestamp, read_timestamps, timestamp_columns

__all__ = [
    "NO_LIMITS",
    "Column",
    "ColumnType",
    "Habits",
    "Limits",
    "ReadOptions",
    "Reading",
    "Table",
    "Timestamp",
    "as_labels",
    "calendar_columns",
    "conform",
    "infer_types",
    "may_unpack_past",
    "parse_json",
    "read_bytes",
    "read_column",
    "read_table",
    "read_timestamps",
    "tidy_labels",
    "timestamp_columns",
    "type_column",
    "unpack",
]

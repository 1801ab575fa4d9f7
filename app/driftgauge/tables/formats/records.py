"""Python and JSON values as a table."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats.converting import converted
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import BARE_COLUMN, Table
from driftgauge.tables.values.spelling import text_of
from driftgauge.wording import quoted

_SAVED_INDEX = re.compile(r"__index_level_\d+__")
# What such an index is called after `reset_index`, in a CSV file, and when pandas has read that file.
_INDEX_NAMES = ("index", "column_1", "Unnamed: 0")
_WRAPPERS = ("data", "records", "rows", "results", "instances")
_SHAPES = 'Send {"column": [values]}, [{"column": value}] or one record.'


def table_of_values(data: Any, limits: Limits) -> Table:
    """A dict of columns, one record, a list of records, or a bare list of values."""
    if isinstance(data, Mapping):
        return _of_mapping(data, limits)
    if not _is_column(data):
        raise InputError(f"A value of type {type(data).__name__} is not a table. {_SHAPES}")
    if not len(data):
        return Table({}, 0)
    if isinstance(data, list | tuple) and isinstance(data[0], Mapping | list | tuple):
        return table_of_records(data, limits)
    return replace(table_of_columns([(BARE_COLUMN, data)], limits), unnamed=(BARE_COLUMN,))


def table_of_records(records: Sequence[Any], limits: Limits) -> Table:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, records))):
        row = next(row for row, record in enumerate(records, 1) if not isinstance(record, Mapping))
        raise InputError(f"Row {row} is not a record. {_SHAPES}", row=row)
    return table_of_columns(_fields(records, limits), limits, sum(map(len, records)))


def table_of_columns(named: Iterable[tuple[Any, Any]], limits: Limits, keys: int | None = None) -> Table:
    """Each field of a column of records becomes a column, named like `user.age`.

    `keys` is how many cells were given, if the columns have been padded already.
    """
    columns: list[tuple[str, pl.Series]] = []
    given = keys or 0
    for name, values in named:
        given += len(values) if keys is None else 0
        for column in _flattened(str(name), values, limits, 1):
            columns.append(column)
            # The fields of a frame's struct are all given; those of nested records only where they are filled.
            given += column[1].count() if isinstance(values, list | tuple) else len(values)
            limits.check_shape(len(values), len(columns))
            limits.check_padding(len(values) * len(columns), given)
    return Table.of(columns)


def table_of_frame(named: Iterable[tuple[Any, Any]], limits: Limits) -> Table:
    """A data frame's columns, among which pandas may have saved an index that has no name."""
    table = table_of_columns(named, limits)
    saved = {name: values for name, values in table.columns.items() if _SAVED_INDEX.fullmatch(name)}
    columns = {name: values for name, values in table.columns.items() if name not in saved}
    spare = {name: values for name, values in saved.items() if not values.dtype.is_integer()}
    if len(spare) == 1:
        spare |= dict.fromkeys(_INDEX_NAMES, *spare.values())
    return Table(columns, table.rows, spare=spare)


def _fields(records: Sequence[Mapping[Any, Any]], limits: Limits) -> Iterator[tuple[Any, list[Any]]]:
    names = dict.fromkeys(chain.from_iterable(records))
    limits.check_shape(len(records), len(names))
    return ((name, [record.get(name) for record in records]) for name in names)


def _flattened(name: str, values: Any, limits: Limits, depth: int) -> Iterator[tuple[str, pl.Series]]:
    limits.check("max_nesting", depth)
    column = converted(values)
    fields: Iterable[tuple[Any, Any]] = ()
    if isinstance(column, list):
        fields = _fields([value if isinstance(value, Mapping) else {} for value in column], limits)
        others = [None if isinstance(value, Mapping) else value for value in column]
        if any(map(text_of, others)) or not any(column):
            yield from _flattened(name, others, limits, depth)
    elif isinstance(column, dict):
        fields = column.items()
    else:
        yield name, column
    for field, inner in fields:
        yield from _flattened(f"{name}.{field}", inner, limits, depth + 1)


def _of_mapping(data: Mapping[Any, Any], limits: Limits) -> Table:
    if (records := _wrapped_records(data)) is not None:
        return table_of_records(records, limits)
    if _is_split(data):
        limits.check_shape(len(data["data"]), len(data["columns"]))
        return table_of_columns(zip(data["columns"], zip(*data["data"], strict=True), strict=True), limits)
    if _are_indexed_columns(list(data.values())):
        return table_of_columns(((name, list(cells.values())) for name, cells in data.items()), limits)
    scalars = [name for name, values in data.items() if not _is_column(values)]
    if not scalars:
        return table_of_columns(data.items(), limits)
    if len(scalars) < len(data):
        name = str(scalars[0])
        raise InputError(
            f"{quoted(name)} holds one value, but other keys hold lists. For columns, give it a list; "
            "for one record, put the record in a list.",
            column=name,
        )
    return table_of_records([data], limits)


def _wrapped_records(data: Mapping[Any, Any]) -> list[Any] | None:
    """The records of {"data": [records], "count": 2}, as APIs answer, or of {"0": record}, as pandas writes."""
    lists = [name for name, values in data.items() if _is_column(values)]
    if len(lists) == 1 and (len(data) == 1 or lists[0] in _WRAPPERS):
        records = data[lists[0]]
        return records if isinstance(records, list) and records and isinstance(records[0], Mapping) else None
    if data and all(isinstance(record, Mapping) and _is_row_label(key) for key, record in data.items()):
        return None if _are_indexed_columns(list(data.values())) else list(data.values())
    return None


def _is_split(data: Mapping[Any, Any]) -> bool:
    """{"columns": [names], "data": [[values]]}"""
    names, rows = data.get("columns"), data.get("data")
    if not (
        isinstance(names, list) and isinstance(rows, list) and rows and data.keys() <= {"columns", "data", "index"}
    ):
        return False
    return all(isinstance(row, list) and len(row) == len(names) for row in rows)


def _are_indexed_columns(columns: list[Any]) -> bool:
    """{"0": value, "1": value} for each column, which is what pandas writes unless told otherwise."""
    if not columns or not all(isinstance(cells, Mapping) for cells in columns):
        return False
    labels = list(columns[0])
    return bool(labels) and all(map(_is_row_label, labels)) and all(list(cells) == labels for cells in columns)


def _is_row_label(key: Any) -> bool:
    return str(key)[:4].isdigit()


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping)

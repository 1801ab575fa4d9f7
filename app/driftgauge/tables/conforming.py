"""A table brought into line with the options, and with the files that came before it."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from driftgauge.tables.habits import Habits
from driftgauge.tables.private_names import without_private_names
from driftgauge.tables.reading import BARE_COLUMN, Reading, Table
from driftgauge.tables.values.dates import order_shown
from driftgauge.tables.values.flags import flags_in, respelled, spelling_of
from driftgauge.tables.values.numbers import Notation, marks_shown
from driftgauge.tables.values.timestamps import Timestamp, timestamp_columns


def conform(table: Table, reading: Reading, timestamp: Timestamp | None) -> Table:
    """Spell names and flags as expected, apply `null_values`, and settle how numbers and timestamps are written.

    An option decides first, then what the table itself proves, then what earlier files proved.
    """
    options, earlier = reading.options, reading.habits.shown
    columns = without_private_names(named_as_expected(table, reading.habits).columns, reading)
    if options.null_values:
        columns = {name: _without(values, options.null_values) for name, values in columns.items()}
    flags = {}
    for name, values in columns.items():
        if (words := flags_in(values)) and (spelling := reading.habits.flags.get(name) or spelling_of(words)):
            columns[name], flags[name] = respelled(values, words, spelling), spelling
    texts = {name: values for name, values in columns.items() if isinstance(values.dtype, pl.String)}
    shown = {}
    times = [texts.pop(name) for name in timestamp_columns(timestamp) if name in texts]
    if times and (order := order_shown(times[0])):
        shown["date_order"] = order
    # Kept by separator: a reference with semicolons and decimal commas says nothing about a clean file.
    decimal = f"decimal{table.separator}"
    marks = marks_shown(texts.values(), commas_only=table.separator != ";" and earlier.get(decimal) != ",")
    if len(marks) == 1:
        shown[decimal] = min(marks)
    return Table(
        columns,
        table.rows,
        table.separator,
        notation=options.decimal or _notation(marks, table.separator, earlier.get(decimal)),
        date_format=options.date_format or shown.get("date_order") or earlier.get("date_order") or None,
        habits=Habits(tuple(columns), shown, flags=flags),
    )


def _notation(marks: set[str], separator: str, earlier: str | None) -> Notation:
    if marks == {","}:
        # Between commas, 1,2 may be a list of choices, which proves nothing about another column's 1.234.
        return "unknown" if separator == "," else ","
    if not marks and earlier == ",":
        return "unknown" if separator in (",", "") else ","
    if marks == {"."} or separator == "," or (not marks and earlier == "."):
        return "."
    return "unknown" if marks or separator == ";" else "plain"


def named_as_expected(table: Table, habits: Habits) -> Table:
    spellings = habits.respellings(table.columns)
    columns = {spellings.get(name, name): values for name, values in table.columns.items()}
    columns |= {name: values for name, values in table.spare.items() if name in habits.names and name not in columns}
    if by_place := _names_by_place(table.unnamed, columns, habits):
        columns = {by_place.get(name, name): values for name, values in columns.items()}
    nulls = {name: columns[name] for name in columns.keys() - habits.names if not columns[name].count()}
    # A nested record that is null in every row still has its fields.
    for field in habits.names if nulls else ():
        parents = (field[:end] for end, letter in enumerate(field) if letter == ".")
        parent = next((parent for parent in parents if parent in nulls), None)
        if parent is not None and field not in columns:
            columns.pop(parent, None)
            columns[field] = nulls[parent]
    return replace(table, columns=columns, spare={}, unnamed=())


def _names_by_place(unnamed: tuple[str, ...], columns: dict[str, pl.Series], habits: Habits) -> dict[str, str]:
    """An array or a lone series stands for the expected columns that are absent, if there are just as many."""
    if not unnamed or not columns.keys() >= set(unnamed) or not set(unnamed).isdisjoint(habits.names):
        return {}
    absent = [name for name in habits.columns or habits.names if name not in columns]
    if len(unnamed) == 1 and BARE_COLUMN in absent:
        return {unnamed[0]: BARE_COLUMN}
    in_order = bool(habits.columns) or len(absent) == 1
    return dict(zip(unnamed, absent, strict=True)) if in_order and len(absent) == len(unnamed) else {}


def _without(values: pl.Series, nulls: list[str]) -> pl.Series:
    """-999 also stands for -999.0, whether that is a number or text."""
    numbers = []
    for null in nulls:
        with suppress(ValueError):
            numbers.append(float(null))
    if values.dtype == pl.String:
        cells = values.str.strip_chars()
        found = cells.is_in([null.strip() for null in nulls])
        if numbers:
            # Leading zeros make a code: 00 is not 0.
            found |= cells.cast(pl.Float64, strict=False).is_in(numbers) & ~cells.str.contains(r"^0\d")
    elif values.dtype.is_numeric() and numbers:
        kind = pl.Float32 if values.dtype == pl.Float32 else pl.Float64
        found = values.cast(kind).is_in(pl.Series(numbers).cast(kind).implode())
    else:
        return values
    return values.zip_with(~found.fill_null(False), values.clear(1))

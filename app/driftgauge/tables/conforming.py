"""A table brought into line with the options, and with the files that came before it."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from driftgauge.tables.habits import Habits
from driftgauge.tables.reading import Reading, Table
from driftgauge.tables.values.dates import order_shown
from driftgauge.tables.values.numbers import Notation, marks_shown


def conform(table: Table, reading: Reading, timestamp: str | None) -> Table:
    """Spell the names as expected, apply `null_values`, and settle how numbers and timestamps are written.

    An option decides first, then what the table itself proves, then what earlier files proved.
    """
    options, earlier = reading.options, reading.habits.shown
    columns = _named_as_expected(table, reading.habits)
    if options.null_values:
        columns = {name: _without(values, options.null_values) for name, values in columns.items()}
    texts = {name: values for name, values in columns.items() if isinstance(values.dtype, pl.String)}
    shown = {}
    if timestamp in texts and (order := order_shown(texts.pop(timestamp))):
        shown["date_order"] = order
    # Kept by separator: a reference with semicolons and decimal commas says nothing about a clean file.
    decimal = f"decimal{table.separator}"
    marks = marks_shown(texts.values(), commas_only=table.separator != ";" and earlier.get(decimal) != ",")
    if len(marks) == 1:
        shown[decimal] = min(marks)
    return replace(
        table,
        columns=columns,
        notation=options.decimal or _notation(marks, table.separator, earlier.get(decimal)),
        date_format=options.date_format or shown.get("date_order") or earlier.get("date_order") or None,
        habits=Habits(tuple(columns), shown),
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


def _named_as_expected(table: Table, habits: Habits) -> dict[str, pl.Series]:
    respelled = habits.respellings(table.columns)
    columns = {respelled.get(name, name): values for name, values in table.columns.items()}
    nulls = {name: columns[name] for name in columns.keys() - habits.names if not columns[name].count()}
    # A nested record that is null in every row still has its fields.
    for field in habits.names if nulls else ():
        parents = (field[:end] for end, letter in enumerate(field) if letter == ".")
        parent = next((parent for parent in parents if parent in nulls), None)
        if parent is not None and field not in columns:
            columns.pop(parent, None)
            columns[field] = nulls[parent]
    return columns


def _without(values: pl.Series, nulls: list[str]) -> pl.Series:
    """-999 also stands for -999.0, whether that is a number or text."""
    numbers = []
    for null in nulls:
        with suppress(ValueError):
            numbers.append(float(null))
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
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

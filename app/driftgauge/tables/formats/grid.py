"""The text cells below a header, as a table: without empty rows, unnamed empty columns or a footer."""

import re
from typing import Literal

import polars as pl

from driftgauge.tables.formats.heading import Heading, Row, kind_of, no_header
from driftgauge.tables.reading import Reading, Table
from driftgauge.tables.values.columns import as_numbers, is_filled

NOTE = r"(?i)(sources?|notes?|quelle|generated|exported|printed|updated)( \w+)?:|[#*]+ |©|copyright |\(\d+ rows?\b"
_TOTAL = r"(?i)((grand |sub)?totals?|totale|sum|summe|gesamt|(?P<mean>average|mean))( ?\(.*\))?:?"
_FOOTER_ROWS = 30
_FEWEST_AVERAGED = 20
_STRAY_LINES = 5

# Which of a file's rows are in hand.
Stretch = Literal["all", "inner", "last"]


def table_of_grid(cells: pl.DataFrame, heading: Heading, reading: Reading) -> Table:
    return named(trimmed(cells, heading), heading, reading)


def trimmed(cells: pl.DataFrame, heading: Heading, stretch: Stretch = "all") -> pl.DataFrame:
    """Only the rows of data. The columns of `cells` are text, under names that are not the user's."""
    empty = _empty_rows(cells)
    filled = range(cells.height) if empty is None else (~empty).arg_true()
    last = filled[-1] + 1 if len(filled) else 0
    if stretch == "inner":
        end = last = cells.height
    else:
        end = _footer_start(cells.head(last), heading, summable=stretch == "all")
    if cells.width == 1:
        # In a lone column an empty line is a null. Only the few that an editor leaves at the end are not.
        if end == last and len(quoted_nulls := (cells.to_series().slice(last) == "").arg_true()):
            end = last = last + quoted_nulls[-1] + 1
        return cells if end == last and cells.height - last > _STRAY_LINES else cells.head(end)
    cells = cells.head(end) if empty is None else cells.head(end).filter(~empty.head(end))
    return _without_repeats(cells, heading.names) if heading.names else cells


def named(cells: pl.DataFrame, heading: Heading, reading: Reading) -> Table:
    columns = cells.get_columns()
    if heading.names is None:
        return Table.of(zip(_names_by_place(cells, reading), columns, strict=False))
    names = heading.names + [""] * (len(columns) - len(heading.names))
    expected = set(reading.habits.names)
    kept = []
    for place, (name, values) in enumerate(zip(names, columns, strict=True), 1):
        stand_in = f"column_{place}"
        if name or stand_in in expected or (is_filled(values).any() and not (place == 1 and _are_row_numbers(values))):
            kept.append((name or stand_in, values))
    return Table.of(kept)


def _names_by_place(cells: pl.DataFrame, reading: Reading) -> list[str]:
    """The reference's names, if the file has room for them all and no more columns than that."""
    used = next((place for place in range(cells.width, 0, -1) if is_filled(cells.to_series(place - 1)).any()), 0)
    if used <= len(reading.habits.columns) <= cells.width:
        return list(reading.habits.columns)
    if reading.options.header is None:
        raise no_header(_row(cells, 0) if cells.height else [])
    return [f"column_{place}" for place in range(1, used + 1)]


def _are_row_numbers(values: pl.Series) -> bool:
    """What pandas and R write before the first column."""
    numbers = values.cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and numbers.n_unique() == len(numbers)


def _empty_rows(cells: pl.DataFrame) -> pl.Series | None:
    """None if there are none, which the first column of a clean file is enough to show."""
    suspects = (~is_filled(cells.to_series())).arg_true()
    for values in cells.get_columns()[1:]:
        if suspects.is_empty():
            break
        suspects = suspects.filter(~is_filled(values.gather(suspects)))
    return None if suspects.is_empty() else pl.repeat(False, cells.height, eager=True).scatter(suspects, True)


def _without_repeats(cells: pl.DataFrame, names: Row) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    repeats = None
    for name, values in zip(names, cells, strict=False):
        if name:
            repeats = (
                values.eq_missing(name) if repeats is None else repeats & values.str.strip_chars().eq_missing(name)
            )
            if not repeats.any():
                return cells
    return cells if repeats is None else cells.filter(~repeats)


def _footer_start(cells: pl.DataFrame, heading: Heading, *, summable: bool) -> int:
    """Where the notes and totals at the end begin. In doubt, a row is data."""
    end = cells.height
    for index in range(cells.height - 1, max(0, cells.height - _FOOTER_ROWS), -1):
        row = _row(cells, index)
        if any(row) and not (_is_note(row, cells, index, heading) or _is_total(row, cells, index, heading, summable)):
            break
        end = index
    return end


def _is_note(row: Row, cells: pl.DataFrame, index: int, heading: Heading) -> bool:
    if kind_of(row[0]) != "word":
        return False
    if re.match(NOTE, row[0]) and not re.match(NOTE, _row(cells, 0)[0]):
        like_data = len(row) == 1 or any(kind_of(cell) == heading.kinds.get(n) for n, cell in enumerate(row))
        return 0 in heading.kinds or not like_data or _is_set_off(cells, index)
    # A lone cell is otherwise a short row.
    lone = len(row) > 1 and not any(row[1:])
    return lone and ((0 in heading.kinds and " " in row[0]) or _is_set_off(cells, index))


def _is_set_off(cells: pl.DataFrame, index: int) -> bool:
    """Whether an empty row, and then only notes, stand between the table and this row."""
    for upper in range(index - 1, max(-1, index - _FOOTER_ROWS), -1):
        row = _row(cells, upper)
        if not any(row) or (any(row[1:]) and not re.match(NOTE, row[0])):
            return not any(row)
    return False


def _is_total(row: Row, cells: pl.DataFrame, index: int, heading: Heading, summable: bool) -> bool:
    """A row that says so, and either sums the rows above it or stands where a number or a date belongs.

    At the end of a large file the rows above are gone, and it is enough that none of the last thousands says so too.
    """
    place, label = next((place, cell) for place, cell in enumerate(row) if cell)
    said = re.fullmatch(_TOTAL, label)
    if not said or index < 2 or (cells.to_series(place) == label).sum() > 1:
        return False
    if (place in heading.kinds or not summable) and len(row) > 1:
        return True
    if said["mean"] and index < _FEWEST_AVERAGED:
        return False
    above = cells.head(index + 1)
    above = above.filter(~above.to_series(place).str.contains(f"^{_TOTAL}$").fill_null(False).scatter(index, False))
    for values, cell in zip(above, row, strict=True):
        if kind_of(cell) == "number":
            for notation in (".", ","):
                numbers = as_numbers(values, notation)[0].fill_nan(None)
                summed = numbers.head(-1).mean() if said["mean"] else numbers.head(-1).sum()
                if numbers[-1] and isinstance(summed, float) and abs(summed - numbers[-1]) <= 0.005 * abs(summed):
                    return True
    return False


def _row(cells: pl.DataFrame, index: int) -> Row:
    return [(cell or "").strip() for cell in cells.row(index)]

"""Finding the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high
from typing import Literal

from driftgauge.errors import InputError
from driftgauge.tables.habits import name_key
from driftgauge.tables.reading import Reading
from driftgauge.tables.values.dates import DATE
from driftgauge.tables.values.numbers import CURRENCY, NULL_SPELLINGS, NUMBER
from driftgauge.wording import quoted

# Cells without their outer spaces. An empty cell is "".
Row = list[str]
Kind = Literal["null", "number", "date", "word"]

HEAD_ROWS = 200
_VALUES: tuple[Kind, ...] = ("number", "date")
_BODY_ROWS = 20
# Most cells are such, and need not be tried as dates and in every notation.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_RULE = r"[-+=: ]{5,}"
_UNIT = (
    rf"\(.*\)|\[.*\]|{CURRENCY}|%|°[CF]?|deg ?[CF]?|[kcmµn]?[gmsl]|[kM]?(?:Wh?|V|A|Pa|Hz|J|B)|hPa|ppm|lbs?|ft|mph"
    r"|min|sec|h|days|years|pcs|count|units?|[a-zµ]{1,3}/[a-zA-Z]{1,3}[23²³]?"
)


@dataclass(frozen=True)
class Heading:
    """The header's cells, or None if there is no header; the first row of data; and what each column mostly holds."""

    names: Row | None
    first_row: int
    kinds: dict[int, Kind]


def kind_of(cell: str) -> Kind:
    if len(cell) > 100:
        return "word"
    if _PLAIN_NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in NULL_SPELLINGS:
        return "null"
    if re.match(DATE, cell):
        return "date"
    return "number" if re.match(NUMBER, " ".join(cell.replace("\u2212", "-").split())) else "word"


def find_heading(rows: Sequence[Row], reading: Reading, given_row: int | None) -> Heading:
    """`given_row` is the header's place in `rows`, if the `header` option gives its line."""
    head = _Head(rows)
    header = reading.options.header
    if given_row is not None:
        if given_row >= len(rows) or not any(rows[given_row]):
            raise InputError(f"Line {header} is empty, so it is not the header. Correct `header`.", field="header")
        found: int | None = given_row
    elif not head.filled:
        raise InputError("The file has only empty rows. Give it a header and rows of data.")
    elif header is False:
        found = None
    else:
        found = row_of_names(rows, reading.habits.names)
        found = head.header() if found is None else found
        found = head.wide[0] if found is None and header else found
    if found is None:
        return Heading(None, head.wide[0], head.kinds)
    units = found + 1 < len(rows) and head.holds_units(rows[found + 1])
    return Heading(rows[found], found + 1 + units, head.kinds)


def no_header(row: Row) -> InputError:
    return InputError(
        f"The file seems to have no header: its first row, {quoted(', '.join(row))}, looks like data. Set header=false "
        "to call the columns column_1, column_2 and so on, or header=true if that row does hold their names.",
        field="header",
    )


def row_of_names(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """The first row that consists mostly of expected names, and holds the most of them."""
    keys = set(map(name_key, expected)) - {""}
    best, most = None, min(2, len(keys)) - 1
    for index, row in enumerate(rows if keys else ()):
        matches = len(keys.intersection(map(name_key, row)))
        if matches > max(most, _count(row) / 2):
            best, most = index, matches
        # Once the data has begun, a row of names is a header that was repeated.
        if best is not None and index > best:
            break
    return best


class _Head:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.filled = [index for index, row in enumerate(rows) if any(row)]
        later = self.filled[len(self.filled) // 2 :]
        # Notes below a short table must not pass for its usual rows.
        counts = [_count(rows[index]) for index in later]
        usual = median_high([count for count in counts if count > 1] or [1])
        # pandas leaves the name of its index empty.
        self.wide = [index for index in self.filled if _count(rows[index]) + (not rows[index][0]) > usual / 2]

    @cached_property
    def kinds(self) -> dict[int, Kind]:
        """The columns that hold numbers or dates."""
        body = self.wide[len(self.wide) // 2 :] if len(self.wide) > 2 * _BODY_ROWS else self.wide[1:] or self.wide
        tallies: dict[int, Counter[Kind]] = {}
        for index in body[-_BODY_ROWS:]:
            for place, cell in enumerate(self.rows[index]):
                if (kind := kind_of(cell)) != "null":
                    tallies.setdefault(place, Counter())[kind] += 1
        leaders = {place: max(_VALUES, key=tally.__getitem__) for place, tally in tallies.items()}
        return {place: kind for place, kind in leaders.items() if 2 * tallies[place][kind] >= tallies[place].total()}

    def header(self) -> int | None:
        if not self.kinds:
            return self._header_over_words()
        candidates: list[int] = []
        data: list[int] = []
        for position, index in enumerate(self.wide):
            if not self._names_columns(index):
                data.append(index)
            elif not data or self._follows_details(position, data):
                candidates.append(index)
            if len(data) > _BODY_ROWS:
                break
        best = max(candidates, key=self._merit, default=None)
        if best is not None and best + 1 in candidates and self._is_rival(best + 1, best):
            upper, lower = (quoted(", ".join(self.rows[index])) for index in (best, best + 1))
            raise InputError(
                f"Either {upper} or {lower}, just below it, could be the header. Set `header` to its line's number.",
                field="header",
            )
        return best

    def _is_rival(self, index: int, best: int) -> bool:
        """Whether the row has as many names, all words that never come again, as data would."""
        row, below = self.rows[index], self.rows[index + 1 :]
        if self._merit(index)[:3] != self._merit(best)[:3] or self.holds_units(row) or len(below) < _BODY_ROWS:
            return False
        again = any(_cell(other, place) == cell for other in below for place, cell in enumerate(row) if cell)
        return _count(row) > 1 and row != self.rows[best] and not again and all(kind_of(cell) == "word" for cell in row)

    def holds_units(self, row: Row) -> bool:
        """Or is only a line under the header, as psql and Markdown draw."""
        if re.fullmatch(_RULE, "".join(row)) and any("---" in cell for cell in row):
            return True
        # A dash stands for "no unit".
        if set(row) == {"", "-"} and all(self.kinds.get(place) == "number" for place, cell in enumerate(row) if cell):
            return True
        words = {place: cell for place, cell in enumerate(row) if cell.lower() not in NULL_SPELLINGS}
        over_numbers = any(self.kinds.get(place) == "number" for place in words)
        return over_numbers and all(re.fullmatch(_UNIT, cell) for cell in words.values())

    def _names_columns(self, index: int) -> bool:
        """Whether the row has words where the rows below have values."""
        row = self.rows[index]
        fits = [kind == self.kinds[place] for place in self.kinds if (kind := kind_of(_cell(row, place))) != "null"]
        if not fits:
            # Such as `,name` over row numbers and names.
            return index == self.wide[0] and not row[0] and 0 in self.kinds
        return sum(fits) < len(fits) / 2 or (index == self.wide[0] and self._is_numbered(index))

    def _follows_details(self, position: int, data: list[int]) -> bool:
        """Whether rows such as `Rows,120` are details above this row: narrower, or set off by an empty row."""
        index, below = self.wide[position], self.wide[position + 1 :]
        if not below or self._names_columns(below[0]):
            return False
        return self._is_wider(index, data) or (self._gap_between(data[-1], index) and len(data) <= min(10, len(below)))

    def _is_numbered(self, index: int) -> bool:
        """Whether the row names columns by years, or by 0, 1, 2 as pandas does, over values of another sort."""
        places = [place for place, cell in enumerate(self.rows[index]) if kind_of(cell) == "number"]
        cells = [self.rows[index][place] for place in places]
        below = [_cell(self.rows[row], place) for row in self.wide[1:_BODY_ROWS] for place in places]
        if all(map(_is_year, cells)) and len(set(cells)) == len(cells) > 1:
            return bool(below) and not any(map(_is_year, below))
        if len(cells) == 1 and _is_year(cells[0]) and _count(self.rows[index]) > 1:
            # One year proves less, so most numbers below it must be of another size, or have fractions.
            numbers = [cell for cell in below if kind_of(cell) == "number"]
            return sum(cell.isdecimal() and 1000 <= int(cell) <= 4000 for cell in numbers) < len(numbers) / 2
        counting = cells == list(map(str, range(len(cells)))) and len(cells) == _count(self.rows[index])
        return counting and len(self.rows[index]) > 1 and all(not cell.isdigit() for cell in below or ["0"])

    def _header_over_words(self) -> int | None:
        """With no numbers to tell by, the first row is the header unless its cells recur below it."""
        start = self.wide[0]
        for index, following in zip(self.wide[:_BODY_ROWS], self.wide[1:], strict=False):
            if self._gap_between(index, following) and self._is_wider(following, range(index + 1), by=2):
                start = following
        first, below = self.rows[start], [self.rows[index] for index in self.wide if index > start]
        if _count(first) == 1:
            return None if below.count(first) >= 3 else start
        others = [row for row in below if row != first]
        recurring = [any(_cell(row, place) == cell for row in others) for place, cell in enumerate(first) if cell]
        return None if sum(recurring) > len(recurring) / 2 else start

    def _merit(self, index: int) -> tuple[int, int, bool, int]:
        """A header has more names than titles and group names have. Of equals, the first of the last block wins."""
        row = self.rows[index]
        block = index - self.filled.index(index)
        names = {cell for cell in row if cell and (kind_of(cell) != "number" or _is_year(cell))}
        return len(names), block, not (row[0].startswith("#") or row[0].endswith(":")), -index

    def _gap_between(self, upper: int, lower: int) -> bool:
        return not all(map(any, self.rows[upper:lower]))

    def _is_wider(self, index: int, others: Sequence[int], by: int = 1) -> bool:
        return _count(self.rows[index]) >= max(_count(self.rows[other]) for other in others) + by


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell))

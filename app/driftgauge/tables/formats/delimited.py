"""CSV: the dialect is worked out from the head of the file, and then polars parses the rows to text."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice

import polars as pl

from driftgauge.errors import InputError, TooLargeError
from driftgauge.tables.formats.grid import NOTE, Stretch, named, trimmed
from driftgauge.tables.formats.heading import HEAD_ROWS, Heading, Row, find_heading, kind_of, row_of_names
from driftgauge.tables.reading import Reading, Table
from driftgauge.tables.values.columns import is_filled
from driftgauge.wording import quoted

# Of separators that fit equally well the earlier wins, since it is the less likely to be part of a value.
_SEPARATORS = ("\t", ";", "|", ",")
_HEAD_BYTES = 2**18
_LONGEST_LINE = 2**24
_CELL_BYTES = 16
_QUOTED = rb'"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class Dialect:
    """How to parse a file's rows, which begin at byte `start`, on line `line`, and have at most `width` fields."""

    separator: str
    heading: Heading
    start: int
    line: int
    width: int
    # Whether runs of spaces line the columns up, so that a run is one separator.
    aligned: bool = False


def read_csv(text: bytes, reading: Reading) -> Table:
    """`text` is UTF-8."""
    text = with_line_feeds(text)
    return read_rows(text, find_dialect(text, reading), reading)


def with_line_feeds(text: bytes) -> bytes:
    if b"\r" in text and text.count(b"\r") != text.count(b"\r\n"):
        return text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text


def read_rows(text: bytes, dialect: Dialect, reading: Reading, stretch: Stretch = "all") -> Table:
    # A note at the end may hold more separators than a row does.
    tail = b"" if stretch == "inner" else text[-2000:]
    notes = [line for line in tail.decode(errors="replace").split("\n")[1:] if re.match(NOTE, line)]
    dialect = replace(dialect, width=max([dialect.width, *(note.count(dialect.separator) + 1 for note in notes)]))
    lines = text.count(b"\n", dialect.start, -1) + 1
    reading.limits.check_shape(lines, dialect.width)
    # However short its text, a parsed cell takes this much memory.
    reading.limits.check("max_unpacked_bytes", lines * dialect.width * _CELL_BYTES)
    # A filled cell takes two bytes at least, with its separator.
    reading.limits.check_padding(lines * dialect.width, len(text) // 2)
    rows = memoryview(text)[dialect.start :]
    cells = trimmed(parse_rows(_squeezed(rows) if dialect.aligned else rows, dialect), dialect.heading, stretch)
    names = dialect.heading.names
    if dialect.aligned and len(short := cells.to_series(len(names or cells.columns) - 1).is_null().arg_true()):
        raise InputError(
            f"Row {short[0] + 1} has too few fields, and spaces cannot show which is missing. Write NA in each empty "
            "field and quotes around each name or value that holds a space, or save the file with commas.",
            row=short[0] + 1,
        )
    for values in cells.get_columns()[len(names) :] if names else ():
        if len(overflowing := is_filled(values).arg_true()):
            raise _too_many_fields(f"Row {overflowing[0] + 1}", dialect, overflowing[0] + 1)
    return replace(named(cells, dialect.heading, reading), separator=dialect.separator)


def find_dialect(text: bytes, reading: Reading) -> Dialect:
    """Needs only the head of the file, with LF or CRLF line ends."""
    header = reading.options.header
    header_line = None if header is None or isinstance(header, bool) else header
    raw, separator = _head_lines(text, HEAD_ROWS + (header_line or 0)), reading.options.separator
    lines = [line.decode(errors="replace") for line in raw]
    if declared := re.fullmatch(r'"?sep=([\t -/:-@\[-`{-~])"?[,;\t]*\r?\n', lines[0], re.IGNORECASE):
        separator, lines[0] = separator or declared[1].replace('"', ","), "\n"
    if header_line:
        lines[: header_line - 1] = ["\n"] * len(lines[: header_line - 1])
    separator = separator or _find_separator(lines, reading)
    if aligned := separator == " " and _are_aligned(lines):
        lines = [_squeezed(line.encode()).decode() for line in lines]
    rows, ends = _split(lines, separator)
    reading.limits.check("max_columns", max(map(len, rows), default=0))
    if b"\n" not in text and sum(map(len, rows)) != len(reading.habits.columns):
        raise InputError("The CSV data is one line, with no rows. With curl, use --data-binary: -d drops line ends.")
    heading = find_heading(rows, reading, header_line - 1 if header_line else None)
    line = ends[heading.first_row - 1] if heading.first_row else 0
    body = [row for row in rows[heading.first_row :] if any(row)]
    if heading.names:
        _check_separator(heading.names, separator, reading)
        if _has_row_labels(heading.names, body, "".join(lines[line : line + 1]), separator):
            heading = replace(heading, names=["", *heading.names])
    width = max(map(len, [heading.names or [""], *body]))
    return Dialect(separator, heading, sum(map(len, raw[:line])), line + 1, width, aligned)


def parse_rows(rows: bytes | memoryview, dialect: Dialect) -> pl.DataFrame:
    """Any run of whole rows, as text: inference by polars drops leading zeros, and looks only at the first rows."""
    separator = dialect.separator.encode()
    # A first line of our own sets the width, and keeps polars from taking a start such as x^2 for compressed data.
    text = b"".join([separator.join([b"c"] * dialect.width), b"\n", rows])
    if b'"' not in text or not re.search(b' "(?<=[\n' + re.escape(separator) + b' ] ")', text):
        with suppress(pl.exceptions.PolarsError):
            return _parse(text, dialect)
    text = _requoted(text, dialect)
    _check_widths(text, dialect)
    try:
        return _parse(text, dialect, truncate=True)
    except pl.exceptions.PolarsError as error:
        reason = quoted(str(error).partition("\n")[0], 100)
        raise InputError(f"The CSV data cannot be read ({reason}). Save it again as UTF-8 CSV.") from None


def end_of_rows(text: bytes, separator: str, most: int) -> int:
    """Where the last whole row in the first `most` bytes ends, or 0. A line end inside quotes ends no row."""
    end = text.rfind(b"\n", 0, most) + 1
    if text.find(b'"', 0, end) < 0:
        return end
    # A quote opens only at the start of a field, perhaps after spaces. Elsewhere, as in `5" disk`, it is text.
    mark = re.escape(separator.encode())
    start = rb"(?:(?<![^%b\n])|(?<![^%b\n] )(?<= )|(?<![^%b\n]  )(?<=  ))" % (mark, mark, mark)
    closed = re.compile(rb'[^"]*+(?:(?:%b%b|(?!%b)")[^"]*+)*+' % (start, _QUOTED, start))
    while (found := closed.match(text, 0, end)) and found.end() < end:
        end = text.rfind(b"\n", 0, found.end()) + 1
    return end


def _squeezed(text: bytes | memoryview) -> bytes:
    """With one space between fields, and none at the ends of lines."""
    pieces = re.split(rb"((?<![^ \t\n])%b)" % _QUOTED, b"".join([b"\n", text, b"\n"]))
    pieces[::2] = [re.sub(rb" ?(\r?\n) ?", rb"\1", re.sub(rb"[ \t]+", b" ", piece)) for piece in pieces[::2]]
    return b"".join(pieces)[1:-1]


def _are_aligned(lines: list[str]) -> bool:
    """Not if single spaces already part every row alike under a full header: two together are then an empty field."""
    rows = _rows_and_heights(lines, " ")[0]
    return bool(rows) and (len(set(map(len, rows))) > 1 or not all(rows[0][1:]) or not any(row[0] for row in rows))


def _form_columns(lines: list[str]) -> bool:
    """Whether runs of spaces part every line into as many fields, among them numbers."""
    rows = [line.split() for line in lines if line.strip()]
    if len(rows) < 3 or sum("  " in line.strip() for line in lines) < len(rows) / 2:
        return False
    alike = len({len(row) for row in rows[1:]}) == 1 and len(rows[1]) - len(rows[0]) in (0, 1) and len(rows[0]) > 1
    return alike and any(kind_of(cell) == "number" for cell in rows[1])


def _parse(text: bytes, dialect: Dialect, *, truncate: bool = False) -> pl.DataFrame:
    return pl.read_csv(
        text, has_header=False, infer_schema=False, separator=dialect.separator, truncate_ragged_lines=truncate
    ).slice(1)


def _requoted(text: bytes, dialect: Dialect) -> bytes:
    """With the quoting that polars needs: no spaces around a quoted field, and none left bare, as in `5" disk`."""
    separator = re.escape(dialect.separator.encode())
    spaces = b"" if dialect.separator == " " else b" *+"
    field = rb'(?<![^%b\n])(?:%b(%b)%b(?=%b|\r?\n|\Z)|[^"%b\n]*+"[^%b\r\n]*+)'

    def requote(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return found[1]
        if found[0].lstrip().startswith(b'"') and found[0].count(b'"') % 2:
            raise InputError(
                f"Line {_line_at(text, found.start(), dialect)} opens a quote that is not closed at the end of its "
                'field. Close it, and write a quote inside a field as "". The file may have been cut short.'
            )
        return b'"' + found[0].replace(b'"', b'""') + b'"'

    return re.sub(field % (separator, spaces, _QUOTED, spaces, separator, separator, separator), requote, text)


def _check_widths(text: bytes, dialect: Dialect) -> None:
    """Refuse a row with more filled fields than the dialect has room for."""
    separator = re.escape(dialect.separator.encode())
    field = rb"(?:%b|[^%b\n]*+)" % (_QUOTED, separator)
    row = rb"(?>%b(?:%b%b){0,%d})[%b \r]*+(?:\n|\Z)" % (field, separator, field, dialect.width - 1, separator)
    sound = re.match(rb"(?:%b)*+" % row, text)
    if sound and sound.end() < len(text):
        raise _too_many_fields(f"Line {_line_at(text, sound.end(), dialect)}", dialect)


def _line_at(text: bytes, offset: int, dialect: Dialect) -> int:
    return dialect.line + text.count(b"\n", 0, offset) - 1


def _too_many_fields(where: str, dialect: Dialect, row: int | None = None) -> InputError:
    names = dialect.heading.names
    room = f"the header {quoted(dialect.separator.join(names))}" if names else "the rows above it"
    return InputError(
        f"{where} has more fields than {room}. Put quotes around values that hold {quoted(dialect.separator)}, "
        "or set `separator`, or set `header` to the number of the line that holds the column names.",
        row=row,
    )


def _head_lines(text: bytes, count: int) -> list[bytes]:
    """The first lines, or fewer if they are long."""
    lines: list[bytes] = []
    for found in islice(re.finditer(rb"[^\n]*+\n|[^\n]++", text), count):
        if found.end() - found.start() > _LONGEST_LINE:
            raise TooLargeError(f"Line {len(lines) + 1} is over {_LONGEST_LINE:,} bytes long. Put each row on a line.")
        lines.append(found[0])
        if found.end() > _HEAD_BYTES and (len(lines) > count - HEAD_ROWS + 10 or found.end() > _LONGEST_LINE):
            break
    return lines or [b""]


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and the number of the line on which each ends. They stop short of a cell too long for `csv`."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    with suppress(csv.Error):
        for row in reader:
            rows.append(list(map(str.strip, row)) or [""])
            ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: list[str], reading: Reading) -> str:
    """The separator that splits the longest run of rows. A mark inside the values leaves the header out of its run."""
    head = "".join(lines)
    fits = []
    for separator in (separator for separator in _SEPARATORS if separator in head):
        rows, heights = _rows_and_heights(lines, separator)
        run = _longest_run(rows)
        if run and _parts_columns(rows, run, separator, reading):
            # Counted in lines, since a wrong separator makes several rows of a quoted cell that has line breaks.
            widths = Counter(len(rows[index]) for index in run for _ in range(heights[index]))
            fits.append(((widths.total(), max(widths.values())), separator, rows, run))
    if not fits and len(reading.habits.columns) != 1 and _form_columns(lines):
        return " "
    if not fits:
        # One column, whose values may hold any mark.
        return next((separator for separator in (",", "\t", "|", ";") if separator not in head), "\x1f")
    _, separator, rows, run = max(fits, key=lambda fit: fit[0])
    if (
        run.start == 1
        and lines[1].strip()
        and row_of_names(rows, reading.habits.names) is None
        and _are_words(rows[1:20])
    ):
        raise InputError(
            f"The first line, {quoted(rows[0][0])}, could be a title or the name of a lone column. Set "
            f"separator={separator.replace(chr(9), 'tab')} if the lines below it hold several columns, or "
            f"separator={'tab' if separator == ',' else ','} if they hold one.",
            field="separator",
        )
    return separator


def _rows_and_heights(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows that are not empty, and how many lines each takes."""
    rows, ends = _split(lines, separator)
    kept = [index for index, row in enumerate(rows) if row != [""]]
    return [rows[index] for index in kept], [ends[index] - (ends[index - 1] if index else 0) for index in kept]


def _longest_run(rows: list[Row]) -> range:
    """Of rows with several fields."""
    groups = groupby(range(len(rows)), lambda index: len(rows[index]) > 1)
    run = max((list(group) for split, group in groups if split), key=len, default=[])
    return range(run[0], run[-1] + 1) if run else range(0)


def _parts_columns(rows: list[Row], run: range, separator: str, reading: Reading) -> bool:
    """Whether the separator parts columns, as against being in the values of a lone column."""
    if len(reading.habits.columns) == 1 and row_of_names([[separator.join(rows[0])]], reading.habits.columns) == 0:
        return False
    if len(rows[0]) >= len(rows[run.start]) or run.start == 0:
        return True
    if separator == "," and all(kind_of(",".join(rows[index])) == "number" for index in run):
        return False
    return len(run) > 1 and sum(len(row) > 1 for row in rows[run.start :]) >= (len(rows) - run.start) / 3


def _are_words(rows: list[Row]) -> bool:
    return all(kind_of(cell) in ("word", "null") for row in rows for cell in row)


def _check_separator(names: Row, separator: str, reading: Reading) -> None:
    for other in _SEPARATORS if len(names) == 1 and names[0] not in reading.habits.names else ():
        if other in names[0] and row_of_names([names[0].replace('"', "").split(other)], reading.habits.columns) == 0:
            raise InputError(
                f"The file's columns are separated by {quoted(other)}, not by {quoted(separator)}. "
                "Leave `separator` out, so that each file is read by its own.",
                field="separator",
            )


def _has_row_labels(names: Row, body: list[Row], first_line: str, separator: str) -> bool:
    """R writes a label before each row, and no name for it. A bare comma too many is more likely a decimal one."""
    longer = bool(body) and all(len(row) == len(names) + 1 for row in body[:-1] or body)
    distinct = len({row[0] for row in body}) == len(body)
    # A quote escaped with a backslash also splits a field in two.
    longer = longer and '\\"' not in first_line
    return longer and distinct and any(row[-1] for row in body) and (separator in "\t " or first_line.startswith('"'))

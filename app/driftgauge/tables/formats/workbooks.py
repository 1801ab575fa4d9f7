"""Spreadsheets. A sheet's cells are read as text, and then as those of a CSV file are."""

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING, Literal

import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats.grid import table_of_grid
from driftgauge.tables.formats.heading import HEAD_ROWS, Row, find_heading, row_of_names
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import Reading, Table
from driftgauge.wording import quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

# A first sheet with fewer rows than this, before a much larger one, may be a cover or a summary.
_COVER_ROWS = 20
# A spreadsheet keeps a duration or a time of day as a date soon after its day zero, at the end of 1899.
_EARLY_DATE = r"^(189|190)\d-\d\d-\d\d \d\d:"
_BUILT_IN_FORMATS = {"18": "h:mm", "19": "h:mm", "20": "h:mm", "21": "h:mm", "46": "[h]:mm:ss"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, ValueError)


def read_workbook(data: bytes, reading: Reading) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(_with_errors_as_text(data, reading.limits) if data.startswith(b"PK") else data)
        sheet, text = _chosen_sheet(book, reading)
        cells = _with_exact_numbers(book, sheet, text, reading.limits)
        if any(values.str.contains(_EARLY_DATE).any() for values in cells):
            cells = _with_durations(cells, _load(book, sheet, "duration", reading.limits), _time_formats(data))
    except InputError:
        raise
    except (fastexcel.FastExcelError, *_ZIP_ERRORS) as error:
        reason = quoted(str(error).partition("\n")[0], 100)
        raise InputError(
            f"The file is not a workbook that can be read ({reason}). Save it as xlsx, with no password. "
            "If it is a zip archive, unpack it."
        ) from None
    header = reading.options.header
    given_row = None if header is None or isinstance(header, bool) else header - 1
    heading = find_heading(_head(cells, HEAD_ROWS + (given_row or 0)), reading, given_row)
    return table_of_grid(cells.slice(heading.first_row), heading, reading)


def _with_errors_as_text(data: bytes, limits: Limits) -> bytes:
    """fastexcel reads a cell such as #DIV/0! as empty, unless pyarrow is installed. It has to be counted."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    limits.check("max_unpacked_bytes", sum(member.file_size for member in archive.infolist()))
    sheets = {name for name in archive.namelist() if name.startswith("xl/worksheets/") and name.endswith(".xml")}
    if not any(b' t="e"' in archive.read(name) for name in sheets):
        return data
    rewritten = io.BytesIO()
    with zipfile.ZipFile(rewritten, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            copy.writestr(name, content.replace(b' t="e"', b' t="str"') if name in sheets else content)
    return rewritten.getvalue()


def _chosen_sheet(book: "ExcelReader", reading: Reading) -> tuple[str, pl.DataFrame]:
    """The sheet asked for; or else the first visible one that has the reference's columns; or else the first."""
    asked, names = reading.options.sheet, book.sheet_names
    listed = ", ".join(map(quoted, names[:20]))
    if asked is not None:
        known = {str(place): name for place, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
        if asked.casefold() not in known:
            raise InputError(f"There is no sheet {quoted(asked)}. Set `sheet` to one of {listed}.", field="sheet")
        return known[asked.casefold()], _load(book, known[asked.casefold()], "string", reading.limits)
    first: tuple[str, pl.DataFrame] | None = None
    larger = None
    for name in names:
        text = _load(book, name, "string", reading.limits, visible_only=True)
        if text.is_empty():
            continue
        if row_of_names(_head(text, HEAD_ROWS), reading.habits.columns) is not None:
            return name, text
        first = first or (name, text)
        if first[1].height >= _COVER_ROWS and not reading.habits.columns:
            break
        if first[1].height < _COVER_ROWS and text.height * text.width > 2 * first[1].height * first[1].width:
            larger = larger or name
    if first is None:
        raise InputError("The workbook has no visible sheet with data. Fill one, or name a hidden one as `sheet`.")
    if larger:
        raise InputError(
            f"The first sheet, {quoted(first[0])}, is much smaller than {quoted(larger)}, and may not be the data. "
            f"Set `sheet` to one of {listed}.",
            field="sheet",
        )
    return first


def _load(
    book: "ExcelReader",
    name: str,
    dtype: Literal["string", "float", "boolean", "duration"],
    limits: Limits,
    *,
    visible_only: bool = False,
) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, schema_sample_rows=1, dtypes=dtype)
    if not sheet.width or (visible_only and sheet.visible != "visible"):
        return pl.DataFrame()
    limits.check_shape(sheet.height, sheet.width)
    return sheet.to_polars()


def _with_exact_numbers(book: "ExcelReader", name: str, text: pl.DataFrame, limits: Limits) -> pl.DataFrame:
    """As text, fastexcel rounds numbers to nine places. Only cells that hold numbers can be read as booleans."""
    columns = []
    for cells, numbers, truths in zip(
        text, _load(book, name, "float", limits), _load(book, name, "boolean", limits), strict=True
    ):
        is_number = truths.is_not_null() & cells.cast(pl.Float64, strict=False).is_not_null()
        # A fourth decimal keeps the number 1.234 from being taken for thousands, as the text 1.234 might be.
        exact = numbers.cast(pl.String).str.strip_suffix(".0").str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
        columns.append(exact.zip_with(is_number, cells))
    return pl.DataFrame(columns)


def _time_formats(data: bytes) -> set[str]:
    """Which of `elapsed` and `clock` the workbook's formats show. fastexcel does not tell a cell's own format."""
    if not data.startswith(b"PK") or "xl/styles.xml" not in (archive := zipfile.ZipFile(io.BytesIO(data))).namelist():
        return set()
    styles = archive.read("xl/styles.xml").decode(errors="replace")
    codes = re.findall(r'formatCode="([^"]*)"', styles)
    codes += [_BUILT_IN_FORMATS.get(number, "") for number in re.findall(r'numFmtId="(\d+)"', styles)]
    kinds = {"elapsed": r"(?i).*\[(h+|m+|s+)\].*", "clock": r"(?i)(\[\$.*\])?h+:[^dy]*"}
    return {kind for kind, pattern in kinds.items() if any(re.fullmatch(pattern, code) for code in codes)}


def _with_durations(cells: pl.DataFrame, spans: pl.DataFrame, formats: set[str]) -> pl.DataFrame:
    """Where the formats leave a doubt, they are written as on a clock, and told apart as in a CSV file."""
    columns = []
    for text, span in zip(cells, spans, strict=True):
        millis = span.dt.total_milliseconds()
        if millis.count() and (millis < (3650 if "elapsed" in formats else 1) * 86_400_000).cast(pl.Int8).median():
            seconds = "PT" + (millis / 1000).cast(pl.String) + "S"
            clock = (millis * 10**6).cast(pl.Time, strict=False).dt.to_string("%H:%M:%S%.f")
            spelled = seconds if formats == {"elapsed"} else clock.fill_null(seconds)
            text = spelled.zip_with(millis.is_not_null(), text).alias(text.name)
        columns.append(text)
    return pl.DataFrame(columns)


def _head(cells: pl.DataFrame, count: int) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in cells.head(count).rows()]

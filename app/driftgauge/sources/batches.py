"""A CSV or Parquet file that is too large to read at once."""

import codecs
import gzip
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats import detecting
from driftgauge.tables.formats.columnar import POLARS_ERRORS, damaged
from driftgauge.tables.formats.delimited import Dialect, end_of_rows, find_dialect, read_rows, with_line_feeds
from driftgauge.tables.formats.grid import Stretch
from driftgauge.tables.formats.json_text import BOM
from driftgauge.tables.formats.records import table_of_frame
from driftgauge.tables.reading import Reading, Table

BATCH_BYTES = 2**24
BATCH_CELLS = 4_000_000
# A file of fewer batches than this is read at once.
FEWEST_BATCHES = 6
_HEAD_BYTES = 2**20
_LONGEST_ROW = 2**24
_SAMPLED_RUNS = 16
_COLUMN_TURNS = 64


@dataclass(frozen=True)
class Batches:
    """`sample` holds runs of rows from all over the file. `rows` may be off if lines are blank or fields span lines."""

    sample: Table
    rows: int
    read: Callable[[], Iterator[Table]]


def open_batches(path: Path, reading: Reading, advance: Callable[[float], None]) -> Batches | None:
    """None for a file to be read at once: a small one, or one of another format.

    `advance` is told what share of the file has been looked through.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"PAR1") and detecting.is_columnar(head):
        return _open_parquet(path, reading)
    packed = head.startswith(detecting.GZIP)
    if not packed and path.stat().st_size < FEWEST_BATCHES * BATCH_BYTES:
        return None
    with _unpacked(path, packed) as (read, _):
        head = read(_HEAD_BYTES)
        if packed and len(head) + len(read(FEWEST_BATCHES * BATCH_BYTES)) < FEWEST_BATCHES * BATCH_BYTES:
            return None
    utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = reading.options.encoding or ("utf-16" if utf16 else None)
    text = head.decode(encoding, "replace").encode(errors="replace") if encoding else head
    # A stored profile begins with a byte that no header does.
    if text.startswith(b"\x89") or not detecting.is_plainly_csv(text.removeprefix(BOM)):
        return None
    return _Csv(path, packed, encoding, reading).surveyed(advance)


@contextmanager
def counting_from(rows: int) -> Iterator[None]:
    """Have an error about a batch's row give that row's number in the whole, of which `rows` came before."""
    try:
        yield
    except InputError as error:
        if error.row:
            message = str(error).replace(f"Row {error.row}", f"Row {error.row + rows}", 1)
            error.args = (re.sub(r"\(([\d,]+) such rows in all\)", r"(\1 such rows or more)", message),)
            error.row += rows
        raise


def _open_parquet(path: Path, reading: Reading) -> Batches | None:
    def collect(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except POLARS_ERRORS as error:
            raise damaged("Parquet", error) from None

    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False, low_memory=True)
    rows = collect(scan.select(pl.len())).item()
    empty = collect(scan.head(0))
    width = len(table_of_frame(empty, reading.limits).columns)
    # Read whole, Parquet is many times faster and needs far less memory than text does, so it goes further.
    if rows * max(width, 6) <= 2.5 * FEWEST_BATCHES * BATCH_CELLS:
        return None
    size = max(_SAMPLED_RUNS, BATCH_CELLS // width)
    # For a slice polars may load its whole row group, which can be the whole file. So columns take turns.
    step = -(-empty.width // _COLUMN_TURNS)
    turns = [scan.select(pl.nth(range(first, min(first + step, empty.width)))) for first in range(0, empty.width, step)]

    def sliced(start: int, length: int) -> pl.DataFrame:
        return pl.concat([collect(turn.slice(start, length)) for turn in turns], how="horizontal")

    def read() -> Iterator[Table]:
        return (table_of_frame(sliced(start, size), reading.limits) for start in range(0, rows, size))

    starts = sorted({rows * run // _SAMPLED_RUNS for run in range(_SAMPLED_RUNS)})
    runs = [sliced(start, size // _SAMPLED_RUNS) for start in starts]
    return Batches(table_of_frame(pl.concat(runs, rechunk=True), reading.limits), rows, read)


@contextmanager
def _unpacked(path: Path, packed: bool) -> Iterator[tuple[Callable[[int], bytes], Callable[[], int]]]:
    """Gives a function that reads, and one that tells how much of the file that has used."""
    with path.open("rb") as file, gzip.GzipFile(fileobj=file) if packed else nullcontext(file) as stream:
        try:
            yield stream.read, file.tell
        except detecting.GZIP_ERRORS as error:
            if not packed:
                raise
            raise detecting.damaged_gzip(error) from None


def _first_rows(text: bytes, separator: str, most: int) -> bytes:
    """Up to `most` bytes of them, or more if the first is longer."""
    while not (end := end_of_rows(text, separator, most)) and most < len(text):
        most *= 2
    return text[:end]


class _Csv:
    def __init__(self, path: Path, packed: bool, encoding: str | None, reading: Reading) -> None:
        self._path, self._packed, self._encoding, self._reading = path, packed, encoding, reading
        self._position = 0
        head = b"".join(islice(self._blocks(), max(1, _HEAD_BYTES // BATCH_BYTES)))
        self._dialect = find_dialect(head, reading)

    def surveyed(self, advance: Callable[[float], None]) -> Batches:
        """Count the lines, and keep the first rows of each batch: fewer of each, the more batches there are."""
        size, separator = self._path.stat().st_size, self._dialect.separator
        runs: list[bytes] = []
        lines, most = 0, BATCH_BYTES
        for text, dialect, _ in self._texts():
            lines = dialect.line - self._dialect.line
            # The last batch is at least twice as long as a run, so no footer gets in.
            if most * (len(runs) + 1) > BATCH_BYTES / 2:
                most = max(1, most // 2)
                runs = [_first_rows(run, separator, most) for run in runs]
            runs.append(_first_rows(text, separator, most))
            advance(self._position / size)
        lines += text.count(b"\n") + (not text.endswith(b"\n"))
        sampled = b"".join(runs)
        try:
            sample = read_rows(sampled, replace(self._dialect, start=0), self._reading, "inner")
        except InputError:
            for _ in self._tables():  # This finds the first such fault, and its place in the file.
                pass
            raise
        # The numbers that pandas writes before each row may repeat in one batch and not in another.
        unnamed = (self._dialect.heading.names or ["named"])[0] == "" and "column_1" not in sample.columns

        def read() -> Iterator[Table]:
            for table in self._tables():
                if unnamed:
                    table.columns.pop("column_1", None)
                yield table

        return Batches(sample, lines * sample.rows // max(1, sampled.count(b"\n")) or lines, read)

    def _tables(self) -> Iterator[Table]:
        rows = 0
        for text, dialect, stretch in self._texts():
            with counting_from(rows):
                table = read_rows(text, dialect, self._reading, stretch)
            rows += table.rows
            yield table

    def _texts(self) -> Iterator[tuple[bytes, Dialect, Stretch]]:
        """Runs of whole rows. The last two blocks go together, so that a footer is never parted from its rows."""
        dialect, skip = replace(self._dialect, start=0), self._dialect.start
        ready, rest = b"", b""
        for block in self._blocks():
            if ready and len(block) >= BATCH_BYTES // 2:
                yield ready, dialect, "inner"
                dialect, ready = replace(dialect, line=dialect.line + ready.count(b"\n")), b""
            rest, skip = rest + block[skip:], max(0, skip - len(block))
            end = end_of_rows(rest, dialect.separator, len(rest))
            if len(rest) - end > _LONGEST_ROW:
                line = dialect.line + ready.count(b"\n") + rest.count(b"\n", 0, end)
                raise InputError(f"Line {line} opens a quote that is not closed. Close it, or remove it.")
            ready, rest = ready + rest[:end], rest[end:]
        yield (ready + rest).removesuffix(b"\x1a"), dialect, "last"

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines of UTF-8, with LF or CRLF line ends."""
        rest, mark = b"", BOM
        for block in chain(self._decoded(), [None]):
            text = rest + (block or b"")
            # A CR at the very end may be half of a line end.
            last = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, max(0, len(text) - 2)) + 1
            text, rest = (text, b"") if block is None else (text[:last], text[last:])
            if len(rest) > _LONGEST_ROW:
                raise InputError(f"A line is over {_LONGEST_ROW:,} bytes long. Put each row on a line.")
            if text:
                # UTF-8 and CP1252 agree until the first accent, which may come anywhere.
                text = text if self._encoding or text.isascii() else detecting.as_utf8(text, None)
                yield with_line_feeds(text.removeprefix(mark))
                mark = b""

    def _decoded(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self._encoding)() if self._encoding else None
        with _unpacked(self._path, self._packed) as (read, tell):
            try:
                while block := read(BATCH_BYTES):
                    self._position = tell()
                    yield decoder.decode(block).encode() if decoder else block
                if decoder:
                    yield decoder.decode(b"", final=True).encode()
            except UnicodeError as error:
                raise detecting.wrong_encoding(str(self._encoding), error) from None

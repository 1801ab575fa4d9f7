"""A CSV file, plain or gzipped, that is too large to read at once."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from driftgauge.errors import InputError
from driftgauge.sources import batches
from driftgauge.sources.batches import Batches, counting_from, is_file
from driftgauge.tables import Reading, Table
from driftgauge.tables.formats.decoding import as_utf8
from driftgauge.tables.formats.delimited import Dialect, end_of_rows, find_dialect, read_rows, with_line_feeds
from driftgauge.tables.formats.detecting import GZIP, GZIP_ERRORS, damaged_gzip, is_plainly_csv
from driftgauge.tables.formats.grid import Stretch
from driftgauge.tables.formats.json_text import BOM

_HEAD_BYTES = 2**20
_LONGEST_ROW = 2**24
_NOT_ASCII = bytes(range(128, 256))


def open_csv(path: Any, reading: Reading, advance: Callable[[float], None]) -> Batches | None:
    if not is_file(path):
        return None
    file = _Csv(path, reading)
    return file.surveyed(advance) if file.is_large_csv() else None


def _first_rows(text: bytes, separator: str, most: int) -> bytes:
    """Up to `most` bytes of them, or more if the first is longer."""
    while not (end := end_of_rows(text, separator, most)) and most < len(text):
        most *= 2
    return text[:end]


class _Csv:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading, self._position = path, reading, 0
        with path.open("rb") as file:
            self._packed = file.read(2) == GZIP

    def is_large_csv(self) -> bool:
        size = (
            sum(map(len, islice(self._bytes(), batches.FEWEST_BATCHES + 1)))
            if self._packed
            else self._path.stat().st_size
        )
        large = size >= batches.FEWEST_BATCHES * batches.BATCH_BYTES
        return large and is_plainly_csv(next(self._bytes()), self._reading.options.encoding)

    @cached_property
    def _dialect(self) -> Dialect:
        return find_dialect(b"".join(islice(self._blocks(), max(1, _HEAD_BYTES // batches.BATCH_BYTES))), self._reading)

    def surveyed(self, advance: Callable[[float], None]) -> Batches:
        """Count the lines, and keep the first rows of each batch: fewer of each, the more batches there are."""
        size, separator = self._path.stat().st_size, self._dialect.separator
        runs: list[bytes] = []
        lines, most = 0, batches.BATCH_BYTES
        for text, dialect, _ in self._texts():
            lines = dialect.line - self._dialect.line
            # The last batch is at least twice as long as a run, so no footer gets in.
            if most * (len(runs) + 1) > batches.BATCH_BYTES / 2:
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
            if ready and len(block) >= batches.BATCH_BYTES // 2:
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
        for block in chain(as_utf8(self._bytes(), self._reading.options.encoding), [None]):
            text = rest + (block or b"")
            # A CR at the very end may be half of a line end.
            last = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, max(0, len(text) - 2)) + 1
            text, rest = (text, b"") if block is None else (text[:last], text[last:])
            if len(rest) > _LONGEST_ROW:
                raise InputError(f"A line is over {_LONGEST_ROW:,} bytes long. Put each row on a line.")
            if text:
                yield with_line_feeds(text.removeprefix(mark))
                mark = b""

    def _bytes(self) -> Iterator[bytes]:
        """Unpacked blocks. Each ends in ASCII, since UTF-8 that is cut inside a character would pass for CP1252."""
        held = b""
        with self._path.open("rb") as file, gzip.GzipFile(fileobj=file) if self._packed else nullcontext(file) as data:
            try:
                while block := held + data.read(batches.BATCH_BYTES):
                    self._position = file.tell()
                    whole = block.rstrip(_NOT_ASCII) or block
                    held = block[len(whole) :]
                    yield whole
            except GZIP_ERRORS as error:
                if not self._packed:
                    raise
                raise damaged_gzip(error) from None

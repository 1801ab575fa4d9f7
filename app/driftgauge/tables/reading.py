"""What every reader takes and returns."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from driftgauge.errors import InputError
from driftgauge.tables.habits import Habits
from driftgauge.tables.limits import NO_LIMITS, Limits
from driftgauge.tables.values.embeddings import holds_number_lists
from driftgauge.tables.values.numbers import Notation
from driftgauge.tables.values.spelling import as_text
from driftgauge.wording import quoted

# PostgreSQL cannot index a longer name when each character takes four bytes.
LONGEST_NAME = 500
LAST_HEADER_LINE = 10_000
# The name of a column that came with none.
BARE_COLUMN = "value"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
# Python has these codecs, but no file is saved in them, and some take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")


def _check_separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise ValueError("Give one character, such as ; or |, or the word tab.")
    return separator


def _check_encoding(name: str) -> str:
    try:
        if codecs.lookup(name).name not in _NOT_CHARSETS and "a".encode(name):
            return name
    except (LookupError, ValueError):
        pass
    raise ValueError("Give the name of a text encoding, such as utf-8, utf-16, cp1252 or shift_jis.")


def _check_header(header: Any) -> bool | int:
    if isinstance(header, bool) or (isinstance(header, int) and 1 <= header <= LAST_HEADER_LINE):
        return header
    raise ValueError("Give true, false, or the number of the line that holds the column names, counted from 1.")


def _check_date_format(pattern: str) -> str:
    if pattern != "excel" and "%" not in pattern:
        raise ValueError("Give a pattern such as %d/%m/%Y or %Y%m%d %H%M, or the word excel.")
    return pattern


_Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]
_Texts = Annotated[
    list[_Text], Field(max_length=100), BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
_Header = Annotated[bool | int, PlainValidator(_check_header, json_schema_input_type=bool | int)]


class ReadOptions(BaseModel):
    """How a file is read. What is left out is worked out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    separator: Annotated[str, AfterValidator(_check_separator)] | None = Field(
        None, description="The character between the fields of a CSV file, or the word tab."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, for numbers such as 1,234 that could be read either way."
    )
    encoding: Annotated[_Text, AfterValidator(_check_encoding)] | None = Field(
        None, description="The encoding of a text file that is not UTF-8, UTF-16 or CP1252."
    )
    header: _Header | None = Field(
        None, description="Whether a row holds the column names (true or false), or the number of its line."
    )
    date_format: Annotated[_Text, AfterValidator(_check_date_format)] | None = Field(
        None, description="How timestamps are written, such as %d/%m/%Y, or excel for a spreadsheet's day numbers."
    )
    null_values: _Texts | None = Field(None, description="More values that mean null, in every column.")
    sheet: _Text | None = Field(None, description="The name of a workbook's sheet, or its number, counted from 1.")


@dataclass(frozen=True)
class Reading:
    """All that a reader is told, apart from the data. Only a caller's own files are `trusted`."""

    options: ReadOptions
    habits: Habits = field(default_factory=Habits)
    limits: Limits = field(default_factory=lambda: NO_LIMITS)
    trusted: bool = False
    ignored: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Table:
    """Columns of equal length, as they were read.

    Not a polars DataFrame, and the series are nameless, because polars takes names such as `*` for patterns.
    """

    columns: dict[str, pl.Series]
    rows: int
    # The character between its fields, if it came from a CSV file.
    separator: str = ""
    # How its numbers and its timestamps are to be read, and what it settles about later files.
    notation: Notation = "plain"
    date_format: str | None = None
    habits: Habits = field(default_factory=Habits)
    # Until it is conformed: what becomes a column only if one of that name is expected, such as an unnamed index;
    # and the columns that take the expected names by their place, such as those of an array.
    spare: dict[str, pl.Series] = field(default_factory=dict)
    unnamed: tuple[str, ...] = ()

    @classmethod
    def of(cls, named: Iterable[tuple[str, pl.Series]]) -> "Table":
        pairs = list(named)
        rows = len(pairs[0][1]) if pairs else 0
        for name, times in Counter(name for name, _ in pairs).items():
            if times > 1:
                raise InputError(f"The column name {quoted(name)} appears {times} times. Rename one.", column=name)
        for name, values in pairs:
            if len(name) > LONGEST_NAME or "\0" in name:
                raise InputError(
                    f"The column name {quoted(name)} holds a NUL or is over {LONGEST_NAME} characters long. Rename it."
                )
            if not name.isascii() and re.search("[\ud800-\udfff]", name):
                raise InputError(f"The column name {name[:60]!a} holds half of a surrogate pair. Rename it.")
            if len(values) != rows:
                raise InputError(
                    f"Column {quoted(name)} has {len(values):,} values but {quoted(pairs[0][0])} has {rows:,}. "
                    "Pad the shorter one with nulls.",
                    column=name,
                )
        return cls({name: values.alias("") for name, values in pairs}, rows)

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of all. A column that one lacks is null there."""
        columns = {}
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            pieces = [one.columns[name] if name in one.columns else pl.Series().clear(one.rows) for one in tables]
            kinds = {piece.dtype for piece in pieces if piece.count()} or {pieces[0].dtype}
            if len(kinds) > 1:
                pieces, kinds = list(map(as_text, pieces)), {pl.String()}
            blank = pl.Series(dtype=kinds.pop())
            columns[name] = pl.concat(
                [piece if piece.count() else blank.clear(len(piece)) for piece in pieces]
            ).rechunk()
        return cls(columns, sum(table.rows for table in tables), max(table.separator for table in tables))

    @property
    def cells(self) -> int:
        """As a measure of its size, so each number of a vector counts."""
        vectors = (values for values in self.columns.values() if holds_number_lists(values.dtype))
        return self.rows * len(self.columns) + sum(len(values.explode()) for values in vectors)

    def head(self, rows: int) -> "Table":
        """A copy, which does not keep the other rows in memory."""
        places = np.arange(min(rows, self.rows))
        # Text is copied by joining it, since a gathered cell still points into its column's buffers.
        gathered = {name: values[places] for name, values in self.columns.items()}
        columns = {name: cells + "" if cells.dtype == pl.String else cells for name, cells in gathered.items()}
        return replace(self, columns=columns, rows=len(places))

    def filtered(self, kept: np.ndarray) -> "Table":
        return replace(
            self, columns={name: values.filter(kept) for name, values in self.columns.items()}, rows=int(kept.sum())
        )

    def require(self, name: str, option: str) -> pl.Series:
        if name not in self.columns:
            present = ", ".join(map(quoted, list(self.columns)[:10]))
            present += f" and {len(self.columns) - 10:,} more" if len(self.columns) > 10 else ""
            raise InputError(
                f"The {option} column {quoted(name)} is not in the table, which has {present}. "
                f"Add it, or correct `{option}`.",
                field=option,
                column=name,
            )
        return self.columns[name]

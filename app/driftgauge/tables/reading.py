"""What every reader takes and returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from driftgauge.errors import InputError, quoted

# PostgreSQL cannot index a longer name when each character takes four bytes.
LONGEST_NAME = 500


class ReadOptions(BaseModel):
    """How a file is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    separator: str = Field(",", pattern=r"^[\t -~]$", description="The character between the fields of a CSV file.")


class Limits(BaseModel):
    """The largest input that the server takes."""

    model_config = ConfigDict(defer_build=True)

    max_body_bytes: int = Field(512 * 2**20, gt=0, description="The largest request body.")
    max_unpacked_bytes: int = Field(2 * 2**30, gt=0, description="The largest size that a gzipped body may unpack to.")
    max_windows: int = Field(20_000, gt=0, description="The most windows that one batch may touch.")


@dataclass(frozen=True)
class Table:
    """Columns of equal length, as they were read.

    Not a polars DataFrame, and the series are nameless, because polars takes names such as `*` for patterns.
    """

    columns: dict[str, pl.Series]
    rows: int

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
            if len(values) != rows:
                raise InputError(
                    f"Column {quoted(name)} has {len(values):,} values but {quoted(pairs[0][0])} has {rows:,}. "
                    "Pad the shorter one with nulls.",
                    column=name,
                )
        return cls({name: values.alias("") for name, values in pairs}, rows)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame) -> "Table":
        return cls.of(zip(frame.columns, frame.get_columns(), strict=True))

    def filtered(self, kept: np.ndarray) -> "Table":
        return replace(
            self, columns={name: values.filter(kept) for name, values in self.columns.items()}, rows=int(kept.sum())
        )

    def require(self, name: str, option: str) -> pl.Series:
        if name not in self.columns:
            present = ", ".join(map(quoted, list(self.columns)[:10]))
            raise InputError(
                f"The {option} column {quoted(name)} is not in the table, which has {present}. "
                f"Add it, or correct `{option}`.",
                field=option,
                column=name,
            )
        return self.columns[name]

"""The largest input that the server takes."""

import sys
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from driftgauge.errors import InputError, TooLargeError

_FREELY_PADDED = 2_000_000
# For each limit on a table: the error, what is past the limit, and what to do other than raise it.
_REFUSALS: dict[str, tuple[type[InputError], str, str]] = {
    "max_body_bytes": (TooLargeError, "The body is larger than {} bytes", "Send it in parts"),
    "max_unpacked_bytes": (TooLargeError, "The data unpacks to more than {} bytes", "Send it in parts"),
    "max_unpack_seconds": (TooLargeError, "The file takes more than {} seconds to unpack", "Send it in parts"),
    "max_cells": (TooLargeError, "The table has more than {} cells", "Send it in parts or as a profile"),
    "max_rows": (TooLargeError, "The table has more than {} rows", "Send it in parts or as a profile"),
    "max_padding": (TooLargeError, "The table has more than {} cells for each one given", "Send fewer columns"),
    "max_json_values": (TooLargeError, "The JSON holds more than {} values", "Send it in parts or as Parquet"),
    "max_columns": (TooLargeError, "The table has more than {} columns", "Send fewer"),
    "max_nesting": (InputError, "Records are nested more than {} deep", "Flatten them"),
    "max_label_length": (InputError, "A label is longer than {} characters", "Ignore its column"),
    "max_windows": (InputError, "The batch touches more than {} windows", "Send it in parts, use a longer `window`"),
    "max_segments": (InputError, "`segment_by` gives more than {} segments", "Segment by columns with fewer values"),
    "max_summaries": (InputError, "Windows, segments and columns multiply to more than {}", "Send it in parts"),
}


class Limits(BaseModel):
    model_config = ConfigDict(defer_build=True)
    settable: ClassVar[bool] = True

    max_body_bytes: int = Field(512 * 2**20, gt=0, description="The largest request body.")
    max_unpacked_bytes: int = Field(
        2**30, gt=0, description="The largest size that a gzip, xlsx, Parquet or Arrow file may unpack to."
    )
    max_unpack_seconds: int = Field(
        60, gt=0, description="The longest that an xlsx, Parquet or Arrow file may take to unpack."
    )
    max_cells: int = Field(100_000_000, gt=0, description="The most rows times columns in one table.")
    max_rows: int = Field(10_000_000, gt=0, description="The most rows in one table.")
    max_padding: int = Field(
        200, gt=0, description="The most cells for each one given, once short rows and missing keys are padded."
    )
    max_json_values: int = Field(25_000_000, gt=0, description="The most values in one JSON body.")
    max_columns: int = Field(10_000, gt=0, description="The most columns in one table.")
    max_nesting: int = Field(32, gt=0, le=100, description="The deepest that records may be nested.")
    max_label_length: int = Field(10_000, gt=0, description="The most characters in a label.")
    max_windows: int = Field(20_000, gt=0, description="The most windows that one batch may touch.")
    max_segments: int = Field(100, gt=0, le=200, description="The most segments in one batch.")
    max_summaries: int = Field(2_000_000, gt=0, description="The most windows times segments times columns in a batch.")
    max_heavy_requests: int = Field(4, gt=0, le=32, description="How many heavy requests are worked on at once.")
    max_waiting_requests: int = Field(100, ge=0, description="How many more heavy requests may wait for their turn.")
    max_wait_seconds: float = Field(20, gt=0, description="The longest that a heavy request waits for its turn.")
    max_held_bytes: int = Field(2 * 2**30, gt=0, description="The most bytes of heavy bodies in memory together.")

    def check(self, limit: str, amount: float) -> None:
        if amount > getattr(self, limit):
            raise self.refusal(limit)

    def check_shape(self, rows: int, columns: int) -> None:
        self.check("max_columns", columns)
        self.check("max_cells", rows * columns)
        self.check("max_rows", rows)

    def check_padding(self, cells: int, given: int) -> None:
        """Without this, a body too small to count as heavy could ask for `max_cells` nulls."""
        if cells > _FREELY_PADDED:
            self.check("max_padding", cells / max(given, 1))

    def refusal(self, limit: str) -> InputError:
        kind, problem, remedy = _REFUSALS[limit]
        setting = f", or raise DRIFTGAUGE_{limit.upper()}" if self.settable else ""
        return kind(f"{problem.format(format(getattr(self, limit), ','))}, which is the limit. {remedy}{setting}.")


class _Fixed(Limits):
    settable = False


# For a caller's own tables, in the caller's own process. Only what the code itself cannot go past is limited.
NO_LIMITS: Limits = _Fixed.model_construct(
    None, **dict.fromkeys(_REFUSALS, sys.maxsize // 4) | {"max_nesting": 100, "max_segments": 100}
)

"""How a table is typed and cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from driftgauge.errors import InputError
from driftgauge.tables import ColumnType
from driftgauge.wording import quoted

Segment = tuple[str | None, ...]
CUT_OPTIONS = ("timestamp", "window", "timezone", "segment_by")
MOST_SEGMENTS = 100


class Part(NamedTuple):
    """Some of a table's rows. None stands for every window, or for every segment."""

    window: datetime | None = None
    segment: Segment | None = None


WHOLE = Part()


@dataclass(frozen=True)
class Layout:
    types: dict[str, ColumnType] = field(default_factory=dict)
    timestamp: str | None = None
    window: str | None = None
    timezone: str = "UTC"
    segment_by: tuple[str, ...] = ()

    def check_same_cut(self, other: "Layout", options: Sequence[str] = CUT_OPTIONS) -> None:
        for option in options:
            mine, theirs = getattr(self, option), getattr(other, option)
            if mine != theirs:
                raise InputError(
                    f"The profile was made with {option}={theirs!r}, but {option}={mine!r} is needed here. "
                    "Profile the table again with the same options, or with like=.",
                    field=option,
                )

    @staticmethod
    def merge(layouts: Sequence["Layout"]) -> "Layout":
        types: dict[str, ColumnType] = {}
        for layout in layouts:
            layouts[0].check_same_cut(layout)
            for name, kind in layout.types.items():
                if types.get(name, "empty") == "empty":
                    types[name] = kind
                elif kind not in (types[name], "empty"):
                    raise InputError(
                        f"Column {quoted(name)} is {types[name]} in one profile and {kind} in another. "
                        "Make the later profiles with like= the first, or set the column's type.",
                        column=name,
                    )
        return replace(layouts[0], types=types)

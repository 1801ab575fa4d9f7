"""What earlier files settle about later ones, where a file alone leaves a doubt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from driftgauge.errors import InputError
from driftgauge.tables.values.dates import DAY_FIRST, MONTH_FIRST


@dataclass(frozen=True)
class Habits:
    """`columns` are the reference's names in its order, and `other_names` are any more that are expected.

    `shown` holds what files have proved, such as their date order. Where they disagree it holds "", which settles
    nothing. `flags` has, for each column of flags, its word for true.
    """

    columns: tuple[str, ...] = ()
    shown: Mapping[str, str] = field(default_factory=dict)
    other_names: tuple[str, ...] = ()
    flags: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Habits":
        return cls(tuple(stored.get("columns", ())), stored.get("shown", {}), flags=stored.get("flags", {}))

    @classmethod
    def told(cls, shown: Any) -> "Habits":
        """What a client says that a file showed."""
        if not isinstance(shown, dict) or not all(
            way in (DAY_FIRST, MONTH_FIRST)
            if habit == "date_order"
            else re.fullmatch(r"decimal[\t -~]?", habit) and way in (".", ",")
            for habit, way in shown.items()
        ):
            raise InputError("File-Habits is not what a driftgauge client sends. Leave it out.", field="File-Habits")
        return cls(shown=shown)

    def to_json(self) -> dict[str, Any]:
        flags = {"flags": dict(self.flags)} if self.flags else {}
        return {"columns": list(self.columns), "shown": dict(self.shown), **flags}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.columns + self.other_names))

    def expecting(self, names: Iterable[str]) -> "Habits":
        return replace(self, other_names=(*self.other_names, *names))

    def without(self, names: Collection[str]) -> "Habits":
        flags = {name: true for name, true in self.flags.items() if name not in names}
        return replace(self, columns=tuple(name for name in self.columns if name not in names), flags=flags)

    def joined(self, later: "Habits") -> "Habits":
        agreed = {habit: way if self.shown.get(habit, way) == way else "" for habit, way in later.shown.items()}
        return Habits(self.columns or later.columns, {**self.shown, **agreed}, flags={**later.flags, **self.flags})

    def overruled_by(self, reference: "Habits") -> "Habits":
        shown, flags = {**self.shown, **reference.shown}, {**self.flags, **reference.flags}
        return Habits(reference.columns or self.columns, shown, flags=flags)

    def respellings(self, names: Iterable[str]) -> dict[str, str]:
        """The expected spelling of each name that differs from just one only in case or spaces."""
        present, expected = set(names), set(self.names)
        strangers = {name: name_key(name) for name in present - expected}
        if not strangers:
            return {}
        absent = {name: name_key(name) for name in expected - present}
        rivals = Counter([*strangers.values(), *absent.values()])
        wanted = {key: name for name, key in absent.items()}
        return {name: wanted[key] for name, key in strangers.items() if key in wanted and rivals[key] == 2}


def name_key(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).casefold().split())

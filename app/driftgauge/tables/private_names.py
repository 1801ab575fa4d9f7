"""Column names that are themselves data, as the keys of a JSON object may be."""

import polars as pl

from driftgauge.tables.reading import Reading
from driftgauge.tables.values.concealing import concealed, is_personal_name


def enclosing(name: str) -> list[str]:
    """The records that a nested field lies in: `user` and `user.home` for `user.home.city`."""
    return [name[:end] for end, letter in enumerate(name) if letter == "."] if "." in name else []


def without_private_names(columns: dict[str, pl.Series], reading: Reading) -> dict[str, pl.Series]:
    """The fields of an ignored record become one column under its name, and a personal name is concealed.

    A name that is expected stays, since the options or an earlier table gave it.
    """
    expected = set(reading.habits.names)
    kept: dict[str, pl.Series] = {}
    for name, values in columns.items():
        if name in expected:
            kept[name] = values
        elif record := next((outer for outer in enclosing(name) if outer in reading.ignored), None):
            kept.setdefault(record, values.clear(len(values)))
        elif is_personal_name(name):
            kept[_concealed_name(name, kept)] = values
        else:
            kept[name] = values
    return kept


def _concealed_name(name: str, taken: dict[str, pl.Series]) -> str:
    """All of it goes: in `to.ann.lee@example.org` there is no telling where the record's name ends."""
    short = unique = concealed(name)
    copies = 1
    while unique in taken:
        copies += 1
        unique = f"{short} {copies}"
    return unique

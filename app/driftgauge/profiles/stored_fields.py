"""Checks on the fields of a stored profile. A `ValueError` means that it is damaged."""

from typing import Any

from driftgauge.errors import InputError
from driftgauge.wording import quoted

# Far above any real table, and low enough for thousands of such counts to add up in 64 bits.
MOST_ROWS = 10**15


def fields_of(stored: dict[str, Any], *names: str, **optional: Any) -> list[Any]:
    """The `optional` fields are those that an older format lacks, with the values that they then have."""
    values = [*(stored[name] for name in names), *(stored.get(name, absent) for name, absent in optional.items())]
    if len(stored) > len(names) and (unknown := stored.keys() - names - optional.keys()):
        raise too_new(f"the field {quoted(min(unknown))}")
    return values


def too_new(what: str) -> InputError:
    return InputError(f"The profile has {what}, which is not known here. Upgrade driftgauge.")


def as_count(value: Any) -> int:
    require(type(value) is int and 0 <= value <= MOST_ROWS, "a count is out of range")
    return int(value)


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)

"""The kinds of alert."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class Kind(NamedTuple):
    """`subject` is what such an alert is about when it names no column."""

    subject: str
    title: str


ALERT_KINDS = {
    "drift": Kind("the whole table", "Whole table"),
    "no_data": Kind("no data", "No data"),
    "check_failed": Kind("checks fail", "Check failed"),
}

if TYPE_CHECKING:
    AlertKind = str
else:
    AlertKind = Literal[tuple(ALERT_KINDS)]

"""Times and outcomes, in the dashboard's words."""

from collections.abc import Callable
from datetime import datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from driftgauge.monitoring.lookup import options_of
from driftgauge.timing import in_zone

# What a page says after a form. A link carries only the name, so nobody can put their own words on a page.
DONE = {
    "created": "The monitor is ready for samples.",
    "acknowledged": "Acknowledged. No more messages will be sent about this alert, unless it gets worse.",
    "unacknowledged": "The acknowledgement is taken back.",
    "silenced": "Silenced. Whatever still fires when the silence ends is announced then.",
    "unsilenced": "The silence has ended.",
    "accepted": "Those windows are the new normal. Alerts that the newest window no longer raises are resolved.",
    "restored": "That version is the reference again.",
    "tested": "The channel took the test message.",
    "queued": "The message is being sent again.",
}
_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def when(instant: datetime, timezone: str = "UTC") -> str:
    """The date, and the time of day unless that is midnight."""
    local = instant.astimezone(ZoneInfo(timezone))
    clock = "" if local.time() == time() else f", {local:%H:%M:%S}" if local.second else f", {local:%H:%M}"
    return f"{local.day} {local:%b %Y}{clock}"


def relative(instant: datetime, now: datetime) -> str:
    seconds = (instant - now).total_seconds()
    for unit, length in _UNITS:
        if (count := int(abs(seconds) // length)) >= 2:
            return f"in {count} {unit}s" if seconds > 0 else f"{count} {unit}s ago"
    return "just now"


def field_time(instant: datetime | None, timezone: str) -> str:
    """The value of a form's date-and-time field."""
    aware = in_zone(instant, timezone)
    return aware.astimezone(ZoneInfo(timezone)).replace(tzinfo=None).isoformat(timespec="seconds") if aware else ""


FILTERS: dict[str, Callable[..., Any]] = {
    "when": when,
    "relative": relative,
    "field_time": field_time,
    "zone": lambda monitor: options_of(monitor).timezone if monitor else "UTC",
}

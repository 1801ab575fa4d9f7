"""Links into the dashboard."""

from datetime import datetime
from urllib.parse import quote, urlencode

from driftgauge.timing import rfc3339


def link_to(public_url: str, monitor: str | None, column: str | None = None, window: datetime | None = None) -> str:
    root = public_url.rstrip("/")
    if monitor is None:
        return f"{root}/"
    if column is None or window is None:
        return f"{root}/monitors/{monitor}"
    return f"{root}/monitors/{monitor}/column?{urlencode({'name': column, 'window': rfc3339(window)}, quote_via=quote)}"

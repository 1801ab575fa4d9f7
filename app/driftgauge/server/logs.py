"""The server's log: one JSON object a line, with no sample values and no secrets."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from driftgauge.settings import Settings
from driftgauge.timing import rfc3339

_OWN_FIELDS = ("monitor", "channel", "delivery")
# These log URLs, which for a channel are secret.
_SILENCED = ("httpx2", "httpcore2", "urllib3", "requests")


def configure_logging(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (settings.log_format is None and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter() if as_text else JsonFormatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    for name in ("driftgauge", "uvicorn"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    for name in _SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.captureWarnings(True)  # Their text can quote values, and they are below the level that is logged.


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record))


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        time, level, _, message = (fields.pop(name) for name in ("time", "level", "logger", "message"))
        stack = fields.pop("stack", [])
        line = " ".join([time, level.upper(), message, *(f"{name}={value}" for name, value in fields.items())])
        return "\n  ".join([line, *stack])


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    time = rfc3339(datetime.fromtimestamp(record.created, UTC))
    fields: dict[str, Any] = {"time": time, "level": record.levelname.lower(), "logger": record.name}
    if record.name == "uvicorn.access" and isinstance(record.args, tuple):
        client, method, target, _, status = record.args
        # A query can name a segment by its labels.
        path = str(target).partition("?")[0]
        return fields | {"message": "Request", "method": method, "path": path, "status": status, "client": client}
    fields["message"] = record.getMessage().strip()
    fields |= {name: getattr(record, name) for name in _OWN_FIELDS if hasattr(record, name)}
    if record.exc_info and (error := record.exc_info[1]):
        fields |= {"error": type(error).__name__, "stack": _stack(error)}
    return fields


def _stack(error: BaseException) -> list[str]:
    """Where the error and its causes arose. Their text is left out, since it may quote a value."""
    lines: list[str] = []
    cause: traceback.TracebackException | None = traceback.TracebackException.from_exception(error, lookup_lines=False)
    while cause:
        lines += [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in reversed(cause.stack)]
        if cause := cause.__cause__ or cause.__context__:
            lines.append("caused by:")
    return lines

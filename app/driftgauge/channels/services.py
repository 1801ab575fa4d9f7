"""Slack, Teams, email, PagerDuty and the other services that Apprise speaks to."""

import logging
import re
from contextvars import ContextVar
from functools import partial
from typing import Any

from driftgauge.channels.attempt import Outcome, Target, check_host, outcome_of_status
from driftgauge.channels.message import Message
from driftgauge.errors import InputError

# These act on the server's own machine.
_LOCAL_SCHEMES = {
    "blink1", "cups", "dbus", "deltachat", "gio", "glib", "gnome", "kde", "macosx", "qt", "swiftdialog", "syslog",
    "windows",
}  # fmt: skip
# These read even plain text as Markdown.
_ALWAYS_MARKDOWN = {"Discord", "Fluxer", "Guilded", "Mattermost", "Rocket.Chat", "Zulip"}
# Told of a resolution, this closes an incident and wakes nobody.
INCIDENT_SERVICE = "Pager Duty"
_NOTIFY_TYPES = {"critical": "failure", "warning": "warning", None: "success"}
# Apprise gives a failure's status only in its log, and the second pattern is how smtplib words a final refusal.
_HTTP_STATUS = re.compile(r"error=([345]\d\d)\.?$")
_SMTP_REFUSAL = re.compile(r"^Socket Exception: .*?\((5\d\d), b['\"]|^SMTP recipient \S+ was refused: (5\d\d)")

_failures: ContextVar[list[Outcome]] = ContextVar("failures")


def _read_and_drop(record: logging.LogRecord) -> bool:
    """Apprise's log quotes URLs, messages and replies, so no handler may see it."""
    text, failures = record.getMessage(), _failures.get([])
    if record.levelno >= logging.WARNING and (found := _HTTP_STATUS.search(text)):
        failures.append(outcome_of_status(int(found[1])))
    elif found := _SMTP_REFUSAL.match(text):
        advice = "Check the channel's addresses and credentials."
        failures.append(Outcome("refused", f"The mail server answered {found[1] or found[2]}. {advice}"))
    return False


logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").addFilter(_read_and_drop)


def service_of(url: str) -> str:
    service = _service(url)
    check_host(getattr(service, "smtp_host", None) or service.host or "")
    return str(service.service_name)


def send(target: Target, message: Message, timeout: float) -> Outcome:
    service = _service(target.url)
    name = str(service.service_name)
    # A URL can ask for redirects, and Apprise would report a message that one had dropped as sent.
    service.redirects = False
    service.socket_connect_timeout = service.socket_read_timeout = timeout + 1
    # Some services file `info` away unseen, and a test should arrive as an alert would.
    notify_type = "warning" if message.type == "channel.test" else _NOTIFY_TYPES[message.severity]
    if name == INCIDENT_SERVICE:
        if notify_type == "success" and message.still_firing:
            return Outcome("delivered", "The incident stays open, since other alerts still fire.")
        service.action = "map"
        service.dedup = service.dedup or f"driftgauge/{message.monitor or message.id}"
    if is_email := hasattr(service, "smtp_host"):
        service.headers["X-Driftgauge-Id"] = message.id
    markdown = name in _ALWAYS_MARKDOWN and service.resolve_format("text") == "text"
    room = service.body_maxlen - len(message.title) - 10
    body = message.text(room, str if is_email else partial(_inert, markdown=markdown))
    failures: list[Outcome] = []
    _failures.set(failures)
    if service.notify(body=body, title=message.title, notify_type=notify_type, body_format="text"):
        return Outcome("delivered", f"{name} took the message.")
    unexplained = Outcome("retry", f"{name} could not be reached, or did not take the message.")
    return min(failures, key=lambda failure: failure.verdict != "retry", default=unexplained)


def _service(url: str) -> Any:
    import apprise  # Its services take most of a second to load, which only their users should pay.

    if url.partition(":")[0].strip().lower() in _LOCAL_SCHEMES:
        raise InputError("That service acts on the server's own machine. Choose one that is remote.", field="url")
    if re.search(r"[\s,]\w+://", url):
        raise InputError("`url` holds several URLs. Make a channel for each.", field="url")
    asset = apprise.AppriseAsset(
        app_id="driftgauge",
        app_desc="driftgauge",
        image_url_mask="",
        image_url_logo="",
        allow_path="",
        allow_url="",
        pgp_autogen=False,
        pem_autogen=False,
    )
    try:
        service = apprise.Apprise.instantiate(url, asset=asset)
    except (ValueError, TypeError, LookupError, AttributeError):  # Each service parses its URLs in its own way.
        service = None
    if service is None:
        raise InputError(
            "`url` is not one that Apprise can use, or it names a file. Write it like slack://TOKEN_A/TOKEN_B/TOKEN_C "
            "or mailtos://USER:PASSWORD@HOST?to=ADDRESS. For a plain webhook, use the type webhook.",
            field="url",
        )
    return service


def _inert(text: str, *, markdown: bool) -> str:
    """Chat services act on mentions and links even in plain text. A zero-width space breaks them, unseen."""
    text = re.sub(r"@|:(?=//)|\](?=\()", "\\g<0>\u200b", text)
    return re.sub(r"[\\*_~`|<>\[\]]", r"\\\g<0>", text) if markdown else text

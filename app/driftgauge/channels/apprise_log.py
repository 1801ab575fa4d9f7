"""Why Apprise failed, which it says only in its log. That quotes URLs and replies, so no handler may see it."""

import logging
import re
from contextvars import ContextVar

from driftgauge.channels.attempt import Outcome, outcome_of_status

_HTTP_STATUS = re.compile(r"(?:error=|^Spike.sh notification failed: )([2-5]\d\d)(?:\.?$| - )")
# As smtplib words it.
_SMTP_STATUS = re.compile(r"^Socket Exception: .*?\(([45]\d\d), b['\"]")
# Slack answers 200 and names the fault. Only these names are passed on, since a reply could hold anything.
_SLACK_FAULTS = {
    "invalid_auth": "Check the channel's token.",
    "not_authed": "Check the channel's token.",
    "token_revoked": "Give the channel a new token.",
    "token_expired": "Give the channel a new token.",
    "account_inactive": "Give the channel a new token.",
    "missing_scope": "Give the Slack app the scope chat:write.",
    "channel_not_found": "Check the Slack channel's name.",
    "not_in_channel": "Invite the Slack app to that channel.",
    "is_archived": "Choose a Slack channel that is in use.",
}
_SLACK_FAULT = re.compile(rf'^Response Details:.*"error": ?"({"|".join(_SLACK_FAULTS)})"', re.DOTALL)

_failures: ContextVar[list[Outcome]] = ContextVar("failures")


def collect_failures() -> list[Outcome]:
    """A list that fills with this thread's failures from now on."""
    _failures.set([])
    return _failures.get()


def _read_and_drop(record: logging.LogRecord) -> bool:
    text, failures = record.getMessage(), _failures.get([])
    if record.levelno >= logging.WARNING and (found := _HTTP_STATUS.search(text)):
        refused = Outcome("retry", f"The receiver answered {found[1]}, but did not take the message.")
        failures.append(refused if found[1].startswith("2") else outcome_of_status(int(found[1])))
    elif failures and (found := _SLACK_FAULT.match(text)):
        failures[-1] = failures[-1]._replace(detail=f"Slack answered {found[1]}. {_SLACK_FAULTS[found[1]]}")
    elif found := _SMTP_STATUS.match(text):
        detail = f"The mail server answered {found[1]}."
        final = Outcome("refused", f"{detail} Check the channel's addresses and credentials.")
        failures.append(final if found[1].startswith("5") else Outcome("retry", detail))
    return False


logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").addFilter(_read_and_drop)

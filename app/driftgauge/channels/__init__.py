"""The kinds of channel. Each makes one attempt at one message, and says whether another is worth making."""

from collections.abc import Callable
from typing import NamedTuple

from driftgauge.channels import services, webhook
from driftgauge.channels.attempt import Outcome, Target, guarded
from driftgauge.channels.message import Message


class _Kind(NamedTuple):
    service_of: Callable[[str], str]
    send: Callable[[Target, Message, float], Outcome]


_KINDS = {"webhook": _Kind(webhook.service_of, webhook.send), "apprise": _Kind(services.service_of, services.send)}


def service_of(kind: str, url: str) -> str:
    """The name of the service behind a URL, or an error that says what is wrong without quoting it."""
    with guarded(0):  # Reading a URL needs no network.
        return _KINDS[kind].service_of(url)


def send(kind: str, target: Target, message: Message, timeout: float) -> Outcome:
    """One attempt, cut off after `timeout` seconds in all."""
    with guarded(timeout) as guard:
        outcome = _KINDS[kind].send(target, message, timeout)
    return guard.explain(outcome)

"""What holds for every attempt to send, whichever library makes the connection.

Apprise's services connect through requests, smtplib and bare sockets, and take no transport of ours. So the guard
is an audit hook. It sees the very address that is about to be connected to, which a second DNS answer cannot change.
"""

import socket
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http import HTTPStatus
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Literal, NamedTuple

from driftgauge.errors import InputError

# Clouds hand out credentials at link-local addresses. The last two are where AWS and Alibaba also do.
REFUSED_NETWORKS = [ip_network(text) for text in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254", "100.100.100.200")]
_LINK_LOCAL = "The address is link-local, and driftgauge never calls those. Give the receiver's own address."
_WRONG_CHANNEL = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    secret: str | None = field(default=None, repr=False)
    # Of several recipients, those that earlier attempts reached, as `Outcome.reached` gave them.
    reached: Sequence[str] = ()


class Outcome(NamedTuple):
    """`detail` is always in our own words: a reply's body or an error's text could hold a secret."""

    verdict: Literal["delivered", "retry", "refused", "withheld"]
    detail: str
    retry_after: float = 0
    reached: tuple[str, ...] = ()


def outcome_of_status(status: int, retry_after: float = 0) -> Outcome:
    detail = f"The receiver answered {status}."
    if 200 <= status < 300:
        return Outcome("delivered", detail)
    if 300 <= status < 400:
        return Outcome("retry", f"{detail} Redirects are not followed, so give the final URL.")
    # As Standard Webhooks asks, only this is final: a receiver may well answer 404 or 401 while it is being deployed.
    if status == HTTPStatus.GONE:
        return Outcome("refused", f"{detail} It wants no more messages, so give the channel a new URL.")
    advice = " Check the channel's URL and credentials." if status in _WRONG_CHANNEL else ""
    return Outcome("retry", detail + advice, retry_after)


def seconds_asked(headers: Mapping[str, str]) -> float:
    """What `Retry-After` asks for, as seconds or as a date. A date is by the receiver's clock, if that is given."""
    asked = headers.get("retry-after", "")
    if asked.isdecimal():
        return float(asked)
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(asked):
            now = parsedate_tz(headers.get("date", ""))
            return max(0, mktime_tz(until) - (mktime_tz(now) if now else time.time()))
    return 0


def check_host(host: str) -> None:
    """Refuse at once an address that no attempt would be allowed to reach."""
    if _is_refused(host):
        raise InputError(_LINK_LOCAL, field="url")


class Guard:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._refused = False
        self.expired = seconds <= 0

    def admit(self, connecting: socket.socket, address: Any) -> None:
        if connecting.family not in (socket.AF_INET, socket.AF_INET6) or _is_refused(address[0]):
            self._refused = True
            raise PermissionError("The address is refused")
        with self._lock:
            if self.expired:
                raise TimeoutError
            # A copy, because TLS takes the original apart.
            self._sockets.append(connecting.dup())

    def cut_off(self) -> None:
        """Timeouts count from the last byte, so they alone never stop a receiver that answers drop by drop."""
        with self._lock:
            self.expired = True
            for connected in self._sockets:
                with suppress(OSError):
                    connected.shutdown(socket.SHUT_RDWR)

    def release(self) -> None:
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()

    def explain(self, outcome: Outcome) -> Outcome:
        if outcome.verdict == "retry" and self._refused:
            return outcome._replace(verdict="refused", detail=_LINK_LOCAL)
        if outcome.verdict == "retry" and self.expired:
            return outcome._replace(detail=f"The receiver did not answer within {self._seconds:g} seconds.")
        return outcome


_current: ContextVar[Guard | None] = ContextVar("guard", default=None)


@contextmanager
def guarded(seconds: float) -> Iterator[Guard]:
    """Within this block, this thread reaches no refused address, and no address at all after `seconds`."""
    _install_hook()
    guard = Guard(seconds)
    timer = threading.Timer(seconds, guard.cut_off)
    timer.daemon = True
    timer.start()
    token = _current.set(guard)
    try:
        yield guard
    finally:
        _current.reset(token)
        timer.cancel()
        guard.release()


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if (guard := _current.get()) is None:
        return
    if event in ("socket.connect", "socket.sendto"):
        guard.admit(*arguments)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and guard.expired:
        raise TimeoutError
    elif event == "open" and str(arguments[0]).endswith("netrc"):
        # requests would send the passwords in it.
        raise PermissionError("No local file is read")


def _is_refused(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in network for network in REFUSED_NETWORKS)

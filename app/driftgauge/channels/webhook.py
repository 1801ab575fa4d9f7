"""A JSON webhook, signed as the Standard Webhooks specification says."""

import base64
import hmac
import secrets
import socket
import ssl
import time
from contextlib import suppress
from functools import cache

import httpx2
import pydantic_core

from driftgauge.channels.attempt import Outcome, Target, check_host, outcome_of_status, seconds_asked
from driftgauge.channels.message import Message
from driftgauge.errors import InputError

_PREFIX = "whsec_"
# Keeps the body under the megabyte that many receivers take at most.
_MOST_ALERTS = 500
_CAUSES: dict[type[BaseException], str] = {
    ConnectionRefusedError: "nothing listens on that port",
    socket.gaierror: "its host name was not found",
    ssl.SSLCertVerificationError: "its TLS certificate is not trusted",
    ssl.SSLError: "TLS failed, so check that it serves https",
    httpx2.ProxyError: "the proxy refused",
}


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        text = secret.removeprefix(_PREFIX).rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        if 24 <= len(key) <= 64:
            return key
    raise InputError(
        f"`secret` must be {_PREFIX} and then 24 to 64 bytes in base64. Leave it out to have one made.", field="secret"
    )


def service_of(url: str) -> str:
    with suppress(httpx2.InvalidURL, UnicodeError):
        parsed = httpx2.URL(url)
        parsed.raw_host.decode().encode("idna")
        if parsed.scheme in ("http", "https") and parsed.host and 0 < (parsed.port or 80) < 2**16:
            check_host(parsed.host)
            return "Webhook"
    raise InputError(
        "`url` must be an http:// or https:// address. For Slack, email and the like, use the type apprise.",
        field="url",
    )


def send(target: Target, message: Message, timeout: float) -> Outcome:
    assert target.secret is not None
    body = _body(message)
    # Receivers compare this with their own clock, so it is the real time of this attempt.
    timestamp = str(int(time.time()))
    signature = hmac.digest(signing_key(target.secret), f"{message.id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "driftgauge",
        "webhook-id": message.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        # The reply is streamed so that its body is never read. The guard's deadline comes before this timeout.
        with (
            httpx2.Client(verify=_trust(), timeout=timeout + 1, follow_redirects=False) as client,
            client.stream("POST", target.url, content=body, headers=headers) as reply,
        ):
            return outcome_of_status(reply.status_code, seconds_asked(reply.headers))
    except httpx2.HTTPError as error:
        return Outcome("retry", f"The receiver could not be reached: {_in_words(error)}.")


def _in_words(error: BaseException) -> str:
    """Not the error's own text, which may quote the URL."""
    cause: BaseException | None = error
    while cause and type(cause) not in _CAUSES:
        cause = cause.__cause__ or cause.__context__
    return _CAUSES[type(cause)] if cause else f"the connection failed ({type(error).__name__})"


def _body(message: Message) -> bytes:
    data = {
        "monitor": message.monitor,
        "title": message.title,
        "text": message.text(),
        "url": message.url,
        "alerts": message.alerts[:_MOST_ALERTS],
        "omitted": len(message.alerts[_MOST_ALERTS:]),
    }
    return pydantic_core.to_json({"type": message.type, "timestamp": message.created_at, "data": data})


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()

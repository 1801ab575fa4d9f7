"""Requests to one server: their retries, and their errors."""

import json
import os
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import httpx2
import pydantic_core

from driftgauge.errors import ConflictError, DriftgaugeError, InputError, NotFoundError, TooLargeError
from driftgauge.wording import quoted

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# After these the request cannot have been acted on.
_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_PASSING_STATUSES = (408, 502, 503, 504)
_FIRST_WAIT, _LONGEST_WAIT, _CONNECT_SECONDS = 0.25, 30.0, 10.0


class UnreachableError(DriftgaugeError):
    """The server gave no answer."""


class ApiError(DriftgaugeError):
    """The server refused a call. The message is its explanation."""

    status: int


class _BadInputError(ApiError, InputError): ...


class _TooLargeError(ApiError, TooLargeError): ...


class _NotFoundError(ApiError, NotFoundError): ...


class _ConflictError(ApiError, ConflictError): ...


# So that one `except` serves, whether the client or the server found the fault.
_ERRORS = {404: _NotFoundError, 409: _ConflictError, 413: _TooLargeError, 422: _BadInputError}


@dataclass(frozen=True, repr=False)
class Connection:
    url: httpx2.URL
    api_key: str
    timeout: float
    retries: int

    @classmethod
    def to(cls, url: str | None, api_key: str | None, timeout: float, retries: int) -> "Connection":
        url = os.environ.get("DRIFTGAUGE_URL") or DEFAULT_URL if url is None else url
        api_key = (os.environ.get("DRIFTGAUGE_API_KEY", "") if api_key is None else api_key).strip()
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise InputError(
                "There is no usable API key. Set DRIFTGAUGE_API_KEY. A server that was started without one keeps "
                "its admin key in the file admin-key in its data folder.",
                field="api_key",
            )
        with suppress(httpx2.InvalidURL):
            parsed = httpx2.URL(url)
            if parsed.scheme in ("http", "https") and parsed.host and not (parsed.userinfo or parsed.query):
                return cls(parsed, api_key, timeout, max(0, retries))
        raise InputError(f"The server's URL must be like {DEFAULT_URL}, with no password or query.", field="url")

    @cached_property
    def _http(self) -> httpx2.Client:
        return httpx2.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.api_key}"},
            timeout=httpx2.Timeout(self.timeout, connect=min(self.timeout, _CONNECT_SECONDS)),
            # A proxy from the environment cannot reach this machine's loopback, and has no need of the key.
            trust_env=self.url.host not in _LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: bytes | Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        files: Mapping[str, Any] | None = None,
        repeatable: bool = False,
        csv: bool = False,
    ) -> Any:
        """The reply's JSON or `csv`. Only a GET or a `repeatable` call is resent once it may have been acted on."""
        if isinstance(body, Mapping):
            body, headers = to_json(body), {"Content-Type": "application/json"}
        params = {name: _as_parameter(value) for name, value in (query or {}).items() if value is not None}
        repeatable, attempt = repeatable or method == "GET", 0
        while True:
            wait = _FIRST_WAIT * 2 ** min(attempt, 10) * random.uniform(1, 1.5)
            try:
                response = self._http.request(method, path, content=body, params=params, headers=headers, files=files)
            except httpx2.RequestError as error:
                unsent = isinstance(error, _UNSENT)
                if attempt == self.retries or not (repeatable or unsent):
                    raise self._unreachable(error, may_have_acted=not unsent and method != "GET") from error
            else:
                passing = response.status_code == 429 or (repeatable and response.status_code in _PASSING_STATUSES)
                if csv and response.is_success and response.headers.get("Content-Type", "").startswith("text/csv"):
                    return response.content
                if attempt == self.retries or not passing:
                    return self._read(response)
                with suppress(ValueError):
                    wait = max(wait, int(response.headers.get("Retry-After", "")))
            time.sleep(min(wait, _LONGEST_WAIT))
            attempt += 1

    def _read(self, response: httpx2.Response) -> Any:
        if response.status_code == 204:
            return None
        try:
            reply = pydantic_core.from_json(response.content)
        except ValueError:
            reply = None
        if response.is_success and isinstance(reply, dict):
            return reply
        if isinstance(reply, dict) and reply.get("status") == response.status_code and "detail" in reply:
            where = {name: reply.get(name) for name in ("field", "column", "row")}
            error = _ERRORS.get(response.status_code, ApiError)(str(reply["detail"]), **where)
        else:
            error = ApiError(
                f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as driftgauge does. "
                "Check the URL, and any proxy in between."
            )
        error.status = response.status_code
        raise error

    def _unreachable(self, error: Exception, *, may_have_acted: bool) -> UnreachableError:
        doubt = " It may have acted on the request." if may_have_acted else ""
        return UnreachableError(
            f"The server at {self.url} gave no answer ({str(error) or type(error).__name__}).{doubt} "
            "Check that it runs, and that this is its URL."
        )


def path_of(collection: str, name: str | int, *rest: str, root: str = "/v1") -> str:
    """A name that held a slash or was `..` would turn the call into another one."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", str(name)):
        raise InputError(f"{quoted(str(name))} is not a name. Use letters and digits, then also _ . and -.")
    return "/".join([root, collection, str(name), *rest])


def to_json(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value, fallback=_as_plain, timedelta_mode="float")
    except pydantic_core.PydanticSerializationError as error:
        raise InputError(f"A value cannot be written as JSON ({error}). Give numbers, text or times.") from None


def _as_plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        is_time = getattr(getattr(value, "dtype", None), "kind", "") == "M"
        return (value.astype("datetime64[us]") if is_time else value).tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__name__ == "NAType":
        return None
    raise TypeError(f"it is of type {type(value).__name__}")


def _as_parameter(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else json.dumps(value) if isinstance(value, dict) else value

"""Request bodies. Routes read their own, so that the key is checked first and any content type will do."""

import io
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from driftgauge.comparing.profiling import Upload
from driftgauge.errors import DriftgaugeError, InputError, TooLargeError
from driftgauge.options import M, Options, from_text, validated
from driftgauge.server.admission import LIGHT_BYTES, Admission
from driftgauge.server.service import Served
from driftgauge.tables import Limits, may_unpack_past, parse_json, unpack
from driftgauge.wording import quoted

_LONGEST_OPTION = 2**22
_LONGEST_FILE_NAME = 200

# The fields and files of a multipart body.
Parts = list[tuple[str, str | Upload]]


class _Arrival:
    """A body as it comes in, within the limits on its own size and on what the server holds."""

    def __init__(self, request: Request, limits: Limits) -> None:
        state = request.app.state
        if not hasattr(state, "admission"):
            state.admission = Admission(limits)
        limits.check("max_body_bytes", int(request.headers.get("content-length", 0)))
        self._request, self._limits = request, limits
        self._admission: Admission = state.admission
        self._size = 0
        self.media_type = request.headers.get("content-type", "").lower()

    @asynccontextmanager
    async def whole(self) -> AsyncIterator[Upload]:
        """The body, once it is this request's turn if the body is heavy."""
        with self._admission.holding() as grown_to, io.BytesIO() as received:
            async for chunk in self._chunks(grown_to):
                received.write(chunk)
            body = Upload(received.getvalue(), self.media_type)
            heavy = self.media_type.startswith("multipart/") or may_unpack_past(body.data, LIGHT_BYTES)
            async with self._turn() if heavy else nullcontext():
                yield body

    @asynccontextmanager
    async def in_parts(self) -> AsyncIterator[Parts]:
        """The parts, once it is this request's turn. They are split as they arrive, so the whole is never held."""
        with self._admission.holding() as grown_to:
            parts = await _split(self._request, self._chunks(grown_to), self._limits.max_body_bytes)
            async with self._turn():
                yield parts

    async def _chunks(self, grown_to: Callable[[int], None]) -> AsyncGenerator[bytes, None]:
        async for chunk in self._request.stream():
            self._size += len(chunk)
            self._limits.check("max_body_bytes", self._size)
            grown_to(self._size)
            yield chunk

    def _turn(self) -> AbstractAsyncContextManager[None]:
        # A small file that is packed may be heavy all the same, so it takes a turn, but it is never refused one.
        return self._admission.turn(refusable=self._size > LIGHT_BYTES)


async def _read(request: Request, service: Served) -> AsyncIterator[Upload]:
    async with _Arrival(request, service.settings).whole() as body:
        yield body


async def _read_any(request: Request, service: Served) -> AsyncIterator[Upload | Parts]:
    arrival = _Arrival(request, service.settings)
    async with arrival.in_parts() if arrival.media_type.startswith("multipart/form-data") else arrival.whole() as sent:
        yield sent


Body = Annotated[Upload, Depends(_read, scope="function")]
BodyOrParts = Annotated[Upload | Parts, Depends(_read_any, scope="function")]


class _Splitter(MultiPartParser):
    """Starlette's parser takes a body that was cut off for a shorter one."""

    ended = False

    def on_end(self) -> None:
        self.ended = True


async def _split(request: Request, chunks: AsyncGenerator[bytes, None], most_bytes: int) -> Parts:
    splitter = _Splitter(request.headers, chunks, max_part_size=most_bytes)
    splitter.spool_max_size = most_bytes  # The files are wanted in memory, so a turn on the disk would gain nothing.
    try:
        form = await splitter.parse()
    except DriftgaugeError:
        raise
    except (MultiPartException, ValueError, LookupError) as error:
        raise InputError(f"The multipart body cannot be read: {error} Send each table as a file.") from None
    parts = [(name, part if isinstance(part, str) else await _upload(part)) for name, part in form.multi_items()]
    if not splitter.ended:
        raise InputError("The multipart body is cut off before its last boundary. Send it again.")
    return parts


async def _upload(file: UploadFile) -> Upload:
    name = "".join(filter(str.isprintable, (file.filename or "")[-_LONGEST_FILE_NAME:]))
    with file.file:
        return Upload(await file.read(), (file.content_type or "").lower(), name=name)


def fields_of(parts: Parts) -> dict[str, Any]:
    """The files, and the other fields as options."""
    fields: dict[str, Any] = {}
    for name, value in parts:
        if name in fields:
            raise InputError(f"The field {quoted(name)} is given twice. Give it once.", field=name)
        if isinstance(value, Upload):
            fields[name] = value
        elif name in ("reference", "current", "options"):
            fields[name] = Upload(value.encode())
        elif len(value) > _LONGEST_OPTION:
            raise TooLargeError(f"The field {quoted(name)} is over {_LONGEST_OPTION:,} characters long. Shorten it.")
        else:
            fields[name] = from_text(Options, name, value)
    return fields


def json_of(body: Upload, limits: Limits) -> Any:
    """The body as JSON, whatever its content type says: `curl -d` says that it is a form. No body is `{}`."""
    return parse_json(unpack(body.data, limits).strip() or b"{}", limits)


def parsed(model: type[M], body: Upload, limits: Limits) -> M:
    return validated(model, json_of(body, limits))

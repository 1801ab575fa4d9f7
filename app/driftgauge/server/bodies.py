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
            parts = await _split(self._request, self._chunks(grown_to))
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
    """Keeps each part's bytes itself, in `contents`. From a spooled file they could only be had as a copy."""

    def __init__(self, request: Request, chunks: AsyncGenerator[bytes, None]) -> None:
        super().__init__(request.headers, chunks)
        self.contents: list[io.BytesIO] = []

    def on_part_begin(self) -> None:
        super().on_part_begin()
        self.contents.append(io.BytesIO())

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.contents[-1].write(memoryview(data)[start:end])


async def _split(request: Request, chunks: AsyncGenerator[bytes, None]) -> Parts:
    splitter = _Splitter(request, chunks)
    try:
        form = await splitter.parse()
    except DriftgaugeError:
        raise
    except (MultiPartException, ValueError, LookupError) as error:
        raise InputError(f"The multipart body cannot be read: {error} Send each table as a file.") from None
    await form.close()
    parts = form.multi_items()
    if any(unfinished.tell() for unfinished in splitter.contents[len(parts) :]):
        raise InputError("The multipart body ends in the middle of a part. Send it again.")
    return [(name, _part(one, own.getvalue())) for (name, one), own in zip(parts, splitter.contents, strict=False)]


def _part(described: str | UploadFile, data: bytes) -> str | Upload:
    if isinstance(described, str):
        try:
            return data.decode()
        except UnicodeError:
            return data.decode("latin-1")
    name = "".join(filter(str.isprintable, (described.filename or "")[-_LONGEST_FILE_NAME:]))
    return Upload(data, (described.content_type or "").lower(), name=name)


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

"""What a form sends, and showing it again as it was filled in."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response

from driftgauge.comparing.profiling import Upload
from driftgauge.errors import DriftgaugeError, InputError, TooLargeError
from driftgauge.monitoring.access.permissions import ForbiddenError
from driftgauge.server.bodies import BodyOrParts
from driftgauge.server.dashboard.refusals import reason_of
from driftgauge.server.problems import status_of

_LONGEST_FORM = 2**20


@dataclass
class Form:
    """A form as it is drawn. `refusal` belongs beside the field `at`, or with None above the whole form."""

    name: str
    values: Mapping[str, str]
    refusal: str | None = None
    at: str | None = None
    told: bool = False

    def refusal_at(self, field: str | None) -> str | None:
        """A page whose form is gone, or lacks the field, finds the refusal not `told` and shows it at the top."""
        self.told = self.told or field == self.at
        return self.refusal if field == self.at else None

    def ticked(self, field: str) -> list[str]:
        """Boxes send a JSON list, and a list that was not sent by boxes has commas."""
        return ticked(self.values, field) or self.values.get(field, "").split(", ")


class Refused(Exception):
    """Its argument is the page that shows the refused form."""


class WithFiles(NamedTuple):
    fields: dict[str, str]
    files: dict[str, Upload]

    def file(self, name: str) -> Upload:
        if name not in self.files:
            raise InputError(f"The {name} file is missing or empty. Choose one that has rows.", field=name)
        return self.files[name]


def keep(request: Request, name: str, values: Mapping[str, str]) -> None:
    """Have the page that answers this request draw its form `name` with these values."""
    request.state.form = Form(name, values)


def form_on_page(request: Request, name: str, values: Mapping[str, str] | None = None) -> Form:
    sent: Form | None = getattr(request.state, "form", None)
    if sent is None or sent.name != name:
        return Form(name, values or {})
    sent.values = {**(values or {}), **sent.values}
    return sent


@contextmanager
def refusable(request: Request, name: str, values: Mapping[str, str], show: Callable[[], Response]) -> Iterator[None]:
    """If what is done inside is refused, answer with the page of `show`, on which the form `name` says why."""
    try:
        yield
    except ForbiddenError:
        raise
    except DriftgaugeError as error:
        request.state.form = Form(name, values, reason_of(error), _field_at_fault(error, values))
        response = show()
        response.status_code = status_of(error)
        raise Refused(response) from None


def filled(values: Mapping[str, str], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names if values.get(name)}


def ticked(values: Mapping[str, str], field: str) -> list[str]:
    """What a field of several boxes holds. `collected` writes it, and anything else is passed over."""
    try:
        found = json.loads(values.get(field, ""))
    except (ValueError, RecursionError):
        return []
    return [one for one in found if isinstance(one, str)] if isinstance(found, list) else []


def remembered(texts: Mapping[str, str]) -> dict[str, str]:
    """With the field `shown`, which goes back and forth with the form, so that `touched` knows what it first held."""
    return {**texts, "shown": json.dumps([f"{name}={text}" for name, text in texts.items()])}


def touched(fields: Mapping[str, str], current: Mapping[str, str], boxes: Collection[str] = ()) -> dict[str, str]:
    """The fields that were changed in the form. The others may be out of date, as in an old tab."""
    shown = {**current, **dict(one.partition("=")[::2] for one in ticked(fields, "shown"))}

    def held(texts: Mapping[str, str], name: str) -> object:
        # A browser sends boxes in the order in which they are drawn, and every line break as CR LF.
        return set(Form("", texts).ticked(name)) if name in boxes else re.sub(r"\r\n?", "\n", texts.get(name, ""))

    return {name: text for name, text in fields.items() if held(fields, name) != held(shown, name)}


def collected(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The values of all the fields called `name[]` become one JSON list, under `name`. Of others the last counts."""
    fields: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        if name.endswith("[]"):
            lists.setdefault(name.removesuffix("[]"), []).extend(filter(None, [value]))
        else:
            fields[name] = value
    return fields | {name: json.dumps(values) if values else "" for name, values in lists.items()}


def _field_at_fault(error: DriftgaugeError, fields: Mapping[str, str]) -> str | None:
    """An error names an option by its whole path, which may have more steps than the field's name, or fewer."""
    path = (error.field or "").split(".")
    within = [name for name in fields if set(name.split(".")) <= set(path)]
    mentioned = re.findall(r"`([\w.]+)`", str(error))
    holding = [name for name, text in fields.items() if text == error.column and name.startswith(f"{error.field}.")]
    named = [*holding, *(f"{error.field}.{name}" for name in mentioned), *filter(None, [error.field]), *mentioned]
    begun = (name for wanted in named for name in fields if name == wanted or name.startswith(f"{wanted}."))
    return max(within, key=lambda name: (name.endswith(path[-1]), len(name)), default=None) or next(begun, error.field)


async def _fields(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            raise TooLargeError(f"The form is over {_LONGEST_FORM:,} bytes long. Shorten what you wrote.")
    return collected(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


async def _with_files(sent: BodyOrParts) -> WithFiles:
    if isinstance(sent, Upload):
        return WithFiles(collected(parse_qsl(sent.data.decode(errors="replace"), keep_blank_values=True)), {})
    # A browser guesses the type from the file's name, and on Windows calls a CSV file a workbook.
    files = {name: Upload(one.data, name=one.name) for name, one in sent if isinstance(one, Upload) and one.data}
    return WithFiles(collected((name, one) for name, one in sent if isinstance(one, str)), files)


Fields = Annotated[dict[str, str], Depends(_fields)]
Uploaded = Annotated[WithFiles, Depends(_with_files)]

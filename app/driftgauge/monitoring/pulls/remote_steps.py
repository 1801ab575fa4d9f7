"""What `driftgauge pull` sends for a step: profiles, and never rows."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, Base64Bytes, BaseModel, ConfigDict, Field

from driftgauge import replies
from driftgauge.errors import InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.access.permissions import Access, ForbiddenError
from driftgauge.monitoring.pulls import landing, pulling
from driftgauge.monitoring.pulls.steps import MOST_WINDOWS, Found
from driftgauge.profiles import Profile
from driftgauge.profiles.encoding import decode
from driftgauge.sources.connections.declared import is_declared
from driftgauge.store import Database
from driftgauge.tables import Habits, Limits


class PulledWindow(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: AwareDatetime
    digest: str = Field(pattern=r"^[0-9a-f]{16}$", description="It changes with the window's rows.")
    profile: Base64Bytes


class StepResult(BaseModel):
    """What a step found, or why it failed."""

    model_config = ConfigDict(extra="forbid")

    ticket: str = Field(max_length=100)
    failure: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000)] | None = None
    until: AwareDatetime | None = Field(None, description="Where the step ended, if before its own `until`.")
    reference: Base64Bytes | None = None
    windows: list[PulledWindow] = Field([], max_length=MOST_WINDOWS)
    file_habits: dict[str, str] = Field({}, description="What the files showed of how numbers and dates are written.")


def require_puller(database: Database, name: str, access: Access) -> None:
    """Steps can set the first reference, empty windows and skip rows. A `write` key may only if the server cannot."""
    source = lookup.options_of(lookup.get_monitor(database, name)).source
    if source and is_declared(source.connection) and not access.has("admin"):
        raise ForbiddenError(
            "The server reads this source itself, so a pull from elsewhere needs a key with the scope `admin`. "
            f"Call POST /v1/monitors/{name}/pull instead, or take the connection out of the server's environment."
        )


def take_result(
    database: Database, name: str, result: StepResult, now: datetime, limits: Limits
) -> replies.PullProgress:
    """A result that comes twice, or too late, changes nothing. Either way the answer has the step to take next."""
    step = pulling.progress(database, name).step
    if step and step.ticket == result.ticket:
        if result.failure:
            landing.land_failure(database, name, step.ticket, result.failure, now)
        else:
            landing.land(database, name, step, _as_found(result, step, limits), now, limits)
    return pulling.progress(database, name)


def _as_found(result: StepResult, step: replies.PullStep, limits: Limits) -> Found:
    windows = {one.start: Profile(*decode(one.profile, limits)) for one in result.windows}
    if not all(profile.rows for profile in windows.values()):
        raise InputError("A window's profile has no rows. Leave it out.", field="windows")
    reference = Profile(*decode(result.reference, limits)) if result.reference else None
    digests = {one.start: one.digest for one in result.windows}
    return Found(result.until or step.until, reference, windows, digests, Habits.told(result.file_habits))

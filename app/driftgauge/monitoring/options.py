"""A monitor's options."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from driftgauge.options import LengthText, Options
from driftgauge.store.schema import Monitor
from driftgauge.timing import EPOCH, HOUR, next_run, parse_length

MOST_BASELINE_WINDOWS = 1000


def _check_schedule(schedule: str) -> str:
    next_run(schedule, EPOCH, "UTC")
    return schedule


def _check_delay(delay: str) -> str:
    parse_length(delay, allow_zero=True)
    return delay


def _baseline_type(baseline: Any) -> Any:
    return baseline.get("type") if isinstance(baseline, dict) else getattr(baseline, "type", baseline)


class Rolling(BaseModel):
    """Compare each window with the `count` windows before it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["rolling"]
    count: int = Field(7, ge=1, le=MOST_BASELINE_WINDOWS)


class Seasonal(BaseModel):
    """Compare each window with the one at the same point of each of the last `count` periods."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["seasonal"]
    period: LengthText = "1w"
    count: int = Field(4, ge=1, le=MOST_BASELINE_WINDOWS)


Baseline = Annotated[
    Annotated[Literal["reference"], Tag("reference")]
    | Annotated[Rolling, Tag("rolling")]
    | Annotated[Seasonal, Tag("seasonal")],
    Discriminator(
        _baseline_type,
        custom_error_type="baseline",
        custom_error_message='Give "reference", {"type": "rolling", "count": 7} or {"type": "seasonal", "count": 4}',
    ),
]


class MonitorOptions(Options):
    """How a monitor cuts, compares and alerts."""

    schedule: Annotated[str, Field(max_length=200), AfterValidator(_check_schedule)] | None = Field(
        None, description="An interval such as 5m, or five-field cron. By default at once, or hourly with no window."
    )
    delay: Annotated[str, AfterValidator(_check_delay)] = Field(
        "5s", description="How long a window waits after its end, and after its latest arrival."
    )
    baseline: Baseline = Field(
        "reference", description="What windows are compared with: reference, rolling or seasonal."
    )
    fire_after: int = Field(1, ge=1, le=10_000, description="An alert fires after this many drifted windows in a row.")
    resolve_after: int = Field(
        2, ge=1, le=10_000, description="An alert resolves after this many clear windows in a row."
    )
    stale_after: LengthText | None = Field(
        None, description="Time with no batch before a no_data alert. By default three windows, or 36h with no window."
    )

    @model_validator(mode="after")
    def _seasons_hold_windows(self) -> Self:
        if isinstance(self.baseline, Seasonal):
            period = parse_length(self.baseline.period).span
            if self.window is None or parse_length(self.window).span > period:
                raise ValueError("A seasonal baseline needs a `window` that is no longer than its period.")
            if period.days * self.baseline.count > 100 * 366:
                raise ValueError("A seasonal baseline can reach back 100 years at most. Lower its count.")
        return self

    @property
    def patience(self) -> timedelta:
        """How long the monitor may go without a batch."""
        if self.stale_after:
            return parse_length(self.stale_after).span
        return max(HOUR, 3 * parse_length(self.window).span) if self.window else 36 * HOUR


def options_of(monitor: Monitor) -> MonitorOptions:
    return MonitorOptions.model_validate(monitor.options)

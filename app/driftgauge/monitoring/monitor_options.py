"""A monitor's options."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count, groupby, islice, takewhile
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from driftgauge.options import CAUSES_HELP, Causes, LengthText, Options
from driftgauge.profiles.layout import CUT_OPTIONS
from driftgauge.sources.connections.source_options import Source
from driftgauge.timing import EPOCH, HOUR, next_run, parse_length

MOST_BASELINE_WINDOWS = 1000
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
# Of a monitor or a channel.
Name = Annotated[str, Field(pattern=NAME_PATTERN)]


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


class Retention(BaseModel):
    """How long things are kept. Null is for good. What a baseline still needs is kept in any case."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    profiles: LengthText | None = Field("30d", description="Windows' profiles, from when rows last arrived.")
    scores: LengthText | None = Field(None, description="Checks and their scores, from when they were last scored.")
    labels: LengthText | None = Field("365d", description="What lets a model's late labels find their rows.")
    alerts: LengthText | None = Field(None, description="Alerts and silences, from when they ended.")


class MonitorOptions(Options):
    """How a monitor cuts, compares and alerts."""

    causes: Causes = Field("all", description=CAUSES_HELP)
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
    resolve_after: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="An alert resolves after this many clear windows in a row. By default two, or more if it recurs.",
    )
    stale_after: LengthText | None = Field(
        None, description="Time with no newer rows before no_data fires. By default three windows, or 36h with none."
    )
    channels: list[Name] = Field([], max_length=50, description="The names of the channels that its alerts go to.")
    retention: Retention = Field(Retention(), description="How long profiles, scores and alerts are kept.")
    source: Source | None = Field(None, description="A table, a query or files that the monitor pulls its rows from.")

    @model_validator(mode="after")
    def _source_has_windows(self) -> Self:
        if self.source and not (self.timestamp and self.window):
            raise ValueError("A `source` is read one window at a time. Set `timestamp` and `window`.")
        return self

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
        """How long the monitor may go without newer rows."""
        if self.stale_after:
            return parse_length(self.stale_after).span
        return max(HOUR, 3 * parse_length(self.window).span) if self.window else 36 * HOUR

    @property
    def lookback(self) -> timedelta:
        """How far back its source is read again."""
        given = self.source and self.source.lookback
        return parse_length(given, allow_zero=True).span if given else 3 * parse_length(self.window).span

    def watches(self, column: str | None) -> bool:
        """Whether a column, or with None the whole table, can have an alert."""
        return column is None or (self.alerts_on(column) and not self.ignores(column))

    @property
    def baseline_reach(self) -> int:
        """How many windows or periods a baseline may look back over, to find its `count` of clear ones."""
        return 0 if self.baseline == "reference" else 2 * self.baseline.count

    def baseline_reaches(self, window: datetime, reader: datetime, distance: int) -> bool:
        """Whether `window` can be in the baseline of `reader`, `distance` windows later, or of a window after that."""
        if isinstance(self.baseline, Seasonal):
            most, period = self.baseline_reach, self.baseline.period
            before_an_outage = distance <= most * (parse_length(period).span // parse_length(self.window).span)
            return before_an_outage or window >= self.same_phase(reader, period, most)
        return isinstance(self.baseline, Rolling) and distance <= self.baseline_reach

    def baseline_may_hold(
        self, first: datetime, last: datetime, reader: datetime, between: Collection[datetime]
    ) -> bool:
        """Whether a window from `first` to `last` can be in the baseline of `reader`, past the windows `between`."""
        if isinstance(self.baseline, Seasonal):
            stored = (start for start in self.seasons(reader, first) if start <= last or start in between)
            return any(start <= last for start in islice(stored, self.baseline_reach))
        return isinstance(self.baseline, Rolling) and len(between) < self.baseline_reach

    def seasons(self, start: datetime, oldest: datetime) -> Iterator[datetime]:
        """The starts at the same point of each earlier period of the seasonal baseline, back to `oldest`."""
        assert isinstance(self.baseline, Seasonal)
        period = self.baseline.period
        starts = takewhile(lambda one: one >= oldest, self.phases_back(start, period, count(1)))
        # A change of the clocks can give the same window twice.
        return (one for one, _ in groupby(starts))

    def same_phases(self, start: datetime, period: str, most: int) -> list[datetime]:
        return list(self.phases_back(start, period, range(1, most + 1)))

    def same_phase(self, start: datetime, period: str, back: int) -> datetime:
        return next(self.phases_back(start, period, [back]))

    def phases_back(self, start: datetime, period: str, backs: Iterable[int]) -> Iterator[datetime]:
        """The starts of the windows at the same wall-clock time, each of `backs` periods earlier."""
        earlier = parse_length(period).before(start, backs, self.timezone)
        return parse_length(self.window).starts_at(earlier, self.timezone)


def changed_cut(old: MonitorOptions, new: MonitorOptions) -> str | None:
    """The first option, if any, by which the two cut a table differently."""
    layouts = old.layout(), new.layout()
    return next((name for name in CUT_OPTIONS if getattr(layouts[0], name) != getattr(layouts[1], name)), None)

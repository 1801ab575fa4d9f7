"""A monitor, and one of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from fastapi import APIRouter, Request, Response

from driftgauge.errors import NotFoundError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.checks.unwatched import unwatched
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.paging import Paging, Span, Time
from driftgauge.monitoring.queries import evidence, lists, overview, timelines
from driftgauge.options import ColumnName
from driftgauge.profiles import NumericSummary
from driftgauge.rendering.shapes import Shape
from driftgauge.report import Report, worst_first
from driftgauge.server.dashboard import time_charts as drawn
from driftgauge.server.dashboard.alert_pages import active_silences
from driftgauge.server.dashboard.pages import PageRoute, asked, page
from driftgauge.server.dashboard.search import Search
from driftgauge.server.dashboard.sign_in_guard import Viewer
from driftgauge.server.exports import scores_csv
from driftgauge.server.filters import ScoreSelection, segment_from
from driftgauge.server.service import MonitorName, Served
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Check, Monitor
from driftgauge.timing import INSTANT, in_zone, parse_length
from driftgauge.verdicts import changed_pair
from driftgauge.wording import quoted

router = APIRouter(route_class=PageRoute)

Range = Literal["1h", "24h", "7d", "30d", "90d", "365d", "all"]
_COLUMNS_A_PAGE = 25
_USUAL_WINDOWS = 400
_ALERTS_SHOWN = 5
_EARLIEST = datetime(2, 1, 2, tzinfo=UTC)


class Asked(Search):
    name: ColumnName = ""
    range: Range | None = None
    since: Time | None = None
    until: Time | None = None
    window: Time | None = None
    segment: str | None = None


@dataclass(frozen=True)
class View:
    """The `checks` of the time range, and the `check` and `report` of the chosen window."""

    monitor: Monitor
    options: MonitorOptions
    asked: Asked
    segment: dict[str, Any] | None
    range: Range | None
    span: Span
    checks: Sequence[Any]
    check: Check | None
    report: Report | None

    @property
    def kept(self) -> dict[str, Any]:
        """What links to the monitor's other pages carry along."""
        return self.asked.model_dump(include={"range", "since", "until", "segment"})

    @property
    def ranges(self) -> list[Range]:
        """Those that hold more than one window."""
        window = parse_length(self.options.window or "1s").span
        return [one for one in get_args(Range) if one in ("all", self.range) or parse_length(one).span > window]

    @property
    def chosen(self) -> Any:
        """The chosen window as it is drawn."""
        return self.check and next((one for one in self.checks if one.id == self.check.id), self.check)

    @property
    def cut_short(self) -> bool:
        return len(self.checks) == timelines.MOST_WINDOWS


@router.get("/monitors/{name}")
def show_monitor(request: Request, service: Served, viewer: Viewer, name: MonitorName) -> Response:
    database = service.database
    view = _view(database, name, asked(request, Asked))
    columns = worst_first(timelines.columns_in(view.report, view.segment)) if view.report else []
    listing = view.asked.listing(columns, lambda column: column.column, _COLUMNS_A_PAGE)
    heat_map = None
    if view.checks:
        slots, names = timelines.Slots.covering(view.monitor, view.checks), [one.column for one in listing.shown]
        cells = timelines.heat(database, view.monitor, view.checks, slots, names, view.segment)
        heat_map = drawn.heat_map(view.checks, slots, names, cells, view.options.timezone)
    return page(
        request,
        "monitor.html",
        view=view,
        overviews=overview.overviews(database, viewer, service.clock(), name),
        unwatched=unwatched(view.monitor),
        references=lists.list_references(database, name, Paging(limit=2)).items,
        alerts=lists.list_alerts(database, Paging(limit=_ALERTS_SHOWN), name, state="firing"),
        silences=active_silences(service, viewer, name),
        neighbours=view.check and timelines.neighbours(database, view.check),
        listing=listing,
        heat_map=heat_map,
    )


@router.get("/monitors/{name}/column")
def show_column(request: Request, service: Served, viewer: Viewer, name: MonitorName) -> Response:
    database = service.database
    view = _view(database, name, asked(request, Asked))
    monitor, checks, wanted, segment = view.monitor, view.checks, view.asked.name, view.segment
    columns = timelines.columns_in(view.report, segment) if view.report else []
    column = next((one for one in columns if one.column == wanted), None)
    scores = timelines.scores_of(database, monitor, checks, wanted, segment) if checks else {}
    if not (column or scores or wanted in lookup.columns_of(monitor)):
        raise NotFoundError(f"Monitor {quoted(name)} has no column {quoted(wanted)}. Its page lists the columns.")
    score_chart = value_chart = exact = pair = None
    if scores:
        firing = timelines.firing_periods(database, monitor, checks, wanted, segment)
        score_chart = drawn.score_chart(checks, scores, firing)
    if column and view.check and view.report:
        if scores:
            samples = timelines.column_samples(database, checks, view.report, wanted, segment)
            value_chart = drawn.value_chart(checks, samples, column)
        if column.histogram.edges is not None and (sides := evidence.summaries_of(database, view.check, segment)):
            found = [side.of_kind(NumericSummary).get(wanted) for side in sides]
            exact = [Shape.of_summary(one) for one in found if one and one.count]
            if any(finding.kind == "dependence" for finding in column.findings):
                pair = changed_pair.changed_pair(view.report, sides, wanted)
    return page(
        request,
        "column.html",
        view=view,
        column=column,
        open=_open_alerts(database, name, wanted, segment),
        alerts_shown=_ALERTS_SHOWN,
        past=lists.list_alerts(database, Paging(limit=_ALERTS_SHOWN), name, wanted, "resolved").items,
        silences=active_silences(service, viewer, name),
        neighbours=view.check and timelines.neighbours(database, view.check),
        score_chart=score_chart,
        value_chart=value_chart,
        exact=exact if exact and len(exact) == 2 else None,
        pair=pair,
    )


@router.get("/monitors/{name}/scores.csv")
def export_scores(request: Request, service: Served, name: MonitorName) -> Response:
    return scores_csv(service.database, name, asked(request, ScoreSelection))


def _open_alerts(database: Database, name: str, column: str, segment: dict[str, Any] | None) -> list[Alert]:
    """That of the chosen segment comes first."""
    pages = [lists.list_alerts(database, Paging(limit=1000), name, column, state) for state in ("firing", "pending")]
    return sorted((alert for one in pages for alert in one.items), key=lambda alert: alert.segment != segment)


def _view(database: Database, name: str, wanted: Asked) -> View:
    monitor = lookup.get_monitor(database, name)
    options, segment = options_of(monitor), segment_from(wanted.segment)
    if wanted.name not in monitor.types:
        # A browser sends every line break in a form as CR LF.
        same = (one for one in monitor.types if one.splitlines() == wanted.name.splitlines())
        wanted.name = next(same, wanted.name)
    window = in_zone(wanted.window, options.timezone)
    span = Span(since=wanted.since, until=wanted.until)
    newest = timelines.checks_in(database, monitor, Span(), _USUAL_WINDOWS)
    chosen_range = None if wanted.since or wanted.until else wanted.range or _usual_range(options, newest)
    if chosen_range not in (None, "all") and newest:
        span = _span_of(chosen_range, newest[-1].window_end, window)
    checks = drawn.stretched(timelines.checks_in(database, monitor, span), options)
    chosen = checks
    if window:
        chosen = timelines.checks_in(database, monitor, Span.model_construct(until=window + INSTANT), 1) or checks[:1]
    check = lists.get_check(database, chosen[-1].id) if chosen else None
    report = Report.model_validate(check.report) if check else None
    return View(monitor, options, wanted, segment, chosen_range, span, checks, check, report)


def _usual_range(options: MonitorOptions, newest: Sequence[Any]) -> Range:
    """The longest that holds a few hundred windows."""
    step = parse_length(options.window).span if options.window else drawn.spacing(newest)
    most = _USUAL_WINDOWS * step.total_seconds()
    ranges: tuple[Range, ...] = get_args(Range)[:-1]
    return next((one for one in reversed(ranges) if parse_length(one).span.total_seconds() <= most), ranges[0])


def _span_of(length: str, newest: datetime, window: datetime | None) -> Span:
    """It counts back from the newest window and not from now, or surrounds a chosen window that is older."""
    span = parse_length(length).span
    older = window is not None and newest - window > span
    end = max(window + span / 2 if window and older else newest, _EARLIEST + span)
    return Span(since=end - span, until=end if older else None)

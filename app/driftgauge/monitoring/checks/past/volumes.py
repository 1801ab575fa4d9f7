"""How many rows a window should have, by the reference's calendar and by the monitor's own."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby, islice, takewhile
from statistics import median
from zoneinfo import ZoneInfo

from driftgauge.monitoring.checks.past.calendars import Bounds, Calendar, Cycle, cycles_of, usual_of
from driftgauge.monitoring.checks.state import Due, PastWindow, State
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.report import Finding
from driftgauge.timing import parse_length
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.row_count import FLOOR, change, row_count_finding

_LEARNED_WINDOWS = 60
# With no cycle to go by it takes a week of days, so that a weekend has been seen.
_FEWEST_WITHOUT_CYCLE = 7
_MONTHS_BACK = 12
_LEAST_OF_REFERENCE = 0.5


def volume_findings(due: Due, rows: int, state: State) -> list[Finding]:
    reference = reference_calendar(due.reference.volumes, due.options) if due.reference else None
    finding = _finding(due, rows, _own_calendar(due, state), reference)
    # The monitor's own counts follow a slow decline, and the reference does not.
    few = due.reference and 0 < rows < _LEAST_OF_REFERENCE * due.reference.largest_volume
    if finding is None and reference and few and rows < _LEAST_OF_REFERENCE * (reference.usual(due.start) or 0):
        finding = _finding(due, rows, None, reference)
    return [finding] if finding else []


def _finding(due: Due, rows: int, own: Calendar | None, reference: Calendar | None) -> Finding | None:
    calendars = [calendar for calendar in (own, reference) if calendar]
    cycle, usuals = _usuals(due, rows, own, reference)

    def recent() -> Iterator[tuple[float, float]]:
        return islice((pair for one in calendars for pair in one.newest(_LEARNED_WINDOWS, cycle)), _LEARNED_WINDOWS)

    finding = row_count_finding(rows, usuals, lambda: (pair for pair in recent() if pair[0])) if usuals else None
    if finding is None or _recurs(due, change(rows, usuals[0]), calendars) or (not rows and _often_missing(recent())):
        return None
    return finding


def reference_calendar(volumes: dict[datetime, float], options: MonitorOptions) -> Calendar | None:
    """`volumes` are oldest first. A reference often begins and ends part-way through a window."""
    if len(volumes) < FEWEST_WINDOWS:
        return None
    whole = Calendar(lambda start: volumes.get(start, 0), next(iter(volumes)), next(reversed(volumes)), options)
    partial: dict[datetime, bool] = {}

    def rows(start: datetime) -> float | None:
        if start in (whole.first, whole.last) and start not in partial:
            partial[start] = change(volumes[start], whole.usual(start) or 0) < -FLOOR
        return None if partial.get(start) else volumes.get(start, 0)

    return Calendar(rows, whole.first, whole.last, options)


def _own_calendar(due: Due, state: State) -> Calendar | None:
    options, since = due.options, due.reference.volumes_since if due.reference else 0

    def counts(window: PastWindow) -> bool:
        return window.reference_version is None if not since else (window.reference_version or 0) >= since

    bounds = state.bounds.setdefault((since, options.min_rows), Bounds())
    unread = list(takewhile(lambda window: window.start != bounds.read_up_to, reversed(state.past.values())))
    for window in filter(counts, reversed(unread)):
        bounds.add(window.start, full=window.rows >= options.min_rows, usual=not window.odd_size)
    bounds.read_up_to = next(reversed(state.past), None)
    # Stray rows from before the feed began are no part of its history.
    first, last = bounds.first_full or bounds.first, _last_usual(bounds, state, options)
    if first is None or last is None or last < first:
        return None

    def rows(start: datetime) -> float | None:
        if window := state.past.get(start):
            return window.rows if counts(window) and not state.is_cut(start, window.end) else None
        return 0 if state.can_miss(start) else None

    return Calendar(rows, first, last, options)


def _last_usual(bounds: Bounds, state: State, options: MonitorOptions) -> datetime | None:
    """An incident that is still going on is not usual. It never is under a reference, or with too few rows to score."""
    lasted = options.baseline != "reference" and bounds.unusual >= options.baseline.count
    absorbed = lasted and bounds.last and state.past[bounds.last].rows >= options.min_rows
    return bounds.last if absorbed else bounds.last_usual


def _usuals(due: Due, rows: int, own: Calendar | None, reference: Calendar | None) -> tuple[Cycle, list[float]]:
    """The likest cycle that has enough windows to go by; its usual count, and then those of any liker ones."""
    cycles, too_few = cycles_of(due.options), []
    for cycle in cycles:
        mine = _counts_like(due.start, own, cycle)
        cyclic, patient = cycle != cycles[-1], reference is not None or not rows
        if len(mine) >= (_FEWEST_WITHOUT_CYCLE if patient and not cyclic else FEWEST_WINDOWS):
            usual = usual_of(mine)
        elif (
            len(theirs := _counts_like(due.start, reference, cycle)) >= (2 if cyclic else FEWEST_WINDOWS) and reference
        ):
            usual = usual_of(theirs)
            usual = usual and usual * _scale(own, reference, rising=rows > usual)
        else:
            too_few += [usual_of(counts) or 0.0 for counts in (mine, theirs) if counts and cyclic]
            continue
        return cycle, [usual, *filter(None, too_few)] if usual and (rows or all(too_few)) else []
    return cycles[-1], []


def _counts_like(start: datetime, calendar: Calendar | None, cycle: Cycle) -> list[float]:
    return list(calendar.alike(start, cycle).values()) if calendar else []


def _scale(own: Calendar | None, reference: Calendar, *, rising: bool) -> float:
    """A reference is often a sample of the traffic. This is how many rows each of its own stands for; 0 if unknown."""
    starts = own.last_windows(9) if own else {}
    ratios = [rows / usual for start, rows in starts.items() if rows and (usual := reference.usual(start))]
    if len(ratios) >= FEWEST_WINDOWS:
        return median(ratios)
    return 1.0 if not rising else max(1.0, *ratios) if ratios else 0.0


def _recurs(due: Due, size: float, calendars: list[Calendar]) -> bool:
    """Whether the last two windows at this point of the month, or of the year, stood out in the same way."""
    zone = ZoneInfo(due.options.timezone)
    month_end = parse_length("1mo").window_at(due.start, due.options.timezone)[1]
    left = month_end.astimezone(zone) - due.start.astimezone(zone)
    ends = parse_length("1mo").before(month_end, range(1, _MONTHS_BACK + 1), due.options.timezone)
    from_ends = ((end.astimezone(zone) - left).astimezone(UTC) for end in ends)

    def size_at(start: datetime) -> float | None:
        for calendar in calendars:
            rows = calendar.rows(start) if calendar.first <= start <= calendar.last else None
            if rows is not None and (usual := calendar.usual(start)):
                return change(rows, usual)
        return None

    for starts in (
        due.options.same_phases(due.start, "1mo", _MONTHS_BACK),
        parse_length(due.options.window).starts_at(from_ends, due.options.timezone),
        due.options.same_phases(due.start, "12mo", 3),
    ):
        known = list(islice((one for one in map(size_at, starts) if one is not None), 2))
        if len(known) == 2 and all(abs(one - size) < max(FLOOR, abs(size) / 3) for one in known):
            return True
    return False


def _often_missing(recent: Iterator[tuple[float, float]]) -> bool:
    """Whether windows go missing now and then, at no set time. One outage, however long, does not make that usual."""
    there = [bool(rows) for rows, _ in recent]
    return sum(not present for present, _ in groupby(there)) > max(1, len(there) / 20)

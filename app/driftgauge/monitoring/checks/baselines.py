"""What a window is compared with when there is no reference: the monitor's own past windows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.alerts.alert_rules import AlertKey
from driftgauge.monitoring.checks.past.thin_windows import waiting_windows
from driftgauge.monitoring.checks.state import Baseline, PastWindow, State
from driftgauge.monitoring.ingest.merging import merge_as
from driftgauge.monitoring.monitor_options import MonitorOptions, Rolling, Seasonal
from driftgauge.profiles import Profile
from driftgauge.tables import ColumnType
from driftgauge.verdicts import History

_MERGED_AT_ONCE = 32


def baseline_of_past(state: State, start: datetime, rows: int, options: MonitorOptions) -> Baseline:
    baseline, past, types = options.baseline, state.past, options.layout(state.types).types
    assert isinstance(baseline, Rolling | Seasonal)
    # A few stray rows make a window, but not one that a real one can be compared with.
    fewest = min(options.min_rows, rows / 10)
    # Thin windows that are judged together with this one are no part of its baseline.
    first = next((window.start for window in waiting_windows(state)), start)
    found = _chosen(state, start, first, fewest, options)
    profile, filled = _merged(found, types)
    drifted = {window.start for window in found if window.status == "drifted"}

    # Having no values never becomes normal. Such a column is taken from windows that have some.
    lost: dict[tuple[datetime, ...], list[str]] = defaultdict(list)
    for name in types:
        if drifted - filled[name]:
            alert = state.courses.get(AlertKey.of_column(name, None))
            before = alert and [window.start for window in _chosen(state, start, alert.started_at, fewest, options)]
            if before or (profile and name in profile.layout.types):
                lost[tuple(before or sorted(filled[name]))].append(name)
    for starts, names in lost.items():
        if profile and (earlier := _merged([past[one] for one in starts], types)[0]):
            profile = profile.with_columns_of(earlier, names)

    count = baseline.count
    oldest = next(iter(past), start)
    reaches_back = isinstance(baseline, Seasonal) and oldest <= options.same_phase(start, baseline.period, count)
    enough = len(found) >= count or (found and reaches_back)
    why = None if enough else f"The {baseline.type} baseline is warming up: it has {len(found)} of its {count} windows."
    readings = islice(filter(None, (window.readings for window in reversed(past.values()))), LEARNED_WINDOWS)
    return Baseline(profile, History.of(list(readings)), warming_up=why)


def _chosen(
    state: State, start: datetime, before: datetime, fewest: float, options: MonitorOptions
) -> list[PastWindow]:
    """Drifted windows are passed over for clear ones up to twice as far back. Missing ones do not count.

    So a brief incident never becomes the new normal, and a lasting change does.
    """
    baseline, past = options.baseline, state.past
    assert isinstance(baseline, Rolling | Seasonal)
    candidates: Iterator[PastWindow] = reversed(past.values())
    if isinstance(baseline, Seasonal):
        reach = options.same_phase(start, baseline.period, options.baseline_reach)
        oldest = min(reach, state.known_since or next(iter(past), start))
        candidates = (past[earlier] for earlier in options.seasons(start, oldest) if earlier in past)
    usable = (window for window in candidates if window.start < before and window.profile and window.rows >= fewest)
    return sorted(islice(usable, options.baseline_reach), key=lambda window: window.status == "drifted")[
        : baseline.count
    ]


def _merged(
    windows: list[PastWindow], types: Mapping[str, ColumnType]
) -> tuple[Profile | None, dict[str, set[datetime]]]:
    """Their profile, and by column the starts of those that have values of it."""
    windows = sorted(windows, key=lambda window: window.start)
    held: list[Profile] = []
    filled: dict[str, set[datetime]] = defaultdict(set)
    oldest: Profile | None = None
    for first in range(0, len(windows), _MERGED_AT_ONCE):
        some = windows[first : first + _MERGED_AT_ONCE]
        read = {window.start: one for window in some if window.profile and (one := window.profile())}
        for start, profile in read.items():
            for name, column in profile.whole.columns.items():
                if column.count:
                    filled[name].add(start)
        # Only what must wait for more is shrunk, to bound the memory.
        profiles = [*(one.shrink() for one in held), *read.values()]
        oldest = oldest or next(iter(profiles), None)
        held = [merge_as(profiles, types)] if profiles else []
    if oldest is None:
        return None, filled
    # A column that came later is new until every window has it. It was not null before.
    later = held[0].layout.types.keys() - oldest.layout.types.keys()
    return held[0].without_columns(later) if later else held[0], filled

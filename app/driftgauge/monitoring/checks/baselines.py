"""What a window is compared with: a reference version, or the monitor's own past windows."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.checks.state import Baseline, PastWindow, State
from driftgauge.monitoring.ingest.merging import merge_as
from driftgauge.monitoring.monitor_options import MonitorOptions, Rolling, Seasonal
from driftgauge.profiles import Profile
from driftgauge.tables import ColumnType
from driftgauge.verdicts import History

_MERGED_AT_ONCE = 32


def baseline_of_past(state: State, start: datetime, rows: int, options: MonitorOptions) -> Baseline:
    """Drifted windows are passed over for clear ones up to twice as far back.

    So a brief incident never becomes the new normal, and a lasting change does.
    """
    baseline, past = options.baseline, state.past
    assert isinstance(baseline, Rolling | Seasonal)
    count, reaches_back = baseline.count, False
    candidates: Iterator[PastWindow] = reversed(past.values())
    if isinstance(baseline, Seasonal):
        starts = options.same_phases(start, baseline.period, 2 * count)
        candidates = (past[earlier] for earlier in dict.fromkeys(starts) if earlier in past)
        reaches_back = next(iter(past), start) <= starts[count - 1]
    # A few stray rows make a window, but not one that a real one can be compared with.
    fewest = min(options.min_rows, rows / 10)
    stored = islice((window for window in candidates if window.profile and window.rows >= fewest), 2 * count)
    found = sorted(stored, key=lambda window: window.status == "drifted")[:count]
    enough = len(found) >= count or (found and reaches_back)
    why = None if enough else f"The {baseline.type} baseline is warming up: it has {len(found)} of its {count} windows."
    readings = islice(filter(None, (window.readings for window in reversed(past.values()))), LEARNED_WINDOWS)
    return Baseline(_merged(found, options.layout(state.types).types), History.of(list(readings)), warming_up=why)


def _merged(windows: list[PastWindow], types: Mapping[str, ColumnType]) -> Profile | None:
    windows = sorted(windows, key=lambda window: window.start)
    held: list[Profile] = []
    oldest: Profile | None = None
    for first in range(0, len(windows), _MERGED_AT_ONCE):
        read = (window.profile and window.profile() for window in windows[first : first + _MERGED_AT_ONCE])
        # Only what must wait for more is shrunk, to bound the memory.
        profiles = [*(one.shrink() for one in held), *filter(None, read)]
        oldest = oldest or next(iter(profiles), None)
        held = [merge_as(profiles, types)] if profiles else []
    if oldest is None:
        return None
    # A column that came later is new until every window has it. It was not null before.
    return held[0].without_columns(held[0].layout.types.keys() - oldest.layout.types.keys())

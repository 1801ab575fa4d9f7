"""What a window is compared with: a reference version, or the monitor's own past windows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.ingest.merging import merge_as
from driftgauge.monitoring.monitor_options import MonitorOptions, Rolling, Seasonal
from driftgauge.profiles import Profile
from driftgauge.signals.readings import Readings
from driftgauge.tables import ColumnType
from driftgauge.verdicts import History

_MERGED_AT_ONCE = 32


@dataclass(frozen=True)
class Baseline:
    """`profile` is None for a monitor's first window. `warming_up` says why the window cannot be judged yet."""

    profile: Profile | None
    history: History
    reference_rows: Sequence[int] = ()
    reference_version: int | None = None
    warming_up: str | None = None


@dataclass(frozen=True)
class PastWindow:
    """A closed window, as later ones see it. Its `profile` is large, so it is read only when it is wanted."""

    start: datetime
    rows: int
    odd_size: bool
    reference_version: int | None
    status: str | None
    profile: Callable[[], Profile | None] | None
    readings: Readings | None


# By their starts, oldest first.
Past = dict[datetime, PastWindow]


def baseline_of_past(past: Past, start: datetime, options: MonitorOptions, types: Mapping[str, ColumnType]) -> Baseline:
    """Drifted windows are passed over for clear ones up to twice as far back.

    So a brief incident never becomes the new normal, and a lasting change does.
    """
    baseline = options.baseline
    assert isinstance(baseline, Rolling | Seasonal)
    count, reaches_back = baseline.count, False
    candidates: Iterator[PastWindow] = reversed(past.values())
    if isinstance(baseline, Seasonal):
        starts = options.same_phases(start, baseline.period, 2 * count)
        candidates = (past[earlier] for earlier in dict.fromkeys(starts) if earlier in past)
        reaches_back = next(iter(past), start) <= starts[count - 1]
    stored = islice((window for window in candidates if window.profile), 2 * count)
    found = sorted(stored, key=lambda window: window.status == "drifted")[:count]
    enough = len(found) >= count or (found and reaches_back)
    why = None if enough else f"The {baseline.type} baseline is warming up: it has {len(found)} of its {count} windows."
    readings = islice(filter(None, (window.readings for window in reversed(past.values()))), LEARNED_WINDOWS)
    return Baseline(_merged(found, options.layout(types).types), History.of(list(readings)), warming_up=why)


def _merged(windows: list[PastWindow], types: Mapping[str, ColumnType]) -> Profile | None:
    windows = sorted(windows, key=lambda window: window.start)
    held: list[Profile] = []
    for first in range(0, len(windows), _MERGED_AT_ONCE):
        read = (window.profile and window.profile() for window in windows[first : first + _MERGED_AT_ONCE])
        # Only what must wait for more is shrunk, to bound the memory.
        profiles = [*(one.shrink() for one in held), *filter(None, read)]
        held = [merge_as(profiles, types)] if profiles else []
    return held[0] if held else None

"""How much each reading normally varies from window to window."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from driftgauge.profiles import Segment

# A segment (or None for the whole table), a column, and what was read of it.
Key = tuple[Segment | None, str, str]
# The size of each change that one window showed against its baseline.
Readings = dict[Key, float]

FEWEST_WINDOWS = 3
DEVIATIONS = 4.5
STORM = 1.0
FEW = 4.0


@dataclass(frozen=True)
class History:
    """The readings of some past windows."""

    windows: int = 0
    values: dict[Key, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, windows: Sequence[Readings]) -> "History":
        values: dict[Key, list[float]] = {}
        for readings in windows:
            for key, size in readings.items():
                values.setdefault(key, []).append(size)
        return cls(len(windows), values)

    def limit(self, key: Key) -> float:
        """The largest ordinary value of a reading, or 0 if there is too little history to tell."""
        return usual_limit(self.values.get(key, ()))


def usual_limit(values: Sequence[float]) -> float:
    """The limit that ordinary values of a size stay under, judging by these."""
    if len(values) < FEWEST_WINDOWS:
        return 0.0
    ordered = np.sort(values)
    # A storm is set aside if it lies far beyond the limit that the calmer windows give.
    calm = ordered[: len(ordered) - (len(ordered) + 7) // 14]
    return _limit(ordered[ordered <= max(STORM * _limit(calm), calm[-1])])


def _limit(values: np.ndarray) -> float:
    # A spread taken from few windows is often too small, so the margin widens as they get fewer.
    return float(values.mean() + DEVIATIONS * (1 + FEW / (len(values) - 1)) * values.std(ddof=1))

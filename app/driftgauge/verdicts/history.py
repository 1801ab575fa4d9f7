"""How much each reading normally varies from window to window."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from driftgauge.signals.readings import Key, Readings

FEWEST_WINDOWS = 3
# Real windows have far heavier tails than a normal. Both figures were chosen on benchmarks/accuracy.py.
_DEVIATIONS = 5.0
_STORM = 1.5


@dataclass(frozen=True)
class History:
    """`sizes` gives the readings that some past windows have under a key. A monitor's own windows come newest first."""

    windows: int = 0
    sizes: Callable[[Key], Sequence[float] | None] = lambda _: None

    @classmethod
    def of(cls, windows: Sequence[Readings]) -> "History":
        """Few readings are ever asked for, so they are gathered only then."""

        def sizes(key: Key) -> list[float]:
            segment, column, reading = key
            found = (readings.get(segment, {}).get(column, {}).get(reading) for readings in windows)
            return [size for size in found if size is not None]

        return cls(len(windows), sizes) if windows else cls()

    def limit(self, key: Key, floor: float, most: float = math.inf) -> float:
        """`most` is the largest size possible. A limit stays well below it, unless past windows came close too."""
        values = self.sizes(key) or ()
        if len(values) < FEWEST_WINDOWS:
            return 0.0
        worst = max(values)
        return min(usual_limit(values, floor), max(worst + floor, (worst + most) / 2))

    def is_rare(self, key: Key) -> bool:
        """Whether there is history, and most of its windows could not give this reading."""
        return self.windows >= FEWEST_WINDOWS and 2 * len(self.sizes(key) or ()) < self.windows


def usual_limit(values: Sequence[float], floor: float) -> float:
    """The limit that a size stays under while it varies as these did, or 0 if they are too few to tell.

    `floor` is the smallest size that matters. Half of it is added, since readings that have hardly varied so far
    are no promise that they never will.
    """
    if len(values) < FEWEST_WINDOWS:
        return 0.0

    def limit(sizes: np.ndarray) -> float:
        # A spread taken from few windows is often too small, so the margin widens as they get fewer.
        return float(sizes.mean() + _DEVIATIONS * (1 + 4 / (len(sizes) - 1)) * sizes.std(ddof=1)) + floor / 2

    ordered = np.sort(values)
    # Unusually calm windows say nothing about how rough others get, so they must not widen the spread.
    ordered = np.maximum(ordered, ordered[len(ordered) // 6])
    # Up to one window in fourteen is set aside as a storm, if it lies well beyond the limit that the others give.
    calm = ordered[: len(ordered) - (len(ordered) + 7) // 14]
    return limit(ordered[ordered <= max(_STORM * limit(calm), calm[-1])])

"""How much each reading normally varies from window to window."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from driftgauge.signals.readings import Key, Readings
from driftgauge.verdicts.suspicions import Suspicions

FEWEST_WINDOWS = 3
# Real windows have far heavier tails than a normal. Both figures were chosen on benchmarks/accuracy.py.
_DEVIATIONS = 5.0
_STORM = 1.5
# A window that seems to hold larger groups than this has so many rows that its learned limits are what matters.
LARGEST_GROUP = 25.0


@dataclass(frozen=True)
class History:
    """`sizes` gives the readings that some past windows have under a key. A monitor's own windows come newest first."""

    windows: int = 0
    sizes: Callable[[Key], Sequence[float] | None] = lambda _: None
    # Only a monitor has a window before this one.
    suspicions: Suspicions | None = None
    # A reference's history serves many windows.
    _gathered: dict[Key, "_Usual | None"] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, windows: Sequence[Readings]) -> "History":
        """Few readings are ever asked for, so they are gathered only then."""

        @cache
        def of_column(segment: str, column: str) -> list[dict[str, float]]:
            return [own[column] for readings in windows if column in (own := readings.get(segment, {}))]

        def sizes(key: Key) -> list[float]:
            segment, column, reading = key
            return [own[reading] for own in of_column(segment, column) if reading in own]

        return cls(len(windows), sizes) if windows else cls()

    def limit(self, key: Key, floor: float, most: float = math.inf) -> float:
        """`most` is the largest size possible. A limit stays well below it, unless past windows came close too."""
        usual = self._usual(key)
        if usual is None:
            return 0.0
        return min(usual.limit(floor), max(usual.worst + floor, (usual.worst + most) / 2))

    def group_size(self, key: Key, rows: int) -> float:
        """How many of a window's `rows` count as one independent row. The key names a `Sameness`."""
        usual = self._usual(key)
        return min(LARGEST_GROUP, 1 + rows * max(0.0, usual.least_mean)) if usual else 1.0

    def deviations(self, key: Key, size: float) -> float | None:
        """How many of its usual deviations a reading is above its usual size. Quartiles leave the storms out."""
        usual = self._usual(key)
        # A score that was 0 every time gives no scale. A reference's windows keep too few of many rare labels for one.
        if usual is None or not usual.worst:
            return None
        ordered, count = usual.ordered, len(usual.ordered)
        low, middle, high = ordered[count // 4], ordered[count // 2], ordered[count * 3 // 4]
        return (size - middle) / max((high - low) / 1.35, middle / 10, 0.002)

    def _usual(self, key: Key) -> "_Usual | None":
        if key not in self._gathered:
            values = self.sizes(key) or ()
            self._gathered[key] = _Usual(values) if len(values) >= FEWEST_WINDOWS else None
        return self._gathered[key]

    def is_rare(self, key: Key) -> bool:
        """Whether there is history, and most of its windows could not give this reading."""
        return self.windows >= FEWEST_WINDOWS and 2 * len(self.sizes(key) or ()) < self.windows


def usual_limit(values: Sequence[float], floor: float) -> float:
    """The limit that a size stays under while it varies as these did, or 0 if they are too few to tell.

    `floor` is the smallest size that matters. Half of it is added, since readings that have hardly varied so far
    are no promise that they never will.
    """
    return _Usual(values).limit(floor) if len(values) >= FEWEST_WINDOWS else 0.0


class _Usual:
    """The sizes that one reading has had."""

    def __init__(self, values: Sequence[float]) -> None:
        self.ordered = sorted(values)
        self.worst = self.ordered[-1]
        self._reaches: dict[int, float] = {}
        self._limits: dict[float, float] = {}

    @cached_property
    def least_mean(self) -> float:
        """The mean less its standard error, so that what is 0 on average seldom seems more."""
        mean, deviation = _moments(self.ordered)
        return mean - deviation / math.sqrt(len(self.ordered))

    def limit(self, floor: float) -> float:
        if floor not in self._limits:
            self._limits[floor] = self._limit(floor)
        return self._limits[floor]

    def _limit(self, floor: float) -> float:
        # Up to one window in fourteen is set aside as a storm, if it lies well beyond the limit that the others give.
        calm = len(self.ordered) - (len(self.ordered) + 7) // 14
        kept = max(calm, bisect_right(self.ordered, _STORM * (self._reach(calm) + floor / 2)))
        return self._reach(bisect_right(self.ordered, self.ordered[kept - 1])) + floor / 2

    def _reach(self, count: int) -> float:
        """How far the smallest `count` of them show that it goes."""
        if count not in self._reaches:
            # Unusually calm windows say nothing about how rough others get, so they must not widen the spread.
            low = len(self.ordered) // 6
            mean, deviation = _moments([self.ordered[low]] * low + self.ordered[low:count])
            # A spread taken from few windows is often too small, so the margin widens as they get fewer.
            self._reaches[count] = mean + _DEVIATIONS * (1 + 4 / (count - 1)) * deviation
        return self._reaches[count]


def _moments(values: Sequence[float]) -> tuple[float, float]:
    """The mean and the standard deviation. For so few values, numpy's calls cost more than the sums."""
    mean = sum(values) / len(values)
    return mean, math.dist(values, [mean] * len(values)) / math.sqrt(len(values) - 1)

"""A signal is one way in which a column can change."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from driftgauge.verdicts.noise import deviations, share_test
from driftgauge.verdicts.report import Finding, FindingKind


@dataclass(slots=True)
class Signal:
    """`size` is how large the change is, from 0 up. It matters above `floor`, plus any `error` from shrinking.

    The test and the words are functions, since most signals are too small to need either.
    """

    name: str
    size: float
    floor: float
    test: Callable[[], float]
    words: Callable[[], tuple[FindingKind, str]]
    error: float = 0.0
    # The size at which every row is affected.
    most: float = math.inf

    def limit(self, alpha: float, usual: float) -> float:
        """The size above which the change matters, is unusual, and is beyond sampling noise."""
        limit = max(self.floor + self.error, usual)
        if self.size <= limit:
            return limit
        # Noise is in proportion to size: it is as many times smaller as the test has deviations to spare.
        return max(limit, self.size * deviations(alpha) / max(deviations(self.test()), 1e-9))

    def finding(self, limit: float) -> Finding:
        kind, message = self.words()
        return Finding(kind=kind, message=message, value=self.size, limit=limit)


@cache
def unmoved(name: str) -> Signal:
    """The signal where there is nothing to measure."""
    return Signal(name, 0.0, math.inf, lambda: 1.0, lambda: ("distribution", ""))


@dataclass(slots=True)
class Shares:
    """How many rows have some property on each side, and out of how many."""

    before_count: float
    before_total: float
    after_count: float
    after_total: float

    @property
    def before(self) -> float:
        return self.before_count / self.before_total

    @property
    def after(self) -> float:
        return self.after_count / self.after_total

    @property
    def gain(self) -> float:
        return max(0.0, self.after - self.before)

    @property
    def effect(self) -> float:
        """Cohen's h, which weighs a change of share as a shift in standard deviations."""
        return 2 * abs(math.asin(math.sqrt(self.after)) - math.asin(math.sqrt(self.before)))

    def test(self) -> float:
        return share_test(self.before_count, self.before_total, self.after_count, self.after_total)

    def __str__(self) -> str:
        return f"{'rose' if self.after > self.before else 'fell'} from {percent(self.before)} to {percent(self.after)}"


def percent(share: float) -> str:
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def number(value: float, figures: int = 4) -> str:
    """Whole numbers in full, and others to about this many figures."""
    if abs(value) < 1e15 and (value == round(value) or abs(value) >= 10 ** (figures - 1)):
        return f"{value + 0.0:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"
    return f"{value:.{figures}g}"


def numbers(*values: float) -> list[str]:
    """With as many figures as it takes to show how they differ, as latitudes need."""
    gap = min((high - low for low, high in pairwise(sorted(set(values)))), default=math.inf)
    figures = next((count for count in range(4, 17) if gap * 10 ** (count - 2) >= min(map(abs, values))), 17)
    return [number(value, figures) for value in values]

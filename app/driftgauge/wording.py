"""Values and counts as they are written in messages."""

import math
from collections.abc import Mapping
from itertools import pairwise

SegmentLabels = Mapping[str, str | None]


def quoted(text: str, longest: int = 60) -> str:
    """A user's text, safe inside a one-line message: short, in quotes, with control characters escaped."""
    return repr(text if len(text) <= longest else text[: longest - 1] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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


def segment_in_words(segment: SegmentLabels) -> str:
    return " and ".join(
        f"{quoted(name)} is {'null' if label is None else quoted(label)}" for name, label in segment.items()
    )

"""A few figures that say where each column stands in one window. They depend on no baseline, so any two compare."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from driftgauge.profiles import LabelSummary, NumericSummary, Summary
from driftgauge.profiles.hashed_labels import FEWEST_QUOTED, checksums, checksums_in
from driftgauge.profiles.kinds.numeric import GRID
from driftgauge.wording import numbers, percent, quoted

# Each level by its key, which is "what:column". They are stored as JSON.
Levels = dict[str, float]
# A skewed column often keeps one end very still while its middle wanders. The outer 2.5% are left out.
BANDS = {"middle": slice(8, 32), "low": slice(1, 8), "high": slice(32, 39)}
_BANDS_IN_WORDS = {"middle": "the middle values", "low": "the lowest fifth", "high": "the highest fifth"}
LABEL = "label"
# A label with a smaller share has no level of its own, and counts as having this one.
_SMALLEST_SHARE = 0.03


class Level(NamedTuple):
    """`what` is a band, "nulls", a label's checksum, or "count", the number of values behind those."""

    what: str
    column: str

    @classmethod
    def of(cls, key: str) -> "Level":
        return cls(*key.split(":", 1))

    @property
    def key(self) -> str:
        return f"{self.what}:{self.column}"

    @property
    def is_label(self) -> bool:
        return self.what.isdigit()

    @property
    def kind(self) -> str:
        """As `what`, but the same for all labels."""
        return LABEL if self.what.isdigit() else self.what

    def figures_in(self, windows: Iterable[Levels]) -> list[float]:
        """NaN where a window has none. A label that has no level, in a column that has, was rare."""
        key, count = self.key, Level("count", self.column).key
        missing = _RARE_LABEL if self.is_label else math.nan
        return [window.get(key, missing if count in window else math.nan) for window in windows]

    def in_words(self, before: float, after: float, labels: list[str | None] | None) -> str:
        """`labels` are those of the column that may be quoted."""
        if self.what in BANDS:
            return "the mean of {} went from {} to {}".format(_BANDS_IN_WORDS[self.what], *numbers(before, after))
        names = list(filter(None, labels or ()))
        named = dict(zip(map(str, checksums(names)), map(quoted, names), strict=True))
        subject = named.get(self.what, "one label") if self.is_label else "nulls"
        shares = (percent(math.sin(min(max(angle, 0), math.pi) / 2) ** 2) for angle in (before, after))
        return "the share of {} went from {} to {}".format(subject, *shares)


def _angle(share: float) -> float:
    """On this scale the difference of two shares is Cohen's h."""
    return round(2 * math.asin(math.sqrt(share)), 4)


_RARE_LABEL = _angle(_SMALLEST_SHARE)


def levels_of(summary: Summary, min_rows: int) -> Levels:
    if summary.rows < min_rows:
        return {}
    levels = {
        f"nulls:{name}": _angle(one.nulls / summary.rows) if one.nulls else 0.0 for name, one in summary.columns.items()
    }
    filled = [(name, column) for name, column in summary.columns.items() if column.count >= min_rows]
    for name, labels in filled:
        if isinstance(labels, LabelSummary):
            levels[f"count:{name}"] = labels.count
            common = labels.counts >= max(FEWEST_QUOTED, math.ceil(_SMALLEST_SHARE * labels.count))
            own = checksums_in(labels.vocabulary.keys[common]).tolist(), labels.counts[common].tolist()
            for checksum, count in zip(*own, strict=True):
                levels[f"{checksum}:{name}"] = _angle(count / labels.count)
    # Figures near the largest float would overflow in the tests.
    numeric = {
        name: one for name, one in filled if isinstance(one, NumericSummary) and abs(one.mean) + one.variance < 1e100
    }
    grids = np.array([column.grid for column in numeric.values()]).reshape(-1, len(GRID))
    means = [(grids[:, band].sum(axis=1) / (band.stop - band.start)).tolist() for band in BANDS.values()]
    for (name, column), *bands in zip(numeric.items(), *means, strict=True):
        digits = 3 - math.floor(math.log10(math.sqrt(column.variance) or abs(column.mean) / 1e4 or 1))
        for band, level in zip(BANDS, bands, strict=True):
            levels[f"{band}:{name}"] = round(level, digits)
        levels[f"count:{name}"] = column.count
    return levels


def without_columns(levels: Levels, names: Collection[str]) -> Levels:
    return {key: level for key, level in levels.items() if Level.of(key).column not in names}

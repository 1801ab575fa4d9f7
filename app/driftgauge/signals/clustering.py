"""The sampled rows of both sides of a text or embedding column, put into clusters of rows that are alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from driftgauge.estimators import CannotServe, Pair, Tuning
from driftgauge.estimators.cells import Cells
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Floats
from driftgauge.report import FindingKind, Histogram
from driftgauge.signals.neighbours import Neighbours, dense
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import percent

_MOST_CLUSTERS = 16
_ROWS_PER_CLUSTER = 20
_ROUNDS = 6
_FEWEST_NEIGHBOURED = 10
# More rows of one side than this many times the other's add time, and next to no evidence.
_MOST_UNEVEN = 8
# Neighbourhoods blur a change to about a third of its square, so this is a shift of about 0.24.
_MIX_FLOOR = 0.02
# A column's other signals seldom come near their floors by chance, and these two mostly rise together. So each
# takes the false-alarm rate of this many of the column's six tests.
_TESTS_SHARED = 3
# A change is sized where this share of the reference lies. A smaller region holds fewer new rows, but is noisier.
_USUAL_REGIONS = (0.5, 0.7, 0.9, 0.98)
# A cause with a lower p-value than this is plain.
_PLAIN = 1e-4
# A change of share from none to 1.6%, or from 50% to 62%.
SHARE_FLOOR = 0.25


@dataclass(slots=True)
class ClusterCells(Cells):
    """They count sampled rows. Names and charts are worked out only for a report."""

    names: Callable[[], list[str]]
    charts: Callable[[], dict[str, Any]]

    def details(self, binning: str) -> dict[str, Any]:
        return {}

    def in_words(self, cell: int) -> str:
        return self.names()[cell]

    def histogram(self) -> Histogram:
        counts = {"reference": self.reference.tolist(), "current": self.current.tolist()}
        return Histogram(labels=[*self.names()], **counts, **self.charts())


class ClusteredPair(Pair):
    clustering: "Clustering"

    def __init__(self, reference: Any, current: Any, tuning: Tuning) -> None:
        self.reference, self.current, self.tuning = reference, current, tuning

    @classmethod
    def row_scores(cls, reference: ColumnSummary, current: ColumnSummary) -> tuple[Floats, Floats] | None:
        return (
            cls(reference, current, Tuning()).clustering.row_scores()
            if reference.scorable and current.scorable
            else None
        )

    @property
    def counts(self) -> tuple[int, int]:
        return int(self.cells.reference.sum()), int(self.cells.current.sum())

    @property
    def numbers(self) -> NoReturn:
        raise CannotServe("it needs one number in each cell")


class Change(NamedTuple):
    """What best describes a change, the share of current rows that it touches, and the rows that show it most."""

    kind: Literal["everything", "new", "mix"]
    share: float
    gained: np.ndarray
    lost: np.ndarray


class Clustering:
    """Every array has the reference's sampled rows, and then the current side's.

    Rows with the same one of `keys` are copies. `odd` has, by name, the rows that get a cell apart, and `points` gives
    the rows in some places as vectors of unit length, with how odd each is. Only the rows that are `placed` have one.
    """

    def __init__(
        self,
        is_current: np.ndarray,
        keys: Counts,
        placed: np.ndarray,
        odd: dict[str, np.ndarray],
        points: Callable[[Counts], tuple[Any, Floats]],
    ) -> None:
        self.is_current, self.keys, self.placed = is_current, keys, placed
        # One row of either side stands for its copies, which are no further evidence of a subject.
        shuffled = np.random.default_rng(len(keys)).permutation(placed.nonzero()[0])
        _, firsts, copies = np.unique(keys[shuffled], return_index=True, return_inverse=True)
        self.distinct = shuffled[np.sort(firsts)]
        self.standing_for = np.zeros(len(keys), np.int64)
        self.standing_for[shuffled] = firsts.argsort().argsort()[copies]
        nothing: tuple[Any, Floats] = np.zeros((0, 1), np.float32), np.zeros(0)
        self.points, self._oddness = points(self.distinct) if len(firsts) else nothing
        count = max(2, min(_MOST_CLUSTERS, min(self.totals(placed)) // _ROWS_PER_CLUSTER))
        self.centres, self.clusters = _clusters(self.points, count)
        cells = np.full(len(keys), -1)
        cells[shuffled] = self.clusters[self.standing_for[shuffled]]
        for place, rows in reversed(list(enumerate(odd.values(), count))):
            cells[rows] = place
        self._count, self._odd, self._cells = count, list(odd), cells

    def totals(self, rows: np.ndarray) -> tuple[int, int]:
        after = int(np.count_nonzero(rows & self.is_current))
        return int(np.count_nonzero(rows)) - after, after

    def shares(self, rows: np.ndarray, among: np.ndarray) -> Shares:
        (before, after), totals = self.totals(rows & among), self.totals(among)
        return Shares(before, max(1, totals[0]), after, max(1, totals[1]))

    @cached_property
    def counts(self) -> np.ndarray:
        """Each side's rows in every cell."""
        size, celled = self._count + len(self._odd), self._cells >= 0
        sides = ~self.is_current, self.is_current
        return np.array([np.bincount(self._cells[celled & side], minlength=size) for side in sides])

    def cells(self, cluster_names: Callable[[int], list[str]], charts: Callable[[], dict[str, Any]]) -> ClusterCells:
        """`cluster_names` is given the number of clusters."""
        used = np.flatnonzero(self.counts.sum(axis=0)).tolist()

        def names() -> list[str]:
            every = [*cluster_names(self._count), *self._odd]
            return [every[cell] for cell in used]

        return ClusterCells(self.counts[0, used], self.counts[1, used], names, charts)

    @cached_property
    def _compared(self) -> Counts:
        """The places among `distinct` of the rows that are in the graph."""
        sides = [(self.is_current[self.distinct] == side).nonzero()[0] for side in (False, True)]
        fewest = min(map(len, sides))
        # Every so many, since the first rows are the anchors and must hold both sides in proportion.
        thinned = [side[:: math.ceil(len(side) / (_MOST_UNEVEN * fewest))] for side in sides] if fewest else []
        return np.sort(np.concatenate(thinned)) if fewest >= _FEWEST_NEIGHBOURED else np.empty(0, np.int64)

    @cached_property
    def neighbours(self) -> Neighbours | None:
        if not len(self._compared):
            return None
        rows = self._compared
        return Neighbours(self.points[rows], self._oddness[rows], self.is_current[self.distinct[rows]])

    def spread_out(self, values: Floats) -> Floats:
        """For every row, the value of the row that stands for it in the graph, or NaN."""
        own = np.full(len(self.distinct), np.nan)
        own[self._compared] = values
        return np.where(self.placed, own[self.standing_for], np.nan)

    def change(self, graph: Neighbours) -> Change:
        leaning = self.spread_out(graph.leaning)
        known = ~np.isnan(leaning)
        before, after = leaning[known & ~self.is_current], leaning[known & self.is_current]
        # Rows that are added leave every other kind of row rarer by their share.
        regions = (self.shares(leaning <= edge, known) for edge in np.quantile(before, _USUAL_REGIONS))
        usual = min(regions, key=_highest_ratio)
        share = max(0.01, 1 - usual.after / usual.before)
        gained = known & (leaning >= np.quantile(after, 1 - share))
        core = self.shares(leaning >= np.quantile(after, 1 - share / 2), known)
        kind: Any = "everything" if share > 0.95 else "new" if core.after > 6 * core.before else "mix"
        return Change(kind, share, gained, known & (leaning <= np.quantile(before, 0.3)))

    def row_scores(self) -> tuple[Floats, Floats]:
        """How much each sampled row looks like the current side, going by the other rows in its cell and near it."""
        totals, sides = self.counts.sum(axis=1, keepdims=True), np.array([~self.is_current, self.is_current])
        before, after = (self.counts[:, self._cells] - sides) / totals + 0.5 / totals.min()
        scores = np.where(self._cells >= 0, after / (before + after), np.nan)
        if self.neighbours:
            near = self.spread_out(self.neighbours.leaning)
            scores = np.where((self._cells < self._count) & ~np.isnan(near), (scores + near) / 2, scores)
        return scores[~self.is_current], scores[self.is_current]

    def repeated(self, among: np.ndarray, words: Callable[[int, Shares], str]) -> Signal:
        """The one cell whose share has grown most. `words` is given one of its rows."""
        _, firsts, places = np.unique(self.keys[self.placed], return_index=True, return_inverse=True)
        before, after = (np.bincount(places, side[self.placed]) for side in (~self.is_current, self.is_current))
        if after.max(initial=0) < 3:
            return unmoved("repeated")
        totals = self.totals(among)
        at = int(gains(before / totals[0], after / totals[1]).argmax())
        shares, rivals = Shares(before[at], totals[0], after[at], totals[1]), int((before + after >= after[at]).sum())
        row, size = int(self.placed.nonzero()[0][firsts[at]]), shares.effect if shares.gain and after[at] > 2 else 0.0
        return Signal(
            "repeated", size, SHARE_FLOOR, lambda: shares.test() * rivals, lambda: ("repeated", words(row, shares))
        )


def _highest_ratio(shares: Shares) -> float:
    """Of the current share to the reference's, allowing for sampling noise."""
    variance = shares.before * (1 - shares.before) * (1 / shares.before_total + 1 / shares.after_total)
    return (shares.after + 2 * math.sqrt(variance)) / shares.before


def graph_signals(graph: Neighbours, words: Callable[[], tuple[FindingKind, str]]) -> list[Signal]:
    return [
        Signal("novelty", graph.novelty.size, _MIX_FLOOR, lambda: graph.novelty_test() / _TESTS_SHARED, words),
        Signal("mix", graph.mix.size, _MIX_FLOOR, lambda: graph.mix_test() / _TESTS_SHARED, words),
    ]


def causes_first(causes: list[Signal], effects: list[Signal]) -> list[Signal]:
    """A fault such as one repeated cell also moves the sizes and the subject. Those are then minor."""
    if any(cause.size > cause.floor and cause.test() < _PLAIN for cause in causes):
        effects = [replace(effect, minor=True) for effect in effects]
    return [*causes, *effects]


def gains(before: Floats, after: Floats) -> Floats:
    """Cohen's h, with its sign."""
    return 2 * (np.arcsin(np.sqrt(after.clip(0, 1))) - np.arcsin(np.sqrt(before.clip(0, 1))))  # type: ignore[no-any-return]


def about(share: float) -> str:
    """A share that is only estimated."""
    return percent(max(0.01, round(share, 2)))


def up_from(shares: Shares) -> str:
    return f", up from {percent(shares.before)}" if shares.before >= 0.001 else ""


def _clusters(points: Any, count: int) -> tuple[np.ndarray, Counts]:
    """Spherical k-means, from the first rows. It is blind to the sides, so a test of their counts in it is fair."""
    centres = dense(points[:count])
    clusters = np.zeros(points.shape[0], np.int64)
    for _ in range(_ROUNDS if len(clusters) else 0):
        clusters = (points @ centres.T).argmax(axis=1)
        centres = unit_rows((points.T @ np.eye(count, dtype=np.float32)[clusters]).T)
    return centres, clusters


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-12)[:, None]  # type: ignore[no-any-return]

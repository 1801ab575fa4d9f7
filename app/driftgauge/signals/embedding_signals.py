"""Signals about a column of vectors: their sizes, and where they point."""

from typing import Any

import numpy as np

from driftgauge.estimators import Tuning
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.kinds.embedding import EmbeddingSummary, copies_in
from driftgauge.profiles.kinds.sampled_rows import stacked
from driftgauge.report import FindingKind
from driftgauge.signals.clustering import (
    SHARE_FLOOR,
    Change,
    ClusteredPair,
    Clustering,
    about,
    causes_first,
    graph_signals,
    unit_rows,
    up_from,
)
from driftgauge.signals.fill_signals import bad_share_signal, unparsable_in_words, unusable_signal
from driftgauge.signals.neighbours import Neighbours
from driftgauge.signals.signal import Shares, Signal
from driftgauge.signals.sizes import SLACK, size_signal
from driftgauge.wording import counted, percent

_MAPPED_ROWS = 300
# Outliers are looked for above these ranks of distance from the other rows.
_TAILS = (0.98, 0.95, 0.88, 0.7)


class EmbeddingPair(ClusteredPair):
    reference: EmbeddingSummary
    current: EmbeddingSummary

    def __init__(self, reference: EmbeddingSummary, current: EmbeddingSummary, tuning: Tuning) -> None:
        super().__init__(reference, current, tuning)
        self._sample = stacked([reference.sample, current.sample])
        norms = np.concatenate([reference.norms.sample, current.norms.sample])
        dimensions = np.concatenate([reference.dimensions.sample, current.dimensions.sample])
        is_current = np.arange(len(norms)) >= len(reference.sample)
        least, most = reference.norms.quantiles([0.002, 0.998])
        self.vectors = dimensions >= 0
        odd = {
            "vectors of another dimension": self.vectors & (dimensions != reference.dimension),
            "vectors with NaN": self.vectors & np.isnan(norms),
            "zero vectors": norms == 0,
            "vectors with a low norm": norms < least / SLACK,
            "vectors with a high norm": norms > most * SLACK,
        }
        keys = copies_in([reference, current])
        self.clustering = Clustering(
            is_current, keys, (norms > 0) & (dimensions == reference.dimension), odd, self._points
        )
        self.cells = self.clustering.cells(lambda count: [f"cluster {at + 1}" for at in range(count)], self._charts)

    def _points(self, rows: Counts) -> tuple[np.ndarray, Floats]:
        """Seen from their centre, since many models put all their vectors into a narrow cone.

        They are whitened halfway, so that a few strong directions do not decide alone which rows are near. How odd
        each is, is its squared Mahalanobis distance.
        """
        points = self._sample[rows].astype(np.float32)
        points -= points.mean(axis=0)
        variances, axes = np.linalg.eigh(points.T @ points)
        points, variances = points @ axes, variances + variances.mean() / 20 + 1e-12
        return unit_rows(points * variances**-0.25), points**2 @ (1 / variances)

    def _charts(self) -> dict[str, Any]:
        """The map is the plane that best shows the clusters, and above all those whose shares have changed."""
        clustering = self.clustering
        if not len(clustering.distinct):
            return {}
        before, after = (side[: len(clustering.centres)] / max(1, side.sum()) for side in clustering.counts)
        centres = clustering.centres * np.sqrt(np.abs(after - before) + (before + after) / 20 + 1e-6)[:, None]
        axes = np.linalg.svd(centres, full_matrices=False)[2][:2]
        # The sign of an axis is arbitrary, and differs between machines.
        axes *= np.sign(axes.sum(axis=1, keepdims=True))
        plane = np.pad(clustering.points @ axes.T, ((0, 0), (0, 2 - len(axes))))
        sides = clustering.placed & ~clustering.is_current, clustering.placed & clustering.is_current
        shown = (clustering.standing_for[side][:: -(-side.sum() // _MAPPED_ROWS) or 1] for side in sides)
        return {"points": [np.round(100 * plane[rows]).astype(int).tolist() for rows in shown]}


def bad_vector_signals(reference: EmbeddingSummary, current: EmbeddingSummary) -> list[Signal]:
    def shares(before: float, after: float) -> Shares:
        return Shares(before, reference.rows, after, current.rows)

    words = shares(reference.norms.unparsable, current.norms.unparsable)
    broken = shares(reference.norms.infinities, current.norms.infinities)
    # An empty list has the norm 0 too, but is told as a dimension.
    zeros = shares(*(max(0, side.zeros - side.dimensions.gamma_sums[0]) for side in (reference, current)))
    signals = [
        bad_share_signal("type", words, lambda: unparsable_in_words(current.norms, "vector")),
        unusable_signal("infinities", broken, lambda: f"Vectors that hold a NaN, a null or an infinity {broken}"),
        bad_share_signal("zero_vectors", zeros, lambda: f"Vectors that are all zeros {zeros}"),
    ]
    if reference.count:
        usual = reference.dimension
        others = shares(
            *(side.count - int(side.most_between(usual, usual)) for side in (reference.dimensions, current.dimensions))
        )
        signals.append(unusable_signal("dimension", others, lambda: _dimension_in_words(usual, current, others)))
    return signals


def bad_vectors_in_words(column: EmbeddingSummary) -> str:
    """They are told even when they are too few to be drift."""
    told, lengths = [unparsable_in_words(column.norms, "vector")], column.dimensions
    if column.norms.infinities:
        told.append(f"It has {counted(column.norms.infinities, 'vector')} with a NaN, a null or an infinity")
    if len(lengths.values) > 1:
        others = counted(lengths.count - int(lengths.ties.max()), "list")
        told.append(f"It has {others} of another length than {column.dimension:,}")
    return ". ".join(filter(None, told))


def _dimension_in_words(usual: int, current: EmbeddingSummary, others: Shares) -> str:
    found = current.dimensions
    counts = np.where(found.values == usual, 0, found.ties)
    new = int(found.values[counts.argmax()])
    if counts.max() == found.count:
        return f"The dimension changed from {usual:,} to {new:,}"
    such_as = "" if np.count_nonzero(counts) == 1 else "other lengths, such as "
    return f"{percent(others.after)} of rows have {such_as}{counted(new, 'dimension')}, not {usual:,}"


def embedding_signals(pair: EmbeddingPair) -> list[Signal]:
    def repeated(row: int, shares: Shares) -> str:
        return f"{about(shares.after)} of rows are now one and the same vector{up_from(shares)}"

    clustering, graph = pair.clustering, pair.clustering.neighbours
    # Bad vectors move the score too, so they are also words for it.
    causes = [*bad_vector_signals(pair.reference, pair.current), clustering.repeated(pair.vectors, repeated)]
    effects = [size_signal("norm", pair.reference.norms, pair.current.norms, "vectors with a norm {} {}")]
    if graph:
        tails = _tails(graph)
        far = max(tails, key=lambda shares: shares.effect if shares.gain else 0)

        def words() -> tuple[FindingKind, str]:
            return _change_in_words(clustering.change(graph), tails)

        size = far.effect if far.gain else 0.0
        effects += [Signal("outliers", size, SHARE_FLOOR, lambda: far.test() * len(tails), words)]
        effects += graph_signals(graph, words)
    return causes_first(causes, effects)


def _tails(graph: Neighbours) -> list[Shares]:
    """Each side's rows among those that are furthest from all others."""
    before, after = graph.remoteness[~graph.is_current], graph.remoteness[graph.is_current]
    return [Shares(int((before > edge).sum()), len(before), int((after > edge).sum()), len(after)) for edge in _TAILS]


def _change_in_words(change: Change, tails: list[Shares]) -> tuple[FindingKind, str]:
    outlying = max(shares.gain / max(0.5, 1 - shares.before) for shares in tails)
    if change.kind == "everything":
        return "new_space", "The whole space has moved, as with a new embedding model: nearly all rows are elsewhere"
    # A new cluster may be thinly filled too, but its rows are near each other.
    if change.kind == "new" and change.share > outlying / 2:
        return "new_cluster", f"A new cluster holds about {about(change.share)} of rows"
    if outlying > change.share / 2:
        return "outliers", f"About {about(outlying)} of rows are outliers, far from all other vectors"
    return "cluster_mix", f"The mix has changed: about {about(change.share)} of rows have moved between clusters"

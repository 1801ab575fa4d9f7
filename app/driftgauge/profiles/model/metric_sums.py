"""Sums over the labelled rows, from which every metric follows. They add up when profiles merge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.kinds.numeric import NumericSummary, summarise_numbers
from driftgauge.profiles.model.outcomes import Outcomes, scored_classes
from driftgauge.profiles.model.roles import Roles
from driftgauge.profiles.model.stable_hashes import is_word
from driftgauge.profiles.stored_fields import MOST_ROWS, as_count, fields_of, require

MOST_CLASSES = 1000
CALIBRATION_BINS = 10
# scikit-learn clips probabilities at this, so that one wrong certainty does not make the log loss infinite.
LEAST_PROBABILITY = float(np.finfo(float).eps)
# One probability is of one of two classes. Room is left for a few that are misspelt.
_MOST_CLASSES_OF_ONE_SCORE = 10
_BIN_EDGES = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
# The rows; the log loss and the Brier score, each with its square; and for each bin its rows, confidence and hits.
_LOSS_SUMS = 5 + 3 * CALIBRATION_BINS
# The rows; and the error, its size, its square and its fourth power.
_ERROR_SUMS = 5
# Far above what any table gives, and low enough for profiles to add up.
_LARGEST_SUM = 1e270
# A class, and whether it is taken to be the one that the probability is of.
Key = tuple[float, bool]
EVERY_CLASS: Key = (0.0, True)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """For each class, in order: the rows that have it, that were predicted to, and both."""

    classes: Floats
    actual: Counts
    predicted: Counts
    right: Counts

    @classmethod
    def added(cls, classes: Floats, counts: Sequence[np.ndarray]) -> Self | None:
        """None if these cannot be classes: they are fractions, or too many."""
        if (classes != np.floor(classes)).any():
            return None
        distinct = np.unique(classes)
        if len(distinct) > MOST_CLASSES:
            return None
        places = distinct.searchsorted(classes)
        return cls(distinct, *(np.bincount(places, own, len(distinct)).astype(np.int64) for own in counts))

    @classmethod
    def of(cls, rows: Outcomes) -> Self | None:
        is_target = np.arange(2 * len(rows)) < len(rows)
        right = np.append(rows.targets == rows.predicted, np.zeros(len(rows), bool))
        return cls.added(np.append(rows.targets, rows.predicted), [is_target, ~is_target, right])

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.classes, self.actual, self.predicted, self.right]

    @property
    def are_disjoint(self) -> bool:
        """Whether the targets have several classes, and none of those is ever predicted."""
        return bool((self.actual > 0).sum() > 1 and not self.predicted[self.actual > 0].any())


@dataclass(frozen=True, eq=False)
class MetricSums:
    """Of `rows` predictions, `labelled` have a target. What the task is may not show in one batch, so all are served.

    With one probability, `losses` has each class's rows both as positives and as negatives, and `scores` has their
    probabilities. With one for each class, `losses` has `EVERY_CLASS`, and `scores` has each class's probability
    among its own rows and among the others.
    """

    rows: int
    labelled: int
    errors: Floats
    counts: ClassCounts | None
    losses: dict[Key, Floats]
    scores: dict[Key, NumericSummary]
    # The metrics that have been worked out, by task, since a reference is asked for its own in every window.
    measured: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, outcomes: Outcomes, roles: Roles) -> Self:
        rows = outcomes[outcomes.is_labelled]
        counts, errors = ClassCounts.of(rows), errors_of(rows)
        errors = errors[~np.isnan(errors)]
        squares = errors * errors
        sums = np.array([len(errors), errors.sum(), np.abs(errors).sum(), squares.sum(), (squares * squares).sum()])
        scored = rows[~np.isnan(rows.scores).any(axis=1)]
        losses: dict[Key, Floats] = {}
        scores: dict[Key, Floats] = {}
        if len(roles.scored) > 1:
            classes = scored_classes(roles)
            truth = scored.targets[:, None] == classes
            losses[EVERY_CLASS] = _losses_of_classes(scored.scores, truth)
            for code, own, is_own in zip(classes.tolist(), scored.scores.T, truth.T, strict=True):
                scores |= {(code, True): own[is_own], (code, False): own[~is_own]}
        elif roles.scored and counts and len(counts.classes) <= _MOST_CLASSES_OF_ONE_SCORE:
            for code in counts.classes[counts.actual > 0].tolist():
                own = scores[code, True] = scored.scores[scored.targets == code, 0]
                for positive, given in ((True, own), (False, 1 - own)):
                    losses[code, positive] = _loss_sums(given, (1 - given) ** 2, own, np.full(len(own), positive))
        summaries = {key: summarise_numbers(own[None].copy())[0] for key, own in scores.items() if len(own)}
        return cls(int(np.count_nonzero(~np.isnan(outcomes.predicted))), len(rows), sums, counts, losses, summaries)

    @classmethod
    def merge(cls, parts: Sequence["MetricSums"], roles: Roles) -> Self:
        counted = [part.counts.arrays for part in parts if part.counts]
        counts = None
        if len(counted) == len(parts):
            classes, *own = map(np.concatenate, zip(*counted, strict=True))
            counts = ClassCounts.added(classes, own)
        kept = len(roles.scored) > 1 or (counts and len(counts.classes) <= _MOST_CLASSES_OF_ONE_SCORE)
        scored = parts if kept else ()
        return cls(
            sum(part.rows for part in parts),
            sum(part.labelled for part in parts),
            np.sum([part.errors for part in parts], axis=0),
            counts,
            {key: np.sum(own, axis=0) for key, own in _by_key([part.losses for part in scored]).items()},
            {key: NumericSummary.merge(own) for key, own in _by_key([part.scores for part in scored]).items()},
        )

    @property
    def scored(self) -> int:
        """The labelled rows that have a probability of their class."""
        return sum(own.count for (_, is_own), own in self.scores.items() if is_own)

    def shrink(self, points: int) -> Self:
        return replace(self, scores={key: own.shrink(points) for key, own in self.scores.items()})

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        arrays += [self.errors, *(self.counts.arrays if self.counts else ()), *self.losses.values()]
        return {
            "rows": self.rows,
            "labelled": self.labelled,
            "counted": self.counts is not None,
            "losses": list(self.losses),
            "scores": [(*key, own.encode(arrays)) for key, own in self.scores.items()],
        }

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray]) -> Self:
        rows, labelled, counted, losses, scores = fields_of(fields, "rows", "labelled", "counted", "losses", "scores")
        require(as_count(labelled) <= as_count(rows), "more rows are labelled than there are")

        def sums(size: int, signed: int | None = None) -> Floats:
            own = next(arrays)
            sound = own.dtype == float and len(own) == size and (abs(own) < _LARGEST_SUM).all() and own[0] <= labelled
            require(sound and set(np.flatnonzero(own < 0)) <= {signed}, "a model's sums are wrong")
            return own

        errors, counts = sums(_ERROR_SUMS, signed=1), None
        if counted:
            classes, *own = (next(arrays) for _ in range(4))
            require(
                all(
                    one.dtype == np.int64 and 0 <= one.min(initial=0) <= one.max(initial=0) <= MOST_ROWS for one in own
                ),
                "a count is out of range",
            )
            counts = ClassCounts.added(classes.astype(float), own) if np.isfinite(classes).all() else None
            sound = counts and counts.actual.sum() == counts.predicted.sum() == labelled
            require(
                counts and sound and (counts.right <= np.minimum(counts.actual, counts.predicted)).all(),
                "classes do not add up",
            )
        losses = {(float(code), bool(own)): sums(_LOSS_SUMS) for code, own in losses}
        scores = {(float(code), bool(own)): NumericSummary.decode(one, arrays, 0) for code, own, one in scores}
        require(all(0 < one.count <= labelled for one in scores.values()), "a model's scores do not add up")
        return cls(rows, labelled, errors, counts, losses, scores)


def errors_of(rows: Outcomes) -> Floats:
    """How far each prediction is above its target. NaN unless both are numbers."""
    return np.where(is_word(rows.predicted) | is_word(rows.targets), np.nan, rows.predicted - rows.targets)


def calibration_bins(confidence: Floats) -> Counts:
    return _BIN_EDGES.searchsorted(confidence)


def _losses_of_classes(scores: Floats, truth: np.ndarray) -> Floats:
    """Calibration is that of the likeliest class."""
    likeliest = np.arange(len(scores)), scores.argmax(axis=1)
    # A class that has no column was given no chance.
    brier = ((scores - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)
    return _loss_sums((scores * truth).sum(axis=1), brier, scores[likeliest], truth[likeliest])


def _loss_sums(given: Floats, brier: Floats, confidence: Floats, hits: np.ndarray) -> Floats:
    """`given` is the probability that the model gave to what came true."""
    surprise, bins = -np.log(given.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)), calibration_bins(confidence)
    totals = [len(given), surprise.sum(), (surprise * surprise).sum(), brier.sum(), (brier * brier).sum()]
    return np.concatenate([totals, *(np.bincount(bins, own, CALIBRATION_BINS) for own in (None, confidence, hits))])


def _by_key(parts: Sequence[Mapping[Key, T]]) -> dict[Key, list[T]]:
    grouped = defaultdict(list)
    for part in parts:
        for key, own in part.items():
            grouped[key].append(own)
    return grouped

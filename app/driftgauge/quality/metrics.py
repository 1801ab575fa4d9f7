"""The metrics, measured from a profile's sums. They are defined as in scikit-learn."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.profiles.model.metric_sums import EVERY_CLASS, ClassCounts, MetricSums, errors_of
from driftgauge.profiles.model.outcomes import Outcomes
from driftgauge.profiles.model.roles import Roles
from driftgauge.quality.tasks import Task
from driftgauge.report import MetricName
from driftgauge.wording import number, percent


class Metric(NamedTuple):
    """`best` is what a perfect model scores. A model that gains in the metric `unless` has not got worse in this."""

    title: str
    best: float
    is_share: bool = False
    unless: MetricName | None = None

    @property
    def in_text(self) -> str:
        return self.title if self.title.isupper() or self.title.startswith("Brier") else self.title.lower()

    def loss(self, value: float) -> float:
        return abs(value - self.best)

    def in_words(self, value: float) -> str:
        return percent(value) if self.is_share else f"{value:.3f}" if self.best else number(value, 3)


METRICS: dict[MetricName, Metric] = {
    "accuracy": Metric("Accuracy", 1, is_share=True),
    "precision": Metric("Precision", 1, is_share=True, unless="f1"),
    "recall": Metric("Recall", 1, is_share=True, unless="f1"),
    "f1": Metric("F1", 1),
    "roc_auc": Metric("ROC AUC", 1),
    "log_loss": Metric("Log loss", 0),
    "brier": Metric("Brier score", 0),
    "calibration_error": Metric("Calibration error", 0, unless="log_loss"),
    "mae": Metric("MAE", 0),
    "rmse": Metric("RMSE", 0),
    "bias": Metric("Bias", 0, unless="rmse"),
}


class Figure(NamedTuple):
    """A metric's value, and the variance that chance gives it."""

    value: float
    variance: float


Figures = dict[MetricName, Figure]
_Found = Iterator[tuple[MetricName, Figure]]


def metrics_of(task: Task, roles: Roles) -> list[MetricName]:
    names = list(METRICS)
    return names[8:] if task.kind == "regression" else names[: 8 if roles.scored else 4]


def measure(sums: MetricSums, task: Task) -> Figures:
    """Without the metrics that are undefined, such as ROC AUC on one class."""
    if task.kind == "regression":
        return dict(_of_errors(sums.errors))
    if not (sums.counts and sums.labelled):
        return {}
    key = task.positive if task.kind == "binary" else task.kind
    if key not in sums.measured:
        sums.measured[key] = [*_of_counts(sums.counts, task), *_of_scores(sums, task), *_of_losses(sums, task)]
    return dict(sums.measured[key])


def at_the_mix_of(reference: ClassCounts, counts: ClassCounts, task: Task) -> Figures:
    """Precision, recall and F1 as they would be if each class were as common as in the reference.

    A class that gets rarer is predicted less precisely by the very same model.
    """
    shared, before, after = np.intersect1d(reference.classes, counts.classes, return_indices=True)
    actual, rows, usual_rows = reference.actual[before], counts.actual.sum(), reference.actual.sum()
    # A class that these rows lack is found as often as it was.
    right = np.where(
        counts.actual[after],
        counts.right[after] * actual / np.maximum(1, counts.actual[after]),
        reference.right[before],
    )
    mistaken = (
        (counts.predicted - counts.right)[after] * (usual_rows - actual) / np.maximum(1, rows - counts.actual[after])
    )
    kept = actual + mistaken > 0
    found = dict(_of_counts(ClassCounts(shared[kept], actual[kept], (right + mistaken)[kept], right[kept]), task))
    return {name: figure for name, figure in found.items() if name != "accuracy"}


def row_losses(rows: Outcomes, task: Task) -> Floats:
    """The size of each row's error, or 1 for a wrong class. NaN where there is no label."""
    if task.kind == "regression":
        return np.abs(errors_of(rows))
    return np.where(rows.is_labelled, rows.predicted != rows.targets, np.nan)


def _mean(rows: float, total: float, squares: float) -> Figure:
    return Figure(total / rows, max(0.0, squares / rows - (total / rows) ** 2) / rows)


def _of_errors(errors: Floats) -> _Found:
    rows, total, sizes, squares, fourths = errors.tolist()
    if rows:
        mse = _mean(rows, squares, fourths)
        yield "mae", _mean(rows, sizes, squares)
        yield "rmse", Figure(math.sqrt(mse.value), mse.variance / (4 * mse.value) if mse.value else 0.0)
        yield "bias", _mean(rows, total, squares)


def _of_counts(counts: ClassCounts, task: Task) -> _Found:
    """Of the positive class, or the mean over the classes that occur."""
    yield "accuracy", _mean_share(counts.right.sum(keepdims=True), counts.actual.sum(keepdims=True))
    chosen = counts.classes == task.positive if task.kind == "binary" else slice(None)
    right, actual, predicted = counts.right[chosen], counts.actual[chosen], counts.predicted[chosen]
    if predicted.any():
        yield "precision", _mean_share(right, predicted)
    if actual.any():
        yield "recall", _mean_share(right, actual)
    if len(right):
        # F1 is 2J / (1 + J), where J is the share that is right among the rows that are or were called the class.
        either = actual + predicted - right
        variances = _share_variances(right, either) * 4 / (1 + right / either) ** 4
        yield "f1", Figure(float((2 * right / (actual + predicted)).mean()), float(variances.mean()) / len(right))


def _mean_share(hits: np.ndarray, rows: np.ndarray) -> Figure:
    return Figure(float((hits / np.maximum(1e-9, rows)).mean()), float(_share_variances(hits, rows).mean()) / len(rows))


def _share_variances(hits: np.ndarray, rows: np.ndarray) -> Floats:
    """With one more of each outcome, since a few rows that all agree are no proof that all would."""
    share = (hits + 1) / (rows + 2)
    return share * (1 - share) / np.maximum(1, rows)  # type: ignore[no-any-return]


def _of_scores(sums: MetricSums, task: Task) -> _Found:
    """Each class against the rest, and then the mean."""
    if task.kind == "binary":
        others = [own for (code, _), own in sums.scores.items() if code != task.positive]
        sides = [(sums.scores.get((task.positive, True)), NumericSummary.merge(others) if others else None)]
    else:
        sides = [(own, sums.scores.get((code, False))) for (code, is_own), own in sums.scores.items() if is_own]
    if areas := [_area(positives, negatives) for positives, negatives in sides if positives and negatives]:
        value, variance = np.mean(areas, axis=0).tolist()
        yield "roc_auc", Figure(value, variance / len(areas))


def _area(positives: NumericSummary, negatives: NumericSummary) -> Figure:
    """The chance that a positive outranks a negative, with the variance of DeLong et al. (1988)."""

    def outranked(own: NumericSummary, other: NumericSummary) -> Figure:
        shares = (other.below(own.values) + other.at_most(own.values)) / (2 * other.count)
        rows = np.diff(own.ranks)
        mean = _mean(own.count, float((rows * shares).sum()), float((rows * shares**2).sum()))
        return Figure(mean.value, max(mean.variance, 0.25 / own.count**2))

    above, below = outranked(positives, negatives), outranked(negatives, positives)
    return Figure(above.value, above.variance + below.variance)


def _of_losses(sums: MetricSums, task: Task) -> _Found:
    wanted = (
        [(code, code == task.positive) for code, own in sums.losses if own] if task.kind == "binary" else [EVERY_CLASS]
    )
    totals = np.sum([sums.losses[key] for key in wanted if key in sums.losses], axis=0)
    if totals.ndim and (rows := float(totals[0])):
        yield "log_loss", _mean(rows, *totals[1:3].tolist())
        yield "brier", _mean(rows, *totals[3:5].tolist())
        binned, confidence, hits = totals[5:].reshape(3, -1)
        # Chance adds to the gap in every bin, and none of it cancels.
        noise = float((binned * np.sqrt(_share_variances(hits, binned))).sum()) / rows
        yield "calibration_error", Figure(float(np.abs(hits - confidence).sum()) / rows, (noise / 2) ** 2)

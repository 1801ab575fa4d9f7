"""The verdict on one column."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from driftgauge.estimators import ESTIMATORS
from driftgauge.estimators.cells import Cells
from driftgauge.profiles import ColumnSummary
from driftgauge.report import ColumnReport, Finding, FindingKind, Side, Status
from driftgauge.signals.measuring import Measurement, Scored
from driftgauge.signals.noise import deviations, noise_shift
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.tables import ColumnType
from driftgauge.verdicts.standards import Standards

# The smallest change that matters, as a shift in standard deviations. It scores 0.1 with js.
SMALLEST_SHIFT = 0.24
SKIPPED_BECAUSE: dict[ColumnType, str] = {
    "identifier": "Not scored: its values are identifiers or a counter. Set its type in `columns` to score it.",
    "nested": "Not scored: it holds lists or records that are not vectors of one length, up to 4,096.",
    "date": "Not scored: it holds dates or times. Set its type in `columns` to score it.",
    "ignored": "Not scored: it is ignored, or its values were not kept.",
}

NEEDS_REFERENCE = (
    "Not scored: the reference kept no text or vectors of it, so it needs a new reference. Upload one, or if the "
    "baseline is made of earlier windows, wait for new ones."
)


def judge_column(
    name: str, kind: ColumnType, measured: Measurement, fill: list[Signal], standards: Standards
) -> ColumnReport:
    reference, current, options, scored = measured.reference, measured.current, measured.options, measured.scored
    fewest_rows, fewest_values = min(reference.rows, current.rows), min(reference.count, current.count)
    findings, notes, standards.values = [], [], current.count
    if fewest_rows >= options.min_rows and kind not in ("ignored", "empty") and reference.count:
        findings = _most_telling(standards.findings(fill))
    bad_cells = measured.bad_cells_in_words()
    if bad_cells and all(one.kind != "type" and one.message != bad_cells for one in findings):
        notes.append(f"{bad_cells}.")
    status: Status = "ok"
    if kind in SKIPPED_BECAUSE:
        status = "skipped"
        notes.append(SKIPPED_BECAUSE[kind])
    elif not reference.keeps_values and reference.count:
        status = "insufficient_data"
        notes.append(NEEDS_REFERENCE)
    elif not current.keeps_values and reference.count:
        status = "insufficient_data"
        notes.append("Not scored: its values were not kept, since it had another type when they were read.")
    elif fewest_values < options.min_rows:
        status = "insufficient_data"
        where = "reference" if reference.count == fewest_values else "current table"
        notes.append(f"The {where} has {fewest_values:,} values, and min_rows is {options.min_rows:,}.")
    elif not scored:
        status = "insufficient_data"
        notes.append("Not scored: it has so few values that the sample of rows holds none.")
    figures: dict[str, Any] = {}
    if scored:
        estimate, threshold = scored.estimate, None
        notes += estimate.notes
        if status == "ok":
            automatic, signals = options.threshold is None, scored.signals()
            threshold = _threshold(scored, signals, standards) if options.threshold is None else options.threshold
            # Where bad cells also move the values, one finding of each kind is enough.
            if of_values := _value_findings(scored, signals, threshold, automatic, standards):
                findings = list({finding.kind: finding for finding in (*findings, *of_values)}.values())
        figures = {
            "method": scored.method,
            "score": finite(estimate.score),
            "threshold": threshold,
            "p_value": scored.p_value,
            "details": estimate.details,
            "histogram": scored.pair.cells.histogram(),
        }
    return ColumnReport(
        column=name,
        type=kind,
        status="drifted" if findings else status,
        findings=findings,
        notes=notes,
        reference=side(reference),
        current=side(current),
        **figures,
    )


def may_matter(measured: Measurement, fill: list[Signal]) -> bool:
    """If not, no learned limit but the score's is looked at."""
    scored = measured.scored
    if any(signal.size > signal.floor for signal in (*fill, *(scored.signals() if scored else ()))):
        return True
    if not scored:
        return False
    return scored.estimate.score > ESTIMATORS[scored.method].score_of_shift(SMALLEST_SHIFT, scored.pair.tuning.base)


def raised_without_evidence(threshold: float, score: float, power: int, p_value: float, alpha: float) -> float:
    """The threshold, raised to the score's own noise level if a distribution-free test sees only noise.

    The noise of a score is known only roughly, and not at all for a fit to heavy tails. This keeps every method's
    false alarms within `alpha`.
    """
    if p_value <= alpha or not threshold < score < math.inf:
        return threshold
    return finite(score * (deviations(alpha) / max(deviations(p_value), 1.0)) ** power) or score


def side(column: ColumnSummary) -> Side:
    return Side(**column.figures())


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _threshold(scored: Scored, signals: list[Signal], standards: Standards) -> float:
    """The score above which a change matters, is beyond noise, and is beyond the column's usual variation."""
    pair, estimate, estimator = scored.pair, scored.estimate, ESTIMATORS[scored.method]
    before, after = pair.counts
    noise = noise_shift(estimate.freedom, standards.alpha, before, after / standards.copies)
    shrinking = 1.5 * (pair.reference.error + pair.current.error) * min(estimate.freedom, 25)
    threshold = floor = estimator.score_of_shift(SMALLEST_SHIFT, pair.tuning.base)
    if noise + shrinking > SMALLEST_SHIFT:
        threshold = estimator.score_of_shift(noise + shrinking, pair.tuning.base)
    threshold += deviations(standards.alpha) * estimate.standard_error
    if standards.history.windows:
        threshold = max(threshold, standards.usual(scored.reading, floor ** (1 / estimator.power)) ** estimator.power)
    if not estimate.score > threshold:
        return threshold
    evidence = standards.evidence(replace(unmoved("score"), test=lambda: scored.p_value, sameness="same_cell"))
    if evidence < deviations(standards.alpha):
        evidence = max([evidence, *map(standards.evidence, signals)])
    p_value = math.erfc(evidence / math.sqrt(2))
    return raised_without_evidence(threshold, estimate.score, estimator.power, p_value, standards.alpha)


def _value_findings(
    scored: Scored, signals: list[Signal], threshold: float, automatic: bool, standards: Standards
) -> list[Finding]:
    """With an explicit threshold the score alone decides, and the signals only put the change into words."""
    score = scored.estimate.score
    findings = standards.findings(signals) if automatic else []
    if score > threshold and not findings:
        described = standards.findings(signals, learned=False) or [_cell_in_words(scored.pair.cells)]
        findings = [finding.model_copy(update={"value": finite(score), "limit": threshold}) for finding in described]
    return _most_telling(findings)


def _most_telling(findings: list[Finding]) -> list[Finding]:
    """A cause comes before, and in place of, the changes that it brings with it."""
    if len(findings) < 2:
        return findings
    by_kind: dict[FindingKind, Finding] = {}
    for finding in findings:
        by_kind.setdefault(finding.kind, finding)
    if "unit" in by_kind:
        return [by_kind["unit"]]
    if "off_grid" in by_kind:
        return [by_kind[kind] for kind in ("shift", "spread", "off_grid") if kind in by_kind]
    causes = [finding for finding in by_kind.values() if finding.kind not in ("shift", "spread", "label_share")]
    if [cause.kind for cause in causes] == ["out_of_range"] and "shift" in by_kind:
        # Far values move the mean rank by at most half their share. Any more is a shift of the rest.
        shift, far = by_kind["shift"], causes[0]
        if (shift.value or 0) - (far.value or 0) / 2 > (shift.limit or 0):
            return [shift, far]
    return causes or list(by_kind.values())


def _cell_in_words(cells: Cells) -> Finding:
    totals = cells.reference.sum(), cells.current.sum()
    index = int(np.abs(np.sqrt(cells.current / totals[1]) - np.sqrt(cells.reference / totals[0])).argmax())
    shares = Shares(cells.reference[index], totals[0], cells.current[index], totals[1])
    message = f"The distribution has changed: the share of {cells.in_words(index)} {shares}"
    return Finding(kind="distribution", message=message)

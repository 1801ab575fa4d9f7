"""The verdict on the joint score."""

import math

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate
from driftgauge.options import Options
from driftgauge.report import Finding, JointReport
from driftgauge.signals.joint_score import JOINT_KEY, JOINT_METHOD
from driftgauge.signals.noise import noise_shift
from driftgauge.verdicts.column_verdict import SMALLEST_SHIFT, finite, raised_without_evidence
from driftgauge.verdicts.history import History


def judge_joint(
    names: list[str], estimate: Estimate | CannotServe, options: Options, alpha: float, history: History, p_value: float
) -> JointReport:
    """`p_value` is the strongest distribution-free evidence that these columns, or their dependence, changed."""
    report = JointReport(method=JOINT_METHOD, columns=names, status="insufficient_data")
    if isinstance(estimate, CannotServe):
        report.notes = [f"Not scored: {estimate}."]
        return report
    report.score, report.details, report.notes = finite(estimate.score), estimate.details, list(estimate.notes)
    sizes = estimate.details["complete_rows"]
    if min(sizes) < options.min_rows:
        report.notes.append(f"One side has {min(sizes):,} complete rows, and min_rows is {options.min_rows:,}.")
        return report
    threshold = options.joint_threshold
    if threshold is None:
        if math.isinf(estimate.score) and p_value > alpha:
            report.notes.append("With this few rows, that may be chance.")
            return report
        shift = max(SMALLEST_SHIFT * math.sqrt(len(names)), noise_shift(estimate.freedom, alpha, *sizes))
        score_of = ESTIMATORS["kl_normal"].score_of_shift
        usual = history.limit(JOINT_KEY, math.sqrt(score_of(SMALLEST_SHIFT, options.base)))
        threshold = max(score_of(shift, options.base), usual**2)
        threshold = raised_without_evidence(threshold, estimate.score, 2, p_value, alpha)
    report.threshold, report.status = threshold, "drifted" if estimate.score > threshold else "ok"
    if estimate.score > threshold:
        message = estimate.notes[0].removesuffix(".") if estimate.notes else (
            f"The joint distribution has changed: {JOINT_METHOD} is {estimate.score:.3g}, above {threshold:.3g}"
        )  # fmt: skip
        report.findings = [Finding(kind="distribution", message=message, value=report.score, limit=threshold)]
    return report

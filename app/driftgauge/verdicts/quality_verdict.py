"""The verdict on a model: whether it got worse, by its labels or by an estimate."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from driftgauge.options import Options
from driftgauge.profiles import Part, Profile, Summary
from driftgauge.profiles.segments import is_pool
from driftgauge.quality.forecasts import Forecast, within_range
from driftgauge.quality.label_bias import NEARLY_ALL, labels_are_fair
from driftgauge.quality.learned import learned_from
from driftgauge.quality.metrics import METRICS, Figure, Figures, metrics_of
from driftgauge.quality.tasks import Task, task_of
from driftgauge.report import Finding, MetricName, MetricReport, QualityReport, QualityWindow, Report, Status
from driftgauge.signals.noise import deviations
from driftgauge.signals.quality_signals import Performance, gap_test
from driftgauge.signals.readings import WHOLE_TABLE, segment_name
from driftgauge.verdicts.error_slices import where_errors_grew
from driftgauge.verdicts.history import History
from driftgauge.verdicts.impact_verdict import with_impacts
from driftgauge.verdicts.quality_notes import notes_on
from driftgauge.verdicts.standards import Standards

# The chance that sampling noise raises a finding in one metric of the whole table.
_ALPHA = 0.0005
_INTERVAL = deviations(0.05)
# These are means over the rows, so some rows alone can show that the whole is worse.
_MEANS: tuple[MetricName, ...] = ("accuracy", "log_loss", "brier", "mae")
MOST_CHARTED = 120
_NO_ROWS = Summary(0, {}, 0)


def with_quality(
    report: Report, reference: Profile | None, current: Profile, options: Options, history: History
) -> Report:
    """The report with its `quality`, that of its segments, and each column's `impact`.

    If it has a `quality` already its impacts stay, and so do its estimates once the features are no longer stored.
    """
    if options.model is None:
        return report
    roles, earlier = options.model.roles, report.quality
    sides = [side.under(roles) if side else None for side in (reference, current)]
    before, after = (side.whole if side else _NO_ROWS for side in sides)
    model = before.model if before.model and before.model.rows else after.model
    if model is None:
        notes = ["These rows were stored before `model` was set. Send them again."]
        quality = QualityReport(task=options.model.task, status="insufficient_data", labelled=0, notes=notes)
        return report.model_copy(update={"quality": quality})
    with np.errstate(all="ignore"):
        task = task_of(model, options.model.task)
        expired = earlier and not after.columns
        forecast = (
            _as_forecast(earlier)
            if earlier and expired
            else learned_from(before, task).forecast(after, options.min_rows)
        )
        judge = _Judge(task, options, history)
        quality, fair = judge.whole(before, after, forecast)
        segments = []
        for segment in report.segments:
            part = Part(None, tuple(segment.segment.values()))
            was, now = (side.parts.get(part, _NO_ROWS) if side else _NO_ROWS for side in sides)
            if now.model and not is_pool(part.segment):
                standards = Standards(_ALPHA / len(report.segments), history, segment_name(part.segment), "")
                segment = segment.with_quality(judge.segment(was, now, standards, quality.labelled if fair else 1.0))
            segments.append(segment)
        report = report.model_copy(update={"quality": quality, "segments": segments})
        report = report if earlier else with_impacts(report, options.model, learned_from(before, task))
    return report.with_findings(report.findings)


def with_windows(report: Report, reference: Profile, current: Profile, options: Options, history: History) -> Report:
    """With the model's figures in each window of `current`. They describe it, and do not change its verdict."""
    if not (report.quality and options.model and reference.whole.model and current.windows()):
        return report
    task, zone = task_of(reference.whole.model, options.model.task), ZoneInfo(options.timezone)
    judge, windows = _Judge(task, options.model_copy(update={"causes": "none"}), history), []
    for start, window in list(current.windows().items())[-MOST_CHARTED:]:
        with np.errstate(all="ignore"):
            forecast = learned_from(reference.whole, task).forecast(window, options.min_rows)
            quality, _ = judge.whole(reference.whole, window, forecast)
        windows.append(QualityWindow(start=start.astimezone(zone), labelled=quality.labelled, metrics=quality.metrics))
    return report.model_copy(update={"quality": report.quality.model_copy(update={"windows": windows})})


@dataclass(frozen=True)
class _Judge:
    task: Task
    options: Options
    history: History

    def whole(self, reference: Summary, current: Summary, forecast: Forecast | None) -> tuple[QualityReport, bool]:
        """Also returns whether its labels stand for all its rows."""
        performance = Performance.of(reference, current, self.task, self.options)
        fair = self._is_enough(performance, NEARLY_ALL)
        if not fair and self._least is None and reference.model and current.model and performance.after:
            expected = forecast.losses if forecast else None
            fair = labels_are_fair(reference.model.sample, current.model.sample, self.task, expected)
        standards = Standards(_ALPHA, self.history, WHOLE_TABLE, "")
        quality = self._judged(performance, forecast.figures if forecast else {}, standards, fair)
        quality.notes = notes_on(quality, performance, current.rows, self.options, fair=fair)
        worse = any(finding.kind == "quality" for finding in quality.findings)
        if worse and self.options.causes != "none":
            quality.cause = where_errors_grew(reference, current, self.task)
        return quality, fair

    def segment(self, reference: Summary, current: Summary, standards: Standards, fair_share: float) -> QualityReport:
        performance = Performance.of(reference, current, self.task, self.options)
        return self._judged(performance, {}, standards, self._is_enough(performance, NEARLY_ALL * fair_share))

    @property
    def _least(self) -> float | None:
        return self.options.model.min_labelled if self.options.model else None

    def _is_enough(self, performance: Performance, share: float) -> bool:
        return performance.labelled >= (share if self._least is None else self._least)

    def _judged(self, performance: Performance, estimates: Figures, standards: Standards, fair: bool) -> QualityReport:
        measurable = (fair or _is_worse_anyway(performance)) and performance.is_judgeable
        signals = {signal.name: signal for signal in performance.measured()} if measurable else {}
        worse = {name: found for name, signal in signals.items() if (found := standards.findings([signal]))}
        # Labels that show the model to be well overrule an estimate.
        feared = {
            signal.name: found
            for signal in (performance.estimated(estimates) if worse or not signals else ())
            if (found := standards.findings([signal]))
        }
        assert self.options.model
        metrics = []
        for name in metrics_of(self.task, self.options.model.roles):
            status: Status = "ok" if name in signals else "insufficient_data"
            status = "drifted" if name in (worse if name in signals else feared) else status
            metrics.append(_metric_report(name, status, performance, estimates.get(name), standards))
        findings = [found[0] for found in (*worse.values(), *feared.values())]
        return QualityReport(
            task=self.task.kind,
            status="drifted" if findings else "ok" if signals else "insufficient_data",
            labelled=performance.labelled,
            approximate=bool(performance.current and performance.current.approximate),
            metrics=metrics,
            findings=findings + (_parted(performance, estimates, worse) if signals and fair else []),
        )


def _is_worse_anyway(performance: Performance) -> bool:
    """Whether the model has got worse even if it is exactly right in every row that has no label yet."""
    return any(
        METRICS[name].loss(performance.after[name].value) * performance.labelled
        > METRICS[name].loss(performance.before[name].value) + performance.floor(name)
        for name in _MEANS
        if name in performance.before and name in performance.after
    )


def _metric_report(
    name: MetricName, status: Status, performance: Performance, estimate: Figure | None, standards: Standards
) -> MetricReport:
    before, after = performance.before.get(name), performance.after.get(name)
    report = MetricReport(metric=name, status=status, reference=before and before.value, measured=after and after.value)
    if before:
        metric, floor = METRICS[name], performance.floor(name)
        noise = deviations(standards.alpha) * math.sqrt(performance.variance(name)) if after else 0.0
        loss = metric.loss(before.value) + max(floor, noise, standards.usual(name, floor, performance.most(name)))
        loss += performance.owed_to_the_mix(name) if after else 0.0
        # No figure counts while a gain in another metric makes up for it.
        if not (status == "ok" and after and metric.loss(after.value) > loss):
            report.limit = within_range(name, metric.best - loss if metric.best else loss)
    if estimate:
        margin = _INTERVAL * math.sqrt(estimate.variance)
        report.estimated = estimate.value
        report.low, report.high = (within_range(name, estimate.value + side) for side in (-margin, margin))
    return report


def _parted(performance: Performance, estimates: Figures, worse: Collection[str]) -> list[Finding]:
    """An estimate cannot see a change in the relation of inputs to target, so that is what a gap shows."""
    for name, estimate in estimates.items():
        if worse and name not in worse:
            continue
        measured = performance.after.get(name)
        if (
            measured
            and name in performance.before
            and (gap := abs(measured.value - estimate.value)) > performance.floor(name)
        ):
            variance = estimate.variance + measured.variance * (1 - performance.labelled)
            if gap_test(gap, variance) < _ALPHA:
                metric = METRICS[name]
                message = (
                    f"The relation of the inputs to the target has changed: {metric.in_text} was estimated at "
                    f"{metric.in_words(estimate.value)} from the inputs, "
                    f"and measured at {metric.in_words(measured.value)}"
                )
                return [Finding(kind="relation", message=message, value=gap)]
    return []


def _as_forecast(earlier: QualityReport) -> Forecast:
    figures = {
        one.metric: Figure(one.estimated, (max(one.high - one.estimated, one.estimated - one.low) / _INTERVAL) ** 2)
        for one in earlier.metrics
        if one.estimated is not None and one.low is not None and one.high is not None
    }
    return Forecast(figures, None)

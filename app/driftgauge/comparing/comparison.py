"""compare(): two tables or profiles in, a report out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from driftgauge.comparing.profiling import Opened, cut_options, habits_of, open_source, profile_of, reference_profile
from driftgauge.errors import InputError
from driftgauge.options import Options, validated
from driftgauge.profiles import Profile, Summary
from driftgauge.rendering.displayed import DisplayedReport
from driftgauge.report import Report
from driftgauge.signals.table_survey import survey_tables
from driftgauge.sources.many_files import as_paths
from driftgauge.tables import NO_LIMITS, Limits, timestamp_columns
from driftgauge.verdicts import History, judge, learn
from driftgauge.verdicts.quality_verdict import MOST_CHARTED, with_windows
from driftgauge.verdicts.rule_verdict import judge_rules_alone, with_rules


def compare(reference: Any, current: Any, **options: Any) -> DisplayedReport:
    """Measure how far `current` has drifted from `reference`, and judge whether that matters.

    Each is a data frame, an array, a dict of columns, a list of records, a file, a folder, a glob or a `Profile`.
    With a `reference` of None, only the rules of `expect` and `expect_rows` are checked.
    The options are those of `driftgauge.options.Options`. Bad input raises `InputError`.
    """
    report, _ = compare_profiled(as_paths(reference), as_paths(current), validated(Options, options))
    return DisplayedReport.model_construct(**dict(report))


def compare_profiled(
    reference: Any, current: Any, options: Options, limits: Limits | None = None
) -> tuple[Report, list[Summary]]:
    """The report, and the summaries of both whole tables."""
    limits = limits or NO_LIMITS
    if reference is None and options.has_rules:
        return _check_rules(current, options, limits), []
    with _blaming("reference"):
        reference = open_source(reference, options, limits)
        if isinstance(reference, Profile):
            options = validated(Options, cut_options(reference) | options.model_dump(exclude_unset=True))
        expected, habits = reference_profile(reference, options, limits), habits_of(reference)
        del reference  # Two tables read from files need never be in memory at once.
    with _blaming("current"):
        current = open_source(current, options, limits, habits)
        if isinstance(current, Profile):
            expected.layout.check_same_cut(current.layout, ["segment_by"])
        layout = options.layout(expected.layout.types, expected.segments)
        observed = profile_of(current, layout, limits, newest_windows=_charted_windows(current, options))
    [surveyed] = survey_tables(expected, [observed], options)
    history = History.of(learn(expected, options, surveyed))
    report = judge(surveyed, options, history).report
    report = with_windows(report, expected, observed, options, history)
    return with_rules(report, observed, options, expected.rows), [expected.whole, observed.whole]


def _charted_windows(current: Opened, options: Options) -> int:
    """Only a model is followed from window to window, and only if the current rows have their times."""
    if not (options.model and options.window and options.timestamp) or isinstance(current, Profile):
        return 0
    return MOST_CHARTED if set(timestamp_columns(options.timestamp)) <= set(current.habits.columns) else 0


def _check_rules(current: Any, options: Options, limits: Limits) -> Report:
    with _blaming("current"):
        layout = options.layout(known_segments=())
        observed = profile_of(open_source(current, options, limits, shrunk=True), layout, limits, newest_windows=0)
    return judge_rules_alone(observed, options)


@contextmanager
def _blaming(side: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if error.field != side:
            error.args = (f"In the {side} table: {error}",)
        error.field = error.field or side
        raise

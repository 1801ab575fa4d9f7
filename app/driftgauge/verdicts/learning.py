"""Learning a reference's usual variation, by measuring each of its windows against the rest."""

from datetime import datetime
from itertools import filterfalse

import numpy as np

from driftgauge.options import Options
from driftgauge.profiles import Part, Profile, Segment, Summary
from driftgauge.profiles.segments import is_pool
from driftgauge.profiles.summary import SAMPLED_ROWS
from driftgauge.signals.levels import Levels, levels_of
from driftgauge.signals.readings import Readings, segment_name
from driftgauge.signals.survey import Sides, Wanted, surveys
from driftgauge.signals.table_survey import TableSurvey
from driftgauge.verdicts.absent_segments import share_reading
from driftgauge.verdicts.column_verdict import may_matter
from driftgauge.verdicts.dependence_verdict import may_have_changed
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.standards import is_common_new_label

# Windows are left out in this many interleaved groups. Seven would leave out a whole weekday at a time.
_FOLDS = 8
_POINTS = 512


def learn(reference: Profile, options: Options, judged: TableSurvey | None = None) -> list[Readings]:
    """If only one table is to be `judged`, limits that it comes nowhere near are not learned."""
    readings: dict[datetime, Readings] = {}
    types = reference.layout.types
    for segment in [None, *filterfalse(is_pool, reference.segments)]:
        windows = _judged_windows(reference, segment, options.min_rows)
        if len(windows) < FEWEST_WINDOWS:
            continue
        wanted = _near_a_limit(judged, segment) if judged else None
        starts, shrunk = list(windows), [summary.shrink(_POINTS, SAMPLED_ROWS) for summary in windows.values()]
        folds = range(min(_FOLDS, len(starts)))
        others = [[place for place in range(len(starts)) if place % _FOLDS != fold] for fold in folds]
        for fold, rest in zip(folds, Summary.merge_groups(shrunk, others, types), strict=True):
            left_out = starts[fold::_FOLDS]
            found = surveys([Sides(rest, windows[start], types, segment) for start in left_out], options, wanted)
            with np.errstate(all="ignore"):
                for start, survey in zip(left_out, found, strict=True):
                    readings.setdefault(start, {})[segment_name(segment)] = survey.readings(wanted)
    wholes = full_windows(reference.windows(), options.min_rows)
    for start in readings.keys() & wholes.keys():
        for segment in reference.segments:
            own = reference.parts.get(Part(start, segment))
            share = share_reading(own.rows if own else 0, wholes[start].rows)
            readings[start].setdefault(segment_name(segment), {}).update(share)
    return list(readings.values())


def _near_a_limit(judged: TableSurvey, segment: Segment | None) -> Wanted | None:
    """None if everything may count: diluted faults, copied rows and a new label are judged by all the columns."""
    survey = next((part for part in judged.parts if part.segment == segment), None)
    if survey is None:
        return Wanted(set(), dependence=False)
    with np.errstate(all="ignore"):
        if survey.scans or (survey.duplicates and survey.duplicates.size > survey.duplicates.floor):
            return None
        columns = {name for name, measured in survey.columns.items() if may_matter(measured, survey.fill(name))}
        scored = filter(None, (survey.columns[name].scored for name in columns))
        if any(is_common_new_label(signal) for one in scored for signal in one.signals()):
            return None
        return Wanted(columns, any(map(may_have_changed, survey.dependence)))


def reference_levels(reference: Profile, options: Options) -> dict[datetime, Levels]:
    windows = _judged_windows(reference, None, options.min_rows)
    return {start: levels_of(summary, options.min_rows) for start, summary in windows.items()}


def _judged_windows(reference: Profile, segment: Segment | None, min_rows: int) -> dict[datetime, Summary]:
    """Where most windows are too thin to judge, each is taken together with the next, as a monitor takes them."""
    windows = reference.windows(segment)
    full = full_windows(windows, min_rows)
    if segment is not None or 2 * len(full) >= len(windows):
        return full
    joined, waiting = {}, []
    for start, summary in windows.items():
        waiting.append(summary)
        if sum(one.rows for one in waiting) >= min_rows:
            joined[start], waiting = Summary.merge(waiting, reference.layout.types), []
    return joined


def full_windows(windows: dict[datetime, Summary], min_rows: int) -> dict[datetime, Summary]:
    """Without the scraps at a reference's ends, whose few rows would pass for wide variation."""
    sizes = [summary.rows for summary in windows.values()]
    least = min(sizes[1:-1] or sizes, default=0) / 2
    return {start: summary for start, summary in windows.items() if summary.rows >= max(min_rows, least)}

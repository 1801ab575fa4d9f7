"""Measuring several windows against their reference at once, before they are decided one by one."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from driftgauge.monitoring.checks.state import Due
from driftgauge.profiles import Profile
from driftgauge.signals.table_survey import TableSurvey, survey_tables

# Windows are taken ahead until there are this many, or they have this many columns, counting those of segments.
_MOST_WINDOWS, _MOST_COLUMNS = 32, 2000


def surveyed_ahead(run: Iterable[Due]) -> Iterator[tuple[Due, TableSurvey | None]]:
    """Each window with its survey, or with None if that depends on the windows before it or may not be needed."""
    for alike, dues in groupby(run, _measured_alike):
        if alike is None:
            yield from ((due, None) for due in dues)
            continue
        while batch := list(_next_batch(dues)):
            first = batch[0][0]
            reference = first.reference and first.reference.baseline().profile
            profiles = [profile for _, profile in batch if profile]
            found = iter(survey_tables(reference, profiles, first.options) if reference else ())
            yield from ((due, next(found, None) if profile else None) for due, profile in batch)


def _measured_alike(due: Due) -> tuple[int, int] | None:
    """The same for windows with one reference and one set of options. A thin one will be joined to the next."""
    if due.reference is None or due.earlier or due.rows < due.options.min_rows:
        return None
    return id(due.reference), id(due.options)


def _next_batch(dues: Iterator[Due]) -> Iterator[tuple[Due, Profile | None]]:
    columns = 0
    for count, due in enumerate(dues, 1):
        profile = due.profile() if due.profile else None
        yield due, profile
        columns += len(profile.parts) * len(profile.layout.types) if profile else 0
        if count == _MOST_WINDOWS or columns >= _MOST_COLUMNS:
            return

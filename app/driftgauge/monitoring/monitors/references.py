"""A monitor's reference versions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from driftgauge.comparing.profiling import habits_of, load, reference_profile
from driftgauge.errors import ConflictError, NotFoundError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.alerts import expecting, transitions
from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, courses_from_json
from driftgauge.monitoring.checks.checking import want_rescored
from driftgauge.monitoring.checks.deciding import Decision, decide
from driftgauge.monitoring.checks.recalling import state_before, stored_profile
from driftgauge.monitoring.checks.state import Due
from driftgauge.monitoring.checks.stored_references import WITH_ALL_DATA, as_fixed, baseline_of
from driftgauge.monitoring.checks.unwatched import unjudged_in
from driftgauge.monitoring.ingest.known_columns import learn_types
from driftgauge.monitoring.lookup import find_reference, no_reference, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions, changed_cut
from driftgauge.monitoring.paging import Span
from driftgauge.profiles import Profile
from driftgauge.store import Database
from driftgauge.store.compaction import erasing
from driftgauge.store.schema import Monitor, Reference, ReferencePart, Window
from driftgauge.tables import NO_LIMITS, Habits, Limits
from driftgauge.verdicts.learning import full_windows
from driftgauge.wording import quoted

TITLE_PATTERN = r"^[^\x00-\x1f]{1,200}$"
_COPIED = (
    "rows",
    "types",
    "window_rows",
    "profile",
    "windowed_profile",
    "history",
    "history_key",
    "inherited",
    "volumes",
)


class Naming(BaseModel):
    """A name for a reference version."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, pattern=TITLE_PATTERN, description="Such as the model that it belongs to.")


def put_reference(
    database: Database,
    name: str,
    table: Any,
    now: datetime,
    limits: Limits = NO_LIMITS,
    told: Habits | None = None,
    title: str | None = None,
    with_it: Callable[[Session, Monitor], None] | None = None,
) -> Reference:
    """Make `table` the newest reference version, and make the monitor if it is missing.

    `told` is what the file behind a profile showed to the client that read it. `with_it` commits with the reference.
    """
    seen, options, earlier = None, MonitorOptions(), Habits()
    with suppress(NotFoundError):
        seen = lookup.get_monitor(database, name)
        # The names keep their spelling, since the stored windows have it.
        options, earlier = options_of(seen), Habits.from_json(seen.file_habits).expecting(lookup.columns_of(seen))
    opened = load(table, options, limits, earlier)
    reference = new_reference(reference_profile(opened, options, limits), options)
    habits = (told or Habits()).overruled_by(habits_of(opened))
    return make_current(database, name, seen, reference, title, now, habits, with_it=with_it)


def restore_reference(database: Database, name: str, version: int, title: str | None, now: datetime) -> Reference:
    """Make a copy of an earlier version the newest one."""
    seen = lookup.get_monitor(database, name)
    earlier = read_whole(database, seen, version)
    reference = copy_of(earlier)
    reference.volumes_since = earlier.volumes_since or earlier.version
    return make_current(database, name, seen, reference, title or earlier.name, now)


def name_reference(database: Database, name: str, version: int, naming: Naming) -> Reference:
    with database.write() as session:
        monitor = lookup.find(session, name, lock=True)
        reference = find_reference(session, monitor, version)
        if reference is None:
            raise _no_version(monitor, version)
        reference.name = naming.name if naming.model_fields_set else reference.name
    return reference


def get_reference(database: Database, name: str) -> Reference:
    with database.read() as session:
        monitor = lookup.find(session, name)
        reference = find_reference(session, monitor, monitor.reference_version)
    if reference is None:
        raise NotFoundError(no_reference(monitor))
    return reference


def delete_reference(database: Database, name: str, version: int, now: datetime) -> None:
    with erasing(database, now) as session:
        monitor = lookup.find(session, name, lock=True)
        reference = find_reference(session, monitor, version)
        if reference is None:
            raise _no_version(monitor, version)
        if version == monitor.reference_version:
            raise ConflictError("That is the current reference. Send a new one first, or delete the monitor.")
        session.execute(delete(Reference).where(Reference.id == reference.id))
        lookup.mark_changed(monitor, now)


def new_reference(profile: Profile, options: MonitorOptions) -> Reference:
    profile = profile.shrink(coarse_windows=True)
    return Reference(
        rows=profile.rows,
        types=profile.layout.types,
        window_rows=[summary.rows for summary in full_windows(profile.windows(), options.min_rows).values()],
        volumes=[(start.timestamp(), rows) for start, rows in profile.volumes.items()],
        profile=profile.without_windows().to_bytes(),
        windowed_profile=profile.to_bytes() if profile.windows() else None,
        parts=[],
    )


def read_whole(database: Database, monitor: Monitor, version: int | None) -> Reference:
    with database.read() as session:
        reference = find_reference(session, monitor, version, *WITH_ALL_DATA)
    if reference is None:
        raise ConflictError(no_reference(monitor)) if version is None else _no_version(monitor, version)
    return reference


def copy_of(reference: Reference) -> Reference:
    parts = [ReferencePart(columns=part.columns, profile=part.profile) for part in reference.parts]
    return Reference(**{name: getattr(reference, name) for name in _COPIED}, parts=parts)


def make_current(
    database: Database,
    name: str,
    seen: Monitor | None,
    reference: Reference,
    title: str | None,
    now: datetime,
    habits: Habits | None = None,
    columns: Sequence[str] | None = None,
    with_it: Callable[[Session, Monitor], None] | None = None,
) -> Reference:
    """Store the next version. It resolves the open drift alerts, except those that the newest window still raises.

    Of those, one that an earlier version has just resolved fires again. It may differ only in `columns`, and then
    leaves the alerts of other columns alone.
    """
    options = options_of(seen) if seen else MonitorOptions()
    reference.version = ((seen and seen.reference_version) or 0) + 1
    newest = _newest_against(database, seen, reference) if seen and options.baseline == "reference" else None
    drifting = {course.key for course in newest.courses} if newest else set[AlertKey]()
    whole = Profile.from_bytes(reference.profile)

    def is_settled(key: AlertKey) -> bool:
        return key not in drifting and (columns is None or key.column in (None, *columns))

    with database.write() as session:
        monitor, _ = lookup.lock_or_create(session, name, now)
        if with_it:
            with_it(session, monitor)
        newly_ignored = any(options_of(monitor).ignores(one) and not options.ignores(one) for one in reference.types)
        overtaken = habits is None and seen and seen.reference_version != monitor.reference_version
        if changed_cut(options, options_of(monitor)) or newly_ignored or overtaken:
            raise ConflictError("The monitor was changed while the reference was being read. Send it again.")
        reference.monitor_id, reference.version = monitor.id, (monitor.reference_version or 0) + 1
        reference.name, reference.created_at = title, now
        session.add(reference)
        monitor.reference_version, monitor.types = reference.version, reference.types
        monitor.known_segments = whole.segments
        monitor.unjudged = unjudged_in(newest.report) if newest and newest.report else None
        learn_types(monitor, {}, whole.large_vocabularies)
        monitor.file_habits = Habits.from_json(monitor.file_habits).overruled_by(habits or Habits()).to_json()
        if options.baseline == "reference":
            transitions.overrule(session, monitor, is_settled, "reference_changed", now)
            expecting.end_lessons(session, monitor, columns)
        lookup.mark_changed(monitor, now)
        undone = newest and any(
            course.key in drifting and course.resolution == "reference_changed"
            for course in _courses_at(session, monitor, newest.due.start)
        )
    if newest and reference.version == 1 and options.has_rules:  # Its windows were checked for their rules alone.
        want_rescored(database, name, Span(), now)
    elif newest and undone:
        want_rescored(database, name, Span(since=newest.due.start, until=newest.due.end), now)
    return reference


def _newest_against(database: Database, monitor: Monitor, reference: Reference) -> Decision | None:
    """How the newest checked window would fare against `reference`. Nothing is stored."""
    options = options_of(monitor)
    checked = select(Window).where(Window.monitor_id == monitor.id, Window.closed, Window.profile.is_not(None))
    with database.read() as session:
        window = session.scalar(checked.order_by(Window.start.desc()).limit(1))
    profile = stored_profile(database, window.id) if window else None
    if window is None or window.end is None or profile is None:
        return None
    fixed = as_fixed(reference, cache(lambda: baseline_of(reference, options)))
    due = Due(window.start, window.end, profile.rows, options, fixed, lambda: profile)
    *_, decision = decide([due], replace(state_before(database, monitor, [window]), courses={}, lessons=()))
    return decision


def _courses_at(session: Session, monitor: Monitor, start: datetime) -> list[Course]:
    query = select(Window.courses).where(Window.monitor_id == monitor.id, Window.start == start)
    return courses_from_json(session.scalar(query))


def _no_version(monitor: Monitor, version: int) -> NotFoundError:
    return NotFoundError(
        f"Monitor {quoted(monitor.name)} has no reference version {version}. List them to see which exist."
    )

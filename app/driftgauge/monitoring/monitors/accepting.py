"""Accepting stored windows as the new normal, for every column or for some."""

import math
from collections.abc import Collection, Sequence
from datetime import datetime
from statistics import median

from pydantic import Field
from sqlalchemy import select

from driftgauge.comparing.profiling import LEARNED_WINDOWS, reference_profile
from driftgauge.errors import ConflictError, InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.checks import passes
from driftgauge.monitoring.checks.past.volumes import reference_calendar
from driftgauge.monitoring.checks.stored_references import Variation, variation_of, volumes_of
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.ingest.known_columns import layout_of
from driftgauge.monitoring.ingest.merging import merge_as
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.monitors.references import Naming, copy_of, make_current, new_reference, read_whole
from driftgauge.monitoring.paging import Span
from driftgauge.options import ColumnNames
from driftgauge.profiles import NumericSummary, Profile
from driftgauge.report import Report
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Reference, ReferencePart, Window
from driftgauge.wording import quoted

# Fewer windows than this show less of the usual variation than the reference that they follow did.
_FEWEST_TO_LEARN_FROM = 14


class Acceptance(Span, Naming):
    """The stored windows that start in a range, as the new normal."""

    columns: ColumnNames | None = Field(
        None, description="Accept only these columns. An empty list accepts only the row count. By default everything."
    )


def accept_windows(database: Database, name: str, wanted: Acceptance, now: datetime) -> Reference:
    with database.read() as session:
        monitor = lookup.find(session, name)
        options = options_of(monitor)
        within = (Window.monitor_id == monitor.id) & wanted.covering(Window.start, options.timezone) & (Window.rows > 0)
        chosen = session.scalars(select(Window).where(within).order_by(Window.start)).all()
        newest = session.scalar(
            select(Check.report).join_from(Window, Check).where(within).order_by(Window.start.desc()).limit(1)
        )
    for column in set(wanted.columns or ()) - set(lookup.columns_of(monitor)):
        raise InputError(f"The monitor has no column {quoted(column)}. See its `column_types`.", field="columns")
    profile = _merged(database, monitor, chosen)
    names = list(profile.layout.types) if wanted.columns is None else wanted.columns
    _refuse_changed_types(profile, Report.model_validate(newest) if newest else None, names)
    if wanted.columns is None and monitor.reference_version is None:
        return make_current(
            database, name, monitor, new_reference(reference_profile(profile, options), options), wanted.name, now
        )
    earlier = read_whole(database, monitor, monitor.reference_version)
    variation = _variation(profile, variation_of(earlier, options), names, options)
    if wanted.columns is None:
        reference = new_reference(reference_profile(profile, options), options)
    else:
        reference, variation = (
            _with_columns(earlier, profile, names),
            Variation.from_json(earlier.inherited).overlaid(variation),
        )
    reference.inherited = variation.to_json()
    if wanted.columns:
        reference.volumes_since = earlier.volumes_since or earlier.version
    else:
        reference.volumes = [(start.timestamp(), rows) for start, rows in _volumes(profile, earlier, options).items()]
    return make_current(database, name, monitor, reference, wanted.name, now, columns=wanted.columns)


def _merged(database: Database, monitor: Monitor, chosen: Sequence[Window]) -> Profile:
    merged: list[Profile] = []
    types, at_once = layout_of(monitor).types, passes.longest_run(monitor)
    learned = {window.start for window in chosen[-LEARNED_WINDOWS:]}
    for first in range(0, len(chosen), at_once):
        some = [window.id for window in chosen[first : first + at_once]]
        for start, profile in sorted(windows.whole_profiles(database, monitor, some).items()):
            dated = profile.as_window(start)
            dated = dated if start in learned else dated.without_windows()
            merged = [merge_as([*merged, dated], types).shrink(coarse_windows=True)]
    if not merged:
        raise InputError(
            "No window with a stored profile starts in that range. Widen `since` and `until`.", field="since"
        )
    return merged[0].under(layout_of(monitor).model)


def _refuse_changed_types(profile: Profile, newest: Report | None, names: Collection[str]) -> None:
    """Such a column was read as its old type, so its values were not kept, and nothing in it could drift again."""
    changed = {name for name, one in profile.whole.of_kind(NumericSummary).items() if one.unparsable > one.count}
    for column in newest.columns if newest else ():
        if any(finding.kind == "type" and (finding.value or 0) > 0.5 for finding in column.findings):
            changed.add(column.column)
    for name in sorted(changed.intersection(names)):
        raise ConflictError(
            f"Column {quoted(name)} has another type in these windows, which were read with its old one. Upload a new "
            "reference; or set its `type` in `columns`, send the windows again with replace=true, and accept those.",
            column=name,
        )


def _with_columns(earlier: Reference, profile: Profile, names: Sequence[str]) -> Reference:
    reference = copy_of(earlier)
    for part in reference.parts:
        part.columns = [name for name in part.columns if name not in names]
    accepted = profile.without_windows().without_columns(profile.layout.types.keys() - set(names))
    parts = [*reference.parts, ReferencePart(columns=list(names), profile=accepted.to_bytes())]
    reference.parts = [part for part in parts if part.columns]
    types = earlier.types | accepted.layout.types
    reference.types = {name: kind for name, kind in types.items() if name in accepted.layout.types or name not in names}
    return reference


def _variation(profile: Profile, earlier: Variation, names: Collection[str], options: MonitorOptions) -> Variation:
    """How these columns vary from window to window: as the accepted windows do or, if those are few, as before."""
    count = len(profile.windows())
    whole = set(names) >= profile.layout.types.keys()
    if count >= min(_FEWEST_TO_LEARN_FROM, earlier.windows):
        source, widening = Variation(0, {}) if whole else Variation.of(profile, options), 1.0
    else:
        # The accepted windows are themselves a little off the true normal, by as much as a mean of so few is.
        source, widening = earlier, math.sqrt(1 + 1 / count)
    sizes = {key: [widening * size for size in own] for key, own in source.sizes.items() if whole or key[1] in names}
    return Variation(source.windows, sizes)


def _volumes(profile: Profile, earlier: Reference, options: MonitorOptions) -> dict[datetime, float]:
    """A few windows give the new level of the row count. Its calendar stays that of the earlier reference."""
    before = volumes_of(earlier)
    calendar = reference_calendar(before, options) if options.window else None
    ratios = [rows / usual for start, rows in profile.volumes.items() if calendar and (usual := calendar.usual(start))]
    if not ratios or len(profile.volumes) >= len(before):
        return dict(profile.volumes)
    scale = median(ratios)
    return {start: rows * scale for start, rows in before.items()}

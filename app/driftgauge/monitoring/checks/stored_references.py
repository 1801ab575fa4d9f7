"""A stored reference version, as deciding sees it."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version as package_version
from typing import Any, NamedTuple

from sqlalchemy import case, select, update
from sqlalchemy.orm import defer, selectinload, undefer

from driftgauge.errors import ConflictError
from driftgauge.monitoring.checks.state import Baseline, FixedReference
from driftgauge.monitoring.lookup import find_reference, no_reference
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.options import Options
from driftgauge.profiles import Profile
from driftgauge.signals.levels import without_columns
from driftgauge.signals.readings import Key, by_key
from driftgauge.store import Database
from driftgauge.store.schema import Monitor, Reference, ReferencePart
from driftgauge.verdicts import History, learn
from driftgauge.verdicts.learning import reference_levels

_VERSION = package_version("driftgauge")
WITH_ALL_DATA = undefer("*"), selectinload(Reference.parts)


class Variation(NamedTuple):
    """The sizes that each reading had in so many `windows`."""

    windows: int
    sizes: dict[Key, list[float]]

    @classmethod
    def of(cls, profile: Profile, options: MonitorOptions) -> "Variation":
        learned = learn(profile, options)
        return cls(len(learned), by_key(learned))

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "Variation":
        values = stored["values"] if stored else []
        sizes = {(segment, column, reading): own for segment, column, reading, own in values}
        return cls(stored["windows"] if stored else 0, sizes)

    def to_json(self) -> dict[str, Any]:
        return {"windows": self.windows, "values": [[*key, own] for key, own in self.sizes.items()]}

    def overlaid(self, other: "Variation") -> "Variation":
        return Variation(max(self.windows, other.windows), self.sizes | other.sizes)


def reference_for(database: Database, monitor: Monitor, version: int | None, options: MonitorOptions) -> FixedReference:
    """That version or, if there is none, the current one."""
    with database.read() as session:
        loaded = undefer(Reference.volumes)
        row = find_reference(session, monitor, version, loaded) or find_reference(
            session, monitor, monitor.reference_version, loaded
        )
        if row is None:
            raise ConflictError(no_reference(monitor))
        return as_fixed(row, cache(lambda: _read_baseline(database, monitor, row.id, options)))


def as_fixed(row: Reference, baseline: Callable[[], Baseline]) -> FixedReference:
    return FixedReference(row.version, baseline, volumes_of(row), row.volumes_since or row.version)


def volumes_of(row: Reference) -> dict[datetime, float]:
    if row.volumes is None:
        return dict(Profile.from_bytes(row.windowed_profile).volumes) if row.windowed_profile else {}
    return {datetime.fromtimestamp(start, UTC): rows for start, rows in row.volumes}


def baseline_of(row: Reference, options: MonitorOptions) -> Baseline:
    profile = with_parts(Profile.from_bytes(row.profile), row.parts)
    windows, sizes = variation_of(row, options)
    # The windows say nothing of a column that has been accepted from others since.
    accepted = frozenset(name for part in row.parts for name in part.columns)
    stored = row.history.get("levels", []) if row.history else []
    levels = {datetime.fromtimestamp(start, UTC): without_columns(own, accepted) for start, own in stored}
    return Baseline(
        profile.retyped(options.layout().types), History(windows, sizes.get), levels=levels, accepted=accepted
    )


def with_parts(profile: Profile, parts: Iterable[ReferencePart]) -> Profile:
    for part in parts:
        profile = profile.with_columns_of(Profile.from_bytes(part.profile), part.columns)
    return profile


def variation_of(row: Reference, options: MonitorOptions) -> Variation:
    """What its windows show under these options is learned once, and kept on the row."""
    if row.history_key != (key := _history_key(options)) and row.windowed_profile:
        windowed = Profile.from_bytes(row.windowed_profile).retyped(options.layout().types)
        levels = [(start.timestamp(), own) for start, own in reference_levels(windowed, options).items()]
        row.history, row.history_key = Variation.of(windowed, options).to_json() | {"levels": levels}, key
    return Variation.from_json(row.history).overlaid(Variation.from_json(row.inherited))


def _history_key(options: MonitorOptions) -> str:
    scoring = options.model_dump_json(include=set(Options.model_fields))
    return hashlib.sha256(f"{_VERSION} {scoring}".encode()).hexdigest()


def _read_baseline(database: Database, monitor: Monitor, reference_id: int, options: MonitorOptions) -> Baseline:
    # Its windows are several times as large as the rest, and are wanted only to learn from.
    unlearned = case((Reference.history_key.is_distinct_from(_history_key(options)), Reference.windowed_profile))
    query = select(Reference, unlearned).options(*WITH_ALL_DATA, defer(Reference.windowed_profile))
    with database.read() as session:
        row, windowed = session.execute(query.where(Reference.id == reference_id)).first() or (None, None)
    if row is None:
        raise ConflictError(no_reference(monitor))
    row.windowed_profile = windowed
    key, baseline = row.history_key, baseline_of(row, options)
    if row.history_key != key:
        with database.write() as session:
            learned = {"history": row.history, "history_key": row.history_key}
            session.execute(update(Reference).where(Reference.id == row.id).values(learned))
    return baseline

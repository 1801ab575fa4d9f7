"""What lies behind a check or an alert: the profiles that were compared, and the messages that were sent."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import func, select

from driftgauge.estimators import CannotServe, Tuning
from driftgauge.estimators.joint import complete_rows, kl_gaussian
from driftgauge.monitoring.alert_rules import SegmentLabels
from driftgauge.monitoring.baselines import baseline_for
from driftgauge.monitoring.options import options_of
from driftgauge.profiles import Part, Profile, Summary
from driftgauge.profiles.numeric import Floats
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Channel, Check, Delivery, Notice, Reference, Window
from driftgauge.verdicts import Report
from driftgauge.verdicts.dependence import measure_dependence
from driftgauge.verdicts.report import worst_first

# Reading a larger profile would make a page wait.
_LARGEST_PROFILE = 2**25
_MOST_PAIRED = 12
_MOST_KEPT_ROWS = 600


class ChangedPair(NamedTuple):
    """Two columns, and each side's sampled rows of them."""

    names: Sequence[str]
    sides: list[Floats]

    def to_json(self) -> dict[str, Any]:
        thinned = [rows[:: -(-len(rows) // _MOST_KEPT_ROWS)].tolist() for rows in self.sides]
        return {"names": list(self.names), "sides": thinned}


def pair_of(database: Database, check: Check, report: Report) -> ChangedPair | None:
    """From a monitor's profiles, or from the few rows that a comparison keeps in place of its own."""
    if check.monitor:
        sides = summaries_of(database, check)
        return changed_pair(report, sides) if sides else None
    with database.read() as session:
        kept = session.scalar(select(Check.pair).where(Check.id == check.id))
    return ChangedPair(kept["names"], [np.array(rows) for rows in kept["sides"]]) if kept else None


def summaries_of(database: Database, check: Check, segment: SegmentLabels | None = None) -> list[Summary] | None:
    """The reference's and the window's, if both are still stored as they were compared."""
    if check.monitor is None:
        return None
    same_version = (Reference.monitor_id == check.monitor_id) & (Reference.version == check.reference_version)
    with database.read() as session:
        window = session.get(Window, check.window_id)
        stored, current = (
            session.scalar(select(profile).where(which, func.length(profile) <= _LARGEST_PROFILE))
            for profile, which in ((Reference.profile, same_version), (Window.profile, Window.id == check.window_id))
        )
    if window is None or current is None:
        return None
    reference = Profile.from_bytes(stored) if stored else None
    if check.reference_version is None and options_of(check.monitor).baseline != "reference":
        reference = baseline_for(database, check.monitor, window).profile
    profiles, rows = [reference, Profile.from_bytes(current)], check.report["rows"]
    if [profile and profile.rows for profile in profiles] != [rows["reference"], rows["current"]]:
        return None
    part = Part(None, None if segment is None else tuple(map(segment.get, check.options["segment_by"] or ())))
    summaries = [profile.parts[part] for profile in profiles if profile and part in profile.parts]
    return summaries if len(summaries) == 2 else None


def moved_together(report: Report) -> bool:
    """Whether there is joint or dependence drift."""
    return bool(_dependent(report) or (report.joint and report.joint.status == "drifted"))


def changed_pair(report: Report, sides: Sequence[Summary], column: str | None = None) -> ChangedPair | None:
    """The pair whose dependence changed most or, for joint drift alone, whose own joint score is highest.

    Given a `column`, it is one of the pair.
    """
    changes: dict[tuple[str, str], float] = {}
    if culprits := _dependent(report) if column is None else {column}:
        numeric = [column.column for column in report.columns if column.type == "numeric"]
        with np.errstate(all="ignore"):
            for block in measure_dependence(sides[0], sides[1], numeric):
                for name in culprits.intersection(block.names):
                    sizes = block.size[block.names.index(name)]
                    changes[block.names[sizes.argmax()], name] = sizes.max()
    elif report.joint:
        names = [column.column for column in worst_first(report.columns) if column.column in report.joint.columns]
        for pair in combinations(names[:_MOST_PAIRED], 2):
            before, after = (side.sample_of(list(pair)) for side in sides)
            with suppress(CannotServe), np.errstate(all="ignore"):
                changes[pair] = kl_gaussian(before, after, list(pair), Tuning()).score
    if not changes:
        return None
    pair = max(sorted(changes), key=changes.__getitem__)
    rows = [complete_rows(side.sample_of(list(pair))) for side in sides]
    return ChangedPair(pair, rows) if all(map(len, rows)) else None


def deliveries_about(database: Database, alert: Alert) -> Sequence[Any]:
    """Each `Delivery` that told of the alert, with its `channel` and the `change` that it told of."""
    query = select(Delivery, Channel.name.label("channel"), Notice.change).join_from(Notice, Delivery).join(Channel)
    with database.read() as session:
        return session.execute(query.where(Notice.alert_id == alert.id).order_by(Delivery.id.desc())).all()


def _dependent(report: Report) -> set[str]:
    return {column.column for column in report.columns if any(one.kind == "dependence" for one in column.findings)}

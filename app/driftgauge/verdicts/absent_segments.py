"""Segments that have no rows at all, however small a part of the table they were."""

from itertools import dropwhile

from driftgauge.profiles.segments import OTHER_SEGMENTS
from driftgauge.report import Finding, Rows, SegmentReport
from driftgauge.signals.readings import segment_name
from driftgauge.signals.signal import Shares
from driftgauge.verdicts.history import FEWEST_WINDOWS, History
from driftgauge.wording import percent, segment_in_words

# The column and the name of the reading that holds a segment's share of a window's rows.
_COLUMN, _READING = "", "share"
# The reading of an absence that was a finding. It shows what is usual only once the segment has come back.
_REPORTED = -1.0
_MOST_NAMED = 3


def share_reading(rows: int, total: int, *, reported: bool = False) -> dict[str, dict[str, float]]:
    return {_COLUMN: {_READING: _REPORTED if reported else rows / total}}


def absent_segments(
    segments: list[SegmentReport], rows: Rows, history: History, alpha: float, copies: float
) -> list[SegmentReport]:
    """Those whose absence is beyond chance even at the lowest share that an earlier window gave them."""
    # A pool may hold the rows of any segment that seems absent.
    pooled = sum(one.rows.current for one in segments if OTHER_SEGMENTS in one.segment.values())

    def is_missed(one: SegmentReport) -> bool:
        past = history.sizes((segment_name(tuple(one.segment.values())), _COLUMN, _READING)) or ()
        if history.windows >= FEWEST_WINDOWS and not past:
            return False
        lowest = min([one.rows.reference / rows.reference, *dropwhile(_REPORTED.__eq__, past)])
        shares = Shares(lowest * rows.reference, rows.reference, pooled / copies, rows.current / copies)
        return shares.after < shares.before and shares.test() < alpha

    empty = (one for one in segments if not one.rows.current and OTHER_SEGMENTS not in one.segment.values())
    return list(filter(is_missed, empty)) if rows.current else []


def absence_finding(absent: list[SegmentReport], rows: Rows) -> Finding:
    share = sum(one.rows.reference for one in absent) / rows.reference
    where = ", or where ".join(segment_in_words(one.segment) for one in absent[:_MOST_NAMED])
    more = f", or in {len(absent) - _MOST_NAMED:,} more of the segments" if absent[_MOST_NAMED:] else ""
    message = f"There are no rows where {where}{more}; such rows were {percent(share)} of the reference"
    return Finding(kind="vanished_labels", message=message, value=share)

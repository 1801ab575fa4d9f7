"""Profiles: what is kept of a table. They merge, and shrink to a bounded size."""

from driftgauge.profiles.building import build_profile, build_window_profiles
from driftgauge.profiles.encoding import MAGIC
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.column_summary import ColumnSummary
from driftgauge.profiles.kinds.counts_only import FillSummary
from driftgauge.profiles.kinds.date import DateSummary
from driftgauge.profiles.kinds.identifier import IdentifierSummary
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.profiles.layout import Layout, Part, Segment
from driftgauge.profiles.profile import Profile
from driftgauge.profiles.summary import Summary

__all__ = [
    "KINDS",
    "MAGIC",
    "ColumnSummary",
    "DateSummary",
    "FillSummary",
    "IdentifierSummary",
    "LabelSummary",
    "Layout",
    "NumericSummary",
    "Part",
    "Profile",
    "Segment",
    "Summary",
    "build_profile",
    "build_window_profiles",
]

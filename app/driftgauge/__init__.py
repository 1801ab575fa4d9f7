"""driftgauge: a data-drift monitor that is quiet until something is wrong, and then says what."""

from driftgauge.comparison import compare
from driftgauge.errors import DriftgaugeError, InputError
from driftgauge.profiles import Profile
from driftgauge.profiling import profile
from driftgauge.verdicts import Report

__all__ = ["DriftgaugeError", "InputError", "Profile", "Report", "compare", "profile"]

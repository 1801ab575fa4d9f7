"""driftgauge: a data-drift monitor that is quiet until something is wrong, and then says what."""

from typing import TYPE_CHECKING

from driftgauge.comparison import compare
from driftgauge.errors import DriftgaugeError, InputError
from driftgauge.profiles import Profile
from driftgauge.profiling import profile
from driftgauge.verdicts import Report

__all__ = ["Client", "DriftgaugeError", "InputError", "Profile", "Report", "compare", "profile"]

if TYPE_CHECKING:
    from driftgauge.client import Client
else:

    def __getattr__(name):
        # An HTTP library would slow the start of every `compare`.
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from driftgauge.client import Client

        return Client

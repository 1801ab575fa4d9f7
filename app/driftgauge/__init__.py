"""driftgauge: a data-drift monitor that is quiet until something is wrong, and then says what."""

from importlib import import_module
from typing import TYPE_CHECKING

from driftgauge.errors import DriftgaugeError, InputError

__all__ = ["Client", "DriftgaugeError", "InputError", "Profile", "Report", "compare", "profile"]

if TYPE_CHECKING:
    from driftgauge.client import Client
    from driftgauge.comparison import compare
    from driftgauge.profiles import Profile
    from driftgauge.profiling import profile
    from driftgauge.verdicts import Report
else:
    # Each is imported when it is first used, so that a command or a child process loads only what it needs.
    _HOMES = {
        "Client": "client",
        "compare": "comparison",
        "Profile": "profiles",
        "profile": "profiling",
        "Report": "verdicts",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return [*globals(), *_HOMES]

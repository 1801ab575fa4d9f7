"""What the holder of a key may do. Every door asks here."""

from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import InstrumentedAttribute

from driftgauge.errors import DriftgaugeError
from driftgauge.replies import Scope
from driftgauge.store.schema import Monitor
from driftgauge.wording import quoted

_SCOPES = get_args(Scope)


class ForbiddenError(DriftgaugeError):
    """The key is valid, but does not allow this."""


@dataclass(frozen=True)
class Access:
    """`name` is the key's, and is recorded with what it does. With no `monitors` it covers them all."""

    name: str
    scope: Scope
    monitors: frozenset[str] | None = None
    key_id: int | None = None

    def has(self, scope: Scope) -> bool:
        return _SCOPES.index(self.scope) >= _SCOPES.index(scope)

    def covers(self, monitor: str | None) -> bool:
        """None stands for what belongs to no monitor: keys, channels and stored comparisons."""
        return self.monitors is None or monitor in self.monitors

    def require(self, scope: Scope) -> None:
        if not self.has(scope):
            raise ForbiddenError(f"This needs a key with the scope `{scope}`, and this key has `{self.scope}`.")

    def require_monitor(self, monitor: str | None) -> None:
        if not self.covers(monitor):
            wanted = f"covers {quoted(monitor)}" if monitor else "is not limited"
            raise ForbiddenError(f"This key is limited to named monitors. Use one that {wanted}.")

    def limiting(self, monitor_id: InstrumentedAttribute[Any]) -> ColumnElement[bool]:
        """The condition that keeps a query to the monitors that are covered."""
        if self.monitors is None:
            return true()
        return monitor_id.in_(select(Monitor.id).where(Monitor.name.in_(self.monitors)).correlate(None))


# The server's own admin key, and whoever can open the database directly.
OWNER = Access("admin", "admin")

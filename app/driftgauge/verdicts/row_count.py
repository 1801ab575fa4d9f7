"""Whether a closed window has about as many rows as usual."""

import math
from collections.abc import Callable, Iterable, Sequence

from driftgauge.report import Finding
from driftgauge.verdicts.history import usual_limit
from driftgauge.wording import counted

# A quarter of the rows lost, or a third gained.
FLOOR = math.log(4 / 3)
_DEVIATIONS = 5.0


def change(rows: float, usual: float) -> float:
    """The logarithm of their ratio. The halves give a missing window a size too."""
    return math.log((rows + 0.5) / (usual + 0.5))


def row_count_finding(
    rows: int, usuals: Sequence[float], past: Callable[[], Iterable[tuple[float, float]]]
) -> Finding | None:
    """`usuals` would each be an ordinary count, likeliest first. `past` gives counts, each with its usual one."""
    usual = min(usuals, key=lambda one: abs(change(rows, one)))
    size = abs(change(rows, usual))
    # The square root of a Poisson count has a standard deviation of a half.
    limit = max(FLOOR, _DEVIATIONS * size / max(2 * abs(math.sqrt(rows) - math.sqrt(usual)), 1e-9))
    if size > limit and rows:
        # The noise of counting is taken out, so that small windows at night do not widen the limit by day.
        wobbles = [max(0.0, abs(change(count, due)) - due**-0.5) for count, due in past()]
        limit = max(limit, usual_limit(wobbles, FLOOR) + usual**-0.5)
    if size <= limit:
        return None
    message = f"The window has {counted(rows, 'row') if rows else 'no rows'}, where about {usuals[0]:,.0f} are usual"
    return Finding(kind="rows", message=message, value=size, limit=limit)

"""Whether a closed window has about as many rows as usual."""

import math
from collections.abc import Sequence
from statistics import median

from driftgauge.report import Finding
from driftgauge.verdicts.history import FEWEST_WINDOWS, usual_limit
from driftgauge.wording import counted

# Half or double the usual number.
_FLOOR = math.log(2)
_DEVIATIONS = 4.5


def row_count_findings(rows: int, counts: Sequence[int]) -> list[Finding]:
    """`counts` are the rows of windows that were ordinary."""
    if len(counts) < FEWEST_WINDOWS:
        return []
    usual = median(counts)
    size = abs(math.log(rows / usual))
    # The square root of a Poisson count has a standard deviation of a half.
    noise = _DEVIATIONS * size / max(2 * abs(math.sqrt(rows) - math.sqrt(usual)), 1e-9)
    limit = max(_FLOOR, noise, usual_limit([abs(math.log(count / usual)) for count in counts], _FLOOR))
    if size <= limit:
        return []
    message = f"The window has {counted(rows, 'row')}, where about {usual:,.0f} are usual"
    return [Finding(kind="rows", message=message, value=size, limit=limit)]

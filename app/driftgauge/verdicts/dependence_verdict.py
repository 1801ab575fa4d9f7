"""The verdict on how numeric columns move together."""

from collections.abc import Set

import numpy as np

from driftgauge.report import Finding
from driftgauge.signals.dependence import Dependence
from driftgauge.signals.noise import deviations
from driftgauge.verdicts.history import History

# On Fisher's scale: a correlation going from 0 to 0.34, from 0.7 to 0.48, or from 0.95 to 0.9.
_FLOOR = 0.35


def may_have_changed(block: Dependence) -> bool:
    return bool(block.size.max() > _FLOOR)


def dependence_findings(block: Dependence, alpha: float, history: History, explained: Set[str]) -> dict[str, Finding]:
    """A finding for each column at fault. Pairs with a column that has drifted by itself are `explained`."""
    if not may_have_changed(block):
        return {}
    open_columns = np.array([name not in explained for name in block.names])
    is_open = np.outer(open_columns, open_columns)
    needed = deviations(alpha / len(block.names))
    limits = np.where(is_open, np.maximum(_FLOOR, needed * block.least_noise), np.inf)
    for first, second in np.argwhere(np.triu(block.size > limits)).tolist():
        key = block.key(first, second)
        # A flag that is seldom raised, such as a holiday, has no usual correlation.
        usual = np.inf if history.is_rare(key) else history.limit(key, 2 * _FLOOR)
        limits[first, second] = limits[second, first] = max(limits[first, second], usual)
    # The true noise takes longest to work out, so it comes last.
    if not (block.size > limits).any():
        return {}
    limits = np.maximum(limits, needed * block.noise)
    changed = block.size > limits
    blame = np.where(is_open, np.maximum(0, (block.size / block.noise) ** 2 - 1), 0).sum(axis=1)
    findings = {}
    while changed.any():
        worst = int(np.where(changed.any(axis=1), blame, -1).argmax())
        partner = int(np.where(changed[worst], block.size[worst], -1).argmax())
        # When nothing else tells the two apart, either may be at fault.
        undecided = blame[worst] - blame[partner] < deviations(alpha) ** 2 + 2 * len(block.names)
        for culprit, other in [(worst, partner), (partner, worst)][: 1 + undecided]:
            findings[block.names[culprit]] = Finding(
                kind="dependence",
                message=block.in_words(culprit, other),
                value=block.size[culprit, other],
                limit=limits[culprit, other],
            )
        for culprit in [worst, partner][: 1 + undecided]:
            changed[culprit], changed[:, culprit] = False, False
    return findings

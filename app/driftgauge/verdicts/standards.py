"""What a change to one column must pass to be a finding."""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from driftgauge.profiles import Summary
from driftgauge.report import Finding
from driftgauge.signals.duplicates import DUPLICATES
from driftgauge.signals.noise import deviations
from driftgauge.signals.piles import are_of_one_kind
from driftgauge.signals.signal import Signal
from driftgauge.verdicts.history import LARGEST_GROUP, History

# Groups differ widely in size. A large one has this many times as many other rows as the usual one.
_LARGE_GROUP = 8
# What the evidence of two windows in a row is divided by, at most, for coming in groups.
_GROUP_TWICE = 2.5


def is_common_new_label(signal: Signal) -> bool:
    """Only groups that show in the whole table excuse one. A swinging mix of old labels looks like groups too."""
    return signal.name == "new_label" and signal.size > signal.floor


@dataclass(slots=True)
class Standards:
    """What a change to one column must pass. `alpha` is one test's false-alarm rate."""

    alpha: float
    history: History
    segment: str
    column: str
    # How often each row comes, if the table has duplicates. Copies add no evidence.
    copies: float = 1.0
    # How many values the current side has.
    values: int = 0
    # The current side, with all its columns.
    table: Summary | None = None

    def usual(self, reading: str, floor: float, most: float = math.inf) -> float:
        """The reading's learned limit."""
        return self.history.limit((self.segment, self.column, reading), floor, most)

    def findings(self, signals: list[Signal], *, learned: bool = True) -> list[Finding]:
        findings: list[Finding] = []
        for signal in sorted(signals, key=attrgetter("minor")):
            if (signal.minor and findings) or (signal.name == DUPLICATES and self.copies > 1):
                continue
            if signal.size > signal.floor and signal.size > (limit := self._limit(signal, learned)):
                kind, message = signal.words()
                findings.append(Finding(kind=kind, message=message, value=signal.size, limit=limit))
        return findings

    def _limit(self, signal: Signal, learned: bool) -> float:
        """The size above which the change matters, is unusual, and is beyond sampling noise."""
        limit = max(signal.floor + signal.error, self.usual(signal.name, signal.floor, signal.most) if learned else 0.0)
        if signal.sameness == "same_value" and self._piled_up_again(signal, beyond=signal.size > limit):
            return signal.floor + signal.error
        if signal.size <= limit:
            return limit
        # Noise is in proportion to size: it is as many times smaller as the test has deviations to spare.
        needed = deviations(self.alpha) * math.sqrt(self.copies)
        return max(limit, signal.size * needed / max(self.evidence(signal), 1e-9))

    def _piled_up_again(self, signal: Signal, *, beyond: bool) -> bool:
        """Whether two windows in a row pile up on the very same value.

        Both piles must be taller than most windows' are and hold rows of all kinds, or one be `beyond` its limit.
        """
        suspicions = self.history.suspicions
        if suspicions is None:
            return False
        evidence, needed = deviations(signal.test()), deviations(self.alpha) * math.sqrt(self.copies)
        value = signal.about and signal.about()
        change = self.segment, str(value)
        sizes = self.history.sizes((self.segment, self.column, signal.name)) or [0.0]
        tall = signal.size > float(np.mean(sizes) + np.std(sizes)) + signal.floor / 2
        # Clipping hits the rows with the highest values, and those are of one kind anyway.
        if tall and self.table and signal.words()[0] == "stuck":
            tall = not are_of_one_kind(self.table, self.column, value)
        both_tall = suspicions.with_previous(self.column, (*change, "tall"), evidence * tall) > needed
        clear = beyond and evidence > needed
        clear_before = suspicions.before_had(self.column, (*change, "clearly"), evidence * clear)
        both = suspicions.with_previous(self.column, change, evidence) > needed
        return both_tall or (both and (clear or clear_before > 0))

    def evidence(self, signal: Signal) -> float:
        """In standard deviations, once rows that come in groups count as fewer, and the window before has its say."""
        evidence, history, sameness = deviations(signal.test()), self.history, signal.sameness
        group = history.group_size((self.segment, self.column, sameness), self.values) if sameness else 1.0
        of_table = history.group_size((self.segment, "", "same_cell"), self.values) if sameness else 1.0
        if history.suspicions is None:
            return evidence / math.sqrt(min(group, of_table) if is_common_new_label(signal) else group)
        # A group ends with its window and a fault does not. So a monitor can allow for a far larger group than is
        # usual, in this column or in the table, and leave the rest to the next window.
        largest = min(LARGEST_GROUP, 1 + _LARGE_GROUP * (max(group, of_table) - 1))
        change = self.segment, signal.name, str(signal.about and signal.about())
        twice = history.suspicions.with_previous(self.column, change, evidence)
        return max(evidence / math.sqrt(largest), twice / math.sqrt(min(largest, _GROUP_TWICE)))

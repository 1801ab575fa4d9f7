"""The levels of a run of windows as one array, which is carried on from each window to the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.signals.levels import Level, Levels


@dataclass(frozen=True)
class LevelTable:
    """`figures` has a row for each level of the last window and a column for each window, with NaN where it has none.

    Windows with the same number in `phases` are alike by the calendar.
    """

    starts: list[datetime] = field(default_factory=list)
    windows: list[Levels] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)
    rows: Mapping[str, int] = field(default_factory=dict)
    figures: Floats = field(default_factory=lambda: np.empty((0, 0)))
    phases: Counts = field(default_factory=lambda: np.empty(0, np.int64))

    def moved_to(
        self, starts: list[datetime], windows: list[Levels], anchored: int, phase_of: Callable[[datetime], int]
    ) -> "LevelTable":
        """The table of these windows, of which the first `anchored` stay while the others slide on.

        It is the same whatever this one holds. But what this one has of them is not gathered again.
        """
        *earlier, last = windows
        first = anchored + max(0, len(self.windows) - len(earlier))
        places = np.arange(len(earlier))
        places[anchored:] += first - anchored
        staying = self.starts[:anchored] + self.starts[first:], self.windows[:anchored] + self.windows[first:]
        if staying == (starts[:-1], earlier):
            known, phases = self.rows, self.phases[places]
        else:
            known, phases = {}, np.array(list(map(phase_of, starts[:-1])), np.int64)
        figures = np.empty((len(last), len(windows)))
        if known:  # A new level gets any row here, and its own below.
            figures[:, :-1] = self.figures.take([known.get(key, 0) for key in last], 0).take(places, 1)
        figures[:, -1] = list(last.values())
        levels = [self.levels[known[key]] if key in known else Level.of(key) for key in last]
        rows = dict(zip(last, range(len(last)), strict=True))
        for row in map(rows.__getitem__, rows.keys() - known.keys()):
            figures[row, :-1] = levels[row].figures_in(earlier)
        return LevelTable(starts, windows, levels, rows, figures, np.append(phases, phase_of(starts[-1])))

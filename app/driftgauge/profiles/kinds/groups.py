"""Which summaries are merged with which, when several overlapping groups of them are merged at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Groups:
    """It serves every column of the same parts."""

    # The size of each part's sample.
    sampled: Sequence[int]
    # For each group, the places of its parts, in order; and the sampled rows that each of them gives, if any do.
    places: Sequence[Sequence[int]]
    picks: Sequence[Sequence[NDArray[np.int64]]]

    @cached_property
    def members(self) -> NDArray[np.bool_]:
        """A row for each group and a column for each part."""
        members = np.zeros((len(self.places), len(self.sampled)), bool)
        for row, places in zip(members, self.places, strict=True):
            row[places] = True
        return members

    @cached_property
    def rows(self) -> list[NDArray[np.int64]]:
        """Each group's sample, as places in the samples of all parts laid end to end."""
        starts = [0, *accumulate(self.sampled)]
        return [
            np.concatenate(
                [np.empty(0, np.int64), *(starts[at] + pick for at, pick in zip(places, picks, strict=False))]
            )
            for places, picks in zip(self.places, self.picks, strict=True)
        ]

"""What a model said of each row, and what came true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.model.roles import Roles
from driftgauge.profiles.model.stable_hashes import NO_ID, class_codes, codes_of, hashed_ids, stand_in_ids
from driftgauge.profiles.stored_fields import require
from driftgauge.tables import Table, read_column

# Probabilities that were added up or rounded can miss the range by this much.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Labels:
    """Targets that came apart from their rows, in the order of their ids' hashes. No id is there twice."""

    ids: Counts
    targets: Floats

    @classmethod
    def of(cls, ids: Counts, targets: Floats) -> Self:
        """Of two labels for one id, the later counts."""
        distinct, lasts = np.unique(ids[::-1], return_index=True)
        return cls(distinct, targets[::-1][lasts])

    @classmethod
    def joined(cls, oldest_first: Sequence["Labels"]) -> Self:
        ids = np.concatenate([np.empty(0, np.int64), *(one.ids for one in oldest_first)])
        return cls.of(ids, np.concatenate([[], *(one.targets for one in oldest_first)]))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.ids[rows], self.targets[rows])

    def places_of(self, ids: Counts) -> tuple[np.ndarray, Counts]:
        """Which of `ids` have a label, and where those labels are."""
        places = self.ids.searchsorted(ids)
        found = self.ids.take(places, mode="clip") == ids if len(self) else np.zeros(len(ids), bool)
        return found, places[found]

    def among(self, ids: Counts) -> Counts:
        """The places of the labels that are for any of `ids`, which are in order. The shorter list is looked up."""
        if len(ids) <= len(self):
            return self.places_of(ids)[1]
        return np.flatnonzero(ids.take(ids.searchsorted(self.ids), mode="clip") == self.ids)

    def to_bytes(self) -> bytes:
        return self.ids.astype("<i8").tobytes() + self.targets.astype("<f8").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self:
        ids, targets = np.frombuffer(data or b"", "<i8").reshape(2, -1)
        return cls(ids, targets.view("<f8"))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Classes are as `class_codes` gives them, and NaN is missing. `scores` has a column for each of `Roles.scored`."""

    ids: Counts
    predicted: Floats
    targets: Floats
    scores: Floats

    @classmethod
    def read(cls, table: Table, roles: Roles, seed: int) -> Self:
        """`seed` tells this table from others, for the rows that lack an id."""
        predicted, targets = class_codes(table, roles.prediction), class_codes(table, roles.target)
        scores = np.empty((table.rows, len(roles.scored)))
        for place, name in enumerate(roles.scored.values()):
            scores[:, place] = (
                read_column(table, name, "numeric").values.to_numpy() if name in table.columns else np.nan
            )
        unusable = ~(np.abs(scores - 0.5) <= 0.5 + _ROUNDING).all(axis=1)
        scores = np.where(np.expand_dims(unusable, 1), np.nan, scores.clip(0, 1))
        if roles.positive is not None:
            positive = codes_of((roles.positive,))
            predicted, targets = (np.where(np.isnan(own), own, own == positive) for own in (predicted, targets))
        if roles.prediction is None:
            likeliest = scores[:, 0] > 0.5 if None in roles.scored else scored_classes(roles)[scores.argmax(axis=1)]
            predicted = np.where(unusable, np.nan, likeliest)
        ids = hashed_ids(table.columns[roles.id]) if roles.id in table.columns else np.full(table.rows, NO_ID)
        if roles.id is not None:
            ids = np.where(ids == NO_ID, stand_in_ids(seed, table.rows), ids)
        return cls(ids, predicted, targets, scores)

    @classmethod
    def unknown(cls, rows: int, roles: Roles) -> Self:
        missing = np.full(rows, np.nan)
        return cls(np.full(rows, NO_ID), missing, missing, np.full((rows, len(roles.scored)), np.nan))

    @classmethod
    def stacked(cls, parts: Sequence["Outcomes"]) -> Self:
        return cls(*map(np.concatenate, zip(*(part._arrays for part in parts), strict=True)))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.ids, self.predicted, self.targets, self.scores]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Outcomes":
        if isinstance(rows, slice):
            return Outcomes(*(array[rows] for array in self._arrays))
        places = rows.nonzero()[0] if rows.dtype == bool else rows
        # Indexing is several times slower than `take` for the rows of a narrow matrix.
        return Outcomes(*(array.take(places, axis=0) for array in self._arrays))

    @property
    def is_labelled(self) -> np.ndarray:
        return ~(np.isnan(self.predicted) | np.isnan(self.targets))

    def lowest(self, rows: int) -> "Outcomes":
        """Those whose ids hash lowest, in that order."""
        places = self.ids.argpartition(rows)[:rows] if rows < len(self) else np.arange(len(self))
        return self[places[self.ids[places].argsort(kind="stable")]]

    def with_labels(self, labels: Labels) -> Self:
        found, places = labels.places_of(self.ids)
        targets = self.targets.copy()
        targets[found] = labels.targets[places]
        return replace(self, targets=targets)

    def encode(self, arrays: list[np.ndarray]) -> None:
        arrays += [array.ravel() for array in self._arrays]

    @classmethod
    def decode(cls, arrays: Iterator[np.ndarray], roles: Roles) -> Self:
        ids, predicted, targets, scores = (next(arrays) for _ in range(4))
        require(ids.dtype == np.int64 and ids.min(initial=0) >= 0, "the hashes of ids are wrong")
        for own in (predicted, targets):
            require(own.dtype == float and len(own) == len(ids) and not (abs(own) > 2.0**201).any(), "a class is wrong")
        require(scores.dtype == float and not (abs(scores - 0.5) > 0.5).any(), "a probability is out of range")
        return cls(ids, predicted, targets, scores.reshape(len(ids), len(roles.scored)))


def scored_classes(roles: Roles) -> Floats:
    """The class of each column of `Outcomes.scores`, if there are several."""
    return codes_of(tuple(name for name in roles.scored if name is not None))

"""The distinct labels of a column, held so that they are matched, merged and hashed as integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np

from driftgauge.profiles.hashed_labels import (
    HASH_PREFIX,
    Keys,
    Marks,
    hashes_of,
    keys_of,
    may_be_hashed,
)
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.profiles.kinds.sorted_numbers import first_of_each
from driftgauge.tables.values.concealing import concealed, may_be_personal

_BLANK = np.array(HASH_PREFIX, object)


@dataclass(eq=False)
class Vocabulary:
    """Labels in the order of their `keys`. A label has the same key whether it is named or `hashed`.

    `spellings` has only the prefix of a hash, which is written out when it is asked for. So a stable sort by spelling
    is alphabetical.
    """

    keys: Keys
    spellings: np.ndarray
    hashed: Marks

    def __len__(self) -> int:
        return len(self.keys)

    @staticmethod
    def of(labels: Sequence[str]) -> tuple["Vocabulary", Counts, Marks]:
        """The vocabulary with its personal labels concealed, each label's place in it, and which were personal."""
        keys, hashed = keys_of(labels)
        spellings, personal = np.array(labels, object), np.zeros(len(labels), bool)
        if may_be_personal(compress(labels, (~hashed).tolist())):
            safe = np.array(list(map(concealed, labels)), object)
            spellings, personal = safe, safe != spellings
            keys[personal] = keys_of(safe[personal].tolist())[0]
        spellings[hashed] = HASH_PREFIX
        return *_distinct(keys, spellings, hashed), personal

    @staticmethod
    def union(parts: Sequence["Vocabulary"]) -> "Vocabulary":
        """As `placed`, with nothing to sort if only one part has labels."""
        filled = list(filter(len, parts))
        return Vocabulary.placed(filled)[0] if filled[1:] else (filled or parts)[0]

    @staticmethod
    def placed(parts: Sequence["Vocabulary"]) -> tuple["Vocabulary", Counts]:
        """Their union, which names what any part names, and the place in it of each part's labels, end to end."""
        fields = zip(*((part.keys, part.spellings, part.hashed) for part in parts), strict=True)
        return _distinct(*map(np.concatenate, fields))

    @cached_property
    def names(self) -> list[str]:
        """Each label, or its hash."""
        return names_of(self.keys, self.spellings, self.hashed)

    @cached_property
    def has_hashes(self) -> bool:
        return bool(np.count_nonzero(self.hashed))

    @cached_property
    def exposed(self) -> Counts:
        """The places of the named labels that a hash could stand for."""
        return (may_be_hashed(self.keys) & ~self.hashed).nonzero()[0]

    def take(self, places: Counts) -> "Vocabulary":
        """`places` are distinct and in order."""
        if len(places) == len(self.keys):
            return self
        return Vocabulary(self.keys[places], self.spellings[places], self.hashed[places])

    def find(self, keys: Keys) -> tuple[Counts, Marks]:
        """Where each key is, and whether it is there at all."""
        places = self.keys.searchsorted(keys)
        return places, self.keys.take(places, mode="clip") == keys if len(self) else np.zeros(len(keys), bool)

    def hashing(self, places: Counts) -> "Vocabulary":
        hashed = self.hashed.copy()
        hashed[places] = True
        return Vocabulary(self.keys, np.where(hashed, _BLANK, self.spellings), hashed)

    def with_names_of(self, other: "Vocabulary") -> "Vocabulary":
        """Itself, unless `other` names a label of which it has the hash."""
        if not (self.has_hashes and len(other)):
            return self
        places, found = other.find(self.keys)
        found[found] = self.hashed[found] & ~other.hashed[places[found]]
        if not found.any():
            return self
        spellings, hashed = self.spellings.copy(), self.hashed.copy()
        spellings[found], hashed[found] = other.spellings[places[found]], False
        return Vocabulary(self.keys, spellings, hashed)


def names_of(keys: Keys, spellings: np.ndarray, hashed: Marks) -> list[str]:
    names = spellings.copy()
    names[hashed] = np.array(hashes_of(keys[hashed]), object)
    return cast(list[str], names.tolist())


def _distinct(keys: Keys, spellings: np.ndarray, hashed: Marks) -> tuple[Vocabulary, Counts]:
    """In the order of their keys, with each key once, and the place there of each."""
    order, places = keys.argsort(), np.empty(len(keys), np.int64)
    ordered = keys[order]
    first = first_of_each(ordered)[:-1]
    places[order] = first.cumsum() - 1
    source, named = order[first], (~hashed).nonzero()[0]
    source[places[named]] = named
    return Vocabulary(ordered[first], spellings[source], hashed[source]), places

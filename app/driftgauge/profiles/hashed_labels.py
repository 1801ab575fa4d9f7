"""The short hashes that stand for the rare labels of a large vocabulary, and the keys that labels share with them.

A column may have a million labels, so they are worked on together, with no line of Python run for each.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import itemgetter, methodcaller
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from driftgauge.tables.values.concealing import CONCEALED

# A key is a label's checksum and then that of its scrambled bytes. The first 48 bits are its hash, and the rest
# are zeros. A label that is never hashed keeps all the bits, and has an odd key.
Keys = NDArray[np.uint64]
Marks = NDArray[np.bool_]

MOST_NAMED = 200
# A label describes many rows if it holds this many of them, and this share.
FEWEST_ROWS = 10
SMALLEST_SHARE = 0.005
# However few the labels are, one with fewer rows than this is lone: it may describe one person.
FEWEST_QUOTED = 3
HASH_PREFIX = "[label "
_HASHED = re.compile(r"\[label [0-9a-f]{12}\]")
# A numeric column would keep these too, and the column may yet turn out to be one. Their hash would hide nothing.
# Plain codes come first because that form is the quickest to match.
_NEVER_HASHED = re.compile(rf"[1-9][0-9]*|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?|{CONCEALED.pattern}")
_HASH_BITS = np.uint64(2**64 - 2**16)
# Checksums are linear. Labels that share the first would share the second too if they were palindromes and it only
# reversed them, or if they had just two letters and it only substituted those.
_SUBSTITUTED = methodcaller("translate", bytes(pow(3, byte, 257) - 1 for byte in range(256)))
_REVERSED, _DIGITS = itemgetter(slice(None, None, -1)), itemgetter(slice(len(HASH_PREFIX), -1))


def keys_of(labels: Sequence[str]) -> tuple[Keys, Marks]:
    """The key of each, which is the same for a label and for its hash, and whether it is a hash."""
    hashed = are_hashed(labels)
    if not np.count_nonzero(hashed):
        return _keys_of_named(labels), hashed
    keys, digits = np.empty(len(labels), np.uint64), map(_DIGITS, compress(labels, hashed.tolist()))
    keys[hashed] = np.frombuffer(bytes.fromhex("0000".join([*digits, ""])), ">u8")
    keys[~hashed] = _keys_of_named(list(compress(labels, (~hashed).tolist())))
    return keys, hashed


def _keys_of_named(labels: Sequence[str]) -> Keys:
    scrambled = map(_SUBSTITUTED, map(_REVERSED, map(str.encode, labels)))
    sums = _crc32(map(str.encode, labels)) << 32 | _crc32(scrambled)
    return np.where(_matches(_NEVER_HASHED, labels), sums | 1, sums & _HASH_BITS)


def may_be_hashed(keys: Keys) -> Marks:
    return ~(keys & 1).astype(bool)


def hashes_of(keys: Keys) -> list[str]:
    """What stands for each of these labels while it is rare."""
    digits = keys.astype(">u8").view(np.uint8).reshape(-1, 8)[:, :6].tobytes().hex(" ", 6)
    return (HASH_PREFIX + digits.replace(" ", f"]\n{HASH_PREFIX}") + "]").split("\n") if digits else []


def are_hashed(labels: Sequence[str]) -> Marks:
    return _matches(_HASHED, labels) if HASH_PREFIX in "".join(labels) else np.zeros(len(labels), bool)


def checksums(labels: Sequence[str]) -> NDArray[np.uint32]:
    """The same for a label and for its hash."""
    return checksums_in(keys_of(labels)[0])


def checksums_in(keys: Keys) -> NDArray[np.uint32]:
    return (keys >> 32).astype(np.uint32)


def _crc32(data: Iterable[bytes]) -> Keys:
    return np.fromiter(map(crc32, data), np.uint64)


def _matches(pattern: re.Pattern[str], labels: Sequence[str]) -> Marks:
    return np.fromiter(map(pattern.fullmatch, labels), bool, len(labels))

"""The short hashes that stand for the rare labels of a large vocabulary."""

import re
from zlib import crc32

from driftgauge.tables.values.concealing import CONCEALED

MOST_NAMED = 200
# A label describes many rows if it holds this many of them, and this share.
FEWEST_ROWS = 10
SMALLEST_SHARE = 0.005
# However few the labels are, one with fewer rows than this is lone: it may describe one person.
FEWEST_QUOTED = 3
_HASHED = re.compile(r"\[label [\da-f]{12}\]")
# A numeric column would keep these too, and the column may yet turn out to be one. Their hash would hide nothing.
_KEPT = re.compile(rf"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?|{_HASHED.pattern}|{CONCEALED.pattern}")


def hashed(label: str) -> str:
    """What stands for the label while it is rare."""
    if _KEPT.fullmatch(label):
        return label
    data = label.encode()
    return f"[label {crc32(data):08x}{crc32(data[::-1]) >> 16:04x}]"


def is_hashed(label: str) -> bool:
    return label.startswith("[label ") and bool(_HASHED.fullmatch(label))


def checksum(label: str) -> int:
    """The same for a label and for its hash."""
    return int(label[7:15], 16) if is_hashed(label) else crc32(label.encode())

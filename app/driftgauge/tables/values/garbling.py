"""Labels that are the same text, but for an encoding that was mistaken on the way."""

from collections.abc import Iterable
from itertools import islice

from driftgauge.tables.values.spelling import tidy_labels

# How the text was written, and how it was then read.
_MISTAKES = (
    *(("utf-8", read) for read in ("cp1252", "latin-1", "cp1250", "cp1251", "cp437", "cp850", "mac-roman", "ascii")),
    *(("cp1252", read) for read in ("utf-8", "cp437", "cp850", "mac-roman")),
    *((written, "cp1252") for written in ("cp1250", "cp1251", "cp850", "mac-roman", "ascii")),
)
_MOST_TRIED = 200


def garbled_pair(gone: Iterable[str], new: Iterable[str]) -> tuple[str, str] | None:
    """A label that has gone and one that has come, of which either is the other garbled."""
    before, after = list(gone), list(new)
    if found := _sound_and_garbled(before, set(after)):
        return found
    found = _sound_and_garbled(after, set(before))
    return found and (found[1], found[0])


def _sound_and_garbled(labels: list[str], others: set[str]) -> tuple[str, str] | None:
    for label in islice((label for label in labels if not label.isascii()), _MOST_TRIED):
        forms = [label.encode(written, "replace").decode(read, "replace") for written, read in _MISTAKES]
        for form in tidy_labels(forms):
            if form != label and form in others:
                return label, form
    return None

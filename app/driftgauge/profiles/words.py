"""What is kept of a sampled text: short hashes of its words and of itself. See docs/privacy.md.

Profiles are stored, so the hash is CRC-32, which no release of a library can change.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np
import polars as pl

from driftgauge.profiles.hashed_labels import FEWEST_ROWS, SMALLEST_SHARE
from driftgauge.tables.values.concealing import recognised
from driftgauge.tables.values.scripts import UNSPACED

# So few that each is shared by dozens of a language's words and names. They count from 1, since 0 pads a row.
BUCKETS = 2**14
MOST_WORDS = 96
FINGERPRINTS = 2**20
LONGEST_WORD, LONGEST_QUOTE = 20, 80
# Words that begin with the same letters count as one, which does for most languages what a stemmer would.
_STEM = 5
# It stands for a number, an address or a code.
BLANK = "…"
# Of a longer text the start, the middle and the end are read, since any of them may be the same in every row.
_PIECE = 600
_RUN = rf"[^\s{UNSPACED}]*"
# Far more than what is personal or secret, since nothing is lost by it.
_PRIVATE = (
    r"""(?i:pass(?:word|wd|phrase)|pwd|secret|token|key)["']? ?[:=] ?\S+|(?i:bearer) \S+|Basic \S{12,}|\S+@\S+"""
    rf"|{_RUN}(?:[\d=_]|://|AKIA[A-Z]{{16}}|[a-zA-Z]{{{LONGEST_WORD + 1}}}){_RUN}"
)


class Wording(NamedTuple):
    """Each text's buckets and fingerprint; the rows of each common word; and common texts, by fingerprint."""

    words: np.ndarray
    fingerprints: np.ndarray
    common_words: dict[str, int]
    common_texts: dict[int, str]


def buckets_of(words: pl.Series) -> np.ndarray:
    return _hashed(words.str.head(_STEM), BUCKETS)


def _hashed(texts: pl.Series, highest: int) -> np.ndarray:
    return np.fromiter(map(crc32, texts.cast(pl.Binary).to_list()), np.int64, len(texts)) % highest + 1


def wording_of(texts: pl.Series) -> Wording:
    """A null has no words, and the fingerprint 0."""
    blanked = _abridged(texts.fill_null("").str.strip_chars().str.replace_all(_PRIVATE, BLANK))
    prints = _hashed(blanked, FINGERPRINTS)
    prints[texts.is_null().to_numpy()] = 0
    _, firsts, copies, counts = np.unique(prints, return_index=True, return_inverse=True, return_counts=True)
    fewest = max(FEWEST_ROWS, SMALLEST_SHARE * len(texts))
    # Words are counted in texts that differ, so that one text sent many times names none.
    words, common_words = _words_of(blanked[firsts], fewest)
    repeated = firsts[(counts >= fewest) & (prints[firsts] > 0)].tolist()
    quotes = {int(prints[at]): _quote(texts.filter(prints == prints[at]), blanked[at], fewest) for at in repeated}
    return Wording(words[copies], prints, common_words, quotes)


def _abridged(texts: pl.Series) -> pl.Series:
    if not (texts.str.len_bytes() > 3 * _PIECE).any():
        return texts
    text, length = pl.first(), pl.first().str.len_chars().cast(pl.Int64)
    pieces = text.str.head(_PIECE), text.str.slice((length - _PIECE) // 2, _PIECE), text.str.tail(_PIECE)
    shortened = pl.when(length > 3 * _PIECE).then(pl.concat_str(pieces, separator=" ")).otherwise(text)
    return texts.to_frame().select(shortened).to_series()


def _words_of(texts: pl.Series, fewest: float) -> tuple[np.ndarray, dict[str, int]]:
    """A row of sorted buckets for each text, so that the order of its words is lost."""
    texts = texts.str.to_lowercase()
    if texts.str.contains(f"[{UNSPACED}]").any():
        # Doubling each letter around a space leaves every pair of neighbouring letters as a word.
        texts = texts.str.replace_all(f"[{UNSPACED}]+", " $0 ").str.replace_all(f"[{UNSPACED}]", "$0 $0")
    lists = texts.str.extract_all(rf"[\p{{L}}\p{{M}}]+|{BLANK}")
    rows, found = np.arange(len(texts)).repeat(lists.list.len().to_numpy()), lists.explode().drop_nulls()
    names = found.unique(maintain_order=True)
    places = found.cast(pl.Enum(names)).to_physical().to_numpy()
    rows, places = np.divmod(_sorted_set(rows * len(names) + places), max(1, len(names)))
    counts = np.bincount(places, minlength=len(names))
    named = (counts >= fewest) & (names.str.len_chars() <= LONGEST_WORD).to_numpy()
    common = dict(zip(names.filter(named), counts[named].tolist(), strict=True))
    common.pop(BLANK, None)
    buckets = buckets_of(names)[places]
    rows, buckets = np.divmod(_sorted_set(rows * (BUCKETS + 1) + buckets), BUCKETS + 1)
    return as_rows(np.bincount(rows, minlength=len(texts)), buckets), dict(sorted(common.items()))


def _sorted_set(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def as_rows(lengths: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    """Padded with zeros. Of too many the lowest are kept, so that long texts keep the same words as each other."""
    rows = np.zeros((len(lengths), min(MOST_WORDS, lengths.max(initial=0))), np.uint16)
    columns = np.arange(len(buckets)) - (lengths.cumsum() - lengths).repeat(lengths)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = buckets[columns < MOST_WORDS]
    return rows


def _quote(alike: pl.Series, blanked: str, fewest: float) -> str:
    """The text itself if these are all but the same and it is not personal, and otherwise its pattern."""
    text, count = alike.str.strip_chars().value_counts(sort=True).row(0)
    exact = count >= max(fewest, 0.9 * len(alike)) and not recognised(text[: 10 * LONGEST_QUOTE])
    quote: str = text if exact else blanked
    return quote if len(quote) <= LONGEST_QUOTE else quote[: LONGEST_QUOTE - 1] + BLANK

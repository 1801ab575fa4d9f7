"""Stored profiles hold these hashes, so they may never change."""

from zlib import crc32

from hypothesis import example, given
from hypothesis import strategies as st

from driftgauge.profiles.hashed_labels import are_hashed, checksums, hashes_of, keys_of, may_be_hashed

KEPT = ["7", "-0.5", "1e+21", "[email 3fa9c]"]


@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=20).map("x{}".format), max_size=9))
@example(["007", "7\n", "a b", "[label 0123456789ab] "])
def test_a_hash_is_of_the_labels_bytes_both_ways(labels):
    data = [label.encode() for label in labels]
    expected = [
        f"[label {crc32(one):08x}{crc32(bytes(3**byte % 257 - 1 for byte in one[::-1])) >> 16:04x}]" for one in data
    ]
    keys, of_hashes, kept = (keys_of(some)[0] for some in (labels, expected, KEPT))
    assert (hashes_of(keys), of_hashes.tolist()) == (expected, keys.tolist())
    assert (may_be_hashed(keys).all(), may_be_hashed(kept).any()) == (True, False)
    assert are_hashed(labels + expected).tolist() == [False] * len(labels) + [True] * len(labels)
    assert checksums(labels + expected).tolist() == [crc32(one) for one in data] * 2

"""Released formats open whole, and a newer one asks for an upgrade."""

import hashlib
import json
import lzma
import struct
import zlib
from dataclasses import fields, make_dataclass

import numpy as np
import pytest

import driftgauge
from driftgauge import Profile
from driftgauge.estimators import Tuning
from driftgauge.options import Options
from driftgauge.profiles import MAGIC, Part
from driftgauge.profiles.encoding import decode
from driftgauge.tables import Limits
from driftgauge.verdicts import History
from support.judged import judge
from support.stored_formats import FOLDER

PREAMBLE = len(MAGIC) + 10


@pytest.fixture(scope="module")
def format_2():
    """Written by 76cf06e from `wide_table`, by `shop`. It chose this format only from 4.9 MB on. Never remake it."""
    return lzma.decompress((FOLDER.parent / "format_2" / "profile.xz").read_bytes())


def wide_table():
    noise = np.frombuffer(hashlib.shake_128(b"x").digest(8 * 2000), "<u8")
    labels = {"shop": ["north", "south"] * 1000, "paid_by": (["card", "cash", "größe"] * 667)[:2000]}
    return labels | {f"x{index}": (noise >> np.uint64(11)) / 2.0**53 for index in range(92)}


def test_format_2_opens_whole(format_2):
    profile, table = Profile.from_bytes(format_2), wide_table()
    assert (format_2[len(MAGIC)], list(profile.whole.columns)) == (2, list(table))
    assert profile.whole.columns["paid_by"].labels == {"card": 667, "cash": 667, "größe": 666}
    for name in list(table)[2:]:
        assert np.array_equal(profile.whole.columns[name].sample, table[name])
        assert np.array_equal(profile.parts[Part(None, ("south",))].columns[name].values, np.sort(table[name][1::2]))
    assert {column.score for column in driftgauge.compare(profile, table).columns} == {0}


def test_format_2_is_inflated_only_within_bounds(format_2):
    preamble = format_2[:PREAMBLE]
    for damaged in (format_2[:-1], preamble, preamble + b"text", preamble + zlib.compress(bytes(10**6))):
        with pytest.raises(driftgauge.InputError, match="damaged"):
            Profile.from_bytes(damaged)
    with pytest.raises(driftgauge.InputError, match="MAX_UNPACKED_BYTES"):
        decode(format_2, Limits(max_unpacked_bytes=len(format_2)))


def rewritten(change=lambda header: None, version=None):
    stored = driftgauge.profile({"x": [1.5], "label": ["a"], "none": [None]}).to_bytes()
    written, size = struct.unpack_from("<HQ", stored, len(MAGIC))
    header = json.loads(stored[PREAMBLE : PREAMBLE + size])
    change(header)
    text = json.dumps(header).encode()
    return MAGIC + struct.pack("<HQ", version or written, len(text)) + text + stored[PREAMBLE + size :]


@pytest.mark.parametrize(
    "newer",
    [
        {"version": 99},
        {"change": lambda header: header["layout"]["types"].update(x="audio")},
        {"change": lambda header: header.update(later=1)},
        {"change": lambda header: header["layout"].update(later=1)},
        {"change": lambda header: header["parts"][0].update(later=1)},
        *(
            {"change": lambda header, name=name: header["parts"][0]["columns"][name].update(later=1)}
            for name in ("x", "label", "none")
        ),
    ],
)
def test_a_profile_of_a_newer_release_asks_for_an_upgrade(newer):
    assert Profile.from_bytes(rewritten()).rows == 1
    with pytest.raises(driftgauge.InputError, match="Upgrade driftgauge") as refusal:
        Profile.from_bytes(rewritten(**newer))
    assert "damaged" not in str(refusal.value)


def test_a_profile_that_lacks_a_field_is_damaged():
    with pytest.raises(driftgauge.InputError, match="damaged"):
        Profile.from_bytes(rewritten(lambda header: header["parts"][0].pop("rows")))


def test_readings_are_filed_under_the_released_key_whatever_the_order_of_the_fields():
    released = "None quantile current_to_reference None 0.5"
    backwards = [(field.name, field.type, field.default) for field in reversed(fields(Tuning))]
    assert (
        make_dataclass("Backwards", backwards, namespace={"in_words": vars(Tuning)["in_words"]})().in_words == released
    )
    profile = driftgauge.profile({"x": np.arange(100) / 7})
    verdict = judge(profile, profile, Options(), History())
    assert f"js {released}" in verdict.readings(without_drifted=False)[""]["x"]


def test_merged_batches_with_more_segments_than_one_may_have_read_back():
    batches = [driftgauge.profile({"shop": list(range(first, first + 80))}, segment_by="shop") for first in (0, 80)]
    assert len(Profile.from_bytes(Profile.merge(batches).to_bytes()).segments) == 160


def test_labels_and_segments_that_a_released_profile_spelled_apart_are_one():
    def part(segment, labels):
        rows = sum(labels.values())
        column = {"labels": labels, "count": rows, "nulls": 0, "ceiling": 0, "undercounts": {}}
        return {"window": None, "segment": segment, "rows": rows, "sampled": rows, "columns": {"shop": column}}

    parts = [part(None, {"10": 2, "10.0": 3}), part(["10"], {"10": 2}), part(["10.0"], {"10.0": 3})]
    cut = {"timestamp": None, "window": None, "timezone": "UTC", "segment_by": ["shop"]}
    header = json.dumps({"layout": {"types": {"shop": "categorical"}} | cut, "parts": parts, "arrays": []}).encode()
    profile = Profile.from_bytes(MAGIC + struct.pack("<HQ", 1, len(header)) + header)
    assert {part.segment: one.columns["shop"].labels for part, one in profile.parts.items()} == {
        None: {"10": 5},
        ("10",): {"10": 5},
    }

"""What a profile keeps of its windows and segments, and references made of two profiles."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import driftgauge
from driftgauge import Profile
from driftgauge.options import Options, from_text
from driftgauge.profiles import Part, build_profile, build_window_profiles
from driftgauge.profiles.segments import OTHER_SEGMENTS
from driftgauge.tables import Limits, read_table
from driftgauge.verdicts import History
from support.judged import judge
from support.stored_formats import load

START = datetime(2024, 1, 1, tzinfo=UTC)
DAILY = Options(timestamp="at", window="1d")


def days(*counts):
    times = [START + timedelta(days=day, minutes=row) for day, count in enumerate(counts) for row in range(count)]
    return read_table({"at": times, "x": [1.5] * len(times)}, Limits())


def shops(first, count, rows):
    labels = [f"s{shop}" for shop in range(first, first + count)] * rows
    return {"at": [START] * len(labels), "shop": labels, "x": np.random.default_rng(first).normal(size=len(labels))}


def test_every_window_is_counted_even_without_a_summary_and_the_counts_merge():
    profile = build_profile(days(3, 0, 5, 2), DAILY.layout(), newest_windows=1)
    assert len(profile.windows()) == 1
    merged = Profile.from_bytes(Profile.merge([profile, build_profile(days(1), DAILY.layout())]).to_bytes())
    assert merged.without_windows().volumes == {START: 4, START + timedelta(2): 5, START + timedelta(3): 2}
    assert merged.newest == START + timedelta(days=3, minutes=1)
    assert merged.as_window(START).volumes == {START: 11}


def test_each_window_knows_its_rows_and_its_newest_time():
    windows = build_window_profiles(days(3, 5), DAILY.layout(), Limits(), latest=START + timedelta(9))
    assert [(one.volumes, one.newest - start) for start, one in windows.items()] == [
        ({START: 3}, timedelta(minutes=2)),
        ({START + timedelta(1): 5}, timedelta(minutes=4)),
    ]


def test_a_released_profile_has_the_volumes_of_its_windows():
    profile = Profile.from_bytes(load("profile"))
    assert (list(profile.volumes.values()), profile.newest) == ([60, 60], None)


def test_known_segments_are_kept_and_the_excess_is_pooled_and_reported():
    reference = driftgauge.profile(shops(0, 100, 20), segment_by="shop")
    batches = [
        driftgauge.profile(shops(first, 100, 25 if first else 20), like=reference) for first in range(0, 400, 100)
    ]
    window = Profile.from_bytes(Profile.merge(batches).shrink(known_segments=reference.segments).to_bytes())
    report = driftgauge.compare(reference, window)
    rows = {one.segment["shop"]: one.rows.current for one in report.segments}
    assert {rows[f"s{shop}"] for shop in range(100)} == {20}
    assert (rows[OTHER_SEGMENTS], sum(rows.values())) == (5000, 9500)
    assert "pooled hold 5,000 rows" in report.notes[0]


def test_live_rows_are_never_refused_for_their_segments_but_a_reference_is():
    table, options = read_table(shops(0, 300, 2), Limits()), Options(timestamp="at", window="1d", segment_by="shop")
    [window] = build_window_profiles(table, options.layout({}, [("s99",)]), Limits(), latest=START).values()
    assert (len(window.segments), window.parts[Part(None, ("s99",))].rows) == (101, 2)
    assert window.parts[Part(None, (OTHER_SEGMENTS,))].rows == 400
    with pytest.raises(driftgauge.InputError, match="more than 100 segments"):
        build_profile(table, options.layout())


def test_borrowed_columns_are_judged_against_the_rows_that_they_came_from():
    def profile(rows, seed, shift=0, shuffled=False, moved=0):
        generator = np.random.default_rng(seed)
        a, b, c = generator.normal(size=rows) + 0.3 * generator.normal(size=(3, rows))
        gaps = np.where(generator.random(rows) < 0.1, np.nan, 0)
        b = generator.permutation(b) if shuffled else b
        table = {"a": a + gaps, "b": b + shift + gaps, "c": c + moved, "shop": generator.choice(["x", "y"], rows)}
        return driftgauge.profile(table, segment_by="shop")

    def found(current):
        report = judge(reference, current, Options(joint="kl_gaussian", segment_by="shop"), History()).report
        return (
            report.status,
            report.joint.status,
            {one.column: one.findings[0].kind for one in report.columns if one.findings},
        )

    reference = profile(8000, 0).with_columns_of(profile(1500, 1, shift=5), ["b"])
    assert found(profile(2000, 2, shift=5)) == ("ok", "ok", {})
    assert found(profile(2000, 2, shift=5, moved=1))[2] == {"c": "shift"}
    assert found(profile(2000, 2, shift=5, shuffled=True))[2] == {"b": "dependence"}
    assert "c" not in reference.with_columns_of(reference.without_columns(["c"]), ["c"]).layout.types


def test_a_date_and_a_time_are_one_timestamp_and_are_not_scored():
    table = {"day": ["2024-01-01", "2024-01-02"], "time": ["00:30", "10:00"], "x": [1.5, 2.5]}
    profile = Profile.from_bytes(driftgauge.profile(table, timestamp=["day", "time"], window="1d").to_bytes())
    assert (profile.layout.timestamp, list(profile.layout.types)) == (("day", "time"), ["x"])
    assert profile.newest == START + timedelta(days=1, hours=10)
    assert [column.column for column in driftgauge.compare(profile, table).columns] == ["x"]
    assert [Options(timestamp=from_text(Options, "timestamp", text)).timestamp for text in ("a", "a,b")] == [
        "a",
        ("a", "b"),
    ]


def test_columns_may_be_named_by_their_numbers():
    options = Options(columns={0: {"ignore": True}}, segment_by=np.int64(3), timestamp=1)
    assert (options.ignores("0"), options.segment_by, options.timestamp) == (True, ["3"], "1")

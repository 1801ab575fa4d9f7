"""Profiles merge, shrink and serialise without changing the answer."""

from functools import reduce

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import driftgauge
from driftgauge import Profile
from driftgauge.profiles import LabelSummary, NumericSummary
from driftgauge.profiles.kinds.numeric import summarise_numbers
from driftgauge.profiles.summary import SAMPLED_ROWS, pick_rows

ARRIVALS = {
    "at random": lambda values: values,
    "sorted": np.sort,
    "drifting": lambda values: values + np.linspace(0, 5, len(values)),
    "narrowing": lambda values: values * np.geomspace(1, 1e-6, len(values)),
    "mostly zero": lambda values: np.maximum(values - 0.5, 0),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_folding_a_thousand_batches_keeps_a_true_and_small_bound_on_the_error(arrival):
    values = ARRIVALS[arrival](np.random.default_rng(0).normal(size=100_000))
    batches = summarise_numbers(values.reshape(1000, -1).copy())
    folded = reduce(lambda held, batch: NumericSummary.merge([held, batch]).shrink(256), batches)
    actual = np.abs(folded.at_most(values) - np.sort(values).searchsorted(values, "right")).max() / len(values)
    assert actual <= folded.error < 3 / 256
    assert len(folded.values) <= 258
    assert (folded.count, folded.values[0], folded.values[-1]) == (len(values), values.min(), values.max())
    assert [folded.mean, folded.variance] == pytest.approx([values.mean(), values.var(ddof=1)], rel=1e-9)
    assert folded.gamma_sums == ((values == 0).sum(), pytest.approx(np.log(values[values > 0]).sum()))


def test_shrinking_keeps_every_value_with_a_noticeable_share():
    values = np.append(np.random.default_rng(0).normal(size=99_000), [0.123] * 1000)
    shrunk = driftgauge.profile(values).shrink().whole.columns["value"]
    assert shrunk.heavy_values(0.005).tolist() == [0.123]
    assert shrunk.ties.max() == 1000


def test_the_variance_survives_a_large_offset():
    values = 1e9 + np.random.default_rng(0).normal(size=5000)
    merged = Profile.merge(map(driftgauge.profile, np.array_split(values, 50)))
    assert merged.whole.columns["value"].variance == pytest.approx((values - 1e9).var(ddof=1), rel=1e-7)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_shrunk_label_counts_stay_within_their_bounds(seed):
    labels = np.random.default_rng(seed).zipf(1.3, 20_000).astype(str)
    held = LabelSummary.of({}, 0)
    for batch in np.array_split(labels, 100):
        counts = dict(zip(*(found.tolist() for found in np.unique(batch, return_counts=True)), strict=True))
        held = LabelSummary.merge([held, LabelSummary.of(counts, len(batch))]).shrink(50)
    assert (held.count, len(held.labels)) == (20_000, 50)
    assert held.error <= 1 / 50
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        listed = held.labels.get(label, 0)
        assert listed <= count <= (listed + held.undercounts[held.names.index(label)] if listed else held.ceiling)


def test_a_long_label_column_is_counted_exactly_with_its_rare_labels_and_nulls():
    labels = ["a", " a", "b", None, ""] * 20_000 + ["once", "twice", "twice"]
    counted = driftgauge.profile({"x": labels}).whole.columns["x"]
    assert (counted.labels, counted.nulls) == ({"a": 40_000, "b": 20_000, "once": 1, "twice": 2}, 40_000)


def test_the_sample_of_rows_is_merged_in_proportion_and_stays_aligned():
    def part(rows, offset):
        values = np.random.default_rng(rows).random(rows) + offset
        return driftgauge.profile({"a": values, "b": -values})

    merged = Profile.merge([part(90_000, 0), part(10_000, 5)]).whole
    a, b = (merged.columns[name].sample for name in "ab")
    assert (len(a), (a > 2).mean()) == (SAMPLED_ROWS, pytest.approx(0.1, abs=0.001))
    assert (a == -b).all()


def test_a_column_that_a_batch_lacks_is_null_there():
    merged = Profile.merge([driftgauge.profile({"a": [1, 2], "b": [None, None]}), driftgauge.profile({"b": ["x"]})])
    assert merged.layout.types == {"a": "numeric", "b": "categorical"}
    assert [(column.count, column.nulls) for column in merged.whole.columns.values()] == [(2, 1), (1, 2)]


def test_profiles_that_disagree_do_not_merge_and_like_makes_them_agree():
    first = driftgauge.profile({"x": ["a", "1"], "at": ["2024-01-01"] * 2}, timestamp="at", window="1d")
    later = {"x": [1, 2], "at": ["2024-01-02"] * 2}
    with pytest.raises(driftgauge.InputError, match="'x' is categorical in one profile and numeric in another"):
        Profile.merge([first, driftgauge.profile(later, timestamp="at", window="1d")])
    with pytest.raises(driftgauge.InputError, match="window='1h', but window='1d'"):
        Profile.merge([first, driftgauge.profile(later, like=first, window="1h")])
    merged = Profile.merge([first, driftgauge.profile(later, like=first)])
    assert (merged.whole.columns["x"].labels, len(merged.windows())) == ({"a": 1, "1": 2, "2": 1}, 2)


def test_stored_profiles_are_bounded_and_say_that_they_are_approximate():
    def stored(rows):
        generator = np.random.default_rng(rows)
        table = {"x": generator.normal(size=rows), "code": generator.integers(0, rows // 2, rows).astype(str)}
        return driftgauge.profile(table, columns={"code": {"type": "categorical"}}).to_bytes()

    small, large = stored(20_000), stored(200_000)
    assert len(large) < 1.1 * len(small)
    report = driftgauge.compare(
        Profile.from_bytes(small), Profile.from_bytes(large), columns={"code": {"ignore": True}}
    )
    assert (report.approximate, report.status) == (True, "ok")
    assert not driftgauge.compare([1.5, 2.5], [1.5]).approximate


def test_identifiers_rare_words_and_ignored_columns_leave_no_values():
    table = {
        "email": [f"user{index}@example.com" for index in range(200)],
        "note": [f"the {'box' if index else 'parcel'} number {index} was left outside" for index in range(200)],
        "salary": ["confidential"] * 200,
        "x": [1, 2] * 100,
    }
    stored = driftgauge.profile(table, columns={"salary": {"ignore": True}}).to_bytes()
    assert not any(word in stored for word in (b"example.com", b"parcel", b"confidential"))


def test_the_same_input_gives_the_same_bytes_and_they_read_back_whole(flights):
    month = flights.filter(pl.col("month") == 1)
    options = {"timestamp": "time_hour", "window": "1w", "segment_by": "origin"}
    stored = driftgauge.profile(month, **options).to_bytes()
    assert driftgauge.profile(month, **options).to_bytes() == Profile.from_bytes(stored).to_bytes() == stored


def test_a_wrong_time_zone_in_a_profile_is_blamed_on_the_profile():
    with pytest.raises(driftgauge.InputError, match=r"profile is damaged.*not a time zone"):
        Profile.from_bytes(driftgauge.profile([1.5]).to_bytes().replace(b'"UTC"', b'" TC"'))


@given(st.data())
def test_damaged_bytes_are_refused_or_still_make_sense(data):
    table = {"x": [1.5, 2, None, 2], "label": list("aabc")}
    stored = bytearray(driftgauge.profile(table).to_bytes())
    stored[data.draw(st.integers(0, len(stored) - 1))] = data.draw(st.integers(0, 255))
    try:
        profile = Profile.from_bytes(bytes(stored[: data.draw(st.sampled_from([None, None, -5, 30]))]))
    except driftgauge.InputError as error:
        assert "profile" in str(error)
    else:
        assert driftgauge.compare(table, profile).rows.current == 4


@settings(max_examples=10)
@example(1, 1000, "as they come", "in a tree", 0.1)
@example(2, 1000, "sorted", "one at a time", 0)
@given(
    st.integers(0, 1000),
    st.sampled_from([1, 7, 200]),
    st.sampled_from(["as they come", "sorted"]),
    st.sampled_from(["one at a time", "all at once", "in a tree"]),
    st.sampled_from([0, 0.1, 1]),
)
def test_however_a_table_is_cut_into_batches_its_summary_gives_the_same_answer(seed, count, order, merging, shift):
    generator = np.random.default_rng(seed)

    def table(shift):
        smooth = generator.normal(shift, 1, 300_000)
        sparse = np.where(generator.random(300_000) < 0.1, np.nan, np.maximum(0, smooth - 0.3) ** 3)
        return pl.DataFrame({"smooth": smooth, "sparse": sparse})

    def merged(profiles):
        return Profile.merge(profiles).shrink()

    reference, current = table(0), table(shift)
    like, rows = driftgauge.profile(reference), current.sort("smooth") if order == "sorted" else current
    batches = [driftgauge.profile(batch, like=like).shrink() for batch in rows.iter_slices(len(rows) // count)]
    while merging == "in a tree" and len(batches) > 1:
        batches = [merged(batches[first : first + 2]) for first in range(0, len(batches), 2)]
    summary = merged(batches) if merging == "all at once" else reduce(lambda *two: merged(two), batches)

    summarised = driftgauge.compare(like.shrink(), summary).columns
    for rough, exact in zip(summarised, driftgauge.compare(reference, current).columns, strict=True):
        assert (rough.current.count, rough.current.nulls) == (exact.current.count, exact.current.nulls)
        assert [rough.current.mean, rough.current.std] == pytest.approx(
            [exact.current.mean, exact.current.std], rel=1e-9
        )
        assert (rough.score, rough.status) == (pytest.approx(exact.score, abs=0.003), exact.status)
    assert not any(driftgauge.compare(current, summary, method=m).drifted for m in ("js", "kl", "ks", "wasserstein"))


def test_labels_that_first_come_late_are_counted_and_sampled():
    cells = ["early", " early", None, ""] * 5000 + ["late"] * 4000 + ["last"]
    column = driftgauge.profile({"label": cells}).whole.columns["label"]
    assert column.labels == {"early": 10_000, "late": 4000, "last": 1}
    assert column.sample.tolist() == [(cells[row] or "").strip() or None for row in pick_rows(len(cells))]

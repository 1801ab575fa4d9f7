"""Breaks that hardly move a histogram, and harmless changes that look like them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import driftgauge
from driftgauge import Profile
from driftgauge.profiles.distinct import RELATIVE_ERROR, Distinct, hashed_cells


def findings(reference, current, **options):
    report = driftgauge.compare(reference, current, **options)
    found = [(None, one) for one in report.findings]
    found += [(column.column, one) for column in report.columns for one in column.findings]
    assert report.drifted == bool(found)
    return {(name, one.kind): one.message for name, one in found}


@pytest.mark.parametrize(
    ("centre", "far", "ending"),
    [
        (50, 4_155_550_000 + np.arange(25) * 17, "up to about 4,200,000,000"),
        (50, [-9999] * 25, "down to -9999"),
        (1e9, 1e9 + 123_456 + np.arange(25), "up to about 1,000,100,000"),
        (50, np.finfo(float).max - np.arange(25) * 1e300, "up to about 1.798e+308"),
    ],
)
def test_the_furthest_value_is_quoted_in_full_only_if_rows_share_it(centre, far, ending):
    before, after = np.random.default_rng(0).normal(centre, 10, (2, 2000))
    after[:25] = far
    assert findings(before, after)["value", "out_of_range"].endswith(ending)


def outcomes(share, rows=200_000):
    rare = round(share * rows)
    return ["fraud"] * rare + ["ok", "ok", "review", "ok"] * ((rows - rare) // 4)


def orders(rows, seed=0):
    generator = np.random.default_rng(seed)
    ids = [f"o{seed}-{row}" for row in range(rows)]
    return pl.DataFrame({"id": ids, "x": generator.normal(size=rows), "shop": generator.choice(["a", "b"], rows)})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0.002, 0.02, {("value", "label_share"): "The share of 'fraud' rose from 0.2% to 2%"}),
        (0.01, 0.04, {("value", "label_share"): "The share of 'fraud' rose from 1% to 4%"}),
        (0.01, 0, {("value", "vanished_labels"): "'fraud' has vanished; it held 1% of rows"}),
        (0, 0.01, {("value", "new_labels"): "The new label 'fraud' holds 1% of rows"}),
        (0.01, 0.02, {}),
        (0.0001, 0.001, {}),
    ],
)
def test_a_rare_label_matters_when_it_changes_several_times_over(before, after, expected):
    assert findings(outcomes(before), outcomes(after)) == expected
    flags = [(np.array(outcomes(share)) == "fraud") * 1 for share in (before, after)]
    assert bool(findings(*flags)) == bool(expected)


def test_a_few_rows_of_a_rare_label_are_chance():
    assert findings(outcomes(0.002), outcomes(0.02, 100)) == findings(outcomes(0.01), outcomes(0, 300)) == {}


@pytest.mark.parametrize("columns", [["id", "x", "shop"], ["x", "shop"]])
@pytest.mark.parametrize(("before", "after"), [(10_000, 500), (2000, 2000), (100_000, 100_000)])
def test_rows_that_come_twice_are_one_finding_about_the_table(columns, before, after):
    reference, current = orders(before).select(columns), orders(after, 1).select(columns)
    assert findings(reference, current) == {}
    [(where, message)] = findings(reference, pl.concat([current, current])).items()
    assert (where, message[:6], message[9:]) == (
        (None, "duplicates"),
        "About ",
        " of rows are copies of others, where about none were",
    )
    assert int(message[6:8]) == pytest.approx(50, abs=2)


def test_copies_are_found_across_stored_batches():
    reference, current = driftgauge.profile(orders(5000)), orders(600, 1)
    batches = [driftgauge.profile(rows, like=reference).to_bytes() for rows in current.iter_slices(50)]
    for times, expected in ((1, []), (2, [(None, "duplicates")])):
        assert list(findings(reference, Profile.merge(map(Profile.from_bytes, batches * times)))) == expected


def test_an_id_that_is_always_the_same_is_a_finding_about_its_column():
    assert findings(orders(5000), orders(500, 1).with_columns(id=pl.lit("o1"))) == {
        ("id", "duplicates"): "About 100% of values are copies of others, where about none were"
    }


@pytest.mark.parametrize(("before", "after"), [(200, 50_000), (3000, 30_000), (50_000, 200)])
def test_rows_and_ids_that_repeat_by_nature_are_not_duplicates(before, after):
    def visits(rows):
        generator = np.random.default_rng(rows)
        customers = generator.integers(0, 5000, rows)
        return {"email": [f"u{one}@example.com" for one in customers], "age": customers % 60, "plan": customers % 3}

    assert findings(visits(before), visits(after)) == {}


def test_rounding_does_not_make_duplicates():
    assert findings(orders(5000).drop("id"), orders(3000, 1).drop("id").with_columns(pl.col("x").round(2))) == {}


@pytest.mark.parametrize("count", [1, 300, 20_000, 50_000, 70_000, 600_000])
def test_distinct_values_are_counted_closely_and_merge_exactly(count):
    hashes = hashed_cells(pl.int_range(count, eager=True), "id").to_numpy()
    whole = Distinct.of(hashes)
    assert whole.count == pytest.approx(count, rel=4 * RELATIVE_ERROR)
    halves = [Distinct.of(hashes[: count * 2 // 3]), Distinct.of(hashes[count // 3 :])]
    assert np.array_equal(Distinct.merge(halves).marks, whole.marks)


@pytest.mark.parametrize(
    ("rows", "broken", "cell", "expected"),
    [
        (500, 5, np.nan, {("value", "nulls"): "Nulls rose from 0% to 1%"}),
        (20_000, 200, np.nan, {("value", "nulls"): "Nulls rose from 0% to 1%"}),
        (20_000, 100, -3, {("value", "out_of_range"): "0.5% of values are negative, where none ever were"}),
        (600, 3, -3, {("value", "out_of_range"): "0.5% of values are negative, where none ever were"}),
        (20_000, 100, 0, {}),
        (100, 1, np.nan, {}),
        (20_000, 5, -3, {}),
    ],
)
def test_what_has_always_held_is_watched_as_such(rows, broken, cell, expected):
    generator = np.random.default_rng(0)
    reference, current = (20 + generator.gamma(2, 300, size) for size in (20_000, rows))
    current[:broken] = cell
    assert findings(reference, current) == expected
    assert findings(Profile.from_bytes(driftgauge.profile(reference).to_bytes()), current).keys() == expected.keys()
    assert findings(-reference, -current).keys() == expected.keys()


def test_a_small_reference_proves_little_about_what_always_holds():
    generator = np.random.default_rng(0)
    current = generator.gamma(2, 300, 20_000)
    current[:100], current[100:300] = -3, np.nan
    assert findings(generator.gamma(2, 300, 200), current) == {}


@pytest.mark.parametrize("written", [lambda day: day, str, lambda day: f"{day:%d %b %Y}", lambda day: f"{day:%Y%m%d}"])
def test_dates_that_turn_into_words_are_a_type_finding(written):
    days = [date(2024, 1, 1) + timedelta(row % 300) for row in range(500)]
    reference = Profile.from_bytes(driftgauge.profile({"day": list(map(written, days)), "x": [1] * 500}).to_bytes())
    assert findings(reference, {"day": ["oops"] * 500, "x": [1] * 500}) == {
        ("day", "type"): "500 cells (100%) are not dates, such as 'oops'"
    }
    assert findings(reference, {"day": [f"{day + timedelta(900)}T10:00:00Z" for day in days], "x": [1] * 500}) == {}


def test_values_in_the_gaps_of_a_thin_tail_are_a_shift_and_not_a_recalibration():
    generator = np.random.default_rng(0)
    winter = np.append(np.round(generator.normal(35, 5, 2000)), [55, 55, 60, 60, 66])
    assert findings(winter, np.round(generator.normal(56, 4, 300))).keys() == {
        ("value", "shift"),
        ("value", "out_of_range"),
    }
    assert ("value", "off_grid") in findings(winter, np.round(generator.normal(35, 5, 300)) + 2.4)


@pytest.mark.parametrize("seed", range(5))
def test_probabilities_that_crowd_towards_one_equal_their_float32_copy(seed):
    exact = expit(np.random.default_rng(seed).normal(0, 10, 5000))
    narrow = exact.astype(np.float32)
    assert findings(exact, narrow) == findings(narrow, exact) == findings(exact, list(map(str, narrow))) == {}


@pytest.mark.parametrize(("sound", "garbled"), [(0, 300), (150, 150), (290, 10)])
def test_a_garbled_label_is_called_a_wrong_encoding(sound, garbled):
    current = ["Bern"] * 600 + ["Genève"] * sound + ["GenÃ¨ve"] * garbled
    assert findings((["Bern"] * 2 + ["Genève"]) * 3000, current) == {
        ("value", "renamed_label"): "'Genève' now reads 'GenÃ¨ve', which looks like a wrong encoding"
    }

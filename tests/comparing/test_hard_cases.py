"""Small inputs that break drift tools, and the right result for each."""

import json
import math
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.estimators import ESTIMATORS, divergence
from driftgauge.profiles import Part

every_method = pytest.mark.parametrize("method", ESTIMATORS)
BINNED_AND_RANK = ["js", "kl", "psi", "hellinger", "tv", "ks", "kl_cdf"]


def draws(count=500, seed=0):
    return np.random.default_rng(seed).gamma(9, 1, count)


def columns(reference, current, **options):
    report = driftgauge.compare(reference, current, **options)
    json.dumps(report.to_dict(), allow_nan=False)
    return {column.column: column for column in report.columns}


def one(reference, current, **options):
    return columns({"x": reference}, {"x": current}, **options)["x"]


def messages(column):
    return {finding.kind: finding.message for finding in column.findings}


@every_method
def test_an_all_null_reference_column_stops_no_other(method):
    found = columns({"a": draws(), "b": [None] * 500}, {"a": draws(seed=1), "b": draws()}, method=method)
    assert (found["a"].status, found["b"].status) == ("ok", "insufficient_data")


@every_method
def test_values_against_nulls(method):
    column = one(draws(), [None] * 500, method=method)
    assert (column.score, column.status, messages(column)) == (None, "drifted", {"nulls": "Nulls rose from 0% to 100%"})


@every_method
@pytest.mark.parametrize("empty", [[], {}, {"x": []}, pl.DataFrame({"x": []}, {"x": pl.Float64})])
def test_empty_tables(method, empty):
    report = driftgauge.compare({"x": draws()}, empty, method=method, joint="kl_gaussian")
    assert [part.status for part in (report, report.columns[0], report.joint)] == ["insufficient_data"] * 3
    with pytest.raises(driftgauge.InputError, match="reference is empty"):
        driftgauge.compare(empty, {"x": draws()}, method=method)


@every_method
def test_the_same_distribution_but_mostly_null(method):
    column = one(draws(), [*draws(200, 1), *[None] * 300], method=method)
    assert (column.status, list(messages(column))) == ("drifted", ["nulls"])


def test_nulls_in_one_column_take_no_rows_from_another():
    table = {
        "a": draws(),
        "b": np.where(np.arange(500) % 2, np.nan, draws()),
        "c": np.where(np.arange(500) % 2, draws(), np.nan),
    }
    report = driftgauge.compare(table, table, joint="kl_gaussian")
    assert report.columns[0].current.count == 500
    assert (report.joint.status, report.joint.score) == ("insufficient_data", None)
    assert "no row of the reference table is complete" in report.joint.notes[0]


@every_method
@pytest.mark.parametrize("odd", [[math.nan, math.inf, -math.inf], ["NaN", "Infinity", "-Infinity"]])
def test_nan_and_infinities_are_counted_apart(method, odd):
    column = one(draws(), [*draws(100, 1).tolist(), *odd], method=method)
    assert (column.current.count, column.current.nulls, column.current.infinities) == (100, 1, 2)
    assert math.isfinite(column.score)


@pytest.mark.parametrize("binning", ["quantile", "uniform"])
@pytest.mark.parametrize("method", BINNED_AND_RANK)
def test_one_huge_value_adds_no_bins_and_no_drift(method, binning):
    reference, current = np.random.default_rng(0).uniform(0, 100, (2, 20_000))
    plain, spiked = (
        one(reference, values, method=method, binning=binning) for values in (current, np.append(current, 1e12))
    )
    assert (spiked.status, spiked.histogram.edges) == ("ok", plain.histogram.edges)


@every_method
def test_values_far_above_the_range_are_out_of_range_and_not_null(method):
    column = one(draws(), np.append(draws(250, 1), draws(250, 2) + 1000), method=method)
    assert (column.status, column.current.nulls) == ("drifted", 0)
    assert messages(column)["out_of_range"].startswith("50% of values are far outside")


@every_method
@pytest.mark.parametrize("constant", [0, 7, 0.1, "a"])
def test_constants(method, constant):
    same = one([constant] * 80, [constant] * 30, method=method)
    assert (same.score, same.status) == (0, "ok")
    other = one([constant] * 80, [constant + ("b" if constant == "a" else 1)] * 30, method=method)
    assert other.status == "drifted"


@every_method
@pytest.mark.parametrize("distinct", [draws(200), list(range(1, 201))])
def test_zeros_against_distinct_values_either_way_round(method, distinct):
    for sides in (([0] * 200, distinct), (distinct, [0] * 200)):
        column = one(*sides, method=method)
        assert (column.status, math.isfinite(column.score)) == ("drifted", True)


@every_method
def test_zero_has_its_own_cell(method):
    column = one(np.append([0] * 900, draws(100)), np.append([0] * 500, draws(500, 1)), method=method)
    assert column.status == "drifted"
    zero = column.histogram.edges.index(0)
    assert (column.histogram.reference[: zero + 1], column.histogram.current[: zero + 1]) == ([0, 900], [0, 500])


@pytest.mark.parametrize("method", ["kl", "psi"])
@pytest.mark.parametrize("direction", ["current_to_reference", "reference_to_current"])
def test_a_missing_top_tenth_is_finite(method, direction):
    assert 0 < one(draws(1000), np.sort(draws(1000))[:900], method=method, direction=direction).score < 1


@every_method
def test_a_fourth_label_is_named_with_its_share(method):
    column = one(list("abc") * 100, list("abcd") * 75, method=method)
    assert (column.status, messages(column)) == ("drifted", {"new_labels": "The new label 'd' holds 25% of rows"})


def test_label_shares_count_and_not_their_totals():
    assert one(["a"] * 900 + ["b"] * 300, ["a"] * 90 + ["b"] * 30).score == 0


@pytest.mark.parametrize("rows", [600, 2000, 20_000])
def test_postcodes_stay_labels_as_typed(tmp_path, rows):
    generator = np.random.default_rng(0)
    codes = [f"{code:05}" for code in generator.choice(40_000, 300, replace=False)]
    for name in ("a", "b"):
        pl.DataFrame({"zip": generator.choice(codes, rows)}).write_csv(tmp_path / name)
    column = columns(tmp_path / "a", tmp_path / "b")["zip"]
    assert (column.type, column.status) == ("categorical", "ok")
    assert driftgauge.profile(tmp_path / "a").whole.columns["zip"].labels.keys() <= set(codes)


def test_two_words_and_a_number_are_three_labels():
    assert one(["yes", "no", 7] * 20, [7, "no", "yes"] * 20).histogram.labels == ["7", "no", "yes"]


def test_the_spellings_of_true_are_one_label():
    column = one([True] * 90 + [False] * 10, ["true"] * 4 + ["True"] * 3 + ["TRUE"] * 3 + ["FALSE"] * 90)
    assert (column.status, column.histogram.labels, column.histogram.current) == (
        "drifted",
        ["false", "true"],
        [90, 10],
    )


@every_method
def test_the_same_numbers_in_any_storage_type(method):
    whole = np.random.default_rng(0).integers(1, 40, 400)
    tenths = (whole / 10).tolist()
    for forms in (
        [whole.astype(kind) for kind in ("int16", "float32", "float64", "str")] + [[Decimal(int(v)) for v in whole]],
        [tenths, np.float32(tenths), [str(v) for v in tenths], pl.Series([Decimal(str(v)) for v in tenths])],
    ):
        for reference, current in zip(forms, forms[1:] + forms[:1], strict=True):
            column = one(reference, current, method=method)
            assert (column.type, column.status, column.score) == ("numeric", "ok", pytest.approx(0, abs=1e-6))


def test_a_late_fraction_and_a_late_key_are_read(tmp_path):
    records = [{"x": 1}] * 150 + [{"x": 1.5, "late": "here"}]
    (tmp_path / "a.json").write_text(json.dumps(records))
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, records)))
    for table in (records, tmp_path / "a.json", tmp_path / "b.jsonl"):
        found = columns(table, table)
        assert (found["x"].current.max, found["late"].current.nulls, found["late"].current.count) == (1.5, 150, 1)


@every_method
def test_words_in_place_of_numbers(method):
    for current in (["high"] * 300, [*draws(200, 1).tolist(), *["high"] * 300]):
        column = one(draws(), current, method=method)
        assert (column.status, column.current.nulls, list(messages(column))) == ("drifted", 0, ["type"])
        assert "300 cells" in messages(column)["type"]
        assert "'high'" in messages(column)["type"]


def test_numbers_in_place_of_words():
    assert "type" in messages(one(["low", "high"] * 100, [0, 1] * 100))


def test_a_missing_column_and_a_new_one():
    found = columns({"a": draws(), "old": draws()}, {"a": draws(), "new": draws()})
    assert [(c.status, list(messages(c))) for c in found.values()] == [
        ("ok", []),
        ("drifted", ["schema"]),
        ("skipped", ["schema"]),
    ]


@every_method
def test_twelve_rows_are_too_few_but_still_get_a_score(method):
    report = driftgauge.compare(draws(2000), draws(12, 1), method=method)
    assert (report.status, report.drifted, report.columns[0].score >= 0) == ("insufficient_data", False, True)


def test_disjoint_samples_score_near_one():
    values = np.random.default_rng(0).random((2, 500))
    assert 0.98 < one(values[0], values[1] + 50).score <= 1


def test_one_batch_and_nine_give_the_same_profile():
    whole = driftgauge.profile({"x": list(range(1, 10))})
    merged = driftgauge.Profile.merge(driftgauge.profile({"x": [value]}) for value in range(1, 10))
    assert merged.to_bytes() == whole.to_bytes()
    assert (merged.whole.columns["x"].mean, merged.whole.columns["x"].variance) == (5, 7.5)


def test_shares_that_differ_in_the_last_bit():
    for shares in np.random.default_rng(0).dirichlet([1] * 5, 200):
        assert 0 <= divergence.of_vectors(shares, [np.nextafter(shares[0], 1), *shares[1:]]).js_distance < 1e-7


@pytest.mark.parametrize("zeros", [0, 5])
def test_a_gamma_with_a_small_shape(zeros):
    reference, current = np.random.default_rng(0).gamma(0.25, 1, (2, 5000))
    column = one(reference, np.append(current, [0] * zeros), method="kl_gamma")
    assert [column.details[side]["shape"] for side in ("reference", "current")] == pytest.approx([0.25] * 2, abs=0.015)
    assert (column.status, column.score) == ("ok", pytest.approx(0, abs=0.005))


def test_kl_cdf_on_ratings():
    q, p = np.array([100, 200, 400, 200, 100]), np.array([50, 100, 250, 300, 300])
    column = one(np.repeat(range(1, 6), q), np.repeat(range(1, 6), p), method="kl_cdf")
    assert (column.method, column.score) == ("kl_cdf", pytest.approx((p / 1000 * np.log(p / q)).sum(), abs=0.01))


@pytest.mark.parametrize("direction", ["current_to_reference", "reference_to_current"])
def test_the_joint_result_names_a_stuck_column(direction):
    reference = {name: draws(seed=seed) for seed, name in enumerate("abc")}
    joint = driftgauge.compare(
        reference, reference | {"b": [9.1] * 500}, joint="kl_gaussian", direction=direction
    ).joint
    assert (joint.status, joint.score, joint.details["degenerate_columns"]) == ("drifted", None, ["b"])
    assert "'b' is constant" in joint.findings[0].message


def test_a_null_segment_key_is_a_segment_of_its_own():
    table = {"x": draws(300), "*": ["eu", "us", None] * 100}
    profile = driftgauge.profile(table, segment_by="*")
    assert {segment: profile.parts[Part(None, segment)].rows for segment in profile.segments} == {
        ("eu",): 100,
        ("us",): 100,
        (None,): 100,
    }
    assert {"*": None} in [segment.segment for segment in driftgauge.compare(table, table, segment_by="*").segments]


def test_awkward_names_are_ordinary_columns(tmp_path):
    names = ["*", "^a.*$", "a.b", "<b>", "=1+1", "a/b", "ab"]
    frame = pl.DataFrame({name: draws(seed=seed) for seed, name in enumerate(names)})
    frame.write_csv(tmp_path / "[a]*.csv")
    frame.write_parquet(tmp_path / "b.parquet")
    for table in (
        frame,
        frame.to_pandas(),
        frame.to_arrow(),
        frame.to_dicts(),
        tmp_path / "[a]*.csv",
        tmp_path / "b.parquet",
    ):
        found = columns(frame, table, joint="kl_gaussian", joint_columns=names[:2])
        assert {name: column.score for name, column in found.items()} == dict.fromkeys(names, 0)

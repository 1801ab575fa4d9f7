"""What must hold for every estimator, with no exemptions."""

import json
import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import driftgauge
from driftgauge.estimators import ESTIMATORS, divergence

every_method = pytest.mark.parametrize("method", [*ESTIMATORS, "kl_gaussian"])
seeds = st.integers(0, 2**32 - 1)
any_cells = st.lists(st.none() | st.floats() | st.integers(-3, 3) | st.floats(0, 10), min_size=1, max_size=60)


@st.composite
def positive_samples(draw):
    """Values that every estimator can serve: smooth, rounded or partly zero."""
    generator = np.random.default_rng(draw(seeds))
    values = generator.gamma(draw(st.floats(0.5, 20)), draw(st.floats(10, 100)), draw(st.integers(40, 600)))
    values = np.where(generator.random(len(values)) < draw(st.sampled_from([0, 0.4])), 0, values)
    return values.round(draw(st.sampled_from([0, 1, 12])))


def scored(method, reference, current, **options):
    if method == "kl_gaussian":
        return driftgauge.compare(reference, current, joint=method, **options).joint
    (column,) = driftgauge.compare(reference, current, method=method, **options).columns
    return column


def score(method, reference, current, **options):
    result = scored(method, reference, current, **options)
    if method == "kl_gengamma" and result.current.count < 100:
        # Three parameters from so few values can put the divergence past the largest float. Then js rightly stands in.
        assume(not any("too far apart" in note for note in result.notes))
    assert result.method == method
    return result.score


@every_method
@given(positive_samples())
def test_a_sample_against_itself_scores_zero(method, values):
    result = scored(method, values, values)
    assert (result.method, result.status) == (method, "ok")
    assert result.score == pytest.approx(0, abs=1e-8)


@every_method
@given(positive_samples(), seeds)
def test_row_order_changes_nothing(method, values, seed):
    shuffle = np.random.default_rng(seed).permutation
    current = values[::2] * 1.3
    assert score(method, shuffle(values), shuffle(current)) == pytest.approx(score(method, values, current), rel=1e-9)


@every_method
@given(positive_samples(), st.sampled_from([2.0**-20, 0.5, 2.0**30]))
def test_the_unit_of_measurement_changes_nothing(method, values, unit):
    current = values[::2] * 1.25 + 0.015625
    assert score(method, values * unit, current * unit) == pytest.approx(
        score(method, values, current), rel=1e-3, abs=1e-6
    )


@every_method
@given(positive_samples(), st.integers(2, 9))
def test_merged_and_stored_profiles_score_as_their_table_does(method, values, batches):
    first, *others = np.array_split(values, batches)
    like = driftgauge.profile(first)
    merged = driftgauge.Profile.merge([like, *(driftgauge.profile(batch, like=like) for batch in others)])
    stored = driftgauge.Profile.from_bytes(merged.to_bytes())
    current = values[::2] * 1.3
    assert score(method, stored, current) == pytest.approx(score(method, values, current), rel=1e-6, abs=1e-9)


@every_method
@pytest.mark.parametrize("change", ["shift", "noise"])
def test_the_score_grows_with_the_change(method, change):
    generator = np.random.default_rng(1)
    reference, current, noise = (
        generator.normal(40, 1, 4000),
        generator.normal(40, 1, 4000),
        generator.normal(size=4000),
    )
    scores = [
        score(method, reference, current + size * (noise if change == "noise" else 1)) for size in (0, 0.8, 1.5, 2.5)
    ]
    assert all(smaller < larger for smaller, larger in pairwise(scores))


@every_method
def test_binned_scores_level_off_once_samples_stop_overlapping_and_the_others_do_not(method):
    values = np.random.default_rng(2).gamma(30, 1, 1000)
    near, far = (score(method, values, values + shift) for shift in (100, 200))
    bounded = method == "ks" or (method in ESTIMATORS and ESTIMATORS[method].labels)
    assert far == near if bounded else far > near


@every_method
@given(any_cells, any_cells)
def test_any_floats_give_valid_json_and_a_score_that_is_finite_or_null(method, reference, current):
    result = scored(method, reference, current, min_rows=1)
    assert result.score is None or 0 <= result.score < math.inf
    json.loads(result.model_dump_json(), parse_constant=pytest.fail)
    if result.score is not None and result.threshold is not None and result.score > result.threshold:
        assert result.status == "drifted"


@every_method
def test_an_explicit_threshold_is_obeyed_literally(method):
    generator = np.random.default_rng(3)
    reference, current = generator.gamma(9, 1, 500), generator.gamma(9, 1.5, 500)
    exact = score(method, reference, current)
    option = "joint_threshold" if method == "kl_gaussian" else "threshold"
    statuses = [scored(method, reference, current, **{option: limit}).status for limit in (exact * 0.999, exact)]
    assert statuses == ["drifted", "ok"]


@every_method
def test_the_automatic_threshold_tells_a_real_change_from_noise_and_from_a_trivial_one(method):
    generator = np.random.default_rng(4)

    def status(rows, shift):
        return scored(method, generator.normal(20, 1, rows), generator.normal(20 + shift, 1, rows)).status

    assert [status(30, 0.3), status(200_000, 0.05), status(4000, 0.7)] == ["ok", "ok", "drifted"]


@pytest.mark.parametrize("method", [name for name, estimator in ESTIMATORS.items() if "direction" in estimator.options])
def test_direction_swaps_the_sides_and_base_rescales(method):
    generator = np.random.default_rng(5)
    wide, narrow = generator.gamma(2, 2, 900), generator.gamma(4, 1, 700)
    options = {"bins": [2, 4, 6]}
    nats = score(method, wide, narrow, **options)
    assert score(method, narrow, wide, direction="reference_to_current", **options) == pytest.approx(nats)
    assert score(method, narrow, wide, **options) != pytest.approx(nats, rel=0.05)
    assert score(method, wide, narrow, base=2, **options) == pytest.approx(nats / math.log(2))


@pytest.mark.parametrize("method", ESTIMATORS)
def test_labels_are_scored_by_the_method_or_by_js_with_a_note(method):
    column = scored(method, ["a", "b"] * 50, ["a", "a", "a", "b"] * 25)
    served = ESTIMATORS[method].labels
    assert (column.method, bool(column.notes)) == ((method, False) if served else ("js", True))


@given(st.lists(st.tuples(*[st.floats(1e-9, 1) | st.just(0.0)] * 3), max_size=12))
def test_the_js_distance_is_a_metric(weights):
    p, q, r = zip((1, 1, 1), *weights, strict=True)

    def distance(first, second):
        return divergence.of_vectors(first, second).js_distance

    assert distance(p, q) == distance(q, p)
    assert distance(p, r) <= distance(p, q) + distance(q, r) + 1e-7

"""Each estimator against independent truth: published values, closed forms and scipy."""

import math

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import integrate, stats
from scipy.spatial.distance import jensenshannon
from sklearn.datasets import load_iris

import driftgauge
from driftgauge.estimators import divergence
from driftgauge.estimators.models import Model
from driftgauge.estimators.parametric import GeneralisedGamma

GOALS = np.repeat(np.arange(2, 9), [3, 3, 5, 6, 3, 2, 3]).tolist()


def model(**fields):
    return TypeAdapter(Model).validate_python(fields)


def column(reference, current, **options):
    (result,) = driftgauge.compare(reference, current, **options).columns
    assert result.method == options.get("method", "js")
    return result


def test_generalised_kl_takes_the_vectors_as_given():
    result = divergence.of_vectors([0.4629, 0.2515, 0.9685], [0.1282, 0.8687, 0.4996])
    assert result.kl_generalized == pytest.approx(0.7372678653853546, rel=1e-12)
    assert result.kl == pytest.approx(0.4314654253, abs=1e-10)


def test_goals_against_uniform():
    result = divergence.against_model(GOALS, model(family="uniform"), base=2)
    assert [result.entropy_p, result.kl, result.js_distance] == pytest.approx(
        [2.7182975703, 0.0890573518, 0.1476211854], abs=1e-10
    )


def test_goals_against_a_fitted_binomial():
    result = divergence.against_model(GOALS, model(family="binomial", n=25), base=2)
    assert result.model["p"] == pytest.approx(0.1936)
    assert result.kl == pytest.approx(0.1775438187, abs=1e-10)
    assert result.entropy_q == pytest.approx(stats.binom(25, 0.1936).entropy() / math.log(2))


def test_a_poisson_model_keeps_its_mass_outside_the_sample():
    result = divergence.against_model(GOALS, model(family="poisson"))
    shares = np.bincount(GOALS)[2:] / 25
    assert result.kl == pytest.approx((shares * np.log(shares / stats.poisson(4.84).pmf(range(2, 9)))).sum())
    assert result.entropy_q == pytest.approx(stats.poisson(4.84).entropy())


def test_continuous_models_are_fitted_as_scipy_fits_them_and_the_true_one_ranks_first():
    sample = np.random.default_rng(0).beta(2, 1.2, 4000)
    beta, *others = divergence.ranked(sample, [model(family=family) for family in ("normal", "gamma", "beta")])
    assert [beta.model["a"], beta.model["b"]] == pytest.approx(stats.beta.fit(sample, floc=0, fscale=1)[:2], rel=1e-5)
    assert beta.kl < 0.005 < others[0].kl <= others[1].kl
    gamma = divergence.against_model(sample, model(family="gamma", scale=0.2)).model
    assert gamma["shape"] == pytest.approx(stats.gamma.fit(sample, floc=0, fscale=0.2)[0], rel=1e-4)


@pytest.mark.parametrize(
    ("p_rows", "q_rows", "features", "expected"),
    [
        (slice(0, 25), slice(25, 50), [0, 2], 0.190000),
        (slice(0, 25), slice(25, 50), [0, 1, 2, 3], 0.857386),
        (slice(0, 50), slice(50, 100), [0, 2], 26.676254),
        (slice(50, 100), slice(0, 50), [0, 2], 133.529972),
        (slice(0, 50), slice(50, 100), [0, 1, 2, 3], 52.723921),
    ],
)
def test_kl_gaussian_on_fishers_irises(p_rows, q_rows, features, expected):
    iris = load_iris(as_frame=True).data
    names = list(iris.columns[features])
    report = driftgauge.compare(iris[q_rows], iris[p_rows], joint="kl_gaussian", joint_columns=names)
    assert report.joint.score == pytest.approx(expected, abs=1e-6)


def test_kl_gaussian_drops_what_is_degenerate_on_both_sides():
    def table(seed):
        a, b = np.random.default_rng(seed).normal(seed / 4, 1, (2, 500))
        return {"a": a * 1e-6, "b": b + 1e6, "sum": a + b, "constant": np.full(500, 0.1)}

    joint = driftgauge.compare(table(0), table(1), joint="kl_gaussian").joint
    plain = driftgauge.compare(table(0), table(1), joint="kl_gaussian", joint_columns=["a", "b"]).joint
    assert (joint.details["dimensions"], joint.score) == (2, pytest.approx(plain.score))


def test_closed_forms_of_the_gamma_families():
    assert GeneralisedGamma(math.log(2), 3, 1.5).kl(GeneralisedGamma(math.log(3), 2, 1.2)) == pytest.approx(
        0.2442187706, abs=1e-10
    )
    assert GeneralisedGamma(math.log(1), 2).kl(GeneralisedGamma(math.log(2), 3)) == pytest.approx(
        1.3498043871, abs=1e-10
    )


def test_kl_gamma_fits_as_scipy_does_and_adds_the_zeros_as_a_point_mass():
    generator = np.random.default_rng(0)
    q, p = generator.gamma(3, 2, 900), generator.gamma(2, 1, 600)
    q_fit, p_fit = (stats.gamma(*stats.gamma.fit(sample, floc=0)) for sample in (q, p))
    positive = integrate.quad(lambda x: p_fit.pdf(x) * (p_fit.logpdf(x) - q_fit.logpdf(x)), 0, 200)[0]
    assert column(q, p, method="kl_gamma").score == pytest.approx(positive, rel=1e-6)
    with_zeros = column(np.append(q, [0] * 100), np.append(p, [0] * 400), method="kl_gamma", smoothing=0)
    assert with_zeros.score == pytest.approx(stats.entropy([0.4, 0.6], [0.1, 0.9]) + 0.6 * positive, rel=1e-6)


def test_kl_gengamma_recovers_its_parameters():
    def sample(a, d, p):
        return stats.gengamma(d / p, p, scale=a).rvs(200_000, random_state=0)

    result = column(sample(3, 2, 1.2), sample(2, 3, 1.5), method="kl_gengamma")
    assert [result.details["current"][name] for name in "adp"] == pytest.approx([2, 3, 1.5], rel=0.04)
    assert (result.score, result.notes) == (pytest.approx(0.2442, abs=0.005), [])


def test_kl_normal_uses_sample_variances_and_says_when_it_fits_badly():
    q, p = [1, 2, 3, 4, 5], [2, 4, 6]
    assert column(q, p, method="kl_normal").score == pytest.approx(math.log(math.sqrt(2.5) / 2) + (4 + 1) / 5 - 0.5)
    generator = np.random.default_rng(0)
    result = column(generator.normal(size=900), generator.lognormal(size=900), method="kl_normal")
    assert [result.details[side]["fits_well"] for side in ("reference", "current")] == [True, False]
    assert "fits the current values badly" in result.notes[0]


@pytest.mark.parametrize("decimals", [15, 4, 2, 1])
def test_kl_cdf_of_two_normals_even_when_rounding_fills_them_with_ties(decimals):
    generator = np.random.default_rng(0)
    p, q = (generator.normal(0, std, 100_000).round(decimals) for std in (1, math.sqrt(2)))
    assert column(q, p, method="kl_cdf").score == pytest.approx(0.0966, abs=0.015)


def test_kl_cdf_of_an_exponential_against_a_normal():
    generator = np.random.default_rng(0)
    q, p = generator.normal(3, 2, 100_000), generator.exponential(1, 100_000)
    assert column(q, p, method="kl_cdf").score == pytest.approx(1.2371, abs=0.03)


def test_kl_cdf_of_a_point_mass_beside_a_density():
    generator = np.random.default_rng(0)
    q, p = (
        generator.exponential(scale, 100_000) * (generator.random(100_000) > zeros)
        for scale, zeros in ((2, 0.3), (1, 0.6))
    )
    expected = stats.entropy([0.6, 0.4], [0.3, 0.7]) + 0.4 * (math.log(2) - 0.5)
    assert column(q, p, method="kl_cdf").score == pytest.approx(expected, abs=0.015)


def test_kl_cdf_of_shrunk_profiles_uses_their_true_samples():
    generator = np.random.default_rng(0)
    q, p = (driftgauge.profile(generator.normal(mean, 1, 50_000)).shrink() for mean in (0, 1))
    assert column(q, p, method="kl_cdf").score == pytest.approx(0.5, abs=0.07)


def test_a_negative_kl_cdf_estimate_is_kept_in_the_details():
    values = np.random.default_rng(0).normal(size=100)
    result = column(values, values, method="kl_cdf")
    assert result.details["raw"] < result.score == 0


def test_binned_estimators_agree_with_scipy_on_given_right_closed_edges():
    q_counts, p_counts = np.array([30, 50, 20, 0]), np.array([5, 20, 30, 5])
    reference, current = (np.repeat([0, 1, 1.5, 99], counts) for counts in (q_counts, p_counts))
    q, p = q_counts / 100, p_counts / 60
    smooth_q, smooth_p = (q_counts + 0.5) / 102, (p_counts + 0.5) / 62
    for method, expected in {
        "js": jensenshannon(p, q, base=2),
        "kl": stats.entropy(smooth_p, smooth_q),
        "psi": ((smooth_p - smooth_q) * np.log(smooth_p / smooth_q)).sum(),
        "hellinger": math.sqrt(1 - np.sqrt(p * q).sum()),
        "tv": (30 / 60 - 20 / 100) + 5 / 60,
    }.items():
        result = column(reference, current, method=method, bins=[0, 1, 2])
        assert result.score == pytest.approx(expected), method
    assert (result.histogram.reference, result.histogram.current) == (q_counts.tolist(), p_counts.tolist())
    infinite = column(reference, current, method="kl", bins=[0, 1, 2], smoothing=0)
    assert (infinite.score, infinite.status) == (None, "drifted")
    assert "infinite" in infinite.notes[0]


def test_the_scale_of_js():
    normal = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert column(normal, normal + 0.24).score == pytest.approx(0.1, abs=0.003)
    assert column(["a"] * 1000, ["a"] * 980 + ["b"] * 20).score == pytest.approx(0.1, abs=0.003)


def test_uniform_bins_have_equal_widths_that_no_outlier_moves():
    values = np.random.default_rng(0).random(2000)
    edges = column(np.append(values, 1e12), values, bins=8, binning="uniform").histogram.edges
    assert np.diff(edges) == pytest.approx([1 / 8] * 8, abs=0.005)


@pytest.mark.parametrize("decimals", [15, 0])
def test_ks_and_wasserstein_agree_with_scipy(decimals):
    generator = np.random.default_rng(0)
    q, p = generator.normal(0, 3, 700).round(decimals), generator.exponential(2, 450).round(decimals)
    assert column(q, p, method="ks").score == pytest.approx(stats.ks_2samp(p, q).statistic)
    assert column(q, p, method="wasserstein").score == pytest.approx(stats.wasserstein_distance(p, q) / q.std(ddof=1))


@pytest.mark.parametrize("decimals", [4, 15])
@pytest.mark.parametrize("shift", [0.01, 20])
def test_the_cdf_distances_of_long_columns_are_scipys(decimals, shift):
    generator = np.random.default_rng(0)
    before, after = generator.normal(0, 1, 150_000).round(decimals), generator.normal(shift, 2, 90_000).round(decimals)
    ks, wasserstein = (driftgauge.compare(before, after, method=name).columns[0] for name in ("ks", "wasserstein"))
    assert ks.score == pytest.approx(stats.ks_2samp(before, after).statistic, rel=1e-12)
    assert wasserstein.details["distance"] == pytest.approx(stats.wasserstein_distance(before, after), rel=1e-10)


@pytest.mark.parametrize("lower_rows", [480, 500, 520, 540])
@pytest.mark.parametrize("spread", [0.1, 0.2])
def test_gengamma_finds_the_higher_of_two_peaks(lower_rows, spread):
    noise = np.random.default_rng(0).normal(0, spread, 1000)
    values = np.exp(2 * (np.arange(1000) >= lower_rows) + noise)
    [column] = driftgauge.compare({"x": values}, {"x": values}, method="kl_gengamma").columns
    a, d, p = (column.details["reference"][name] for name in "adp")

    def best_with(power):
        shape, _, scale = stats.gamma.fit(values**power, floc=0)
        return stats.gengamma.logpdf(values, shape, power, scale=scale ** (1 / power)).mean()

    found = stats.gengamma.logpdf(values, d / p, p, scale=a).mean()
    assert found >= max(map(best_with, np.geomspace(0.05, 30, 15))) - 1e-6

"""Measured metrics, against scikit-learn's."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from driftgauge import InputError, Profile, compare, profile
from driftgauge.profiles.model.stable_hashes import codes_of, hashed_ids
from support import models
from support.models import ANIMALS, BINARY, MULTICLASS, REGRESSION, figures

# Stored hashes must find their labels after any upgrade.
SEVEN = 9003679163841227253


def calibration_error(confidence, hits):
    bins = np.ceil(confidence * 10).clip(1)
    return sum(abs((hits - confidence)[bins == one].sum()) for one in set(bins)) / len(hits)


def of_classes(table, **how):
    truth, said = table["truth"].to_numpy(), table["said"].to_numpy()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, said, **how)
    return {"accuracy": metrics.accuracy_score(truth, said), "precision": precision, "recall": recall, "f1": f1}


def of_binary(table):
    truth, chance = table["truth"].to_numpy(), table["chance"].to_numpy()
    return of_classes(table, average="binary") | {
        "roc_auc": metrics.roc_auc_score(truth, chance),
        "log_loss": metrics.log_loss(truth, chance),
        "brier": metrics.brier_score_loss(truth, chance),
        "calibration_error": calibration_error(chance, truth),
    }


def of_multiclass(table):
    truth, chances = table["truth"].to_numpy(), table.select("^p_.*$").to_numpy()
    return of_classes(table, average="macro") | {
        "roc_auc": metrics.roc_auc_score(truth, chances, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, chances),
        "brier": ((chances - (truth[:, None] == ANIMALS)) ** 2).sum(axis=1).mean(),
        "calibration_error": calibration_error(chances.max(axis=1), truth == table["said"].to_numpy()),
    }


def of_regression(table):
    truth, said = table["truth"], table["said"]
    rmse = metrics.mean_squared_error(truth, said) ** 0.5
    return {"mae": metrics.mean_absolute_error(truth, said), "rmse": rmse, "bias": (said - truth).mean()}


TASKS = {
    "binary": (models.binary, BINARY, of_binary),
    "multiclass": (models.multiclass, MULTICLASS, of_multiclass),
    "regression": (models.regression, REGRESSION, of_regression),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_table_and_each_segment_have_scikit_learns_figures(task):
    rows, model, truth_of = TASKS[task]
    reference, current = rows(seed=1), rows(seed=2)
    report = compare(reference, current, model=model, segment_by="region")
    assert (report.quality.task, report.quality.status, report.quality.labelled) == (task, "ok", 1)
    assert figures(report.quality) == pytest.approx(truth_of(current))
    assert figures(report.quality, "reference") == pytest.approx(truth_of(reference))
    assert len(report.segments) == 4
    for segment in report.segments:
        assert figures(segment.quality) == pytest.approx(truth_of(current.filter(**segment.segment)))
    assert {"truth", "id"}.isdisjoint(column.column for column in report.columns)


@pytest.mark.parametrize("task", TASKS)
def test_stored_profiles_of_parts_merge_to_the_figures_of_the_whole(task):
    rows, model, truth_of = TASKS[task]
    reference, current = profile(rows(seed=1), model=model), rows(40_000, seed=2).sort("a")
    merged = []
    for part in current.iter_slices(5000):
        merged = [Profile.from_bytes(Profile.merge([*merged, profile(part, like=reference)]).to_bytes())]
    found, expected = figures(compare(reference, merged[0]).quality), truth_of(current)
    assert found.pop("roc_auc", 0) == pytest.approx(expected.pop("roc_auc", 0), abs=0.001)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("squeeze", [lambda p: 0.5 + p * 1e-7, lambda p: p * 1e-9, lambda p: p.round(1)])
def test_roc_auc_holds_however_close_the_scores_are(squeeze):
    table = models.binary(20_000).with_columns(squeeze(pl.col("chance")).alias("chance"))
    stored = Profile.from_bytes(profile(table.drop("a", "b", "idle"), model=BINARY).to_bytes())
    assert figures(compare(stored, stored).quality)["roc_auc"] == pytest.approx(of_binary(table)["roc_auc"], abs=0.001)


@pytest.mark.parametrize(
    ("said", "truth", "model"),
    [
        ((False, True), (0.0, 1.0), {}),
        (("No", "Yes"), ("false", "TRUE"), {}),
        (("ok", "fraud"), ("ok", " fraud"), {}),
        ((2, 1), ("2", "1.0"), {}),
        (("some", "none"), ("some", "none"), {}),
        ((0, 1), (0, 1), {"prediction": None}),
        ((0, 1), ("ok", "fraud"), {"prediction": None, "positive": "fraud"}),
        (("ok", "bad"), ("ok", "bad"), {"probability": {"bad": "chance", "ok": "other"}, "positive": "bad"}),
        ((0, 1), (0, 1), {"probability": {0: "other", 1: "chance"}}),
    ],
)
def test_classes_may_be_spelled_in_any_way(said, truth, model):
    plain = models.binary(500).with_columns(other=1 - pl.col("chance"))
    table = plain.with_columns(said=pl.Series(said)[plain["said"]], truth=pl.Series(truth)[plain["truth"]])
    assert figures(compare(table, table, model=BINARY | model).quality) == pytest.approx(of_binary(plain))


def test_with_no_probability_the_task_follows_from_the_values():
    table = models.multiclass(500)
    quality = compare(table, table, model=REGRESSION).quality
    assert figures(quality) == pytest.approx(of_classes(table, average="macro"))
    assert compare(*[models.binary(500)] * 2, model=REGRESSION).quality.task == "binary"
    stars = table.with_columns(pl.col("said", "truth").rank("dense").cast(int))
    assert compare(stars, stars, model=REGRESSION).quality.task == "multiclass"
    told = compare(stars, stars, model=REGRESSION | {"task": "regression"}).quality
    assert figures(told) == pytest.approx(of_regression(stars))


def test_a_list_of_probabilities_names_the_classes():
    table = models.multiclass(500)
    model = {"probability": ["p_emu", "p_cat", "p_dog"], "target": "truth"}
    assert figures(compare(table, table, model=model).quality) == pytest.approx(of_multiclass(table))


@pytest.mark.parametrize(
    "current",
    [
        models.binary(seed=2).filter(truth=1),
        models.binary(seed=2).drop("truth", "id"),
        models.labelled_only(models.binary(seed=2), False),
        models.labelled_only(models.binary(seed=2), pl.int_range(pl.len()) < 5),
    ],
)
def test_one_class_or_no_labels_is_neither_an_error_nor_ok(current):
    report = compare(models.binary(seed=1), current, model=BINARY)
    assert report.quality.status == "insufficient_data"
    assert figures(report.quality)["roc_auc"] is None
    assert not [one for column in report.columns for one in column.findings if one.kind in ("nulls", "schema")]


def test_ids_hash_alike_however_they_are_written_and_for_good():
    spellings = [[7], ["7"], [7.0], [" 7.00 "], pl.Series([7], dtype=pl.Decimal(4, 2)), pl.Series([7], dtype=pl.UInt8)]
    assert {hashed_ids(pl.Series(one))[0] for one in spellings} == {SEVEN}
    assert len({hashed_ids(pl.Series([one]))[0] for one in (10**15, 1e15, "1000000000000000")}) == 1
    uuid = "0a1b2c3d-0000-4000-8000-00000000abcd"
    hashes = hashed_ids(pl.Series([uuid, uuid.upper(), "007", "é", "ab", "ba", None, " "])).tolist()
    assert hashes[0] == hashes[1] and len({SEVEN, *hashes[1:6]}) == 6 and hashes[6:] == [0, 0]
    assert len(set(hashed_ids(pl.int_range(200_000, eager=True)))) == 200_000


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ({"target": "truth"}, "Name the model's `prediction`"),
        (BINARY | {"prediction": "saidd"}, "Did you mean 'said'"),
        (BINARY | {"probability": "a"}, "from 0 to 1"),
        (BINARY | {"target": "b"}, "are quantities"),
        (BINARY | {"target": "region"}, "more than two classes"),
        (BINARY | {"positive": "late"}, "No target is of the class 'late'"),
        (BINARY | {"target": "said"}, "only one role"),
        (BINARY | {"importance": {"idel": 1}}, "Did you mean 'idle'"),
        (BINARY | {"task": "regression"}, "the task is binary"),
        (BINARY | {"targt": "x"}, "Did you mean 'target'"),
    ],
)
def test_a_model_that_does_not_fit_the_reference_is_refused(model, problem):
    with pytest.raises(InputError, match=problem):
        compare(models.binary(200), models.binary(200), model=model)


def test_a_profile_must_have_been_made_with_the_model():
    with pytest.raises(InputError, match="made with model=None"):
        compare(models.binary(200), profile(models.binary(200)), model=BINARY)


@pytest.mark.parametrize("task", TASKS)
def test_a_damaged_profile_is_refused_or_can_be_judged(task):
    rows, model, _ = TASKS[task]
    data, generator = (
        profile(rows(30).drop("a", "b", "idle", "region"), model=model).to_bytes(),
        np.random.default_rng(0),
    )
    refused = 0
    for place in generator.integers(22, len(data), 60):
        byte = generator.choice(list(b"0123456789" if chr(data[place]).isdigit() else b"\x00\x7f\xff"))
        try:
            damaged = Profile.from_bytes(data[:place] + bytes([byte]) + data[place + 1 :])
            compare(damaged, Profile.merge([damaged, damaged]), causes="none").to_dict()
        except InputError:
            refused += 1
    assert 0 < refused < 60


def test_probabilities_that_are_nearly_all_unusable_are_not_judged():
    percentages = models.binary(800, seed=1).with_columns(pl.col("chance") * 100)
    quality = compare(models.binary(), percentages, model=models.BINARY).quality
    statuses = {one.metric: one.status for one in quality.metrics}
    assert (statuses["accuracy"], statuses["roc_auc"], statuses["log_loss"]) == ("ok", *["insufficient_data"] * 2)
    assert f"{(percentages['chance'] <= 1).sum()} of 800 have a usable probability" in str(quality.notes)


def test_the_name_of_a_class_means_the_same_whatever_the_others_are():
    names = ("cat", "none", "EUR 5", "1", "1,5", "1.234", "yes", "3 days", "class 2")
    assert codes_of(names).tolist() == [codes_of((name,))[0] for name in names]


def test_one_profile_is_measured_afresh_for_each_task():
    table = {"truth": [0, 1, 1, 1] * 20, "said": [0, 1, 1, 0] * 20}
    model = {"target": "truth", "prediction": "said"}
    made = profile(table, model=model)
    for task, recall in (("binary", 2 / 3), ("multiclass", 5 / 6), ("binary", 2 / 3)):
        found = compare(made, made, model=model | {"task": task}).quality.metrics
        assert next(one.reference for one in found if one.metric == "recall") == pytest.approx(recall)

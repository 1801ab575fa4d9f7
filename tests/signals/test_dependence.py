import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import driftgauge
from driftgauge.signals import dependence
from driftgauge.signals.dependence import measure_dependence


def table(seed):
    """`b` follows `a` more closely as the seed grows."""
    a, b, c = np.random.default_rng(seed).normal(size=(3, 300))
    return {"a": a, "b": b + seed * a / 2, "c": c}


def summary(columns):
    return driftgauge.profile(columns).whole


def changes(before, after, names):
    def fisher(side):
        r = np.corrcoef([stats.norm.ppf((stats.rankdata(side[name]) - 0.5) / 300) for name in names])
        return np.arctanh(r - np.eye(len(names)))

    return pytest.approx(abs(fisher(after) - fisher(before)), abs=1e-4)


def test_a_reference_is_scored_once_for_all_its_windows(monkeypatch):
    scored, score = [], dependence.normal_scores
    monkeypatch.setattr(dependence, "normal_scores", lambda columns: scored.append(1) or score(columns))
    reference = summary(table(0))
    for seed in (1, 2, 3):
        [block] = measure_dependence(replace(reference), summary(table(seed)), ["a", "b", "c"])
        assert block.size == changes(table(0), table(seed), "abc")
    assert len(scored) == 4


def test_kept_scores_serve_no_other_columns_even_among_threads():
    reference, current = summary(table(0)), summary(table(1))
    swapped = replace(reference, columns=reference.columns | {"b": summary(table(2)).columns["b"]})
    cases = [
        (reference, table(0), "abc"),
        (reference, table(0), "ac"),
        (swapped, table(0) | {"b": table(2)["b"]}, "abc"),
    ]
    with ThreadPoolExecutor(3) as threads:
        blocks = threads.map(lambda case: next(measure_dependence(case[0], current, list(case[2]))), cases * 4)
    for block, (_, before, names) in zip(blocks, cases * 4, strict=True):
        assert block.size == changes(before, table(1), names)


def test_nothing_of_a_reference_outlives_it():
    reference = summary(table(0))
    [block] = measure_dependence(reference, summary(table(1)), ["a", "b", "c"])
    kept = [weakref.ref(one) for one in (*reference.columns.values(), block._before)]
    del reference, block
    gc.collect()
    assert not any(one() for one in kept)

"""Labels are counted, merged and hashed as integers. Here the same is done with their text."""

import zlib
from collections import Counter

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.profiles import LabelSummary, Profile
from driftgauge.profiles.comparable import comparable
from driftgauge.profiles.kinds.categorical import POOLED
from driftgauge.profiles.kinds.groups import Groups
from driftgauge.tables import Column
from driftgauge.tables.values.concealing import concealed, may_be_personal, recognised

EMAIL = "ann@example.org"
TIDY = {" a ": "a", "a": "a", "7.0": "7", "7": "7", "": None, None: None, EMAIL: concealed(EMAIL), "é": "é"}


def built(*columns, parts=(None,)):
    picks = [np.arange(0, len(columns[0] if rows is None else rows), 3) for rows in parts]
    return LabelSummary.build([Column("categorical", pl.Series(cells)) for cells in columns], parts, picks)


@pytest.mark.parametrize("rows", [1, 50, 20_000])
def test_each_column_has_its_own_labels_in_each_part(rows):
    generator = np.random.default_rng(rows)
    untidy = generator.choice(np.array(list(TIDY), object), rows).tolist()
    many = [f"n{number}" for number in generator.integers(0, rows, rows)]
    columns = [[*untidy[1:], "a"], generator.integers(0, 5, rows).tolist(), many, ["a"] * (rows - 1) + ["last"]]
    parts = [None, np.arange(0, rows, 2), generator.permutation(rows)[:7], np.arange(0)]
    for cells, summaries in zip(columns, built(*columns, parts=parts), strict=True):
        for part, summary in zip(parts, summaries, strict=True):
            labels = [TIDY.get(cells[row], str(cells[row])) for row in (range(rows) if part is None else part)]
            assert summary.labels == Counter(filter(None, labels))
            assert (summary.nulls, summary.rows) == (labels.count(None), len(labels))
            assert summary.sample.tolist() == [POOLED if label == TIDY[EMAIL] else label for label in labels[::3]]


def test_a_group_has_only_the_labels_and_bounds_of_its_own_parts():
    cells = ["a"] * 5 + ["b"] * 3 + ["c"], ["b"] * 4 + ["d"] * 2, ["e"] * 3
    first, second, third = (built(own)[0][0] for own in cells)
    groups = Groups([3, 2, 1], [[0, 1], [1, 2]], [[np.arange(3), np.array([1])], [np.arange(2), np.arange(1)]])
    lossy, exact = LabelSummary.merge_groups([first.shrink(2), second, third], groups)
    assert (lossy.labels, lossy.ceiling, lossy.sample.tolist()) == ({"a": 5, "b": 7, "d": 2}, 1, ["a", "a", "b", "b"])
    assert dict(zip(lossy.names, lossy.undercounts.tolist(), strict=True)) == {"a": 0, "b": 0, "d": 1}
    assert (exact.labels, exact.complete, exact.sample.tolist()) == ({"b": 4, "d": 2, "e": 3}, True, ["b", "b", "e"])


@pytest.mark.parametrize("points", [1, 20, 40])
def test_of_equal_labels_the_last_in_the_alphabet_are_kept_whether_hashed_or_not(points):
    summary = LabelSummary.of({f"{letter}{number}": 1 for letter in ("", "A", "z") for number in range(15)}, 45)
    hashed = summary.naming_only(LabelSummary.of({"A1": 1, "z1": 1, "z2": 1}, 3).vocabulary)
    assert sum(name.startswith("[label ") for name in hashed.names) == 27
    assert sorted(hashed.shrink(points).names) == sorted(hashed.names)[-points:]


def test_a_shrunk_profile_holds_no_rare_name_even_in_memory():
    table = {"name": [f"Name{row % 300}x" for row in range(900)], "plan": ["free", "paid"] * 450}
    profile = driftgauge.profile(table, columns={"name": {"type": "categorical"}})
    for column in profile.shrink().whole.columns.values():
        assert column.vocabulary.spellings.base is None  # A view would keep the other names alive.
        assert [spelling for spelling in column.vocabulary.spellings if "Name" in spelling] == []


def test_a_stored_reference_serves_every_window_without_being_copied():
    names, typed = [f"Name{row % 300}x" for row in range(900)], {"columns": {"name": {"type": "categorical"}}}
    reference = Profile.from_bytes(driftgauge.profile({"name": names}, **typed).to_bytes())
    window = driftgauge.profile({"name": names[:100] + ["Name7x"] * 50}, like=reference)
    prepared, current = comparable(reference, window)
    assert prepared is reference
    assert [name for name in current.whole.columns["name"].names if "Name" in name] == ["Name7x"]


@pytest.mark.parametrize("label", ["ann%40example.org", "203.0.113.7", "123456789", "pwd=a\nb\nb", "token=abc123"])
def test_one_personal_label_is_found_among_many_of_like_digits(label):
    harmless = [f"sku-{number}" for number in range(3000)] + ["ann%50example.org", "12345678"]
    assert recognised(label)
    assert (may_be_personal(harmless), may_be_personal([*harmless, label])) == (False, True)


def test_a_negative_zero_is_the_label_zero_in_its_own_column_and_in_the_next():
    def table(first):
        return {"delta": [first, *[0.0, 1.0] * 100], "level": [1.0, *[0.0, 2.0] * 100]}

    report = driftgauge.compare(table(0.0), table(-0.0), columns={name: {"type": "categorical"} for name in table(0)})
    assert [(one.status, one.histogram.labels[0]) for one in report.columns] == [("ok", "0")] * 2


@pytest.mark.parametrize(
    "twins",
    [
        ["ywuqzjjlljjzquwy", "zwomqjgeegjqmowz"],
        [
            "bNNNNNYNYNYYYNYNNNNNYNNYNNYYNNYNNNNNNYYYNYNYNYYYNNYYNNYNNYYYYNYYY",
            "bNNNNNYNNYYYNNNNNNNNNYYYYYNYYYNNYNNNNYNNYNNNNYYYYNNYYNNYNYNYNNNYN",
        ],
    ],
)
def test_labels_with_one_checksum_stay_apart(twins):
    assert zlib.crc32(twins[0].encode()) == zlib.crc32(twins[1].encode())
    assert driftgauge.profile({"word": twins * 30}).whole.columns["word"].labels == dict.fromkeys(twins, 30)

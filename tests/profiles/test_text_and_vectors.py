"""The profiles of text and embeddings merge, stay small, mean the same in every release, and give nobody away."""

import contextlib
import zlib

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge import InputError, Profile
from driftgauge.profiles.kinds.embedding import folded
from driftgauge.profiles.kinds.text import TextSummary
from driftgauge.profiles.text_forms import FORMS, forms_of
from driftgauge.profiles.words import wording_of
from support.prose import some, texts, vectors


def stored(table, **options):
    return Profile.from_bytes(driftgauge.profile(table, **options).to_bytes())


def test_batches_merge_into_the_profile_of_all_their_rows():
    table = pl.DataFrame({"prompt": some(texts(600), 0.1, str.upper), "vector": vectors(600)})
    merged, whole = Profile.merge(map(stored, table.iter_slices(70))), stored(table)
    for name in table.columns:
        assert np.array_equal(merged.whole.columns[name].sample, whole.whole.columns[name].sample)
    assert [column.score for column in driftgauge.compare(merged, table).columns] == [0, 0]


def test_a_stored_column_stays_near_a_megabyte():
    words = np.array(" ".join(texts(50)).split())
    letters = np.random.default_rng(0).choice(words, (4200, 150))
    for cells in vectors(6000, dimension=1536), list(map(" ".join, letters)):
        assert 400_000 < len(driftgauge.profile({"cells": cells}).to_bytes()) < 1_200_000


def test_hashes_and_the_projection_are_those_of_stored_profiles():
    found = wording_of(pl.Series(["Refunded 12 twice"]))
    assert found.words.tolist() == [sorted(zlib.crc32(word.encode()) % 2**14 + 1 for word in ("refun", "…", "twice"))]
    assert found.fingerprints.tolist() == [zlib.crc32("Refunded … twice".encode()) % 2**20 + 1]
    assert folded(np.array([[1.0, 2, 4, 8, 16, 32, 64, 128]])).tolist() == [[-17, -34, -68, -136]]


@pytest.mark.parametrize("dimension", [16, 128, 384])
def test_even_the_best_inverse_does_not_give_a_vector_back(dimension):
    given = vectors(50, dimension=dimension)
    kept = stored({"vector": given}).whole.columns["vector"].sample.astype(float)
    guessed = kept @ np.linalg.pinv(folded(np.eye(dimension)))
    assert np.linalg.norm(guessed - given, axis=1).mean() > 0.6


@pytest.mark.parametrize(
    ("rows", "added", "hidden"),
    [
        (9, "for Quillfeather", "quill"),
        (300, "mail zebedee@example.org", "zebedee"),
        (300, "password: swordfish!", "swordfish"),
        (300, "Bearer abcdefghijklmnopq", "abcdefghij"),
        (300, "call +44 7911 123456", "7911"),
        (300, "请联系zebedee@example.org谢谢", "zebedee"),
        (300, "我的电话是13812345678请回电", "13812345678"),
        (300, "番号は078-05-1120です", "078-05"),
        (300, "密钥是AKIAABCDEFGHIJKLMNOP谢谢", "abcdefghij"),
    ],
)
def test_rare_words_and_personal_values_are_neither_stored_nor_quoted(rows, added, hidden):
    for change in (lambda text: f"{text} {added}", lambda _: f"Please do {added} today"):
        current = {"prompt": some(texts(600, 2), rows / 600, change)}
        report = driftgauge.compare({"prompt": texts(600)}, current)
        assert hidden.encode() not in (driftgauge.profile(current).to_bytes() + report.to_html().encode()).lower()


def test_a_few_sentences_are_text_from_the_first_row():
    assert b"lodger" not in driftgauge.profile([{"note": "my lodger has not paid the rent since May"}]).to_bytes()


def test_sentences_are_text_though_one_message_fills_most_rows():
    prompts = ["Error: upstream timeout"] * 600 + texts(100)
    assert texts(100)[3].encode() not in driftgauge.profile({"prompt": prompts}).to_bytes()
    (column,) = driftgauge.compare(stored({"prompt": texts(600, 2)}), stored({"prompt": prompts})).columns
    assert column.findings[0].message == "86% of rows are now exactly 'Error: upstream timeout'"


def test_long_labels_with_a_tail_stay_labels():
    ranks = np.random.default_rng(0).zipf(1.7, 3000) % 150
    assert stored({"job": np.array(texts(150))[ranks].tolist()}).layout.types == {"job": "categorical"}


def test_a_large_profile_of_one_error_message_is_judged_as_text():
    current = stored({"prompt": ["Error: upstream timeout"] * 5940 + [None] * 60}).retyped({"prompt": "text"})
    (column,) = driftgauge.compare({"prompt": texts(600)}, Profile.from_bytes(current.to_bytes())).columns
    assert (column.current.count, column.current.nulls) == (5940, 60)
    assert "100% of rows are now exactly 'Error: upstream timeout'" in [one.message for one in column.findings]


@pytest.mark.parametrize(
    ("cell", "told"), [("error", "are not vectors, such as 'error'"), ([0.0] * 8, "all zeros rose from 0% to 100%")]
)
def test_bad_vectors_that_passed_for_labels_are_judged_as_vectors(cell, told):
    (column,) = driftgauge.compare({"vector": vectors(200, dimension=8)}, stored({"vector": [cell] * 30})).columns
    assert told in column.findings[0].message


def test_one_unusable_cell_is_a_finding_unless_the_reference_has_such_cells_too():
    reference = {"prompt": texts(600), "vector": vectors(600)}
    current = {"prompt": [*texts(599, 2), "word " * 200_000], "vector": vectors(598, 2).tolist()}
    current["vector"] += [[None] * 64, [0.5, 0.5]]
    found = [[finding.kind for finding in one.findings] for one in driftgauge.compare(reference, current).columns]
    assert found == [["length"], ["infinities", "dimension"]]
    assert [(column.status, column.notes) for column in driftgauge.compare(current, current).columns] == [
        ("ok", ["It has 1 text of over 100,000 characters."]),
        ("ok", ["It has 1 vector with a NaN, a null or an infinity. It has 1 list of another length than 64."]),
    ]


def test_text_that_was_only_counted_asks_for_a_new_reference():
    assert TextSummary.decode({"count": 300, "nulls": 0}, iter([]), 300).unread == 300
    counted = stored({"prompt": texts(300)}, columns={"prompt": {"ignore": True}}).to_bytes()
    # As formats 1 and 2 held it. Spaces keep the header's length.
    old = Profile.from_bytes(counted.replace(b'"ignored"', b'"text"   '))
    (column,) = driftgauge.compare(old, {"prompt": texts(300)}).columns
    assert (column.status, "needs a new reference" in column.notes[0]) == ("insufficient_data", True)
    assert driftgauge.compare(old, {"prompt": some(texts(300), 0.5, lambda _: None)}).drifted
    assert (
        driftgauge.compare(Profile.merge([old, stored({"prompt": texts(300, 1)})]), {"prompt": texts(300)}).status
        == "ok"
    )


def test_a_damaged_profile_is_refused_or_can_be_judged():
    table = {
        "prompt": some(texts(30), 0.4, lambda _: "it is the same in many rows"),
        "vector": vectors(30, dimension=8),
    }
    sound, generator = driftgauge.profile(table), np.random.default_rng(0)
    data, refused = sound.to_bytes(), 0
    for _ in range(150):
        damaged = bytearray(data)
        at = generator.integers(len(data))
        damaged[at] = generator.choice(list(b"0179")) if chr(data[at]).isdigit() else generator.integers(256)
        refused += 1
        with contextlib.suppress(InputError):
            driftgauge.compare(Profile.from_bytes(bytes(damaged)), sound).to_html()
            refused -= 1
    assert 20 < refused < 150


def test_a_text_has_every_form_whose_pattern_it_matches():
    pieces = [
        "plain.",
        "café",
        "“😀”",
        "Привет",
        "Ωμέγα",
        "مرحبا",
        "שלום",
        "नमस्ते",
        "สวัสดี",
        "かな",
        "안녕",
        "你好",
        "cafÃ©",
    ]
    cells = pl.Series([None, *pieces, *(f"{one} {other}" for one in pieces for other in pieces)])
    bits = forms_of(cells)
    for place, form in enumerate(FORMS.values()):
        assert (bits >> place & 1).tolist() == cells.str.contains(form.pattern).fill_null(False).to_list(), form.words

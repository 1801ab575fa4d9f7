"""Labels that are the same, however they were written."""

import numpy as np
import pytest

import driftgauge
from driftgauge.tables import tidy_labels
from driftgauge.tables.values.garbling import garbled_pair
from support.files import cells

TRUTHS = (np.arange(200) % 4 == 0).tolist()
FLAGS = [(False, True), (0, 1), (0.0, 1.0), ("f", "t"), ("F", "T"), ("False", "True"), ("0", "1")]


def flags(words, truths=TRUTHS):
    return {"paid": [None, *(words[truth] for truth in truths)], "x": [0.5] * (len(truths) + 1)}


def test_equal_numbers_are_one_label():
    assert set(tidy_labels(["10", "10.0", "10.00", " 10,0", "1e+1", "1.0E1"])) == {"10"}
    assert tidy_labels(["1.50", ".5", "-0.0", "1e-05", "100"]) == ["1.5", "0.5", "0", "0.00001", "100"]


def test_codes_stay_as_they_are_typed():
    codes = ["010", "010.0", "12E4", "1,5", "1,000", "1.2.0", "v1.0", "+44"]
    assert tidy_labels(codes) == codes


@pytest.mark.parametrize("reference", FLAGS, ids=str)
@pytest.mark.parametrize("options", [{}, {"segment_by": "paid"}], ids=str)
def test_flags_are_the_same_in_any_spelling(reference, options):
    for expected in (flags(reference), driftgauge.profile(flags(reference), **options)):
        for current in FLAGS:
            report = driftgauge.compare(expected, flags(current), **options)
            assert (report.status, max(column.score for column in report.columns)) == ("ok", 0)
        assert driftgauge.compare(expected, flags(("t", "f")), **options).status == "drifted"


def test_a_monitor_remembers_how_its_reference_spells_flags(sqlite_api):
    sqlite_api.ok("PUT", "/v1/monitors/m", json={})
    sqlite_api.ok("PUT", "/v1/monitors/m/reference", json=flags((False, True)))
    sqlite_api.ok("POST", "/v1/monitors/m/samples", json=flags((0, 1)))
    for truth in TRUTHS[:20]:
        sqlite_api.ok("POST", "/v1/monitors/m/samples", json={"paid": "ft"[truth], "x": 0.5})
    assert sqlite_api.ok("GET", "/v1/monitors/m")["file_habits"]["flags"] == {"paid": "true"}
    (check,) = sqlite_api.ok("POST", "/v1/monitors/m/checks")["items"]
    assert check["status"] == "ok"


def test_letters_and_digits_are_flags_only_where_the_reference_has_flags():
    assert cells({"sex": ["f"], "code": ["1"]}, {"sex": ["f", "m"], "code": ["1", "a"]}) == {"sex": ["f"], "code": [1]}
    assert cells({"paid": [0, 1, 2]}, {"paid": [True, False]}) == {"paid": [0, 1, 2]}


@pytest.mark.parametrize(
    ("sound", "garbled"),
    [("Genève", "GenÃ¨ve"), ("Genève", "Gen\ufffdve"), ("Genève", "Gen?ve"), ("Città", "CittÃ"), ("Łódź", "£ódŸ")],
)
def test_a_garbled_label_is_known_from_either_side(sound, garbled):
    assert garbled_pair(["Oslo", sound], ["Rome", garbled]) == (sound, garbled)
    assert garbled_pair([garbled], [sound]) == (garbled, sound)
    assert garbled_pair([sound], ["Geneve", "Zürich"]) is None


def test_a_no_break_space_is_a_space():
    assert tidy_labels(["New\u00a0York"]) == ["New York"]

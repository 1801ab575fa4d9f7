"""Inputs that the fuzzers in tests/fuzz found."""

import driftgauge
from driftgauge import Profile
from driftgauge.profiles import Layout

TABLE = {"x": [1.5, 2.5] * 20}


def test_a_profile_that_types_a_column_it_does_not_hold_is_read_without_it():
    profile = driftgauge.profile(TABLE)
    odd = Profile(Layout({"x": "numeric", "ghost": "categorical"}), profile.parts).to_bytes()
    report = driftgauge.compare(Profile.from_bytes(odd), TABLE)
    assert (report.status, [column.column for column in report.columns]) == ("ok", ["x"])

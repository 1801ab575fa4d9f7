"""Numbers, nulls and timestamps, however they are spelled."""

import math
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.comparing.profiling import Upload
from driftgauge.tables import Reading, ReadOptions, conform, infer_types, read_timestamps
from support.files import cells, refused, table_of

NUMERIC = {"columns": {"x": {"type": "numeric"}}}


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1 234,5", "1\u00a0234", "1\u202f234"], [1234.5, 1234, 1234]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$5 ", "-$1.50", "$-2", "US$ 3", "4 EUR", " $ -  "], [5, -1.5, -2, 3, 4, 0]),
        (["5,50 €", "R$ 1.000,00"], [5.5, 1000]),
        (["+13%", "-2.5 %"], [13, -2.5]),
        (["(1.5)", "($2)", "$(3)", "4-", "\u22125"], [-1.5, -2, -3, -4, -5]),
        (["1,5E-3", ",5"], [0.0015, 0.5]),
        (["\uff11\uff12.\uff15", " 7 "], [12.5, 7]),
        (["$1", "inf", "-Infinity"], [1, math.inf, -math.inf]),
        (["1", "NA", "n/a", "NULL", "None", "-", "?", ":", "#N/A", "\\N", " ", "."], [1] + [None] * 11),
    ],
)
def test_numbers_as_people_write_them(written, numbers):
    assert cells({"x": written}) == {"x": numbers}


@pytest.mark.parametrize(
    ("word", "shape"),
    [
        *(("#DIV/0!", "#DIV/0!"), ("about 5", "aaaaa 9"), ("1,2,3", "9,9,9"), ("(5", "(9"), ("--5", "--9")),
        *(("10²", "999"), ("1,5", "9,9"), ("5 kg", "9 aa"), ("2024-01-31", "9999-99-99"), ("3 days", "9 aaaa")),
    ],
)
def test_a_cell_that_is_no_number_is_counted_and_changes_no_other(word, shape):
    column = driftgauge.profile({"x": ["1.125", "2.125"] * 20 + ["NA", word]}, **NUMERIC).whole.columns["x"]
    assert column.mean == 1.625
    assert (column.count, column.nulls, column.unparsable, column.unparsable_example) == (40, 1, 1, shape)


def test_other_columns_settle_a_mark_that_could_be_either():
    assert cells("a;b\n1.234;0,5\n")["a"] == [1234]
    assert cells("a;b\n1.234;0.5\n")["a"] == [1.234]
    assert cells("a;b\n1,234;0,5\n")["a"] == [1.234]
    assert cells("a\tb\n1,234\t0.5\n")["a"] == [1234]
    assert cells('a,b\n"1,234",1.234\n') == {"a": [1234], "b": [1.234]}


@pytest.mark.parametrize(
    ("text", "by_point", "by_comma"),
    [
        ("a;b\n5;x\n1.234;y\n", 1.234, 1234),
        ("a\tb\n5\tx\n1,234\ty\n", 1234, 1.234),
        ('a,b\n5,"1,2"\n1.234,"3,4"\n', 1.234, 1234),
    ],
)
def test_a_mark_in_doubt_is_asked_about(text, by_point, by_comma):
    error = refused(text)
    assert (error.field, error.column, error.row) == ("decimal", "a", 2)
    assert cells(text, decimal=".")["a"] == [5, by_point]
    assert cells(text, decimal=",")["a"] == [5, by_comma]


def test_the_reference_settles_the_mark_only_for_files_saved_as_it_was():
    german = "a;b\n0,5;x\n"
    assert cells("a;b\n1.234;x\n", german)["a"] == [1234]
    assert cells("a;b\n1.234;0.5\n", german)["a"] == [1.234]
    assert cells("a,b\n1.234,x\n", german)["a"] == [1.234]
    assert cells('{"a": "1.234"}', german)["a"] == [1.234]


def test_a_current_table_is_typed_by_its_reference():
    reference = Upload(b"zip,n\n" + b"01234,1\n90210,2\n" * 20)
    report = driftgauge.compare(reference, Upload(b"N,ZIP\n" + b"01,90210\n02,90210\n" * 20)).to_dict()
    assert {c["column"]: (c["type"], c["status"]) for c in report["columns"]} == {
        "zip": ("categorical", "drifted"),
        "n": ("numeric", "ok"),
    }


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["31.01.2024", "NA"], "date"),
        (["Jan 31, 2024 3:04 PM", "1/2/24"], "date"),
        (["1995M01", "2024-Q1"], "date"),
        ([20240131, 20240201] * 3, "date"),
        (["1.2.10", "1.3.11"], "categorical"),
        (["10.0.0.1", "192.168.100.200"], "categorical"),
        (["May", "June"], "categorical"),
        (["NA", "US"], "categorical"),
        (["word " * 300] * 3, "text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_types_are_told_apart(values, kind):
    assert infer_types(table_of({"x": values}), {}) == {"x": kind}


def times(written, reference=None, timezone="UTC", **options):
    table = table_of({"at": written}, reference and {"at": reference}, timestamp="at", **options)
    return [micros / 1e6 for micros in read_timestamps(table, "at", timezone)]


def seconds(*iso):
    return [datetime.fromisoformat(text + "Z").timestamp() for text in iso]


SPELLINGS = {
    "2024-01-31T15:04:05": [
        "2024-01-31T15:04:05Z",
        " 2024-01-31 15:04:05 ",
        "2024-01-31t15:04:05z",
        "2024-01-31 16:04:05+01",
        "2024-01-31T20:34:05+0530",
        "2024-01-31 10:04:05 -05:00",
        "2024-01-31 15:04:05 UTC",
        "2024-01-31 15:04:05 +0000 UTC",
        "2024-01-31T16:04:05+01:00[Europe/Paris]",
        "2024/1/31 15:04:05",
        "31/01/2024 15:04:05",
        "1/31/2024, 3:04:05\u202fPM",
        "31.01.24 15.04.05",
        "31-Jan-24 3:04:05 p.m.",
        "Wed, 31 Jan 2024 10:04:05 EST",
        "Wed Jan 31 15:04:05 2024",
        "Wed Jan 31 2024 16:04:05 GMT+0100 (Central European Time)",
        "31/Jan/2024:15:04:05 +0000",
        "20240131T150405Z",
        20240131150405,
        *(1706713445 * unit for unit in (1, 1.0, 10**3, 10**6, 10**9)),
    ],
    "2024-01-31T15:04:05.250": ["2024-01-31 15:04:05,25", "2024-01-31T15:04:05.250000000Z", "1706713445.25"],
    "2024-01-31T00:00": ["2024-01-31", "January 31st, 2024", "31JAN2024", 20240131, "1/31/24 12:00 AM"],
    "2024-01-31T12:00": ["2024-01-31T12:00", "Jan 31, 2024 at 12 PM", "202401311200"],
    "2024-02-01T00:00": ["2024-02", "2024M02", "Feb 2024", "1.2.2024"],
    "1987-05-05T00:00": ["5/5/87"],
}


@pytest.mark.parametrize(("written", "iso"), [(one, iso) for iso, many in SPELLINGS.items() for one in many])
def test_timestamps_as_people_write_them(written, iso):
    assert times([written]) == pytest.approx(seconds(iso), abs=1e-6, rel=0)


def test_spellings_may_be_mixed_and_only_those_without_an_offset_are_local():
    written = ["2024-01-31 10:00:00", "31 Jan 2024 10:00", "2024-01-31T15:00Z", "1706713200"]
    assert times(written, timezone="America/New_York") == seconds("2024-01-31T15:00") * 4


def test_the_order_of_day_and_month_comes_from_the_option_the_file_or_the_reference():
    february, january = seconds("2024-02-01T09:00", "2024-01-02T09:00")
    doubtful = ["01/02/2024 09:00"]
    assert times(doubtful, date_format="%d/%m/%Y") == [february]
    assert times(doubtful, date_format="%m/%d/%Y %H:%M") == [january]
    assert times([*doubtful, "13/02/2024"])[0] == february
    assert times(doubtful, ["02/13/2024"]) == [january]
    assert times([*doubtful, "13/02/2024"], ["02/13/2024"])[0] == february


def test_date_format_reads_other_spellings_and_still_takes_iso():
    both = seconds("2024-01-31T10:00") * 2
    assert times(["24.031 10h00", "2024-01-31T10:00:00Z"], date_format="%y.%j %Hh%M") == both
    assert times(["45322.41666", "2024-01-31T10:00:00Z"], date_format="excel") == [both[0] - 1, both[0]]


@pytest.mark.parametrize(
    ("written", "options", "words"),
    [
        ("01/02/2024", {}, "date_format=%d/%m/%Y"),
        ("24-01-31", {}, "`date_format`"),
        ("45322.5", {}, "date_format=excel"),
        ("02/13/2024", {"date_format": "%d/%m/%Y"}, "unreadable timestamp '02/13/2024'"),
        ("2024-02-30", {}, "unreadable"),
        ("2024-01-31 13:00 AM CST", {}, "unreadable"),
        ("0024-01-31", {}, "unreadable"),
        (" ", {}, "no timestamp"),
        (None, {}, "no timestamp"),
    ],
)
def test_a_bad_timestamp_is_refused_by_its_row(written, options, words):
    with pytest.raises(driftgauge.InputError) as caught:
        times(["2024-01-31", written], **options)
    assert (caught.value.row, caught.value.column) == (2, "at")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("days", "clocks", "options"),
    [
        (["2024-01-31"] * 2, ["00:05:00", "15:04"], {}),
        (["31/01/2024"] * 2, ["00.05.00", "3:04 PM"], {}),
        ([20240131] * 2, [5, 1504], {}),
        ([date(2024, 1, 31)] * 2, pl.Series([time(0, 5), time(15, 4)]), {}),
        (np.array(["2024-01-31"] * 2, "M8[ns]"), np.array([5, 904], "m8[m]"), {}),
        (["2024-01-31 00:00:00"] * 2, ["1899-12-31 00:05:00", "1899-12-31 15:04:00"], {}),
        (["24.031"] * 2, ["00h05", "15h04"], {"date_format": "%y.%j %Hh%M"}),
    ],
    ids=range(7),
)
def test_a_date_and_a_time_in_two_columns(days, clocks, options):
    table = conform(table_of({"day": days, "time": clocks}), Reading(ReadOptions(**options)), ("day", "time"))
    read = read_timestamps(table, ("day", "time"), "Europe/Oslo") / 1e6
    assert read.tolist() == seconds("2024-01-30T23:05", "2024-01-31T14:04")


@pytest.mark.parametrize("zone", ["America/Vancouver", "Australia/Lord_Howe", "Africa/Casablanca", "America/Santiago"])
def test_a_local_time_is_the_instant_that_zoneinfo_gives(zone):
    walls = np.arange("2026-01-01", "2028-01-01", np.timedelta64(47, "m"), "M8[m]")
    assert times(walls, timezone=zone) == [wall.replace(tzinfo=ZoneInfo(zone)).timestamp() for wall in walls.tolist()]


@pytest.mark.parametrize(
    ("written", "length"),
    [
        *(
            ("0 days 00:01:30.500000", 90.5),
            ("-1 days +23:59:00", -60),
            ("3 days", 259_200),
            ("1 day, 0:00:01", 86_401),
        ),
        *(("-00:01:00", -60), ("1 mon 1 day -01:00:00", 2_674_800), ("36:00:00", 129_600), ("-PT1M30S", -90)),
    ],
)
def test_durations_as_programs_write_them(written, length):
    assert cells({"x": [written, "NaT"]}) == {"x": [length, None]}


def test_periods_and_slots_stay_labels():
    table = {"term": ["1 year", "2 years"], "plan": ["P1M", "P1Y"], "slot": ["09:00", "14:00"], "due": ["1 day", "no"]}
    assert cells(table) == table


def test_no_rows_have_no_times():
    assert read_timestamps(table_of("at,x\n"), "at", "Europe/Oslo").tolist() == []

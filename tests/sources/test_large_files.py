"""Files that are read in batches, which are tiny here. The truth is the same file read at once."""

import gzip
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.comparing import profiling
from driftgauge.options import Options
from driftgauge.sources import batches
from support.agreement import assert_agree, orders

ROWS = 3000


@pytest.fixture
def in_batches(monkeypatch):
    def switch_on(*, exact=False, size=4096):
        monkeypatch.setattr(batches, "BATCH_BYTES", size)
        monkeypatch.setattr(batches, "BATCH_CELLS", 1500)
        monkeypatch.setattr(batches, "FEWEST_BATCHES", 2)
        monkeypatch.setattr(profiling, "MOST_EXACT_CELLS", 10**8 if exact else 100)

    return switch_on


@pytest.fixture
def both_ways(in_batches, tmp_path):
    def check(data, size=4096, **options):
        path = tmp_path / "table [1]"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        whole = driftgauge.profile(path, **options)
        in_batches(size=size)
        assert isinstance(profiling.open_source(path, Options(**options)), profiling.InBatches)
        batched = driftgauge.profile(path, **options)
        assert_agree(batched, whole)
        return batched

    return check


def lines(header, row, changed=None):
    return "\n".join([header, *((changed or {}).get(number) or row(number) for number in range(1, ROWS + 1)), ""])


def parquet(frame):
    frame.write_parquet(file := io.BytesIO(), row_group_size=700)
    return file.getvalue()


@pytest.mark.parametrize("write", [parquet, pl.DataFrame.write_csv, lambda f: gzip.compress(f.write_csv().encode())])
def test_windows_and_segments_agree(both_ways, write):
    batched = both_ways(write(orders(ROWS)), 2**14, timestamp="at", window="1w", segment_by="region")
    assert (len(batched.windows()), len(batched.segments), batched.layout.types["id"]) == (5, 3, "identifier")


def usual(number):
    return f"{number % 37}.5,{'abc'[number % 3]}"


def with_accent(number):
    return usual(number) + "é" * (number > 2900)


MESSY = {
    "quoted line ends": lines("x,y", lambda n: f'{n % 37}, "a\n""{n % 3}"",\nb"'),
    "bare quotes": lines("x,y", lambda n: f'{n % 37},{n % 3}" disk' if n % 7 else f'1,"a\n{n % 2}"'),
    "CRLF": lines("x,y", usual).replace("\n", "\r\n"),
    "CR": lines("x,y", usual).replace("\n", "\r"),
    "no last line end": lines("x,y", usual).strip(),
    "a title, a total and a note": "Sales\n\n"
    + lines("y,x", lambda n: f"{'abc'[n % 3]},{n % 2}.50")
    + "Total,3000\n\nSource: a, b, c\n",
    "a repeated header and blank lines": lines("x,y", usual, {1500: "x,y", 1501: "\n\n"}),
    "rows that look like notes": lines("x,y", lambda n: usual(n) if n < 300 or n > 2900 else "not known,"),
    "a lone column with nulls": lines("x", lambda n: "" if n % 3 == 1 and n > 1 else f"{n % 37}.12345"),
    "row numbers that start again": lines(",x,y", lambda n: f"{n},{usual(n)}"),
    "late CP1252": lines("x,y", with_accent).encode("cp1252"),
    "late UTF-8": lines("x,y", with_accent).encode("utf-8-sig"),
    "UTF-16": lines("x,y", with_accent).encode("utf-16"),
    "a late fraction": lines("x,y", lambda n: f"{n % 37},aa", {2990: "1.5,aa"}),
    "a late code": lines("x,y", lambda n: f"{n % 37 + 100},aa", {2990: "007,aa"}),
    "a late stray zero": lines("x,y", lambda n: f"{n % 137},aa" if n % 5 else "1000,aa", {2990: "05,aa"}),
    "a late word among few numbers": lines("x,y", lambda n: f"{n % 3},aa", {2990: "other,aa"}),
    "a late word among many numbers": lines("x,y", usual, {2990: "broken,a"}),
    "a late column": lines("x,y,z", lambda n: f"{usual(n)},{n % 5 if n > 2980 else ''}"),
    "a late decimal comma": lines("x\ty", lambda n: f"{n % 9 + 1}.234{',5' * (n > 2000)}\ta"),
}


@pytest.mark.parametrize("name", MESSY)
def test_a_messy_file_is_read_as_it_is_at_once(both_ways, name):
    both_ways(MESSY[name])


def test_the_order_of_day_and_month_may_show_only_late(both_ways):
    text = lines("at,x", lambda n: f"{n // 200 + 1:02}/03/2024,{n % 37}")
    assert min(both_ways(text, timestamp="at", window="1d").windows()) == datetime(2024, 3, 1, tzinfo=UTC)


def dated(number):
    return f"2024-03-13,{number % 9 + 1}.234"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lines("at,x", dated, {2500: "soon,1", 2900: "later,1"}), "Row 2500 has the unreadable timestamp 'soon'"),
        (lines("at,x", lambda n: dated(n) if n < 1234 else "soon,1"), "Row 1234 has the unreadable"),
        (lines("at,x", dated, {2500: "2024-03-13,1,2"}), "Line 2501 has more fields"),
        (lines("at,x", lambda n: dated(n) + ",9" * (n >= 1234)), "Line 1235 has more fields"),
        (lines("at,x", dated, {2500: '2024-03-13,"1'}), "Line 2501 opens a quote"),
        (lines("at,x", lambda n: "13/03/2024,1", {2990: "03/14/2024,1"}), "Row 2990 has the unreadable"),
        (lines("at,x", dated, {2990: '2024-03-13,"1.234,5"'}), "another decimal mark in rows"),
    ],
    ids=range(7),
)
def test_an_error_gives_its_place_in_the_whole_file(in_batches, tmp_path, text, words):
    (tmp_path / "table.csv").write_text(text)
    in_batches()
    with pytest.raises(driftgauge.InputError, match=words) as refused:
        driftgauge.profile(tmp_path / "table.csv", timestamp="at")
    assert not words.startswith("Row") or refused.value.row == int(words.split()[1])


@pytest.mark.parametrize(
    ("data", "words"),
    [(gzip.compress(lines("x,y", usual).encode())[:-9], "gzip data is damaged"), (b"PAR1\0\0\0", "Parquet data is")],
    ids=["gzip", "parquet"],
)
def test_a_file_that_was_cut_short_is_refused(in_batches, tmp_path, data, words):
    (tmp_path / "table").write_bytes(data)
    in_batches()
    with pytest.raises(driftgauge.InputError, match=words):
        driftgauge.profile(tmp_path / "table")


def test_too_many_segments_are_refused_though_each_batch_has_few(in_batches, tmp_path):
    (tmp_path / "table.csv").write_text(lines("x,y", lambda n: f"1.25,{n // 25 if n % 25 == 24 else 'usual'}"))
    in_batches()
    with pytest.raises(driftgauge.InputError, match="more than 100 segments"):
        driftgauge.profile(tmp_path / "table.csv", segment_by="y")


@pytest.mark.parametrize("exact", [True, False])
def test_compare_shrinks_only_past_its_limit_and_learns_from_the_newest_windows(in_batches, tmp_path, exact):
    paths = tmp_path / "old.csv", tmp_path / "new.csv"
    at = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(6000)]
    for seed, path in enumerate(paths):
        pl.DataFrame({"at": at, "x": np.random.default_rng(seed).normal(seed, 1, 6000)}).write_csv(path)
    whole = driftgauge.compare(*paths, timestamp="at", window="3d")
    in_batches(exact=exact, size=2**15)

    report = driftgauge.compare(*paths, timestamp="at", window="3d")
    assert (report.approximate, report.status, report.history_windows) == (not exact, "drifted", whole.history_windows)
    assert report.columns[0].score == pytest.approx(whole.columns[0].score, abs=0 if exact else 0.003)


@pytest.mark.parametrize("terminal", [True, False])
def test_the_progress_bar_shows_only_on_a_terminal(in_batches, tmp_path, monkeypatch, capsys, terminal):
    (path := tmp_path / "[red]table.csv").write_text(lines("x,y", usual))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    in_batches()
    driftgauge.profile(path)
    printed = capsys.readouterr()
    assert (printed.out, bool(printed.err), "Reading [red]table.csv" in printed.err) == ("", terminal, terminal)


def test_a_file_has_one_encoding(in_batches, tmp_path):
    (tmp_path / "table.csv").write_bytes(lines("x,y", lambda n: f"{n},é").encode() + "1,é\n".encode("cp1252"))
    in_batches()
    with pytest.raises(driftgauge.InputError, match="not utf_8"):
        driftgauge.profile(tmp_path / "table.csv")


def test_current_rows_may_bring_any_number_of_segments(in_batches, tmp_path):
    (path := tmp_path / "table.csv").write_text(lines("x,y", lambda n: f"1.25,s{n // 10 if n % 2 else 0}"))
    in_batches(size=512)
    report = driftgauge.compare({"x": [1.25] * 30, "y": ["s0"] * 30}, path, segment_by="y")
    assert sum(segment.rows.current for segment in report.segments) == ROWS

"""A backfill of a flat folder, whose files' names and times of writing say nothing of their rows."""

import itertools
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from driftgauge.sources.connections.failures import SourceError
from support.reads import TIME_COLUMNS, found_rows, step
from support.warehouses import day, on, orders

in_a_folder = on("folder", fixture="lake")


def of_days(first, after=None, **options):
    return step({"path": "."}, day(first), day(after or first + 1), **options)


def damage_unnoticed(file):
    before = file.stat()
    file.write_bytes(b"\1" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@in_a_folder
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_file_is_opened_again_only_for_its_own_days(lake, suffix):
    lake.add(orders(range(4)), f"%d.{suffix}")
    assert found_rows(of_days(1)) == {day(1): 48}
    for index in (0, 1, 3):
        damage_unnoticed(Path(lake.root, f"{day(index):%d}.{suffix}"))
    assert found_rows(of_days(2)) == {day(2): 48}
    assert found_rows(of_days(9)) == {}
    with pytest.raises(SourceError):
        found_rows(of_days(3))


@pytest.mark.parametrize("lake", ["folder", "bucket"], indirect=True)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_gains_late_rows_is_read_again(lake, suffix):
    lake.put(f"a.{suffix}", orders([3]))
    assert found_rows(of_days(1)) == {}
    lake.put(f"a.{suffix}", orders([3, 1]))
    assert found_rows(of_days(1)) == {day(1): 48}


@in_a_folder
def test_so_is_one_that_is_replaced_by_another_of_the_same_size(lake):
    file = Path(lake.root, "latest.csv")
    file.write_text(f"at,x\n{day(3).date()},1\n")
    assert found_rows(of_days(1)) == {}
    later = file.stat().st_mtime + 1
    file.write_text(f"at,x\n{day(1).date()},1\n")
    os.utime(file, (later, later))
    assert found_rows(of_days(1)) == {day(1): 1}


@in_a_folder
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", TIME_COLUMNS)
def test_files_that_straddle_the_windows_lose_no_row_when_the_clocks_change(lake, kind, suffix):
    starts = [datetime(2024, 3, date, 5 if date <= 10 else 4, tzinfo=UTC) for date in (9, 10, 11, 12)]
    hours = pl.datetime_range(starts[0], starts[-1], "1h", closed="left", eager=True)
    rows = pl.DataFrame({"at": hours, "x": 1.0}).with_columns(TIME_COLUMNS[kind])
    for index, part in enumerate(rows.iter_slices(12)):
        lake.put(f"{index}.{suffix}", part)
    for since, until in itertools.pairwise(starts):
        found = found_rows(step({"path": "."}, since, until, timezone="America/New_York"))
        assert found == {since: (until - since) // timedelta(hours=1)}


@in_a_folder
def test_a_file_of_another_time_still_shows_that_days_come_first(lake):
    lake.put("a.csv", b"at,x\n02/03/2024 10:00,1\n")
    lake.put("b.csv", b"at,x\n25/03/2024 10:00,1\n")
    second = datetime(2024, 3, 2, tzinfo=UTC)
    for _ in range(2):
        assert found_rows(step({"path": "."}, second, second + timedelta(days=1))) == {second: 1}


@in_a_folder
def test_what_was_learned_under_one_date_format_is_not_used_under_another(lake):
    lake.put("a.csv", b"at,x\n02/03/2024,1\n")
    march, february = datetime(2024, 3, 2, tzinfo=UTC), datetime(2024, 2, 3, tzinfo=UTC)
    for start, pattern in (march, "%d/%m/%Y"), (february, "%m/%d/%Y"):
        assert found_rows(step({"path": "."}, start, start + timedelta(days=1), date_format=pattern)) == {start: 1}


@in_a_folder
@pytest.mark.parametrize("pattern", [None, "%y/%m/%d %H:%M"])
def test_a_column_of_dates_beside_a_column_of_times(lake, pattern):
    lake.put("a.csv", f"date,time,x\n{'12/03/02' if pattern else '2012-03-02'},23:30,1\n".encode())
    start = datetime(2012, 3, 2, 23, tzinfo=UTC)
    options = {"timestamp": ["date", "time"], "window": "1h", "date_format": pattern}
    assert found_rows(step({"path": "."}, start, start + timedelta(hours=1), **options)) == {start: 1}

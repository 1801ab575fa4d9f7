"""A year of a monitor's work: each day of February to December 2013, judged against January's flights."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from measuring import Result, seconds
from peers import beside, seconds_in

import driftgauge
from driftgauge.cli.demo import read_flights

OPTIONS = {"timestamp": "time_hour", "window": "1d"}
FEBRUARY = "2013-02-01"
# How many times faster than NannyML, by the options.
TARGETS = {'`causes="none"`': ({"causes": "none"}, 2), "all defaults": ({}, 1)}


def flights() -> pl.DataFrame:
    """In order of time, on New York's clock, and without the columns that only repeat the date."""
    local = pl.col("time_hour").str.to_datetime(time_zone="UTC").dt.convert_time_zone("America/New_York")
    table = read_flights().with_columns(local.dt.replace_time_zone(None))
    return table.drop("year", "month", "day").sort("time_hour", maintain_order=True)


def backtest() -> Iterator[Result]:
    table = flights()
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "flights.parquet"))
        theirs = seconds_in("NannyML", "year_peer.py", path, FEBRUARY)
    for name, (options, target) in TARGETS.items():
        ours = seconds(partial(driftgauge.backtest, table, FEBRUARY, **OPTIONS, **options), 6)
        yield beside(f"`backtest` of the year with {name}", "NannyML", ours, theirs, target)

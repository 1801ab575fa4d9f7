"""Profiles of Spark and Dask data frames, made where the data lives. Neither engine is imported until it is used."""

from collections.abc import Callable
from typing import Any

from driftgauge.engines import dask, partitions, spark
from driftgauge.errors import InputError
from driftgauge.profiles import Profile

__all__ = ["profile"]

ENGINES: tuple[Callable[[Any], partitions.Engine], ...] = (spark.Partitions, dask.Partitions)


def profile(frame: Any, *, like: Profile | None = None, **options: Any) -> Profile:
    """Like `driftgauge.profile`, for a Spark or a Dask DataFrame."""
    for engine in (kind(frame) for kind in ENGINES):
        if engine.takes_frame():
            return partitions.profile(engine, like, options)
    raise InputError(f"A {type(frame).__name__} is not a Spark or Dask DataFrame. Give it to driftgauge.profile.")

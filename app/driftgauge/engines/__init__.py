"""Profiles of Spark and Dask data frames, made where the data lives. Neither engine is imported until it is used."""

from typing import Any

from driftgauge.errors import InputError
from driftgauge.profiles import Profile

__all__ = ["profile"]


def profile(frame: Any, *, like: Profile | None = None, **options: Any) -> Profile:
    """Like `driftgauge.profile`, for a Spark or a Dask DataFrame."""
    from driftgauge.engines import dask, partitions, spark

    if hasattr(frame, "mapInArrow"):
        return partitions.profile(spark.Partitions(frame), like, options)
    if hasattr(frame, "to_delayed") and hasattr(frame, "columns"):
        return partitions.profile(dask.Partitions(frame), like, options)
    raise InputError(f"A {type(frame).__name__} is not a Spark or Dask DataFrame. Give it to driftgauge.profile.")

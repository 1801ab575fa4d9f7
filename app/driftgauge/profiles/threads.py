"""Working on columns side by side. numpy and polars let go of the interpreter's lock while they sort and count."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import polars as pl

# With fewer values a column is done before another thread could take it over.
FEWEST_THREADED = 30_000

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item], *, values_each: int) -> list[Result]:
    """On as many threads as polars has, so POLARS_MAX_THREADS limits both."""
    if values_each < FEWEST_THREADED:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        # The context carries numpy's handling of overflow.
        futures = [threads.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]

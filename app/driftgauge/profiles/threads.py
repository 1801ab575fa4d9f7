"""Working on columns side by side. numpy and polars let go of the interpreter's lock while they sort and count."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import polars as pl

# With fewer values a column is done before another thread could take it over.
_FEWEST_VALUES = 30_000
# The values that one thread takes at a time: enough for numpy to ask for huge pages, which are quicker to fill.
_BLOCK_VALUES = 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_blocks(items: Sequence[Item], *, values_each: int, pieces: int) -> list[Sequence[Item]]:
    """Items to be worked on together, a piece at a time. They are dealt like cards, to make the blocks alike."""
    count = max(1, math.ceil(len(items) * values_each / max(1, pieces) / _BLOCK_VALUES))
    if values_each >= _FEWEST_VALUES:
        count += -count % pl.thread_pool_size()
    return [items[first::count] for first in range(min(count, len(items)))]


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item], *, values_each: int) -> list[Result]:
    """On as many threads as polars has, so POLARS_MAX_THREADS limits both."""
    if values_each < _FEWEST_VALUES:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        # The context carries numpy's handling of overflow.
        futures = [threads.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]

"""How many heavy requests the server takes on at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from driftgauge.errors import BusyError
from driftgauge.tables import Limits

# Some thousands of rows. A body up to this size is never refused as heavy.
LIGHT_BYTES = 2**18


class Admission:
    """Used only from the event loop, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._turns = asyncio.Semaphore(limits.max_heavy_requests)
        self._waiting = 0
        self._held_bytes = 0

    @contextmanager
    def holding(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with a body's size so far. A slow sender holds just its bytes, not a turn."""
        held = 0

        def grown_to(size: int) -> None:
            nonlocal held
            if size > LIGHT_BYTES:
                others = self._held_bytes - held
                if others and others + size > self._limits.max_held_bytes:
                    raise self._busy("holds as many bytes of heavy requests as it may", "max_held_bytes")
                self._held_bytes, held = others + size, size

        try:
            yield grown_to
        finally:
            self._held_bytes -= held

    @asynccontextmanager
    async def turn(self, *, refusable: bool) -> AsyncIterator[None]:
        if refusable and self._turns.locked() and self._waiting >= self._limits.max_waiting_requests:
            raise self._busy("has as many heavy requests waiting as it may", "max_waiting_requests")
        self._waiting += refusable
        try:
            async with asyncio.timeout(self._limits.max_wait_seconds if refusable else None):
                await self._turns.acquire()
        except TimeoutError:
            raise self._busy("has been busy with heavy requests for as long as one waits", "max_wait_seconds") from None
        finally:
            self._waiting -= refusable
        try:
            yield
        finally:
            self._turns.release()

    def _busy(self, state: str, limit: str) -> BusyError:
        return BusyError(
            f"The server {state} ({getattr(self._limits, limit):,}). Nothing was stored. Send the request again "
            f"shortly, or raise DRIFTGAUGE_{limit.upper()} or DRIFTGAUGE_MAX_HEAVY_REQUESTS."
        )

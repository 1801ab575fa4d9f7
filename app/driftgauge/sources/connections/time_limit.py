"""The time limit of one read. It holds even if a driver or a disk never answers."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

from driftgauge.sources.connections.failures import TOO_SLOW, SourceError

T = TypeVar("T")
_LOOK_SECONDS = 0.25


class TimeLimit:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._given_up = False
        self._interrupt: Callable[[], object] | None = None

    def run(self, work: Callable[[], T], meanwhile: Callable[[], None] = lambda: None) -> T:
        """`meanwhile` is called often while the work goes on, and may raise to give it up."""
        outcome: Future[T] = Future()
        ends = time.monotonic() + self.seconds

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        # An executor's thread would keep the process from exiting while a source hangs.
        threading.Thread(target=attempt, name="source", daemon=True).start()
        try:
            while not wait([outcome], _LOOK_SECONDS).done:
                self._given_up = time.monotonic() > ends
                self.check()
                meanwhile()
        except BaseException:
            self._given_up = True
            stopper = threading.Thread(target=self._stop_query, daemon=True)
            stopper.start()
            stopper.join(1)
            wait([outcome], 1)
            raise
        # A database's own timeout can end the work between two looks.
        if isinstance(outcome.exception(), SourceError) and time.monotonic() > ends:
            raise SourceError(f"{TOO_SLOW}.")
        return outcome.result()

    def check(self) -> None:
        """For the work to call between batches."""
        if self._given_up:
            raise SourceError(f"{TOO_SLOW}.")

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Within this, giving up calls `interrupt`, from another thread."""
        self._interrupt = interrupt
        try:
            self.check()
            yield
        finally:
            self._interrupt = None

    def _stop_query(self) -> None:
        with suppress(Exception):  # The connection may have been lost, or just closed.
            if interrupt := self._interrupt:
                interrupt()

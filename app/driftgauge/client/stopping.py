"""The ways for a process to end that pass `atexit` by: SIGTERM, and the end of a multiprocessing worker."""

import ctypes
import multiprocessing.util
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any


def at_end_of_worker(action: Callable[[], None]) -> None:
    if multiprocessing.parent_process():
        multiprocessing.util.Finalize(None, action, exitpriority=0)


def before_sigterm(action: Callable[[], None]) -> None:
    """From now on, do `action` on SIGTERM, and then whatever would have been done. Any thread may ask."""
    if threading.current_thread() is threading.main_thread():
        _put_first(action)
    else:
        # Only the main thread may set a handler, and this is Python's one way to hand that thread a call.
        ctypes.pythonapi.Py_AddPendingCall(_as_pending_call(action), None)


class _Handler:
    def __init__(self, action: Callable[[], None], earlier: Any) -> None:
        self._action, self._earlier = action, earlier

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._action()
        if callable(self._earlier):
            self._earlier(number, frame)
        else:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def _put_first(action: Callable[[], None]) -> None:
    earlier = signal.getsignal(signal.SIGTERM)
    # None is a handler that was set outside Python, which could not be called afterwards.
    if earlier not in (None, signal.SIG_IGN) and not isinstance(earlier, _Handler):
        with suppress(ValueError):  # A subinterpreter, as under mod_wsgi, gets no signals.
            signal.signal(signal.SIGTERM, _Handler(action, earlier))


@cache  # It has to outlive the request for it.
def _as_pending_call(action: Callable[[], None]) -> Any:
    def call(_argument: object) -> int:
        _put_first(action)
        return 0

    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(call)

"""Unpacking files in a process of their own.

A few bytes of Parquet, Arrow or xlsx can ask for any amount of memory, whatever their headers say, and the libraries
that read them end the process when they do not get it. So they are read in a child, under a cap on memory and time.
It is a plain subprocess, since `multiprocessing` runs an unguarded script again and refuses a daemonic parent.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue

from driftgauge.errors import InputError, TooLargeError
from driftgauge.tables.formats.piping import receive, send, widen
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import Reading, ReadOptions, Table

Reader = Callable[[bytes, Reading], Table]

# Room for the libraries' own threads and buffers.
_SPARE_BYTES = 2**28
# A child keeps much of the memory that it has used, so one that has grown by more than this is not kept.
_MOST_GROWTH = 2**29
# Threads' stacks count towards the cap, and Rust can hang if it prints a backtrace with no memory left.
# Arrow's own allocator reserves a gigabyte at a time, which would count too.
_CHILD_SETTINGS = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS"), "2"),
    "RUST_BACKTRACE": "0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
_idle: SimpleQueue["subprocess.Popen[bytes]"] = SimpleQueue()


def read_isolated(read: Reader, data: bytes, reading: Reading) -> Table:
    limits = reading.limits
    child = _take_child()
    assert child.stdin and child.stdout
    deadline = threading.Timer(min(limits.max_unpack_seconds, threading.TIMEOUT_MAX), child.kill)
    deadline.daemon = True
    deadline.start()
    answer: Table | InputError | None = None
    reusable = False
    try:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            pickle.dump((read, data, _only_what_is_read(reading)), child.stdin)
            child.stdin.flush()
            answer, reusable = receive(child.stdout, _allowance(data, limits)), pickle.load(child.stdout)
    finally:
        late = deadline.finished.is_set()
        deadline.cancel()
        if reusable and not late:
            _idle.put(child)
        else:
            _end(child)
    if isinstance(answer, Table):
        if not reusable:
            _idle.put(_new_child())  # It starts up while this table is worked on.
        return answer
    if answer is not None:
        raise answer
    if late:
        raise limits.refusal("max_unpack_seconds")
    if reading.trusted:
        raise TooLargeError("The file is damaged, or needs more memory than there is. Remove stray cells, or split it.")
    raise TooLargeError(f"{limits.refusal('max_unpacked_bytes')} If the table is small, the file is damaged.")


def serve() -> None:
    """The child's loop. It ends when its parent closes the pipe, or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(OSError):
        # If the machine runs out of memory first, this is the process to end.
        Path("/proc/self/oom_score_adj").write_text("1000")
    at_start = _memory_used()
    while True:
        try:
            read, data, reading = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        _cap_memory(_allowance(data, reading.limits))
        try:
            answer = read(data, reading)
        except InputError as error:
            answer = error
        send(answer, answers)
        del data, answer
        pickle.dump(_memory_used() - at_start <= _MOST_GROWTH, answers)
        answers.flush()


def _allowance(data: bytes, limits: Limits) -> int:
    return limits.max_unpacked_bytes + 2 * len(data) + _SPARE_BYTES


def _cap_memory(allowance: int) -> None:
    """Only Linux enforces such a cap. Elsewhere the deadline and the checks of stated sizes remain."""
    if sys.platform == "linux":
        import resource

        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        cap = _memory_used() + allowance
        resource.setrlimit(resource.RLIMIT_DATA, (cap if ceiling < 0 else min(cap, ceiling), ceiling))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _only_what_is_read(reading: Reading) -> Reading:
    """Callers pass subclasses, such as the settings with their keys. The child needs, and gets, none of that."""
    options = ReadOptions.model_construct(**{name: getattr(reading.options, name) for name in ReadOptions.model_fields})
    limits = Limits.model_construct(**{name: getattr(reading.limits, name) for name in Limits.model_fields})
    return replace(reading, options=options, limits=limits)


def _memory_used() -> int:
    if sys.platform != "linux":
        return 0
    return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")


def _take_child() -> "subprocess.Popen[bytes]":
    with suppress(Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _end(child)
        return child
    return _new_child()


def _new_child() -> "subprocess.Popen[bytes]":
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTGAUGE_")}
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=inherited | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **_CHILD_SETTINGS},
    )
    assert child.stdin and child.stdout
    widen(child.stdin)
    widen(child.stdout)
    return child


def _end(child: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), child:  # Leaving closes its pipes and waits for it.
        child.kill()


@atexit.register
def _end_idle_children() -> None:
    while not _idle.empty():
        _end(_idle.get())

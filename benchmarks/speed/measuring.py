"""What the sections of the speed benchmark share."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
import polars as pl
from standard_table import standard_table

KEY = "benchmark"
DRIFTGAUGE = [str(Path(sys.executable).with_name("driftgauge"))]


class Result(NamedTuple):
    """One row of a table. `met` is None where there is no target."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def frame(rows: int, seed: int, **shape: int) -> pl.DataFrame:
    columns = standard_table(rows, seed, **shape)
    return pl.DataFrame({name: cells.tolist() if cells.dtype == object else cells for name, cells in columns.items()})


def seconds(work: Callable[[], object], budget: float = 3.0) -> float:
    """The best of up to 30 runs, or of as many as start within `budget` seconds, as for the peers."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 30:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def shown(duration: float) -> str:
    return f"{duration * 1000:.3g} ms" if duration < 0.9995 else f"{duration:.3g} s"


# A child inherits its parent's peak memory, so commands are started from a small process in between.
_WATCH = """import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(json.dumps([os.waitstatus_to_exitcode(status), time.perf_counter() - started, usage.ru_maxrss * 1024]))"""


def run(command: list[object], **environment: str) -> tuple[float, int]:
    """The seconds and peak bytes of a whole process. Exit code 1 only means drift."""
    watcher = [sys.executable, "-c", _WATCH, *map(str, command)]
    code, duration, peak = json.loads(subprocess.check_output(watcher, env=os.environ | environment))
    if code not in (0, 1):
        raise RuntimeError(f"{command} exited with {code}")
    return duration, peak


@contextmanager
def serving(folder: Path | None = None, **settings: str) -> Iterator[httpx2.Client]:
    """A real server on SQLite with default settings, and a client for it."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        own = {"data_dir": str(folder or scratch), "api_key": KEY, "log_level": "warning", **settings}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTGAUGE_")}
        environment |= {f"DRIFTGAUGE_{name.upper()}": value for name, value in own.items()}
        server = subprocess.Popen([*DRIFTGAUGE, "serve", "--port", str(port)], env=environment)
        client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {KEY}"},
            timeout=600,
            trust_env=False,
            event_hooks={"response": [lambda response: response.is_error and response.raise_for_status()]},
        )
        try:
            while server.poll() is None:
                with suppress(httpx2.TransportError):
                    client.get("/healthz")
                    break
                time.sleep(0.1)
            yield client
        finally:
            client.close()
            server.terminate()
            server.wait()

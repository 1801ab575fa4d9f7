"""The server as a real process."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2

from support.postgres import free_port
from support.service import KEY


def wait_for(condition, seconds=90):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTGAUGE_")}
    return inherited | {
        f"DRIFTGAUGE_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


class Server:
    def __init__(
        self, folder, *, program=(sys.executable, "-m", "driftgauge"), command=("serve",), port=None, **settings
    ):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"server-{self.port}.log"
        self.client = httpx2.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60, trust_env=False
        )
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*program, *command, "--port", str(self.port)],
                cwd=folder,
                env=environment(**{"api_key": KEY, **settings}),
                stdout=log,
                stderr=log,
            )

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return self.client.get("/readyz").is_success
        return False

    def stop(self):
        self.client.close()
        self.process.terminate()
        self.process.wait(60)


@contextmanager
def serving(folder, **arguments):
    server = Server(folder, **arguments)
    try:
        wait_for(server.is_ready)
        yield server
    finally:
        server.stop()

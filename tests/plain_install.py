"""Run by `make floors` with nothing but a plain install: the server starts, takes rows, and finds drift."""

import importlib.util
import os
import random
import socket
import subprocess
import sys
import tempfile

import driftgauge

assert not importlib.util.find_spec("pandas"), "this is not a plain install"
with socket.socket() as listener:
    listener.bind(("127.0.0.1", 0))
    port = listener.getsockname()[1]
draw = random.Random(0)
reference, current = ({"x": [draw.gauss(mean, 1) for _ in range(500)]} for mean in (0, 3))
command = [sys.executable, "-m", "driftgauge", "serve", "--port", str(port)]
variables = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTGAUGE_")}
variables |= {"DRIFTGAUGE_API_KEY": "key", "DRIFTGAUGE_WORKERS": "2", "DRIFTGAUGE_LOG_LEVEL": "warning"}
variables |= {"DRIFTGAUGE_DATABASE_URL": "", "DRIFTGAUGE_CHECK_THREADS": ""}  # Empty is unset.

with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder, env=variables) as server:
    try:
        with driftgauge.Client(f"http://127.0.0.1:{port}", "key", retries=8) as client:
            client.put_reference("m", reference)
            client.send("m", current)
            client.check_now("m")
            assert next(client.checks("m")).drifted
            assert "<svg" in client.compare(reference, current).to_html()
    finally:
        server.terminate()
print("A plain install serves.")

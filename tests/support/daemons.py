"""What people put in front of the database and the server: Debian's pgbouncer and nginx, on free ports."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.postgres import free_port
from support.processes import wait_for


@contextmanager
def pgbouncer(postgres):
    """Its port. It has fewer server connections than clients, and hands them round."""
    port = free_port()
    config = f"""
[databases]
* = host=127.0.0.1 port={postgres.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""
    with _running("pgbouncer", ["config"], config, port):
        yield port


@contextmanager
def nginx(port, path, upstream):
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"""
daemon off; master_process off; pid pid; events {{}}
http {{
  access_log off; {folders}
  server {{ listen 127.0.0.1:{port}; location {path}/ {{ proxy_pass {upstream}/; }} }}
}}"""
    with _running("nginx", ["-p", ".", "-c", "config", "-e", "stderr"], config, port):
        yield


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _running(name, arguments, config, port):
    program = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if program is None:
        pytest.skip(f"{name} is not installed (on Debian: apt-get install {name})")
    user = "nobody" if os.geteuid() == 0 else None  # pgbouncer refuses to run as root.
    with tempfile.TemporaryDirectory(prefix=f"driftgauge-{name}-") as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "config").write_text(config)
        with subprocess.Popen([program, *arguments], cwd=folder, user=user) as process:
            try:
                wait_for(lambda: process.poll() is not None or accepts(port))
                assert process.poll() is None, f"{name} did not start"
                yield
            finally:
                process.terminate()

"""Logged rows are stored however their process is told to stop."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from support.daemons import accepts
from support.postgres import free_port
from support.processes import environment, wait_for
from support.service import KEY

LOGGER = """
import os, driftgauge
client = driftgauge.Client()
def log(count=200):
    for index in range(count):
        client.logger(os.environ["MONITOR"], interval=3600).log({"x": index})
"""
APP = """
import asyncio, time
from fastapi import FastAPI
app = FastAPI()

@app.get("/in-a-thread")
def in_a_thread():
    log()

@app.get("/in-the-loop")
async def in_the_loop():
    log()

@app.get("/in-flight")
async def in_flight():
    log(195)
    open("begun", "w").close()
    while not os.path.exists("signalled"):
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.3)
    log(5)

def wsgi(environ, start_response):
    log()
    start_response("200 OK", [])
    return []
"""
WORKER = """
import multiprocessing, sys, time
def work(logged, stay):
    log()
    logged.set()
    while stay:
        time.sleep(1)

if __name__ == "__main__":
    context, stay = multiprocessing.get_context(sys.argv[1]), sys.argv[2] == "terminated"
    worker = context.Process(target=work, args=(logged := context.Event(), stay))
    worker.start()
    logged.wait()
    if stay:
        worker.terminate()
    worker.join()
    assert worker.exitcode == (-15 if stay else 0), worker.exitcode
"""


@pytest.fixture
def start(server, name, tmp_path):
    server.client.put(f"/v1/monitors/{name}").raise_for_status()
    started = []

    def run(source, *arguments, url=server.url):
        (tmp_path / "model.py").write_text(LOGGER + source)
        variables = environment(url=url, api_key=KEY) | {"MONITOR": name, "HOME": str(tmp_path)}
        started.append(subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, env=variables, stderr=-1))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def stored(server, name):
    return server.client.get(f"/v1/monitors/{name}").json()["rows_received"]


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("uvicorn model:app --port {}", "in-a-thread"),
        ("uvicorn model:app --port {}", "in-the-loop"),
        ("gunicorn model:wsgi --preload --bind 127.0.0.1:{}", ""),
        ("gunicorn model:app --worker-class uvicorn.workers.UvicornWorker --bind 127.0.0.1:{}", "in-a-thread"),
    ],
)
def test_a_web_server_that_gets_sigterm(start, server, name, command, path):
    port = free_port()
    process = start(APP, "-m", *command.format(port).split())
    wait_for(lambda: accepts(port))
    httpx2.get(f"http://127.0.0.1:{port}/{path}", timeout=60, trust_env=False).raise_for_status()
    assert stored(server, name) == 0
    process.terminate()
    process.wait(60)
    assert stored(server, name) == 200


def test_a_request_that_is_still_in_flight_at_sigterm(start, server, name, tmp_path):
    port = free_port()
    process = start(APP, "-m", "uvicorn", "model:app", "--port", str(port))
    wait_for(lambda: accepts(port))
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(httpx2.get, f"http://127.0.0.1:{port}/in-flight", timeout=60, trust_env=False)
        wait_for((tmp_path / "begun").exists)
        process.terminate()
        (tmp_path / "signalled").touch()
    assert (reply.result().status_code, process.wait(60), stored(server, name)) == (200, -signal.SIGTERM, 200)


@pytest.mark.parametrize("arguments", ["fork returns", "fork terminated", "spawn returns"])
def test_a_multiprocessing_worker(start, server, name, arguments):
    process = start(WORKER, "model.py", *arguments.split())
    assert process.wait(60) == 0, process.stderr.read()
    assert stored(server, name) == 200


def test_rows_that_cannot_be_sent_at_sigterm_are_reported_and_the_process_still_dies(start):
    source = "driftgauge.client.row_logger._PARTING_SECONDS = 0.2; log(); os.kill(os.getpid(), 15); log()"
    process = start(source, "model.py", url=f"http://127.0.0.1:{free_port()}")
    assert process.wait(60) == -signal.SIGTERM
    assert b"200 are not yet stored" in process.stderr.read()

"""The buffer for single rows."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from support.processes import wait_for
from support.service import HOURLY, hour, rows


def test_rows_from_many_threads_are_stored_once_through_faults(client, proxy, name):
    client.put_monitor(name)
    proxy.faults += ["lose the reply", 503]
    logger = client.logger(name, interval=0.01)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(logger.log, ({"x": index} for index in range(2000))))
    assert logger.flush(60)
    assert (logger.sent, logger.pending, logger.dropped, client.monitor(name).rows_received) == (2000, 0, {}, 2000)


def test_a_row_is_copied_with_its_numpy_values_and_gets_a_time(client, proxy, name):
    client.put_monitor(name, **HOURLY)
    logger, row = client.logger(name, interval=60), {"x": np.float32(0.5), "y": pd.NA, "t": pd.NaT, "n": np.int64(3)}
    logger.log(row)
    row |= {"x": 9, "at": np.datetime64("2024-01-01T10:00:00.000000000")}
    logger.log(pd.Series(row))
    assert logger.flush(60)
    first, second = json.loads(proxy.writes[-1].body)
    assert (first["x"], first["y"], first["n"], second["x"], second["at"]) == (0.5, None, 3, 9, "2024-01-01T10:00:00")
    assert abs(pd.Timestamp(first["at"]) - pd.Timestamp.now("UTC")) < pd.Timedelta("1h")


def test_a_hung_server_blocks_nothing_and_the_overflow_is_counted(client, proxy, name, caplog):
    client.put_monitor(name)
    proxy.faults.append(answer := threading.Event())
    logger = client.logger(name, interval=0.01, max_bytes=10_000)
    logger.log({"x": 0})
    wait_for(lambda: not proxy.faults)
    for index in range(999):
        logger.log({"x": index})
    assert not logger.flush(0.01)
    held = logger.pending
    assert (held < 100, logger.dropped) == (True, {"full": 1000 - held})
    answer.set()
    logger.close(60)
    assert client.monitor(name).rows_received == held
    assert f"{1000 - held} full" in caplog.text


def test_bad_rows_raise_nothing_and_take_no_good_ones_with_them(client, name, caplog):
    client.put_monitor(name, **HOURLY)
    logger = client.logger(name, interval=60)
    for row in (None, [1], {"x": object()}, {"x": "\ud800"}):
        logger.log(row)
    for index in range(50):
        logger.log({"x": index, "at": "soon" if index % 20 == 3 else hour(1)})
    logger.close(60)
    logger.log({"x": 1})
    assert logger.dropped == {"unreadable": 4, "refused": 3, "closed": 1}
    assert client.monitor(name).rows_received == logger.sent == 47
    assert "unreadable timestamp 'soon'" in caplog.text


def test_rows_wait_for_a_missing_monitor_and_are_counted_if_it_never_comes(client, name, caplog):
    late, never = client.logger(name, interval=0.01), client.logger(f"{name}-not", interval=0.01)
    late.log({"x": 1})
    never.log({"x": 1})
    wait_for(lambda: f"no monitor named '{name}'" in caplog.text)
    client.put_monitor(name)
    never.close(0.05)
    assert (late.flush(60), late.sent, never.dropped) == (True, 1, {"closed": 1})


def test_values_of_an_ignored_column_never_leave(client, proxy, name):
    client.put_monitor(name, columns={"email": {"ignore": True}, "user.name": {"ignore": True}})
    client.put_reference(name, rows())
    client.logger(name).log({"Email": "ann@example.com", "user": {"name": "Ann", "age": 30}})
    client.logger(name).log({"Email": " "})
    client.close()
    assert json.loads(proxy.writes[-1].body) == [{"Email": True, "user": {"name": True, "age": 30}}, {"Email": None}]


def test_fields_of_an_ignored_record_never_leave_unless_they_cut_the_table(client, proxy, name):
    client.put_monitor(name, columns={"user": {"ignore": True}}, segment_by=["user.tier"])
    row = {"x": 1, "user": {"email": "ann@example.com", "home": {"city": "Oslo"}, "tier": "gold"}}
    client.send(name, [row] * 30)
    client.logger(name).log(row)
    client.close()
    assert [(b"ann@" in one.body, b"Oslo" in one.body, b"gold" in one.body) for one in proxy.writes[1:]] == [
        (False, False, True)
    ] * 2


def test_rows_are_flushed_at_exit_by_a_process_and_by_its_forked_child(client, name):
    client.put_monitor(name)
    script = f"""
import os, driftgauge
logger = driftgauge.Client().logger({name!r}, interval=600)
logger.log({{"x": 1}})
child = os.fork()
for _ in range(10 if child else 100):
    logger.log({{"x": 2}})
if child:
    os.waitpid(child, 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=90)
    assert client.monitor(name).rows_received == 111

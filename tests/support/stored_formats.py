"""For `make fixtures`: a filled database of each kind and a serialised profile, in tests/fixtures/first_release."""

import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import driftgauge
from driftgauge.monitoring.upkeep import due_work
from support.postgres import Postgres, programs_folder
from support.receivers import SECRET
from support.service import HOURLY, Api, hour

FOLDER = Path(__file__).parents[1] / "fixtures" / "first_release"
CUT = {**HOURLY, "segment_by": ["shop"]}
LISTS = [
    *("monitors", "checks", "alerts", "silences", "channels", "deliveries", "keys"),
    *(f"monitors/{name}/{part}" for name in ("m", "rolling") for part in ("references", "checks", "scores")),
]


def table(*hours, shift=0, count=60):
    """Rows by arithmetic alone, so that no library's version changes them."""
    return {
        "at": [hour(index) for index in hours for _ in range(count)],
        "x": [None if row == 7 else row / 4 + shift for row in range(count)] * len(hours),
        "paid_by": [("card", "cash", "größe")[row % 3] for row in range(count)] * len(hours),
        "shop": [("north", "south")[row % 2] for row in range(count)] * len(hours),
    }


def fill(api):
    """Something in every table, with an unfolded batch and unsent messages. Returns what the API then says."""
    # Nothing is sent here, and the test gives the channel its own receiver first.
    api.ok("PUT", "/v1/channels/c", json={"type": "webhook", "url": "http://receiver.invalid/", "secret": SECRET})
    key = api.key("write", ["m"])
    api.watch(**CUT, channels=["c"], resolve_after=1, reference=table(*range(-12, 0)))
    api.watch("rolling", **HOURLY, baseline={"type": "rolling", "count": 2}, reference=False)
    api.post_rows(table(0, 1, 2), "rolling")
    api.post_rows(table(0))
    api.post_rows(table(1, shift=100))
    for name in ("m", "rolling"):
        api.ok("POST", f"/v1/monitors/{name}/checks")
    api.ok("POST", "/v1/silences", json={"monitor": "m", "column": "paid_by", "duration": "1d", "comment": "Known."})
    api.ok("POST", "/v1/compare", json={"reference": table(0)["x"], "current": table(0, shift=1)["x"]})
    api.ok("POST", "/v1/monitors/m/samples", content=batch(), headers={"Idempotency-Key": "unfolded"})
    due_work.run_due(api.database, api.now)
    replies = {path: api.items(f"/v1/{path}") for path in LISTS}
    api.database.close()
    return {"headers": key, "batch": batch(), "replies": replies}


def batch():
    return json.dumps(table(2))


def save(name, data):
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


def load(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    save("profile", driftgauge.profile(table(3, 4), **CUT).to_bytes())
    with tempfile.TemporaryDirectory() as folder:
        save("sqlite.json", json.dumps(fill(Api(f"sqlite:///{folder}/filled.db", folder))).encode())
        with closing(sqlite3.connect(f"{folder}/filled.db")) as connection:
            connection.execute("VACUUM")
        save("sqlite.db", Path(folder, "filled.db").read_bytes())
        postgres = Postgres()
        try:
            url = postgres.new_database()
            save("postgresql.json", json.dumps(fill(Api(url, folder))).encode())
            dump = [programs_folder() / "pg_dump", "--format=custom", "--compress=0", url]
            save("postgresql.dump", subprocess.run(dump, capture_output=True, check=True).stdout)
        finally:
            postgres.remove()


if __name__ == "__main__":
    main()

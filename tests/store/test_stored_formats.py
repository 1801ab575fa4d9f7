"""What the first release stored must stay readable. From then on a failure needs a migration, not new fixtures."""

import json
import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import driftgauge
from driftgauge.store.migrating import VERSION_TABLE
from driftgauge.store.schema import Base
from support.postgres import programs_folder
from support.service import Api, hour
from support.stored_formats import load, table


def holds(found, stored):
    """Replies may gain fields, and may lose or change none."""
    if isinstance(stored, dict):
        return all(name in found and holds(found[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.fixture
def upgraded(backend, empty_url, tmp_path):
    if backend == "sqlite":
        (tmp_path / "test.db").write_bytes(load("sqlite.db"))
    else:
        restore = [programs_folder() / "pg_restore", "--exit-on-error", f"--dbname={empty_url}"]
        subprocess.run(restore, input=load("postgresql.dump"), check=True)
    api = Api(empty_url, tmp_path)
    yield api
    api.database.close()


def test_a_database_of_the_first_release_is_intact_and_carries_on(upgraded, backend, receiver):
    api, stored = upgraded, json.loads(load(f"{backend}.json"))
    with api.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, Base.metadata) == []
    for path, items in stored["replies"].items():
        assert holds(api.items(f"/v1/{path}"), items), path
    api.ok("PUT", "/v1/channels/c", json={"type": "webhook", "url": receiver.url})

    headers = stored["headers"] | {"Idempotency-Key": "unfolded"}
    assert api.ok("POST", "/v1/monitors/m/samples", content=stored["batch"], headers=headers)["duplicate"]
    api.post_rows(table(0))
    api.ok("POST", "/v1/monitors/m/samples", content=load("profile"))
    api.post_rows(table(3), "rolling")
    api.tick(seconds=5)
    api.tick(seconds=5)

    assert [(check["window_start"], check["rows"]["current"], check["status"]) for check in api.checks()] == [
        (hour(0), 120, "ok"),
        (hour(1), 60, "drifted"),
        *((hour(index), 60, "ok") for index in (2, 3, 4)),
    ]
    assert (api.checks("rolling")[-1]["rows"]["reference"], api.checks("rolling")[-1]["status"]) == (120, "ok")
    assert receiver.calls[0].id == stored["replies"]["deliveries"][0]["id"]
    assert receiver.news() == [[("x", "fired_and_resolved")]]


def test_a_profile_of_the_first_release_still_stands_for_its_rows():
    profile = driftgauge.Profile.from_bytes(load("profile"))
    assert (profile.rows, len(profile.windows())) == (120, 2)
    report = driftgauge.compare(profile, table(3, 4), timestamp="at", window="1h", segment_by=["shop"])
    columns = {column.column: column for column in report.columns}
    assert (report.status, len(report.segments), columns["x"].score, columns["paid_by"].score) == ("ok", 2, 0, 0)
    assert (columns["x"].reference.nulls, columns["x"].reference.max) == (2, 14.75)
    assert columns["x"].reference.mean == pytest.approx((sum(range(60)) - 7) / 4 / 59)
    assert "größe" in columns["paid_by"].histogram.labels

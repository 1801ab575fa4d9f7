"""Databases as people have them: behind a pooler, on several hosts, in a schema, or shared with another application."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect, text

from driftgauge.errors import ConflictError, InputError
from driftgauge.store import Database, migrate
from support.daemons import pgbouncer
from support.postgres import free_port, programs_folder
from support.service import HOURLY, Api, hour, refusal, rows
from support.stored_formats import load


def watch_and_alert(url, folder):
    api = Api(url, folder)
    with closing(api.database):
        api.watch("new", **HOURLY)
        api.live(".D", "new")
        assert [alert["column"] for alert in api.alerts(monitor="new")] == ["x"]
        return {monitor["name"] for monitor in api.items("/v1/monitors")}


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        result = connection.execute(statement)
        return result.description and result.fetchall()


def schemas_in_use(url):
    return {name for (name,) in sql(url, "SELECT schemaname FROM pg_stat_user_tables")}


def restore_first_release(url):
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(load("sqlite.db"))
    else:
        restore = [programs_folder() / "pg_restore", "--exit-on-error", f"--dbname={url}"]
        subprocess.run(restore, input=load("postgresql.dump"), check=True)


def migrate_another_application(url, folder, table="orders"):
    """With Alembic's defaults, and a first revision that has the same name as ours."""
    (folder / "versions").mkdir(exist_ok=True)
    (folder / "env.py").write_text(
        "from alembic import context\ncontext.configure(context.config.attributes['on'])\ncontext.run_migrations()"
    )
    (folder / "versions/first.py").write_text(
        "from alembic import op\nrevision, down_revision = '0001', None\n"
        f"def upgrade(): op.execute('CREATE TABLE {table} (id INTEGER)')"
    )
    config = Config()
    config.set_main_option("script_location", str(folder))
    with closing(Database(url)) as database, database.engine.begin() as config.attributes["on"]:
        command.upgrade(config, "head")
        return config.attributes["on"].execute(text("SELECT * FROM alembic_version")).all()


def test_postgresql_behind_pgbouncer_in_transaction_mode(postgres, tmp_path):
    direct = postgres.new_database()
    sql(direct, "CREATE SCHEMA drift")
    with pgbouncer(postgres) as port:
        pooled = direct.replace(str(postgres.port), str(port))
        watch_and_alert(f"{pooled}?search_path=drift", tmp_path)
        api = Api(f"{pooled}?search_path=drift", tmp_path)
        # Often enough that the driver would prepare its statements, and on more connections than the pool has.
        with closing(api.database), ThreadPoolExecutor(6) as threads:
            list(threads.map(lambda seed: api.post_rows(rows(hour(0), seed=seed), "new"), range(40)))
            assert api.ok("GET", "/v1/monitors/new")["rows_received"] == 42 * 200
            with api.database.write() as session:
                assert session.scalar(text("SHOW lock_timeout")) == "1min"
        # The pool's other users find none of our settings.
        left = "SELECT current_setting('lock_timeout'), current_schema()"
        assert [sql(pooled, left) for _ in range(3)] == [[("0", "public")]] * 3
    assert schemas_in_use(direct) == {"drift"}


@pytest.mark.parametrize("query", ["options=-csearch_path%3Ddrift", "options=-c%20search_path=drift,public"])
@pytest.mark.parametrize("released", [False, True])
def test_postgresql_keeps_the_tables_in_the_urls_search_path(postgres, tmp_path, query, released):
    url = postgres.new_database()
    sql(url, "CREATE SCHEMA drift")
    if released:
        restore_first_release(url)
    assert ("rolling" in watch_and_alert(f"{url}?{query}", tmp_path)) == released
    assert schemas_in_use(url) == {"drift"}


def test_postgresql_with_a_schema_of_its_own_leaves_another_driftgauge_alone(postgres, tmp_path):
    url = postgres.new_database()
    restore_first_release(url)
    sql(url, "CREATE SCHEMA drift")
    assert watch_and_alert(f"{url}?search_path=drift", tmp_path) == {"new"}
    assert sql(url, "SELECT * FROM alembic_version") == [("0001",)]


@pytest.mark.parametrize("form", ["{hosts}/{name}", "/{name}?host={down}&host={up}"])
def test_postgresql_on_several_hosts_uses_the_one_that_is_up(postgres, tmp_path, form):
    down, up, name = f"127.0.0.1:{free_port()}", f"127.0.0.1:{postgres.port}", postgres.new_database().split("/")[-1]
    url = "postgres://postgres:p%2Cs,s@" + form.format(hosts=f"{down},{up}", down=down, up=up, name=name)
    watch_and_alert(url, tmp_path)
    assert str(postgres.port) in Database(url).location
    assert "s,s" not in Database(url).location


def test_postgresql_on_several_hosts_passes_over_a_read_only_one(postgres, own_postgres, tmp_path):
    sql(own_postgres.url("postgres"), "ALTER ROLE postgres SET default_transaction_read_only = on")
    name = postgres.new_database().split("/")[-1]
    with psycopg.connect(own_postgres.url("postgres"), options="-c default_transaction_read_only=off") as admin:
        admin.autocommit = True
        admin.execute(f"CREATE DATABASE {name}")
    watch_and_alert(f"postgresql://postgres@127.0.0.1:{own_postgres.port},127.0.0.1:{postgres.port}/{name}", tmp_path)


def test_a_wrong_port_among_several_is_a_wrong_url():
    with pytest.raises(InputError, match="must look like"):
        Database("postgresql://a:1,b:two/name")


@pytest.mark.parametrize("first", ["the other", "this one", "the first release"])
def test_a_database_is_shared_with_another_alembic_application(empty_url, tmp_path, first):
    if first == "the other":
        migrate_another_application(empty_url, tmp_path)
    elif first == "the first release":
        restore_first_release(empty_url)
    assert ("rolling" in watch_and_alert(empty_url, tmp_path)) == (first == "the first release")
    assert migrate_another_application(empty_url, tmp_path) == [("0001",)]
    with closing(Database(empty_url)) as database:
        migrate(database)
        assert {"orders", "monitors", "alembic_version"} <= set(inspect(database.engine).get_table_names())


def test_a_table_name_that_another_application_has_is_refused_with_the_remedy(empty_url, tmp_path):
    migrate_another_application(empty_url, tmp_path, table="alerts")
    with closing(Database(empty_url)) as database:
        with pytest.raises(ConflictError, match=r"alerts.*search_path"):
            migrate(database)
        assert set(inspect(database.engine).get_table_names()) == {"alerts", "alembic_version"}


def test_postgresql_that_takes_no_writes_is_not_ready_until_it_does(postgres, tmp_path):
    """Hosted databases turn read-only as their disk fills."""
    url = postgres.new_database()
    api, name = Api(url, tmp_path), url.split("/")[-1]
    for read_only in (True, False):
        sql(postgres.url("postgres"), f"ALTER DATABASE {name} SET default_transaction_read_only = {read_only}")
        api.database.close()
        if read_only:
            refusal(api.put("/v1/monitors/m"), 503)
        assert [api.get("/readyz").status_code for _ in range(2)] == [503 if read_only else 200] * 2
    api.database.close()


def test_a_full_disk_is_not_ready_before_any_write_has_failed(sqlite_api, monkeypatch):
    assert sqlite_api.get("/readyz").is_success
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 4096}))
    assert "full" in refusal(sqlite_api.get("/readyz"), 503)["detail"]


def test_a_nul_in_a_label_breaks_no_page(api):
    table = rows(hour(48), shift=3) | {"paid_by": ["ca\0sh", "card"] * 100}
    api.watch(**HOURLY, reference=table | rows(hour(-9)) | {"paid_by": table["paid_by"]})
    api.post_rows(table)
    api.tick(hours=1, seconds=5)
    assert api.post("/sign-in", data={"key": "test-key"}, headers={"Origin": "http://testserver"}).is_success
    for column in ("x", "paid_by"):
        page = api.get("/monitors/m/column", params={"name": column})
        assert (page.status_code, page.url.path) == (200, "/monitors/m/column")
    assert api.get("/monitors/m").is_success

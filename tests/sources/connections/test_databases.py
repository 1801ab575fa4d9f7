"""Real databases, read with no server in between."""

import sys
import threading
from datetime import UTC, date, datetime

import polars as pl
import pytest
from sqlalchemy.dialects import registry

from driftgauge.monitoring.pulls.steps import take_step
from driftgauge.sources import batches
from driftgauge.sources.connections.failures import SourceError
from driftgauge.sources.connections.row_links import require_plain
from driftgauge.tables import NO_LIMITS
from support.postgres import free_port
from support.processes import wait_for
from support.reads import TIME_COLUMNS, all_read, found_rows, step
from support.warehouses import PASSWORD, day, on, orders


@pytest.mark.parametrize("kind", ["zoned", "naive", "date", "seconds", "nanoseconds", "text"])
def test_each_kind_of_time_column_gives_the_rows_of_local_days_and_few_more_are_read(warehouse, kind):
    # The clocks of New York go forward on 10 March.
    hours = pl.datetime_range(datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 20, tzinfo=UTC), "1h", eager=True)
    warehouse.add(pl.DataFrame({"at": hours, "x": 1.0}).with_columns(TIME_COLUMNS[kind]))
    starts = datetime(2024, 3, 9, 5, tzinfo=UTC), datetime(2024, 3, 10, 5, tzinfo=UTC)
    wanted = step({"table": "orders"}, starts[0], datetime(2024, 3, 11, 4, tzinfo=UTC), timezone="America/New_York")
    assert found_rows(wanted) == {starts[0]: 24, starts[1]: 23}
    read = all_read(wanted)
    by_days = kind == "date" or read.columns["at"].dtype == pl.String
    assert read.rows <= (96 if by_days else 49)


@on("sqlite")
def test_a_first_row_with_no_real_time_does_not_hide_how_times_are_written(warehouse):
    times = orders([0]).with_columns(pl.col("at").dt.epoch("ms"))
    warehouse.add(pl.concat([times.head(1).with_columns(at=pl.lit(0, pl.Int64)), times]))
    assert found_rows(step({"table": "orders"}, day(0), day(1))) == {day(0): 48}


@on("postgresql")
def test_a_date_and_a_time_column_give_an_hour(warehouse):
    warehouse.add(orders([0, 1]).with_columns(pl.col("at").dt.truncate("1d"), clock=pl.col("at").dt.strftime("%H:%M")))
    hour = day(1 + 23 / 24)
    assert found_rows(step({"table": "orders"}, hour, day(2), timestamp=["at", "clock"], window="1h")) == {hour: 2}


def test_names_are_quoted(warehouse):
    table, column = 'Order `s"; DROP TABLE x; -- 5%s :a', 'select "`; -- %(a)s :b'
    warehouse.add(orders([0, 1]).rename({"at": column}), table)
    assert found_rows(step({"table": table}, day(1), day(2), timestamp=column)) == {day(1): 48}


def test_a_query_may_hold_colons_percent_signs_and_comments(warehouse):
    warehouse.add(orders([0, 1]))
    query = """WITH kept AS (SELECT * FROM orders WHERE paid_by LIKE 'ca%')
    SELECT kept.*, ':a;b::c %s ?' AS note FROM kept -- the last line"""
    for ending in ("", "\n;\n"):
        table = all_read(step({"query": query + ending}, day(0), day(2)))
        assert table.rows == (orders([0, 1])["paid_by"] != "app").sum()
        assert set(table.columns["note"]) == {":a;b::c %s ?"}


@on("postgresql", "duckdb")
def test_a_table_may_have_a_schema_and_a_catalog(warehouse):
    warehouse.add(orders([0]))
    warehouse.run('CREATE SCHEMA "Sales"; CREATE VIEW "Sales"."a.b" AS SELECT * FROM orders')
    [(catalog,)] = warehouse.run("SELECT current_database()")
    for name in ('Sales."a.b"', f'{catalog}.Sales."a.b"'):
        assert found_rows(step({"table": name}, day(0), day(1))) == {day(0): 48}


WRITES = [
    "DELETE FROM orders",
    "DELETE FROM orders RETURNING *",
    "SELECT * FROM orders; DELETE FROM orders",
    "SELECT * FROM orders; COMMIT; DELETE FROM orders; COMMIT; SELECT * FROM orders",
    "SELECT * FROM orders) a; COMMIT; DELETE FROM orders; COMMIT; SELECT * FROM (SELECT * FROM orders",
    "SELECT * FROM orders) a) TO STDOUT; COMMIT; DELETE FROM orders; COPY (SELECT * FROM (SELECT * FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "SELECT * FROM orders INTO OUTFILE '{file}'",
    "SELECT * FROM orders) a UNION SELECT * INTO OUTFILE '{file}' FROM (SELECT * FROM orders",
    "SELECT * FROM orders) a; COPY orders TO '{file}'; SELECT * FROM (SELECT * FROM orders",
    "COPY orders TO '{file}'",
    "VACUUM INTO '{file}'",
    "ATTACH '{file}' AS other",
]


def test_a_query_cannot_write(warehouse, open_folder):
    warehouse.add(orders([0]))
    for query in WRITES:
        with pytest.raises(SourceError):
            all_read(step({"query": query.format(file=open_folder / "written")}, day(0), day(1)))
    assert warehouse.run("SELECT count(*) FROM orders")[0][0] == 48
    assert not list(open_folder.iterdir())


@on("postgresql", "duckdb", "mariadb")
def test_nor_can_a_function_that_it_calls(warehouse):
    warehouse.add(orders([0]))
    warehouse.run("CREATE SEQUENCE counter")
    call = "nextval(counter)" if warehouse.quote == "`" else "nextval('counter')"
    with pytest.raises(SourceError, match=r"(?i)more than read|read.only"):
        all_read(step({"query": f"SELECT orders.*, {call} AS n FROM orders"}, day(0), day(1)))
    assert warehouse.run(f"SELECT {call}")[0][0] == 1


@on("duckdb")
def test_duckdb_reads_only_the_files_that_the_connection_allows(warehouse, declare, tmp_path):
    warehouse.add(orders([0]))
    (tmp_path / "open").mkdir()
    for path in ("private.csv", "open/shared.csv"):
        orders([0]).write_csv(tmp_path / path)
    (tmp_path / "open" / "link.csv").symlink_to(tmp_path / "private.csv")

    def read(rows):
        return all_read(step({"query": f"SELECT * FROM {rows}"}, day(0), day(1))).rows

    for rows in (
        "'{}/private.csv'",
        "read_csv('{}/open/shared.csv')",
        "orders, read_text('{}/*')",
        "orders, glob('{}')",
    ):
        with pytest.raises(SourceError, match="Permission Error"):
            read(rows.format(tmp_path))
    with pytest.raises(SourceError):
        all_read(step({"table": f'"{tmp_path}/private.csv"'}, day(0), day(1)))
    with pytest.raises(SourceError):
        read("orders WHERE getenv('HOME') > ''")
    declare(f"{warehouse.url}?allowed_directories={tmp_path}/open")
    assert read(f"'{tmp_path}/open/shared.csv'") == 48
    for path in ("private.csv", "open/../private.csv", "open/link.csv"):
        with pytest.raises(SourceError, match="Permission Error"):
            read(f"'{tmp_path}/{path}'")


@on("sqlite")
def test_sqlite_shows_no_other_file_and_makes_none(warehouse):
    with pytest.raises(SourceError, match="does not exist"):
        all_read(step({"table": "orders"}, day(0), day(1)))
    assert not warehouse.path.exists()
    warehouse.add(orders([0]))
    assert all_read(step({"query": "SELECT at, value FROM orders, json_each('[1, 2]')"}, day(0), day(1))).rows == 96
    for rows in ("orders, pragma_database_list", "orders WHERE load_extension('absent')"):
        with pytest.raises(SourceError, match=r"authorized|more than read|no such function"):
            all_read(step({"query": f"SELECT * FROM {rows}"}, day(0), day(1)))


def test_a_slow_query_is_ended_in_the_database_too(warehouse):
    warehouse.add(orders([0], each=1000))
    slow = "SELECT max(a.at) AS at FROM orders a, orders b, orders c, orders d WHERE a.x + b.x > c.x + d.x"
    with pytest.raises(SourceError, match="longer than the time limit"):
        found_rows(step({"query": slow}, day(0), day(1)), seconds=0.2)
    running = {
        "postgresql": "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'driftgauge'",
        "mariadb": "SELECT count(*) FROM information_schema.processlist WHERE user = 'reader'",
    }.get(warehouse.url.partition(":")[0])
    wait_for(lambda: not (warehouse.run(running)[0][0] if running else is_reading()))


@on("postgresql")
def test_waiting_for_a_locked_table_is_put_down_to_the_time_limit(warehouse):
    warehouse.add(orders([0]))
    with warehouse.connect() as holder:
        holder.execute("LOCK TABLE orders")
        with pytest.raises(SourceError, match="longer than the time limit"):
            found_rows(step({"table": "orders"}, day(0), day(1)), seconds=0.05)


def is_reading():
    return any(thread.name == "source" for thread in threading.enumerate())


@on("postgresql")
def test_rows_that_stop_coming_hold_up_no_other_thread(warehouse):
    stalling = f"SELECT '{day(0)}'::timestamptz AS at, pg_sleep(n / 9999 * 50)::text FROM generate_series(1, 9999) AS n"
    looks = []

    def give_up():
        looks.append(warehouse.run("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        if looks.count([(1,)]) == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        take_step(step({"query": stalling}, day(0), day(1)), 40, NO_LIMITS, give_up)


@on("postgresql", "duckdb")
def test_a_query_that_fails_part_way_gives_no_rows_and_quotes_none(warehouse):
    warehouse.add(orders([0], each=500).with_columns(n=pl.Series(["1"] * 499 + ["ann@example.org"])))
    with pytest.raises(SourceError, match="casts a value") as refusal:
        found_rows(step({"query": 'SELECT "at", CAST(n AS integer) AS n FROM orders'}, day(0), day(1)))
    assert "ann" not in str(refusal.value)


def test_a_missing_table_or_time_column_is_named(warehouse):
    warehouse.add(orders([0]))
    with pytest.raises(SourceError, match="ordres"):
        found_rows(step({"table": "ordres"}, day(0), day(1)))
    with pytest.raises(SourceError, match="no column 'when'"):
        found_rows(step({"table": "orders"}, day(0), day(1), timestamp="when"))
    with pytest.raises(SourceError, match="'paid_by' must hold timestamps"):
        found_rows(step({"table": "orders"}, day(0), day(1), timestamp="paid_by"))


@on("mariadb")
def test_no_failure_shows_a_password(warehouse, declare):
    closed = f"127.0.0.1:{free_port()}"
    causes = {
        warehouse.url.replace(PASSWORD, f"{PASSWORD}x"): "login was refused",
        f"{warehouse.url}x": "does not exist",
        f"postgresql://u:{PASSWORD}@{closed}/d": "down or cannot be reached",
        f"mysql://u:{PASSWORD}@{closed}/d": "down or cannot be reached",
        f"postgresql://u@{closed}/d?{PASSWORD}=1": "withheld",
        f"postgresql://u:{PASSWORD}/d": "withheld",
        f"mssql+pymssql://u:{PASSWORD}@{closed}/d": "Run: pip install pymssql",
        f"snowflake://u:{PASSWORD}@{closed}/d": "Run: pip install snowflake-sqlalchemy",
        f"host=here password={PASSWORD}": "folder or a bucket",
    }
    for url, cause in causes.items():
        declare(url)
        with pytest.raises(SourceError, match=cause) as refusal:
            found_rows(step({"table": "orders"}, day(0), day(1)))
        assert "hunter2" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("url", "module", "extra"), [("duckdb:///x", "duckdb", "duckdb"), ("mysql:///x", "pymysql", "mysql")]
)
def test_a_missing_driver_is_named_with_its_extra(declare, monkeypatch, url, module, extra):
    declare(url)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SourceError, match=rf"pip install '\.\[{extra}\]'"):
        found_rows(step({"table": "orders"}, day(0), day(1)))


@on("postgresql")
def test_postgresql_values_arrive_as_they_are_stored(warehouse, monkeypatch):
    monkeypatch.setattr(batches, "PULLED_CELLS", 100)
    warehouse.run(f"ALTER DATABASE {warehouse.url.rpartition('/')[2]} SET datestyle = 'German'")
    cells = {
        "real": ("1.5::real", 1.5),
        "infinite": ("'-Infinity'::float8", float("-inf")),
        "exact": ("0.1::float8 + 0.2", 0.1 + 0.2),
        "decimal": ("1.234::numeric", 1.234),
        "flag": ("false", False),
        "no_flag": ("NULL::bool", None),
        "lines": ("E'a,\"b\\n\\\\.\\né'", 'a,"b\n\\.\né'),
        "day": ("'2024-02-03'::date", date(2024, 2, 3)),
        "never": ("'infinity'::timestamptz", None),
        "vector": ("ARRAY[1, 2.5]::float4[]", [1, 2.5]),
    }
    listed = ", ".join(f'{cell} AS "{name}"' for name, (cell, _) in cells.items())
    query = f"SELECT '{day(0)}'::timestamptz AS at, n, {listed} FROM generate_series(1, 700) AS n"
    table = all_read(step({"query": query}, day(0), day(1)))
    assert table.columns["n"].to_list() == list(range(1, 701))
    assert {name: table.columns[name].to_list()[-1] for name in cells} == {
        name: one for name, (_, one) in cells.items()
    }


@on("postgresql")
def test_a_day_is_read_through_the_index(warehouse):
    warehouse.add(orders(range(200), each=100))
    warehouse.run('CREATE INDEX ON orders ("at"); ANALYZE orders')
    counts = "SELECT seq_tup_read, idx_tup_fetch FROM pg_stat_user_tables"
    [(scanned, _)] = wait_for(lambda: (found := warehouse.run(counts))[0][0] and found)
    assert found_rows(step({"table": "orders"}, day(150), day(151))) == {day(150): 100}
    [(scanned_since, fetched)] = wait_for(lambda: (found := warehouse.run(counts))[0][1] and found)
    assert scanned_since == scanned and 100 <= fetched < 110


@on("sqlite")
def test_any_other_dialect_is_read_with_plain_queries(warehouse, declare):
    warehouse.add(orders([0, 1]))
    registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "SQLiteDialect_pysqlite")
    declare(warehouse.url.replace("sqlite", "other", 1))
    for source in ({"table": "orders"}, {"query": "SELECT *, abs(x) AS \"a b\" FROM orders WHERE paid_by <> 'a';"}):
        assert found_rows(step(source, day(1), day(2))) == {day(1): 48}
    with pytest.raises(SourceError, match="make it a view"):
        found_rows(step({"query": "SELECT 1 AS a) b DELETE FROM orders SELECT * FROM (SELECT 1"}, day(1), day(2)))


@pytest.mark.parametrize(
    "query", ["a; b", "'(' ) b ( ')'", "a -- (\n) b ( --)", "['] ) [']", "a /* ( */ )", "'\\'", "(a"]
)
def test_a_query_that_some_dialect_could_read_otherwise_is_not_plain(query):
    with pytest.raises(SourceError):
        require_plain(query)

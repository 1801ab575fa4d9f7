"""The command line."""

import json
import subprocess
import sys

import polars as pl
import pytest

import driftgauge
from driftgauge.cli import main
from support.service import rows


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {
        "old": rows(),
        "same": rows(seed=1),
        "moved": rows(shift=2, seed=1),
        "few": rows(count=5),
    }.items():
        pl.DataFrame(table).select("paid_by", "x").write_csv(f"{name}.csv")


@pytest.mark.parametrize(("current", "code"), [("same.csv", 0), ("moved.csv", 1), ("absent.csv", 2), ("few.csv", 3)])
def test_the_exit_code_tells_the_status(files, current, code):
    assert main(["compare", "old.csv", current]) == code


def test_the_table_has_the_worst_column_first(files, capsys):
    main(["compare", "old.csv", "moved.csv"])
    _, worst, other, summary = capsys.readouterr().out.splitlines()
    assert (worst.split()[:3], other.split()[:2]) == (["x", "drifted", "js"], ["paid_by", "ok"])
    assert "Values are higher" in worst
    assert summary == "1 of 2 columns drifted (200 rows against 200)."


def test_json_is_pythons_report_under_the_same_options(files, capsys):
    flags = ["--method", "psi", "--bins=-1,0,1", "--min_rows", "50", "--segment-by", "paid_by", "--threshold", ".5"]
    main(["compare", "old.csv", "moved.csv", "--json", "--columns", '{"x": {"base": 2}}', *flags])
    options = {"method": "psi", "bins": [-1, 0, 1], "min_rows": 50, "segment_by": ["paid_by"], "threshold": 0.5}
    expected = driftgauge.compare("old.csv", "moved.csv", columns={"x": {"base": 2}}, **options)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compare", "old.csv"], "current"),
        (["compare", "old.csv", "same.csv", "--treshold", "1"], "--treshold"),
        (["compare", "old.csv", "same.csv", "--threshold", "high"], "'threshold'"),
        (["compare", "old.csv", "same.csv", "--timestamp", "when"], "'when' is not in the table"),
        (["compare", "old.csv", "*.parquet"], "In the current table"),
        (["serve", "--port", "70000"], "--port"),
    ],
)
def test_an_error_is_one_line(files, capsys, arguments, words):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_column_names_cannot_style_or_drive_the_terminal(tmp_path, capsys):
    path = tmp_path / "table.json"
    path.write_text(json.dumps({"[bold]a[/bold]": [1, 2] * 20, "\x1b[2Jb": [1, 2] * 20}))
    main(["compare", str(path), str(path)])
    printed = capsys.readouterr().out
    assert "[bold]a[/bold]" in printed
    assert r"\x1b[2Jb" in printed


def test_migrate_sets_up_the_database_and_explains_one_that_it_cannot_open(empty_url, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DRIFTGAUGE_DATABASE_URL", empty_url)
    assert [main(["migrate"]), main(["migrate"])] == [0, 0]
    monkeypatch.setenv("DRIFTGAUGE_DATABASE_URL", f"{empty_url}/absent")
    assert main(["migrate"]) == 2
    assert capsys.readouterr().err.startswith("driftgauge: The database cannot be opened")


def test_comparing_loads_neither_the_web_framework_nor_the_database(files):
    script = (
        "import sys; from driftgauge.cli import main; main(['compare', 'old.csv', 'same.csv']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "driftgauge.comparing.comparison" in loaded
    assert {"fastapi", "sqlalchemy", "scipy.stats", "pandas"}.isdisjoint(loaded)


@pytest.mark.parametrize(("command", "unused"), [("backtest", "sqlalchemy"), ("pull", "driftgauge.store")])
def test_a_command_that_stores_nothing_does_not_load_the_database(command, unused):
    script = f"import sys, driftgauge.cli.{command}; sys.exit({unused!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)

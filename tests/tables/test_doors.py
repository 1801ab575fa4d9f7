"""File options through Python, the command line and HTTP, and what a monitor remembers."""

import json
from pathlib import Path

import pytest

import driftgauge
from driftgauge.cli import main
from driftgauge.comparing.profiling import Upload
from driftgauge.tables import Limits, ReadOptions
from support.files import workbook
from support.service import refusal

ROWS = [(n % 12 + 1, 1000 + 37 * n, ["Пермь", "Уфа", None][n % 3]) for n in range(60)]
CLEAN = "column_1,column_2,column_3\n" + "".join(f"2024-02-{d:02},{n},{town or ''}\n" for d, n, town in ROWS)
SAVED = "".join(f"{d}/2/2024~{n / 1000:.3f}~{town or '?'}\n" for d, n, town in ROWS).encode("cp1251")
CUT = {"timestamp": "column_1", "window": "1d"}
OPTIONS = {"separator": "~", "decimal": ",", "encoding": "cp1251", "header": False, "date_format": "%d/%m/%Y"}
OPTIONS |= {"null_values": ["?", "x"], "sheet": "2", **CUT}
AS_TEXT = OPTIONS | {"header": "false", "null_values": "?,x"}


def test_file_options_give_the_clean_report_through_every_door(tmp_path, capsys, sqlite_api):
    truth = driftgauge.compare(Upload(CLEAN.encode()), Upload(CLEAN.encode()), **CUT).to_dict()["columns"]
    path = tmp_path / "saved.csv"
    path.write_bytes(SAVED)
    assert driftgauge.compare(path, path, **OPTIONS).to_dict()["columns"] == truth

    main(["compare", str(path), str(path), "--json", *(f"--{name}={text}" for name, text in AS_TEXT.items())])
    assert json.loads(capsys.readouterr().out)["columns"] == truth

    files = {"reference": SAVED, "current": SAVED}
    assert sqlite_api.ok("POST", "/v1/compare", files=files, data=AS_TEXT)["columns"] == truth


def test_a_monitor_remembers_its_file_options(sqlite_api):
    sqlite_api.ok("PUT", "/v1/monitors/m", json=OPTIONS)
    sheets = workbook(cover=[["Hello"]], data=[[f"{d}/2/2024", n, town] for d, n, town in ROWS])
    assert sqlite_api.ok("PUT", "/v1/monitors/m/reference", content=sheets)["rows"] == 60
    assert sqlite_api.ok("POST", "/v1/monitors/m/samples", content=SAVED)["windows"] == 12


def test_files_saved_in_different_ways_compare_as_clean_ones():
    clean = "at,price,count\n" + "".join(f"2024-02-{n % 28 + 1:02},{n + 1.125},{1000 + n * n}\n" for n in range(60))
    german = "COUNT;Price;At\n" + "".join(
        f"{(1000 + n * n) / 1000:.3f};{n + 1},1250 €;{n % 28 + 1}.2.2024\n" for n in range(60)
    )

    def columns(reference, current):
        report = driftgauge.compare(Upload(reference.encode()), Upload(current.encode()), timestamp="at", window="1w")
        return {column.pop("column").lower(): column for column in report.to_dict()["columns"]}

    assert columns(german, clean) == columns(clean, german) == columns(clean, clean)


def test_a_reference_settles_later_batches_until_one_contradicts_it(api):
    def send(body):
        return api.post("/v1/monitors/m/samples", content=body)

    api.ok("PUT", "/v1/monitors/m", json={"timestamp": "at", "window": "1d"})
    assert refusal(send("at;x\n01/02/2024;1\n"))["field"] == "date_format"
    api.ok("PUT", "/v1/monitors/m/reference", content="at;x\n13/01/2024;0,5\n")
    assert send("01/02/2024;1.234\n").is_success
    assert send("X,AT\n1.234,2024-02-01\n").is_success
    (check,) = api.ok("POST", "/v1/monitors/m/checks")["items"]
    assert check["window_start"] == "2024-02-01T00:00:00Z"
    assert check["columns"][0]["current"]["mean"] == pytest.approx((1234 + 1.234) / 2)

    assert send("at;x\n02/14/2024;1\n").is_success
    assert refusal(send("at;x\n01/02/2024;1\n"))["field"] == "date_format"


def test_a_form_is_not_taken_for_a_table(sqlite_api):
    response = sqlite_api.put("/v1/monitors/m/reference", files={"file": b"a,b\n1,2\n"})
    assert "--data-binary" in refusal(response)["detail"]


@pytest.mark.parametrize(
    "option",
    [{"separator": ";;"}, {"encoding": "punycode"}, {"encoding": "hex"}, {"header": 0}, {"date_format": "dmy"}],
)
def test_a_wrong_file_option_is_refused_by_name(option):
    with pytest.raises(driftgauge.InputError) as caught:
        driftgauge.profile({"x": [1]}, **option)
    assert [caught.value.field] == list(option)


def test_the_manual_lists_every_file_option_and_limit():
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    names = [*ReadOptions.model_fields, *(f"DRIFTGAUGE_{name.upper()}" for name in Limits.model_fields)]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_date_and_a_time_column_are_the_timestamp_in_every_door(sqlite_api, tmp_path, capsys):
    text = "Date;Time;x\n" + "".join(f"{13 + n // 24}/03/2023;{n % 24}.00.00;{n % 5},5\n" for n in range(48))
    (path := tmp_path / "air.csv").write_text(text)
    cut = {"timestamp": ["Date", "Time"], "window": "12h"}
    profile = driftgauge.Profile.from_bytes(driftgauge.profile(path, **cut).to_bytes())
    assert (len(profile.windows()), list(profile.layout.types)) == (4, ["x"])
    assert main(["compare", str(path), str(path), "--timestamp", "Date,Time", "--json"]) == 0
    assert [column["column"] for column in json.loads(capsys.readouterr().out)["columns"]] == ["x"]
    sqlite_api.ok("PUT", "/v1/monitors/m", json=cut)
    for body in (text, profile.to_bytes()):
        assert sqlite_api.ok("POST", "/v1/monitors/m/samples", content=body)["windows"] == 4


def test_one_latin_1_row_is_named_as_a_wrong_encoding():
    sound = ("city,x\n" + "Genève,1\nOslo,2\n" * 100).encode()
    report = driftgauge.compare(Upload(sound), Upload(sound + "Genève,1\n".encode("latin-1")))
    assert "looks like a wrong encoding" in report.columns[0].findings[0].message

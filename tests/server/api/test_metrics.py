"""Metrics, as Prometheus's own tools read them; and the docs of metrics and settings."""

import json
import re
import shutil
import subprocess
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driftgauge.settings import PREFIX, Settings
from driftgauge.tables import Limits
from support.manual import code_under, page
from support.service import HOURLY, hour, rows

AWKWARD = 'a "b"\\\nc'


@pytest.fixture
def promtool(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed (on Debian: apt-get install prometheus)")

    def run(*arguments, given=None):
        done = subprocess.run(["promtool", *arguments], input=given, text=True, capture_output=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def troubled(api, receiver):
    """Two columns fire, one of them silenced; a message is stuck; and the scheduler has not run for 1,000 seconds."""
    receiver.usual = 500
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    reference = rows(hour(-9), count=2000)
    api.watch(**HOURLY, channels=["c"], reference=reference | {AWKWARD: reference["x"]})
    api.ok("POST", "/v1/silences", json={"monitor": "m", "column": AWKWARD, "duration": "1d"})
    api.live(".", **{AWKWARD: rows()["x"]})
    api.live("D", **{AWKWARD: rows(shift=1)["x"]})
    api.post_rows(rows(hour(0), count=7))
    api.now += timedelta(seconds=1005)


def scrape(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {
        (sample.name.removeprefix("driftgauge_"), *dict(sorted(sample.labels.items())).values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_say_how_things_stand_and_pass_promtool(api, receiver, promtool):
    promtool("check", "metrics", given=api.get("/metrics").text)
    troubled(api, receiver)
    promtool("check", "metrics", given=api.get("/metrics").text)
    expected = {
        ("rows_received_total", "m"): 407,
        ("data_age_seconds", "m"): 1005,
        ("score_age_seconds", "m"): 1010,
        ("windows_waiting", "m"): 1,
        ("scheduler_lag_seconds",): 1000,
        ("alerts_firing", "x", "drift", "m", "false", "warning"): 1,
        ("alerts_firing", AWKWARD, "drift", "m", "true", "warning"): 1,
        ("deliveries_pending", "c"): 1,
        ("deliveries_failed", "c"): 0,
        ("delivery_age_seconds", "c"): 1005,
        ("channel_up", "c"): 0,
    }
    for column in api.checks()[-1]["columns"]:
        expected |= {(name, column["column"], "js", "m"): column[name] for name in ("score", "threshold")}
        expected["drifted", column["column"], "m"] = column["column"] != "paid_by"
    assert scrape(api) == expected
    assert {f"driftgauge_{key[0]}" for key in expected} == set(re.findall(r"`(driftgauge_\w+)`", page("operations.md")))


def test_labels_are_bounded_and_never_name_a_segment(sqlite_api):
    api, sqlite_api.settings.metrics_columns = sqlite_api, 2
    names = ["a", "b", "c", "d"]
    reference = rows(hour(-9), count=2000)
    api.watch(**HOURLY, segment_by=["paid_by"], reference=reference | dict.fromkeys(names, reference["x"]))
    api.live(".", **{name: rows(shift=shift)["x"] for name, shift in zip(names, (2, 9, 1.5, 4), strict=True)})
    found = scrape(api)
    assert {key[1] for key in found if key[0] == "score"} == {"b", "d"}
    firing = {key[1]: value for key, value in found.items() if key[0] == "alerts_firing"}
    assert (firing.keys(), sum(firing.values())) == ({"a", "b", "(other)"}, len(api.alerts(state="firing")))
    assert "cash" not in api.get("/metrics").text


def test_the_documented_rules_pass_on_what_is_not_muted(sqlite_api, receiver, promtool, tmp_path):
    troubled(sqlite_api, receiver)
    lines = [line.rpartition(" ") for line in sqlite_api.get("/metrics").text.splitlines() if line[0] != "#"]
    series = {name: f"{value}+0x10" for name, _, value in lines}
    series |= {'up{job="driftgauge"}': "0+0x10", 'driftgauge_deliveries_failed{channel="c"}': "0+0x4 1+0x5"}
    labels = {"monitor": "m", "column": "x", "kind": "drift", "severity": "warning"}
    expected = {
        "DataDrift": {"exp_labels": labels, "exp_annotations": {"summary": "m: drift x"}},
        "DriftgaugeDown": {},
        "DriftgaugeSchedulerBehind": {},
        "DriftgaugeMessagesStuck": {"exp_labels": {"channel": "c"}},
        "DriftgaugeMessagesFailed": {"exp_labels": {"channel": "c"}},
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [
            {"eval_time": "9m", "alertname": name, "exp_alerts": [alert]} for name, alert in expected.items()
        ],
    }
    (tmp_path / "rules.yml").write_text(code_under("operations.md", "Passing alerts to Alertmanager")[0])
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    promtool("test", "rules", "test.yml")
    (tmp_path / "prometheus.yml").write_text(code_under("operations.md", "Metrics")[0])
    promtool("check", "config", "prometheus.yml")


def test_the_docs_give_every_setting_with_its_default():
    documented = dict(re.findall(rf"^\| `{PREFIX}(\w+)` \| (.*?) \|", page("settings.md"), re.MULTILINE))
    own = {name.upper(): field for name, field in Settings.model_fields.items() if name not in Limits.model_fields}
    assert documented.keys() == own.keys()
    for name, field in own.items():
        assert field.default is None or name == "PUBLIC_URL" or documented[name] == f"`{field.default}`"
    for name in Limits.model_fields:
        assert f"{PREFIX}{name.upper()}" in page("files.md")

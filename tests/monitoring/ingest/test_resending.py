"""Rows that are sent again count once, and replacing them loses nothing unasked."""

import io

import polars as pl
import pytest

from support.days import as_json, day, days, send, watch
from support.service import refusal

SAMPLES = "/v1/monitors/m/samples"


def sizes(api):
    api.tick(seconds=5)
    return [check["rows"]["current"] for check in api.checks()]


def test_a_stray_row_does_not_replace_a_whole_day(api):
    watch(api)
    send(api, days(0, 1))
    corrected = as_json(pl.concat([days(0, count=1, seed=1), days(1, count=480, seed=1)]))
    problem = refusal(api.post(SAMPLES, json=corrected, params={"replace": "true"}), 409)
    assert f"{day(0)} would fall from 500 rows to 1" in problem["detail"]
    assert sizes(api) == [500, 500]
    assert api.post_rows(corrected, replace="true", since=day(1), until=day(2))["removed"] == 500
    assert sizes(api) == [501, 480]
    assert api.post_rows(corrected, replace="true", since=day(0), until=day(2))["removed"] == 981
    assert sizes(api) == [1, 480]
    refusal(api.post(SAMPLES, json=corrected, params={"since": day(0)}))


@pytest.mark.parametrize("keys", [[None, None], ["retry:a", "retry:b"]], ids=["no key", "the client's own"])
def test_the_same_file_counts_once_even_weeks_later(api, keys):
    watch(api)
    file, replies = days(0).write_csv(), []
    for key in keys:
        replies.append(api.ok("POST", SAMPLES, content=file, headers={"Idempotency-Key": key} if key else {}))
        api.tick(days=10)
    assert replies == [{"rows": 500, "windows": 1, "duplicate": duplicate} for duplicate in (False, True)]
    assert sizes(api) == [500]


@pytest.mark.parametrize(
    "table",
    [days(0, count=1), days(0, count=5), days(0, count=100).with_columns(x=10, y=4, shop=pl.lit("a"))],
    ids=["one row", "a few", "all alike"],
)
def test_rows_that_may_really_repeat_count_each_time(api, table):
    watch(api)
    for _ in range(2):
        api.ok("POST", SAMPLES, json=as_json(table))
    assert sizes(api) == [2 * len(table)]


def test_a_file_whose_rows_were_replaced_can_be_sent_again(api):
    watch(api)
    first, second = (days(0, seed=seed).write_csv() for seed in (1, 2))
    api.ok("POST", SAMPLES, content=first)
    api.ok("POST", SAMPLES, content=second, params={"replace": "true"})
    assert [api.ok("POST", SAMPLES, content=file)["duplicate"] for file in (second, first)] == [True, False]


@pytest.mark.parametrize("headers", [{"Idempotency-Key": "load"}, {}], ids=["key", "no key"])
def test_a_batch_that_was_partly_erased_brings_back_just_that_part(api, headers):
    watch(api)
    body = io.BytesIO()
    days(0, 1, 2).write_parquet(body)

    def load():
        return api.ok("POST", SAMPLES, content=body.getvalue(), headers=headers)

    load()
    api.ok("DELETE", SAMPLES, params={"since": day(1), "until": day(2)})
    assert load() == {"rows": 500, "windows": 1, "duplicate": False}
    assert (load()["duplicate"], sizes(api)) == (True, [500, 500, 500])


def test_a_file_that_was_partly_replaced_brings_back_only_that_part(api):
    watch(api)
    both = as_json(days(0, 1))
    api.ok("POST", SAMPLES, json=both)
    send(api, days(1, count=300, seed=1), replace="true")
    assert [api.ok("POST", SAMPLES, json=both)["duplicate"] for _ in range(2)] == [False, True]
    assert sizes(api) == [500, 800]

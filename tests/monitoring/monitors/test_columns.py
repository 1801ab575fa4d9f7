"""No column goes unwatched unseen, and nothing is kept of one that is ignored."""

import numpy as np
import polars as pl
import pytest
from sqlalchemy import select

from driftgauge import Profile
from driftgauge.monitoring.monitors import forgetting
from driftgauge.store.schema import Window
from support.days import DAILY, as_json, connect, day, days, send, spans, statuses, watch
from support.service import Api, refusal
from support.traces import is_stored

ROLLING = {"type": "rolling"}


def unwatched(api):
    return {one["column"]: one["reason"] for one in api.ok("GET", "/v1/monitors/m")["unwatched"]}


def sizes(table, labels):
    return table.with_columns(size=np.random.default_rng(len(table)).choice(labels, len(table)))


@pytest.mark.parametrize("alone", [False, True], ids=["same day", "a day of its own"])
def test_one_row_does_not_fix_a_type(api, alone):
    watch(api, False, baseline=ROLLING)
    api.post_rows({"at": day(-alone), "x": "unknown", "size": "42"})
    api.tick(seconds=5 * alone)
    send(api, sizes(days(*range(16)), ["S", "M", "L"]))
    assert api.ok("GET", "/v1/monitors/m")["column_types"].items() >= {"x": "numeric", "size": "categorical"}.items()
    send(api, sizes(days(16, shift=5), ["S"]))
    assert sorted(spans(api)) == [("size", day(16), None), ("x", day(16), None)]


def test_a_type_is_settled_by_many_single_rows(sqlite_api):
    watch(sqlite_api, False, baseline=ROLLING)
    for index in range(60):
        sqlite_api.post_rows({"at": day(0), "x": index / 7 if index else "unknown", "y": 1})
    assert sqlite_api.ok("GET", "/v1/monitors/m")["column_types"] == {}
    sqlite_api.tick(seconds=5)
    assert sqlite_api.ok("GET", "/v1/monitors/m")["column_types"] == {"x": "numeric", "y": "numeric"}


def test_a_new_column_under_a_rolling_baseline_is_only_reported_until_it_can_be_watched(api):
    watch(api, False, baseline={"type": "rolling", "count": 3})
    send(api, days(*range(5)))
    send(api, sizes(days(5, 6), ["S", "M"]))
    assert "is new" in unwatched(api)["size"]
    send(api, pl.concat([sizes(days(7, 8), ["S", "M"]), sizes(days(9), ["XL"])]))
    assert (statuses(api), spans(api), unwatched(api)) == ("???......D", [("size", day(9), None)], {})


def test_what_is_not_watched_is_listed_with_the_reason(api):
    def wide(table):
        return table.with_columns(order=pl.format("order-{}-{}", "at", pl.int_range(pl.len())), blank=None)

    watch(api, wide(days(*range(-20, 0))), columns={"y": {"ignore": True}, "coupon": {"ignore": True}})
    send(api, wide(days(0)).with_columns(extra=1.5))
    reasons = unwatched(api)
    words = {"order": "identifiers", "y": "ignored", "blank": "no values", "extra": "new", "coupon": "never seen"}
    assert reasons.keys() == words.keys()
    assert [name for name in words if words[name] not in reasons[name]] == []


def customers(table):
    people = np.random.default_rng(len(table)).integers(0, 3000, len(table)).tolist()
    return table.with_columns(
        email=pl.Series([f"buyer{number}@example.com" for number in people]),
        phone=pl.Series([f"+1 212 555 {number:04}" for number in people]),
    )


def test_personal_values_reach_neither_the_database_nor_a_message(api, receiver):
    watch(api, customers(days(*range(-20, 0))), **connect(api, receiver))
    send(api, customers(days(0, shift=5)).with_columns(email=pl.lit("buyer7@example.com")))
    for number in range(3):
        api.post_rows({"at": day(1), "x": 10, "contact": f"new{number}@example.com"})
    assert not is_stored(api, "@example.com")
    api.tick(seconds=5)
    api.tick(seconds=6)
    assert ("x", "fired") in receiver.news()[0]
    for text in ("@example.com", "212 555"):
        assert (is_stored(api, text), text in str(receiver.messages())) == (False, False)


def test_single_rows_keep_the_names_of_common_labels_only(sqlite_api):
    api = sqlite_api
    watch(api, False, baseline=ROLLING)
    for index in range(12):
        api.post_rows({"at": day(0), "x": index / 7, "name": f"Person {'abcdefghijkl'[index]}", "plan": "plan-gold"})
        api.tick(seconds=6)
    with api.database.read() as session:
        [window] = [Profile.from_bytes(data) for data in session.scalars(select(Window.profile))]
    assert (b"Person" in window.to_bytes(), len(window.whole.columns["name"].labels)) == (False, 12)
    assert (window.whole.columns["plan"].labels, window.large_vocabularies) == ({"plan-gold": 12}, set())


@pytest.mark.parametrize(
    "key", ["zorro.vega@example.org", "+44 7911 123456", "4111111111111111", "sk_live_" + "zorro12345"]
)
def test_a_personal_key_is_not_stored_as_a_name(sqlite_api, key):
    watch(sqlite_api, False, baseline=ROLLING)
    sqlite_api.post_rows({"at": day(0), "recall@10": {"mean": 0.5}, "rcpt": {key: 1}})
    sqlite_api.tick(seconds=5)
    assert [text for text in (key, "zorro", "recall@10.mean") if is_stored(sqlite_api, text)] == ["recall@10.mean"]


def test_nothing_is_kept_of_the_keys_of_an_ignored_record(sqlite_api):
    watch(sqlite_api, columns={"rcpt": {"ignore": True}})
    sqlite_api.post_rows({"at": day(0), "x": 1, "rcpt": {"zorro": 1, "home": {"zorro": "a"}}})
    sqlite_api.tick(seconds=5)
    assert (is_stored(sqlite_api, "zorro"), unwatched(sqlite_api)["rcpt"]) == (False, "It is ignored.")


def test_a_key_goes_with_the_last_window_that_had_it(sqlite_api):
    watch(sqlite_api, False, baseline=ROLLING)
    sqlite_api.post_rows({"at": day(0), "x": 1, "rcpt": {"zorro": 1}})
    sqlite_api.tick(seconds=5)
    assert is_stored(sqlite_api, "zorro")
    sqlite_api.ok("DELETE", "/v1/monitors/m/samples", params={"since": day(0)})
    assert not is_stored(sqlite_api, "zorro")


def tiered(table, tiers):
    return table.with_columns(user=pl.struct(tier=pl.Series(np.resize(tiers, len(table)))))


def test_ignoring_a_stored_column_erases_it_everywhere_with_its_nested_fields(api, receiver):
    receiver.usual = 503
    options = connect(api, receiver)
    watch(api, tiered(days(*range(-20, 0)), ["private-gold", "private-tin"]), **options)
    send(api, tiered(days(0), ["private-new"]))
    api.ok("POST", "/v1/monitors/m/references", json={"since": day(0), "columns": ["user.tier"]})
    send(api, tiered(days(1, shift=5), ["private-newer"]))
    api.post_rows(as_json(tiered(days(2), ["private-waiting"])))
    assert all(is_stored(api, f"private-{tier}") for tier in ("gold", "new", "newer", "waiting"))
    scores = api.items("/v1/monitors/m/scores")

    api.ok("PUT", "/v1/monitors/m", json=DAILY | options | {"columns": {"user": {"ignore": True}}})
    assert not is_stored(api, "private-")
    assert api.items("/v1/monitors/m/scores") == scores
    receiver.usual, heard = 200, len(receiver.calls)
    send(api, tiered(days(3, shift=5), ["private-later"]))
    api.tick(minutes=10)
    assert (is_stored(api, "private-"), "private-" in str(receiver.messages()[heard:])) == (False, False)
    assert [alert["column"] for alert in api.alerts(state="firing")] == ["x"]
    assert unwatched(api) == {"user.tier": "It is ignored."}


def test_an_erasure_that_a_crash_cut_short_is_finished(api, monkeypatch):
    watch(api, tiered(days(*range(-20, 0)), ["private-gold"]))
    with monkeypatch.context() as patch:
        patch.setattr(forgetting, "erase_ignored", lambda *_: None)
        api.ok("PUT", "/v1/monitors/m", json=DAILY | {"columns": {"user": {"ignore": True}}})
    assert is_stored(api, "private-")
    api.tick()
    assert not is_stored(api, "private-")


def test_a_misspelt_ignore_is_questioned_before_anything_is_stored(api):
    table, misspelt = days(0).with_columns(email=pl.lit("private-word")), {"emial": {"ignore": True}}
    watch(api, False, baseline=ROLLING, columns=misspelt)
    assert "Did you mean 'email'?" in refusal(api.post("/v1/monitors/m/samples", json=as_json(table)))["detail"]
    assert not is_stored(api, "private-word")
    watch(api, False, baseline=ROLLING, columns=misspelt | {"email": {}})
    send(api, table)
    assert "never seen" in unwatched(api)["emial"]
    assert (
        refusal(api.put("/v1/monitors/m", json=DAILY | {"baseline": ROLLING, "columns": misspelt}))["column"] == "emial"
    )


def test_the_limit_on_columns_holds_for_the_monitor_and_erasing_frees_it(database_url, tmp_path):
    api = Api(database_url, tmp_path, max_columns=25)
    watch(api, False, baseline=ROLLING)

    def cart(index):
        return [{"at": day(index), "cart": {f"sku{index}-{item}": 1}} for item in range(10)]

    for index in range(2):
        api.post_rows(cart(index))
    assert "more than 25 columns" in refusal(api.post("/v1/monitors/m/samples", json=cart(2)), 413)["detail"]
    api.tick(seconds=5)
    api.ok("DELETE", "/v1/monitors/m/samples", params={"until": day(1)})
    assert api.post_rows(cart(2))["rows"] == 10
    api.database.close()


def test_a_flood_of_segments_leaves_the_known_ones_their_rows(api):
    watch(api, segment_by=["shop"])
    for batch in range(4):
        shops = [f"new-{batch}-{index % 100}" for index in range(500)]
        api.post_rows(as_json(days(0, seed=batch + 1).with_columns(shop=pl.Series(shops))))
    api.post_rows(
        as_json(days(0, count=500).with_columns(shop=pl.Series([f"more-{index % 101}" for index in range(500)])))
    )
    send(api, days(0, count=9))
    (check,) = api.checks()
    current = {one["segment"]["shop"]: one["rows"]["current"] for one in check["segments"]}
    assert (current["a"] + current["b"] + current["c"], sum(current.values())) == (9, 2509)
    assert "pooled" in str(check["notes"] + check["findings"])


def test_a_column_that_is_no_longer_ignored_waits_for_a_new_reference(api):
    watch(api)
    watch(api, False, columns={"x": {"ignore": True}})
    watch(api, False)
    (one,) = api.ok("GET", "/v1/monitors/m")["unwatched"]
    assert (one["column"], one["reason"].endswith("Upload a new reference.")) == ("x", True)

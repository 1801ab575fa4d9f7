"""What describes one person is neither stored nor quoted."""

import json
import struct
from functools import reduce

import numpy as np
import phonenumbers
import polars as pl
import pytest

import driftgauge
from driftgauge import Profile
from driftgauge.options import Options
from driftgauge.profiles import MAGIC, Layout, Part, build_profile
from driftgauge.profiles.kinds.categorical import POOLED
from driftgauge.profiles.segments import OTHER_SEGMENTS
from driftgauge.profiles.settling import unscorable_columns
from driftgauge.report import Side
from driftgauge.tables import Limits, read_table
from driftgauge.tables.values.concealing import concealed
from driftgauge.verdicts.table_verdict import unjudged

PERSONAL = [
    "ann.lee+shop@mail.example.com", "Ann Lee <ann@example.org>", "ann%40example.org", "zoë@bücher.example",
    "+44 7911 123456", "+14155552671", "(415) 555-2671", "415.555.2671", "07911 123456", "06 12 34 56 78",
    "4111111111111111", "4111 1111 1111 1111", "3782-822463-10005", "378282246310005",
    "DE89370400440532013000", "GB29 NWBK 6016 1331 9268 19", "nl91abna0417164300",
    "203.0.113.7", "2001:db8::8a2e:370:7334", "078-05-1120", "QQ 12 34 56 C", "111.444.777-35",
]  # fmt: skip
HARMLESS = [
    "2024-01-31 10:30:00", "01-02-2024 10:30", "2024-01-01/2024-02-01", "20240131120000", "10000-20000", "12:00:00",
    "1.2.0.14", "120.0.0.0", "120.0.6099.109", "icon@2x.png", "model@v2", "0.123456789012", "02134-1234", "N14228",
    "(1000.5, 2000.5]", "a3f123456789b", "a<b", "<unk>", "/api/v2/token", "/reset-password?step=2", "SKU-4471-B",
    "sk-learn-random-forest-v2", "meta-llama/Llama-3.1-8B", "https://example.org:8443/a", "token:expired",
    "password: too short", "Basic Subscription", "Bearer token missing", "max_tokens=4096", "task_test_results",
]  # fmt: skip
SECRETS = [
    "postgres://bob:hunterxyz@db/prod", "redis://:hunter2@cache.example.org", "sk_live_" + "hunterAbc123xyz",
    "Bearer hunterabcdefghijklmnop", "eyJhbGciOiJIUzI1NiJ9.hunter.abcdef", "password=hunter", '{"password": "hunter"}',
    "/login?api_key=hunter22", "ghp_" + "hunter" * 6, "Basic aHVudGVyOmh1bnRlcg==", "DB_PASSWORD: hunter2",
]  # fmt: skip


def card(number):
    """With the check digit that Luhn's rule gives."""
    body = f"411111{number:09d}"
    doubled = (int(digit) * (2 - place % 2) for place, digit in enumerate(reversed(body)))
    return int(body + str(-sum(value // 10 + value % 10 for value in doubled) % 10))


def everything_kept(reference, current, **options):
    profiles = [driftgauge.profile(side, **options) for side in (reference, current)]
    report = driftgauge.compare(reference, current, **options)
    stored = b"".join(profile.to_bytes() for profile in profiles)
    return stored + json.dumps(report.to_dict()).encode() + report.to_html().encode(), report


def holds(kept, value):
    forms = [json.dumps(str(value))[1:-1].encode(), str(value).encode()]
    return any(form in kept for form in forms + ([struct.pack("<d", value)] if isinstance(value, int) else []))


def names(rows, seed=0, common=0.1):
    generator = np.random.default_rng(seed)
    rare = [f"Name{number}x" for number in generator.integers(0, 3000, rows)]
    return np.where(generator.random(rows) < common, "Smith", rare).tolist()


def test_repeat_customers_leave_no_email_phone_or_card():
    customers = np.random.default_rng(0).integers(0, 3000, 20_000).tolist()
    orders = {
        "a": [f"customer{number}@example.com" for number in customers],
        "b": [f"+1 415 555 {number:04d}" for number in customers],
        "c": [card(number * 7919) for number in customers],
        "d": [str(card(number * 7919)) for number in customers],
        "e": [4_000_000_000_000_000 + number * 104_729_123 for number in customers],
        "mobileNumber": [7_911_000_000 + number * 17 for number in customers],
        "amount": [number / 7 for number in customers],
    }
    kept, report = everything_kept(orders, orders)
    assert [column.column for column in report.columns if column.type != "identifier"] == ["amount"]
    assert not any(holds(kept, cell) for name in list(orders)[:-1] for cell in orders[name][:20])


@pytest.mark.parametrize("value", [*PERSONAL, 4111111111111111, 378282246310005])
def test_a_batch_of_one_row_is_enough_to_tell(value):
    profile = driftgauge.profile([{"field": value}])
    assert (profile.layout.types, holds(profile.to_bytes(), value)) == ({"field": "identifier"}, False)


@pytest.mark.parametrize("value", [*PERSONAL, "acct_0012345678", "call 415-555-2671 before you come, please"])
@pytest.mark.parametrize("options", [{}, {"segment_by": "field"}, {"columns": {"field": {"type": "categorical"}}}])
def test_a_personal_value_among_labels_is_counted_but_not_kept(value, options):
    kept, report = everything_kept({"field": ["a", "b"] * 150}, {"field": ["a", "b", value] * 100}, **options)
    assert not holds(kept, value)
    assert report.columns[0].findings[0].message == f"The new label {concealed(value)!r} holds 33.3% of rows"


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("options", [{}, {"segment_by": "field"}])
def test_a_secret_among_labels_leaves_only_its_shape(secret, options):
    kept, report = everything_kept({"field": ["a", "b"] * 500}, {"field": ["a", "b"] * 94 + [secret] * 12}, **options)
    assert not (holds(kept, secret) or b"hunter" in kept)
    assert report.columns[0].findings[0].message.startswith("The new label '[secret ")
    assert concealed(secret) == concealed(secret.replace("hunter", "fisher"))


@pytest.mark.parametrize("label", HARMLESS)
def test_labels_that_only_look_personal_keep_their_names(label):
    assert concealed(label) == label


def test_phone_numbers_held_as_integers_are_told_from_quantities_without_a_name():
    generator = np.random.default_rng(0)
    numbers = generator.integers(2_000_000_000, 10**10, 600).tolist()
    phones = [one for one in numbers if phonenumbers.is_valid_number(phonenumbers.parse(str(one), "US"))]
    table = {"a": generator.choice(phones, 2000), "revenue_mobile": generator.choice(numbers, 2000)}
    assert driftgauge.profile(table).layout.types == {"a": "identifier", "revenue_mobile": "numeric"}


@pytest.mark.parametrize("value", [4111111111111111, "4111111111111111", *PERSONAL[:8]])
def test_a_personal_value_among_numbers_is_not_kept(value):
    amounts = list(range(50)) * 6 if isinstance(value, int) else [str(number) for number in range(50)] * 6
    kept, report = everything_kept({"x": amounts}, {"x": amounts + [value] * 30}, columns={"x": {"type": "numeric"}})
    assert report.drifted
    assert not any(holds(kept, one) for one in (value, 4111111111111111, "4,111,111,111,111,111", 14155552671))


@pytest.mark.parametrize(
    ("cell", "shown"),
    [("password=hunter2", "text shaped like 'aaaaaaaa=aaaaaa9'"), ("high", "'high'"), ("#DIV/0!", "'#DIV/0!'")],
)
def test_only_a_short_plain_word_among_numbers_is_quoted(cell, shown):
    numbers = [str(number / 7) for number in range(200)]
    kept, report = everything_kept({"x": numbers}, {"x": numbers[:180] + [cell] * 20})
    assert report.columns[0].findings[0].message == f"20 cells (10%) are not numbers, such as {shown}"
    assert b"hunter" not in kept


@pytest.mark.parametrize("options", [{}, {"segment_by": "shop"}])
def test_rare_labels_of_a_large_vocabulary_are_neither_stored_nor_quoted(options):
    shops = ["small"] * 100 + ["large"] * 19_900
    changed = [name.replace("x", "y") for name in names(20_000, 1)]
    kept, report = everything_kept({"name": names(20_000), "shop": shops}, {"name": changed, "shop": shops}, **options)
    assert (report.columns[0].findings[0].kind, report.columns[0].histogram.labels) == ("new_labels", ["Smith", None])
    assert not any(f"Name{digit}".encode() in kept for digit in range(10))


@pytest.mark.parametrize("options", [{}, {"segment_by": "field"}])
@pytest.mark.parametrize("lone", [[f"Name{number}x" for number in range(75)] * 2, ["555-3287", "55532871"]])
def test_a_label_of_one_or_two_rows_is_in_no_report(lone, options):
    usual, odd = {"field": ["a", "b"] * 5000}, {"field": lone + ["a", "b"] * 15}
    for sides in ((usual, odd), (odd, usual)):
        report = driftgauge.compare(*sides, columns={"field": {"threshold": 0.01}}, **options).model_dump_json()
        assert [label for label in lone if label in report] == []
    assert driftgauge.compare(usual, odd, columns={"field": {"threshold": 0.01}}).drifted


def test_a_report_shows_no_value_of_a_column_that_has_no_baseline():
    current = {"x": [1.5] * 5, "caller": [4_152_837_465 + 977 * row**2 for row in range(5)]}
    for report in (driftgauge.compare({"x": [1.5] * 5}, current), unjudged(driftgauge.profile(current), "")):
        assert (report.columns[1].type, report.columns[1].current) == ("numeric", Side(count=5, nulls=0))


def test_hashed_and_named_labels_compare_as_the_labels_do():
    reference, current = ({"name": names(rows, seed)} for rows, seed in ((20_000, 0), (150, 1)))
    stored = Profile.from_bytes(driftgauge.profile(reference).to_bytes())
    [column] = driftgauge.compare(stored, current).columns
    assert column.details["unseen_labels"] == len(set(current["name"]) - set(reference["name"]))
    assert (column.status, column.score) == ("ok", driftgauge.compare(reference, current).columns[0].score)


def test_a_rare_label_that_becomes_common_is_named_and_is_not_new():
    reference = Profile.from_bytes(driftgauge.profile({"name": names(20_000)}).to_bytes())
    [column] = driftgauge.compare(reference, {"name": names(1000, 1) + ["Name7x"] * 500}).columns
    assert column.findings[0].message.startswith("The share of 'Name7x' rose from under 0.1% to 33")


@pytest.mark.parametrize("size", [7, 150])
def test_many_small_batches_end_as_one_large_batch_does(size):
    # One label is rare at first and common in the end, and another the other way round.
    cells = ["Early"] * 12 + names(2500) + ["Late", "ann@example.org"] + names(500, 1) + ["Late"] * 30
    typed = {"columns": {"name": {"type": "categorical"}}}

    def stored(profile):
        return Profile.from_bytes(profile.to_bytes())

    batches = [
        stored(driftgauge.profile({"name": cells[at : at + size]}, **typed)) for at in range(0, len(cells), size)
    ]
    groups = [batches[at : at + 16] for at in range(0, len(batches), 16)]
    [folded] = reduce(lambda held, group: [stored(Profile.merge(held + group))], groups, [])
    labels = stored(driftgauge.profile({"name": cells}, **typed)).whole.columns["name"].labels
    assert folded.whole.columns["name"].labels == labels
    assert (labels["Late"], "Early" in labels) == (31, False)


def test_a_small_window_can_be_told_that_its_vocabulary_is_large():
    reference = driftgauge.profile({"name": names(20_000), "shop": ["a"] * 20_000})
    window = driftgauge.profile({"name": names(150, 1), "shop": ["a"] * 150}, like=reference)
    assert (reference.large_vocabularies, window.large_vocabularies) == ({"name"}, set())
    stored = window.shrink(large_vocabularies=reference.large_vocabularies).to_bytes()
    assert (b"Name" in stored, b"Smith" in stored) == (False, True)


def test_a_released_profile_with_personal_labels_merges_and_compares_with_new_ones():
    labels = {"ann@example.org": 40, "none": 60}
    column = {"labels": labels, "count": 100, "nulls": 0, "ceiling": 0, "undercounts": {}}
    layout = {"types": {"x": "categorical"}, "timestamp": None, "window": None, "timezone": "UTC", "segment_by": []}
    part = {"window": None, "segment": None, "rows": 100, "sampled": 100, "columns": {"x": column}}
    header = json.dumps({"layout": layout, "parts": [part], "arrays": []}).encode()
    released = Profile.from_bytes(MAGIC + struct.pack("<HQ", 1, len(header)) + header)
    table = {"x": ["ann@example.org"] * 40 + ["none"] * 60}
    report = driftgauge.compare(released, table)
    assert (report.columns[0].score, "ann@" in report.model_dump_json()) == (0, False)
    merged = Profile.from_bytes(Profile.merge([released, driftgauge.profile(table, like=released)]).to_bytes())
    assert sorted(merged.whole.columns["x"].labels.values()) == [80, 120]


def test_emails_that_follow_a_harmless_first_row_become_an_identifier():
    first = driftgauge.profile({"x": ["unknown"], "y": [1]})
    later = driftgauge.profile({"x": [f"u{row % 9}@example.com" for row in range(90)], "y": [1] * 90}, like=first)
    assert unscorable_columns(Profile.merge([first, later]), Layout()) == {"x": "identifier"}


def test_the_sample_holds_whole_rows_with_rare_and_personal_labels_pooled():
    plans = ["free", "paid", None] * 1000 + ["custom", "ann@example.org"]
    table = pl.DataFrame({"plan": plans, "row": np.arange(3002) + 0.5, "name": names(3002)})
    halves = [driftgauge.profile(half, columns={"name": {"type": "categorical"}}) for half in table.iter_slices(2000)]
    columns = Profile.from_bytes(Profile.merge(halves).to_bytes()).whole.columns
    rows = columns["row"].sample.astype(int)
    assert columns["plan"].sample.tolist() == [plans[row] if row < 3000 else POOLED for row in rows]
    assert columns["name"].sample.tolist() == [name if name == "Smith" else POOLED for name in table["name"][rows]]


def test_ignoring_a_record_covers_its_fields():
    options = {"columns": {"user": {"ignore": True}}, "segment_by": "user.country"}
    rows = [{"user": {"nick": "zorro", "home": {"city": "Ulm"}, "country": "DE"}, "username": "x"}] * 30
    kept, report = everything_kept(rows, rows, **options)
    assert not (b"zorro" in kept or b"Ulm" in kept)
    assert {column.column for column in report.columns if column.status == "ok"} == {"user.country", "username"}
    assert list(map(Options(**options).ignores, ["user", "user.a.b", "username"])) == [True, True, False]
    earlier = driftgauge.profile(rows, segment_by="user.country")
    erased = earlier.retyped(Options(**options).layout().types)
    assert (b"zorro" in earlier.to_bytes(), b"zorro" in erased.to_bytes()) == (True, False)
    assert Part(None, ("DE",)) in erased.parts


def test_segments_of_one_person_each_are_pooled():
    reference = driftgauge.profile({"name": ["Smith"] * 99 + ["Jones"]}, segment_by="name")
    layout = Options(segment_by="name").layout({}, reference.segments)
    window = build_profile(read_table({"name": [*names(2000), "Jones"]}, Limits()), layout)
    assert Profile.from_bytes(window.to_bytes()).segments == [(OTHER_SEGMENTS,), ("Smith",), ("Jones",)]
    assert b"Name" not in window.to_bytes() + driftgauge.compare(reference, window).model_dump_json().encode()

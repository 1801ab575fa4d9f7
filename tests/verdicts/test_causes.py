"""The rows at fault are named when there are such, and only then."""

import sqlite3
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import driftgauge
from driftgauge import Profile
from driftgauge.options import Options
from driftgauge.report import Condition
from driftgauge.signals.slices import find_cause
from driftgauge.signals.slices.changes import Change
from driftgauge.signals.slices.conditions import condition_in_sql, condition_in_words
from driftgauge.verdicts import History
from support import stored_formats
from support.judged import judge

SHOPS = list("abcdefghij")
ALIKE = ["channel", "weight", "floor", "basket"]
SHOP, PRICE = pl.col("shop"), pl.col("price")


def sales(seed, rows=3000, web=0.5):
    """Prices are higher on the web, and vary widely between shops."""
    generator = np.random.default_rng(seed)
    shop, on_web = generator.integers(10, size=rows), generator.random(rows) < web
    return pl.DataFrame(
        {
            "shop": np.array(SHOPS)[shop],
            "channel": np.where(on_web, "web", "till"),
            "weight": generator.uniform(0, 2000, rows),
            "floor": generator.integers(5, size=rows),
            "price": generator.normal(50 + 4 * shop, 4),
            "basket": generator.normal(5 + 3 * on_web),
        }
    )


def spoilt(table, where, value=None, name="price"):
    return table.with_columns(pl.when(where).then(value).otherwise(pl.col(name)).alias(name))


def drifted(reference, current, **options):
    report = driftgauge.compare(reference, current, **options)
    return {column.column: column for column in report.columns if column.status == "drifted"}


def selected(table, sql):
    """The numbers of the rows that a real database finds."""
    database = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.columns)
    database.execute(f"CREATE TABLE t ({names})")
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", table.rows())
    found = [row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE {sql}")]
    database.close()
    return found


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (SHOP == "c", "shop is 'c'"),
        (SHOP.is_in(["b", "e", "h"]), "shop is 'b', 'e' or 'h'"),
        (pl.col("weight") > 1700, "weight is over 1700"),
        (pl.col("weight") <= 200, "weight is at most 200"),
        (pl.col("weight").is_between(600, 900, "right"), "weight is over 600 and at most 900"),
        (pl.col("floor") == 3, "floor is 3"),
        (pl.col("floor").is_in([0, 3]), "floor is 0 or 3"),
        (pl.col("floor").is_in([1, 3]) & (pl.col("channel") == "web"), "channel is 'web' and floor is 1 or 3"),
        (pl.col("floor") >= 3, "floor is over 2"),
        ((SHOP == "c") & (pl.col("channel") == "web"), "shop is 'c' and channel is 'web'"),
        ((SHOP == "c") & (pl.col("weight") > 1000), "shop is 'c' and weight is over 1000"),
    ],
)
@pytest.mark.parametrize("value", [None, PRICE * 100, 57.0], ids=["nulls", "units", "stuck"])
def test_the_cause_selects_the_spoilt_rows(where, words, value):
    current = spoilt(sales(1), where, value)
    cause = drifted(sales(0), current, causes="all")["price"].cause
    truth = current.select(where).to_series().arg_true().to_list()
    assert selected(current, cause.sql) == truth
    assert cause.share == len(truth) / len(current)
    assert cause.message == f"Only where {words} ({cause.share:.0%} of rows)"
    assert (sum(cause.inside.current), sum(cause.rest.current)) == (len(truth), len(current) - len(truth))


@pytest.mark.parametrize("name", ["shop", "weight"])
def test_null_can_be_the_condition(name):
    reference, current = (spoilt(sales(seed), pl.int_range(pl.len()) % 8 == 0, name=name) for seed in (0, 1))
    cause = drifted(reference, spoilt(current, pl.col(name).is_null(), 0.0))["price"].cause
    assert (cause.where, cause.sql) == ([Condition(column=name, labels=[None])], f'"{name}" IS NULL')


def test_labels_that_moved_opposite_ways_are_all_named():
    current = spoilt(spoilt(sales(1), SHOP == "a", PRICE + 12), SHOP == "d", PRICE - 12)
    assert drifted(sales(0), current, causes="all")["price"].cause.where[0].labels == ["a", "d"]


def test_a_label_that_the_reference_lacks_can_be_the_cause():
    current = spoilt(sales(1), pl.int_range(pl.len()) % 7 == 0, pl.lit("app"), "channel")
    cause = drifted(sales(0), spoilt(current, pl.col("channel") == "app"))["price"].cause
    assert cause.message == "Only where channel is 'app' (14% of rows, new since the reference)"


def test_columns_that_broke_together_get_the_same_cause_and_not_each_other():
    current = spoilt(spoilt(sales(1), SHOP == "c"), SHOP == "c", name="basket")
    found = drifted(sales(0), current, causes="all")
    assert {name: one.cause.sql for name, one in found.items()} == dict.fromkeys(["price", "basket"], "\"shop\" = 'c'")


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_fault_in_unrelated_rows_has_no_cause(seed):
    scattered = pl.Series(np.random.default_rng(seed + 100).random(3000) < 0.1)
    for current in spoilt(sales(seed), scattered), sales(seed).with_columns(PRICE + 15):
        assert drifted(sales(0), current, causes="all")["price"].explanation is None


def test_no_slice_is_named_if_the_rest_changed_too():
    current = spoilt(sales(1), (SHOP == "c") | (pl.int_range(pl.len()) % 10 == 0))
    assert drifted(sales(0), current)["price"].cause is None


def test_a_change_of_mix_is_told_as_such():
    found = drifted(sales(0), sales(1, web=0.8))
    assert (found["basket"].cause, found["basket"].mix.column, found["channel"].mix) == (None, "channel", None)
    assert found["basket"].explanation.startswith("Only because the mix of channel changed: the share of '")
    assert drifted(sales(0), sales(1, web=0.8).with_columns(pl.col("basket") + 1))["basket"].mix is None


def test_a_shuffled_column_has_no_cause():
    reference, current = (sales(seed).with_columns(twin=pl.col("weight") + PRICE) for seed in (0, 1))
    found = drifted(reference, current.with_columns(pl.col("twin").shuffle(1)), causes="all")
    assert "twin" in found
    assert {column.explanation for column in found.values()} == {None}


def test_two_measures_of_one_thing_do_not_explain_each_other():
    reference, current = (sales(seed, 6000).with_columns(twin=pl.col("weight") + PRICE) for seed in (0, 1))
    found = drifted(reference, current.filter((pl.col("weight") > 1000) | (pl.int_range(pl.len()) % 3 == 0)))
    assert {name: column.mix for name, column in found.items()} == {"weight": None, "twin": None}


def test_what_each_setting_finds():
    assert not drifted(sales(0), spoilt(sales(1), SHOP == "c", PRICE + 8))
    (found,) = drifted(sales(0), spoilt(sales(1), SHOP == "c", PRICE + 8), causes="all").values()
    (finding,) = found.findings
    assert (found.column, finding.kind, found.cause.where[0].labels) == ("price", "slice", ["c"])
    assert finding.message.startswith("In one slice of the rows, the median went from ")
    assert finding.value > finding.limit
    assert drifted(sales(0), spoilt(sales(1), SHOP == "c"), causes="none")["price"].cause is None
    with pytest.raises(driftgauge.InputError, match="causes"):
        driftgauge.compare(sales(0), sales(1), causes="some")


def test_a_threshold_or_a_declared_segment_takes_the_place_of_the_search():
    current = spoilt(sales(1), SHOP == "c", PRICE + 8)
    assert not drifted(sales(0), current, causes="all", columns={"price": {"threshold": 0.3}})
    report = driftgauge.compare(sales(0), current, causes="all", segment_by="shop")
    assert [one.segment for one in report.segments if one.status == "drifted"] == [{"shop": "c"}]
    assert {column.status for column in report.columns} == {"ok"}


def test_clean_tables_pass_however_many_slices_are_tried():
    assert not any(drifted(sales(0), sales(seed, 500), causes="all") for seed in range(1, 30))


def test_slices_that_usually_vary_are_not_faults():
    def day(index, restless):
        move = np.random.default_rng(index).normal(0, 12) * restless
        return spoilt(sales(index, 500), SHOP == "e", PRICE + move).with_columns(
            at=datetime(2024, 1, 1, tzinfo=UTC) + timedelta(index)
        )

    current = spoilt(sales(99, 500), SHOP == "e", PRICE + 15)
    for restless in (False, True):
        reference = pl.concat(day(index, restless) for index in range(20))
        assert bool(drifted(reference, current, causes="all", timestamp="at", window="1d")) != restless


def test_copies_of_one_row_are_not_a_slice():
    current = spoilt(sales(1, 400), SHOP == "c", PRICE + 14)
    assert "price" in drifted(sales(0), current, causes="all")
    party = current.with_columns(pl.when(SHOP == "c").then(one.first()).otherwise(one) for one in map(pl.col, ALIKE))
    assert "price" not in drifted(sales(0), party, causes="all")


@pytest.mark.parametrize("label", ["ann@example.org", "+44 7911 123456"])
def test_a_personal_label_is_never_a_condition(label):
    reference, current = (spoilt(sales(seed), SHOP == "c", pl.lit(label), "shop") for seed in (0, 1))
    price = drifted(reference, spoilt(current, SHOP.eq(label)), causes="all")["price"]
    assert price.cause is None or "shop" not in price.cause.sql


def test_a_rare_label_is_never_a_condition_or_a_cell():
    rare = pl.int_range(pl.len()) < 9
    reference, current = (spoilt(sales(seed, 300), rare, pl.lit("Ann Lee"), "shop") for seed in (0, 1))
    assert drifted(reference, spoilt(current, rare), threshold=0)["price"].cause is None
    cause = drifted(reference, spoilt(current, pl.col("floor") == 1, name="shop"))["shop"].cause
    assert cause.sql == '"floor" = 1'
    assert "Ann" not in cause.model_dump_json()


def test_stored_and_merged_profiles_give_the_cause():
    def stored(table):
        parts = (driftgauge.profile(part).to_bytes() for part in table.iter_slices(7000))
        return Profile.merge(map(Profile.from_bytes, parts))

    current = spoilt(sales(1, 20_000), SHOP == "c", PRICE + 8)
    assert drifted(stored(sales(0, 20_000)), stored(current), causes="all")["price"].cause.sql == "\"shop\" = 'c'"


@pytest.mark.parametrize(
    "cell", [pl.format("u-{}", PRICE.hash()), pl.date(2024, 1, pl.col("floor") + 1)], ids=["id", "date"]
)
def test_the_nulls_of_a_column_whose_values_are_not_kept_have_a_cause(cell):
    reference, current = (sales(seed, 6000).with_columns(extra=cell) for seed in (0, 1))
    like, current = driftgauge.profile(reference), spoilt(current, SHOP == "c", name="extra")
    parts = (driftgauge.profile(part, like=like).to_bytes() for part in current.sort("shop").iter_slices(1500))
    extra = drifted(Profile.from_bytes(like.to_bytes()), Profile.merge(map(Profile.from_bytes, parts)))["extra"]
    assert extra.type in ("identifier", "date")
    assert extra.cause.sql == "\"shop\" = 'c'"


def test_a_profile_that_sampled_no_labels_is_judged_without_them():
    current = pl.DataFrame(stored_formats.table(3, 4)).with_columns(x=pl.when(SHOP.ne(SHOP.first())).then("x"))
    report = driftgauge.compare(Profile.from_bytes(stored_formats.load("profile")), current, causes="all")
    assert [(one.column, one.cause) for one in report.columns if one.status == "drifted"] == [("x", None)]


def test_a_column_that_was_accepted_alone_is_searched_against_its_own_rows():
    def dearer(seed):
        return sales(seed).with_columns(PRICE * 2)

    reference = driftgauge.profile(sales(0)).with_columns_of(driftgauge.profile(dearer(1)), ["price"])
    current = driftgauge.profile(spoilt(dearer(2), SHOP == "c", PRICE + 16))
    columns = judge(reference, current, Options(causes="all"), History()).report.columns
    assert {one.column: one.cause.sql for one in columns if one.cause} == {"price": "\"shop\" = 'c'"}


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([0.3, 0.1, 0.2, 0.4], dtype=pl.Float32),
        pl.Series([2**60 + 1, 2**61, 2**59, 5]),
        pl.Series([223456789012, 123456789012, 323456789012, 423456789012]),
    ],
)
def test_the_rows_of_one_number_are_selected_as_it_is_written_and_a_long_one_is_not_named(values):
    written = values.cast(pl.String).cast(pl.Float64)
    picks = np.arange(3000) % len(values)
    reference, current = (sales(seed).select("price", k=values.gather(picks)) for seed in (0, 1))
    cause = driftgauge.compare(reference, spoilt(current, pl.Series(picks == 0))).columns[0].cause
    assert selected(pl.DataFrame({"k": written}), cause.sql) == [0]
    assert "3456789" not in cause.message


def test_float32_moves_no_slice():
    def stepped(seed):
        return sales(seed).with_columns(rate=(SHOP.rank("dense") / 10))

    assert not drifted(stepped(0), stepped(1).cast({pl.Float64: pl.Float32}), causes="all")


@pytest.mark.parametrize("odd", [None, 1.0, np.inf, 1.7e308, 5e-324, "word"])
@pytest.mark.parametrize("rows", [1, 25, 300])
def test_odd_columns_raise_nothing(odd, rows):
    reference = sales(0, 300).with_columns(odd=pl.lit(odd))
    current = spoilt(sales(1, rows), SHOP < "e").with_columns(odd=pl.when(SHOP < "e").then(pl.lit(odd)))
    for sides in (reference, current), (current, reference), (reference, current.drop("shop")):
        assert "NaN" not in driftgauge.compare(*sides, causes="all").model_dump_json()


def test_any_value_of_the_rows_can_be_traced_to_a_slice():
    tables = sales(0), sales(1)
    sides = [driftgauge.profile(table).whole for table in tables]
    before, after = (np.random.default_rng(9).random((2, 3000)) < 0.1).astype(float)
    assert find_cause(*sides, before, after) is None
    after[(tables[1]["floor"] == 2).to_numpy()] = 1
    after[::2] = np.nan
    assert find_cause(*sides, before, after).sql == '"floor" = 2'
    assert find_cause(*sides, before, after, without=["floor"]) is None
    assert find_cause(*sides, before, after * np.nan) is None


def test_the_statistic_is_that_of_the_g_test():
    counts = np.random.default_rng(0).integers(1, 300, (6, 2))
    change, truth = Change.of(counts.astype(np.float32)), chi2_contingency(counts, lambda_="log-likelihood")
    assert (change.g, change.freedom) == (pytest.approx(truth.statistic, abs=0.05), truth.dof)


@pytest.mark.parametrize("label", ["O'Hare", "x' OR '1'='1", "a\\", "\\' OR 1=1 --", "a\\b", 'say "hi"', "1\n2", "é%_"])
def test_users_text_stays_text_in_sql(label):
    name = f'my "{label}"'
    sql = condition_in_sql(Condition(column=name, labels=[label, None]), numeric=False)
    assert selected(pl.DataFrame({name: ["other", label, None, "x"]}), sql) == [1, 2]
    assert "\\'" not in sql.replace(name.replace('"', '""'), "")


def test_many_labels_are_cut_short_in_words_only():
    condition = Condition(column="shop id", labels=SHOPS)
    assert condition_in_words(condition, numeric=False) == "'shop id' is 'a', 'b', 'c', 'd' or one of 6 more"
    assert selected(pl.DataFrame({"shop id": [*SHOPS, "z"]}), condition_in_sql(condition, numeric=False)) == [
        *range(10)
    ]


def test_the_html_report_shows_the_slice_beside_the_rest_and_escapes_it():
    reference, current = (spoilt(sales(seed), SHOP == "c", pl.lit("<i>c"), "shop") for seed in (0, 1))
    page = driftgauge.compare(reference, spoilt(current, SHOP == "<i>c")).to_html()
    assert "<i>" not in page
    for text in "In the slice", "In the rest", "0.0% → 100.0%", "WHERE &#34;shop&#34; = &#39;&lt;i&gt;c&#39;":
        assert text in page

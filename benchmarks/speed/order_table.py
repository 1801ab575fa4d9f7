"""A shop's orders: unlike the standard table, it has ids, times, nulls, rounded prices and uneven text."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from corpus import texts
from scipy.special import softmax

DAYS = 28
OUTCOMES = ("kept", "exchanged", "returned")
MODEL = {"probability": {one: f"p_{one}" for one in OUTCOMES}, "target": "outcome", "id": "order_id"}
_FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)


def start_of(month: int) -> datetime:
    return _FIRST_DAY + timedelta(DAYS * month)


def orders(rows: int, month: int) -> pl.DataFrame:
    """Fifteen columns over `DAYS` days. After month 0, one channel's prices in one country are in cents."""
    generator = np.random.default_rng(month)

    def labels(prefix: str, count: int) -> pl.Series:
        return prefix + pl.Series((count ** generator.random(rows)).astype(int)).cast(pl.String)

    def with_nulls(values: np.ndarray, share: float) -> pl.Series:
        return pl.Series(np.where(generator.random(rows) < share, np.nan, values), nan_to_null=True)

    price, items = generator.lognormal(3, 0.8, rows).round(2), generator.geometric(0.5, rows)
    seconds = np.sort(generator.integers(DAYS * 86_400, size=rows))
    table = pl.DataFrame(
        {
            "order_id": "order-" + pl.Series(np.arange(rows) + month * rows).cast(pl.String),
            "at": pl.select(start_of(month) + pl.duration(seconds=pl.Series(seconds))).to_series(),
            "country": labels("country ", 13),
            "channel": labels("channel ", 5),
            "product": labels("product in the catalogue, number ", 3000),
            "city": labels("São ", 400),
            "price": price,
            "items": items,
            "total": (price * items).round(2),
            "discount": generator.choice([0, 0, 0, 0.05, 0.1, 0.25], rows),
            "weight": with_nulls(generator.gamma(2, 400, rows).round(), 0.03),
            "age": with_nulls(generator.normal(42, 13, rows).round().clip(18), 0.2),
            "distance": generator.pareto(2.5, rows) * 30,
            "visits": generator.negative_binomial(2, 0.2, rows),
            "gift": generator.random(rows) < 0.08,
        }
    )
    faulty = (pl.col("country") == "country 2") & (pl.col("channel") == "channel 1") & (month > 0)
    return table.with_columns(price=pl.col("price") * pl.when(faulty).then(100).otherwise(1))


def predicted_orders(rows: int, month: int) -> pl.DataFrame:
    """With a model's probability of each of `OUTCOMES`, and the outcome."""
    table, generator = orders(rows, month), np.random.default_rng([month, 1])
    signs = np.column_stack([np.ones(rows), np.log(table["total"].to_numpy()) - 4, table["visits"].to_numpy() / 8 - 1])
    outcomes = (signs + generator.gumbel(size=signs.shape)).argmax(axis=1)
    chances = dict(zip(MODEL["probability"].values(), softmax(1.2 * signs, axis=1).T, strict=True))
    return table.with_columns(**chances, outcome=pl.Series(OUTCOMES)[outcomes])


def reviews(rows: int, month: int) -> pl.DataFrame:
    """One to eight sentences each, some with a number or an accent."""
    generator = np.random.default_rng(month)
    lengths = generator.geometric(0.4, rows).clip(max=8)
    endings = pl.Series([".", ".", ".", "!", ", 5 stars.", ", très bien."])[generator.integers(6, size=lengths.sum())]
    sentences = "The " + pl.Series(texts(lengths.sum(), month)) + endings
    table = pl.DataFrame({"row": np.arange(rows).repeat(lengths), "review": sentences})
    return table.group_by("row", maintain_order=True).agg(pl.col("review").str.join(" ")).drop("row")

"""A rule that each of a column's cells must keep, and which cells break it."""

from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables import ColumnType, Table, as_labels
from driftgauge.tables.values.columns import as_numbers, is_filled
from driftgauge.tables.values.dates import date_in_doubt, order_of, order_shown
from driftgauge.tables.values.flags import flags_in, respelled, spelling_of
from driftgauge.tables.values.spelling import as_text
from driftgauge.tables.values.timestamps import to_micros
from driftgauge.timing import epoch_micros
from driftgauge.wording import quoted

RuleName = Literal["not_null", "unique", "min", "max", "labels", "pattern"]
MOST_LABELS = 10_000
LONGEST_PATTERN = 1000
_FAR_DAY = r"^([09])\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"


class Rule(NamedTuple):
    """`terms` are a number or an ISO time with its offset for a bound, the sorted labels, or the pattern."""

    column: str
    name: RuleName
    terms: int | float | str | tuple[str, ...] | None = None


@lru_cache(maxsize=256)
def check_pattern(pattern: str) -> str:
    """polars matches in time linear in the text, and refuses a pattern that would compile to a large program."""
    try:
        # By itself first, so that a stray bracket cannot close the group that it is put in.
        for whole in (pattern, _anchored(pattern)):
            pl.Series([""]).str.contains(whole)
    except pl.exceptions.ComputeError:
        raise ValueError(
            "This is not a regular expression, or is too large. Look-around and backreferences are not supported."
        ) from None
    return pattern


def filled_cells(table: Table, name: str, kind: ColumnType) -> pl.Series:
    """Which cells are not null, as the column's own summary counts them."""
    values = table.columns[name]
    if kind == "empty":
        return pl.repeat(False, table.rows, eager=True)
    if kind == "numeric":
        numbers, words = as_numbers(values, table.notation)
        return is_filled(numbers) if words is None else is_filled(numbers) | words.is_not_null()
    values = as_text(values) if isinstance(values.dtype, (pl.Categorical, pl.Enum)) else values
    return is_filled(values, spelled_nulls=kind in ("date", "identifier"))


def failing_cells(rule: Rule, table: Table, timezone: str) -> pl.Series:
    """Which cells are out of bounds, unlisted or unmatched. What it says of a null has no meaning."""
    values, terms = table.columns[rule.column], rule.terms
    assert terms is not None
    if isinstance(terms, tuple):
        return _unlisted(values, terms)
    if isinstance(terms, str) and rule.name == "pattern":
        return ~as_text(values).str.contains(_anchored(terms)).fill_null(False)
    if isinstance(terms, str):
        instant = epoch_micros(datetime.fromisoformat(terms))
        kept = _within(_times(table, rule.column, timezone), rule.name, instant)
        if kept.null_count() > values.null_count():
            # A day such as 9999-12-31 stands for "never". It is no timestamp, but it lies beyond any bound.
            late = as_text(values).str.extract(_FAR_DAY) == "9"
            kept = kept.fill_null(late == (rule.name == "min"))
    else:
        kept = _numbers_within(values, rule.name, terms, table)
    # A cell that cannot be read is not within any bound.
    return ~kept.fill_null(False)


def _anchored(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


def _unlisted(values: pl.Series, labels: tuple[str, ...]) -> pl.Series:
    if (spelling := spelling_of(set(labels))) and (words := flags_in(values)):
        values = respelled(values, words, spelling)
    text = as_text(values)
    unlisted = ~text.is_in(labels).fill_null(True)
    # Tidying is slow, so it is done only for the cells that are not listed as they are written.
    others = text.filter(unlisted).unique()
    return unlisted & ~text.is_in(others.filter(as_labels(others).is_in(labels)).implode())


def _times(table: Table, name: str, timezone: str) -> pl.Series:
    """The order of day and month is settled as a timestamp's is: by `date_format`, or else by the cells."""
    values, pattern = table.columns[name], table.date_format
    if values.dtype.is_temporal() or values.dtype.is_numeric() or order_of(pattern):
        return to_micros(values, timezone, pattern)
    text = as_text(values)
    order = order_shown(text)
    micros = to_micros(text, timezone, order or pattern)
    if not order and date_in_doubt(text.filter(micros.is_null()).drop_nulls().unique()):
        raise InputError(
            f"Column {quoted(name)} has dates that could be day-first or month-first, so its rule cannot be checked. "
            "Set date_format=%d/%m/%Y for day-first, or date_format=%m/%d/%Y for month-first.",
            field="date_format",
            column=name,
        )
    return micros


def _numbers_within(values: pl.Series, name: RuleName, bound: float, table: Table) -> pl.Series:
    if values.dtype == pl.Float32:
        # Widened, its 0.1 would be more than a bound of 0.1.
        return _within(values, name, pl.Series([float(bound)]).cast(pl.Float32)[0])
    values = values.cast(pl.UInt8) if values.dtype == pl.Boolean else values
    kept = _within(as_numbers(values, table.notation)[0].fill_nan(None), name, float(bound))
    if 2**53 <= abs(bound) < 2**127:
        # Floats cannot tell such whole numbers from their neighbours.
        kept = _within(as_text(values).cast(pl.Int128, strict=False), name, int(bound)).fill_null(kept)
    return kept


def _within(values: pl.Series, name: RuleName, bound: float) -> pl.Series:
    return values >= bound if name == "min" else values <= bound

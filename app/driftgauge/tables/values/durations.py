"""Lengths of time as pandas, Python, PostgreSQL, spreadsheets and ISO 8601 write them."""

import polars as pl

_AMOUNT = r"-?[0-9]+(?:\.[0-9]+)?"
# These patterns are also run by `re`.
SPELLED_OUT = (
    r"^(?:(?P<years>-?[0-9]+) years? ?)?(?:(?P<months>-?[0-9]+) mons? ?)?(?:(?P<days>[+-]?[0-9]+) days?,? ?)?"
    r"(?:(?P<sign>[+-])?(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
)
ISO_8601 = (
    rf"^(?P<whole_sign>-)?P(?:(?P<years>{_AMOUNT})Y)?(?:(?P<months>{_AMOUNT})M)?(?:(?P<weeks>{_AMOUNT})W)?"
    rf"(?:(?P<days>{_AMOUNT})D)?(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?$"
)
_DAY = 86_400
_CALENDAR = {"years": 365 * _DAY, "months": 30 * _DAY, "weeks": 7 * _DAY, "days": _DAY}
_CLOCK = {"hours": 3600, "minutes": 60, "seconds": 1}


def seconds_of(text: pl.Series) -> pl.Series:
    """Null for a cell that is no duration."""
    return _read(text, SPELLED_OUT).fill_null(_read(text, ISO_8601)).alias("")


def _read(text: pl.Series, pattern: str) -> pl.Series:
    parts = text.str.extract_groups(pattern).struct.unnest()
    units = {name: size for name, size in (_CALENDAR | _CLOCK).items() if name in parts.columns}

    def total(names: dict[str, int]) -> pl.Expr:
        return pl.sum_horizontal(pl.col(name).cast(pl.Float64) * units[name] for name in names if name in units)

    def sign(name: str) -> pl.Expr:
        return pl.when(pl.col(name) == "-").then(-1).otherwise(1) if name in parts.columns else pl.lit(1)

    seconds = sign("whole_sign") * (total(_CALENDAR) + sign("sign") * total(_CLOCK))
    # To the microsecond, as a column of durations gives them.
    return parts.select(pl.when(pl.any_horizontal(pl.col(*units).is_not_null())).then(seconds.round(6))).to_series()

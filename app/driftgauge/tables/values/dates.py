"""Dates and times as people write them, rewritten as ISO 8601."""

import re

import polars as pl

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Only abbreviations with one common meaning: CST, IST and BST each have several.
_ZONES = {
    **dict.fromkeys(("z", "ut", "utc", "gmt"), "+00"),
    **{"cet": "+01", "cest": "+02", "eet": "+02", "eest": "+03", "jst": "+09"},
    **{"edt": "-04", "est": "-05", "cdt": "-05", "mdt": "-06", "mst": "-07", "pdt": "-07", "pst": "-08"},
}
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:t|:|_|,? +(?:at )?)(?P<hour>[0-9]{1,2})"
    r"(?:[:.]?(?P<minute>[0-9]{2})(?:[:.]?(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9})[0-9]*)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:(?:utc|gmt)?(?P<offset>[+-][0-9]{1,2}?)(?::?(?P<offset_minutes>[0-9]{2}))?"
    rf"(?: utc| ?\([a-z ]+\)|\[[a-z_/]+\])?|(?P<zone>{'|'.join(_ZONES)}))?)?"
)
_YEAR_LAST = rf"(?P<first>[0-9]{{1,2}})(?P<mark>[-/.]) ?(?P<next>[0-9]{{1,2}})[-/.] ?{_YEAR}"
_FORMS = (
    r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
    _YEAR_LAST,
    rf"{_DAY}\.?[-/ ]?(?P<month>{_MONTH})\.?,?[-/ ]?{_YEAR}",
    rf"(?P<month>{_MONTH})\.?[-/ ]+{_DAY},?[-/ ]{_YEAR}",
    r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    r"(?P<year>(?:19|20)[0-9]{2})[-/m](?P<month>0[1-9]|1[0-2])",
    rf"(?P<month>{_MONTH})\.?[- ](?P<year>[0-9]{{4}})",
)
_PARTS = sorted(set(re.findall(r"<(\w+)>", "".join(_FORMS) + _TIME)))

# What a date looks like, for telling a column's type. Versions such as 1.2.10 do not. `re` runs this pattern too.
DATE = (
    rf"(?i)^{_WEEKDAY}(?:(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d{{4}}\.\d\d\.\d\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{{4}}"
    r"|\d\d?/\d\d?/\d\d|[0-3]\d[-.][01]\d[-.]\d\d|\d{8}t\d{4,6}z?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}\.?,?[-/ ]?(?:\d\d){{1,2}}"
    rf"|{_MONTH}\.?[-/ ]+\d\d?(?:st|nd|rd|th)?,?[-/ ](?:\d\d){{1,2}})(?:(?:[t:_]|,? +(?:at )?)\d.{{0,60}})?"
    rf"|(?:19|20)\d\d(?:[-/m](?:0[1-9]|1[0-2])|[- ]?q[1-4]|-w[0-5]\d)|{_MONTH}\.?[- ]\d{{4}})$"
)


def order_of(date_format: str | None) -> str | None:
    """Which of the day and the month comes first in a pattern."""
    pattern = (date_format or "").replace("%-", "%").replace("%e", "%d")
    if "%d" not in pattern or "%m" not in pattern or pattern.lower().startswith("%y"):
        return None
    return DAY_FIRST if pattern.index("%d") < pattern.index("%m") else MONTH_FIRST


def order_shown(text: pl.Series) -> str | None:
    """The order that these dates prove, by a number over 12. If they disagree, the order that more of them prove."""
    dated = text.filter(text.str.contains(r"^\D{0,12}\d\d?[-/.] ?\d\d?[-/.]"))
    if dated.is_empty():
        return None
    parts = _parts(dated.unique(), (_YEAR_LAST,)).filter(~_may_be_year_first())
    lead = int((parts["first"].cast(pl.Int8) > 12).sum()) - int((parts["next"].cast(pl.Int8) > 12).sum())
    return None if not lead else DAY_FIRST if lead > 0 else MONTH_FIRST


def date_in_doubt(text: pl.Series) -> bool:
    """Whether knowing the order of day and month would make one of these a date."""
    text = text.filter(~text.str.contains(r"^\d\d?-\d\d?-\d\d\b"))  # Such a date may be year-first too.
    return spelled_as_iso(text, DAY_FIRST).count() > spelled_as_iso(text, None).count()


def spelled_as_iso(text: pl.Series, order: str | None) -> pl.Series:
    """Each cell like 2024-01-31T10:00:00.0, with its offset if it has one. Null if it is no date, or is in doubt."""
    part = pl.col
    day, month = (part("next"), part("first")) if order == MONTH_FIRST else (part("first"), part("next"))
    # No one puts the month first between points, and 5/5 is the same day either way.
    evident = ((part("mark") == ".") | (day.cast(pl.Int8) == month.cast(pl.Int8))) & ~_may_be_year_first()
    day = pl.when(part("first").is_null()).then(part("day").fill_null("1")).when(evident | bool(order)).then(day)
    month = pl.coalesce(month, part("month").str.head(3).replace({name: str(n) for n, name in enumerate(_MONTHS, 1)}))
    # Two digits are a year from 1969 to 2068, as in POSIX.
    century = pl.when(part("year").str.len_bytes() == 4).then(0).when(part("year") >= "69").then(1900).otherwise(2000)
    hour = part("hour").cast(pl.Int16).fill_null(0)
    hour = pl.when(part("half").is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (part("half") == "p"))
    offset = pl.coalesce(part("offset").str.zfill(3), part("zone").replace(_ZONES))
    iso = pl.format(
        "{}-{}-{}T{}:{}:{}.{}{}",
        part("year").cast(pl.Int16) + century,
        month.str.zfill(2),
        day.str.zfill(2),
        hour.cast(pl.String).str.zfill(2),
        *(part(name).fill_null("00") for name in ("minute", "second", "fraction")),
        (offset + ":" + part("offset_minutes").fill_null("00")).fill_null(""),
    )
    return _parts(text, _FORMS).select(iso).to_series().alias("")


def _parts(text: pl.Series, forms: tuple[str, ...]) -> pl.DataFrame:
    text = text.str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", " ")
    # The year of `date` and ctime() goes before the time, and 20240131101500 gets its T.
    text = text.str.replace(r"^(.* [0-9]{1,2}) ([0-9:]{8}(?: [a-z0-9+-]+)?) ([0-9]{4})$", "$1 $3 $2")
    text = text.str.replace(r"^([0-9]{8})([0-9]{4}|[0-9]{6})$", "${1}t$2")
    parts = {name: text.clear(len(text)) for name in _PARTS}
    for form in forms:
        found = text.str.extract_groups(f"^{_WEEKDAY}{form}{_TIME}$").struct.unnest()
        parts |= {values.name: parts[values.name].fill_null(values) for values in found}
        text = text.set(found["year"].is_not_null(), None)
        if not text.count():
            break
    return pl.DataFrame(parts)


def _may_be_year_first() -> pl.Expr:
    """Such as 24-01-31."""
    return (pl.col("mark") == "-") & (pl.col("year").str.len_bytes() == 2)

"""Numbers that only count time or rows, and so drift by design. They are told from measurements by how they behave.

A counter fills its range flatly, where measurements thin out towards the ends. But so does a random draw, so each rule
asks for one more sign: the order of the rows, a lack of repeats, a narrow band far from zero, or the calendar.
"""

import re
from collections.abc import Callable

import numpy as np

# This many evenly spaced rows show how a column behaves.
RUN = 500
# Fewer values than these can be in order, can all differ, and can lie flat, by chance.
FEWEST_ORDERED, _FEWEST_IDS, _FEWEST_FLAT = 20, 50, 100
_NAMED_AS_ID = re.compile(r"(?:^|[\W_])(?i:id|key|pk)$|[a-z](?:Id|ID|Key)$|^(?i:id)[\W_]")
_NAMED_AS_TIME = re.compile(r"(?:^|[\W_])(?i:at|ts|date|timestamp|epoch)$|[a-z](?:At|Date|Timestamp)$")
_DAY = 86_400


def are_times(values: np.ndarray, name: str) -> bool:
    """`values` are in the order of their rows. Some may stand for "none", as 0 and 99991231 do."""
    if values.max() < 1e4:
        return False
    values = values[values > 0] if (values > 0).mean() >= 0.5 else values
    return _are_compact_dates(values) or _are_epoch_times(values, name) or _are_day_numbers(values)


def are_times_of_day(seconds: np.ndarray) -> bool:
    """As against durations of under a day, which are mostly short, and come in no order."""
    by_day = np.median(seconds) >= 5 * 3600 and seconds.max() >= 10 * 3600
    return bool(by_day or (_are_in_order(seconds) and _are_flat(seconds)))


def are_ids(values: np.ndarray, every_value: Callable[[], np.ndarray], name: str) -> bool:
    """Whether whole numbers are handed out, not measured. `values` are some of them, in the order of their rows."""
    if len(values) < _FEWEST_IDS or values.max() - values.min() + 1 < _FEWEST_IDS or (values % 1).any():
        return False
    different = len(np.unique(values))
    if different < max(_FEWEST_IDS, len(values) / 10):
        return False
    # Sampled ids in no order cannot be told from a random draw, except by their name.
    if _NAMED_AS_ID.search(name) and different >= len(values) / 2:
        return True
    flat = _are_flat(values)
    # A counter may skip numbers, and an order's number is on each of its lines.
    if flat and _are_in_order(values) and (different == len(values) or different >= 200):
        # With wider gaps it may be sorted prices or, in a few dozen rows, a country's income by year.
        widest = 1000 if len(values) >= _FEWEST_FLAT else 100
        if np.median(np.diff(np.unique(every_value()))) <= widest:
            return True
    if different < 0.9 * len(values):
        return False
    far_out = values.min() >= 1e4 and np.ptp(_trimmed(values)) < 0.2 * values.min()
    if flat and len(values) >= _FEWEST_FLAT and (far_out or np.ptp(values) > 2**31):
        return True
    values = every_value()
    gaps = np.diff(np.unique(values))
    repeats = len(values) - len(gaps) - 1
    # Measurements packed this closely would have repeated about this many times.
    by_chance = len(values) / (2 * np.median(gaps))
    if flat and not repeats and (by_chance >= 10 or np.ptp(values) > 2**53):
        return bool((gaps == 1).any() or np.ptp(values) > 2**53)
    return bool(by_chance >= 20 * (1 + repeats) and (gaps == 1).mean() >= 0.05)


def _are_compact_dates(values: np.ndarray) -> bool:
    """Such as 20240131, with or without its century, its day or a time."""
    typical = np.sort(values)[len(values) // 2]
    digits = len(str(int(typical)))
    if len(values) < 5 or digits not in (6, 8, 10, 12, 14, 17) or (values % 1).any():
        return False
    values = values[values // 10 ** (digits - 4) != 9999]
    if digits > 6:
        hours = values // 10 ** (digits - 10) % 100 if digits > 8 else 0
        return _are_days(np.where(hours < 24, values // 10 ** (digits - 8), 0), 1900, 2100)
    # Six digits fit a calendar by chance more easily, so they must move, and keep near the present.
    short = len(np.unique(values)) >= 5 and np.ptp(values) < 3e4 and _are_days(values + 20e6, 2015, 2040)
    return short or (bool(typical % 100 > 1 or np.ptp(values)) and _are_days(values * 100 + 1, 1970, 2060))


def _are_days(values: np.ndarray, first_year: int, last_year: int) -> bool:
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    fits = (year >= first_year) & (year <= last_year) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool(len(values) and fits.mean() >= 0.95)


def _are_epoch_times(values: np.ndarray, name: str) -> bool:
    """Seconds since 1970, or their thousandths, millionths or billionths, from 2001 to 2065."""
    if len(values) < FEWEST_ORDERED:
        return False
    lowest, highest = np.quantile(values, [0.025, 0.975])
    unit = next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 * unit <= lowest <= highest < 3e9 * unit), None)
    if unit is None:
        return False
    seconds = values[(values >= lowest) & (values <= highest)] / unit
    if _are_in_order(seconds) or _NAMED_AS_TIME.search(name):
        return True
    # A size in bytes or a sum of money may be as large, but is round or has a bell's shape.
    if not 1.4e9 < seconds.min() <= seconds.max() < 2.2e9 or not (seconds % 2**20).any() or not (seconds % 1e5).any():
        return False
    flat = _has_edges(seconds) and (len(values) >= _FEWEST_FLAT or np.ptp(seconds) < 3.4 * seconds.std())
    return bool(flat or np.ptp(seconds) < _DAY or not (seconds % 900).any())


def _are_day_numbers(values: np.ndarray) -> bool:
    """Such as a spreadsheet's or an astronomer's: fractions, far from zero, that creep forward with the rows."""
    if not (values % 1).any() or values.min() < 1e4 or np.ptp(values) > 0.05 * values.min():
        return False
    return _are_in_order(values) and bool((np.diff(values) >= 0).mean() > 0.75) and _are_flat(values)


def _are_in_order(values: np.ndarray) -> bool:
    """Rising or falling with the rows, though some may come a little early or late."""
    if len(values) < FEWEST_ORDERED or not np.ptp(values):
        return False
    steps, ranks = np.diff(values), np.sort(values).searchsorted(values)
    strictly = not ((steps > 0).any() and (steps < 0).any())
    return strictly or bool(abs(np.corrcoef(ranks, np.arange(len(values)))[0, 1]) > 0.95)


def _are_flat(values: np.ndarray) -> bool:
    ordered = _trimmed(values)
    if not np.ptp(ordered):
        return False
    distance = np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max()
    return bool(distance < max(0.1, 1.5 / np.sqrt(len(ordered))) and _has_edges(ordered))


def _has_edges(values: np.ndarray) -> bool:
    """A flat spread is 3.5 standard deviations wide. A bell is 4.5 even without its outer 5%."""
    return bool(np.ptp(values) < 3.95 * values.std())


def _trimmed(values: np.ndarray) -> np.ndarray:
    stray = len(values) // 200
    return np.sort(values)[stray : len(values) - stray]

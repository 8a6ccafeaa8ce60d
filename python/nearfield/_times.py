"""Writes dates and times as the UTC strings that metadata holds."""

import math
import re
from datetime import date, datetime, time, timezone

import numpy as np

_ANY_DAY = date(2000, 1, 2)
_START_OF_YEAR = "YYYY-01-01T00:00:00.000000"
_FOUR_DIGIT_YEAR = re.compile(r"\d{4}(?!\d)")


def datetime_text(value: date | time | np.datetime64) -> object:
    """Return the text, NaN for NaT, or NotImplemented if the year does not have four digits.

    The fraction has six digits, or more if the value has nanoseconds or finer.
    """
    if isinstance(value, np.datetime64):
        return _datetime64_text(value)
    if hasattr(value, "to_datetime64"):  # pandas's Timestamp and NaT
        return _datetime64_text(value.to_datetime64())
    if isinstance(value, time):
        return _utc_text(datetime.combine(_ANY_DAY, value)).partition("T")[2]
    try:
        return _utc_text(value if isinstance(value, datetime) else datetime.combine(value, time()))
    except OverflowError:
        return NotImplemented


def time_of_day_text(nanoseconds: int) -> str:
    """Return the text of a table's time, given as nanoseconds since midnight."""
    return str(_datetime64_text(np.datetime64(nanoseconds, "ns"))).partition("T")[2]


def _utc_text(moment: datetime) -> str:
    if moment.utcoffset() is not None:
        moment = moment.astimezone(timezone.utc).replace(tzinfo=None)
    return moment.isoformat(timespec="microseconds") + "Z"


def _datetime64_text(value: np.datetime64) -> object:
    text = str(value)  # It ends at the value's unit, as "2024-03" does.
    if text == "NaT":
        return math.nan
    if not _FOUR_DIGIT_YEAR.match(text):
        return NotImplemented
    while len(text) > len(_START_OF_YEAR) and text.endswith("000"):
        text = text[:-3]
    return f"{text}{_START_OF_YEAR[len(text) :]}Z"

"""Converts a Python value to what it stands for in metadata, in a filter or as an id.

The API and the importers share these rules. The bindings write the built-in types as JSON, and call
`plain` for any other value, at any depth.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from nearfield._tables import is_arrow_scalar, values_of
from nearfield._times import datetime_text

NARROW_FLOATS = (np.float32, np.float16)
"""These are stored as the shortest decimal that round-trips, so float32(4.7) is 4.7."""


def plain(value: object) -> object:
    """Return what `value` stands for: NaN if it is missing, and NotImplemented if it is refused.

    This converts one level. The elements of a container, and an enum's value, may need converting
    too.
    """
    if isinstance(value, (date, time, np.datetime64)):
        return datetime_text(value)
    if isinstance(value, (UUID, PurePath)):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, (str, int, float, list, tuple)):
        return value
    if isinstance(value, np.generic):
        return _plain_numpy_scalar(value)
    if isinstance(value, Decimal):
        return _plain_decimal(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set) and all(isinstance(element, str) for element in value):
        return sorted(value)
    if isinstance(value, (Set, range)):
        return list(value)
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return math.nan
    return values_of(value)


def _plain_numpy_scalar(value: np.generic) -> object:
    if isinstance(value, NARROW_FLOATS):
        return float(np.format_float_scientific(value, unique=True))
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.timedelta64):  # NumPy counts it among the integers.
        return math.nan if np.isnat(value) else NotImplemented
    return value.item() if isinstance(value, (np.bool_, np.integer)) else NotImplemented


def _plain_decimal(value: Decimal) -> int | float:
    if value.is_nan():
        return math.nan
    number = float(value)
    return int(value) if math.isfinite(number) and value == value.to_integral_value() else number


def plain_id(value: object) -> object:
    """Return the text or the number that `value` stands for as an id, or else `value` itself."""
    if isinstance(value, Enum):
        return plain_id(value.value)
    if is_arrow_scalar(value):
        return plain_id(values_of(value))
    return plain(value) if isinstance(value, (UUID, PurePath, Decimal)) else value


def elements(value: Any) -> Iterable[object] | None:
    """Return the rows of a table, or the elements of a column or an iterable. Otherwise None."""
    values = values_of(value)
    if values is not NotImplemented:
        return values if isinstance(values, list) else None
    is_iterable = isinstance(value, Iterable) and not isinstance(value, (str, bytes, bytearray))
    return value if is_iterable else None


def nested(values: list[object], shape: tuple[int, ...]) -> object:
    return np.array(values, dtype=object).reshape(shape).tolist()

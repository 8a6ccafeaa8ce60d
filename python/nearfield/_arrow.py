"""Reads Arrow columns of lists. Never imports pyarrow: a caller with such a column already has."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield._errors import bad_row


def column_of(value: Any) -> Any:
    """The pyarrow array that `value` is or, as a pandas column, wraps. None if there is none."""
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is None:
        return None
    if hasattr(getattr(value, "dtype", None), "pyarrow_dtype"):
        value = pyarrow.array(value)
    if isinstance(value, pyarrow.ChunkedArray):
        value = value.chunk(0) if value.num_chunks == 1 else value.combine_chunks()
    if isinstance(value, pyarrow.ExtensionArray):
        value = value.storage
    return value if isinstance(value, pyarrow.Array) else None


def holds_lists(column: Any) -> bool:
    return hasattr(column, "value_lengths")


def unpack_lists(column: Any, name: str, first_row: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the length of each list, and all their elements, flattened. Nulls are refused."""
    if column.null_count:
        raise bad_row(name, first_row + _first_null(column), "is null")
    lengths = np.asarray(column.value_lengths())
    elements = column.flatten()
    if elements.null_count:
        row = np.searchsorted(np.cumsum(lengths), _first_null(elements), side="right")
        raise bad_row(name, first_row + int(row), "has a null element")
    return lengths, np.asarray(elements)


def _first_null(array: Any) -> int:
    return int(np.argmax(np.asarray(array.is_null())))

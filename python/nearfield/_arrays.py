"""Turns whatever is array-like into something that the bindings can view.

The bindings read plain NumPy arrays and DLPack's C API themselves, and call the functions here for
all else. Each function takes the argument, its name and the call's DLPack stream number, and
returns a DLPack capsule or a NumPy array of real numbers in the machine's byte order. Shapes are
checked by the bindings.
"""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield import _arrow, _dlpack
from nearfield._errors import InvalidArgument, bad_argument, bad_row

Array = NDArray[Any]

_USER_DEFINED = 2


class Bfloat16Bits(np.ndarray[Any, np.dtype[np.uint16]]):
    """bfloat16 elements viewed as uint16, since NumPy has no such type of its own."""


def vectors(value: Any, name: str, stream: int, dim: int, first_row: int) -> object:
    """Converts vectors. `dim` is the expected width, or 0; errors number rows from `first_row`."""
    column = _arrow.column_of(value)
    if _arrow.holds_lists(column):
        lengths, elements = _arrow.unpack_lists(column, name, first_row)
        dim = _common_length(lengths, name, dim or getattr(column.type, "list_size", 0), first_row)
        return _real(elements, name).reshape(len(lengths), dim)
    if _is_foreign(value):
        return _dlpack.capsule(value, name, stream)
    if hasattr(value, "columns"):
        value = _table(value, name)
    if not isinstance(value, (list, tuple)):
        array = _to_numpy(value, name)
        if not _holds_sequences(array):
            if np.ma.is_masked(value):
                row = np.argmax(np.atleast_2d(value.mask).any(axis=-1))
                raise bad_row(name, first_row + int(row), "has a masked element")
            return _real(array, name)
        value = list(array)
    return _stack(value, name, dim, first_row)


def row_numbers(value: Any, name: str, stream: int) -> object:
    """Converts row numbers in any shape, or a mask."""
    if _is_foreign(value):
        return _dlpack.capsule(value, name, stream)
    return _host_numbers(value, name)


def row_filter(value: Any, name: str, stream: int) -> object:
    """Like row_numbers, but a list for each query becomes a tuple of int64 offsets and rows."""
    if _is_foreign(value):
        return _dlpack.capsule(value, name, stream)
    if not isinstance(value, (Sequence, Set)):
        value = _to_numpy(value, name)
    if not _holds_sequences(value):
        return _host_numbers(value, name)

    lists = [_host_numbers(rows, f"{name}[{query}]") for query, rows in enumerate(value)]
    for query, rows in enumerate(lists):
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise bad_row("queries", query, f"needs a list of row numbers in {name}")
        if rows.dtype == np.uint64 and rows.size and rows.max() >> np.uint64(63):
            raise bad_row("queries", query, f"has a row number out of range in {name}")
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return offsets, np.concatenate(lists, dtype=np.int64, casting="unsafe")


def in_place(value: Any, name: str, stream: int) -> object:
    """Returns the array's own memory, never a copy."""
    if _is_foreign(value):
        return _dlpack.capsule(value, name, stream)
    if not isinstance(value, np.ndarray):
        raise bad_argument(name, value, "a NumPy or DLPack array")
    if value.dtype not in (np.float32, np.float16):
        raise InvalidArgument(f"{name} has dtype {value.dtype}, which cannot be used in place")
    return np.asarray(value)


def as_float32(value: Any, name: str) -> Array:
    """Converts real numbers on the host to a contiguous array."""
    array = _to_numpy(value, name)
    _real(array, name)
    return np.ascontiguousarray(_float32(array))


def _is_foreign(value: object) -> bool:
    """Whether to read `value` through DLPack. NumPy and Arrow support that for only some arrays."""
    return (
        hasattr(value, "__dlpack__")
        and not isinstance(value, np.ndarray)
        and not hasattr(value, "__arrow_c_array__")
    )


def _is_sequence(value: object) -> bool:
    if hasattr(value, "ndim"):
        return bool(value.ndim)
    return isinstance(value, (Sequence, Set)) and not isinstance(value, (str, bytes))


def _holds_sequences(value: Any) -> bool:
    """Whether `value` is a list of rows, or the 1-D array of objects that pandas keeps those in."""
    if isinstance(value, np.ndarray):
        return value.dtype == object and value.ndim == 1 and any(map(_is_sequence, value))
    return isinstance(value, (list, tuple)) and bool(value) and _is_sequence(value[0])


def _to_numpy(value: Any, name: str) -> Array:
    try:
        array = np.asarray(value)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgument(f"{name} cannot be read as an array: {error}") from error
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise bad_argument(name, value, "an array or a list of numbers")
    return array


def _table(table: Any, name: str) -> Array:
    """Converts a table with a number in each cell. pandas gives objects for its nullable types."""
    array = _to_numpy(table, name)
    if array.dtype != object:
        return array
    if all(getattr(dtype, "kind", "O") in "biuf" for dtype in getattr(table, "dtypes", [None])):
        return np.asarray(table.to_numpy(np.float64, na_value=np.nan))
    raise InvalidArgument(f"{name} is a table with non-numeric columns; pass its column of vectors")


def _real(array: Array, name: str) -> Array:
    dtype = array.dtype
    if dtype.name == "bfloat16":
        return array.view(np.uint16).view(Bfloat16Bits)
    if dtype.char in "?bBhHiIlLqQefd" and dtype.isbuiltin != _USER_DEFINED:
        return array.astype(dtype.newbyteorder("="), copy=False)
    if not np.can_cast(dtype, np.longdouble):
        raise InvalidArgument(f"{name} has dtype {dtype}, but it must hold real numbers")
    return _float32(array)  # A long double, or a type from outside NumPy such as a float8.


def _float32(array: Array) -> Array:
    with np.errstate(over="ignore"):  # The library refuses the resulting infinity, naming its row.
        return array.astype(np.float32, copy=False)


def _host_numbers(value: Any, name: str) -> Array:
    if isinstance(value, range):
        return np.arange(value.start, value.stop, value.step)
    array = _to_numpy(list(value) if isinstance(value, Set) else value, name)
    if array.size == 0 and array.dtype != bool:
        return np.empty(array.shape, np.int64)
    if array.dtype.kind not in "biu":
        raise InvalidArgument(f"{name} has dtype {array.dtype}, but row numbers must be integers")
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _stack(rows: Sequence[Any], name: str, dim: int, first_row: int) -> Array:
    """Stacks a list of numbers or of rows, as float32 unless the rows hold 16-bit floats."""
    if not rows:
        return np.empty((0, dim) if dim else 0, np.float32)
    try:
        array = _real(_to_numpy(rows, name), name)
    except InvalidArgument:
        if any(map(_is_sequence, rows)):
            _find_bad_row(rows, name, dim, first_row)
        raise
    return (
        array if array.dtype == np.float16 or isinstance(array, Bfloat16Bits) else _float32(array)
    )


def _find_bad_row(rows: Sequence[Any], name: str, dim: int, first_row: int) -> None:
    for index, row in enumerate(rows, first_row):
        try:
            is_vector = _real(_to_numpy(row, "it"), "it").ndim == 1
        except InvalidArgument as error:
            raise bad_row(name, index, f"is not a vector: {error}") from None
        if not is_vector:
            raise bad_row(name, index, "is not a vector: it must be a flat list of numbers")
    _common_length(np.array([len(row) for row in rows]), name, dim, first_row)


def _common_length(lengths: Array, name: str, dim: int, first_row: int) -> int:
    """The length that all rows must have: `dim`, or if that is 0, the most frequent one."""
    if not dim and lengths.size:
        dim = int(lengths[np.argmax(np.bincount(lengths)[lengths])])
    if np.any(lengths != dim):
        row = int(np.argmax(lengths != dim))
        raise bad_row(name, first_row + row, f"has dimension {lengths[row]}, not {dim}")
    return dim

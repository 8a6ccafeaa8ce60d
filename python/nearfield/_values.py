"""Turns the values of fields into arrays that the bindings can view."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Number
from typing import Any

import numpy as np

from nearfield import _arrays
from nearfield._arrays import Array
from nearfield._errors import InvalidArgument, bad_argument, bad_row, cause_of, describe


@dataclass
class Partial:
    """Values for some of a write's records, as C++'s FieldValues has them. Places ascend."""

    values: Any
    """One for each of `records`, or None if there are none."""
    records: Sequence[int]
    removed: Sequence[int] = ()
    embedded: Sequence[int] = ()


def partial(value: Any, count: int) -> Partial | None:
    """Sets apart the records that have None, out of `count`. Returns None if there are none."""
    if isinstance(value, Partial):
        return value
    if value is None:
        return Partial(None, (), range(count))
    if not isinstance(value, (list, tuple)) or len(value) != count:
        return None
    lacking = [place for place, one in enumerate(value) if one is None]
    if not lacking or any(isinstance(one, Number) for one in value):
        return None
    records = [place for place, one in enumerate(value) if one is not None]
    return Partial([value[place] for place in records] or None, records, lacking)


def reworded(error: InvalidArgument, field: str, records: Sequence[int] | None) -> InvalidArgument:
    """Names the field in an error, and numbers its row by the record's place in the write."""
    where = f' (in the field "{field}")' if field else ""
    if error.row is None:
        return InvalidArgument(f"{error}{where}")
    row = error.row if records is None else records[error.row]
    return bad_row("vectors", row, cause_of(error) + where)


def sparse(value: Any, name: str) -> tuple[Array, Array, Array, bool]:
    """Returns offsets, indices and weights in CSR form, and whether `value` was one vector."""
    if hasattr(value, "tocsr"):
        return (*_csr(value, name), value.ndim == 1)
    is_single = isinstance(value, Mapping)
    expected = "a SciPy sparse array, or an {index: weight} dict for each vector"
    rows = _each([value] if is_single else _listed(value, name, expected), name, _sparse_row)
    offsets = np.cumsum([0, *(len(indices) for indices, _ in rows)], dtype=np.int64)
    indices = np.concatenate([np.empty(0, np.uint32), *(indices for indices, _ in rows)])
    weights = np.concatenate([np.empty(0, np.float32), *(weights for _, weights in rows)])
    return offsets, indices, weights, is_single


def multi(value: Any, name: str) -> tuple[Array, Any, bool]:
    """Returns offsets, a matrix of all vectors, and whether `value` was one multi-vector."""
    if getattr(value, "ndim", None) == 3:
        count, each, dim = value.shape
        return np.arange(count + 1, dtype=np.int64) * each, value.reshape(count * each, dim), False
    is_single = getattr(value, "ndim", None) == 2
    if not is_single:
        value = _listed(value, name, "a 3-D array, or a list of matrices")
        is_single = len(value) > 0 and _is_vector(value[0])
    matrices = _each([value] if is_single else value, name, _matrix)
    offsets = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)], dtype=np.int64)
    filled = {row: matrix for row, matrix in enumerate(matrices) if matrix.shape[0] > 0}
    dim = next((matrix.shape[1] for matrix in filled.values()), 0)
    for row, matrix in filled.items():
        if matrix.shape[1] != dim:
            raise bad_row(name, row, f"has dimension {matrix.shape[1]}, not {dim}")
    return offsets, joined(list(filled.values()), name), is_single


def _listed(value: Any, name: str, expected: str) -> Sequence[Any]:
    if isinstance(value, (list, tuple)):
        return value
    if hasattr(value, "to_pylist"):  # Arrow
        return list(value.to_pylist())
    if hasattr(value, "to_list") or getattr(value, "dtype", None) == np.dtype(object):
        return list(value)  # A Series, or an array of objects.
    raise bad_argument(name, value, expected)


def _each(rows: Sequence[Any], name: str, convert: Callable[[Any], Any]) -> list[Any]:
    """Converts each row. `convert` words its errors to follow a row's number."""
    converted: list[Any] = []
    try:
        converted.extend(map(convert, rows))
    except InvalidArgument as error:
        raise bad_row(name, len(converted), cause_of(error)) from None
    return converted


def _csr(value: Any, name: str) -> tuple[Array, Array, Array]:
    rows = (value.reshape(1, -1) if value.ndim == 1 else value).tocsr()
    if not rows.has_canonical_format:  # SciPy reads a repeated index as the sum of its weights.
        rows = rows.copy()
        rows.sum_duplicates()
    offsets, indices = rows.indptr.astype(np.int64), rows.indices[: rows.nnz]
    if (beyond := np.flatnonzero(indices.astype(np.int64) >> 32)).size:
        row = int(np.searchsorted(offsets, beyond[0], "right")) - 1
        raise bad_row(name, row, _bad_index(int(indices[beyond[0]])))
    return offsets, indices.astype(np.uint32), _arrays.as_float32(rows.data[: rows.nnz], name)


def _bad_index(index: object) -> str:
    return f"has the index {describe(index)}, but an index is an integer from 0 to 2**32 - 1"


def _sparse_row(row: Any) -> tuple[Array, Array]:
    if hasattr(row, "tocsr") and (row.ndim == 1 or row.shape[0] == 1):
        return _csr(row, "a weight")[1:]
    if not isinstance(row, Mapping):
        raise InvalidArgument(f"is {describe(row)}, not an {{index: weight}} dict or a SciPy row")
    for index in row:
        kind = type(index)
        is_integer = kind is int or (kind is not bool and issubclass(kind, Integral))
        if not is_integer or not 0 <= index < 2**32:
            raise InvalidArgument(_bad_index(index))
    try:
        weights = _arrays.as_float32(list(row.values()), "weights").reshape(len(row))
    except ValueError:
        raise InvalidArgument("has a weight that is not a number") from None
    return np.fromiter(row, np.uint32, len(row)), weights


def _is_vector(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return len(value) > 0 and isinstance(value[0], Number)
    return getattr(value, "ndim", None) == 1 and value.dtype != np.dtype(object) and len(value) > 0


def _matrix(value: Any) -> Any:
    """A matrix as it is if an array library holds it, which may be on a GPU, or else as NumPy's."""
    if getattr(value, "ndim", None) == 2:
        return value
    try:
        matrix: Any = _arrays.vectors(list(_listed(value, "it", "a matrix")), "it", 0, 0, 0)
    except InvalidArgument as error:
        cause = (
            cause_of(error) if error.row is None else f"its vector {error.row} {cause_of(error)}"
        )
        raise InvalidArgument(f"is not a matrix: {cause}") from None
    if matrix.ndim != 2 and len(matrix) > 0:
        raise InvalidArgument(f"is not a matrix: it has the shape {matrix.shape}")
    return matrix


def joined(matrices: list[Any], name: str) -> Any:
    """Concatenates matrices with their own library, so that those on a GPU stay there."""
    if len(matrices) <= 1:
        return matrices[0] if matrices else np.empty((0, 0), np.float32)
    first = matrices[0]
    library = sys.modules.get(type(first).__module__.partition(".")[0])
    if not hasattr(library, "concatenate"):
        library = first.__array_namespace__() if hasattr(first, "__array_namespace__") else np
    try:
        return library.concatenate(matrices)  # type: ignore[union-attr]
    except (RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgument(f"the matrices of {name} cannot be joined: {error}") from error

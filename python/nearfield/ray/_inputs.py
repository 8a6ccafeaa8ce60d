"""Arguments as plain NumPy arrays, which can travel between processes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from nearfield import _arrays
from nearfield._arrays import Array, _is_foreign
from nearfield._core import Corpus
from nearfield._errors import InvalidArgument

_DEFAULT_STREAM = 1  # As DLPack numbers it.


def host_vectors(value: Any, name: str, dim: int = 0) -> Array:
    """Converts any input that a Corpus takes, to the same values. Host memory is not copied."""
    if _is_foreign(value):
        value = value.detach() if getattr(value, "requires_grad", False) else value
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError):
            pass
    array = _arrays.vectors(value, name, _DEFAULT_STREAM, dim, 0)
    return array if type(array) is np.ndarray else _read_by_corpus(value, name)


def host_matrix(value: Any, dim: int = 0) -> Array:
    rows = host_vectors(value, "vectors", dim)
    if rows.ndim != 2:
        raise InvalidArgument(f"vectors has shape {rows.shape}, but it must be 2-D: (rows, dim)")
    return rows


def _read_by_corpus(value: Any, name: str) -> Array:
    """Converts what NumPy cannot read (bfloat16, GPU arrays) through a corpus, losslessly."""
    is_one_query = name == "queries" and getattr(value, "ndim", 2) == 1
    corpus = Corpus(value[None] if is_one_query else value, metric="dot", device="cpu")
    rows: Array = corpus.gather(0 if is_one_query else np.arange(len(corpus)))
    # Under cosine, f16 storage keeps float16 input as it is, and scales any other.
    is_half = str(getattr(value, "dtype", "")).rpartition(".")[2] == "float16"
    return rows.astype(np.float16) if is_half else rows


@dataclass(frozen=True)
class RowFilter:
    """An `allow` or `exclude`: a mask, row numbers, or with `offsets` a list for each query."""

    values: Array
    offsets: Array | None = None

    def within(self, rows: range) -> Array | list[Array]:
        """The argument for a corpus of only these rows."""
        if self.values.dtype == bool:
            return self.values[rows.start : rows.stop]
        kept = np.flatnonzero((self.values >= rows.start) & (self.values < rows.stop))
        own: Array = self.values[kept] - rows.start
        if self.offsets is None:
            return own
        return [own[start:stop] for start, stop in pairwise(np.searchsorted(kept, self.offsets))]


def row_filter(value: Any, name: str, rows: int, queries: int) -> RowFilter:
    """Converts and checks a filter here, since each shard sees only its own part."""
    if _is_foreign(value):
        value = _host_numbers(value, name)
    given: Any = _arrays.row_filter(value, name, _DEFAULT_STREAM)
    offsets, values = given if isinstance(given, tuple) else (None, given)

    if values.dtype == bool:
        if values.shape != (rows,):
            raise InvalidArgument(
                f"the mask for {name} has shape {values.shape}, "
                f"but it must be one list of {rows}, one for each row of the corpus"
            )
        return RowFilter(values)

    if values.ndim > 2:
        raise InvalidArgument(
            f"{name} has shape {values.shape}, but it must be 1-D for all queries, or (queries, n)"
        )
    if values.ndim == 2:
        offsets = np.arange(len(values) + 1) * values.shape[1]
    if offsets is not None and len(offsets) - 1 != queries:
        raise InvalidArgument(
            f"{name} has lists for {len(offsets) - 1} queries, but there are {queries}"
        )
    if offsets is None and values.itemsize == 1 and values.size == rows > 256:
        raise InvalidArgument(
            f"{name} has a byte for each row, but a mask must be boolean, and row numbers "
            "must have a wider integer type"
        )
    for number in (int(values.min()), int(values.max())) if values.size else ():
        if not -1 <= number < rows:
            raise InvalidArgument(
                f"{name} holds the row number {number}, which is out of range for {rows} rows"
            )
    return RowFilter(values.astype(np.int64).ravel(), offsets)


def _host_numbers(value: Any, name: str) -> Array:
    try:
        return np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgument(f"{name} must be an array on the host: {error}") from error

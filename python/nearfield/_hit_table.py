"""Wraps the columns that a collection gives as a pyarrow.Table, without copying them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Column(NamedTuple):
    """A `Column` of nearfield/hit_table.h. An array that its type does not use is None."""

    name: str
    type: str
    size: int
    is_valid: Any
    offsets: Any
    data: Any
    children: Sequence[tuple[Any, ...]]
    width: int


def _buffer(array: NDArray[Any] | None) -> Any:
    return None if array is None else pa.py_buffer(array)


def _bits(flags: NDArray[np.uint8] | None) -> NDArray[np.uint8] | None:
    return None if flags is None else np.packbits(flags, bitorder="little")


def _array(column: Column) -> Any:
    def made_of(kind: Any, *arrays: NDArray[Any] | None, children: Any = None) -> Any:
        buffers = [_buffer(array) for array in (_bits(column.is_valid), *arrays)]
        return pa.Array.from_buffers(kind, column.size, buffers, children=children)

    if column.type == "null":
        return pa.nulls(column.size)
    if column.type == "bool":
        return made_of(pa.bool_(), _bits(column.data))
    if column.type in ("int64", "uint64", "float64", "float32", "uint8", "uint32"):
        return made_of(pa.type_for_alias(column.type), column.data)

    named = _named_arrays(column.children)
    children = list(named.values())
    if column.type == "struct":
        return made_of(
            pa.struct({name: one.type for name, one in named.items()}), children=children
        )
    if column.type == "fixed_list":
        return made_of(pa.list_(children[0].type, column.width), children=children)

    is_large = column.offsets[-1] > np.iinfo(np.int32).max
    offsets = column.offsets if is_large else column.offsets.astype(np.int32)
    if column.type == "list":
        list_of = pa.large_list if is_large else pa.list_
        return made_of(list_of(children[0].type), offsets, children=children)
    text = made_of(pa.large_string() if is_large else pa.string(), offsets, column.data)
    return pa.json_(text.type).wrap_array(text) if column.type == "json" else text


def _named_arrays(columns: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    return {column.name: _array(column) for column in map(Column._make, columns)}


def table_of(columns: Sequence[tuple[Any, ...]]) -> Any:
    return pa.table(_named_arrays(columns))


def _numbers(kind: Any, values: NDArray[Any]) -> Any:
    return pa.Array.from_buffers(kind, values.size, [None, _buffer(values)])


def _vector_column(vectors: NDArray[np.float32], has_packed_bits: bool) -> Any:
    """A row of NaN stands for a record that has no vector."""
    if vectors.shape[1] == 0:
        return pa.nulls(len(vectors))
    is_valid = ~np.isnan(vectors[:, :1]).any(axis=1)
    if has_packed_bits:
        elements = _numbers(pa.uint8(), np.nan_to_num(vectors).astype(np.uint8))
    else:
        elements = _numbers(pa.float32(), vectors)
    validity = None if is_valid.all() else _buffer(_bits(np.asarray(is_valid, np.uint8)))
    kind = pa.list_(elements.type, vectors.shape[1])
    return pa.Array.from_buffers(kind, len(vectors), [validity], children=[elements])


def to_arrow(
    queries: NDArray[np.int64],
    ranks: NDArray[np.int64],
    ids: tuple[Any, ...],
    scores: NDArray[np.float32],
    keys: Sequence[tuple[Any, ...]],
    vectors: NDArray[np.float32] | None,
    has_packed_bits: bool,
) -> Any:
    columns = {
        "query": _numbers(pa.int64(), queries),
        "rank": _numbers(pa.int64(), ranks),
        "id": _array(Column._make(ids)),
        "score": _numbers(pa.float32(), scores),
        **_named_arrays(keys),
    }
    if vectors is not None:
        columns["vector"] = _vector_column(vectors, has_packed_bits)
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))

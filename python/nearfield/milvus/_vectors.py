"""Converts vectors between Milvus's messages and NumPy, without a Python object for each number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._field import Field
from nearfield.milvus._status import Refusal

_DENSE: dict[int, tuple[str, np.dtype[Any]]] = {
    types.FloatVector: ("float_vector", np.dtype("<f4")),
    types.Float16Vector: ("float16_vector", np.dtype("<f2")),
    types.BFloat16Vector: ("bfloat16_vector", np.dtype("<u2")),
    types.Int8Vector: ("int8_vector", np.dtype("i1")),
    types.BinaryVector: ("binary_vector", np.dtype("u1")),
}
_SPARSE_ENTRY = np.dtype([("index", "<u4"), ("weight", "<f4")])


def vector_bytes(field: Field, data_type: int) -> int:
    """The size of one of a dense field's vectors, when it is sent as `data_type`."""
    is_packed = data_type == types.BinaryVector
    return field.dim // 8 if is_packed else field.dim * _DENSE[data_type][1].itemsize


def dense_rows(data: bytes, field: Field, data_type: int) -> NDArray[Any]:
    """A matrix that the library takes without rounding."""
    element = _DENSE[data_type][1]
    rows = np.frombuffer(data, element).reshape(
        -1, vector_bytes(field, data_type) // element.itemsize
    )
    if data_type == types.BFloat16Vector:  # The upper half of a float32.
        return (rows.astype(np.uint32) << 16).view(np.float32)
    return rows.astype(np.float16) if data_type == types.Int8Vector else rows


def sparse_row(data: bytes) -> dict[int, float]:
    if len(data) % _SPARSE_ENTRY.itemsize:
        raise Refusal(f"a sparse vector has {len(data)} bytes, which is not a multiple of 8")
    entries = np.frombuffer(data, _SPARSE_ENTRY)
    row = dict(zip(entries["index"].tolist(), entries["weight"].tolist(), strict=True))
    if len(row) != len(entries):
        raise Refusal("a sparse vector has an index more than once")
    return row


def read_vectors(vectors: Any, field: Field) -> Any:
    """Reads a VectorField as a matrix, or as a list of sparse vectors."""
    if field.type == types.SparseFloatVector:
        return list(map(sparse_row, vectors.sparse_float_vector.contents))
    data = getattr(vectors, _DENSE[field.type][0])
    if field.type == types.FloatVector:
        # On the wire, packed floats look like one string of their bytes.
        data.DiscardUnknownFields()
        data = b"".join(types.BytesArray.FromString(data.SerializeToString()).data)
    if data and vectors.dim != field.dim:
        raise Refusal(f"the vectors have dim {vectors.dim}, but {field} has dim {field.dim}")
    if len(data) % vector_bytes(field, field.type):
        raise Refusal(f"not all the vectors for {field} have dim {field.dim}")
    return dense_rows(data, field, field.type)


def write_vectors(vectors: Any, field: Field, values: Sequence[Any]) -> None:
    """Fills a VectorField."""
    if field.type == types.SparseFloatVector:
        rows = vectors.sparse_float_vector
        rows.dim = vectors.dim = max((max(row, default=-1) for row in values), default=-1) + 1
        rows.contents.extend(
            np.array(sorted(row.items()), _SPARSE_ENTRY).tobytes() for row in values
        )
        return
    member, element = _DENSE[field.type]
    matrix = np.array(values, np.float32)
    numbers = matrix.view(np.uint32) >> 16 if field.type == types.BFloat16Vector else matrix
    data = numbers.astype(element, copy=False).tobytes()
    vectors.dim = field.dim
    if field.type == types.FloatVector:
        vectors.float_vector.SetInParent()
        vectors.float_vector.MergeFromString(types.BytesArray(data=[data]).SerializeToString())
    else:
        setattr(vectors, member, data)

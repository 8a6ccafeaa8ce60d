"""The Arrow columns in which an export keeps what a record has besides its id, vector and metadata.

Each further field has a column, `vectors.NAME`, which is null where a record lacks the field.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from nearfield._core import Dense, Multi, Sparse, Text

EMBEDDED = "embedded"
"""The column that says whether the model made a record's vector."""


def vector_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that need a column. A Text field is made again from the metadata."""
    return {name: field for name, field in fields.items() if name and not isinstance(field, Text)}


def column_name(field_name: str) -> str:
    return f"vectors.{field_name}"


def column_type(field: Dense | Multi | Sparse) -> Any:
    if isinstance(field, Sparse):
        return pa.map_(pa.uint32(), pa.float32())
    vector = pa.list_(pa.uint8() if field.metric == "hamming" else pa.float32())
    return pa.list_(vector) if isinstance(field, Multi) else vector


def to_column(field: Dense | Multi | Sparse, values: list[Any]) -> Any:
    if isinstance(field, Multi):
        values = [None if matrix is None else list(matrix) for matrix in values]
    return pa.array(values, column_type(field))


def from_column(field: Dense | Multi | Sparse, column: Any) -> list[Any]:
    def value_of(cell: Any) -> Any:
        if isinstance(field, Sparse):
            return dict(cell.as_py())
        if isinstance(field, Multi):
            return cell.values.flatten().to_numpy().reshape(len(cell), -1)
        return cell.values.to_numpy()

    return [value_of(cell) if cell.is_valid else None for cell in column]

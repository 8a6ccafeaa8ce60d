"""Converts scalars, arrays and JSON between Milvus's messages and the values of metadata."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._field import INTEGER_BITS, PLAIN_TYPES, Field, shortest_decimals
from nearfield.milvus._parameters import read_json
from nearfield.milvus._status import Refusal

_MEMBERS = {
    types.Bool: "bool_data",
    **dict.fromkeys((types.Int8, types.Int16, types.Int32), "int_data"),
    types.Int64: "long_data",
    types.Float: "float_data",
    types.Double: "double_data",
    types.VarChar: "string_data",
}
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def read_scalars(scalars: Any, field: Field) -> list[Any]:
    """Reads a ScalarField, and refuses values that the field cannot have."""
    if field.type == types.JSON:
        what = f"a value for {field}"
        return [read_json(text or "null", what) for text in scalars.json_data.data]
    if field.type != types.Array:
        return _read_plain(scalars, field, field.type)
    arrays = [_read_plain(one, field, field.element_type) for one in scalars.array_data.data]
    if (longest := max(map(len, arrays), default=0)) > field.max_capacity:
        raise Refusal(f"the length ({longest}) of an array exceeds max capacity of {field}")
    return arrays


def _read_plain(scalars: Any, field: Field, data_type: int) -> list[Any]:
    if scalars.WhichOneof("data") not in (None, _MEMBERS[data_type]):
        raise Refusal(f"the values for {field} have another type")
    values: list[Any] = getattr(scalars, _MEMBERS[data_type]).data[:]
    if data_type == types.VarChar:
        if (longest := max(map(len, map(str.encode, values)), default=0)) > field.max_length:
            raise Refusal(
                f"the length ({longest}) of a string exceeds max length ({field.max_length}) "
                f"of {field}"
            )
    elif values and data_type in INTEGER_BITS:
        for value in (min(values), max(values)):
            if not _fits(value, data_type):
                raise Refusal(f"{value} is out of range for {field}")
    elif not all(map(math.isfinite, values)):
        raise Refusal(f"a value for {field} is not a finite number")
    return shortest_decimals(values) if data_type == types.Float else values


def _fits(value: Any, data_type: int) -> bool:
    kind = PLAIN_TYPES[data_type]
    if kind is float:
        is_number = type(value) in (int, float)
        return is_number and (data_type == types.Double or abs(value) < _LARGEST_FLOAT * 1.0000001)
    if kind is int and type(value) is int:
        limit = 1 << (INTEGER_BITS[data_type] - 1)
        return -limit <= value < limit
    return type(value) is kind


def fits(value: Any, field: Field) -> bool:
    """Whether a field can show a stored value. Other programs may have written anything."""
    if field.type == types.JSON:
        return value is not None
    if field.type == types.Array:
        return isinstance(value, list) and all(_fits(one, field.element_type) for one in value)
    return _fits(value, field.type)


def write_scalars(scalars: Any, field: Field, values: Sequence[Any]) -> None:
    """Fills a ScalarField. None is written as the type's zero."""
    if field.type == types.JSON:
        scalars.json_data.data.extend(_ENCODER.encode(value).encode() for value in values)
    elif field.type == types.Array:
        arrays = scalars.array_data
        arrays.element_type = field.element_type
        for value in values:
            getattr(arrays.data.add(), _MEMBERS[field.element_type]).data.extend(value or ())
    else:
        zero = PLAIN_TYPES[field.type]()
        data = getattr(scalars, _MEMBERS[field.type]).data
        data.extend([zero if value is None else value for value in values])

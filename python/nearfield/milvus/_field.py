"""One field of a Milvus schema, and the types that it can have."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._parameters import Parameters
from nearfield.milvus._status import Refusal, unsupported

INTEGER_BITS = {types.Int8: 8, types.Int16: 16, types.Int32: 32, types.Int64: 64}
PLAIN_TYPES: dict[int, type] = {
    types.Bool: bool,
    **dict.fromkeys(INTEGER_BITS, int),
    types.Float: float,
    types.Double: float,
    types.VarChar: str,
}
DENSE_TYPES = (
    types.FloatVector,
    types.Float16Vector,
    types.BFloat16Vector,
    types.Int8Vector,
    types.BinaryVector,
)
VECTOR_TYPES = (*DENSE_TYPES, types.SparseFloatVector)

_NAME = re.compile(r"[A-Za-z_]\w{0,254}", re.ASCII)
_MAX_DIM = 32768
_NEUTRAL_FILTERS = ("lowercase", "asciifolding", "alphanumonly", "cnalphanumonly", "removepunct")


def type_name(data_type: int) -> str:
    is_known = data_type in types.DataType.values()
    return str(types.DataType.Name(data_type) if is_known else data_type)


def shortest_decimals(values: Any) -> list[float]:
    """What the library stores for float32 values: 4.7, and not 4.699999809265137."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float32).astype(str).astype(float).tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Field:
    name: str
    type: int
    element_type: int = 0
    is_primary: bool = False
    is_nullable: bool = False
    default: Any = None
    dim: int = 0
    max_length: int = 0
    """The most bytes in a string."""
    max_capacity: int = 0
    """The most elements in an array."""
    language: str | None = None
    """Whose stemmer and stop words its analyzer has."""

    @property
    def is_vector(self) -> bool:
        return self.type in VECTOR_TYPES

    def __str__(self) -> str:
        return f"the {type_name(self.type)} field {self.name!r}"


def read_field(declared: Any) -> Field:
    """Reads a FieldSchema, and refuses what cannot be served."""
    name, data_type = declared.name, declared.data_type
    element_type = declared.element_type if data_type == types.Array else 0
    if not _NAME.fullmatch(name):
        raise Refusal(
            f"{name[:60]!r} is not a field's name: use up to 255 letters, digits and underscores, "
            "and no digit first"
        )
    if data_type not in (*PLAIN_TYPES, *VECTOR_TYPES, types.Array, types.JSON):
        raise unsupported(f"the type {type_name(data_type)}, which the field {name!r} has")
    if data_type == types.Array and (element_type not in PLAIN_TYPES or declared.element_nullable):
        raise unsupported(f"the elements of {name!r}: they must be plain values, and not null")
    try:
        options = Parameters(declared.type_params)
        bits = 8 if data_type == types.BinaryVector else 1
        has_text = types.VarChar in (data_type, element_type)
        field = Field(
            name,
            data_type,
            element_type,
            declared.is_primary_key,
            declared.nullable,
            _default_of(declared),
            options.integer("dim", 1, _MAX_DIM * bits) if data_type in DENSE_TYPES else 0,
            options.integer("max_length", 1, 65535, 65535) if has_text else 0,
            options.integer("max_capacity", 1, 4096) if element_type else 0,
            language_of(options),
        )
    except Refusal as error:
        raise Refusal(f"{error} (in the field {name!r})", error.code) from None
    if field.dim % bits:
        raise Refusal(f"{field} has dim {field.dim}, which is not a multiple of 8")
    return field


def _default_of(declared: Any) -> object:
    if (member := declared.default_value.WhichOneof("data")) is None:
        return None
    value = getattr(declared.default_value, member)
    if type(value) is not PLAIN_TYPES.get(declared.data_type):
        raise Refusal(f"the default value does not have the type {type_name(declared.data_type)}")
    return shortest_decimals([value])[0] if declared.data_type == types.Float else value


def language_of(options: Parameters) -> str | None:
    """The library's analyzer stands in for those that differ from it only in details."""
    options.refuse(["multi_analyzer_params"])
    match analyzer := options.json("analyzer_params", {}):
        case {"stop_words": [_, *_]}:
            pass
        case {"type": "english"}:
            return "english"
        case {"type": "standard" | "chinese"}:
            return None
        case {"tokenizer": "standard" | "jieba" | "icu", **rest}:
            filters = rest.get("filter", [])
            if isinstance(filters, list) and all(one in _NEUTRAL_FILTERS for one in filters):
                return None
        case dict() if not analyzer:
            return None
    raise unsupported(
        f"the analyzer {json.dumps(analyzer)[:200]}", "use the type standard, english or chinese"
    )

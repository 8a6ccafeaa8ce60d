"""A collection as Milvus's clients see it, and how that maps onto the collection's own fields.

The primary key is the record's id. Scalar and dynamic fields are top-level keys of the metadata.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf import json_format
from pymilvus.grpc_gen import schema_pb2 as types

import nearfield as nf
from nearfield.milvus._field import DENSE_TYPES, Field, read_field
from nearfield.milvus._parameters import Parameters, as_pairs
from nearfield.milvus._status import Refusal, unsupported

DYNAMIC = "$meta"
METRICS = {"COSINE": "cosine", "IP": "dot", "L2": "euclidean", "HAMMING": "hamming"}

Spec = nf.Dense | nf.Sparse | nf.Multi | nf.Text

_INTEGER_ID = re.compile(r"0|-?[1-9][0-9]{0,18}")
_EXACT_INDEXES = ("FLAT", "BIN_FLAT", "GPU_BRUTE_FORCE")
_MAX_FIELDS = 256
_ESCAPES = str.maketrans({'"': r"\"", "\\": r"\\"})


@dataclass(frozen=True)
class Schema:
    declared: Any
    """The CollectionSchema."""
    fields: dict[str, Field]
    primary: Field
    stored_names: dict[str, str]
    """For each vector field, the name of the collection's field that holds it."""
    bm25_inputs: dict[str, Field | None]
    """For each field that a BM25 function fills, the field with its text, if that is declared."""

    @property
    def is_dynamic(self) -> bool:
        return bool(self.declared.enable_dynamic_field)

    @property
    def is_auto_id(self) -> bool:
        return self.declared.autoID or any(field.autoID for field in self.declared.fields)

    @property
    def has_integer_ids(self) -> bool:
        return bool(self.primary.type == types.Int64)

    def has_id(self, record_id: str) -> bool:
        """Whether the primary key can hold an id. Other programs may write any id."""
        return not self.has_integer_ids or (
            bool(_INTEGER_ID.fullmatch(record_id)) and -(2**63) <= int(record_id) < 2**63
        )

    def field(self, name: str) -> Field:
        if name not in self.fields:
            names = ", ".join(self.fields)
            raise Refusal(f"field {name[:255]} not exist: the collection has {names}")
        return self.fields[name]

    def metrics_of(self, field: Field) -> tuple[str, ...]:
        """The metrics that a vector field can have, with the default first."""
        if field.name in self.bm25_inputs:
            return ("BM25",)
        if field.type == types.SparseFloatVector:
            return ("IP",)
        return ("HAMMING",) if field.type == types.BinaryVector else ("COSINE", "IP", "L2")

    def spec_of(self, field: Field, index: Parameters | None) -> Spec:
        """The collection's field for a vector field with that index.

        Without an index, the metric is the dot product, which refuses no vector.
        """
        options = index or Parameters(())
        if source := self.bm25_inputs.get(field.name):
            k1, b = options.number("bm25_k1", 1.2), options.number("bm25_b", 0.75)
            return nf.Text(source.name, source.language, k1, b)
        if field.type == types.SparseFloatVector:
            return nf.Sparse()
        is_exact = index is None or options.get("index_type") in _EXACT_INDEXES
        method = "flat" if is_exact else "hnsw"
        if field.type == types.BinaryVector:
            return nf.Dense(field.dim, "hamming", "bit", method)
        storage = "f16" if field.type in (types.Float16Vector, types.Int8Vector) else "f32"
        return nf.Dense(field.dim, METRICS[options.get("metric_type", "IP")], storage, method)


def metric_of(spec: Spec) -> str:
    if isinstance(spec, (nf.Dense, nf.Multi)):
        return next(name for name, metric in METRICS.items() if metric == spec.metric)
    return "BM25" if isinstance(spec, nf.Text) else "IP"


def key_of(*steps: str | int) -> str:
    """The key of a `where` that reaches exactly the value at those keys and indexes."""
    escaped = (step if isinstance(step, int) else f'"{step.translate(_ESCAPES)}"' for step in steps)
    return "$" + "".join(f"[{step}]" for step in escaped)


def read_schema(declared: Any) -> Schema:
    """Reads a CollectionSchema, and refuses what cannot be served."""
    if declared.struct_array_fields:
        raise unsupported("arrays of structs")
    if declared.enable_namespace or declared.external_source:
        raise unsupported("namespaces" if declared.enable_namespace else "external collections")
    if len(declared.fields) > _MAX_FIELDS:
        raise Refusal(f"the schema has {len(declared.fields)} fields; the limit is {_MAX_FIELDS}")
    fields: dict[str, Field] = {}
    for field in map(read_field, declared.fields):
        if fields.setdefault(field.name, field) is not field:
            raise Refusal(f"duplicated field name {field.name}")
    primaries = [field for field in fields.values() if field.is_primary]
    if len(primaries) != 1 or primaries[0].type not in (types.Int64, types.VarChar):
        raise Refusal("a schema needs one primary key, of the type Int64 or VarChar")
    if primaries[0].is_nullable or primaries[0].default is not None:
        raise Refusal("the primary key can have neither null nor a default value")
    stored_names = {name: name for name, field in fields.items() if field.is_vector}
    if not stored_names:
        raise Refusal("a schema needs at least one vector field")
    dense = [name for name, field in fields.items() if field.type in DENSE_TYPES]
    if len(dense) == 1:  # The library and Qdrant's clients then find it without a name.
        stored_names[dense[0]] = ""
    inputs = dict(_read_function(function, fields) for function in declared.functions)
    return Schema(declared, fields, primaries[0], stored_names, inputs)


def _read_function(function: Any, fields: Mapping[str, Field]) -> tuple[str, Field | None]:
    if function.type != types.BM25:
        raise unsupported(f"the function {function.name!r}", "only BM25 functions are built")
    match [fields.get(name) for name in function.input_field_names], function.output_field_names[:]:
        case [Field(type=types.VarChar, is_primary=False) as text], [output]:
            if output in fields and fields[output].type == types.SparseFloatVector:
                return output, text
    raise Refusal(
        f"the BM25 function {function.name!r} needs one VarChar field other than the primary key "
        "as its input, and one SparseFloatVector field as its output"
    )


def to_json(declared: Any) -> dict[str, Any]:
    return json_format.MessageToDict(declared)  # type: ignore[no-any-return]


def from_json(stored: Mapping[str, Any]) -> Schema:
    declared = json_format.ParseDict(stored, types.CollectionSchema(), ignore_unknown_fields=True)
    return read_schema(declared)


def inferred_schema(specs: Mapping[str, Spec]) -> Schema:
    """The schema of a collection that no Milvus client made: text ids, and dynamic fields."""
    primary = Field("id", types.VarChar, is_primary=True, max_length=1024)
    fields, stored_names = {primary.name: primary}, {}
    bm25_inputs: dict[str, Field | None] = {}
    for stored_name, spec in specs.items():
        if isinstance(spec, nf.Multi) or (isinstance(spec, nf.Dense) and not spec.dim):
            continue
        # A text field is often named like its key, which must stay visible.
        name = f"{stored_name}_bm25" if isinstance(spec, nf.Text) else stored_name or "vector"
        while name in fields or (name != stored_name and name in specs):
            name += "_"
        field = Field(name, types.SparseFloatVector, is_nullable=True)
        if isinstance(spec, nf.Dense):
            data_type = types.BinaryVector if spec.metric == "hamming" else types.FloatVector
            field = replace(field, type=data_type, dim=spec.dim or 0)
        elif isinstance(spec, nf.Text):
            bm25_inputs[name] = None
        fields[name], stored_names[name] = field, stored_name
    declared = types.CollectionSchema(enable_dynamic_field=True)
    for field in fields.values():
        sizes = {"dim": field.dim, "max_length": field.max_length}
        declared.fields.add(
            name=field.name,
            data_type=field.type,
            is_primary_key=field.is_primary,
            nullable=field.is_nullable,
            is_function_output=field.name in bm25_inputs,
            type_params=as_pairs({name: size for name, size in sizes.items() if size}),
        )
    return Schema(declared, fields, primary, stored_names, bm25_inputs)

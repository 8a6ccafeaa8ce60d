"""Writes the fields that a query or a search asks for, as columns."""

from collections.abc import Iterable, Sequence
from typing import Any

from pymilvus.grpc_gen import schema_pb2 as types

import nearfield as nf
from nearfield.milvus._field import Field
from nearfield.milvus._scalars import fits, write_scalars
from nearfield.milvus._schema import DYNAMIC, Schema
from nearfield.milvus._status import Refusal, unsupported
from nearfield.milvus._vectors import vector_bytes, write_vectors

MAX_RESULT_BYTES = 1 << 30

_BYTES_FOR_A_ROW = 256
"""What a row is taken to cost besides its dense vectors."""


class Output:
    def __init__(self, schema: Schema, names: Iterable[str]) -> None:
        self._schema = schema
        self._fields: dict[str, Field] = {}
        self._dynamic_keys: dict[str, None] = {}
        self._has_all_dynamic = False
        for name in names:
            self._add(name.strip())

    def _add(self, name: str) -> None:
        schema = self._schema
        if name == "*":
            self._fields |= {
                one: field for one, field in schema.fields.items() if one not in schema.bm25_inputs
            }
            self._has_all_dynamic = schema.is_dynamic
        elif name in schema.bm25_inputs:
            raise Refusal(f"not allowed to retrieve raw data of field {name}: BM25 fills it")
        elif name in schema.fields:
            self._fields[name] = schema.fields[name]
        elif name.endswith((")", "]")):
            raise unsupported(f"the output field {name[:100]}", "only a query's count(*) is built")
        elif not schema.is_dynamic:
            schema.field(name)
        elif name == DYNAMIC:
            self._has_all_dynamic = True
        else:
            self._dynamic_keys[name] = None

    @property
    def needs_vectors(self) -> bool:
        return any(field.is_vector for field in self._fields.values())

    @property
    def needs_metadata(self) -> bool:
        has_scalars = any(not (one.is_vector or one.is_primary) for one in self._fields.values())
        return has_scalars or self._has_all_dynamic or bool(self._dynamic_keys)

    def check_size(self, rows: int) -> None:
        """Refuses a result that would be too large, before it is gathered."""
        dense = self._schema.fields.values() if self.needs_vectors else ()
        each = _BYTES_FOR_A_ROW + sum(vector_bytes(one, one.type) for one in dense if one.dim)
        if rows * each > MAX_RESULT_BYTES:
            raise Refusal(
                f"the result could have {rows:,} rows, but only {MAX_RESULT_BYTES // each:,} fit; "
                "ask for fewer, or use an iterator"
            )

    def write(self, result: Any, records: Sequence[nf.Record | nf.Hit]) -> None:
        """Fills the columns of a QueryResults or a SearchResultData."""
        result.primary_field_name = self._schema.primary.name
        result.output_fields.extend(self._fields)
        for field in self._fields.values():
            write_column(result.fields_data.add(), field, self._values(field, records))
        if self._has_all_dynamic or self._dynamic_keys:
            result.output_fields.extend([DYNAMIC] if self._has_all_dynamic else self._dynamic_keys)
            column = result.fields_data.add(is_dynamic=True)
            values = [self._dynamic_values(record.metadata) for record in records]
            write_column(column, Field(DYNAMIC, types.JSON), values)

    def _values(self, field: Field, records: Sequence[nf.Record | nf.Hit]) -> list[Any]:
        if field.is_primary:
            return keys_of(self._schema, [record.id for record in records])
        if field.is_vector:
            stored_name = self._schema.stored_names[field.name]
            return [record.vectors.get(stored_name) for record in records]
        return [record.metadata.get(field.name) for record in records]

    def _dynamic_values(self, metadata: dict[str, Any]) -> dict[str, Any]:
        if self._has_all_dynamic:
            return {key: value for key, value in metadata.items() if key not in self._schema.fields}
        return {key: metadata[key] for key in self._dynamic_keys if key in metadata}


def write_column(column: Any, field: Field, values: Sequence[Any]) -> None:
    """Fills a FieldData. A value that the field's type cannot hold is written as null."""
    column.field_name, column.type = field.name, field.type
    if field.is_vector:
        are_valid = [value is not None for value in values]
        write_vectors(column.vectors, field, [value for value in values if value is not None])
    else:
        are_valid = [fits(value, field) for value in values]
        shown = [one if is_valid else None for one, is_valid in zip(values, are_valid, strict=True)]
        write_scalars(column.scalars, field, shown)
    if field.is_nullable or not all(are_valid):
        column.valid_data.extend(are_valid)


def keys_of(schema: Schema, ids: Sequence[str]) -> list[Any]:
    """The primary keys of the records with these ids."""
    return list(map(int, ids)) if schema.has_integer_ids else list(ids)


def write_ids(message: Any, schema: Schema, ids: Sequence[str]) -> None:
    """Fills an IDs."""
    (message.int_id if schema.has_integer_ids else message.str_id).data.extend(keys_of(schema, ids))

"""Insert, Upsert and Delete."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

from pymilvus.grpc_gen import milvus_pb2 as messages
from pymilvus.grpc_gen import schema_pb2 as types

import nearfield as nf
from nearfield.milvus._clock import timestamps
from nearfield.milvus._field import Field, type_name
from nearfield.milvus._folder import Folder
from nearfield.milvus._output import write_ids
from nearfield.milvus._scalars import read_scalars
from nearfield.milvus._schema import DYNAMIC, Schema
from nearfield.milvus._status import Code, Refusal
from nearfield.milvus._vectors import read_vectors
from nearfield.milvus._view import View
from nearfield.milvus._where import visible, where_of

_MAX_ROWS = 1 << 22


@dataclass
class _Rows:
    ids: list[str]
    vectors: dict[str, Any]
    """By the names of the collection's fields."""
    metadata: list[dict[str, Any]]

    def those(self, are_taken: list[bool]) -> "_Rows":
        def take(values: Any) -> list[Any]:
            return list(compress(values, are_taken))

        vectors = {name: take(values) for name, values in self.vectors.items()}
        return _Rows(take(self.ids), vectors, take(self.metadata))


def insert(folder: Folder, request: Any) -> Any:
    view = folder.view(request.collection_name)
    schema, columns = view.schema, _read_columns(view, request)
    primary = schema.primary.name
    if schema.is_auto_id and primary not in columns:
        columns[primary] = timestamps(request.num_rows)
    elif (
        schema.is_auto_id
        and view.declaration.properties.get("allow_insert_auto_id", "").lower() != "true"
    ):
        raise Refusal(f"the collection has auto_id, so leave {primary!r} out of the rows")
    rows = _rows_of(schema, columns | _omitted(schema, columns, request.num_rows))
    try:
        view.collection.add(rows.ids, rows.vectors, rows.metadata)
    except nf.InvalidArgument:
        _refuse_taken_keys(view, rows.ids)
        raise
    return _result(schema, rows.ids, insert_cnt=len(rows.ids))


def upsert(folder: Folder, request: Any) -> Any:
    view = folder.view(request.collection_name)
    schema, columns = view.schema, _read_columns(view, request)
    if request.partial_update and schema.primary.name in columns:
        rows = _update(view, columns, request.num_rows)
    else:
        rows = _rows_of(schema, columns | _omitted(schema, columns, request.num_rows))
        view.collection.upsert(rows.ids, rows.vectors, rows.metadata)
    count = len(rows.ids)
    return _result(schema, rows.ids, upsert_cnt=count, insert_cnt=count, delete_cnt=count)


def delete(folder: Folder, request: Any) -> Any:
    view = folder.view(request.collection_name)
    where = where_of(view, request.expr, request.expr_template_values)
    if where == visible(view.schema):
        raise Refusal("a delete's filter cannot be empty or always true; use truncate_collection")
    count = view.collection.delete(where=where)
    return messages.MutationResult(delete_cnt=count, timestamp=timestamps(1)[0])


def _update(view: View, columns: dict[str, Any], count: int) -> _Rows:
    """Changes the given fields of the records that exist, and adds the others."""
    schema, collection = view.schema, view.collection
    rows = _rows_of(schema, columns)
    if len(set(rows.ids)) < count:
        raise Refusal("a partial update has the same primary key more than once")
    are_new = [record_id not in collection for record_id in rows.ids]
    if not any(are_new):
        collection.update(rows.ids, rows.metadata, vectors=rows.vectors or None)
        return rows
    # Writing the old records whole would take one commit, but could undo another client's write.
    # So there are two, and a trial in memory refuses any bad row before the first.
    whole = _rows_of(schema, columns | _omitted(schema, columns, count))
    with nf.Collection(fields=collection.info().fields, device="cpu") as trial:
        trial.add(whole.ids, whole.vectors, whole.metadata)
    old, new = rows.those([not is_new for is_new in are_new]), whole.those(are_new)
    if old.ids:
        collection.update(old.ids, old.metadata, vectors=old.vectors or None)
    collection.add(new.ids, new.vectors, new.metadata)
    return rows


def _refuse_taken_keys(view: View, ids: list[str]) -> None:
    seen = set()
    for row, record_id in enumerate(ids):
        if record_id in seen or (record_id and record_id in view.collection):
            raise Refusal(
                f"row {row} has the primary key {record_id!r}, which is taken, so nothing was "
                "inserted; to replace rows, use upsert"
            )
        seen.add(record_id)


def _result(schema: Schema, ids: list[str], **counts: int) -> Any:
    result = messages.MutationResult(
        succ_index=range(len(ids)), timestamp=timestamps(1)[0], **counts
    )
    write_ids(result.IDs, schema, ids)
    return result


def _read_columns(view: View, request: Any) -> dict[str, Any]:
    schema, columns = view.schema, {}
    if request.schema_timestamp not in (0, view.declaration.created):
        # The client then reads the schema again.
        raise Refusal("the collection's schema has changed", Code.SCHEMA_MISMATCH)
    if not 0 < request.num_rows <= _MAX_ROWS:
        raise Refusal(f"a write has from 1 to {_MAX_ROWS:,} rows, not {request.num_rows:,}")
    if not request.fields_data:
        raise Refusal("a write needs the values of at least one field")
    for column in request.fields_data:
        is_dynamic = schema.is_dynamic and (column.is_dynamic or column.field_name == DYNAMIC)
        field = Field(DYNAMIC, types.JSON) if is_dynamic else schema.field(column.field_name)
        if field.name in columns:
            raise Refusal(f"{field} is given twice")
        if field.name in schema.bm25_inputs:
            raise Refusal(f"{field} takes no values: BM25 fills it")
        columns[field.name] = _read_column(column, field, request.num_rows)
    return columns


def _read_column(column: Any, field: Field, count: int) -> Any:
    """A value for each row. A null is None, or the field's default."""
    if column.type != field.type:
        raise Refusal(f"the values for {field} have the type {type_name(column.type)}")
    content = column.vectors if field.is_vector else column.scalars
    values = (read_vectors if field.is_vector else read_scalars)(content, field)
    are_valid = column.valid_data or content.valid_data
    if len(are_valid) == count and not all(are_valid):
        null = _null_of(field)
        if len(values) == count:  # Clients may send a placeholder for each null.
            values = list(compress(values, are_valid))
        if len(values) == sum(are_valid):
            present = iter(values)
            return [next(present) if is_valid else null for is_valid in are_valid]
    elif len(values) == count and len(are_valid) in (0, count):
        return values
    raise Refusal(f"{field} has {len(values):,} values, but the write has {count:,} rows")


def _null_of(field: Field) -> object:
    if field.default is None and not field.is_nullable:
        raise Refusal(f"{field} needs a value: it is not nullable, and has no default")
    return field.default


def _omitted(schema: Schema, columns: dict[str, Any], count: int) -> dict[str, Any]:
    return {
        name: [_null_of(field)] * count
        for name, field in schema.fields.items()
        if name not in columns and name not in schema.bm25_inputs
    }


def _rows_of(schema: Schema, columns: dict[str, Any]) -> _Rows:
    ids = list(map(str, columns[schema.primary.name]))
    rows = _Rows(ids, {}, [{} for _ in ids])
    for name, field in schema.fields.items():
        if name in columns and field.is_vector:
            rows.vectors[schema.stored_names[name]] = columns[name]
        elif name in columns and not field.is_primary:
            for metadata, value in zip(rows.metadata, columns[name], strict=True):
                metadata[name] = value
    for row, dynamic in enumerate(columns.get(DYNAMIC, ())):
        if not isinstance(dynamic, dict) or not schema.fields.keys().isdisjoint(dynamic):
            raise Refusal(f"the dynamic fields of row {row} must be an object, of other names")
        rows.metadata[row] |= dynamic
    return rows

"""Reads a collection from a running Milvus, through its client."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
from pymilvus import MilvusClient
from pymilvus.grpc_gen import schema_pb2 as types

import nearfield as nf
from nearfield.io._batch import log
from nearfield.io._remote import TIMEOUT_SECONDS, Address, Remote, Row, page_size, unknown_metric
from nearfield.milvus._clock import timestamps
from nearfield.milvus._field import Field, language_of, shortest_decimals
from nearfield.milvus._parameters import Parameters, as_pairs
from nearfield.milvus._schema import METRICS, Schema, read_schema, to_json
from nearfield.milvus._status import Refusal
from nearfield.milvus._vectors import dense_rows
from nearfield.milvus._view import PROPERTY, Declaration

_READ_AS_TEXT = (types.Text, types.Timestamptz, types.Geometry)
_PROGRESS_OF_INDEX = ("total_rows", "indexed_rows", "pending_index_rows", "state")
_WAIT = {"timeout": TIMEOUT_SECONDS}
_LATEST = {"consistency_level": "Strong", **_WAIT}


@contextmanager
def read_milvus(address: Address, metric: str | None) -> Iterator[Remote]:
    name = address.collection
    with ExitStack() as stack:
        # The client prints a traceback for each error that it also raises.
        printer = logging.getLogger("pymilvus")
        stack.callback(printer.setLevel, printer.level)
        printer.setLevel(logging.CRITICAL)
        client = MilvusClient(
            address.server, db_name=address.database, token=address.key or "", timeout=10
        )
        stack.enter_context(closing(client))
        schema = read_schema(_declared(client.describe_collection(name, **_WAIT)))
        if client.get_load_state(name, **_WAIT)["state"].name != "Loaded":
            raise nf.InvalidArgument("Milvus reads only a loaded collection: call load_collection")
        indexes = dict(_indexes(client, name, schema, metric))
        options = {
            index["field"]: Parameters(as_pairs(index["options"])) for index in indexes.values()
        }
        fields = {
            stored_name: schema.spec_of(schema.fields[field], options.get(field))
            for field, stored_name in schema.stored_names.items()
        }
        has_partition_key = any(field.is_partition_key for field in schema.declared.fields)
        if not has_partition_key and len(client.list_partitions(name, **_WAIT)) > 1:
            log.warning("the rows of all partitions are imported together, without their names")
        count = client.query(name, output_fields=["count(*)"], **_LATEST)[0]["count(*)"]
        declaration = Declaration(to_json(schema.declared), timestamps(1)[0], indexes=indexes)
        pages = _pages(client, name, schema, page_size(fields))
        yield Remote(fields, count, pages, {PROPERTY: asdict(declaration)})


def _declared(description: dict[str, Any]) -> Any:
    """The CollectionSchema that is closest to the source's, of those that can be served."""
    declared = types.CollectionSchema(
        description=description["description"],
        enable_dynamic_field=description["enable_dynamic_field"],
    )
    for field in description["fields"]:
        name, data_type, options = field["name"], int(field["type"]), dict(field["params"])
        if data_type in (types.ArrayOfStruct, types.Struct):
            declared.struct_array_fields.add(name=name)
        if not field.get("is_dynamic"):
            declared.fields.add(
                name=name,
                description=field["description"],
                data_type=types.VarChar if data_type in _READ_AS_TEXT else data_type,
                element_type=int(field.get("element_type", 0)),
                type_params=as_pairs(_with_known_analyzer(options, name)),
                is_primary_key=field.get("is_primary", False),
                is_partition_key=field.get("is_partition_key", False),
                autoID=field.get("auto_id", False),
                nullable=field.get("nullable", False),
                default_value=None if data_type in _READ_AS_TEXT else field.get("default_value"),
            )
    for struct in description.get("struct_array_fields", ()):
        declared.struct_array_fields.add(name=struct["name"])
    for function in description.get("functions", ()):
        if int(function["type"]) == types.BM25:
            names = {
                key: function[key] for key in ("name", "input_field_names", "output_field_names")
            }
            declared.functions.add(type=types.BM25, **names)
        else:
            log.warning("the function %s is not imported, but its vectors are", function["name"])
    return declared


def _with_known_analyzer(options: dict[str, Any], field: str) -> dict[str, Any]:
    try:
        language_of(Parameters(as_pairs(options)))
    except Refusal:
        log.warning("the field %s gets the standard analyzer, as its own is not built", field)
        return {key: value for key, value in options.items() if "analyzer_params" not in key}
    return options


def _indexes(
    client: Any, collection: str, schema: Schema, chosen_metric: str | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    chosen = {ours: theirs for theirs, ours in METRICS.items()}.get(chosen_metric or "")
    for name in client.list_indexes(collection, **_WAIT):
        described = client.describe_index(collection, name, **_WAIT)
        field, _ = described.pop("field_name"), described.pop("index_name")
        options = Parameters(as_pairs(described))
        for key in _PROGRESS_OF_INDEX:
            options.pop(key, None)
        if field in schema.stored_names:
            metrics = schema.metrics_of(schema.fields[field])
            metric = chosen if chosen in metrics else options.get("metric_type", metrics[0]).upper()
            if metric not in metrics:
                raise unknown_metric(metric, field)
            options["metric_type"] = metric
        yield name, {"field": field, "options": dict(options)}


def _pages(client: Any, name: str, schema: Schema, size: int) -> Iterator[list[Row]]:
    """Pages by the primary key. The client's own iterator fails on keys that have a quote."""
    primary, after = schema.primary.name, ""
    options = {"output_fields": ["*"], "limit": size, "iterator": "True", **_LATEST}
    while entities := list(client.query(name, after, **options)):
        last = max(entity[primary] for entity in entities)
        after = f"{primary} > {json.dumps(last, ensure_ascii=False)}"
        yield [_row_of(entity, schema) for entity in entities]


def _row_of(entity: dict[str, Any], schema: Schema) -> Row:
    row = Row(str(entity[schema.primary.name]), {}, {})
    for name, value in entity.items():
        field = schema.fields.get(name)
        if field is None:
            row.metadata[name] = value
        elif not (field.is_vector or field.is_primary):
            row.metadata[name] = _scalar(value, field)
        elif field.is_vector and value is not None and name not in schema.bm25_inputs:
            row.vectors[schema.stored_names[name]] = _vector(value, field)
    return row


def _scalar(value: Any, field: Field) -> Any:
    if value is not None and types.Float in (field.type, field.element_type):
        return shortest_decimals(value)
    return list(value) if value is not None and field.type == types.Array else value


def _vector(value: Any, field: Field) -> Any:
    if field.type == types.SparseFloatVector:
        return value
    if field.type == types.FloatVector:
        return np.array(value, np.float32)
    return dense_rows(value if isinstance(value, bytes) else value[0], field, field.type)[0]

"""The calls on indexes. A vector field's index decides its metric, and whether it has a graph."""

from dataclasses import asdict, replace
from typing import Any

from pymilvus.grpc_gen import common_pb2

import nearfield as nf
from nearfield._core import _redefine_field
from nearfield.milvus._field import Field
from nearfield.milvus._folder import Folder
from nearfield.milvus._parameters import Parameters, as_pairs
from nearfield.milvus._status import Code, Refusal, unsupported
from nearfield.milvus._view import PROPERTY, View


def create(folder: Folder, request: Any) -> None:
    options = Parameters(request.extra_params)
    options.setdefault("index_type", "AUTOINDEX")
    with folder.changing(request.collection_name) as view:
        schema, indexes = view.schema, view.declaration.indexes
        field_name, name = request.field_name, request.index_name or request.field_name
        if field_name in schema.fields or not schema.is_dynamic:
            schema.field(field_name)
        if is_vector := field_name in schema.stored_names:
            options["metric_type"] = _metric(view, schema.fields[field_name], options)
        elif "json_path" in options and not request.index_name:
            name = str(options["json_path"])
        index = {"field": field_name, "options": dict(options)}
        for other_name, other in indexes.items():
            is_rival = other_name == name or (is_vector and other["field"] == field_name)
            if is_rival and other != index:
                raise Refusal(f"at most one distinct index is allowed: drop {other_name} first")
            if is_rival:
                name = other_name
        if indexes.get(name) == index and not view.declaration.schema:
            return
        view.require_declared()
        if is_vector:
            _apply(view, schema.fields[field_name], options, indexes | {name: index})
        else:  # The library needs no index to filter.
            view.declare(indexes=indexes | {name: index})


def _metric(view: View, field: Field, options: Parameters) -> str:
    metrics = view.schema.metrics_of(field)
    metric = str(options.get("metric_type") or metrics[0]).upper()
    if metric not in metrics:
        raise unsupported(f"the metric {metric[:20]} for {field}", f"use {' or '.join(metrics)}")
    return metric


def _apply(view: View, field: Field, options: Parameters, indexes: dict[str, Any]) -> None:
    name, collection = view.schema.stored_names[field.name], view.collection
    old, new = view.specs.get(name), view.schema.spec_of(field, options)
    if isinstance(old, nf.Dense) and isinstance(new, nf.Dense) and old.metric == new.metric:
        collection.set_index(new.index, field=name)
        old = new
    if old == new:
        view.declare(indexes=indexes)
    elif old is not None and (type(old) is not type(new) or isinstance(old, nf.Sparse)):
        raise Refusal(
            f"another program has made {field} a {old}, whose vectors an index would lose"
        )
    else:
        declaration = replace(view.declaration, indexes=indexes)
        _redefine_field(collection, name, new, {PROPERTY: asdict(declaration)})


def _chosen(view: View, request: Any) -> dict[str, dict[str, Any]]:
    return {
        name: index
        for name, index in view.declaration.indexes.items()
        if request.index_name in ("", name) and request.field_name in ("", index["field"])
    }


def describe(folder: Folder, request: Any) -> dict[str, Any]:
    view = folder.view(request.collection_name)
    chosen, rows = _chosen(view, request), len(view.collection)
    if not chosen:
        raise Refusal(f"index not found[collection={view.name}]", Code.INDEX_NOT_FOUND)
    progress = {"state": common_pb2.Finished, "indexed_rows": rows, "total_rows": rows}
    descriptions = [
        {"index_name": name, "field_name": one["field"], "params": as_pairs(one["options"])}
        for name, one in chosen.items()
    ]
    return {"index_descriptions": [description | progress for description in descriptions]}


def drop(folder: Folder, request: Any) -> None:
    """The field keeps its settings until it gets its next index."""
    with folder.changing(request.collection_name) as view:
        view.require_declared()
        chosen = _chosen(view, request)
        if len(chosen) > 1:
            raise Refusal("there are several indexes, so name the one to drop")
        if folder.is_loaded(view) and any(
            index["field"] in view.schema.stored_names for index in chosen.values()
        ):
            raise Refusal("index cannot be dropped, collection is loaded: release it first")
        kept = {name: one for name, one in view.declaration.indexes.items() if name not in chosen}
        view.declare(indexes=kept)

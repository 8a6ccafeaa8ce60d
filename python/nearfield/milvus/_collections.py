"""The calls that create, describe, load and drop collections."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from pymilvus.grpc_gen import common_pb2
from pymilvus.grpc_gen import milvus_pb2 as messages
from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._clock import COUNTER_BITS, timestamps
from nearfield.milvus._folder import Folder
from nearfield.milvus._parameters import as_pairs
from nearfield.milvus._schema import read_schema, to_json
from nearfield.milvus._status import Code, Refusal, unsupported
from nearfield.milvus._view import Declaration

_FIRST_FIELD_ID = 100
_PROPERTIES_NOT_BUILT = ("collection.ttl.seconds", "ttl_field", "dynamicfield.enabled")
_PARTITION = "_default"

_Fields = dict[str, Any]


def create(folder: Folder, request: Any) -> None:
    """Does nothing if the collection exists with the same schema."""
    try:
        declared = types.CollectionSchema.FromString(request.schema)
    except DecodeError:
        raise Refusal("the request's schema is not a CollectionSchema") from None
    declared.ClearField("name")  # The file's name is the only one.
    schema, name = read_schema(declared), request.collection_name
    declaration = Declaration(
        to_json(declared),
        timestamps(1)[0],
        request.consistency_level,
        _properties([*declared.properties, *request.properties]),
    )
    if folder.catalog.contains(name):
        if folder.view(name).declaration.schema == declaration.schema:
            return
        raise Refusal(f"the collection {name} already exists, with another schema")
    specs = {
        stored_name: schema.spec_of(schema.fields[field], None)
        for field, stored_name in schema.stored_names.items()
    }
    folder.create(name, specs, declaration)


def _properties(pairs: Iterable[Any]) -> dict[str, str]:
    properties = {pair.key: pair.value for pair in pairs}
    for name, value in properties.items():
        is_set = value.lower() not in ("", "0", "-1", "false")
        if is_set and (name in _PROPERTIES_NOT_BUILT or name.startswith(("rls.", "cipher."))):
            raise unsupported(f"the property {name}")
    return properties


def alter(folder: Folder, request: Any) -> None:
    with folder.changing(request.collection_name) as view:
        properties = view.declaration.properties | _properties(request.properties)
        kept = {name: one for name, one in properties.items() if name not in request.delete_keys}
        view.declare(properties=kept)


def drop(folder: Folder, request: Any) -> None:
    folder.drop(request.collection_name)


def rename(folder: Folder, request: Any) -> None:
    folder.rename(folder.view(request.oldName).name, request.newName)


def truncate(folder: Folder, request: Any) -> None:
    view = folder.view(request.collection_name)
    view.collection.clear()


def show(folder: Folder, _request: Any) -> _Fields:
    return {"collection_names": folder.catalog.names()}


def has(folder: Folder, request: Any) -> _Fields:
    return {"value": folder.catalog.contains(request.collection_name)}


def describe(folder: Folder, request: Any) -> Any:
    view = folder.view(request.collection_name)
    created = view.declaration.created
    response = messages.DescribeCollectionResponse(
        collection_name=view.name,
        db_name="default",
        schema=view.schema.declared,
        collectionID=created,
        created_timestamp=created,
        created_utc_timestamp=created >> COUNTER_BITS,
        update_timestamp=created,
        consistency_level=view.declaration.consistency_level,
        properties=as_pairs(view.declaration.properties),
        shards_num=1,
        num_partitions=1,
    )
    response.schema.name = view.name
    for number, field in enumerate(response.schema.fields, _FIRST_FIELD_ID):
        field.fieldID = number
        field.is_function_output = field.name in view.schema.bm25_inputs
        field.autoID = field.is_primary_key and view.schema.is_auto_id
    return response


def statistics(folder: Folder, request: Any) -> _Fields:
    view = folder.view(request.collection_name)
    return {"stats": as_pairs({"row_count": len(view.collection)})}


def partitions(folder: Folder, request: Any) -> _Fields:
    folder.view(request.collection_name)
    return {"partition_names": [_PARTITION], "partitionIDs": [1]}


def has_partition(folder: Folder, request: Any) -> _Fields:
    folder.view(request.collection_name)
    return {"value": request.partition_name == _PARTITION}


def load(folder: Folder, request: Any) -> None:
    view = folder.view(request.collection_name)
    if unindexed := view.unindexed():
        message = f"index not found for the field {unindexed[0]}: call create_index first"
        raise Refusal(message, Code.INDEX_NOT_FOUND)
    folder.load(view)


def release(folder: Folder, request: Any) -> None:
    folder.release(folder.view(request.collection_name))


def load_state(folder: Folder, request: Any) -> _Fields:
    if not folder.catalog.contains(request.collection_name):
        return {"state": common_pb2.LoadStateNotExist}
    view = folder.view(request.collection_name)
    is_loaded = folder.is_loaded(view)
    return {"state": common_pb2.LoadStateLoaded if is_loaded else common_pb2.LoadStateNotLoad}


def loading_progress(folder: Folder, request: Any) -> _Fields:
    folder.loaded(request.collection_name)
    return {"progress": 100, "refresh_progress": 100}


def flush(folder: Folder, request: Any) -> _Fields:
    """Every write is on disk already."""
    for name in request.collection_names:
        folder.view(name)
    return {"coll_flush_ts": dict.fromkeys(request.collection_names, timestamps(1)[0])}

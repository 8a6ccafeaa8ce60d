"""Query, which also answers `get`, count(*) and `query_iterator`."""

from typing import Any

from pymilvus.grpc_gen import milvus_pb2 as messages
from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._clock import timestamps
from nearfield.milvus._field import Field
from nearfield.milvus._folder import Folder
from nearfield.milvus._output import Output, write_column
from nearfield.milvus._parameters import Parameters
from nearfield.milvus._status import Refusal
from nearfield.milvus._where import primary_key_of, where_of

MAX_WINDOW = 16384
"""The most that an offset and a limit may add up to."""

_COUNT = "count(*)"
_NOT_BUILT = ("order_by_fields", "group_by_fields", "query_iter_last_pk")


def query(folder: Folder, request: Any) -> Any:
    view = folder.loaded(request.collection_name)
    options = Parameters(request.query_params)
    options.refuse(_NOT_BUILT)
    schema, collection = view.schema, view.collection
    where = where_of(view, request.expr, request.expr_template_values)
    result = messages.QueryResults(collection_name=view.name, session_ts=timestamps(1)[0])
    offset = options.integer("offset", 0, MAX_WINDOW, 0)
    limit = None
    if options.get("limit", "-1") != "-1":
        limit = options.integer("limit", 1, MAX_WINDOW - offset)

    if [name.strip().lower() for name in request.output_fields] == [_COUNT]:
        if limit or offset:
            raise Refusal("count entities with pagination is not allowed")
        write_column(
            result.fields_data.add(), Field(_COUNT, types.Int64), [collection.count(where)]
        )
        result.output_fields.append(_COUNT)
        return result

    if limit is None and not request.expr.strip():
        raise Refusal("empty expression should be used with limit")
    output = Output(schema, [schema.primary.name, *request.output_fields])
    output.check_size(limit or collection.count(where))
    records = collection.records(
        where,
        order_by=primary_key_of(schema),
        offset=offset,
        limit=limit,
        with_vectors=output.needs_vectors,
    )
    output.write(result, list(records))
    return result

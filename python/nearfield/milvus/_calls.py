"""The table of the calls that are served. Any other is refused."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from pymilvus.grpc_gen import common_pb2, milvus_pb2

import nearfield as nf
from nearfield.milvus import _collections, _hybrid, _indexes, _query, _search, _writes
from nearfield.milvus._clock import timestamps
from nearfield.milvus._folder import Folder
from nearfield.milvus._status import Code, Refusal, status_of, unsupported

VERSION = "v2.6.0"
"""The release of Milvus that clients should take this server for."""

_METHODS = milvus_pb2.DESCRIPTOR.services_by_name["MilvusService"].methods_by_name

# Each call sees every write that was acknowledged, so it meets any of these demands.
_CONSISTENCY = "guarantee_timestamp consistency_level use_default_consistency time_stamp timestamp"
_ALWAYS_TAKEN = f"base collection_name not_return_all_meta skip_rls hash_keys {_CONSISTENCY}"
_DEFAULT_ONLY = {
    **dict.fromkeys(("db_name", "newDBName"), ("databases", "default")),
    **dict.fromkeys(("partition_name", "partition_names"), ("partitions", "_default")),
}


class Access(IntEnum):
    READ = 1
    MANAGE = 2
    """Changes no file, but affects other clients."""
    WRITE = 3


_Handler = Callable[[Folder, Any], Any]


class Call:
    def __init__(self, name: str, access: Access, handler: _Handler, takes: str = "") -> None:
        """`takes` names the request's fields that the handler reads, or that change no result.

        The handler returns the response, or a dict of its fields, or None if it has only a status.
        """
        self.name, self.access, self._handler = name, access, handler
        self._taken = {*_ALWAYS_TAKEN.split(), *takes.split()}
        self._request = GetMessageClass(_METHODS[name].input_type)
        self._response = GetMessageClass(_METHODS[name].output_type)

    def answer(self, folder: Folder, message: bytes, database: str) -> Any:
        if database not in ("", "default"):
            raise Refusal('nearfield has only the database "default"', Code.DATABASE_NOT_FOUND)
        try:
            request = self._request.FromString(message)
        except DecodeError:
            raise Refusal(f"the message is not a request for {self.name}") from None
        self._check(request)
        for part in getattr(request, "requests", ()):
            CALLS["Search"]._check(part)
        response = self._handler(folder, request)
        if response is None or isinstance(response, dict):
            response = self._response(**response or {})
        if not isinstance(response, common_pb2.Status):
            response.status.SetInParent()
        return response

    def failure(self, error: nf.Error) -> Any:
        status = status_of(error)
        return status if self._response is common_pb2.Status else self._response(status=status)

    def _check(self, request: Any) -> None:
        for field, value in request.ListFields():
            if field.name in self._taken or not value:
                continue
            if field.name not in _DEFAULT_ONLY:
                raise unsupported(f"{field.name} in {self.name}")
            feature, default = _DEFAULT_ONLY[field.name]
            if any(one != default for one in ([value] if isinstance(value, str) else value)):
                raise unsupported(feature, f"it has only {default!r}")


def _constant(**fields: object) -> _Handler:
    return lambda _folder, _request: fields


def _timestamp(_folder: Folder, _request: Any) -> dict[str, int]:
    return {"timestamp": timestamps(1)[0]}


_READ, _MANAGE, _WRITE = Access
_ROWS = "fields_data num_rows schema_timestamp"
_INDEX = "field_name index_name"
_CREATE = "schema properties shards_num num_partitions"
_LOAD = "replica_number resource_groups refresh load_fields skip_load_dynamic_field load_params"
_SEARCH = "dsl dsl_type expr_template_values placeholder_group nq search_params output_fields"
_HYBRID = "requests rank_params function_score output_fields"
_SERVER_INFO = {"build_tags": VERSION, "deploy_mode": "STANDALONE"}

CALLS = {
    call.name: call
    for call in (
        Call("Connect", _READ, _constant(server_info=_SERVER_INFO), "client_info"),
        Call("GetVersion", _READ, _constant(version=VERSION)),
        Call("CheckHealth", _READ, _constant(isHealthy=True)),
        Call("AllocTimestamp", _READ, _timestamp),
        Call("ListDatabases", _READ, _constant(db_names=["default"])),
        Call("ShowCollections", _READ, _collections.show, "type"),
        Call("HasCollection", _READ, _collections.has),
        Call("DescribeCollection", _READ, _collections.describe),
        Call("GetCollectionStatistics", _READ, _collections.statistics),
        Call("ShowPartitions", _READ, _collections.partitions),
        Call("HasPartition", _READ, _collections.has_partition, "partition_name"),
        Call("CreateCollection", _WRITE, _collections.create, _CREATE),
        Call("DropCollection", _WRITE, _collections.drop),
        Call("RenameCollection", _WRITE, _collections.rename, "oldName newName"),
        Call("TruncateCollection", _WRITE, _collections.truncate),
        Call("AlterCollection", _WRITE, _collections.alter, "properties delete_keys"),
        Call("LoadCollection", _READ, _collections.load, _LOAD),
        Call("ReleaseCollection", _MANAGE, _collections.release),
        Call("GetLoadState", _READ, _collections.load_state),
        Call("GetLoadingProgress", _READ, _collections.loading_progress),
        Call("Flush", _READ, _collections.flush, "collection_names"),
        Call("GetFlushState", _READ, _constant(flushed=True), "segmentIDs flush_ts"),
        Call("CreateIndex", _WRITE, _indexes.create, f"{_INDEX} extra_params"),
        Call("DescribeIndex", _READ, _indexes.describe, _INDEX),
        Call("DropIndex", _WRITE, _indexes.drop, _INDEX),
        Call("Insert", _WRITE, _writes.insert, _ROWS),
        Call("Upsert", _WRITE, _writes.upsert, f"{_ROWS} partial_update"),
        Call("Delete", _WRITE, _writes.delete, "expr expr_template_values"),
        Call("Query", _READ, _query.query, "expr expr_template_values query_params output_fields"),
        Call("Search", _READ, _search.search, _SEARCH),
        Call("HybridSearch", _READ, _hybrid.hybrid_search, _HYBRID),
    )
}

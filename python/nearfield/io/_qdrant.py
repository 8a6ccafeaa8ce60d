"""Reads a collection from a running Qdrant, through its client."""

import uuid
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

import nearfield as nf
from nearfield._optional import require
from nearfield.io._batch import log
from nearfield.io._remote import (
    TIMEOUT_SECONDS,
    Address,
    Remote,
    Row,
    Spec,
    page_size,
    unknown_metric,
)

_METRICS = {"Cosine": "cosine", "Dot": "dot", "Euclid": "euclidean"}
_FIT_IN_F16 = ("float16", "uint8")
# These are as `nearfield serve` has them.
_PROPERTY = "qdrant"
_UNNAMED_MULTI_VECTOR = "$unnamed"
_ORIGINAL_ID = "nearfield_id"


@contextmanager
def read_qdrant(address: Address, metric: str | None) -> Iterator[Remote]:
    module = require("qdrant_client", "importing from Qdrant")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
        client = module.QdrantClient(
            address.server, api_key=address.key, timeout=TIMEOUT_SECONDS, check_compatibility=False
        )
    with closing(client):
        info = client.get_collection(address.collection)
        fields = _fields_of(info.config, metric)
        if info.config.params.sharding_method == "custom":
            log.warning("the points of all shard keys are imported together, without those keys")
        count = client.count(address.collection, exact=True).count
        yield Remote(
            fields, count, _pages(client, address.collection, fields), {_PROPERTY: _config(info)}
        )


def _named_vectors(config: Any) -> dict[str, Any]:
    vectors = config.params.vectors or {}
    return vectors if isinstance(vectors, dict) else {"": vectors}


def _config(info: Any) -> dict[str, Any]:
    """The options that Qdrant's clients can notice, and that the fields do not hold."""
    vectors = _named_vectors(info.config).items()
    return {
        "from_client": True,
        "vectors": {name: {"datatype": one.datatype} for name, one in vectors if one.datatype},
        "payload_schema": {
            key: index.params.model_dump(exclude_none=True) if index.params else index.data_type
            for key, index in info.payload_schema.items()
        },
        "metadata": info.config.metadata or {},
    }


def _fields_of(config: Any, chosen_metric: str | None) -> dict[str, Spec]:
    fields: dict[str, Spec] = {}
    for name, vector in _named_vectors(config).items():
        if not (metric := chosen_metric or _METRICS.get(vector.distance.value)):
            raise unknown_metric(vector.distance.value, name)
        storage = "f16" if vector.datatype in _FIT_IN_F16 else "f32"
        if vector.multivector_config:
            fields[name or _UNNAMED_MULTI_VECTOR] = nf.Multi(vector.size, metric, storage)
        else:
            own = vector.hnsw_config and vector.hnsw_config.m
            links = config.hnsw_config.m if own is None else own
            fields[name] = nf.Dense(vector.size, metric, storage, "hnsw" if links else "flat")
    for name, sparse in (config.params.sparse_vectors or {}).items():
        fields[name] = nf.Sparse(idf=sparse.modifier == "idf")
    return fields


def _pages(client: Any, name: str, fields: dict[str, Spec]) -> Iterator[list[Row]]:
    offset = None
    while True:
        points, offset = client.scroll(
            name, limit=page_size(fields), offset=offset, with_payload=True, with_vectors=True
        )
        yield [_row_of(point, fields) for point in points]
        if offset is None:
            return


def _row_of(point: Any, fields: dict[str, Spec]) -> Row:
    given = point.vector if isinstance(point.vector, dict) else {"": point.vector}
    vectors: dict[str, Any] = {}
    for name, value in given.items():
        if hasattr(value, "indices"):
            vectors[name] = dict(zip(value.indices, value.values, strict=True))
        elif value:
            field = _UNNAMED_MULTI_VECTOR if not name and "" not in fields else name
            is_half = getattr(fields[field], "storage", None) == "f16"
            vectors[field] = np.array(value, np.float16 if is_half else np.float32)
    record_id, payload = str(point.id), point.payload or {}
    original = payload.get(_ORIGINAL_ID)
    if isinstance(original, str) and str(uuid.uuid5(uuid.NAMESPACE_URL, original)) == record_id:
        record_id = payload.pop(_ORIGINAL_ID)
    return Row(record_id, vectors, payload)

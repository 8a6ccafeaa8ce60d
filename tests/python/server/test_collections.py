"""Qdrant's collections: their options, vectors and payload indexes, and the library's files."""

import numpy as np
import pytest

import nearfield as nf
from server.rest import DOT, Rest, point

MAX_SIM = {"multivector_config": {"comparator": "max_sim"}}


def fields_of(docs):
    with nf.Collection(docs.path, read_only=True, device="cpu") as collection:
        return collection.info().fields


def test_options_come_back_as_they_were_given(server, client, name):
    vectors = {
        "image": DOT | {"on_disk": True, "datatype": "float16", "hnsw_config": {"m": 8}},
        "tokens": {"size": 3, "distance": "Euclid"} | MAX_SIM,
    }
    sparse = {"words": {"modifier": "idf", "index": {"on_disk": False}}}
    quantization = {"product": {"compression": "x16", "always_ram": True}}
    docs = Rest(server, name).create(
        vectors,
        sparse_vectors=sparse,
        shard_number=3,
        hnsw_config={"ef_construct": 64, "payload_m": None},
        optimizers_config={"max_optimization_threads": "auto"},
        quantization_config=quantization,
        metadata={"owner": "search", "tags": [1, None]},
    )
    config = docs.call("GET")["config"]
    assert config["params"]["vectors"] == vectors
    assert config["params"]["sparse_vectors"] == sparse
    assert config["quantization_config"] == quantization
    assert config["metadata"] == {"owner": "search", "tags": [1, None]}

    info = client.get_collection(name)
    assert (info.status, info.points_count, info.config.params.shard_number) == ("green", 0, 3)
    assert (info.config.hnsw_config.m, info.config.hnsw_config.ef_construct) == (16, 64)
    assert fields_of(docs) == {
        "image": nf.Dense(2, metric="dot", storage="f16", index=nf.Hnsw(m=8, ef_construction=64)),
        "tokens": nf.Multi(3, metric="euclidean"),
        "words": nf.Sparse(idf=True),
    }


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"vectors": DOT | {"distance": "Manhattan"}}, "Manhattan"),
        ({"vectors": DOT | {"size": 0}}, "vectors.size"),
        ({"vectors": {"a": {"size": 2}}}, "distance"),
        ({"vectors": {"a": DOT}, "sparse_vectors": {"a": {}}}, "two vectors"),
        ({"sparse_vectors": {"": {}}}, "cannot be the name"),
        ({"sharding_method": "custom"}, "sharding_method"),
        ({"strict_mode_config": {"enabled": True}}, "strict mode"),
        ({"init_from": {"collection": "other"}}, "init_from"),
        ({"hnsw_config": {"m": -1}}, "hnsw_config.m"),
    ],
)
def test_options_that_would_change_results_are_refused_by_name(server, name, options, named):
    docs = Rest(server, name)
    assert named in docs.error("PUT", "", options)
    assert not docs.path.exists()


def test_an_update_merges_options_and_changes_the_fields(server, name):
    docs = Rest(server, name).create(
        hnsw_config={"m": 0}, sparse_vectors={"words": {}}, metadata={"a": 1, "b": 2}
    )
    docs.upsert(point(1))
    assert fields_of(docs)[""].index == "flat"

    update = {
        "hnsw_config": {"m": 24},
        "vectors": {"": {"hnsw_config": {"ef_construct": 50}}},
        "sparse_vectors": {"words": {"modifier": "idf"}},
        "metadata": {"a": None, "c": 3},
    }
    before = docs.call("GET")
    assert "other" in docs.error("PATCH", "", update | {"sparse_vectors": {"other": {}}})
    assert docs.call("GET") == before

    docs.call("PATCH", "", update)
    assert fields_of(docs)[""].index == nf.Hnsw(m=24, ef_construction=50)
    assert fields_of(docs)["words"] == nf.Sparse(idf=True)
    assert docs.call("GET")["config"]["metadata"] == {"b": 2, "c": 3}


def test_a_search_is_exact_below_the_indexing_threshold(server, name):
    vectors = np.random.default_rng(0).normal(size=(3000, 32)).astype(np.float32)
    docs = Rest(server, name).create(
        {"size": 32, "distance": "Dot"}, hnsw_config={"m": 2, "ef_construct": 4}
    )
    docs.call("PUT", "/points", {"batch": {"ids": list(range(3000)), "vectors": vectors.tolist()}})
    with nf.Collection(docs.path, device="cpu") as collection:
        collection.settle()
    for query in vectors[:5]:
        found = [number for number, _ in docs.nearest(query.tolist(), params={"hnsw_ef": 10})]
        assert found == np.argsort(-vectors @ query)[:10].tolist()
    assert docs.call("GET")["indexed_vectors_count"] == 0
    docs.call("PATCH", "", {"optimizers_config": {"indexing_threshold": 100}})
    info = docs.call("GET")
    assert (info["status"], info["indexed_vectors_count"]) == ("green", 3000)


def test_named_vectors_are_added_and_removed(server, name):
    docs = Rest(server, name).create({})
    assert "Not existing vector name" in docs.error("PUT", "/points", {"points": [point(1)]})
    docs.upsert(point(1, {}))
    for _ in range(2):
        docs.call("PUT", "/vectors/image", {"dense": DOT})
    assert "dim is 3" in docs.error("PUT", "/vectors/image", {"dense": DOT | {"size": 3}})
    docs.upsert(point(2, {"image": [3, 4]}))
    assert docs.vectors() == {1: {}, 2: {"image": [3, 4]}}

    docs.call("DELETE", "/vectors/image")
    docs.call("PUT", "/vectors/image", {"sparse": {}})
    assert docs.vectors() == {1: {}, 2: {}}
    assert docs.call("GET")["config"]["params"]["vectors"] == {}


def test_payload_indexes_are_described_and_change_what_match_means(server, name):
    docs = Rest(server, name).create()
    docs.upsert(point(1, title="Red Shoe", a={"b": 1}), point(2, title="red shoelace"), point(3))
    shoe = {"must": [{"key": "title", "match": {"text": "shoe"}}]}
    params = {"type": "text", "lowercase": False}
    docs.call("PUT", "/index", {"field_name": "title", "field_schema": params})
    assert docs.ids(filter=shoe) == []
    docs.call("PUT", "/index", {"field_name": "title", "field_schema": "text"})
    assert docs.ids(filter=shoe) == [1]

    params = {"type": "integer", "range": False}
    docs.call("PUT", "/index", {"field_name": "a.b", "field_schema": params})
    assert docs.call("GET")["payload_schema"] == {
        "title": {"data_type": "text", "points": 2},
        "a.b": {"data_type": "integer", "params": params, "points": 1},
    }
    docs.call("DELETE", "/index/a.b")
    assert list(docs.call("GET")["payload_schema"]) == ["title"]


@pytest.mark.parametrize(
    ("options", "given", "kept", "score"),
    [
        ({"datatype": "uint8"}, [3.9, 300], [3, 255], 258),
        ({"datatype": "uint8", "distance": "Cosine"}, [3, 4], [3, 4], 1.4 / 2**0.5),
        ({"datatype": "float16"}, [2049, 1], [2048, 1], 2049),
        ({"distance": "Cosine"}, [3, 4], [0.6, 0.8], 1.4 / 2**0.5),
        ({"quantization_config": {"scalar": {"type": "int8"}}}, [0.123, 7], [0.123, 7], 7.123),
        ({"quantization_config": {"binary": {}}}, [0.123, 7], [0.123, 7], 7.123),
    ],
)
def test_vectors_are_kept_as_qdrant_keeps_them(server, name, options, given, kept, score):
    docs = Rest(server, name).create(DOT | options)
    docs.upsert(point(1, given))
    assert docs.vectors() == {1: kept}
    assert docs.nearest([1, 1]) == [(1, pytest.approx(score))]


def test_a_file_without_a_dimension_takes_it_from_the_first_upsert(server, client, name):
    docs = Rest(server, name)
    nf.Collection(docs.path, metric="dot", device="cpu").close()
    assert client.get_collection(name).config.params.vectors == {}
    assert "another dimension" in docs.error(
        "PUT", "/points", {"points": [point(1), point(2, [1])]}
    )
    docs.upsert(point(1))
    assert docs.call("GET")["config"]["params"]["vectors"] == DOT | {"hnsw_config": {"m": 0}}


def test_a_text_field_stays_hidden_and_up_to_date(server, name):
    docs = Rest(server, name)
    with nf.Collection(docs.path, text="body", device="cpu") as collection:
        collection.upsert(["1"], None, [{"body": "red shoes"}])
        docs.upsert(point(2, {}, body="green hats"))
        assert docs.vectors() == {1: {}, 2: {}}
        assert [hit.id for hit in collection.search(text="hat")] == ["2"]


def test_packed_bits_are_vectors_of_zero_and_one(server, name):
    docs = Rest(server, name)
    bits = [1, 0, 1, 1, 0, 0, 0, 0]
    with nf.Collection(docs.path, metric="hamming", device="cpu") as collection:
        collection.upsert(["1"], np.packbits([bits], axis=1))
    docs.upsert(point(2, [1] * 8))
    assert docs.call("GET")["config"]["params"]["vectors"]["distance"] == "Manhattan"
    assert docs.vectors() == {1: bits, 2: [1] * 8}
    assert docs.nearest(bits) == [(1, 0), (2, 5)]
    assert "only 0 and 1" in docs.error("PUT", "/points", {"points": [point(3, [2] * 8)]})

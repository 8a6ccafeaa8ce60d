"""Collections, indexes and writes, and files that other programs share."""

import numpy as np
import pytest
from pymilvus import DataType, Function, FunctionType

import nearfield as nf
from milvus.helpers import connect, create, ids, index, refused, scores, vector
from nearfield.milvus import Server

PLAIN = {"v": vector()}


def test_the_life_of_a_collection(client, served, name):
    client.create_collection(name, dimension=2)
    client.insert(name, [{"id": 7, "vector": [3, 4], "color": "red"}])
    client.flush(name)
    assert client.get_collection_stats(name) == {"row_count": 1}
    assert client.describe_index(name, "vector")["metric_type"] == "COSINE"
    assert client.list_partitions(name) == ["_default"]
    with nf.Collection(served / f"{name}.nf", read_only=True) as file:
        assert file.get("7") == [nf.Record("7", np.array([3, 4]), {"color": "red"})]
        assert (file.info().metric, file.info().index) == ("cosine", "hnsw")

    with refused("is loaded"):
        client.drop_index(name, "vector")
    client.release_collection(name)
    assert client.get_load_state(name)["state"].name == "NotLoad"
    with refused("not loaded", 101):
        client.search(name, [[1, 0]])
    client.drop_index(name, "vector")
    assert client.list_indexes(name) == []
    with refused("index not found", 700):
        client.load_collection(name)
    index(client, name, {"vector": "L2"})
    assert scores(client.search(name, [[0, 0]])[0]) == [25]

    client.rename_collection(name, renamed := f"{name}_renamed")
    assert {name, renamed} & set(client.list_collections()) == {renamed}
    assert list(client.get(renamed, 7)) == [{"id": 7, "vector": [3, 4], "color": "red"}]
    with refused("always true"):
        client.delete(renamed, filter="1 == 1")
    client.truncate_collection(renamed)
    assert list(client.get(renamed, 7)) == []
    client.drop_collection(renamed)
    client.drop_collection(renamed)
    assert not client.has_collection(renamed)
    with refused("collection not found", 100):
        client.query(renamed, "id > 0")


def test_a_name_is_never_taken_from_another_collection(client, name):
    for one in (name, name, f"{name}_b"):
        create(client, one, PLAIN)
    with refused("already exists"):
        create(client, name, {"v": vector(3)})
    with refused("already exists"):
        client.rename_collection(name, f"{name}_b")


def test_a_restart_keeps_the_schema_and_the_rows(tmp_path):
    fields = PLAIN | {"n": (DataType.INT8, {"default_value": 5})}
    with Server(tmp_path, port=0) as server, connect(server.port) as client:
        create(client, "kept", fields, {"v": "IP"})
        client.alter_collection_properties("kept", {"mmap.enabled": True})
        client.insert("kept", {"id": 1, "v": [1, 2]})
        before = client.describe_collection("kept")
    with Server(tmp_path, port=0) as server, connect(server.port) as client:
        assert client.describe_collection("kept") == before
        assert before["properties"] == {"mmap.enabled": "True"}
        assert list(client.get("kept", 1)) == [{"id": 1, "v": [1, 2], "n": 5}]
    nf.Collection(tmp_path / "kept.nf", exclusive=True).close()


def test_an_index_after_the_rows_sets_the_metric_or_changes_nothing(client, served, name):
    create(client, name, {"v": vector(2, DataType.FLOAT16_VECTOR), "w": vector(nullable=True)})
    rows = [([3, 4], [1, 1]), ([0, 0], None), ([1, 0], [2, 0])]
    client.insert(name, [{"id": i, "v": np.float16(v), "w": w} for i, (v, w) in enumerate(rows)])
    with refused('the record "1"'):
        index(client, name, {"v": "COSINE"})
    assert client.list_indexes(name) == []
    client.delete(name, 1)
    index(client, name, {"v": "COSINE", "w": "L2"})
    (hits,) = client.search(name, [np.float16([1, 0])], anns_field="v", output_fields=["*"])
    assert scores(hits) == pytest.approx([1, 0.6])
    assert (hits[1]["v"], list(hits[1]["w"])) == (np.float16([3, 4]).tobytes(), [1, 1])
    assert scores(client.search(name, [[0, 0]], anns_field="w")[0]) == pytest.approx([2, 4])
    assert nf.Collection.check(served / f"{name}.nf") == 2


def test_an_index_never_empties_a_field_that_another_program_changed(client, served, name):
    create(client, name, {"w": (DataType.SPARSE_FLOAT_VECTOR, {})}, {"w": "IP"})
    with nf.Collection(served / f"{name}.nf", device="cpu") as collection:
        collection.drop_field("w")
        collection.add_field("w", nf.Sparse(idf=True))
        collection.add(["1"], {"w": [{3: 1.0}]})
        with refused("another program"):
            index(client, name, {"w": "IP"})
        assert collection.get(["1"])[0].vectors == {"w": {3: 1.0}}


def test_an_insert_never_replaces_a_row(client, name):
    create(client, name, PLAIN, {"v": "L2"})
    client.insert(name, {"id": 1, "v": [1, 1]})
    for keys in ([2, 1], [3, 3]):
        with refused(f"row 1 has the primary key '{keys[1]}'.* use upsert"):
            client.insert(name, [{"id": key, "v": [0, 0]} for key in keys])
    assert list(client.query(name, "id > 0")) == [{"id": 1, "v": [1, 1]}]


@pytest.mark.parametrize("key", [DataType.INT64, DataType.VARCHAR])
def test_automatic_ids_differ(client, name, key):
    create(client, name, PLAIN, {"v": "L2"}, key=key, auto_id=True)
    made = [one for _ in range(2) for one in client.insert(name, [{"v": [1, 1]}] * 2)["ids"]]
    assert ids(client.query(name, limit=9)) == made
    with refused("has auto_id"):
        client.insert(name, {"id": made[0], "v": [1, 1]})


def test_a_partial_upsert_keeps_the_other_fields(client, name):
    fields = PLAIN | {"n": (DataType.INT64, {"nullable": True})}
    create(client, name, fields, {"v": "L2"}, enable_dynamic_field=True)
    client.insert(name, {"id": 1, "v": [1, 1], "n": 5, "a": 1})
    with refused("'v' needs a value"):
        client.upsert(name, [{"id": key, "n": 6} for key in (1, 2)], partial_update=True)
    with refused("row 1"):
        changes = [{"id": 3, "v": [3, 3]}, {"id": 1, "v": [1, np.nan]}]
        client.upsert(name, changes, partial_update=True)
    client.upsert(name, [{"id": key, "v": [2, 2], "b": 2} for key in (1, 2)], partial_update=True)
    assert list(client.query(name, "id > 0")) == [
        {"id": 1, "v": [2, 2], "n": 5, "a": 1, "b": 2},
        {"id": 2, "v": [2, 2], "n": None, "b": 2},
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v": [1, 2, 3]}, "has dim 2"),
        ({"v": [1, np.nan]}, "row 1"),
        ({"n": 128}, "out of range"),
        ({"x": np.inf}, "not a finite number"),
        ({"s": "éé"}, "exceeds max length"),
        ({"a": [True] * 3}, "exceeds max capacity"),
        ({"j": {"big": "x" * (1 << 20)}}, "row 1"),
    ],
)
def test_a_bad_row_stops_the_whole_write(client, change, message):
    fields = PLAIN | {
        "n": (DataType.INT8, {}),
        "x": (DataType.FLOAT, {}),
        "s": (DataType.VARCHAR, {"max_length": 3}),
        "a": (DataType.ARRAY, {"element_type": DataType.BOOL, "max_capacity": 2}),
        "j": (DataType.JSON, {}),
    }
    create(client, "strict", fields, {"v": "L2"})
    good = {"id": 1, "v": [1, 2], "n": 1, "x": 1, "s": "", "a": [], "j": {}}
    with refused(message, 1100):
        client.insert("strict", [good, good | {"id": 2} | change])
    assert client.get_collection_stats("strict") == {"row_count": 0}


def test_a_file_that_the_library_made_is_served(client, served, name):
    path, fields = served / f"{name}.nf", {"terms": nf.Sparse(), "tokens": nf.Multi(2)}
    with nf.Collection(path, metric="euclidean", fields=fields, text="text") as file:
        file.add(["a", "b"], {"": [[1, 0], None], "terms": [None, {3: 2}]}, [{"text": "cats"}, {}])
    client.load_collection(name)
    assert list(client.query(name, "id != ''")) == [
        {"id": "a", "vector": [1, 0], "terms": None, "text": "cats"},
        {"id": "b", "vector": None, "terms": {3: 2}},
    ]
    assert ids(client.search(name, ["cat"], anns_field="text_bm25")[0]) == ["a"]
    client.insert(name, {"id": "c", "vector": [3, 0], "text": "dogs"})
    assert scores(client.search(name, [[0, 0]], anns_field="vector")[0]) == [1, 9]
    with refused("no Milvus client made"):
        client.drop_index(name, "vector")

    path.unlink()
    with nf.Collection(path) as file:
        file.add("new", [1, 2, 3])
    assert list(client.query(name, "id != ''")) == [{"id": "new", "vector": [1, 2, 3]}]


def test_records_that_other_programs_add_break_nothing(client, served, name):
    create(client, name, PLAIN | {"n": (DataType.INT8, {})}, {"v": "L2"})
    client.insert(name, {"id": 1, "v": [5, 0], "n": 1})
    with nf.Collection(served / f"{name}.nf") as file:
        file.add(["word", "007", str(2**63)], [[0, 0]] * 3, [{"n": 1}] * 3)
        file.add(["2", "3"], [[6, 0], None], [{"n": "text"}, {"n": 1000, "other": 1}])
        assert list(client.query(name, limit=9)) == [
            {"id": 1, "v": [5, 0], "n": 1},
            {"id": 2, "v": [6, 0], "n": None},
            {"id": 3, "v": None, "n": None},
        ]
        assert ids(client.search(name, [[0, 0]], limit=2)[0]) == [1, 2]
        assert client.delete(name, filter="n == 1")["delete_count"] == 1
        assert len(file) == 5


def test_text_ids_that_spell_one_date_stay_apart(client, name):
    create(client, name, PLAIN, {"v": "L2"}, key=DataType.VARCHAR)
    keys = ["100", "2024-03-01", "2024-03-01T00:00", "2024-03-01T01:00+05", "a"]
    client.insert(name, [{"id": key, "v": [1, 1]} for key in keys])
    assert ids(client.query(name, limit=9)) == keys
    assert ids(client.query(name, "id > '2024-03-01'")) == keys[2:]
    assert client.delete(name, keys[1])["delete_count"] == 1


def test_what_is_not_built_is_refused_by_name(client, name):
    text = {"t": (DataType.VARCHAR, {"max_length": 9})}
    embedding = Function("embed", FunctionType.TEXTEMBEDDING, ["t"], ["v"])
    analyzer = {
        "max_length": 9,
        "enable_analyzer": True,
        "analyzer_params": {"tokenizer": "lindera"},
    }
    with refused("the type Geometry"):
        create(client, name, PLAIN | {"g": (DataType.GEOMETRY, {})})
    with refused("the function 'embed'"):
        create(client, name, PLAIN | text, functions=[embedding])
    with refused("the analyzer .*lindera"):
        create(client, name, PLAIN | {"t": (DataType.VARCHAR, analyzer)})
    create(client, name, {"v": vector(8, DataType.BINARY_VECTOR)})
    with refused("the metric JACCARD"):
        index(client, name, {"v": "JACCARD"})
    index(client, name, {"v": "HAMMING"})
    with refused("collection.ttl.seconds"):
        client.alter_collection_properties(name, {"collection.ttl.seconds": 60})
    with refused("does not support partitions"):
        client.query(name, "id > 0", partition_names=["mine"])
    with refused("order_by_fields"):
        client.query(name, "id > 0", limit=1, order_by=["id:desc"])
    with refused("ids in Search"):
        client.search(name, ids=[1])
    with pytest.raises(Exception, match="does not support the call CreatePartition"):
        client.create_partition(name, "mine")

"""Importing from a running Milvus."""

import numpy as np
import pytest
from pymilvus import DataType, Function, FunctionType

import nearfield as nf
import nearfield.io
from milvus.helpers import connect, create, ids, vector
from nearfield._cli import main
from nearfield.milvus import Server

SPARSE = DataType.SPARSE_FLOAT_VECTOR, {}
SPARSE_INDEX = {"index_type": "SPARSE_INVERTED_INDEX"}


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr("nearfield.io._remote._NUMBERS_PER_PAGE", 1)
    monkeypatch.delenv("MILVUS_TOKEN", raising=False)


def url(port, name):
    return f"milvus://127.0.0.1:{port}/{name}"


def test_a_collection_of_milvus_lite_is_served_as_it_was(
    client, served, lite, lite_port, name, caplog
):
    fields = {
        "v": vector(3),
        "w": SPARSE,
        "words": SPARSE,
        "t": (DataType.VARCHAR, {"max_length": 99, "enable_analyzer": True}),
        "x": (DataType.FLOAT, {"nullable": True}),
        "a": (DataType.ARRAY, {"element_type": DataType.INT64, "max_capacity": 4}),
        "j": (DataType.JSON, {}),
    }
    indexes = {
        "v": "L2",
        "w": SPARSE_INDEX | {"metric_type": "IP"},
        "words": SPARSE_INDEX | {"metric_type": "BM25"},
    }
    functions = [Function("bm25", FunctionType.BM25, ["t"], ["words"])]
    options = {"key": DataType.VARCHAR, "enable_dynamic_field": True}
    create(lite, name, fields, indexes, functions=functions, **options)
    rows = [
        {
            "id": f'é"\\{i}',
            "v": [i, 0.1, 0],
            "w": {i: 1.0},
            "t": f"word{i}",
            "x": 4.7 if i % 2 else None,
        }
        | {"a": [i, 2**62], "j": {"k": [i, None]}, f"d{i % 3}": {"deep": i}}
        for i in range(30)
    ]
    lite.insert(name, rows[:20])
    lite.create_partition(name, "late")
    lite.insert(name, rows[20:], partition_name="late")

    result = nearfield.io.import_into(served / f"{name}.nf", url(lite_port, name))
    assert (result.imported, result.replaced, result.info.metric) == (30, 0, "euclidean")
    assert [record.message for record in caplog.records if record.name == "nearfield.io"] == [
        "the rows of all partitions are imported together, without their names"
    ]
    ours, theirs = ({row["id"]: row for row in one.query(name, limit=99)} for one in (client, lite))
    assert ours == {
        key: {k: v for k, v in row.items() if k != "words"} for key, row in theirs.items()
    }
    assert ids(client.search(name, ["word7"], anns_field="words")[0]) == [rows[7]["id"]]
    assert ids(client.query(name, "x == 4.7 and a[0] == 1")) == [rows[1]["id"]]
    assert nearfield.io.import_into(served / f"{name}.nf", url(lite_port, name)).replaced == 30


def test_every_kind_of_vector_arrives(client, port, name, tmp_path):
    fields = {
        "half": vector(2, DataType.FLOAT16_VECTOR),
        "bytes": vector(2, DataType.INT8_VECTOR),
        "bits": vector(8, DataType.BINARY_VECTOR, nullable=True),
    }
    create(client, name, fields, {"half": "COSINE", "bytes": "IP", "bits": "HAMMING"})
    row = {"half": np.float16([3, 4]), "bytes": np.int8([-128, 1])}
    client.insert(name, [row | {"id": i, "bits": b"\x81" if i else None} for i in range(-9, 9)])
    assert main(["import", str(tmp_path / "a.nf"), url(port, f"default/{name}")]) == 0
    with nf.Collection(tmp_path / "a.nf") as file:
        assert len(file) == 18
        whole, partial = file.get([-9, 0])
    arrived = {field: value.tolist() for field, value in whole.vectors.items()}
    assert arrived == {"half": [3, 4], "bytes": [-128, 1], "bits": [0x81]}
    assert "bits" not in partial.vectors


def test_a_fault_changes_nothing(client, port, name, tmp_path):
    create(client, name, {"v": vector()}, {"v": "L2"})
    client.insert(name, [{"id": i, "v": [19 - i, 0]} for i in range(20)])
    new, old = tmp_path / "new.nf", tmp_path / "old.nf"
    with nf.Collection(old, metric="cosine") as file:
        file.add("0", [1, 1])
    before = old.read_bytes()
    for path, source, options, message in [
        (new, url(port, "absent"), {}, "collection not found"),
        (new, url(port, ""), {}, "must be like milvus://"),
        (new, url(port, name), {"id_column": "id"}, "goes alone"),
        (old, url(port, name), {}, "euclidean.*Nothing was imported"),
        (old, url(port, name), {"metric": "cosine"}, "id '19'.*Nothing was imported"),
    ]:
        with pytest.raises(nf.Error, match=message):
            nearfield.io.import_into(path, source, **options)
    assert not new.exists()
    assert old.read_bytes() == before
    result = nearfield.io.import_into(old, url(port, name), metric="cosine", skip_bad=True)
    assert (result.imported, result.replaced, result.skipped) == (19, 1, 1)


def test_the_key_comes_from_the_environment_and_is_never_shown(tmp_path, monkeypatch, capfd):
    with Server(tmp_path / "served", port=0, api_key="right-secret") as server:
        with connect(server.port, token="right-secret") as client:
            create(client, "a", {"v": vector()}, {"v": "L2"})
        arguments = ["import", str(tmp_path / "a.nf"), url(server.port, "a")]
        assert main([*arguments[:2], arguments[2].replace("//", "//root:url-secret@")]) == 1
        monkeypatch.setenv("MILVUS_TOKEN", "wrong-secret")
        assert main(arguments) == 1
        monkeypatch.setenv("MILVUS_TOKEN", "right-secret")
        assert main(arguments) == 0
    printed = "".join(capfd.readouterr())
    assert printed.count("MILVUS_TOKEN") == 2
    assert "secret" not in printed

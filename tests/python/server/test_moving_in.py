"""Importing from a running Qdrant, for which our own server stands in."""

import uuid

import pytest

import nearfield as nf
import nearfield.io
from nearfield._cli import main

models = pytest.importorskip("qdrant_client.models")


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr("nearfield.io._remote._NUMBERS_PER_PAGE", 1)
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)


def url(server, name):
    return f"qdrant://127.0.0.1:{server.port}/{name}"


def test_every_vector_and_payload_arrives(server, client, name):
    max_sim = models.MultiVectorConfig(comparator="max_sim")
    client.create_collection(
        name,
        {
            "image": models.VectorParams(size=2, distance="Euclid"),
            "half": models.VectorParams(size=2, distance="Cosine", datatype="float16"),
            "tokens": models.VectorParams(size=2, distance="Dot", multivector_config=max_sim),
        },
        sparse_vectors_config={"terms": models.SparseVectorParams(modifier="idf")},
    )
    vectors = {
        "image": [0.1, 2],
        "half": [3, 4],
        "tokens": [[1, 2], [3, 4], [5, 6]],
        "terms": models.SparseVector(indices=[7, 2**32 - 1], values=[0.5, -1]),
    }
    payload = {"a.b": [1, 1.0, None, {"big": 2**63}], "id": "é"}
    keys = [*range(20), 2**64 - 1, str(uuid.UUID(int=7))]
    points = [models.PointStruct(id=key, vector=vectors, payload=payload) for key in keys]
    client.upsert(name, [*points, models.PointStruct(id=99, vector={})])

    client.create_payload_index(name, "id", models.TextIndexParams(type="text", lowercase=False))

    path = server.folder / f"{name}-copy.nf"
    assert nearfield.io.import_into(path, url(server, name)).imported == 23
    assert client.get_collection(path.stem).payload_schema["id"].params.lowercase is False
    with (
        nf.Collection(path) as copy,
        nf.Collection(server.folder / f"{name}.nf", read_only=True) as source,
    ):
        assert copy.get([*keys, 99]) == source.get([*keys, 99])
        assert copy.get(0)[0].metadata == payload
        assert copy.info().fields == {
            "image": nf.Dense(2, "euclidean", index="hnsw"),
            "half": nf.Dense(2, "cosine", "f16", "hnsw"),
            "tokens": nf.Multi(2, "dot"),
            "terms": nf.Sparse(idf=True),
        }


def test_a_served_file_keeps_its_own_ids(server, name, tmp_path):
    with nf.Collection(server.folder / f"{name}.nf", metric="dot") as source:
        source.add(["pear", "007"], [[1, 2], [3, 4]], [{"text": "ripe"}, {}])
        arguments = ["import", str(tmp_path / "a.nf"), url(server, name), "--text", "text"]
        assert main(arguments) == 0
        with nf.Collection(tmp_path / "a.nf") as copy:
            assert copy.get(["pear", "007"]) == source.get(["pear", "007"])
            assert [hit.id for hit in copy.search(text="ripe")] == ["pear"]


def test_a_metric_that_we_lack_is_refused(server, name, tmp_path):
    with nf.Collection(server.folder / f"{name}.nf", metric="hamming") as source:
        source.add(1, [129])
    with pytest.raises(nf.InvalidArgument, match=r"Manhattan.*--metric. Nothing was imported"):
        nearfield.io.import_into(tmp_path / "a.nf", url(server, name))
    assert not (tmp_path / "a.nf").exists()


def test_the_key_comes_from_the_environment(start_server, tmp_path, monkeypatch, capfd):
    guarded = start_server(api_key="right-secret")
    with nf.Collection(guarded.folder / "a.nf") as source:
        source.add(1, [1])
    for key, status in (("wrong-secret", 1), ("right-secret", 0)):
        monkeypatch.setenv("QDRANT_API_KEY", key)
        assert main(["import", str(tmp_path / "a.nf"), url(guarded, "a")]) == status
    printed = "".join(capfd.readouterr())
    assert "QDRANT_API_KEY" in printed
    assert "secret" not in printed

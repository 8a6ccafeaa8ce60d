"""The clients of Milvus and of Qdrant share one server's collections."""

from contextlib import closing

import pytest

pytest.importorskip("pymilvus")
qdrant_client = pytest.importorskip("qdrant_client")

from milvus.helpers import connect, create, vector  # noqa: E402
from server.serving import EXECUTABLE  # noqa: E402


@pytest.mark.skipif(bool(EXECUTABLE), reason="the executable has no --milvus-port")
def test_each_client_sees_what_the_other_does(start_server):
    server, models = start_server("--milvus-port", 0), qdrant_client.models
    port = server.process.stdout.readline().rpartition(":")[2].strip()
    with connect(port) as milvus, closing(qdrant_client.QdrantClient(server.url)) as qdrant:
        create(milvus, "both", {"v": vector()}, {"v": "L2"}, enable_dynamic_field=True)
        milvus.insert("both", {"id": 1, "v": [3, 4], "by": "milvus"})
        qdrant.upsert("both", [models.PointStruct(id=2, vector=[0, 1], payload={"by": "qdrant"})])
        points = qdrant.query_points("both", [0, 0]).points
        assert [(one.id, one.score, one.payload["by"]) for one in points] == [
            (2, 1, "qdrant"),
            (1, 5, "milvus"),
        ]
        (hits,) = milvus.search("both", [[0, 0]], output_fields=["by"])
        assert [(one.id, one.score, one["by"]) for one in hits] == [
            (2, 1, "qdrant"),
            (1, 25, "milvus"),
        ]

        qdrant.delete_collection("both")
        assert not milvus.has_collection("both")
        qdrant.create_collection("both", models.VectorParams(size=1, distance="Dot"))
        milvus.insert("both", {"id": "7", "vector": [2]})
        assert qdrant.retrieve("both", [7], with_vectors=True)[0].vector == [2]

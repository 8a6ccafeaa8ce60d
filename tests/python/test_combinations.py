"""Every storage, index and metric, in memory and on a file, through one history of writes."""

import numpy as np
import pytest

import nearfield as nf

ROWS, DIM, K = 600, 32, 5
STORAGES = ["f32", "f16", "int8", "pq", "bit"]


def merits(queries, rows, metric):
    if metric == "euclidean":
        return -np.linalg.norm(queries[:, None] - rows, axis=2)
    return (
        queries @ (rows / np.linalg.norm(rows, axis=1)[:, None] if metric == "cosine" else rows).T
    )


def check(collection, vectors, live, queries, metric):
    assert len(collection) == live.sum()
    groups = np.arange(ROWS) % 10
    for where, passes in [(None, live), ({"group": {"$lt": 3}}, live & (groups < 3))]:
        expected = np.where(passes, merits(queries, vectors, metric), -np.inf)
        for query, truth in zip(queries, expected, strict=True):
            found = [int(hit.id) for hit in collection.search(query, k=K, where=where, exact=True)]
            np.testing.assert_allclose(truth[found], np.sort(truth)[::-1][:K], rtol=1e-5)
            usual = [int(hit.id) for hit in collection.search(query, k=K, where=where)]
            assert len(set(usual)) == K
            assert passes[usual].all()
            assert found[0] in usual


@pytest.mark.parametrize("on_file", [False, True], ids=["memory", "file"])
@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("index", ["flat", "hnsw"])
@pytest.mark.parametrize("storage", STORAGES)
def test_writes_and_filters(storage, index, metric, on_file, device, tmp_path):
    random = np.random.default_rng(0)
    # Small integers are exact in every floating type.
    vectors, later = random.integers(-9, 10, (2, ROWS, DIM)).astype(np.float32)
    path = tmp_path / "c.nf" if on_file else None
    ids, live = np.arange(ROWS), np.ones(ROWS, bool)
    metadata = [{"group": one % 10} for one in range(ROWS)]
    with nf.Collection(path, storage=storage, index=index, metric=metric, device=device) as made:
        made.add(ids, vectors, metadata)
        made.upsert(ids[:50], later[:50], metadata[:50])
        vectors[:50] = later[:50]
        made.delete(ids[::7])
        live[::7] = False
        queries = vectors[[0, 1, 100, 599]]
        check(made, vectors, live, queries, metric)
        made.compact()
        check(made, vectors, live, queries, metric)
    if on_file:
        with nf.Collection(path, device=device) as reopened:
            check(reopened, vectors, live, queries, metric)

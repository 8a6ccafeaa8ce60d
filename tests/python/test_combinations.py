"""Every storage, index and metric, with filters and files, in a collection and in a corpus."""

import numpy as np
import pytest

import nearfield as nf
from oracle import TOLERANCE, check_search, mask_of, scores_of
from support import METRICS

ROWS, DIM, K = 600, 32, 5

pytestmark = [
    pytest.mark.parametrize("metric", METRICS),
    pytest.mark.parametrize("index", ["flat", "hnsw"]),
]


def merits(queries, rows, metric):
    return scores_of(rows, queries, metric) * (-1 if metric == "euclidean" else 1)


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
def test_writes_and_filters(any_storage, index, metric, on_file, device, tmp_path):
    random = np.random.default_rng(0)
    # Small integers are exact in every floating type.
    vectors, later = random.integers(-9, 10, (2, ROWS, DIM)).astype(np.float32)
    path = tmp_path / "c.nf" if on_file else None
    ids, live = np.arange(ROWS), np.ones(ROWS, bool)
    metadata = [{"group": one % 10} for one in range(ROWS)]
    with nf.Collection(
        path, storage=any_storage, index=index, metric=metric, device=device
    ) as made:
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


def row_filters(corpus, own):
    """Each form of filter, and the rows that it leaves to each query. `own` are the queries'."""
    numbers = np.arange(ROWS)
    seen = corpus.row_set()
    seen.add(numbers[::2])
    lists = [[], [1, 5], range(0, ROWS, 3), range(ROWS)]
    return [
        ({}, True),
        ({"allow": numbers % 10 < 3}, numbers % 10 < 3),
        ({"allow": [599, 3, 3, -1, 400]}, mask_of([[3, 400, 599]], ROWS)),
        ({"exclude": seen}, numbers % 2 == 1),
        (
            {"allow": lists, "exclude": own[:, None]},
            mask_of(lists, ROWS) & (numbers != own[:, None]),
        ),
    ]


def check_corpus(corpus, vectors):
    own = np.array([0, 1, 99, 599])
    queries, metric = vectors[own], corpus.metric
    stored = corpus.gather(np.arange(ROWS))
    if (corpus.storage, metric) != ("f16", "cosine"):
        np.testing.assert_array_equal(stored, vectors)
    truth = scores_of(stored, queries, metric)
    np.testing.assert_allclose(truth, scores_of(vectors, queries, metric), atol=1e-3)
    np.testing.assert_allclose(corpus.scores(queries), truth, **TOLERANCE)
    others = np.arange(ROWS) != own[:, None]
    check_search(corpus.neighbors(K, rows=own, exact=True), stored, stored[own], metric, others)

    for options, eligible in row_filters(corpus, own):
        exact = corpus.search(queries, K, exact=True, **options)
        check_search(exact, stored, queries, metric, eligible)
        for method in ["scan", "walk"] if corpus.hnsw else [None]:
            usual = corpus.search(queries, K, method=method, **options)
            np.testing.assert_array_equal(usual.counts, exact.counts)
            for query, count in enumerate(usual.counts):
                rows = usual.rows[query, :count]
                assert len(set(rows)) == count
                assert np.broadcast_to(eligible, truth.shape)[query, rows].all()
                scores = usual.scores[query, :count]
                np.testing.assert_allclose(scores, truth[query, rows], **TOLERANCE)
                assert set(exact.rows[query, :1]) - {-1} <= set(rows)


def test_a_corpus_appended_to_and_saved(any_storage, index, metric, device, tmp_path):
    vectors = np.random.default_rng(0).integers(-9, 10, (ROWS, DIM)).astype(np.float32)
    first = nf.Corpus(vectors[:400], storage=any_storage, index=index, metric=metric, device=device)
    corpus = first.appended(vectors[400:])
    check_corpus(corpus, vectors)
    assert first.search(vectors[599], ROWS).counts == [400]

    corpus.save(tmp_path / "c.nf")
    loaded = nf.Corpus.load(tmp_path / "c.nf", device=device)
    assert (loaded.storage, loaded.index, loaded.metric) == (any_storage, index, metric)
    check_corpus(loaded, vectors)
    check_corpus(loaded.to("cpu").with_index("flat" if corpus.hnsw else "hnsw"), vectors)

"""Searching a ShardedCorpus."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

import nearfield as nf
import nearfield.ray
from sharding.shards import TIED, assert_holds, assert_same, build
from support import DIM, METRICS, QUERIES, ROWS, Foreign, normal, refused

pytestmark = pytest.mark.filterwarnings("ignore:::ray")


@pytest.mark.parametrize("k", [1, 10, 101, 300, 305, np.int8(2)])
def test_results_equal_those_of_one_corpus(sharded, k):
    assert_same(sharded, TIED, k=k)


@pytest.mark.parametrize(
    "queries",
    [
        QUERIES[0],
        QUERIES[:0],
        [],
        QUERIES.tolist(),
        QUERIES.astype(">f8")[::-1],
        QUERIES.astype(ml_dtypes.bfloat16),
        QUERIES[0].astype(ml_dtypes.bfloat16),
        Foreign(QUERIES.copy()),
        pa.array(QUERIES.tolist()),
        normal(2000, DIM),
    ],
)
def test_queries_come_in_any_form(sharded, queries):
    assert_same(sharded, TIED, queries)


@pytest.mark.parametrize("threshold", [-1, 0.3, 2])
def test_a_threshold_drops_the_worse_results(sharded, threshold):
    assert_same(sharded, TIED, k=50, threshold=threshold)


@pytest.mark.parametrize("name", ["allow", "exclude"])
@pytest.mark.parametrize(
    "rows",
    [
        np.arange(300) % 3 == 0,
        Foreign(np.arange(300) > 150),
        [299, 0, 99, 100, -1, 100],
        np.array([3, 250], np.uint8),
        {5, 205},
        range(90, 210),
        [],
        np.random.default_rng(0).integers(-1, 300, (7, 40)),
        np.empty((7, 0), int),
        [[], [0], [299, 1], list(range(300)), [-1], [100, 199, 200], []],
    ],
)
def test_filters_take_row_numbers_of_the_whole_corpus(sharded, name, rows):
    assert_same(sharded, TIED, k=300, **{name: rows})


def test_results_feed_back_into_a_filter(sharded):
    first = sharded.search(QUERIES, 5)
    assert_same(sharded, TIED, allow=range(50, 250), exclude=first.rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 2**31}, "past the limit"),
        ({"ef": "many"}, "ef is 'many'"),
        ({"method": "walk"}, "needs a graph"),
        ({"timeout": -1}, "timeout is -1"),
        ({"allow": [300]}, "300, which is out of range for 300 rows"),
        ({"exclude": [[0]] * 6 + [[-2]]}, "-2, which is out of range"),
        ({"allow": np.array([2**64 - 1], np.uint64)}, "out of range"),
        ({"allow": np.ones(299, bool)}, "one list of 300"),
        ({"allow": np.ones(300, np.uint8)}, "a mask must be boolean"),
        ({"allow": [[1], [2]]}, "lists for 2 queries, but there are 7"),
        ({"allow": np.ones((7, 1, 1), int)}, "must be 1-D for all queries"),
        ({"allow": [0.5]}, "must be integers"),
        ({"exclude": nf.Corpus(ROWS, device="cpu").row_set()}, "RowSet"),
    ],
)
def test_a_bad_search_is_refused(sharded, options, message):
    with refused(message):
        sharded.search(QUERIES, **options)


def test_a_bad_query_is_named(sharded):
    queries = QUERIES.copy()
    queries[4, 1] = np.nan
    with refused("query 4 has NaN", row=4):
        sharded.search(queries)
    with refused("query 0 has dimension 2", row=0):
        sharded.search([1, 2])


def test_threads_share_a_corpus(sharded):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda seed: assert_same(sharded, TIED, normal(3, DIM, seed=seed)), range(32))
        )


def test_a_corpus_describes_itself(sharded):
    assert repr(sharded) == (
        "ShardedCorpus(rows=300, dim=24, metric='cosine', storage='f32', index='flat', shards=3)"
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("storage", ["f32", "f16"])
@pytest.mark.parametrize("dtype", [np.float16, np.float64, ml_dtypes.bfloat16])
def test_every_metric_and_storage_is_exact(inline, metric, storage, dtype):
    rows = TIED.astype(dtype)
    assert_holds(build(rows, 7, metric=metric, storage=storage), rows)


@pytest.mark.parametrize("metric", ["dot", "euclidean"])
def test_a_score_that_overflows_is_still_a_result(inline, metric):
    rows = np.float32([[-3e38, -3e38], [3e38, 3e38], [1, 1], [-3e38, -3e38], [3e38, -3e38]])
    assert_same(build(rows, 2, metric=metric), rows, rows[1], exclude=[0])


def test_the_plan_says_whether_every_shard_was_exact(inline):
    corpus = build(ROWS, index=nf.Hnsw(m=8))
    assert_same(corpus, ROWS, exact=True)
    for queries in (ROWS[::50], ROWS[250]):
        walked = corpus.search(queries, 3, method="walk", ef=100)
        assert (walked.plan.exact, walked.plan.method) == (False, "walk")
        np.testing.assert_array_equal(walked.rows, corpus.search(queries, 3, exact=True).rows)
        assert set(walked.counts) == {3}


def test_compressed_shards_say_that_their_scan_is_not_exact(inline):
    corpus = build(ROWS, storage=nf.Quantized("bit"))
    assert_same(corpus, ROWS, exact=True)
    found = corpus.search(ROWS[::50], 1)
    assert (found.plan.exact, found.plan.method) == (False, "scan")
    assert found.rows[:, 0].tolist() == list(range(0, len(ROWS), 50))

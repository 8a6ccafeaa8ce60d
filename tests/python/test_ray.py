"""ShardedCorpus on a real local Ray. Starting an actor is slow, so tests share what they can."""

import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

import nearfield as nf
import nearfield.ray
from manual import ray_on_loopback
from nearfield.ray import ShardedCorpus, _cluster, _corpus
from nearfield.ray._shard import Shard
from support import DIM, METRICS, QUERIES, ROWS, Foreign, normal, refused

pytestmark = pytest.mark.filterwarnings("ignore:::ray")

PATIENCE = 300  # Seconds. It only turns a hang into a failure.

# Every row has an equal one in each third, so every search has ties between shards.
TIED = np.concatenate([ROWS[:100]] * 3)


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """Its GPU is only a number to Ray."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ray_on_loopback(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # Read on import.
        ray.init(
            address="local",
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            num_cpus=2,
            num_gpus=1,
            resources={"TPU": 0},
            log_to_driver=False,
        )
    yield
    ray.shutdown()


class Inline:
    """Stands in for Ray's actors with Shards in this process. Rows still use the object store."""

    def __init__(self, target=None):
        self.target = target

    def options(self, **_):
        return Inline(lambda: Inline(Shard()))

    def __getattr__(self, name):
        return Inline(lambda *given: ray.put(getattr(self.target, name)(*map(fetched, given))))

    def remote(self, *arguments):
        return self.target(*arguments)


def fetched(value):
    return ray.get(value) if isinstance(value, ray.ObjectRef) else value


@pytest.fixture
def inline(monkeypatch):
    """For what does not depend on where a shard runs."""
    monkeypatch.setattr(_corpus, "_Actor", Inline())
    monkeypatch.setattr("nearfield.ray._shard.configure", lambda threads: None)
    monkeypatch.setattr(ray, "kill", lambda actor: None)
    monkeypatch.setattr(ray, "cancel", lambda call: None)


def build(rows, shards=3, **options):
    return ShardedCorpus(rows, shards=shards, **{"device": "cpu", "timeout": PATIENCE} | options)


@pytest.fixture(scope="module")
def sharded(cluster):
    with build(TIED) as corpus:
        yield corpus


def assert_same(sharded, rows, queries=QUERIES, k=10, **options):
    whole = nf.Corpus(rows, metric=sharded.metric, storage=sharded.storage, device="cpu")
    expected = whole.search(queries, k, **options)
    found = sharded.search(queries, k, timeout=PATIENCE, **options)
    assert type(found) is nf.Neighbors
    assert found.plan.exact
    for name in ("rows", "scores", "counts", "status"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)


def assert_holds(sharded, rows):
    assert (len(sharded), sharded.dim) == rows.shape
    assert_same(sharded, rows, k=len(rows))


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def call_in(shard, function):
    return ray.get(shard.actor.__ray_call__.remote(lambda _: function()), timeout=PATIENCE)


def is_dead(shard):
    try:
        call_in(shard, os.getpid)
    except ray.exceptions.RayActorError:
        return True
    return False


# Searching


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


# Building from arrays


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        list,
        pd.DataFrame,
        lambda rows: Foreign(rows.copy()),
        lambda rows: pa.array(rows.tolist()),
        lambda rows: [rows[:0], rows[:7], rows[7:7], rows[7:250], rows[250:]],
        lambda rows: [rows[:7].tolist(), rows[7:].tolist()],
        lambda rows: iter(np.array_split(rows, 11)),
        lambda rows: [ray.put(rows[:120]), rows[120:130], ray.put(rows[130:])],
    ],
)
def test_arrays_come_in_any_form(inline, form):
    assert_holds(build(form(ROWS)), ROWS)


def test_shards_need_not_end_where_blocks_do(inline, monkeypatch):
    monkeypatch.setattr("nearfield.ray._source._BLOCK_BYTES", 4 * ROWS[0].nbytes)
    for rows, shards in itertools.product([1, 4, 9, 16], [1, 2, 4, 5, 20]):
        assert_holds(build(ROWS[:rows], shards), ROWS[:rows])


def test_a_corpus_without_rows_finds_nothing(inline):
    assert_same(build(ROWS[:0]), ROWS[:0], allow=[-1])


def test_progress_counts_shards(inline):
    calls = []
    build(ROWS, 2, progress=lambda *call: calls.append(call))
    assert calls == [("shards", done, 2) for done in range(3)]


@pytest.mark.parametrize(
    ("rows", "message", "row"),
    [
        ([ROWS, ROWS[:, :5]], "row 300 has dimension 5", 300),
        ([ROWS, [[1] * DIM, [1]]], "row 301 has dimension 1", 301),
        ([ROWS, ROWS[:3], 0 * ROWS], "row 303 is all zeros", 303),
        (ROWS[0], "must be 2-D", None),
        (ROWS[:, :0], "the dimension is 0", None),
        (iter([]), "the dimension is unknown", None),
        ("rows.npy", "must be an array", None),
    ],
)
def test_bad_rows_are_refused(inline, rows, message, row):
    with refused(message, row):
        build(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shards": 0}, "shards is 0"),
        ({"shards": 1.5}, "shards is 1.5"),
        ({"shards": True}, "shards is True"),
        ({"column": "vector"}, "unless the rows are a Ray Dataset"),
        ({"metric": "manhattan"}, "manhattan"),
        ({"storage": "f8"}, "f8"),
        ({"device": ["cpu", "cpu"]}, "each shard has one device"),
        ({"stream": 0}, "stream is 0"),
        ({"progress": 1}, "progress is 1"),
        ({"timeout": "long"}, "timeout is 'long'"),
    ],
)
def test_bad_options_are_refused(inline, options, message):
    with refused(message):
        build(ROWS, **options)


def test_a_failed_build_names_the_first_bad_row_and_leaves_no_actor(monkeypatch):
    started = []
    start = _corpus._start
    monkeypatch.setattr(_corpus, "_start", lambda *given: started.extend(start(*given)) or started)
    rows = ROWS.copy()
    rows[[170, 299]] = np.inf
    with refused("^row 170 has NaN or infinity", row=170):
        build(rows, 2)
    assert len(started) == 2
    wait_until(lambda: all(map(is_dead, started)))


# Building from a Dataset


def table(rows, **columns):
    return pa.table({"vector": pa.array(rows.tolist(), pa.list_(pa.float32())), **columns})


def test_a_dataset_keeps_its_order_and_stays_off_the_driver(tmp_path, monkeypatch):
    def first_block_last(batch):
        if batch["id"][0] == 0:
            end = time.monotonic() + 10  # Ray need not run the blocks side by side.
            while not (tmp_path / "last").exists() and time.monotonic() < end:
                time.sleep(0.05)
        elif batch["id"][-1] == 299:
            (tmp_path / "last").touch()
        return batch | {"vector": rows[batch["id"]]}

    rows = ROWS.copy()
    blocks = [pa.table({"id": ids}) for ids in np.array_split(np.arange(300), 3)]
    dataset = ray.data.from_arrow(blocks).map_batches(first_block_last, batch_size=None)

    got = []
    get = ray.get
    monkeypatch.setattr(ray, "get", lambda *a, **o: got.append(value := get(*a, **o)) or value)
    with build(dataset, 2, column="vector", index=nf.Hnsw(m=4), metric="dot") as corpus:
        assert got
        assert not any(isinstance(value, (pa.Table, pd.DataFrame, np.ndarray)) for value in got)
        assert_same(corpus, ROWS, k=300, exact=True)
    assert not dataset.context.execution_options.preserve_order
    assert not ray.data.DataContext.get_current().execution_options.preserve_order


def test_parquet_files_are_read_in_order(inline, tmp_path):
    for index, rows in enumerate(np.array_split(ROWS, 4)):
        pq.write_table(table(rows, year=[index] * len(rows)), tmp_path / f"{index}.parquet")
    assert_holds(build(ray.data.read_parquet(str(tmp_path)), column="vector"), ROWS)


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: ray.data.from_arrow([table(rows[:0]), table(rows[:170]), table(rows[170:])]),
        lambda rows: ray.data.from_numpy([rows[:170], rows[170:]]),
        lambda rows: ray.data.from_pandas(pd.DataFrame({"v": rows.tolist()}, range(300, 0, -1))),
    ],
)
def test_a_lone_column_needs_no_name(inline, form, monkeypatch):
    # Ray's own conversion of pandas columns fails with pandas 3.
    monkeypatch.setattr(
        ray.data.DataContext.get_current(), "enable_tensor_extension_casting", False
    )
    assert_holds(build(form(ROWS)), ROWS)


def test_a_bad_dataset_is_refused(inline):
    dataset = ray.data.from_arrow(table(ROWS, year=[0] * 300))
    for column in (None, "embedding"):
        with refused("one of the dataset's columns: vector, year"):
            build(dataset, column=column)
    with refused("the dataset has no rows"):
        build(ray.data.from_arrow(table(ROWS[:0])))
    with refused("row 300 has dimension 5", row=300):
        build(ray.data.from_arrow([table(ROWS), table(ROWS[:, :5])]), 2)
    with_null = pa.table({"vector": [ROWS[0].tolist(), None]})
    with refused("row 301 is null", row=301):
        build(ray.data.from_arrow([table(ROWS), with_null]))


def test_a_failing_dataset_raises_an_error_of_ours(inline):
    with pytest.raises(nf.Error, match=r"(?s)reading the rows failed.*ZeroDivisionError"):
        build(ray.data.from_numpy(ROWS).map_batches(lambda batch: 1 / 0))


# Failures


def test_an_actor_that_dies_during_a_search_is_restored(sharded):
    shard = sharded._shards[1]
    process = call_in(shard, os.getpid)
    os.kill(process, signal.SIGSTOP)
    try:
        with pytest.raises(nf.Timeout, match=r"0\.2 seconds"):  # Not the others' answers.
            sharded.search(QUERIES, timeout=0.2)
        pool = ThreadPoolExecutor(3)
        searches = [pool.submit(assert_holds, sharded, TIED) for _ in range(3)]
        wait_until(lambda: all(search.running() for search in searches))
    finally:
        os.kill(process, signal.SIGKILL)
    for search in searches:
        search.result()
    pool.shutdown()
    assert call_in(shard, os.getpid) != process


def test_a_shard_that_cannot_be_restored_fails_every_search():
    with build(ROWS, 2) as corpus:
        ray.kill(corpus._shards[1].actor, no_restart=True)
        wait_until(lambda: is_dead(corpus._shards[1]))
        for _ in range(2):
            with pytest.raises(nf.DeviceError, match="shard 1 is lost"):
                corpus.search(QUERIES, timeout=PATIENCE)
    with refused("closed"):
        corpus.search(QUERIES)
    corpus.close()


def test_a_shard_is_never_restored_from_other_rows(inline):
    corpus = build(ROWS, 2)
    recipe = corpus._shards[1].recipe
    other = [replace(piece, block=ray.put(ROWS[::-1])) for piece in recipe.pieces]
    corpus._shards[1] = _corpus._Remote(Inline(Shard()), replace(recipe, pieces=other))
    for _ in range(2):
        with pytest.raises(nf.DeviceError, match="rows 150 to 299 were lost"):
            corpus.search(QUERIES)


def test_a_build_that_runs_out_of_time_raises(inline):
    with pytest.raises(nf.Timeout):
        build(ROWS, timeout=0)


def test_a_corpus_does_not_outlive_its_cluster(sharded, monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with pytest.raises(nf.DeviceError, match="not connected"):
        sharded.search(QUERIES)


# Resources


def test_shards_reserve_a_free_gpu_until_they_are_dropped():
    def free():
        return ray.available_resources().get("GPU", 0)

    corpus = build(ROWS, 2, device="auto")
    for shard in corpus._shards:
        reserved = call_in(shard, lambda: ray.get_runtime_context().get_assigned_resources())
        assert reserved == {"GPU": 0.5}
    wait_until(lambda: free() == 0)
    assert _cluster.share("auto", 2)[:2] == ("cpu", 0)
    with pytest.raises(nf.DeviceError, match="every GPU of the Ray cluster is reserved"):
        build(ROWS, device="cuda")
    del corpus, shard
    wait_until(lambda: free() == 1)


@pytest.mark.parametrize(
    ("device", "gpus", "shards", "expected"),
    [
        ("auto", 0, 4, (0, 4)),
        ("cpu", 8, 4, (0, 4)),
        ("auto", 8, 4, (1, 4)),
        ("cuda", 2, 3, (0.5, 6)),
        ("cuda", 1, 3, (0.3333, 6)),
        ("auto", 4, 32, (0.125, 1)),
    ],
)
def test_shards_divide_the_gpus_and_the_cores(monkeypatch, device, gpus, shards, expected):
    for name in ("cluster_resources", "available_resources"):
        monkeypatch.setattr(ray, name, lambda: {"CPU": 16, "GPU": gpus})
    assert _cluster.share(device, shards) == (device, *expected)


def test_a_missing_device_is_an_error(inline):
    with pytest.raises(nf.DeviceError):
        build(ROWS, device="cuda:99")


def test_nothing_is_public_by_accident(sharded):
    def public(value):
        return {name for name in dir(value) if not name.startswith("_")}

    assert public(nearfield.ray) == {*nearfield.ray.__all__} == {"ShardedCorpus"}
    assert public(sharded) == {"close", "dim", "index", "metric", "search", "storage"}

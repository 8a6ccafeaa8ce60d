"""A ShardedCorpus's actors: their failures, and what they reserve."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import ray

import nearfield as nf
import nearfield.ray
from nearfield.ray import _cluster, _corpus
from nearfield.ray._shard import Shard
from sharding.shards import (
    PATIENCE,
    TIED,
    Inline,
    assert_holds,
    build,
    call_in,
    is_dead,
    wait_until,
)
from support import QUERIES, ROWS, refused

pytestmark = pytest.mark.filterwarnings("ignore:::ray")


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

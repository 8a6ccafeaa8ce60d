"""Builds sharded corpora, compares them with whole ones, and reaches into their actors."""

import os
import time

import numpy as np
import ray

import nearfield as nf
import nearfield.ray
from nearfield.ray import ShardedCorpus
from nearfield.ray._shard import Shard
from support import QUERIES, ROWS

PATIENCE = 300  # Seconds. It only turns a hang into a failure.

# Every row has an equal one in each third, so every search has ties between shards.
TIED = np.concatenate([ROWS[:100]] * 3)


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


def build(rows, shards=3, **options):
    return ShardedCorpus(rows, shards=shards, **{"device": "cpu", "timeout": PATIENCE} | options)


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

"""Helpers for the tests of what a collection does in the background."""

import time

import nearfield as nf

CHEAP_GRAPH = nf.Hnsw(m=8, ef_construction=32)


class Stages(set):
    """A progress callback that collects the names of the stages."""

    def __call__(self, stage, _done, _total):
        self.add(stage)

    def __bool__(self):
        return True


def eventually(condition):
    """Waits until it holds. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def upsert_in_steps(collection, ids, vectors, step, **options):
    """Writes that are small enough leave linking and compaction to the background."""
    for first in range(0, len(ids), step):
        collection.upsert(ids[first : first + step], vectors[first : first + step], **options)


def is_linked(info):
    """Whether so few rows are unlinked that linking is not due."""
    return info.unlinked**2 <= info.records + info.deleted - info.unlinked


def is_settled(info):
    return is_linked(info) and info.deleted <= max(info.records // 4, 100)


def walked(collection, queries):
    """The results of walks so narrow that they differ from graph to graph."""
    found = collection.search(queries, 5, ef=5, method="walk")
    return [[(hit.id, hit.score) for hit in hits] for hits in found]

"""Writing, opening and ageing a collection, on the GPU if there is one."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT
from bench.oracle import expect
from bench.recall import GroundTruth, K
from bench.results import Bound, Comparison, Measured, UnavailableError
from bench.timing import Call, Timing, time_once
from bench.workload import ROW_SEED

DIM = 384
BATCH = 10_000
CHURNED = 40_000
CHURN_BATCH = 200
CHURN_EF = 40
LARGEST_GRAPH_ON_A_CPU = 200_000
SIZES = {20_000: "20k", 200_000: "200k", 2_000_000: "2M"}


class Batch(NamedTuple):
    ids: list[str]
    vectors: NDArray[np.float32]
    metadata: list[dict[str, Any]]


def make_batches(context: Context, records: int) -> Iterator[Batch]:
    """Batches of new records. The vectors have a low intrinsic dimension, like real ones."""
    random, records = np.random.default_rng(ROW_SEED), context.rows(records)
    basis = random.standard_normal((8, DIM), dtype=np.float32)
    for first in range(0, records, BATCH):
        numbers = range(first, min(first + BATCH, records))
        weights = random.standard_normal((len(numbers), 8), dtype=np.float32)
        yield Batch(
            [f"paper-{n}" for n in numbers],
            np.einsum("ij,jk", weights, basis),  # After `@`, BLAS's threads would go on spinning.
            [{"lang": "en", "year": 1990 + n % 35, "title": f"Paper {n}"} for n in numbers],
        )


def require_gpu_for_large_graph(context: Context, records: int) -> None:
    if records > LARGEST_GRAPH_ON_A_CPU and context.device_or_cpu == "cpu":
        raise UnavailableError("a graph of this size needs a GPU")


def _time_until_settled(collection: nf.Collection, call: Call) -> Timing:
    """Times a call together with the linking and compaction that it causes."""
    collection.settle()
    return Timing(sum(time_once(step)[1].seconds for step in (call, collection.settle)))


def _seconds_to_upsert(collection: nf.Collection, batch: Batch) -> float:
    return time_once(lambda: collection.upsert(*batch))[1].seconds


def _memory(collection: nf.Collection) -> int:
    info = collection.info()
    return info.device_bytes + info.host_bytes


def upserts_in_memory(context: Context) -> Measured:
    collection = nf.Collection(device=context.device_or_cpu)
    seconds = sum(_seconds_to_upsert(collection, batch) for batch in make_batches(context, 10**6))
    goal = Comparison("500k records a second", Timing(len(collection) / 500_000), min_speed=1)
    return Measured(Timing(seconds), comparisons=[goal])


def upserts_on_file(context: Context) -> Measured:
    """Times upserts against SQLite, which gets its bytes ready-made, has no index on the ids, and
    is as durable.
    """
    ours = theirs = 0.0
    with (
        nf.Collection(context.new_path(), device=context.device_or_cpu) as collection,
        closing(sqlite3.connect(context.new_path())) as database,
    ):
        database.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE records (id TEXT, vector BLOB, metadata TEXT)"
        )

        def seconds_to_insert(batch: Batch) -> float:
            blobs, texts = map(np.ndarray.tobytes, batch.vectors), map(json.dumps, batch.metadata)
            rows = list(zip(batch.ids, blobs, texts, strict=True))

            def insert() -> None:
                with database:
                    database.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)

            return time_once(insert)[1].seconds

        for batch in make_batches(context, 300_000):
            ours += _seconds_to_upsert(collection, batch)
            theirs += seconds_to_insert(batch)
    return Measured(Timing(ours), comparisons=[Comparison("SQLite", Timing(theirs), min_speed=0.5)])


def append_and_sync(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fdatasync(file.fileno())


def bytes_of(batch: Batch) -> bytes:
    texts = [*batch.ids, *(json.dumps(one, separators=(",", ":")) for one in batch.metadata)]
    return "".join(texts).encode() + batch.vectors.tobytes()


def durable_write(records: int) -> Case:
    def run(context: Context) -> Measured:
        with (
            nf.Collection(context.new_path(), device=context.device_or_cpu) as collection,
            context.new_path().open("wb") as file,
        ):
            for batch in make_batches(context, records):
                collection.add(*batch)
            collection.settle()
            one, numbers = Batch(batch.ids[:1], batch.vectors[:1], batch.metadata[:1]), count()
            data = bytes_of(one)
            calls = [
                lambda: collection.upsert([next(numbers)], one.vectors, one.metadata),
                lambda: append_and_sync(file, data),
            ]
            ours, bare = context.host_timer.time_alternately(calls, context.queries(1_000))
        return Measured(ours, comparisons=[Comparison("append and sync", bare, max_time=1.3)])

    return Case(f"a durable write of one record, at {SIZES[records]}x{DIM}", run)


def bulk_upserts(records: int) -> Case:
    def run(context: Context) -> Measured:
        """The plain file gets its bytes ready-made, and is synced after each batch too."""
        ours = bare = 0.0
        with (
            nf.Collection(context.new_path(), device=context.device_or_cpu) as collection,
            context.new_path().open("wb") as file,
        ):
            for batch in make_batches(context, records):
                ours += _seconds_to_upsert(collection, batch)
                bare += time_once(partial(append_and_sync, file, bytes_of(batch)))[1].seconds
        limit = Comparison("write and sync", Timing(bare), min_speed=0.6)
        return Measured(Timing(ours), comparisons=[limit])

    return Case(f"bulk upserts of {SIZES[records]}x{DIM} to a file", run)


def setting_a_key(records: int) -> Case:
    def run(context: Context) -> Measured:
        """Both times include the background work that the call leaves."""
        require_gpu_for_large_graph(context, records)
        with nf.Collection(context.new_path(), device=context.device_or_cpu) as collection:
            for batch in make_batches(context, records):
                collection.add(*batch)
            build = _time_until_settled(collection, lambda: collection.set_index("hnsw"))
            update = partial(collection.update, where={}, metadata={"seen": True})
            ours = _time_until_settled(collection, update)
            expect(collection.count({"seen": True}) == len(collection), "a record lacks the key")
        return Measured(ours, comparisons=[Comparison("the graph's build", build, max_time=0.1)])

    return Case(f"setting a key on every record of {SIZES[records]}x{DIM}", run)


def read_through(path: Path) -> None:
    buffer = bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def opening(context: Context) -> Measured:
    """Times opening a file in the page cache, against a plain read that keeps none of it."""
    path, device = context.new_path(), context.device_or_cpu
    with nf.Collection(path, device=device) as collection:
        for batch in make_batches(context, 10**6):
            collection.add(*batch)
        collection.set_index(nf.Hnsw(ef_construction=24))
        collection.settle()
    del collection

    def forbid_linking(stage: str, _done: int, _total: int) -> None:
        expect(stage != "link", "the graph is built again")

    calls = [
        lambda: nf.Collection(path, device=device, progress=forbid_linking),
        lambda: read_through(path),
    ]
    ours, read = context.host_timer.time_alternately(calls, rounds=5)
    limit = Comparison("3 reads and a second", Timing(3 * read.seconds + 1), max_time=1)
    return Measured(ours, path.stat().st_size, comparisons=[Comparison("a read", read), limit])


def churn(context: Context) -> Measured:
    """Gives random records new vectors, until each has been replaced five times on average."""
    supply, queries = replace(PHOTO_SIFT, rows=6 * CHURNED).load(context)
    size, random = len(supply) // 6, np.random.default_rng(ROW_SEED)
    rows = supply[:size].copy()

    def start() -> nf.Collection:
        path, device = context.new_path(), context.device_or_cpu
        collection = nf.Collection(path, metric="euclidean", index="hnsw", device=device)
        collection.add(range(size), rows)
        collection.settle()
        return collection

    def age() -> None:
        for first in range(size, len(supply) - CHURN_BATCH + 1, CHURN_BATCH):
            ids = random.choice(size, CHURN_BATCH, replace=False)
            rows[ids] = supply[first : first + CHURN_BATCH]
            aged.upsert(ids, rows[ids])
            memories.append(_memory(aged))

    def recall_and_file(collection: nf.Collection) -> tuple[float, int]:
        with collection:
            path, snapshot = collection.info().path, collection.snapshot()
        found = snapshot.search(queries, K, ef=CHURN_EF, method="walk").rows
        recall = truth.recall(np.array(snapshot.ids(found), dtype=np.int64))
        return recall, Path(str(path)).stat().st_size

    aged, memories = start(), list[int]()
    timing = _time_until_settled(aged, age)
    fresh, truth = start(), GroundTruth(rows, queries, "euclidean", place=lambda array: array)
    memory, fresh_memory, deleted = _memory(aged), _memory(fresh), aged.info().deleted
    (recall, file), (fresh_recall, fresh_file) = recall_and_file(aged), recall_and_file(fresh)
    return Measured(
        timing,
        bounds=[
            Bound("points of recall lost", 100 * (fresh_recall - recall), 1),
            Bound("file over a fresh one", file / fresh_file, 1.6),
            Bound("memory over a fresh one's", memory / fresh_memory, 1.6),
        ],
        notes=[
            f"recall {recall:.4f}, fresh {fresh_recall:.4f}; {deleted} rows await compaction",
            f"while writing, memory reached {max(memories) / fresh_memory:.2f} x",
        ],
    )


def scaling(on_file: bool) -> Case:
    def run(context: Context) -> Measured:
        """The small collection is filled ten times, in turns with the large one."""

        def start() -> nf.Collection:
            path = context.new_path() if on_file else None
            return nf.Collection(path, device=context.device_or_cpu)

        large, small, large_seconds, small_seconds = start(), start(), 0.0, 0.0
        for batch in make_batches(context, 10**6):
            small = start() if len(small) >= 10**5 else small
            large_seconds += _seconds_to_upsert(large, batch)
            small_seconds += _seconds_to_upsert(small, batch) / 10
        memory, numbers = _memory(large) / _memory(small), count()
        calls = [
            lambda: large.upsert([next(numbers)], batch.vectors[:1], batch.metadata[:1]),
            lambda: small.upsert([next(numbers)], batch.vectors[:1], batch.metadata[:1]),
        ]
        one, other = context.host_timer.time_alternately(calls, context.queries(500))
        return Measured(
            Timing(large_seconds),
            comparisons=[Comparison("100k records", Timing(small_seconds), max_time=12)],
            bounds=[
                Bound("memory over that of 100k", memory, 12),
                Bound(
                    "time of one small write over that at 100k", one.seconds / other.seconds, 1.2
                ),
            ],
            notes=[f"one small write takes {one.seconds * 1e6:.1f} us"],
        )

    return Case(f"filling 1Mx{DIM} {'on a file' if on_file else 'in memory'}", run)


WRITES = Group(
    "writes",
    "collections of f32 records with metadata",
    [
        Case(f"upserts 1Mx{DIM} in memory", upserts_in_memory),
        Case(f"upserts 300kx{DIM} on a file", upserts_on_file),
        *map(durable_write, (200_000, 2_000_000)),
        *map(bulk_upserts, (200_000, 2_000_000)),
        *map(setting_a_key, SIZES),
        Case(f"opening 1Mx{DIM} with a graph", opening),
        Case("replacing Photo-SIFT 40k five times", churn),
        scaling(on_file=False),
        scaling(on_file=True),
    ],
)

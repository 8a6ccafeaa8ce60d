"""Exact search on the CPU. Every contestant has the same number of threads."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from bench import peers
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import FASHION_MNIST, PHOTO_SIFT
from bench.limits import cpu_read
from bench.results import Measured
from bench.timing import Call, Timer, Timing
from bench.workload import QUERY_SEED, ROW_SEED, Shape, Workload

PATIENCE = 2.5
"""Times on a CPU vary more than a GPU's, so they get this multiple of the usual budget."""


def _unit_rows(count: int, dim: int, seed: int) -> NDArray[np.float32]:
    rows = np.random.default_rng(seed).standard_normal((count, dim), dtype=np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def _workload(rows: NDArray[np.float32], shape: Shape, metric: str) -> Workload:
    stored = rows.astype(np.float16) if shape.storage == "f16" else rows
    return Workload(stored, "cpu", metric, **shape.options)


def _compare_with_read(
    context: Context, measured: Measured, search: Call, size: int, min_speed: float
) -> None:
    """Times `search` again, in turns with plain reads of `size` bytes."""

    def time_search(timer: Timer) -> Timing:
        return timer.time(search)

    def best_read() -> Timing:
        ways = cpu_read.ways_to_read(size, context.settings.threads)
        # The reads share their bytes, so each warms the cache for the next. A large cache takes
        # many passes to fill, so the search gets as many turns, and only its last one counts.
        timer = context.host_timer.scaled(PATIENCE)
        timings = timer.time_in_turns([time_search] * len(ways) + ways)
        measured.timing, *reads = timings[len(ways) - 1 :]
        return min(reads, key=lambda read: read.seconds)

    measured.compare("a plain read", best_read, min_speed=min_speed)


def against_read(shape: Shape, min_speed: float) -> Case:
    def run(context: Context) -> Measured:
        count, timer = context.rows(shape.rows), context.host_timer.scaled(PATIENCE)
        rows = context.keep((count, shape.dim), lambda: _unit_rows(count, shape.dim, ROW_SEED))
        workload = _workload(rows, shape, "cosine")
        queries = _unit_rows(shape.queries, shape.dim, QUERY_SEED)
        measured = workload.measure(queries, shape.k, timer, context.settings.profile)
        search = partial(workload.corpus.search, queries, shape.k)
        _compare_with_read(context, measured, search, workload.rows.nbytes, min_speed)
        return measured

    return Case(f"CPU {shape}", run)


def on_photo_sift(shape: Shape, min_speed: float) -> Case:
    """A different query in each call, against a plain read of the rows."""

    def run(context: Context) -> Measured:
        rows, queries = PHOTO_SIFT.load(context)
        workload = _workload(rows, shape, PHOTO_SIFT.metric)
        search, size = workload.single_searches(queries, shape.k), workload.rows.nbytes
        measured = Measured(context.host_timer.time(search), size)
        if context.settings.profile:
            workload.add_profile(measured, queries[:1], shape.k)
        _compare_with_read(context, measured, search, size, min_speed)
        return measured

    return Case(f"CPU Photo-SIFT {shape}", run)


def against_faiss(query_count: int, k: int, min_speed: float) -> Case:
    def run(context: Context) -> Measured:
        settings, timer = context.settings, context.host_timer.scaled(PATIENCE)
        rows, queries = FASHION_MNIST.load(context)
        queries = queries[:query_count]
        measured = Workload(rows, "cpu", "euclidean").measure(queries, k, timer, settings.profile)
        peer = partial(peers.time_faiss_flat, rows, queries, k, settings.threads, timer)
        measured.compare("FAISS flat", peer, min_speed=min_speed)
        return measured

    return Case(f"CPU Fashion-MNIST f32 q={query_count} k={k}", run)


CPU = Group(
    "cpu",
    "exact search on the CPU",
    [
        against_read(Shape(10**6, 128, storage="f32"), min_speed=0.8),
        against_read(Shape(10**6, 128, storage="f16"), min_speed=0.8),
        against_read(Shape(10**6, 128, storage="f32", sketch=False), min_speed=0.8),
        against_read(Shape(10**6, 128, storage="f16", sketch=False), min_speed=0.8),
        on_photo_sift(Shape(10**6, 128, storage="f32"), min_speed=3.5),
        on_photo_sift(Shape(10**6, 128, storage="f16"), min_speed=2),
        on_photo_sift(Shape(10**6, 128, storage="f32", sketch=False), min_speed=0.8),
        on_photo_sift(Shape(10**6, 128, storage="f16", sketch=False), min_speed=0.8),
        against_faiss(query_count=1000, k=10, min_speed=1),
    ],
)

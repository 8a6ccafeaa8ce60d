"""Exact search on the CPU. Every contestant has the same number of threads."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from bench import peers
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import FASHION_MNIST
from bench.limits import cpu_read
from bench.results import Measured
from bench.timing import Timer, Timing
from bench.workload import QUERY_SEED, ROW_SEED, Shape, Workload

PATIENCE = 2.5
"""Times on a CPU vary more than a GPU's, so they get this multiple of the usual budget."""


def _unit_rows(count: int, dim: int, seed: int) -> NDArray[np.float32]:
    rows = np.random.default_rng(seed).standard_normal((count, dim), dtype=np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def against_read(shape: Shape, min_speed: float) -> Case:
    def run(context: Context) -> Measured:
        settings, timer = context.settings, context.host_timer.scaled(PATIENCE)
        count = context.rows(shape.rows)
        rows = context.keep((count, shape.dim), lambda: _unit_rows(count, shape.dim, ROW_SEED))
        workload = Workload(rows.astype(np.float16) if shape.storage == "f16" else rows, "cpu")
        queries = _unit_rows(shape.queries, shape.dim, QUERY_SEED)
        measured = workload.measure(queries, shape.k, timer, settings.profile)

        def search(timer: Timer) -> Timing:
            return timer.time(lambda: workload.corpus.search(queries, shape.k))

        def best_read() -> Timing:
            ways = cpu_read.ways_to_read(workload.rows.nbytes, settings.threads)
            # The reads share their bytes, so each warms the cache for the next. A large cache takes
            # many passes to fill, so the search gets as many turns, and only its last one counts.
            timings = timer.time_in_turns([search] * len(ways) + ways)
            measured.timing, *reads = timings[len(ways) - 1 :]
            return min(reads, key=lambda read: read.seconds)

        measured.compare("a plain read", best_read, min_speed=min_speed)
        return measured

    return Case(f"CPU {shape}", run)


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
        against_faiss(query_count=1000, k=10, min_speed=1),
    ],
)

"""Exact search of packed bits under the Hamming metric."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench import peers
from bench.arrays import to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Measured
from bench.workload import QUERY_SEED, ROW_SEED, short_count

BITS = 256
K = 10
CHECKED_QUERIES = 2
ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], dtype=np.uint8)


def _random_bits(count: int, seed: int) -> NDArray[np.uint8]:
    return np.random.default_rng(seed).integers(256, size=(count, BITS // 8), dtype=np.uint8)


def _data(context: Context, rows: int, queries: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    return (
        context.keep(("bits", rows), lambda: _random_bits(context.rows(rows), ROW_SEED)),
        _random_bits(context.queries(queries), QUERY_SEED),
    )


def _check(found: nf.Neighbors, rows: NDArray[np.uint8], queries: NDArray[np.uint8]) -> None:
    listed, scores = to_numpy(found.rows), to_numpy(found.scores)
    for number, query in enumerate(queries[:CHECKED_QUERIES]):
        distances = ONES_IN_BYTE[rows ^ query].sum(axis=1, dtype=np.uint16)
        best = np.argsort(distances, kind="stable")[:K]
        expect((listed[number] == best).all(), f"query {number}: these are not the nearest rows")
        expect((scores[number] == distances[best]).all(), f"query {number}: a distance is wrong")


def _name(rows: int, queries: int) -> str:
    return f"{short_count(rows)} x {BITS} bits q={queries} k={K}"


def on_cpu(row_count: int, query_count: int) -> Case:
    def run(context: Context) -> Measured:
        rows, queries = _data(context, row_count, query_count)
        corpus = nf.Corpus(rows, metric="hamming", device="cpu")
        _check(corpus.search(queries, K), rows, queries)
        timer, threads = context.host_timer, context.settings.threads
        measured = Measured(timer.time(lambda: corpus.search(queries, K)), rows.nbytes)
        peer = partial(peers.time_faiss_binary, rows, queries, K, threads, timer)
        measured.compare("FAISS IndexBinaryFlat", peer, min_speed=1)
        return measured

    return Case(f"CPU {_name(row_count, query_count)}", run)


def on_gpu(row_count: int, query_count: int) -> Case:
    def run(context: Context) -> Measured:
        accelerator, timer = context.accelerator, context.device_timer
        on_host = _data(context, row_count, query_count)
        rows, queries = (accelerator.torch.asarray(one, device=accelerator.name) for one in on_host)
        corpus = nf.Corpus(rows, metric="hamming", device=accelerator.name)
        _check(corpus.search(queries, K), *on_host)
        measured = Measured(timer.time(lambda: corpus.search(queries, K)), rows.nbytes)
        read = partial(accelerator.time_plain_read, rows, timer)
        measured.compare("a plain read", read, min_speed=None)
        return measured

    return Case(_name(row_count, query_count), run)


HAMMING = Group(
    "hamming",
    "exact search of packed bits",
    [
        on_cpu(10**6, 1),
        on_cpu(10**6, 1000),
        on_gpu(10**6, 1000),
        on_gpu(32 * 10**6, 1),
    ],
)

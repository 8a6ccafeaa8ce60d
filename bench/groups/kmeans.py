"""k-means of real descriptors, against FAISS on the CPU and cuVS on a GPU."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench import datasets, peers
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Bound, Measured
from bench.timing import Timing, time_once

ITERATIONS = 20
LEAST_ROWS_PER_CLUSTER = 50
ROWS_PER_CHUNK = 2**14

Rows = NDArray[np.float32]


def _inertia(rows: Rows, centroids: Rows, labels: NDArray[np.int64]) -> float:
    chunks = (slice(first, first + ROWS_PER_CHUNK) for first in range(0, len(rows), ROWS_PER_CHUNK))
    return sum(
        float(np.square(rows[part] - centroids[labels[part]], dtype=np.float64).sum())
        for part in chunks
    )


def _check(found: nf.Clusters, rows: Rows) -> None:
    centroids, labels = to_numpy(found.centroids), to_numpy(found.labels)
    expect(len(np.unique(labels)) == len(centroids), "a cluster is empty")
    error = abs(found.inertia / _inertia(rows, centroids, labels) - 1)
    expect(error < 1e-5, "the inertia is not that of the labels")


def _compare(
    measured: Measured,
    inertia: float,
    rows: Rows,
    name: str,
    peer: Callable[[], tuple[Array, Timing]],
) -> None:
    def time() -> Timing:
        centroids, timing = peer()
        labels = nf.Corpus(centroids, metric="euclidean").search(rows, 1).rows[:, 0]
        ratio = inertia / _inertia(rows, centroids, labels)
        measured.bounds.append(Bound(f"inertia against {name}'s", ratio, at_most=1.01))
        return timing

    measured.compare(name, time, min_speed=1)


def on_cpu(data: datasets.Dataset, clusters: int) -> Case:
    def run(context: Context) -> Measured:
        rows, threads = data.load(context)[0], context.settings.threads
        k = min(clusters, len(rows) // LEAST_ROWS_PER_CLUSTER)
        found, timing = time_once(lambda: nf.kmeans(rows, k, iterations=ITERATIONS, device="cpu"))
        _check(found, rows)
        measured = Measured(timing)
        peer = partial(peers.faiss_kmeans, rows, k, ITERATIONS, threads)
        _compare(measured, found.inertia, rows, "FAISS", peer)
        return measured

    return Case(f"CPU {data} k={clusters}", run)


def on_gpu(data: datasets.Dataset, clusters: int) -> Case:
    def run(context: Context) -> Measured:
        device, timer = context.accelerator.name, context.device_timer
        on_host, rows = data.load(context)[0], data.load_on_device(context)[0]
        k = min(clusters, len(rows) // LEAST_ROWS_PER_CLUSTER)
        cluster = partial(nf.kmeans, rows, k, iterations=ITERATIONS, device=device)
        found = cluster()
        _check(found, on_host)
        measured = Measured(timer.time(cluster))
        peer = partial(peers.cuvs_kmeans, rows, k, ITERATIONS, timer)
        _compare(measured, found.inertia, on_host, "cuVS", peer)
        return measured

    return Case(f"GPU {data} k={clusters}", run)


KMEANS = Group(
    "kmeans",
    f"k-means, {ITERATIONS} iterations",
    [
        on_cpu(replace(datasets.PHOTO_SIFT, rows=10**5), 1024),
        on_cpu(datasets.PHOTO_SIFT, 4096),
        on_gpu(datasets.PHOTO_SIFT, 4096),
    ],
)

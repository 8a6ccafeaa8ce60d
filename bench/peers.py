"""What a user would run instead of nearfield, given every advantage.

Their inputs are converted and their indexes built beforehand. Only a graph's results are checked:
PyTorch's f16 scores are not exact.
"""

import os
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.arrays import Array, require, to_numpy
from bench.machine import cpu_flags
from bench.timing import Timer, Timing, time_once

SCORES_PER_CHUNK = 2**31
TILE = 256
"""Chunks of rows are a multiple of this, as cuBLAS is slower when the scores are unaligned."""
CUVS_POOL_BYTES = 2**31


def time_pytorch(rows: Array, queries: Array, k: int, timer: Timer) -> Timing:
    """Times an f16 GEMM and topk. A score matrix that is too large is chunked, the faster way."""
    rows, queries = rows.half(), queries.half()
    if len(rows) * len(queries) <= SCORES_PER_CHUNK:
        return timer.time(lambda: (queries @ rows.T).topk(k))
    ways = (_search_by_query_chunks, _search_by_row_chunks)
    return timer.time_best([partial(way, rows, queries, k) for way in ways])


def _faiss(threads: int) -> Any:
    # The OpenBLAS in FAISS's wheels falls back to SSE on processors that are newer than itself.
    flags = cpu_flags()
    if "avx2" in flags:
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if "avx512vl" in flags else "Haswell")
    faiss = require("faiss")
    faiss.omp_set_num_threads(threads)
    return faiss


def time_faiss_flat(rows: Array, queries: Array, k: int, threads: int, timer: Timer) -> Timing:
    """FAISS's exact Euclidean index on the CPU."""
    index = _faiss(threads).IndexFlatL2(rows.shape[1])
    index.add(rows)
    return timer.time(lambda: index.search(queries, k))


def time_faiss_binary(rows: Array, queries: Array, k: int, threads: int, timer: Timer) -> Timing:
    """FAISS's exact Hamming index on the CPU, with the quicker of its two ways to select."""
    index = _faiss(threads).IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)

    def search(use_heap: bool) -> object:
        index.use_heap = use_heap
        return index.search(queries, k)

    return timer.time_best([partial(search, use_heap) for use_heap in (True, False)])


def faiss_pq(rows: Array, subspaces: int, threads: int) -> Array:
    """The rows after a round trip through FAISS's product quantizer, at a byte for each subspace.

    FAISS's search ranks exactly by these, so an exact search of them has its recall.
    """
    quantizer = _faiss(threads).ProductQuantizer(rows.shape[1], subspaces, 8)
    quantizer.train(rows)
    return quantizer.decode(quantizer.compute_codes(rows))


def faiss_kmeans(rows: Array, k: int, iterations: int, threads: int) -> tuple[Array, Timing]:
    """FAISS's centroids, and their time on the CPU. It is not asked to label the rows."""
    kmeans = _faiss(threads).Kmeans(rows.shape[1], k, niter=iterations)
    _, timing = time_once(lambda: kmeans.train(rows))
    return kmeans.centroids, timing


def cuvs_kmeans(rows: Array, k: int, iterations: int, timer: Timer) -> tuple[Array, Timing]:
    """cuVS's centroids, and their time with its quickest seeding. It labels no rows either."""
    kmeans, resources = require("cuvs.cluster.kmeans"), _cuvs_resources()
    settings = kmeans.KMeansParams(n_clusters=k, max_iter=iterations, init_method="Random")
    centroids = rows.new_empty(k, rows.shape[1])
    timing = timer.time(lambda: kmeans.fit(settings, rows, centroids, resources=resources))
    return to_numpy(centroids), timing


class Hnswlib:
    """hnswlib's graph with M 16 and ef_construction 200, built in steps by `build_until`."""

    def __init__(self, rows: Array, metric: str, k: int, threads: int) -> None:
        space = {"euclidean": "l2", "cosine": "cosine"}[metric]
        self._index = require("hnswlib").Index(space, rows.shape[1])
        self._index.init_index(len(rows), M=16, ef_construction=200)
        self._index.set_num_threads(threads)
        self._rows, self._k = rows, k
        self.build_seconds = 0.0

    def build_until(self, count: int) -> None:
        rows = self._rows[self._index.get_current_count() : count]
        if len(rows):
            self.build_seconds += time_once(lambda: self._index.add_items(rows))[1].seconds

    def search(self, queries: Array, ef: int) -> Array:
        self._index.set_ef(ef)
        return self._index.knn_query(queries, self._k)[0]


class Cagra:
    """cuVS's Euclidean graph, built by NN-descent, with buffers for the results of `queries`.

    The rows and the queries are on the GPU, and have the same type.
    """

    def __init__(self, rows: Array, queries: Array, k: int, degree: int) -> None:
        self._cagra, self._resources = require("cuvs.neighbors.cagra"), _cuvs_resources()
        self._queries, self._k = queries, k
        empty = require("pylibraft.common").device_ndarray.empty
        self._neighbors = empty((len(queries), k), dtype=np.uint32)
        self._distances = empty((len(queries), k), dtype=np.float32)
        parameters = self._cagra.IndexParams(
            metric="sqeuclidean",
            graph_degree=degree,
            intermediate_graph_degree=2 * degree,
            build_algo="nn_descent",
        )

        def build() -> Any:
            index = self._cagra.build(parameters, rows, resources=self._resources)
            self._resources.sync()
            return index

        self._index, timing = time_once(build)
        self.build_seconds = timing.seconds

    def search(self, search_width: int, itopk_size: int, max_iterations: int) -> None:
        """Leaves the results on the GPU."""
        parameters = self._cagra.SearchParams(
            search_width=search_width, itopk_size=itopk_size, max_iterations=max_iterations
        )
        self._cagra.search(
            parameters,
            self._index,
            self._queries,
            self._k,
            neighbors=self._neighbors,
            distances=self._distances,
            resources=self._resources,
        )
        self._resources.sync()

    def found(self) -> NDArray[np.int64]:
        """Returns the row numbers that the last search found."""
        return np.asarray(self._neighbors.copy_to_host(), dtype=np.int64)


@cache
def _cuvs_resources() -> Any:
    """One handle and a memory pool, as cuVS advises, so that searches reuse their workspace."""
    memory = require("rmm.mr")
    pool = memory.CudaAsyncMemoryResource(release_threshold=CUVS_POOL_BYTES)
    memory.set_current_device_resource(pool)
    return require("cuvs.common").Resources()


def _search_by_query_chunks(rows: Array, queries: Array, k: int) -> tuple[Array, Array]:
    torch = require("torch")
    found = [(chunk @ rows.T).topk(k) for chunk in queries.split(SCORES_PER_CHUNK // len(rows))]
    return torch.cat([best.values for best in found]), torch.cat([best.indices for best in found])


def _search_by_row_chunks(rows: Array, queries: Array, k: int) -> tuple[Array, Array]:
    torch = require("torch")
    step = SCORES_PER_CHUNK // len(queries) // TILE * TILE
    scores, numbers = [], []
    for first in range(0, len(rows), step):
        chunk = rows[first : first + step]
        best = (queries @ chunk.T).topk(min(k, len(chunk)), sorted=False)
        scores.append(best.values)
        numbers.append(best.indices + first)
    best = torch.cat(scores, dim=1).topk(k)
    return best.values, torch.cat(numbers, dim=1).gather(1, best.indices)

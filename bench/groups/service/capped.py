"""Searching 1-bit rows in a process that has no room for their originals."""

import os
import resource
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.context import Context
from bench.groups.service.files import Shape, built_file, ground_truth, make_queries
from bench.groups.writes import read_through
from bench.reader_process import ReaderProcess
from bench.results import Bound, Comparison, Measured
from bench.table import duration
from bench.timing import Timing

ORIGINALS_OVER_CAP = 4
QUICK_CAP = 256 * 2**20


def search(context: Context, shape: Shape) -> Measured:
    """Leaves `mmap` and `ef` at their defaults. The time is a search's.

    The cap is RLIMIT_DATA, which bounds the process's private memory, and not the page cache.
    """
    originals = shape.records * shape.dim * np.dtype(np.float32).itemsize
    cap = QUICK_CAP if context.settings.quick else originals // ORIGINALS_OVER_CAP
    queries, threads = make_queries(context, shape, 100), context.settings.threads
    path = built_file(context, shape)
    _drop_from_page_cache(path)
    with ReaderProcess(threads) as reader:
        resource.prlimit(reader.pid, resource.RLIMIT_DATA, (cap, cap))
        opening, ours, found = _open_and_search(reader, path, queries)
        private = reader.memory("Anonymous")
    read_through(path)
    with ReaderProcess(threads) as reader:
        free_opening, free, _ = _open_and_search(reader, path, queries)
    return Measured(
        ours,
        comparisons=[Comparison("no cap, from the cache", free)],
        bounds=[
            Bound("recall", ground_truth(context, shape, queries).recall(found), at_least=0.95)
        ],
        notes=[
            f"the cap is {cap / 1e6:,.0f} MB, and anonymous memory takes {private / 1e6:,.0f} MB",
            f"opening takes {duration(opening)}, against {duration(free_opening)}",
        ],
    )


def _open_and_search(
    reader: ReaderProcess, path: Path, queries: NDArray[np.float32]
) -> tuple[float, Timing, NDArray[np.int64]]:
    reader.wait_until_ready()
    opening = reader.open(path)
    ids, timing = reader.search(queries)
    return opening, timing, np.array(ids, dtype=np.int64)


def _drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

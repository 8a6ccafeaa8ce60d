"""A plain read of host memory: in each way that cpu_read.cc has, on huge pages."""

import ctypes
import mmap
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.results import UnavailableError, WrongResultError
from bench.timing import Timer, Timing

HUGE_PAGE = 2**21
GRANULE = 256
"""A cache line for each of four streams."""
SMALL_CHUNK = 10**6 // GRANULE * GRANULE
"""Not a power of two, at which the streams would compete for the same cache sets."""
STREAMS = (1, 4)
PREFETCH_DISTANCES = (0, 2048)


def ways_to_read(size: int, threads: int) -> list[Callable[[Timer], Timing]]:
    """Functions that each time one way for `threads` threads to read `size` bytes."""
    library = _library()
    words = _on_huge_pages(size // GRANULE * GRANULE)
    expected = int(words.sum())
    even_share = -(-words.nbytes // (threads * GRANULE)) * GRANULE

    def time_way(way: tuple[int, int, int], timer: Timer) -> Timing:
        pool = library.start_pool(threads)  # Its threads spin, so stop it after this turn.
        try:
            read = partial(library.sum_words, pool, words.ctypes.data, words.nbytes, *way)
            if read() != expected:
                raise WrongResultError("the plain read did not read every byte once")
            return timer.time(read)
        finally:
            library.stop_pool(pool)

    ways = product((even_share, SMALL_CHUNK), STREAMS, PREFETCH_DISTANCES)
    return [partial(time_way, way) for way in ways]


def _on_huge_pages(size: int) -> NDArray[np.uint64]:
    memory = mmap.mmap(-1, size + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        memory.madvise(mmap.MADV_HUGEPAGE)
    unaligned = np.frombuffer(memory, dtype=np.uint8)
    start = -unaligned.ctypes.data % HUGE_PAGE
    words = unaligned[start : start + size].view(np.uint64)
    words[:] = np.random.default_rng(0).bit_generator.random_raw(len(words))
    return words


@cache
def _library() -> ctypes.CDLL:
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if compiler is None:
        raise UnavailableError("no C++ compiler for the plain read")
    source = Path(__file__).with_suffix(".cc")
    flags = ["-std=c++20", "-O3", "-march=native", "-shared", "-fPIC", "-pthread"]
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "cpu_read.so"
        subprocess.run([compiler, *flags, source, "-o", binary], check=True)
        library = ctypes.CDLL(str(binary))
    library.start_pool.argtypes = [ctypes.c_size_t]
    library.start_pool.restype = ctypes.c_void_p
    library.stop_pool.argtypes = [ctypes.c_void_p]
    library.stop_pool.restype = None
    library.sum_words.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_size_t] * 4
    library.sum_words.restype = ctypes.c_uint64
    return library

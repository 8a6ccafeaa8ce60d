"""How long writes and searches wait while another thread compacts the collection.

A write's sync cannot be timed from Python. So on a disk, the worst write is set against the worst
bare append and sync of the same seconds. In /dev/shm syncs are free, and none need be subtracted.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from time import perf_counter, sleep

import numpy as np

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import Shape, Source, built_file, make_queries, open_copy
from bench.groups.service.load import Load, running, seconds, upserts
from bench.groups.writes import append_and_sync, bytes_of
from bench.machine import usable_cores
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured, UnavailableError
from bench.table import duration
from bench.timing import Timing

COMPACTIONS = 3
WRITES_PER_SECOND = 100
SEARCHES_PER_SECOND = 500
MOST_SECONDS_OUTSIDE_SYNC = 0.020
SHARED_MEMORY = Path("/dev/shm")


def on_disk(context: Context, shape: Shape) -> Measured:
    data = bytes_of(Source(shape).replacements(1))
    with open_copy(context, shape) as (collection, path), path.with_name("bare").open("wb") as file:
        bare = Load(lambda: partial(append_and_sync, file, data), WRITES_PER_SECOND)
        measured = _write_through_compactions(context, shape, collection, bare)
    limit = Timing(max(bare.times) + MOST_SECONDS_OUTSIDE_SYNC)
    measured.comparisons.append(Comparison("the worst bare sync and 20 ms", limit, max_time=1))
    measured.notes.append(f"bare appends and syncs: {_spread(bare.times)}")
    return measured


def with_free_syncs(context: Context, shape: Shape) -> Measured:
    room = 3 * built_file(context, shape).stat().st_size
    if not SHARED_MEMORY.is_dir() or shutil.disk_usage(SHARED_MEMORY).free < room:
        raise UnavailableError(f"{SHARED_MEMORY} does not have {room / 1e6:,.0f} MB free")
    with open_copy(context, shape, SHARED_MEMORY) as (collection, _):
        measured = _write_through_compactions(context, shape, collection)
    measured.comparisons.append(Comparison("20 ms", Timing(MOST_SECONDS_OUTSIDE_SYNC), max_time=1))
    return measured


def _write_through_compactions(
    context: Context, shape: Shape, collection: nf.Collection, *other_loads: Load
) -> Measured:
    """Reports the worst write as the time, and the searches' p99 against that of idle ones."""
    queries = cycle(make_queries(context, shape, 1_000))
    idle, busy = (
        Load(lambda: partial(collection.search, next(queries)), SEARCHES_PER_SECOND)
        for _ in range(2)
    )
    writes = upserts(collection, Source(shape), per_second=WRITES_PER_SECOND)
    compactions = []
    with _one_core_left_free(context):
        context.host_timer.time(lambda: collection.search(next(queries)))  # Warms up.
        with running(idle):
            sleep(seconds(context, 3))
        with running(writes, busy, *other_loads):
            for _ in range(COMPACTIONS):
                sleep(seconds(context, 1))
                start = perf_counter()
                collection.compact()
                compactions.append((start, perf_counter()))
            sleep(seconds(context, 0.2))
    expect(len(collection) == shape.records, "the number of records has changed")

    during = [
        time
        for start, time in zip(busy.starts, busy.times, strict=True)
        if any(first < start + time and start < last for first, last in compactions)
    ]
    return Measured(
        Timing(max(writes.times)),
        bounds=[Bound("searches' p99 over idle", _p99(busy.times) / _p99(idle.times), 2)],
        notes=[
            f"writes: {_spread(writes.times)}",
            f"idle searches: {_spread(idle.times)}",
            f"searches beside the writes: {_spread(busy.times)}",
            f"those during a compaction: {_spread(during)}",
            "compactions: " + ", ".join(duration(last - first) for first, last in compactions),
        ],
    )


@contextmanager
def _one_core_left_free(context: Context) -> Iterator[None]:
    nf.configure(threads=max(1, min(context.settings.threads, usable_cores() - 1)))
    try:
        yield
    finally:
        nf.configure(threads=context.settings.threads)


def _p99(times: list[float]) -> float:
    return float(np.quantile(times, 0.99))


def _spread(times: list[float]) -> str:
    if not times:
        return "none"
    median, p99, worst = map(duration, np.quantile(times, [0.5, 0.99, 1]))
    return f"{len(times):,}, median {median}, p99 {p99}, worst {worst}"

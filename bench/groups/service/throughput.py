"""Writers that go as fast as the collection lets them."""

from functools import partial
from itertools import cycle
from time import perf_counter, sleep

import numpy as np

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import WRITE_SEED, Shape, Source, open_copy
from bench.groups.service.load import Load, running, seconds, upserts
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured
from bench.table import duration
from bench.timing import Timing, time_once

FLOOD_SECONDS = 120
FLOOD_BATCH = 1_000
SAMPLES_PER_SECOND = 20
PERIODS = 4
THREADS = 16
TURNS = 5


def flood(context: Context, shape: Shape) -> Measured:
    """One thread replaces single records, and another batches. The time is the worst write's.

    A backlog counts as bounded if it never outgrows the live records.
    """
    samples: list[nf.CollectionInfo] = []
    with open_copy(context, shape) as (collection, _):
        fresh_bytes = collection.info().file_bytes
        singles = upserts(collection, Source(shape))
        batches = upserts(collection, Source(shape, WRITE_SEED + 1), FLOOD_BATCH)
        watcher = Load(lambda: lambda: samples.append(collection.info()), SAMPLES_PER_SECOND)
        length = seconds(context, FLOOD_SECONDS)
        with running(singles, batches, watcher):
            sleep(length)
        _, settling = time_once(collection.settle)
        expect(len(collection) == shape.records, "the number of records has changed")

    backlogs = {
        "unlinked rows over records": [one.unlinked / shape.records for one in samples],
        "deleted rows over records": [one.deleted / shape.records for one in samples],
        "file's growth over a fresh file": [one.file_bytes / fresh_bytes - 1 for one in samples],
    }
    return Measured(
        Timing(max(singles.times + batches.times)),
        comparisons=[Comparison("a second", Timing(1), max_time=1)],
        bounds=[Bound(f"most {name}", max(values), 1) for name, values in backlogs.items()],
        details={"backlogs": backlogs},
        notes=[
            *(f"{name}, most in each quarter: {_peaks(one)}" for name, one in backlogs.items()),
            *(
                f"writes of {size:,}: {len(load.times) * size / length:,.0f} records a second, "
                f"worst {duration(max(load.times))}"
                for size, load in ((1, singles), (FLOOD_BATCH, batches))
            ),
            f"settling afterwards takes {duration(settling.seconds)}",
        ],
    )


def _peaks(values: list[float]) -> str:
    parts = np.array_split(values, min(PERIODS, len(values)))
    return ", ".join(f"{part.max():.3f}" for part in parts)


def many_threads(context: Context, shape: Shape) -> Measured:
    """Durable writes of one record, by 16 threads and by one in turns. The time is per write."""
    supply = THREADS * context.queries(1_000)
    with open_copy(context, shape) as (collection, _):
        # Made beforehand, so that the threads hold the interpreter's lock as little as they can.
        source = Source(shape)
        calls = [partial(collection.upsert, *source.replacements(1)) for _ in range(supply)]

        def seconds_per_write(threads: int) -> float:
            loads = [Load(cycle(calls[first::threads]).__next__) for first in range(threads)]
            collection.settle()
            start = perf_counter()
            with running(*loads):
                sleep(seconds(context, 0.4))
            return (perf_counter() - start) / sum(len(load.times) for load in loads)

        turns = [(seconds_per_write(THREADS), seconds_per_write(1)) for _ in range(TURNS)]
    many, one = map(Timing.of, zip(*turns, strict=True))
    return Measured(
        many,
        comparisons=[Comparison("one thread", one, min_speed=5)],
        notes=[f"{1 / many.seconds:,.0f} writes a second, against {1 / one.seconds:,.0f}"],
    )

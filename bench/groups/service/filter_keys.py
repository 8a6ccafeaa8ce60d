"""Searches whose filters name many different keys in turn, the worst order for an LRU cache."""

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import Shape, make_queries, stored_rows
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.table import duration
from bench.timing import Call, Timing

FEW_KEYS, MORE_KEYS = 250, 260
MOST_KEYS = 1_100
"""More than a collection keeps columns for."""


def take_turns(context: Context, shape: Shape) -> Measured:
    """Each number of keys has its own collection, and so its own cache. The time is a search's."""
    rows, (query,) = stored_rows(context, shape), make_queries(context, shape, 1)

    def cycle_through(keys: int) -> Call:
        metadata = [{f"key{number % keys}": True} for number in range(shape.records)]
        collection = nf.Collection(device=context.device_or_cpu)
        collection.add(range(shape.records), rows, metadata)
        filters = [{f"key{number}": True} for number in range(keys)]
        expect(collection.search(query, where=filters[1])[0].metadata == metadata[1], "a wrong hit")
        return lambda: [collection.search(query, where=where) for where in filters]

    counts = (FEW_KEYS, MORE_KEYS, MOST_KEYS)
    cycles = [cycle_through(keys) for keys in counts]
    context.host_timer.time_alternately(cycles, rounds=1)  # Builds the columns.
    timings = context.host_timer.time_alternately(cycles, 1 if context.settings.quick else 7)
    few, more, most = (one.seconds / keys for one, keys in zip(timings, counts, strict=True))
    return Measured(
        Timing(more),
        comparisons=[Comparison(f"{FEW_KEYS} keys", Timing(few), max_time=1.5)],
        notes=[f"with {MOST_KEYS:,} keys: {duration(most)}"],
    )

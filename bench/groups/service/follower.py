"""What a commit costs a read-only collection that follows the writer."""

from functools import partial

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import Shape, Source, make_batch, open_copy
from bench.groups.writes import Batch
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.table import duration
from bench.timing import Timing, time_once

RECORDS_PER_COMMIT = 1_000
COMMITS = 12


def catch_up(context: Context, shape: Shape) -> Measured:
    """Compares means, since a large graph is linked only after several commits.

    The follower's time covers its first answer, and any work that it then has in the background.
    """
    source, size = Source(shape), context.queries(RECORDS_PER_COMMIT)
    writing, following = [], []
    with (
        open_copy(context, shape) as (writer, path),
        nf.Collection(path, read_only=True, follow=True, device=context.device_or_cpu) as follower,
    ):

        def write(batch: Batch) -> None:
            writer.add(*batch)
            writer.settle()

        def follow(batch: Batch) -> None:
            follower.search(batch.vectors[0])
            follower.settle()

        follower.search(source.vectors(1))
        for first in range(shape.records, shape.records + COMMITS * size, size):
            batch = make_batch(range(first, first + size), source.vectors(size))
            writing.append(time_once(partial(write, batch))[1].seconds)
            following.append(time_once(partial(follow, batch))[1].seconds)
            expect(len(follower) == first + size, "the follower has missed a commit")
        unlinked = follower.info().unlinked, writer.info().unlinked
    return Measured(
        Timing(sum(following) / COMMITS),
        comparisons=[Comparison("the writer", Timing(sum(writing) / COMMITS), max_time=0.333)],
        notes=[
            f"at worst {duration(max(following))}, and the writer {duration(max(writing))}",
            "unlinked rows at the end: {:,}, and the writer {:,}".format(*unlinked),
        ],
    )

"""Readers that map a file with a graph and codes: how soon they answer, and what they hold."""

from contextlib import ExitStack
from functools import partial
from time import sleep

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import Shape, Source, built_file, make_queries, open_copy
from bench.groups.service.load import running, seconds, upserts
from bench.groups.writes import read_through
from bench.oracle import expect
from bench.reader_process import ReaderProcess
from bench.recall import K
from bench.results import Bound, Comparison, Measured
from bench.table import duration
from bench.timing import Call, Timing

READERS = 4
ROUNDS = 5


def first_answer(context: Context, shape: Shape) -> Measured:
    """Opens from the page cache and searches once, against a read that keeps none of the file."""
    path, (query,) = built_file(context, shape), make_queries(context, shape, 1)

    def answer(device: str, mmap: bool) -> nf.Collection:
        """Returns the collection, so that closing it is not timed."""
        collection = nf.Collection(path, read_only=True, mmap=mmap, device=device)
        expect(len(collection.search(query, K)) == K, "the search found too few records")
        return collection

    others = {"without mmap": partial(answer, "cpu", False)}
    if context.device_or_cpu != "cpu":
        others["on the GPU"] = partial(answer, context.device_or_cpu, True)
    read_through(path)
    calls: list[Call] = [
        partial(answer, "cpu", True),
        partial(read_through, path),
        *others.values(),
    ]
    ours, read, *rest = context.host_timer.time_alternately(calls, ROUNDS)
    return Measured(
        ours,
        path.stat().st_size,
        comparisons=[Comparison("a read", read, max_time=2)],
        notes=[f"{name}: {duration(one.seconds)}" for name, one in zip(others, rest, strict=True)],
    )


def shared_memory(context: Context, shape: Shape) -> Measured:
    """Four processes follow a writer and search. The time is a search's.

    Their proportional set size (PSS) counts a shared page once. That of four processes which have
    only imported nearfield is subtracted.
    """
    queries, threads = make_queries(context, shape, 500), context.settings.threads
    with ExitStack() as stack:
        writer, path = stack.enter_context(open_copy(context, shape))
        readers = [stack.enter_context(ReaderProcess(threads)) for _ in range(READERS)]
        for reader in readers:
            reader.wait_until_ready()
        idle, idle_private = _memory(readers)
        times = []
        with running(upserts(writer, Source(shape), per_second=100)):
            for reader in readers:
                reader.open(path, follow=True, mmap=True)
            for _ in range(ROUNDS):
                sleep(seconds(context, 1))
                times += [reader.search(queries)[1].seconds for reader in readers]
            total, private = _memory(readers)
            size = path.stat().st_size
    return Measured(
        Timing.of(times),
        bounds=[Bound("the readers' PSS over the file", (total - idle) / size, 1.3)],
        notes=[
            f"the file has {size / 1e6:,.1f} MB; the readers hold {(total - idle) / 1e6:,.1f} MB, "
            f"of which {(private - idle_private) / 1e6:,.1f} MB are not the file's pages"
        ],
    )


def _memory(readers: list[ReaderProcess]) -> tuple[int, int]:
    """The readers' PSS together, and their anonymous memory."""
    total, private = (sum(one.memory(name) for one in readers) for name in ("Pss", "Anonymous"))
    return total, private

"""Threads that repeat a call, and time it, while a case does something else."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import inf
from threading import Event
from time import perf_counter

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import Source
from bench.timing import Call

QUICK_SECONDS = 0.03


@dataclass
class Load:
    """Repeats a call, at most `per_second` times a second. `prepare` makes each call, untimed."""

    prepare: Callable[[], Call]
    per_second: float = inf
    starts: list[float] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def repeat_until(self, stop: Event) -> None:
        """Makes at least one call."""
        while True:
            due = perf_counter() + 1 / self.per_second
            call = self.prepare()
            start = perf_counter()
            call()
            self.times.append(perf_counter() - start)
            self.starts.append(start)
            rest = due - perf_counter()
            if stop.wait(rest) if rest > 0 else stop.is_set():
                return


def upserts(
    collection: nf.Collection, source: Source, records: int = 1, per_second: float = inf
) -> Load:
    """A load whose every call replaces `records` random records."""
    return Load(lambda: partial(collection.upsert, *source.replacements(records)), per_second)


@contextmanager
def running(*loads: Load) -> Iterator[None]:
    """Runs each load on its own thread until the block ends. Then raises what any has raised."""
    stop = Event()
    with ThreadPoolExecutor(len(loads)) as pool:
        try:
            futures = [pool.submit(load.repeat_until, stop) for load in loads]
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def seconds(context: Context, full: float) -> float:
    """How long to run a load that a case names `full` seconds for: less in a quick run."""
    return QUICK_SECONDS if context.settings.quick else full

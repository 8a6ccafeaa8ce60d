"""A collection on the CPU, beside Chroma and LanceDB. All are on a file, with a graph."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT
from bench.recall import GroundTruth
from bench.results import Measured
from bench.stores import Chroma, LanceDb, Nearfield, Store
from bench.timing import Timing, time_once

DATA = replace(PHOTO_SIFT, rows=100_000)
BATCH = 5000
YEARS = 100
QUERIES = 100
PEERS: dict[str, type[Store]] = {"Chroma": Chroma, "LanceDB": LanceDb}


class Filled:
    """A store filled with all the rows, whose years cycle through YEARS."""

    def __init__(self, context: Context, kind: type[Store]) -> None:
        self.context, self.kind, self.path = context, kind, context.new_path()
        self.rows, queries = DATA.load(context)
        self.queries = queries[:QUERIES]
        self.store = kind(self.path, is_new=True)
        _, self.ingest = time_once(self._fill)
        self.recall = 0.0

    def _fill(self) -> None:
        for first in range(0, len(self.rows), BATCH):
            vectors = self.rows[first : first + BATCH]
            numbers = range(first, first + len(vectors))
            self.store.add([str(n) for n in numbers], vectors, [n % YEARS for n in numbers])
        self.store.finish()

    def time_search(self, years: int) -> Timing:
        subset = np.flatnonzero(np.arange(len(self.rows)) % YEARS < years)
        truth = GroundTruth(self.rows[subset], self.queries, DATA.metric, place=lambda array: array)
        found = np.array(
            [self.store.search(query, years) for query in self.queries], dtype=np.int64
        )
        self.recall, turns = truth.recall(subset.searchsorted(found)), cycle(self.queries)
        return self.context.host_timer.time(lambda: self.store.search(next(turns), years))

    def time_reopening(self) -> Timing:
        """Times reopening up to the first answer, as some stores read nothing before that."""

        def reopen() -> None:
            self.store = self.kind(self.path, is_new=False)
            self.store.search(self.queries[0], YEARS // 2)

        times = []
        for _ in range(3):
            self.store.close()
            times.append(time_once(reopen)[1].seconds)
        return Timing.of(times)


def compared(name: str, time: Callable[[Filled], Timing], has_recall: bool = False) -> Case:
    def run(context: Context) -> Measured:
        notes = []

        def time_of(kind: type[Store]) -> Timing:
            filled = context.keep(kind, lambda: Filled(context, kind))
            timing = time(filled)
            if has_recall:
                notes.append(f"{kind.__name__}: recall {filled.recall:.3f}")
            return timing

        measured = Measured(time_of(Nearfield))
        for peer, kind in PEERS.items():
            measured.compare(peer, partial(time_of, kind), min_speed=None)
        measured.notes = notes
        return measured

    return Case(f"CPU {DATA} {name}", run)


STORES = Group(
    "stores",
    "embedded stores on the CPU",
    [
        compared("ingest", lambda filled: filled.ingest),
        compared("one query, 50% pass", partial(Filled.time_search, years=50), has_recall=True),
        compared("one query, 1% pass", partial(Filled.time_search, years=1), has_recall=True),
        compared("reopening", Filled.time_reopening),
    ],
)

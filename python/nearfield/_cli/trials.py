"""Measures recall and speed under a few settings, and picks one."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import nearfield as nf
from nearfield._progress import Bar
from nearfield.io._table import Array

_SECONDS_PER_TRIAL = 0.25
_EF_FACTORS = (1, 2, 4, 8, 16, 32, 64, 128)
_ENOUGH_RECALL = 0.999
_WORTH_A_LOSS = 1.15
"""How many times as fast a setting must be, to be chosen over a more exact one."""


@dataclass(frozen=True)
class Trial:
    device: str
    storage: str
    index: str
    ef: int | None
    recall: float
    queries_per_second: float
    build_seconds: float
    memory_bytes: int


class Workload:
    """Rows and queries, with the right answers from an exact search of the float32 rows."""

    def __init__(
        self, exact: nf.Corpus, rows: Sequence[Array], queries: Array, k: int, batch: int
    ) -> None:
        self._exact, self._rows, self._queries = exact, rows, queries
        self.k, self.batch = min(k, len(exact)), min(batch, len(queries))
        self._sign = -1 if exact.metric == "euclidean" else 1
        self._worst = self._sign * exact.search(queries, self.k).scores[:, -1:]

    def trials(self, device: str, storage: str, wanted: float, bar: Bar) -> Iterator[Trial]:
        """Tries a flat index, and then a graph at doubling `ef`, while that could still win."""
        start = time.perf_counter()
        flat = nf.Corpus.from_batches(
            self._rows, metric=self._exact.metric, storage=storage, device=device, progress=bar
        )
        loading = time.perf_counter() - start
        scan = self._measure(flat, None, loading)
        yield scan

        start = time.perf_counter()
        graph = flat.with_index("hnsw", progress=bar)
        building = loading + time.perf_counter() - start
        for factor in _EF_FACTORS:
            walk = self._measure(graph, factor * max(self.k, 10), building)
            yield walk
            is_enough = walk.recall >= min(max(wanted, _ENOUGH_RECALL), scan.recall)
            if is_enough or walk.queries_per_second < scan.queries_per_second:
                return

    def _measure(self, corpus: nf.Corpus, ef: int | None, build_seconds: float) -> Trial:
        search = partial(corpus.search, k=self.k, ef=ef, method="walk" if ef else "scan")
        # Compare scores, so that a row which ties with a right answer counts as found.
        found = self._exact.search(self._queries, self.k, allow=search(self._queries).rows)
        recall = float(np.mean(self._sign * found.scores >= self._worst))
        memory = corpus.memory()
        return Trial(
            corpus.device,
            corpus.storage,
            corpus.index,
            ef,
            recall,
            self.batch / self._median_seconds(search),
            build_seconds,
            memory.device + memory.host - memory.unused,
        )

    def _median_seconds(self, search: Callable[[Array], object]) -> float:
        seconds: list[float] = []
        deadline = time.perf_counter() + _SECONDS_PER_TRIAL
        while not seconds or time.perf_counter() < deadline:
            first = len(seconds) % (len(self._queries) // self.batch) * self.batch
            start = time.perf_counter()
            search(self._queries[first : first + self.batch])
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)


def choose(trials: Sequence[Trial], wanted: float) -> Trial:
    """The most exact trial among those that have the recall and nearly the best speed."""
    wanted = min(wanted, max(trial.recall for trial in trials))
    good = [trial for trial in trials if trial.recall >= wanted]
    fastest = max(trial.queries_per_second for trial in good)
    near = [trial for trial in good if trial.queries_per_second * _WORTH_A_LOSS >= fastest]
    return max(
        near, key=lambda trial: (trial.index == "flat", trial.recall, trial.queries_per_second)
    )

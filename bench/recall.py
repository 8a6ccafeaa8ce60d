"""The recall of approximate searches, against an exact one that shares no code with nearfield."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.arrays import Array, library_of, to_numpy
from bench.oracle import TOLERANCE, expect
from bench.results import Curve
from bench.timing import Timer

K = 10
SHORTLIST = 4 * K
"""The rows that float32 products pick for each query, to be scored again in float64."""
SCORES_PER_CHUNK = 2**27
EFS = (10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 256, 320, 400, 512, 640, 800)
CURVE_END = 0.995


class GroundTruth:
    def __init__(
        self, rows: Array, queries: Array, metric: str, place: Callable[[Any], Array]
    ) -> None:
        """`place` brings an array to where the scores are to be computed."""
        self._rows, self._queries = place(rows), place(queries)
        self._metric, self._place = metric, place
        shortlists = _shortlists(self._rows, self._queries, metric)
        self._kth_best = np.sort(self._scores(shortlists), axis=1)[:, -K, None]

    def recall(self, found: NDArray[Any]) -> float:
        """Recall@K of `found`, the results of the first queries. A tie counts as found."""
        expect(found.shape[1] == K, f"the results have {found.shape[1]} columns")
        expect(((found >= 0) & (found < len(self._rows))).all(), "a row number is out of range")
        expect((np.diff(np.sort(found)) != 0).all(), "a row is listed twice")
        return float(self._is_in_top_k(found).mean())

    def recall_with_gaps(self, found: NDArray[np.int64]) -> float:
        """Like `recall`, for a peer that may stop early. An invalid or repeated row is a miss."""
        found = np.sort(found)
        is_valid = (found >= 0) & (found < len(self._rows)) & (np.diff(found, prepend=-1) != 0)
        return float((is_valid & self._is_in_top_k(np.where(is_valid, found, 0))).mean())

    def _is_in_top_k(self, found: NDArray[Any]) -> NDArray[np.bool_]:
        bar = self._kth_best[: len(found)]
        return np.asarray(self._scores(found) >= bar - TOLERANCE * np.abs(bar))

    def _scores(self, listed: NDArray[Any]) -> NDArray[Any]:
        """Higher is better. Cosines are multiplied by the query's length, keeping their order."""
        library = library_of(self._rows)
        queries = library.asarray(self._queries[: len(listed)], dtype=library.float64)
        scores = []
        for column in self._place(listed.astype(np.int64)).T:
            rows = library.asarray(self._rows[column], dtype=library.float64)
            if self._metric == "euclidean":
                scores.append(-library.linalg.norm(rows - queries, axis=1))
            elif self._metric == "dot":
                scores.append((rows * queries).sum(1))
            else:
                scores.append((rows * queries).sum(1) / library.linalg.norm(rows, axis=1))
        return to_numpy(library.stack(scores, 1))


def _shortlists(rows: Array, queries: Array, metric: str) -> NDArray[Any]:
    squares = (rows * rows).sum(1)
    step, width = max(1, SCORES_PER_CHUNK // len(rows)), min(SHORTLIST, len(rows))
    lists = []
    for first in range(0, len(queries), step):
        scores = queries[first : first + step] @ rows.T
        if metric == "euclidean":
            scores -= squares / 2
        elif metric == "cosine":
            scores /= squares**0.5
        if library_of(scores) is np:
            lists.append(np.array([one.argpartition(-width)[-width:].copy() for one in scores]))
        else:
            lists.append(to_numpy(scores.topk(width).indices))
    return np.concatenate(lists)


@dataclass(eq=False)
class Contestant:
    """An index whose search takes queries and an ef, and returns K rows for each query."""

    name: str
    search: Callable[[Array, int], Array]
    queries: Array
    truth: GroundTruth

    def __post_init__(self) -> None:
        self._recalls: dict[int, float] = {}

    @staticmethod
    def walking(name: str, corpus: nf.Corpus, queries: Array, truth: GroundTruth) -> "Contestant":
        return Contestant.searching(name, corpus, queries, truth, "walk")

    @staticmethod
    def searching(
        name: str, corpus: nf.Corpus, queries: Array, truth: GroundTruth, method: str | None
    ) -> "Contestant":
        def search(batch: Array, ef: int) -> Array:
            return corpus.search(batch, K, ef=ef, method=method).rows

        return Contestant(name, search, queries, truth)

    def describe(self, ef: int, rate: float) -> str:
        return f"{self.name}: {rate:,.0f} queries a second at ef {ef}, recall {self.recall(ef):.4f}"

    def recall(self, ef: int) -> float:
        if ef not in self._recalls:
            self._recalls[ef] = self.truth.recall(to_numpy(self.search(self.queries, ef)))
        return self._recalls[ef]

    def least_ef(self, recall: float) -> int:
        low = K - 1
        for high in EFS:
            if self.recall(high) >= recall:
                break
            low = high
        expect(self.recall(high) >= recall, f"{self.name} does not reach a recall of {recall}")
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.recall(middle) >= recall else (middle, high)
        return high


def trace_curves(contestants: list[Contestant], timer: Timer) -> list[Curve]:
    """Recall against queries a second. At each ef, the contestants take turns."""
    curves = {one: Curve(one.name) for one in contestants}
    for ef in EFS:
        going = [one for one in contestants if max(curves[one].positions, default=0) < CURVE_END]
        calls = [partial(one.search, one.queries, ef) for one in going]
        recalls = [one.recall(ef) for one in going]
        timings = timer.time_alternately(calls, rounds=3)
        for one, recall, timing in zip(going, recalls, timings, strict=True):
            curves[one].positions.append(recall)
            curves[one].rates.append(len(one.queries) / timing.seconds)
    return list(curves.values())

"""Searches that ask for a recall: what they find for unseen queries, and what that costs."""

from bisect import bisect_left
from functools import partial

import nearfield as nf
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT, TEXT, TOKENS, WIDE, Dataset
from bench.oracle import check_search
from bench.results import Bound, Comparison, Measured
from bench.workload import ROW_SEED

TOLERANCE = 0.01
MAX_TIME = 1.3
WIDEST_WALK = 1024
ROUNDS = 5


def gaussian(dim: int) -> Dataset:
    def source(context: Context, queries: int, rows: int) -> Array:
        return to_numpy(context.accelerator.normal(queries + rows, dim, ROW_SEED))

    return Dataset(f"Gaussian {dim}-d", 10**6, "cosine", source)


class Searches:
    """A graph of f16 rows, its unseen queries, and their true k-th scores."""

    def __init__(self, context: Context, dataset: Dataset) -> None:
        rows, self.queries = dataset.load_on_device(context)
        rows = rows.half()
        device = context.accelerator.name
        self.corpus = nf.Corpus(
            rows, metric=dataset.metric, storage="f16", index="hnsw", device=device
        )
        self._sign = -1 if dataset.metric == "euclidean" else 1
        exact = self.corpus.search(self.queries, 100, exact=True)
        check_search(exact, rows, self.queries, 100, dataset.metric)
        self._merits = self._sign * to_numpy(exact.scores)

    def recall(self, found: nf.Neighbors) -> float:
        """A tie counts as found."""
        merits = self._sign * to_numpy(found.scores)
        return float((merits >= self._merits[:, merits.shape[1] - 1, None]).mean())

    def least_ef(self, k: int, recall: float) -> int | None:
        def recall_at(ef: int) -> float:
            return self.recall(self.corpus.search(self.queries, k, ef=ef, method="walk"))

        ef = k + bisect_left(range(k, WIDEST_WALK + 1), recall, key=recall_at)
        return ef if ef <= WIDEST_WALK else None


def against_the_best_ef(dataset: Dataset, k: int, recall: float) -> Case:
    """The planner may scan so large a batch, so the walks are also compared on their own."""

    def run(context: Context) -> Measured:
        ours = context.keep(("searches", dataset), lambda: Searches(context, dataset))
        search = partial(ours.corpus.search, ours.queries, k)
        ef = ours.least_ef(k, recall)
        calls = [
            partial(search, recall=recall),
            partial(search, ef=ef, exact=ef is None),
            *([partial(search, recall=recall, method="walk")] if ef else []),
            *([partial(search, ef=ef, method="walk")] if ef else []),
        ]
        found = [call() for call in calls]
        timings = context.device_timer.time_alternately(calls, ROUNDS)
        least = recall - TOLERANCE
        bounds = [Bound(f"recall by {found[0].plan.method}", ours.recall(found[0]), at_least=least)]
        if ef:
            ratio = timings[2].seconds / timings[3].seconds
            bounds += [
                Bound("recall of the walk", ours.recall(found[2]), at_least=least),
                Bound(f"its time against a walk at ef {ef}", ratio, at_most=MAX_TIME),
            ]
        against = f"ef {ef}" if ef else "an exact search"
        return Measured(
            timings[0],
            comparisons=[Comparison(against, timings[1], max_time=MAX_TIME)],
            bounds=bounds,
        )

    return Case(f"{dataset} k={k} recall {recall}", run)


RECALL = Group(
    "recall",
    "Searches for a recall, against the least ef that reaches it",
    [
        against_the_best_ef(dataset, k, recall)
        for dataset in (PHOTO_SIFT, TEXT, WIDE, TOKENS, gaussian(32), gaussian(128))
        for k in (10, 100)
        for recall in (0.95, 0.99)
    ],
)

"""The recall of compressed storage with default settings, as rows arrive a batch at a time."""

from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import E5, TEXT, Dataset
from bench.recall import GroundTruth, K
from bench.results import Bound, Measured

BATCHES = 76
TOPICS = 50
MIN_RECALL = 0.95


def _by_topic(rows: NDArray[np.float32]) -> NDArray[np.intp]:
    """A row's topic is the nearest of a few rows, which are shuffled and so a fair sample."""
    return np.argsort((rows @ rows[:TOPICS].T).argmax(axis=1), kind="stable")


def recall(dataset: Dataset, metric: str, order: str, kind: str) -> Case:
    """Times all the queries in one call, NumPy in and out."""

    def run(context: Context) -> Measured:
        accelerator = context.accelerator
        rows, queries = dataset.load(context)
        place = partial(accelerator.torch.asarray, device=accelerator.name)
        truth = context.keep((dataset, metric), lambda: GroundTruth(rows, queries, metric, place))
        arrival = _by_topic(rows) if order == "sorted" else np.arange(len(rows))
        corpus = nf.Corpus(rows[:0], metric=metric, storage=kind, device=accelerator.name)
        for batch in np.array_split(arrival, BATCHES):
            corpus = corpus.appended(rows[batch])
        found = corpus.search(queries, K)
        return Measured(
            context.host_timer.time(lambda: corpus.search(queries, K)),
            bounds=[Bound("recall", truth.recall(arrival[found.rows]), at_least=MIN_RECALL)],
            notes=[found.plan.reason],
        )

    return Case(f"{dataset} {metric} {order} {kind}", run)


ARRIVAL = Group(
    "arrival",
    "compressed recall with default settings, on rows that are appended in batches, k=10",
    [
        recall(*case)
        for case in product(
            (TEXT, E5), ("cosine", "dot"), ("shuffled", "sorted"), ("int8", "pq", "bit")
        )
    ],
)

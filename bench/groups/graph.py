"""Graphs on the GPU. Every search is a walk, timed with its descent through the upper layers."""

from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

import nearfield as nf
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT, TEXT, Dataset, clustered
from bench.oracle import expect
from bench.recall import Contestant, GroundTruth, trace_curves
from bench.results import Bound, Comparison, Measured
from bench.timing import Timing, time_once
from bench.workload import Storage, short_count

RECALL = 0.95
DIFFERENT_QUERIES = 1000
ONE_QUERY_SECONDS = 55e-6


def _build(context: Context, rows: Array, metric: str, storage: Storage) -> nf.Corpus:
    device = context.accelerator.name
    return nf.Corpus(rows, metric=metric, storage=storage, index="hnsw", device=device)


def truth_of(context: Context, dataset: Dataset) -> GroundTruth:
    accelerator = context.accelerator
    place = partial(accelerator.torch.asarray, device=accelerator.name)
    return context.keep(
        ("truth", dataset), lambda: GroundTruth(*dataset.load(context), dataset.metric, place)
    )


def walker(context: Context, dataset: Dataset, storage: Storage) -> Contestant:
    def make() -> Contestant:
        accelerator = context.accelerator
        place = partial(accelerator.torch.asarray, device=accelerator.name)
        rows, queries = dataset.load(context)
        truth = truth_of(context, dataset)
        corpus = _build(context, rows, dataset.metric, storage)
        return Contestant.walking(f"nearfield {storage}", corpus, place(queries), truth)

    return context.keep(("walker", dataset, storage), make)


def _goal(seconds: float | None) -> list[Comparison]:
    return [Comparison("the goal", Timing(seconds), max_time=1)] if seconds else []


def throughput(dataset: Dataset, storage: Storage, recall: float, min_rate: float | None) -> Case:
    def run(context: Context) -> Measured:
        ours = walker(context, dataset, storage)
        ef, count = ours.least_ef(recall), len(ours.queries)
        timing = context.device_timer.time(lambda: ours.search(ours.queries, ef))
        return Measured(
            timing,
            comparisons=_goal(count / min_rate if min_rate else None),
            notes=[ours.describe(ef, count / timing.seconds)],
        )

    return Case(f"{dataset} {storage} recall {recall}", run)


def round_trip(dataset: Dataset, storage: Storage, count: int, max_seconds: float | None) -> Case:
    """Times NumPy queries in and NumPy results out, with different queries in each call."""

    def run(context: Context) -> Measured:
        ours = walker(context, dataset, storage)
        queries = to_numpy(ours.queries)
        batches = np.array_split(queries, max(1, len(queries) // count))
        ef = ours.least_ef(RECALL)
        found = np.concatenate([ours.search(batch, ef) for batch in batches])
        expect(ours.truth.recall(found) >= RECALL, "small batches have a lower recall")
        turns = cycle(batches)
        [timing] = context.host_timer.time_alternately(
            [lambda: ours.search(next(turns), ef)], context.queries(DIFFERENT_QUERIES)
        )
        return Measured(timing, comparisons=_goal(max_seconds))

    return Case(f"{dataset} {storage} host to host q={count}", run)


def curves(dataset: Dataset) -> Case:
    def run(context: Context) -> Measured:
        both = [walker(context, dataset, "f16"), walker(context, dataset, "f32")]
        traced, timing = time_once(lambda: trace_curves(both, context.device_timer))
        return Measured(timing, curves=traced)

    return Case(f"{dataset} curves", run)


def build(dataset: Dataset, storage: Storage, max_seconds: float | None) -> Case:
    def run(context: Context) -> Measured:
        timer, (rows, _) = context.device_timer, dataset.load(context)
        timing = timer.time(lambda: _build(context, rows, dataset.metric, storage))
        return Measured(timing, comparisons=_goal(max_seconds))

    return Case(f"{dataset} {storage} build", run)


def scaling(count: int, base_count: int, dim: int, max_time: float) -> Case:
    def time_build(context: Context, row_count: int) -> Timing:
        rows = clustered(context, row_count, dim)
        corpus, timing = time_once(lambda: _build(context, rows, "euclidean", "f16"))
        expect(corpus.recall(ef=200, method="walk") >= RECALL, "the graph has a low recall")
        return timing

    def run(context: Context) -> Measured:
        time_build(context, base_count)  # To warm up.
        base = Comparison(short_count(base_count), time_build(context, base_count), None, max_time)
        return Measured(time_build(context, count), comparisons=[base])

    return Case(f"clustered {short_count(count)}x{dim} f16 build", run)


def peak_memory(count: int, dim: int, max_ratio: float) -> Case:
    """Measures by the driver's count, in which memory that nearfield freed stays until `trim`."""

    def run(context: Context) -> Measured:
        rows = clustered(context, count, dim)
        _build(context, rows[:1000], "euclidean", "f16")  # Loads the kernels.
        context.release()
        free = context.accelerator.free_memory()
        corpus, timing = time_once(lambda: _build(context, rows, "euclidean", "f16"))
        index = corpus.memory().device + corpus.memory().host
        ratio = (free - context.accelerator.free_memory()) / index
        return Measured(timing, bounds=[Bound("peak memory over the index's", ratio, max_ratio)])

    return Case(f"clustered {short_count(count)}x{dim} f16 memory", run)


def _reported(dataset: Dataset, storage: Storage) -> list[Case]:
    return [
        throughput(dataset, storage, 0.95, None),
        throughput(dataset, storage, 0.99, None),
        round_trip(dataset, storage, 1, ONE_QUERY_SECONDS),
        round_trip(dataset, storage, 100, None),
        build(dataset, storage, None),
    ]


GRAPH = Group(
    "hnsw",
    "graphs on the GPU, k=10",
    [
        throughput(PHOTO_SIFT, "f16", 0.95, min_rate=6e6),
        throughput(PHOTO_SIFT, "f16", 0.99, min_rate=2e6),
        round_trip(PHOTO_SIFT, "f16", 1, ONE_QUERY_SECONDS),
        round_trip(PHOTO_SIFT, "f16", 100, max_seconds=0.3e-3),
        build(PHOTO_SIFT, "f16", max_seconds=1.5),
        build(replace(PHOTO_SIFT, rows=10_000), "f16", max_seconds=0.02),
        *_reported(PHOTO_SIFT, "f32"),
        curves(PHOTO_SIFT),
        *_reported(TEXT, "f16"),
        round_trip(TEXT, "f32", 1, ONE_QUERY_SECONDS),
        curves(TEXT),
        scaling(10**7, 10**6, 128, max_time=15),
        peak_memory(10**6, 768, max_ratio=2),
    ],
)

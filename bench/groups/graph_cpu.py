"""Graphs on the CPU against hnswlib, which has the same threads and stores float32."""

from dataclasses import dataclass, replace
from functools import partial

import nearfield as nf
from bench import peers
from bench.arrays import Array
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import FASHION_MNIST, PHOTO_SIFT, TEXT, TOKENS, WIDE, Dataset
from bench.recall import Contestant, GroundTruth, K, trace_curves
from bench.results import Comparison, Measured
from bench.timing import Timing, time_once

ROUNDS = 5


def _on_gpu_if_any(context: Context, array: Array) -> Array:
    """A GPU finds the true neighbours in a second, where NumPy may take minutes."""
    if context.device_or_cpu == "cpu":
        return array
    return context.accelerator.torch.asarray(array, device=context.accelerator.name)


@dataclass(frozen=True)
class Contest:
    """Building takes minutes, so the cases of one data set share both indexes and their times."""

    ours: Contestant
    theirs: Contestant
    our_build: Timing
    their_build: Timing

    @staticmethod
    def of(dataset: Dataset, context: Context) -> "Contest":
        def make() -> Contest:
            rows, queries = dataset.load(context)
            peer = peers.Hnswlib(rows, dataset.metric, K, context.settings.threads)

            def take_turn(stage: str, done: int, _total: int) -> None:
                """Advances hnswlib's build in step with ours, so a drift affects both alike."""
                if stage == "link":
                    peer.build_until(done)

            corpus, both = time_once(
                lambda: nf.Corpus(
                    rows, metric=dataset.metric, index="hnsw", device="cpu", progress=take_turn
                )
            )
            our_build = Timing.of([both.seconds - peer.build_seconds])
            truth = GroundTruth(
                rows, queries, dataset.metric, place=partial(_on_gpu_if_any, context)
            )
            ours = Contestant.walking("nearfield", corpus, queries, truth)
            theirs = Contestant("hnswlib", peer.search, queries, truth)
            return Contest(ours, theirs, our_build, Timing.of([peer.build_seconds]))

        return context.keep(("contest", dataset), make)


def build(dataset: Dataset, min_speed: float | None) -> Case:
    def run(context: Context) -> Measured:
        contest = Contest.of(dataset, context)
        peer = Comparison("hnswlib", contest.their_build, min_speed=min_speed)
        return Measured(contest.our_build, comparisons=[peer])

    return Case(f"CPU {dataset} build", run)


def search(
    dataset: Dataset,
    recall: float,
    count: int | None,
    min_speed: float | None,
    storage: str = "f32",
) -> Case:
    """Times all the queries in one call, or the first `count` of them in a call each."""

    def ask(contestant: Contestant, ef: int) -> None:
        queries = contestant.queries
        for batch in [queries] if count is None else queries[:count, None]:
            contestant.search(batch, ef)

    def run(context: Context) -> Measured:
        contest = Contest.of(dataset, context)
        ours = contest.ours
        if storage != "f32":
            rows, _ = dataset.load(context)
            corpus = nf.Corpus(
                rows, metric=dataset.metric, storage=storage, index="hnsw", device="cpu"
            )
            ours = Contestant.walking(storage, corpus, ours.queries, ours.truth)
        efs = {one: one.least_ef(recall) for one in (ours, contest.theirs)}
        calls = [partial(ask, one, ef) for one, ef in efs.items()]
        timings = context.host_timer.time_alternately(calls, ROUNDS)
        asked = len(contest.ours.queries[:count])
        return Measured(
            timings[0],
            comparisons=[Comparison("hnswlib", timings[1], min_speed=min_speed)],
            notes=[
                one.describe(ef, asked / timing.seconds)
                for (one, ef), timing in zip(efs.items(), timings, strict=True)
            ],
        )

    return Case(f"CPU {dataset} {storage} recall {recall}" + (" one by one" if count else ""), run)


def curves(dataset: Dataset) -> Case:
    def run(context: Context) -> Measured:
        contest = Contest.of(dataset, context)
        contestants = [contest.ours, contest.theirs]
        traced, timing = time_once(lambda: trace_curves(contestants, context.host_timer))
        return Measured(timing, curves=traced)

    return Case(f"CPU {dataset} curves", run)


def cases(dataset: Dataset, build_speed: float | None, search_speed: float | None) -> list[Case]:
    return [
        build(dataset, build_speed),
        search(dataset, 0.95, None, search_speed),
        search(dataset, 0.99, None, search_speed),
        search(dataset, 0.95, 2000, None),
        curves(dataset),
    ]


GRAPH_CPU = Group(
    "hnsw-cpu",
    "graphs on the CPU, 10,000 queries, k=10",
    [
        *cases(FASHION_MNIST, build_speed=3, search_speed=3),
        search(FASHION_MNIST, 0.95, None, 2.5, "int8"),
        search(FASHION_MNIST, 0.99, None, None, "int8"),
        *cases(PHOTO_SIFT, build_speed=3, search_speed=3),
        *cases(replace(PHOTO_SIFT, rows=200_000), build_speed=3, search_speed=3),
        *cases(replace(TEXT, rows=50_000), build_speed=None, search_speed=3),
        *cases(replace(WIDE, rows=50_000), build_speed=None, search_speed=3),
        *cases(replace(TOKENS, rows=200_000), build_speed=None, search_speed=3),
    ],
)

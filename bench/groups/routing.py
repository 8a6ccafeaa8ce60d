"""device="auto" against the better of the GPU and the CPU. NumPy in, NumPy out."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import clustered
from bench.oracle import expect
from bench.results import Comparison, Measured, Result
from bench.timing import Timer, Timing
from bench.workload import short_count

DIM = 128
MOST_QUERIES = 10_000
ROW_COUNTS = (100, 1000, 10**4, 10**5, 10**6, 10**7)
QUERY_COUNTS = (1, 10, 100, MOST_QUERIES)
WARM_UP_CALLS = 8
HOPELESS = 10
"""A CPU search that takes this many times the GPU's time is cancelled, and not timed again."""


def _corpora(context: Context, count: int) -> tuple[dict[str, nf.Corpus], NDArray[np.float32]]:
    """One graph on each of "auto", the GPU and the CPU, and queries. Keeps one size at a time."""
    held: dict[int, tuple[dict[str, nf.Corpus], NDArray[np.float32]]] = context.keep("rows", dict)
    if count not in held:
        held.clear()
        gpu, rows = context.accelerator.name, clustered(context, count, DIM)
        noise = np.random.default_rng(0).standard_normal((MOST_QUERIES, DIM), dtype=np.float32)
        queries = np.resize(rows[:MOST_QUERIES], noise.shape) + noise / np.float32(10)
        built = nf.Corpus(rows, metric="euclidean", storage="f16", index="hnsw", device=gpu)
        held[count] = {name: built.to(name) for name in ("auto", gpu, "cpu")}, queries
    return held[count]


def _keeps_up(corpus: nf.Corpus, queries: NDArray[np.float32], seconds: float) -> bool:
    try:
        corpus.search(queries, timeout=max(HOPELESS * seconds, 0.01))
    except nf.Timeout:
        return False
    return True


def regret(index: str, count: int, batch: int) -> Case:
    def run(context: Context) -> Measured:
        graphs, queries = _corpora(context, count)
        corpora = {name: graph.with_index(index) for name, graph in graphs.items()}
        gpu, timer = context.accelerator.name, context.host_timer.scaled(0.5)
        batches = np.array_split(queries, max(1, len(queries) // context.queries(batch)))

        def searches(name: str) -> Callable[[], nf.Neighbors]:
            """Each device starts at other queries, or the CPU's branch predictor learns them."""
            start = list(corpora).index(name) * len(batches) // 3
            turns, corpus = cycle(batches[start:] + batches[:start]), corpora[name]
            return lambda: corpus.search(next(turns))

        exact = [corpora[name].search(batches[0][:8], exact=True).scores for name in ("auto", gpu)]
        expect(np.allclose(exact[0], exact[1], rtol=1e-5), '"auto" gives other scores')
        auto = searches("auto")
        for _ in range(WARM_UP_CALLS):
            auto()
        seconds = timer.scaled(0.05).time(searches(gpu)).seconds
        names = [gpu, "cpu"] if _keeps_up(corpora["cpu"], batches[0], seconds) else [gpu]
        calls = [auto, *map(searches, names)]
        if seconds > timer.budget / 50:
            ours, *fixed = timer.time_alternately(calls, rounds=5)
        else:
            ours, *fixed = timer.time_in_turns([partial(Timer.time, call=call) for call in calls])
        best, name = min(zip(fixed, names, strict=True), key=lambda pair: pair[0].seconds)
        return Measured(
            ours,
            comparisons=[
                Comparison(name, best, max_time=1.15),
                Comparison(f"{name} and 5 us", Timing(best.seconds + 5e-6), max_time=1),
            ],
            one_target_suffices=True,
            details={name: timing.seconds for name, timing in zip(names, fixed, strict=True)},
        )

    return Case(f"{index} {short_count(count)}x{DIM} q={batch}", run)


def _summarize(results: Sequence[Result]) -> list[str]:
    lines = []
    for result in results:
        if measured := result.measured:
            best, ours = measured.comparisons[0], measured.timing.seconds
            lines.append(
                f"{result.name:26}{ours * 1e6:11,.1f} us, {ours / best.timing.seconds:5.2f} x "
                f"{best.against:6}{result.verdict}"
            )
    return lines


ROUTING = Group(
    "routing",
    '"auto" against the better fixed device, on clustered f16 rows',
    [
        regret(index, count, batch)
        for count in ROW_COUNTS
        for index in ("flat", "hnsw")
        for batch in QUERY_COUNTS
    ],
    _summarize,
)

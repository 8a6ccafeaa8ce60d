"""Searches of a collection, one query at a time, on the GPU if there is one."""

from dataclasses import replace
from itertools import count, cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT
from bench.oracle import expect
from bench.recall import GroundTruth, K
from bench.results import Bound, Comparison, Curve, Measured
from bench.timing import Timing, time_once
from bench.workload import ROW_SEED

RECORDS = 10**6
ROUNDS = 1000
SHARES = (0.5, 0.2, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001)
SELECTIVITY_DATA = replace(PHOTO_SIFT, rows=200_000)
SELECTIVITY_EF = 100
SELECTIVITY_QUERIES = 200


class Twins:
    """A collection and a corpus of the same rows.

    The rows are short, so that searches are quick and a collection's overhead stands out from the
    noise.
    """

    def __init__(self, context: Context) -> None:
        random, size = np.random.default_rng(ROW_SEED), context.rows(RECORDS)
        rows = random.standard_normal((size, 8), dtype=np.float32)
        index, device = nf.Hnsw(ef_construction=24), context.device_or_cpu
        self.queries = cycle(random.standard_normal((ROUNDS + 1, 8), dtype=np.float32))
        self.is_english, self.prices = random.random(size) < 0.9, random.random(size)
        metadata = [
            {"lang": "en" if english else "de", "price": price, "title": f"Paper {row}"}
            for row, (english, price) in enumerate(zip(self.is_english, self.prices, strict=True))
        ]
        self.corpus = nf.Corpus(rows, index=index, device=device)
        self.collection = nf.Collection(index=index, device=device)
        self.collection.add(range(size), rows, metadata)
        self.collection.settle()


def overhead(share: float | None, is_new: bool, max_microseconds: float) -> Case:
    """Times a collection's search against that of a corpus that gets the filter's rows free."""

    def run(context: Context) -> Measured:
        twins = context.keep("twins", lambda: Twins(context))
        limit, allowed, nudges = (share or 0) / 0.9, None, count(1) if is_new else cycle([0])
        if share is not None:
            allowed = twins.corpus.row_set()
            allowed.add(np.flatnonzero(twins.is_english & (twins.prices < limit)))

        def ours(query: NDArray[Any]) -> Any:
            where = {"lang": "en", "price": {"$lt": limit + next(nudges) * 1e-15}}
            return twins.collection.search(query, K, where=where if share else None)

        def theirs(query: NDArray[Any]) -> Any:
            found = twins.corpus.search(query, K, allow=allowed)
            return found.rows, found.scores

        query = next(twins.queries)
        expect(
            [int(hit.id) for hit in ours(query)] == [row for row in theirs(query)[0] if row >= 0],
            "the collection and the corpus disagree",
        )
        calls = [lambda: ours(next(twins.queries)), lambda: theirs(next(twins.queries))]
        timing, base = context.host_timer.time_alternately(calls, context.queries(ROUNDS))
        extra = (timing.seconds - base.seconds) * 1e6
        return Measured(
            timing,
            comparisons=[Comparison("a corpus", base)],
            bounds=[Bound("microseconds more", extra, max_microseconds)],
        )

    kind = (
        "no filter" if share is None else f"{'new' if is_new else 'repeated'} filter, {share:.2%}"
    )
    return Case(f"1M records, {kind}", run)


def first_use(context: Context) -> Measured:
    """Times the first filter on a key, which builds the key's column. Every title is different."""
    twins = context.keep("twins", lambda: Twins(context))
    found, timing = time_once(lambda: twins.collection.count({"title": "Paper 7"}))
    expect(found == 1, "the count is wrong")
    return Measured(timing)


def selectivity(context: Context) -> Measured:
    """Recall and speed by selectivity. An "opposed" filter passes rows far from the queries."""
    rows, queries = SELECTIVITY_DATA.load(context)
    queries = queries[np.linalg.norm(queries - queries[0], axis=1).argsort()[:SELECTIVITY_QUERIES]]
    ranks = {
        "random": np.random.default_rng(ROW_SEED).permutation(len(rows)),
        "opposed": (-np.linalg.norm(rows - queries.mean(0), axis=1)).argsort().argsort(),
    }
    collection = nf.Collection(metric="euclidean", index="hnsw", device=context.device_or_cpu)
    metadata = [dict(zip(ranks, own, strict=True)) for own in zip(*ranks.values(), strict=True)]
    collection.add(range(len(rows)), rows, metadata)
    collection.settle()

    def search(kind: str, share: float) -> tuple[float, Timing, str]:
        passing = max(K, round(share * len(rows)))
        subset, where = np.flatnonzero(ranks[kind] < passing), {kind: {"$lt": passing}}

        def ask() -> list[nf.Hits]:
            return [
                collection.search(query, K, where=where, ef=SELECTIVITY_EF) for query in queries
            ]

        lists = ask()
        expect(all(len(hits) == K for hits in lists), "a query has too few hits")
        found = np.array([[int(hit.id) for hit in hits] for hits in lists])
        expect((ranks[kind][found] < passing).all(), "a hit does not pass the filter")
        truth = GroundTruth(rows[subset], queries, "euclidean", place=lambda array: array)
        [timing] = context.host_timer.time_alternately([ask], rounds=3)
        return truth.recall(subset.searchsorted(found)), timing, lists[0].plan.method

    curves, notes, worst, seconds = [], [], 1.0, 0.0
    for kind in ranks:
        curves.append(Curve(kind, "share that passes"))
        for share in SHARES:
            recall, timing, method = search(kind, share)
            rate = len(queries) / timing.seconds
            worst, seconds = min(worst, recall), seconds + timing.seconds
            curves[-1].positions.append(share)
            curves[-1].rates.append(rate)
            notes.append(f"{kind} {share:.2%}: {method}, recall {recall:.3f}, {rate:,.0f} a second")
    missed = Bound("percent missed, at worst", 100 * (1 - worst), 5)
    return Measured(Timing(seconds), bounds=[missed], curves=curves, notes=notes)


FILTERS = Group(
    "filters",
    "one query through a collection with a graph, k=10",
    [
        overhead(None, is_new=False, max_microseconds=30),
        *(overhead(share, is_new=True, max_microseconds=1000) for share in (0.5, 0.01, 0.0001)),
        *(overhead(share, is_new=False, max_microseconds=30) for share in (0.5, 0.01, 0.0001)),
        Case("1M records, first filter on a key", first_use),
        Case(f"{SELECTIVITY_DATA} filtered", selectivity),
    ],
)

"""A batch of queries through a collection, against a corpus of the same rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import TEXT
from bench.oracle import expect
from bench.recall import K
from bench.results import Bound, Comparison, Measured
from bench.timing import Call, time_once
from bench.workload import ROW_SEED

TENANTS = 1000
ROUNDS = 31
CHECKED_QUERIES = 50


class Tenants:
    """A collection whose records belong to random tenants, and a corpus of the same rows."""

    def __init__(self, context: Context) -> None:
        rows, self.queries = TEXT.load(context)
        random, device = np.random.default_rng(ROW_SEED), context.device_or_cpu
        self.owners = random.integers(TENANTS, size=len(rows))
        self.askers = random.integers(TENANTS, size=len(self.queries))
        self.filters = [{"tenant": tenant} for tenant in self.askers.tolist()]
        metadata = [
            {"tenant": tenant, "title": f"Passage {row}"}
            for row, tenant in enumerate(self.owners.tolist())
        ]
        self.corpus = nf.Corpus(rows, metric=TEXT.metric, index="hnsw", device=device)
        self.collection = nf.Collection(metric=TEXT.metric, index="hnsw", device=device)
        self.collection.add(range(len(rows)), rows, metadata)
        self.collection.settle()

    def arrays(self) -> Any:
        found = self.corpus.search(self.queries, K)
        return found.rows, found.scores

    def expect_rows_of_the_snapshot(self, ids: list[str], scores: list[float]) -> None:
        found = self.collection.snapshot().search(self.queries, K)
        expect(list(map(int, ids)) == found.rows.ravel().tolist(), "the hits have the wrong ids")
        expect(scores == found.scores.ravel().tolist(), "the hits have the wrong scores")


def tenants_of(context: Context) -> Tenants:
    return context.keep("tenants", lambda: Tenants(context))


def against_corpus(
    context: Context, call: Call, min_speed: float | None = None, min_rate: float | None = None
) -> Measured:
    """Times a search with the garbage collector on. The targets are for a GPU."""
    tenants = tenants_of(context)
    if context.device_or_cpu == "cpu":
        min_speed = min_rate = None
    tenants.arrays()
    rounds = 3 if context.device_or_cpu == "cpu" else ROUNDS
    timing, base = context.host_timer.time_alternately([call, tenants.arrays], rounds)
    thousands = len(tenants.queries) / timing.seconds / 1000
    name = "thousand queries a second"
    return Measured(
        timing,
        comparisons=[Comparison("a corpus, with NumPy", base, min_speed=min_speed)],
        bounds=[Bound(name, thousands, at_least=min_rate / 1000)] if min_rate else [],
        notes=[] if min_rate else [f"{name}: {thousands:.4g}"],
    )


def as_arrow(keys: list[str], min_speed: float | None) -> Case:
    def run(context: Context) -> Measured:
        tenants = tenants_of(context)

        def search() -> Any:
            return tenants.collection.search(tenants.queries, K, keys=keys, output="arrow")

        columns = search().to_pydict()
        tenants.expect_rows_of_the_snapshot(columns["id"], columns["score"])
        if keys:
            owners = tenants.owners[list(map(int, columns["id"]))]
            expect(columns["tenant"] == owners.tolist(), "the hits have the wrong tenants")
        return against_corpus(context, search, min_speed=min_speed)

    return Case(f"{TEXT} as Arrow" + (f", {len(keys)} keys" if keys else ""), run)


def read_hits(batch: list[nf.Hits]) -> tuple[int, float]:
    characters, total = 0, 0.0
    for hits in batch:
        for hit in hits:
            characters += len(hit.id)
            total += hit.score
    return characters, total


def keep_hits(batch: list[nf.Hits]) -> tuple[list[str], list[float]]:
    return [hit.id for hits in batch for hit in hits], [hit.score for hits in batch for hit in hits]


def as_hits(verb: str, use: Callable[[list[nf.Hits]], object], min_rate: float | None) -> Case:
    """The time includes freeing the hits."""

    def run(context: Context) -> Measured:
        tenants = tenants_of(context)

        def search() -> Any:
            return tenants.collection.search(tenants.queries, K)

        tenants.expect_rows_of_the_snapshot(*keep_hits(search()))
        return against_corpus(context, lambda: use(search()), min_rate=min_rate)

    return Case(f"{TEXT} as Hits, {verb} every id and score", run)


def by_tenant(context: Context) -> Measured:
    tenants = tenants_of(context)

    def search() -> Any:
        return tenants.collection.search(tenants.queries, K, where=tenants.filters, output="arrow")

    table, first = time_once(search)
    numbers, ids = table["query"].to_numpy(), np.array(table["id"].to_pylist(), dtype=np.int64)
    for number, query in enumerate(tenants.queries[:CHECKED_QUERIES]):
        allowed = tenants.owners == tenants.askers[number]
        best = tenants.corpus.search(query, K, allow=allowed, exact=True).rows
        expect(np.array_equal(ids[numbers == number], best[best >= 0]), "a tenant's hits are wrong")
    measured = against_corpus(context, search, min_rate=500_000)
    measured.notes.append(f"the first call, which builds the column: {first.seconds * 1e3:.1f} ms")
    return measured


HITS = Group(
    "hits",
    "10,000 queries through a collection with a graph, k=10",
    [
        as_arrow([], min_speed=0.7),
        as_arrow(["tenant", "title"], min_speed=None),
        as_hits("reading", read_hits, min_rate=400_000),
        as_hits("listing", keep_hits, min_rate=None),
        Case(f"{TEXT} as Arrow, one of {TENANTS:,} tenants for each query", by_tenant),
    ],
)

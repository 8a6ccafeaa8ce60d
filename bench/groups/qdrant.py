"""A collection on the CPU, beside Qdrant's own engine in process, at equal recall.

Both are on a file, with their default graphs. Qdrant also gets an index of the filtered key.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.arrays import require
from bench.case import Case, Group
from bench.context import Context
from bench.groups.stores import BATCH, DATA, YEARS
from bench.recall import Contestant, GroundTruth, K
from bench.results import Comparison, Measured
from bench.timing import Timer, Timing, time_once

RECALL = 0.95
QUERIES = 500
AIM = 2

Search = Callable[[NDArray[np.float32], int], list[int]]
"""Given a query and an ef, returns the rows of the best records. It fetches their metadata too."""


class Nearfield:
    def __init__(self, path: Path, rows: NDArray[np.float32]) -> None:
        self._collection = nf.Collection(path, metric="euclidean", index="hnsw", device="cpu")
        for first in range(0, len(rows), BATCH):
            numbers = range(first, min(first + BATCH, len(rows)))
            metadata = [{"year": number % YEARS} for number in numbers]
            self._collection.upsert(numbers, rows[first : first + BATCH], metadata)
        self._collection.settle()

    def searcher(self, years: int) -> Search:
        where = {"year": {"$lt": years}} if years < YEARS else None
        search = self._collection.search
        return lambda query, ef: [int(hit.id) for hit in search(query, K, where=where, ef=ef)]


class Qdrant:
    def __init__(self, path: Path, rows: NDArray[np.float32]) -> None:
        self._edge = edge = require("qdrant_edge")
        path.mkdir()
        vectors = edge.EdgeVectorParams(rows.shape[1], edge.Distance.Euclid)
        self._shard = shard = edge.EdgeShard.create(str(path), edge.EdgeConfig(vectors))
        operation = edge.UpdateOperation
        shard.update(operation.create_field_index("year", edge.PayloadSchemaType.Integer))
        for first in range(0, len(rows), BATCH):
            batch = enumerate(rows[first : first + BATCH].tolist(), first)
            points = [edge.Point(number, row, {"year": number % YEARS}) for number, row in batch]
            shard.update(operation.upsert_points(points))
        shard.optimize()
        shard.flush()

    def searcher(self, years: int) -> Search:
        edge = self._edge
        recent = edge.FieldCondition("year", range=edge.RangeFloat(lt=years))
        where = edge.Filter(must=[recent]) if years < YEARS else None

        def search(query: NDArray[np.float32], ef: int) -> list[int]:
            request = edge.SearchRequest(
                edge.Query.Nearest(query.tolist()),
                K,
                filter=where,
                params=edge.SearchParams(hnsw_ef=ef),
                with_payload=True,
            )
            return [point.id for point in self._shard.search(request)]

        return search


def filled(context: Context, kind: type[Nearfield | Qdrant]) -> tuple[Nearfield | Qdrant, Timing]:
    """The engine with all the rows, and the time until its graph was built and on disk."""
    rows, _ = DATA.load(context)
    return context.keep(kind.__name__, lambda: time_once(lambda: kind(context.new_path(), rows)))


def ingest(context: Context) -> Measured:
    theirs, ours = (filled(context, kind)[1] for kind in (Qdrant, Nearfield))
    return Measured(ours, comparisons=[Comparison("Qdrant", theirs, min_speed=AIM)])


def one_query(years: int, context: Context) -> Measured:
    rows, queries = DATA.load(context)
    queries = queries[:QUERIES]
    subset = np.flatnonzero(np.arange(len(rows)) % YEARS < years)
    truth = GroundTruth(rows[subset], queries, DATA.metric, place=lambda array: array)
    notes = []

    def tuned(kind: type[Nearfield | Qdrant]) -> Callable[[Timer], Timing]:
        search, turns = filled(context, kind)[0].searcher(years), cycle(queries)

        def search_all(batch: Any, ef: int) -> NDArray[Any]:
            return subset.searchsorted([search(query, ef) for query in batch])

        contestant = Contestant(kind.__name__, search_all, queries, truth)
        ef = contestant.least_ef(RECALL)
        notes.append(f"{kind.__name__}: ef {ef}, recall {contestant.recall(ef):.3f}")
        return lambda timer: timer.time(lambda: search(next(turns), ef))

    theirs, ours = context.host_timer.scaled(10).time_in_turns([tuned(Qdrant), tuned(Nearfield)])
    return Measured(ours, comparisons=[Comparison("Qdrant", theirs, min_speed=AIM)], notes=notes)


QDRANT = Group(
    "qdrant",
    f"beside Qdrant's engine on the CPU, at a recall of {RECALL}",
    [
        Case(f"CPU {DATA} ingest", ingest),
        *(
            Case(f"CPU {DATA} one query, {years}% pass", partial(one_query, years))
            for years in (100, 50, 10, 1)
        ),
    ],
)

"""Single queries over HTTP, with the server's and the collection's default settings."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import TEXT
from bench.groups.hits import TENANTS
from bench.oracle import expect
from bench.recall import GroundTruth, K
from bench.results import Bound, Comparison, Measured
from bench.serving import Load, Route, serving
from bench.timing import Timing
from bench.workload import ROW_SEED

CONNECTIONS = 256
CHECKED_QUERIES = 300
PATH = "/collections/text/points/query"


class Tenants:
    """A file whose records belong to random tenants, and the bodies of requests to it."""

    def __init__(self, context: Context) -> None:
        self.rows, self.queries = TEXT.load(context)
        random = np.random.default_rng(ROW_SEED)
        self.owners = random.integers(TENANTS, size=len(self.rows))
        self.askers = random.integers(TENANTS, size=len(self.queries))
        self.device = "cpu" if context.device_or_cpu == "cpu" else "auto"
        self.file = context.new_path().with_name("text.nf")
        with nf.Collection(self.file, metric=TEXT.metric, index="hnsw", device=self.device) as new:
            metadata = [{"tenant": tenant} for tenant in self.owners.tolist()]
            new.add(range(len(self.rows)), self.rows, metadata)
            new.settle()

    def serving(self) -> AbstractContextManager[int]:
        return serving(self.file.parent, self.device)

    def bodies(self, is_filtered: bool) -> list[str]:
        """As qdrant-client sends them: with all the digits of a float64, and with payloads."""
        bodies = []
        for query, tenant in zip(self.queries.tolist(), self.askers.tolist(), strict=True):
            body = {"query": {"nearest": query}, "limit": K, "with_payload": True}
            if is_filtered:
                body["filter"] = {"must": [{"key": "tenant", "match": {"value": tenant}}]}
            bodies.append(json.dumps(body, separators=(",", ":")))
        return bodies

    def recall(self, found: list[list[int]], is_filtered: bool) -> float:
        queries = self.queries[: len(found)]
        if not is_filtered:
            truth = GroundTruth(self.rows, queries, TEXT.metric, place=lambda array: array)
            return truth.recall(np.array(found))
        hits = wanted = 0
        for query, tenant, rows in zip(queries, self.askers, found, strict=False):
            own = np.flatnonzero(self.owners == tenant)
            expect(np.isin(rows, own).all(), "a hit is another tenant's")
            scores = self.rows[own] @ query / np.linalg.norm(self.rows[own], axis=1)
            hits += int(np.isin(rows, own[np.argsort(-scores)[:K]]).sum())
            wanted += min(K, len(own))
        return hits / wanted


def under_load(context: Context, connections: int, is_filtered: bool) -> tuple[Load, float]:
    """Also returns the recall of queries that were sent under the same load, as it warmed up."""
    tenants = context.keep(Tenants, lambda: Tenants(context))
    bodies, file = tenants.bodies(is_filtered), context.new_path()
    file.write_text("\n".join(bodies))
    threads = min(connections, max(1, context.settings.threads // 4))
    seconds = 1 if context.settings.quick else 5
    with tenants.serving() as port, ThreadPoolExecutor(1) as pool:
        route = Route(port, PATH)
        list(route.results(bodies[:1]))
        warming = pool.submit(route.load, file, connections, threads, seconds=2)
        results: list[Any] = list(route.results(bodies[:CHECKED_QUERIES]))
        warming.result()
        load = route.load(file, connections, threads, seconds)
    found = [[point["id"] for point in result["points"]] for result in results]
    return load, tenants.recall(found, is_filtered)


def many_clients(is_filtered: bool, min_rate: float, context: Context) -> Measured:
    """The targets of speed are for a GPU."""
    load, recall = under_load(context, CONNECTIONS, is_filtered)
    has_gpu, rate = context.device_or_cpu != "cpu", load.requests / load.seconds
    bounds = [
        Bound("thousand queries a second", rate / 1000, at_least=min_rate if has_gpu else None),
        Bound("p99 in ms", load.p99 * 1e3, at_most=10 if has_gpu else None),
        Bound("recall", recall, at_least=0.95),
    ]
    return Measured(Timing(load.median, repeats=load.requests), bounds=bounds)


def one_client(context: Context) -> Measured:
    load, _ = under_load(context, connections=1, is_filtered=False)
    tenants = context.keep(Tenants, lambda: Tenants(context))
    turns = cycle(tenants.queries)
    with nf.Collection(tenants.file, device=tenants.device) as collection:
        call = context.host_timer.time(lambda: collection.search(next(turns), K))
    return Measured(
        Timing(load.median, repeats=load.requests),
        comparisons=[Comparison("the call in process", call)],
        bounds=[Bound("µs more", (load.median - call.seconds) * 1e6, at_most=150)],
    )


SERVER = Group(
    "server",
    "single queries over HTTP, k=10; the time is a request's median",
    [
        Case(f"{TEXT} {CONNECTIONS} connections", partial(many_clients, False, 100)),
        Case(
            f"{TEXT} {CONNECTIONS} connections, one of {TENANTS:,} tenants for each query",
            partial(many_clients, True, 70),
        ),
        Case(f"{TEXT} one connection", one_client),
    ],
)

"""Corpora to search, and the checked and timed search that most cases are made of."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal

import nearfield as nf
from bench import oracle, table
from bench.arrays import Array
from bench.context import Context
from bench.results import Measured
from bench.timing import Call, Timer

Storage = Literal["f32", "f16"]

ROW_SEED = 1
QUERY_SEED = 2
SINGLE_QUERIES = 1000
SINGLE_QUERIES_CHECKED = 4
KERNEL_FIELDS = (
    "name",
    "launches",
    "seconds",
    "block_size",
    "registers",
    "shared_memory",
    "spilled_bytes",
    "occupancy",
)


@dataclass(frozen=True)
class Shape:
    rows: int
    dim: int
    queries: int = 1
    k: int = 10
    storage: Storage = "f16"
    sketch: bool | None = None

    def __str__(self) -> str:
        """Without spaces inside a term, so that `--only` can pick one out: 1Mx768 f16 q=64 k=10."""
        size = f"{short_count(self.rows)}x{self.dim}"
        terms = [size, self.storage, f"q={self.queries}", f"k={self.k}"]
        return " ".join(terms + [f"{name}={value}" for name, value in self.options.items()])

    @property
    def options(self) -> dict[str, Any]:
        """The further keyword arguments of the corpus, where they differ from its defaults."""
        return {} if self.sketch is None else {"sketch": self.sketch}


def short_count(count: int) -> str:
    for unit, suffix in ((10**6, "M"), (10**3, "k")):
        if count % unit == 0:
            return f"{count // unit}{suffix}"
    return str(count)


class Workload:
    """A corpus and its source rows, which have the storage's type and so are stored bit for bit."""

    def __init__(self, rows: Array, device: str, metric: str = "cosine", **options: Any) -> None:
        storage: Storage = "f16" if rows.itemsize == 2 else "f32"
        self.rows = rows
        self.metric = metric
        self.corpus = nf.Corpus(rows, metric=metric, storage=storage, device=device, **options)

    def check(self, found: nf.Neighbors, queries: Array, k: int) -> None:
        oracle.check_search(found, self.rows, queries, k, self.metric)

    def measure(self, queries: Array, k: int, timer: Timer, profile: bool = False) -> Measured:
        """Checks `Corpus.search`, then times it."""
        corpus = self.corpus
        self.check(corpus.search(queries, k), queries, k)
        measured = Measured(
            timer.time(lambda: corpus.search(queries, k)),
            bytes=self.rows.nbytes,
            operations=2 * len(queries) * len(corpus) * corpus.dim,
            details={"rows": len(corpus), "dim": corpus.dim, "queries": len(queries), "k": k},
        )
        if profile:
            self.add_profile(measured, queries, k)
        return measured

    def single_searches(self, queries: Array, k: int) -> Call:
        """Checks a few searches for one query. Returns a call that searches for the next query.

        The share of the rows that a sketch rules out depends on the query, so one is too few.
        """
        singles = list(queries[:SINGLE_QUERIES, None])
        for query in singles[:SINGLE_QUERIES_CHECKED]:
            self.check(self.corpus.search(query, k), query, k)
        turns = cycle(singles)
        return lambda: self.corpus.search(next(turns), k)

    def add_profile(self, measured: Measured, queries: Array, k: int) -> None:
        """Adds what `Searcher.measure` says of the same search."""
        profile = self.corpus.searcher().measure(queries, k)
        parts = {
            "search": profile.search_seconds,
            "scan": profile.scan_seconds,
            "read": profile.read_seconds,
        }
        kernels = [{key: getattr(one, key) for key in KERNEL_FIELDS} for one in profile.kernels]
        measured.details["profile"] = {"seconds": parts, "kernels": kernels}
        times = (f"{part} {table.duration(seconds)}" for part, seconds in parts.items())
        measured.notes.append(", ".join(times))
        measured.notes += [
            f"{table.duration(kernel.seconds):>10} {kernel.name} x{kernel.launches}: "
            f"{kernel.block_size} threads, {kernel.registers} registers, {kernel.shared_memory} B "
            f"shared, {kernel.spilled_bytes} B spilled, {kernel.occupancy:.0%} occupancy"
            for kernel in profile.kernels
        ]


def random_workload(context: Context, shape: Shape) -> Workload:
    """Random unit rows on the accelerator, shared by the cases of a group."""
    accelerator, key = context.accelerator, (shape.rows, shape.dim, shape.storage)
    rows = context.keep(
        ("random rows", key),
        lambda: accelerator.unit_rows(context.rows(shape.rows), shape.dim, ROW_SEED, shape.storage),
    )
    return context.keep(
        ("random", key, shape.sketch), lambda: Workload(rows, accelerator.name, **shape.options)
    )


def random_queries(context: Context, shape: Shape) -> Array:
    return context.accelerator.unit_rows(context.queries(shape.queries), shape.dim, QUERY_SEED)

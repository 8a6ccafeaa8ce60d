"""MaxSim over Tokens, in which the word pieces of one passage are one record."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np

import nearfield as nf
from bench import text_set
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import QUERIES, TOKENS
from bench.oracle import expect
from bench.results import Measured
from bench.timing import Timing

K = 10
QUERY_VECTORS = 32
RECORDS_PER_WRITE = 20_000
CHECKED_QUERIES = 4
ROWS_PER_PRODUCT = 2**19


class Passages:
    """The records as a collection, and as PyTorch can search them."""

    def __init__(self, context: Context) -> None:
        self.torch = torch = context.accelerator.torch
        rows, vectors = TOKENS.load_on_device(context)
        settings = context.settings
        counts = text_set.token_counts(
            context.queries(QUERIES), len(rows), settings.dictionaries, settings.model
        )
        self.rows = rows.half()
        self.counts = torch.asarray(counts, device=rows.device)
        self.queries = vectors[torch.arange(64 * QUERY_VECTORS) % len(vectors)].view(
            64, QUERY_VECTORS, -1
        )
        fields = {"tokens": nf.Multi(rows.shape[1], storage="f16")}
        self.collection = nf.Collection(fields=fields, device=context.accelerator.name)
        records = self.rows.split(counts.tolist())
        for first in range(0, len(records), RECORDS_PER_WRITE):
            batch = list(records[first : first + RECORDS_PER_WRITE])
            ids = [str(first + number) for number in range(len(batch))]
            self.collection.add(ids, {"tokens": batch})
        self._buckets = list(self._bucket_by_length())

    def _bucket_by_length(self) -> Iterator[tuple[Array, Array]]:
        """Yields the numbers of records that have the same length, and their rows as a 3-d copy."""
        starts = self.counts.cumsum(0) - self.counts
        for length in self.counts.unique().tolist():
            numbers = (self.counts == length).nonzero()[:, 0]
            steps = self.torch.arange(length, device=numbers.device)
            for part in numbers.split(ROWS_PER_PRODUCT // length):
                yield part, self.rows[starts[part, None] + steps]

    def search(self, queries: Array) -> list[nf.Hits]:
        hits: list[nf.Hits] = self.collection.search(queries, K, field="tokens")
        return hits

    def scores_by_buckets(
        self, queries: Array, prepare: Callable[[Array], Array] = lambda rows: rows
    ) -> Array:
        """Needs no padding and no ragged reduction, but a second, regrouped copy of the rows."""
        vectors = queries.flatten(0, 1)
        scores = self.torch.empty(len(self.counts), len(queries), device=queries.device)
        for numbers, rows in self._buckets:
            best = (prepare(rows) @ vectors.T).amax(1)
            scores[numbers] = best.view(len(numbers), len(queries), -1).sum(2, dtype=scores.dtype)
        return scores.T

    def scores_by_segments(self, queries: Array) -> Array:
        """The usual way with rows as they are: one product, and `segment_reduce`."""
        products = self.rows @ queries.flatten(0, 1).T
        best = self.torch.segment_reduce(products, "max", lengths=self.counts, unsafe=True)
        return best.view(len(best), len(queries), -1).sum(2, dtype=self.torch.float32).T

    def check(self, count: int) -> None:
        def exact(vectors: Array) -> Array:
            return self.torch.nn.functional.normalize(vectors.double(), dim=-1)

        found = self.search(self.queries[:count])[:CHECKED_QUERIES]
        truth = to_numpy(self.scores_by_buckets(exact(self.queries[: len(found)]), exact))
        for hits, scores in zip(found, truth, strict=True):
            ours = [hit.score for hit in hits]
            own = scores[[int(hit.id) for hit in hits]]
            best = np.sort(scores)[::-1][:K]
            expect(np.allclose(ours, [own, best], rtol=1e-5), "MaxSim differs from float64's")


def _passages(context: Context) -> Passages:
    return context.keep("passages", lambda: Passages(context))


def _against_pytorch(context: Context, measured: Measured, count: int, least: float | None) -> None:
    passages = _passages(context)
    halves = passages.queries[:count].half()

    def time(scores: partial[Array]) -> Timing:
        return context.device_timer.time(lambda: scores().topk(K))

    for name, way in (
        ("PyTorch, segment_reduce", passages.scores_by_segments),
        ("PyTorch, records bucketed by length", passages.scores_by_buckets),
    ):
        measured.compare(name, partial(time, partial(way, halves)), min_speed=least)


def one_query(context: Context) -> Measured:
    passages, timer = _passages(context), context.device_timer
    passages.check(1)
    queries = cycle(passages.queries.split(1))
    measured = Measured(timer.time(lambda: passages.search(next(queries))), passages.rows.nbytes)
    limit = partial(context.accelerator.time_plain_read, passages.rows, timer)
    measured.compare("a plain read", limit, min_speed=0.8)
    _against_pytorch(context, measured, 1, None)
    return measured


def batch(context: Context) -> Measured:
    passages = _passages(context)
    passages.check(len(passages.queries))
    measured = Measured(context.device_timer.time(partial(passages.search, passages.queries)))
    _against_pytorch(context, measured, len(passages.queries), 3)
    return measured


MAXSIM = Group(
    "maxsim",
    "MaxSim of queries of 32 vectors over the passages of Tokens, f16",
    [Case(f"{TOKENS} q=1", one_query), Case(f"{TOKENS} q=64", batch)],
)

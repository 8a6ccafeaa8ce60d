"""Keyword, sparse and hybrid search on the CPU. The cases on SciFact need --scifact."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

import nearfield as nf
from bench import text_set
from bench.arrays import require
from bench.case import Case, Group
from bench.context import Context
from bench.keyword_engines import Engine, Fts5, K, LanceDb, Nearfield, Tantivy
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured
from bench.scifact import SciFact
from bench.timing import Timing, time_once

QUERIES = 100
YEARS = 100
PEERS: dict[str, tuple[type[Engine], float | None]] = {
    "FTS5": (Fts5, 3),
    "LanceDB": (LanceDb, 1),
    "tantivy": (Tantivy, None),
}
# In a new process, or a small file would reuse freed memory while a large one takes fresh pages.
OPENING = """
import sys, time, nearfield
nearfield.configure(threads=1)
start = time.process_time()
collection = nearfield.Collection(sys.argv[1], read_only=True, device="cpu")
print(time.process_time() - start)
"""


def _per_query(context: Context, search: Callable[[Any], object], queries: Sequence[Any]) -> Timing:
    """The mean over a pass through the queries, whose costs vary widely."""
    timing = context.host_timer.time(lambda: [search(query) for query in queries])
    return Timing(timing.seconds / len(queries), repeats=timing.repeats)


def _passages(context: Context) -> tuple[list[str], list[str]]:
    """The passages to index, and those that the queries are made of."""
    passages = context.keep("passages", lambda: text_set.passages(context.settings.dictionaries))
    return passages[QUERIES:][: context.rows(len(passages))], passages[: context.queries(QUERIES)]


def _filled(context: Context, kind: type[Engine]) -> tuple[Any, Timing]:
    texts, _ = _passages(context)
    return context.keep(kind, lambda: time_once(lambda: kind(context.new_path(), texts)))


def _keyword_queries(context: Context, most_words: int) -> list[str]:
    """The first words of some passages, without stop words, which not every engine drops."""
    engine, _ = _filled(context, Nearfield)
    words = (re.findall("[a-z]+", passage.lower()) for passage in _passages(context)[1])
    return [" ".join([word for word in own if engine.search(word)][:most_words]) for own in words]


def indexing(context: Context) -> Measured:
    measured = Measured(_filled(context, Nearfield)[1])
    for name, (kind, _) in PEERS.items():
        measured.compare(name, partial(lambda own: _filled(context, own)[1], kind), min_speed=None)
    return measured


def searching(most_words: int, context: Context) -> Measured:
    queries = _keyword_queries(context, most_words)
    ours = [set(_filled(context, Nearfield)[0].search(query)) for query in queries]
    notes = []

    def time(name: str, kind: type[Engine]) -> Timing:
        engine, _ = _filled(context, kind)
        shared = sum(len(own & set(engine.search(q))) for own, q in zip(ours, queries, strict=True))
        share = shared / sum(map(len, ours))
        expect(share > 0.5, f"{name} finds only {share:.0%} of our hits")
        timing = _per_query(context, engine.search, queries)
        notes.append(f"{name}: {1 / timing.seconds:,.0f} queries a second, {share:.0%} of our hits")
        return timing

    measured = Measured(time("nearfield", Nearfield), notes=notes)
    for name, (kind, min_speed) in PEERS.items():
        measured.compare(name, partial(time, name, kind), min_speed)
    return measured


def scaling(context: Context) -> Measured:
    texts, _ = _passages(context)
    queries = _keyword_queries(context, most_words=10)

    def costs(count: int) -> dict[str, float]:
        path = context.new_path()
        engine, filling = time_once(lambda: Nearfield(path, texts[:count]))
        turns = cycle(enumerate(texts[:count]))

        def replace_one() -> None:
            number, text = next(turns)
            engine.collection.upsert([str(number)], None, [{"text": text}])

        def open_anew() -> float:
            return float(subprocess.check_output([sys.executable, "-c", OPENING, path]))

        return {
            "indexing": filling.seconds,
            "memory": engine.collection.info().host_bytes,
            "file": path.stat().st_size,
            "opening": Timing.of([open_anew() for _ in range(3)]).seconds,
            "a query": _per_query(context, engine.search, queries).seconds,
            "a write of one record": context.host_timer.time(replace_one).seconds,
        }

    small, large = costs(len(texts) // 10), costs(len(texts))
    return Measured(
        Timing(large["indexing"]),
        bounds=[Bound(f"{name}, 10 x", large[name] / small[name], at_most=12) for name in large],
        notes=[", ".join(f"{name} {cost:.3g}" for name, cost in large.items())],
    )


def sparse(context: Context) -> Measured:
    """Indices follow Zipf's law, and rare ones weigh more, as with a learnt sparse model."""
    scipy, random, indices = require("scipy.sparse"), np.random.default_rng(0), 30_000

    def vectors(count: int, values: int) -> Any:
        columns = (indices ** random.random(count * values)).astype(np.int64)
        weights = random.exponential(size=columns.size) * np.log1p(columns)
        places = (np.arange(count).repeat(values), columns)
        return scipy.csr_array((weights.astype(np.float32), places), (count, indices))

    rows, batch = vectors(context.rows(100_000), 120), vectors(context.queries(QUERIES), 30)
    queries = [batch[[number]] for number in range(batch.shape[0])]
    collection = nf.Collection(fields={"sparse": nf.Sparse()}, device="cpu")
    collection.add([str(row) for row in range(rows.shape[0])], {"sparse": rows})
    by_column = rows.tocsc()

    def ours(query: Any) -> list[float]:
        (hits,) = collection.search(query, K, field="sparse")
        return [hit.score for hit in hits]

    def by_scipy(query: Any) -> Any:
        return np.sort(np.partition(by_column[:, query.indices] @ query.data, -K)[-K:])[::-1]

    expect(all(np.allclose(ours(q), by_scipy(q), rtol=1e-5) for q in queries), "wrong scores")
    measured = Measured(_per_query(context, ours, queries))
    measured.compare("SciPy", lambda: _per_query(context, by_scipy, queries), min_speed=None)
    return measured


class Abstracts:
    """SciFact in a collection on a file, with years that cycle through YEARS."""

    def __init__(self, context: Context) -> None:
        self.data = SciFact(context.settings.scifact)
        self.vectors, query_vectors = self.data.embed(context.settings.model)
        self.queries = list(zip(query_vectors, self.data.queries, strict=True))
        self.collection = nf.Collection(context.new_path(), text="text", device="cpu")
        metadata = [{"text": text, "year": row % YEARS} for row, text in enumerate(self.data.texts)]
        self.collection.add([str(row) for row in range(len(metadata))], self.vectors, metadata)

    def search(self, vector: Any = None, **options: Any) -> list[int]:
        return [int(hit.id) for hit in self.collection.search(vector, K, **options)]


def relevance(context: Context) -> Measured:
    abstracts = context.keep(Abstracts, lambda: Abstracts(context))
    queries, ndcg = abstracts.queries, abstracts.data.ndcg
    bm25 = ndcg([abstracts.search(text=text) for _, text in queries])
    dense = ndcg([abstracts.search(vector) for vector, _ in queries])
    hybrid = ndcg([abstracts.search(vector, text=text) for vector, text in queries])
    return Measured(
        _per_query(context, lambda query: abstracts.search(query[0], text=query[1]), queries),
        bounds=[
            Bound("BM25", bm25, at_least=0.68),
            Bound("vectors", dense),
            Bound("hybrid", hybrid, at_least=max(0.70, bm25, dense)),
        ],
    )


def filtered_hybrid(context: Context) -> Measured:
    abstracts = context.keep(Abstracts, lambda: Abstracts(context))
    texts, vectors, before = abstracts.data.texts, abstracts.vectors, YEARS // 2
    arrow, indexes = require("pyarrow"), require("lancedb.index")
    column = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    ids = np.arange(len(texts))
    rows = arrow.table({"id": ids, "vector": column, "text": texts, "year": ids % YEARS})
    table = require("lancedb").connect(context.new_path()).create_table("abstracts", rows)
    table.create_index("text", config=indexes.FTS())
    table.create_index("year", config=indexes.BTree())

    def by_lancedb(query: Any) -> list[int]:
        search = table.search(query_type="hybrid").vector(query[0]).text(query[1]).metric("cosine")
        search = search.where(f"year < {before}", prefilter=True).limit(K).select(["id"])
        return list(search.to_arrow()["id"].to_pylist())

    def ours(query: Any) -> list[int]:
        return abstracts.search(query[0], text=query[1], where={"year": {"$lt": before}})

    def measure(search: Callable[[Any], list[int]]) -> tuple[float, Timing]:
        found = [search(query) for query in abstracts.queries]
        expect(all(row % YEARS < before for own in found for row in own), "a hit fails the filter")
        ndcg = abstracts.data.ndcg(found, lambda row: row % YEARS < before)
        return ndcg, _per_query(context, search, abstracts.queries[:: len(found) // QUERIES])

    (our_ndcg, our_timing), peers = measure(ours), {"LanceDB": measure(by_lancedb)}
    table.create_index("vector", config=indexes.HnswSq(distance_type="cosine"))
    peers["LanceDB with a graph"] = measure(by_lancedb)
    return Measured(
        our_timing,
        comparisons=[Comparison(name, timing, min_speed=5) for name, (_, timing) in peers.items()],
        bounds=[Bound("nDCG@10", our_ndcg, at_least=max(ndcg for ndcg, _ in peers.values()))],
        notes=[f"{name}: nDCG@10 {ndcg:.4f}" for name, (ndcg, _) in peers.items()],
    )


KEYWORDS = Group(
    "keywords",
    "keyword, sparse and hybrid search on the CPU",
    [
        Case("CPU Text BM25 indexing", indexing),
        Case("CPU Text BM25 one query of 3 words", partial(searching, 3)),
        Case("CPU Text BM25 one query of 10 words", partial(searching, 10)),
        Case("CPU Text BM25 ten times the records", scaling),
        Case("CPU 100k sparse vectors, one query", sparse),
        Case("CPU SciFact nDCG@10", relevance),
        Case("CPU SciFact one hybrid query, 50% pass", filtered_hybrid),
    ],
)

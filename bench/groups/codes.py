"""Compressed storage: what it saves, what it finds, and how fast."""

from functools import partial

import numpy as np

import nearfield as nf
from bench import oracle, peers
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import QUERIES, TEXT, clustered_halves
from bench.groups.graph import truth_of, walker
from bench.recall import EFS, Contestant, K
from bench.results import Bound, Comparison, Measured
from bench.timing import Timing, time_once
from bench.workload import Shape, random_queries, random_workload, short_count

FAISS_METRICS = ("euclidean", "dot")
CANDIDATES = {"int8": 24, "pq": 60, "bit": 120}
CHECKED_QUERIES = 4
"""How many queries the oracle checks on the largest corpus. Each takes a float64 for every row."""


def _text(context: Context, storage: nf.Quantized, index: str = "flat") -> nf.Corpus:
    rows, _ = TEXT.load(context)
    return nf.Corpus(rows, storage=storage, index=index, device=context.accelerator.name)


def quality(kind: str, max_bytes: float, min_recall: float, min_alone: float | None) -> Case:
    """Times 10,000 queries with the default settings, NumPy in and out."""

    def run(context: Context) -> Measured:
        (rows, queries), truth = TEXT.load(context), truth_of(context, TEXT)
        corpus, building = time_once(lambda: _text(context, nf.Quantized(kind)))
        codes = _text(context, nf.Quantized(kind, originals=None))
        size = (codes.memory().device + codes.memory().host) / rows.nbytes
        measured = Measured(
            context.host_timer.time(lambda: corpus.search(queries, K)),
            notes=[f"built in {building.seconds:.2f} s"],
        )
        least = min_alone or 0
        if kind == "pq" and codes.quantized and codes.quantized.subspaces:
            decoded = peers.faiss_pq(rows, codes.quantized.subspaces, context.settings.threads)
            ways = (nf.Corpus(decoded, metric=one, device=corpus.device) for one in FAISS_METRICS)
            theirs = max(truth.recall(way.search(queries, K).rows) for way in ways)
            measured.notes.append(f"FAISS's PQ with as many subspaces has a recall of {theirs:.4f}")
            least = theirs - 0.01
        measured.bounds = [
            Bound("bytes over those of f32", size, at_most=max_bytes),
            Bound("recall", truth.recall(corpus.search(queries, K).rows), at_least=min_recall),
            Bound("without originals", truth.recall(codes.search(queries, K).rows), at_least=least),
        ]
        return measured

    return Case(f"{TEXT} {kind} recall", run)


def scan(kind: str, shape: Shape, min_speed: float | None) -> Case:
    """Times a scan with the originals on the device and a fixed `ef`, so all work is done there.

    Short codes rank random rows poorly, so a note gives the time and recall without a fixed `ef`.
    """

    def run(context: Context) -> Measured:
        plain, queries = random_workload(context, shape), random_queries(context, shape)
        storage = nf.Quantized(kind, originals="device")
        corpus = nf.Corpus(plain.rows, storage=storage, device=context.accelerator.name)
        own = to_numpy(corpus.search(plain.rows[: len(queries)], K).rows)[:, 0]
        oracle.expect((own == np.arange(len(queries))).all(), "a row does not find itself")
        timer = context.device_timer
        peer = Comparison("f16", timer.time(lambda: plain.corpus.search(queries, K)), min_speed)
        exact = to_numpy(corpus.search(queries, K, exact=True).rows)
        searches = [partial(corpus.search, queries, K, ef=ef) for ef in (CANDIDATES[kind], None)]
        fixed, usual = (timer.time(search) for search in searches)
        recalls = [_share_found(to_numpy(search().rows), exact) for search in searches]
        note = f"recall {recalls[0]:.3f}; without ef {recalls[1]:.3f}, in {usual.seconds:.5f} s"
        return Measured(fixed, comparisons=[peer], notes=[note])

    return Case(f"{short_count(shape.rows)}x{shape.dim} {kind} q={shape.queries}", run)


def walk(kind: str, recall: float, min_speed: float | None) -> Case:
    def run(context: Context) -> Measured:
        theirs = walker(context, TEXT, "f16")
        corpus = _text(context, nf.Quantized(kind, originals="device"), "hnsw")
        ours = Contestant.walking(kind, corpus, theirs.queries, theirs.truth)
        efs = {one: one.least_ef(recall) for one in (ours, theirs)}
        timings = [
            context.device_timer.time(partial(one.search, one.queries, ef))
            for one, ef in efs.items()
        ]
        return Measured(
            timings[0],
            comparisons=[Comparison("f16", timings[1], min_speed)],
            notes=[
                one.describe(ef, len(one.queries) / timing.seconds)
                for (one, ef), timing in zip(efs.items(), timings, strict=True)
            ],
        )

    return Case(f"{TEXT} {kind} graph recall {recall}", run)


def _share_found(found: Array, exact: Array) -> float:
    return float((found[:, :, None] == exact[:, None, :]).any(axis=2).mean())


# Among so many clusters, a walk needs more edges than the default to find the right one.
LARGE_GRAPH = nf.Hnsw(m=32, ef_construction=200)


def at_scale(count: int, dim: int, max_seconds: float, recall: float, min_rate: float) -> Case:
    """The recall is against nearfield's exact search, which the oracle checks."""

    def run(context: Context) -> Measured:
        asked = context.queries(QUERIES)
        vectors = clustered_halves(context, context.rows(count) + asked, dim)
        rows, queries = to_numpy(vectors[asked:]), vectors[:asked].float()
        del vectors
        context.accelerator.trim()
        corpus, building = time_once(
            lambda: nf.Corpus(
                rows,
                metric="euclidean",
                storage=nf.Quantized("int8", originals="device"),
                index=LARGE_GRAPH,
                device=context.accelerator.name,
            )
        )
        few = queries[:CHECKED_QUERIES]
        checked = corpus.search(few, K, exact=True)
        exact = to_numpy(corpus.search(queries, K, exact=True).rows)
        search = partial(corpus.search, queries, K, method="walk")
        for ef in EFS:
            if (reached := _share_found(to_numpy(search(ef=ef).rows), exact)) >= recall:
                break
        timing = context.device_timer.time(partial(search, ef=ef))
        held = corpus.memory().device
        del corpus, search  # The oracle needs their GPU memory.
        on_gpu = context.accelerator.torch.from_numpy(rows).to(context.accelerator.name)
        oracle.check_search(checked, on_gpu, few, K, "euclidean")
        return Measured(
            timing,
            comparisons=[Comparison("the goal", Timing(asked / min_rate), max_time=1)],
            bounds=[
                Bound(f"recall at ef {ef}", reached, at_least=recall),
                Bound("seconds to build", building.seconds, at_most=max_seconds),
            ],
            notes=[f"{held / 1e9:.1f} GB with the originals"],
        )

    return Case(f"generated {short_count(count)}x{dim} int8 graph", run)


ONE = Shape(10**7, 384)
BATCH = Shape(10**7, 384, queries=1024)

CODES = Group(
    "codes",
    "compressed storage on the GPU, k=10",
    [
        quality("int8", max_bytes=0.27, min_recall=0.99, min_alone=0.97),
        quality("pq", max_bytes=0.07, min_recall=0.95, min_alone=None),
        quality("bit", max_bytes=0.045, min_recall=0.95, min_alone=None),
        walk("int8", 0.95, min_speed=1.4),
        walk("int8", 0.99, None),
        walk("pq", 0.95, None),
        walk("bit", 0.95, None),
        scan("int8", ONE, min_speed=1.7),
        scan("pq", ONE, None),
        scan("bit", ONE, min_speed=5),
        *(scan(kind, BATCH, None) for kind in ("int8", "pq", "bit")),
    ],
)

SCALE = Group(
    "scale",
    "one large graph on the GPU, of generated rows in clusters, k=10",
    [at_scale(10**8, 96, max_seconds=300, recall=0.9, min_rate=1e6)],
)

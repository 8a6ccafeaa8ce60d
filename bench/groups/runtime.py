"""The pool, the budget, threads and statistics."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

import nearfield as nf
from bench.arrays import to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT
from bench.groups.graph import RECALL, walker
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured, UnavailableError
from bench.timing import Timing, time_once
from bench.workload import ROW_SEED

MEBIBYTE = 2**20
WIDE = 768
THREADS = 16


def _gpu_memory() -> nf.MemoryStats:
    return max(nf.stats().memory, key=lambda held: (held.device != "cpu", held.requests))


def _resident_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmRSS"))


def _mixed_calls(context: Context) -> list[Callable[[], object]]:
    """Searches of many shapes from the host and from the GPU, and a collection that is written."""
    accelerator, random = context.accelerator, np.random.default_rng(ROW_SEED)
    rows = accelerator.unit_rows(2000, 64, ROW_SEED)
    on_host, ids = to_numpy(rows), count()
    flat, graph = nf.Corpus(rows), nf.Corpus(rows, index="hnsw")
    collection = nf.Collection()
    collection.add(range(len(on_host)), on_host, [{"n": n % 7} for n in range(len(on_host))])
    numbers, calls = accelerator.permutation(len(rows)), list[Callable[[], object]]()

    def add_calls(size: int, k: int) -> None:
        queries, picked, some = rows[:size], numbers[:size], on_host[:size]
        calls.extend(
            [
                lambda: flat.search(queries, k),
                lambda: flat.search(some[0], k),
                lambda: graph.search(queries, k, exclude=picked),
                lambda: flat.gather(picked),
                lambda: nf.topk(queries, k),
                lambda: collection.search(some[0], k, where={"n": size % 7}),
            ]
        )

    for size, k in random.integers(1, [65, 21], (40, 2)).tolist():
        add_calls(size, k)
    calls.append(lambda: collection.upsert(next(ids) % len(on_host), on_host[:1], {"n": 0}))
    return calls


def steady(context: Context) -> Measured:
    """Checks for leaks: the first half may fill pools and caches, but the second must not grow."""
    tenth = 200 if context.settings.quick else 10**5
    calls = cycle(_mixed_calls(context))
    peaks, residents = list[float](), list[float]()

    def run() -> None:
        for _ in range(10):
            for call in islice(calls, tenth):
                call()
            context.accelerator.synchronize()
            peaks.append(_gpu_memory().peak / MEBIBYTE)
            residents.append(_resident_bytes() / MEBIBYTE)

    nf.trim()
    nf.reset_stats()
    _, timing = time_once(run)
    held = _gpu_memory()
    return Measured(
        timing,
        bounds=[
            Bound("percent of buffers not reused", 100 * (1 - held.reused / held.requests), 1),
            Bound("MiB more at the GPU's peak", peaks[-1] - peaks[4], 0.5),
            Bound("MiB more on the host", residents[-1] - residents[4], 2),
        ],
        details={"peaks": peaks, "residents": residents},
        notes=[f"{held.reused:,} of {held.requests:,} buffers reused; peak {held.peak:,} bytes"],
    )


@contextmanager
def _budget(limit: int) -> Iterator[None]:
    nf.configure(memory_limit=limit)
    nf.reset_stats()
    try:
        yield
    finally:
        nf.configure(memory_limit=0)


def _time_upload(context: Context, size: int) -> Timing:
    """Times PyTorch's upload of `size` bytes from pinned memory."""
    torch, part = context.accelerator.torch, min(size, 256 * MEBIBYTE)
    source = torch.empty(part, dtype=torch.uint8, pin_memory=True)
    target = torch.empty(part, dtype=torch.uint8, device=context.accelerator.name)
    timing = context.device_timer.scaled(0.1).time(lambda: target.copy_(source, non_blocking=True))
    return Timing(timing.seconds * size / part)


def beyond_budget(limit: int, batches: list[int]) -> Case:
    """Searches beyond memory_limit, against the slower of uploading and of searching in place."""

    def run(context: Context) -> Measured:
        accelerator, timer = context.accelerator, context.host_timer
        accelerator.free_memory()  # Skips the case on a CPU.
        budget = 4 * MEBIBYTE if context.settings.quick else limit
        rows = accelerator.unit_rows(4 * budget // (2 * WIDE), WIDE, ROW_SEED, "f16")
        queries = to_numpy(accelerator.unit_rows(max(batches), WIDE, ROW_SEED + 1))
        parts = [queries[: context.queries(size)] for size in batches]
        whole = nf.Corpus.adopt(rows)
        truths = [whole.search(part) for part in parts]
        in_place = [timer.time(partial(whole.search, part)) for part in parts]
        upload = _time_upload(context, 3 * budget)
        del whole
        context.release()

        with _budget(budget):
            corpus, loading = time_once(lambda: nf.Corpus(rows, storage="f16"))
            measured = Measured(loading)
            for part, truth, compute in zip(parts, truths, in_place, strict=True):
                found = corpus.search(part)
                expect(np.allclose(found.scores, truth.scores, atol=1e-6), "the scores differ")
                expect(np.mean(found.rows == truth.rows) > 0.999, "the rows differ")
                ours = timer.time(partial(corpus.search, part)).seconds
                least = max(upload.seconds, compute.seconds)
                measured.bounds.append(
                    Bound(f"time over the limit, q={len(part)}", ours / least, 1 / 0.7)
                )
                measured.notes.append(
                    f"q={len(part)}: {ours * 1e3:.0f} ms on {found.plan.device}; the upload takes "
                    f"{upload.seconds * 1e3:.0f}, and a search in place {compute.seconds * 1e3:.0f}"
                )
            measured.bounds.append(Bound("peak over the budget", _gpu_memory().peak / budget, 1))
        return measured

    return Case(f"{4 * limit >> 30} GiB x{WIDE} f16 on a budget of {limit >> 30}", run)


def threads(device: str | None) -> Case:
    def run(context: Context) -> Measured:
        program = context.settings.programs / "nearfield_bench_threads"
        if not program.exists():
            raise UnavailableError(f"no {program}: build it, or pass --programs")
        ours = walker(context, PHOTO_SIFT, "f16")

        def save() -> list[Path]:
            paths = [context.new_path(), context.new_path()]
            rows, queries = PHOTO_SIFT.load(context)
            gpu = context.accelerator.name
            nf.Corpus(rows, metric="euclidean", storage="f16", index="hnsw", device=gpu).save(
                paths[0]
            )
            nf.Corpus(queries, metric="euclidean", device="cpu").save(paths[1])
            return paths

        arguments = [*context.keep("files", save), device or context.accelerator.name]
        arguments += [ours.least_ef(RECALL), context.host_timer.budget, 1, THREADS]
        output = subprocess.check_output([program, *map(str, arguments)], text=True)
        one, many = map(float, output.split())
        return Measured(
            Timing(1 / many),
            comparisons=[Comparison("one thread", Timing(1 / one), min_speed=8)],
            notes=[f"{many:,.0f} queries a second, against {one:,.0f}"],
        )

    return Case(f"{PHOTO_SIFT} f16, {THREADS} C++ threads on {device or 'the GPU'}", run)


def statistics(rows: int, device: str | None) -> Case:
    def run(context: Context) -> Measured:
        vectors = np.random.default_rng(ROW_SEED).standard_normal((rows, 128), dtype=np.float32)
        corpus, query = nf.Corpus(vectors, device=device or context.accelerator.name), vectors[0]

        def searches(counted: bool) -> None:
            nf.configure(statistics=counted)
            for _ in range(20):
                corpus.search(query)

        calls = [lambda: searches(False), lambda: searches(True)]
        off, on = context.host_timer.time_alternately(calls, context.queries(500))
        return Measured(
            Timing(on.seconds / 20),
            comparisons=[Comparison("without", Timing(off.seconds / 20), max_time=1.02)],
        )

    return Case(f"statistics, {rows}x128 q=1 on {device or 'the GPU'}", run)


RUNTIME = Group(
    "runtime",
    "the pool, the budget, threads and statistics",
    [
        statistics(100, "cpu"),
        statistics(10_000, "cpu"),
        statistics(10_000, None),
        Case("a million mixed calls", steady),
        beyond_budget(2**31, [1024, 10_000]),
        threads(None),
        threads("auto"),
    ],
)

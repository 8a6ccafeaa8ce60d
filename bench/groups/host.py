"""Calls that cross between the host and the GPU."""

import numpy as np

import nearfield as nf
from bench.arrays import Array, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.timing import Timing
from bench.workload import ROW_SEED, Shape, Storage, random_queries, random_workload, short_count

F16_ROUNDING = {"rtol": 2**-10, "atol": 2**-24}


def round_trip(shape: Shape, max_microseconds: float) -> Case:
    """NumPy queries in, NumPy results out. The call itself waits, so nothing else has to."""

    def run(context: Context) -> Measured:
        workload, timer, k = random_workload(context, shape), context.host_timer, shape.k
        corpus, rows, torch = workload.corpus, workload.rows, context.accelerator.torch
        on_device = random_queries(context, shape)
        queries, halves = to_numpy(on_device), on_device.half().cpu()
        workload.check(corpus.search(queries, k), on_device, k)

        def pytorch() -> tuple[Array, Array]:
            best = torch.topk(halves.to(rows.device) @ rows.T, k)
            return best.values.cpu(), best.indices.cpu()

        goal = Timing(max_microseconds * 1e-6)
        measured = Measured(timer.time(lambda: corpus.search(queries, k)))
        measured.comparisons = [
            Comparison("the goal", goal, max_time=1),
            Comparison("PyTorch", timer.time(pytorch)),
        ]
        if context.settings.profile:
            workload.add_profile(measured, queries, k)
        return measured

    return Case(f"host to host {shape}", run)


def upload(count: int, dim: int, storage: Storage, min_rows_per_second: float) -> Case:
    """Times building a corpus from float32 rows in ordinary, pageable memory."""

    def run(context: Context) -> Measured:
        accelerator, timer = context.accelerator, context.device_timer
        torch = accelerator.torch
        on_device = accelerator.unit_rows(context.rows(count), dim, ROW_SEED)
        rows = context.keep(("upload", count, dim), lambda: _in_numpy_memory(context, on_device))

        def build() -> nf.Corpus:
            return nf.Corpus(rows, storage=storage, device=accelerator.name)

        stored = torch.from_dlpack(build().gather(torch.arange(len(rows), device=on_device.device)))
        tolerance = F16_ROUNDING if storage == "f16" else {"rtol": 0, "atol": 0}
        expect(stored.allclose(on_device, **tolerance), "the stored rows differ from the input")

        measured = Measured(timer.time(build), bytes=rows.nbytes, one_target_suffices=True)
        bare_copy = timer.time(lambda: on_device.copy_(torch.from_numpy(rows)))
        goal = Timing(len(rows) / min_rows_per_second)
        measured.comparisons = [
            Comparison(f"{min_rows_per_second / 1e6:g}M rows a second", goal, min_speed=1),
            Comparison("a bare copy", bare_copy, min_speed=0.8),
        ]
        measured.details["rows_per_second"] = len(rows) / measured.timing.seconds
        return measured

    return Case(f"upload {short_count(count)}x{dim} f32 to {storage}", run)


def _in_numpy_memory(context: Context, tensor: Array) -> Array:
    """A copy that NumPy allocated, since PyTorch's host memory is paged differently."""
    array = np.empty(tuple(tensor.shape), np.float32)
    context.accelerator.torch.from_numpy(array).copy_(tensor)
    return array


LATENCY = Group(
    "latency",
    "one search from Python, host to host",
    [round_trip(Shape(10_000, 128), max_microseconds=30)],
)

UPLOAD = Group(
    "upload",
    "building a GPU corpus from NumPy; either target suffices",
    [
        upload(10**6, 768, "f16", min_rows_per_second=5e6),
        upload(10**6, 768, "f32", min_rows_per_second=5e6),
    ],
)

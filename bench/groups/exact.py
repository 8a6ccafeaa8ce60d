"""Exact search with the queries and results on the GPU."""

from dataclasses import replace
from functools import partial

from bench import datasets, peers
from bench.case import Case, Group
from bench.context import Context
from bench.results import Comparison, Measured
from bench.workload import Shape, Workload, random_queries, random_workload


def _measure(context: Context, shape: Shape, profile: bool = False) -> Measured:
    queries = random_queries(context, shape)
    return random_workload(context, shape).measure(queries, shape.k, context.device_timer, profile)


def against_others(shape: Shape, read: float | None = None, pytorch: float | None = None) -> Case:
    """`read` and `pytorch` are targets: multiples of the speed of a plain read and of PyTorch."""

    def run(context: Context) -> Measured:
        timer = context.device_timer
        measured = _measure(context, shape, context.settings.profile)
        rows = random_workload(context, shape).rows
        if read is not None:
            limit = partial(context.accelerator.time_plain_read, rows, timer)
            measured.compare("a plain read", limit, min_speed=read)
        peer = partial(peers.time_pytorch, rows, random_queries(context, shape), shape.k, timer)
        measured.compare("PyTorch", peer, min_speed=pytorch)
        return measured

    return Case(str(shape), run)


def against_itself(shape: Shape, usual: Shape, label: str, max_time: float) -> Case:
    def run(context: Context) -> Measured:
        measured = _measure(context, shape, context.settings.profile)
        other = _measure(context, usual).timing
        measured.comparisons = [Comparison(label, other, max_time=max_time)]
        return measured

    return Case(str(shape), run)


def on_photo_sift(shape: Shape, max_time: float) -> Case:
    """Real, clustered rows under the Euclidean metric, against random ones of the same shape."""

    def run(context: Context) -> Measured:
        accelerator, settings = context.accelerator, context.settings
        rows, queries = (
            accelerator.torch.asarray(part, device=accelerator.name)
            for part in datasets.PHOTO_SIFT.load(context)
        )
        workload = Workload(rows.half(), accelerator.name, datasets.PHOTO_SIFT.metric)
        measured = workload.measure(queries, shape.k, context.device_timer, settings.profile)
        random = _measure(context, shape).timing
        measured.comparisons = [Comparison("random rows", random, max_time=max_time)]
        return measured

    return Case(f"Photo-SIFT {shape}", run)


def on_tokens(shape: Shape, read: float) -> Case:
    """One query a call, against a plain read of the rows."""

    def run(context: Context) -> Measured:
        accelerator, timer = context.accelerator, context.device_timer
        rows, queries = datasets.TOKENS.load_on_device(context)
        rows = rows.half() if shape.storage == "f16" else rows
        workload = Workload(rows, accelerator.name, datasets.TOKENS.metric, **shape.options)
        measured = Measured(timer.time(workload.single_searches(queries, shape.k)), rows.nbytes)
        if context.settings.profile:
            workload.add_profile(measured, queries[:1], shape.k)
        limit = partial(accelerator.time_plain_read, rows, timer)
        measured.compare("a plain read", limit, min_speed=read)
        return measured

    return Case(f"Tokens {shape}", run)


WIDE_BATCH = Shape(10**6, 768, queries=1024)
WIDE_BATCH_NO_SKETCH = replace(WIDE_BATCH, sketch=False)
ONE_TOKEN = Shape(datasets.TOKENS.rows, 384)
NARROW_BATCH = Shape(10**6, 128, queries=10_000)

EXACT = Group(
    "exact",
    "exact search on the GPU, random unit rows",
    [
        against_others(Shape(10**7, 384), read=0.96),
        against_others(Shape(10**7, 384, k=1024), read=0.90),
        against_others(Shape(10**7, 384, queries=64), read=0.80, pytorch=2.5),
        against_others(Shape(10**7, 384, sketch=False), read=0.96),
        against_others(Shape(10**7, 384, k=1024, sketch=False), read=0.90),
        against_others(Shape(10**7, 384, queries=64, sketch=False), read=0.80, pytorch=2.5),
        against_others(Shape(10**7, 384, queries=1024), pytorch=5.5),
        against_others(WIDE_BATCH, pytorch=5),
        against_others(replace(WIDE_BATCH, storage="f32"), pytorch=5),
        against_itself(replace(WIDE_BATCH, k=100), WIDE_BATCH, "k=10", max_time=1.25),
        against_others(WIDE_BATCH_NO_SKETCH, pytorch=3.2),
        against_itself(
            replace(WIDE_BATCH_NO_SKETCH, storage="f32"), WIDE_BATCH_NO_SKETCH, "f16 rows", 2.2
        ),
        against_others(NARROW_BATCH, pytorch=8),
    ],
)

SIFT = Group(
    "sift",
    "exact Euclidean search on the GPU, real descriptors",
    [on_photo_sift(NARROW_BATCH, max_time=1.25)],
)

TOKENS = Group(
    "tokens",
    "exact search on the GPU, real embeddings, a different query in each call",
    [
        on_tokens(ONE_TOKEN, read=2.5),
        on_tokens(replace(ONE_TOKEN, storage="f32"), read=4.5),
        on_tokens(replace(ONE_TOKEN, sketch=False), read=0.96),
        on_tokens(replace(ONE_TOKEN, storage="f32", sketch=False), read=0.96),
    ],
)

"""The Vulkan back end beside the vendor's own, with NumPy in and out on both."""

from functools import partial

import nearfield as nf
from bench import oracle
from bench.arrays import to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT, clustered_halves
from bench.groups.graph import truth_of
from bench.recall import Contestant, K
from bench.results import Comparison, Measured, UnavailableError
from bench.timing import Timing, time_once
from bench.workload import Shape

RECALL = 0.95


def _devices(context: Context) -> tuple[str, str]:
    """The Vulkan device and its peer. A software driver only shows that the cases run."""
    try:
        ours = nf.Corpus([[1]], device="vulkan").device
    except nf.DeviceError as error:
        raise UnavailableError(str(error)) from None
    is_software = any(found.id == ours and "software" in found.features for found in nf.devices())
    if is_software and not context.settings.quick:
        raise UnavailableError("Vulkan has only a software driver")
    return ours, context.device_or_cpu


def exact(shape: Shape, min_speed: float | None, max_seconds: float | None) -> Case:
    def run(context: Context) -> Measured:
        devices = _devices(context)
        made = clustered_halves(context, context.rows(shape.rows), shape.dim)
        asked = made[: context.queries(shape.queries)].float() + 0.01
        rows, queries = to_numpy(made), to_numpy(asked)
        timings = []
        for device in devices:
            corpus = nf.Corpus(rows, storage="f16", device=device)
            oracle.check_search(corpus.search(queries, K), made, asked, K, "cosine")
            timings.append(context.host_timer.time(partial(corpus.search, queries, K)))
        comparisons = [Comparison(devices[1], timings[1], min_speed=min_speed)]
        if max_seconds:
            comparisons.append(Comparison("the goal", Timing(max_seconds), max_time=1))
        return Measured(timings[0], rows.nbytes, 2 * len(queries) * rows.size, comparisons)

    return Case(str(shape), run)


def _build(context: Context, device: str) -> nf.Corpus:
    rows, _ = PHOTO_SIFT.load(context)
    return nf.Corpus(rows, metric=PHOTO_SIFT.metric, storage="f16", index="hnsw", device=device)


def building(context: Context) -> Measured:
    """Times the second build, since the first also compiles the shaders."""
    ours, theirs = _devices(context)
    PHOTO_SIFT.load(context)
    first, timing = (time_once(partial(_build, context, ours))[1] for _ in range(2))
    return Measured(
        timing,
        comparisons=[
            Comparison(theirs, time_once(partial(_build, context, theirs))[1]),
            Comparison("the goal", Timing(15), max_time=1),
        ],
        notes=[f"the first build took {first.seconds:.2f} s"],
    )


def walking(context: Context) -> Measured:
    devices = _devices(context)
    (_, queries), truth = PHOTO_SIFT.load(context), truth_of(context, PHOTO_SIFT)
    timings, notes = [], []
    for device in devices:
        walker = Contestant.walking(device, _build(context, device), queries, truth)
        ef = walker.least_ef(RECALL)
        timings.append(context.host_timer.time(partial(walker.search, queries, ef)))
        notes.append(walker.describe(ef, len(queries) / timings[-1].seconds))
    peer = Comparison(devices[1], timings[1], min_speed=0.5)
    return Measured(timings[0], comparisons=[peer], notes=notes)


VULKAN = Group(
    "vulkan",
    "Vulkan against the GPU's own back end, f16 rows, NumPy in and out",
    [
        exact(Shape(10**7, 384), min_speed=0.85, max_seconds=None),
        exact(Shape(10**6, 768, queries=1024), min_speed=None, max_seconds=0.07),
        Case(f"{PHOTO_SIFT} build", building),
        Case(f"{PHOTO_SIFT} recall {RECALL}", walking),
    ],
)

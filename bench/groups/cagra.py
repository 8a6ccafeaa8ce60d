"""Graphs on the GPU against cuVS's CAGRA, which always has f16 rows and its fastest settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import nearfield as nf
from bench.cagra_tuning import TunedCagra
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import PHOTO_SIFT, TEXT, TOKENS, WIDE, Dataset
from bench.recall import Contestant, GroundTruth, K
from bench.results import Curve, Measured
from bench.timing import Call, Timing, time_once
from bench.workload import Storage

METRIC = "euclidean"
"""Both libraries rank by the same distance. All the rows of a set of embeddings have one length."""
STORAGES: tuple[Storage, ...] = ("f16", "f32")
CURVE_RECALLS = (0.9, 0.95, 0.98, 0.99)
ROUNDS = 11


class Contest:
    """The indexes of one data set, each built when a case first needs it."""

    def __init__(self, context: Context, dataset: Dataset) -> None:
        accelerator = context.accelerator
        place = partial(accelerator.torch.asarray, device=accelerator.name)
        self._context = context
        self._rows, self.queries = dataset.load_on_device(context)
        self._truth = GroundTruth(self._rows, self.queries, dataset.metric, place)
        accelerator.trim()  # Otherwise PyTorch keeps the memory that the ground truth took.

    @staticmethod
    def of(dataset: Dataset, context: Context) -> "Contest":
        def make() -> Contest:
            context.release()  # Frees the previous data set and its indexes.
            return Contest(context, replace(dataset, metric=METRIC))

        return context.keep(("contest", dataset), make)

    def corpus(self, storage: Storage) -> nf.Corpus:
        device = self._context.accelerator.name
        return self._context.keep(
            ("corpus", storage),
            lambda: nf.Corpus(
                self._rows, metric=METRIC, storage=storage, index="hnsw", device=device
            ),
        )

    def ours(self, storage: Storage, method: str | None) -> Contestant:
        name, corpus = f"nearfield {storage}", self.corpus(storage)
        return self._context.keep(
            ("ours", storage, method),
            lambda: Contestant.searching(name, corpus, self.queries, self._truth, method),
        )

    def cagra(self) -> TunedCagra:
        def build() -> TunedCagra | Exception:
            try:
                return TunedCagra(self._rows, self.queries, self._truth)
            except Exception as error:  # Kept, so that each case does not repeat a slow failure.
                return error

        built = self._context.keep("CAGRA", build)
        if isinstance(built, Exception):
            raise built
        return built


def search(
    dataset: Dataset, storage: Storage, recall: float, method: str | None, min_speed: float
) -> Case:
    """With no `method`, the planner chooses one, which may be an exact scan."""

    def run(context: Context) -> Measured:
        contest, timer = Contest.of(dataset, context), context.device_timer
        ours, queries = contest.ours(storage, method), contest.queries
        ef = ours.least_ef(recall)
        our_search = partial(ours.search, queries, ef)
        measured = Measured(timer.time_alternately([our_search], ROUNDS)[0])

        def time_in_turns_with_cagra() -> Timing:
            cagra = contest.cagra()
            setting = cagra.fastest(recall, timer)
            calls: list[Call] = [our_search, partial(cagra.search, setting)]
            measured.timing, theirs = timer.time_alternately(calls, ROUNDS)
            measured.notes.append(cagra.describe(setting, theirs.seconds))
            return theirs

        measured.compare("CAGRA", time_in_turns_with_cagra, min_speed)
        used = contest.corpus(storage).search(queries, K, ef=ef, method=method).plan.method
        rate = len(queries) / measured.timing.seconds
        measured.notes.insert(0, f"{ours.describe(ef, rate)}, by a {used}")
        return measured

    return Case(f"{dataset} {storage} {method or 'planned'} recall {recall}", run)


def curves(dataset: Dataset) -> Case:
    """Each point is the least effort that reaches one of CURVE_RECALLS. The planner chooses."""

    def run(context: Context) -> Measured:
        contest, timer = Contest.of(dataset, context), context.device_timer
        cagra = contest.cagra()

        def our_point(storage: Storage, recall: float) -> tuple[float, Call]:
            ours = contest.ours(storage, None)
            ef = ours.least_ef(recall)
            return ours.recall(ef), partial(ours.search, ours.queries, ef)

        def their_point(recall: float) -> tuple[float, Call]:
            setting = cagra.fastest(recall, timer)
            return cagra.recall(setting), partial(cagra.search, setting)

        def trace(name: str, point: Callable[[float], tuple[float, Call]]) -> Curve:
            recalls, calls = zip(*map(point, CURVE_RECALLS), strict=True)
            timings = timer.time_alternately(calls, ROUNDS)
            rates = [len(contest.queries) / timing.seconds for timing in timings]
            return Curve(name, positions=list(recalls), rates=rates)

        def trace_all() -> list[Curve]:
            ours = [trace(f"nearfield {one}", partial(our_point, one)) for one in STORAGES]
            return [*ours, trace("cuVS CAGRA f16", their_point)]

        traced, timing = time_once(trace_all)
        return Measured(timing, curves=traced)

    return Case(f"{dataset} curves", run)


def cases(dataset: Dataset) -> list[Case]:
    searches = [
        search(dataset, storage, recall, method, min_speed)
        for storage in STORAGES
        for recall in (0.95, 0.99)
        for method, min_speed in ((None, 3), ("walk", 2))
    ]
    return [*searches, curves(dataset)]


CAGRA = Group(
    "cagra",
    "graphs on the GPU against cuVS's CAGRA, 10,000 queries, Euclidean, k=10",
    [case for dataset in (PHOTO_SIFT, TEXT, WIDE, TOKENS) for case in cases(dataset)],
)

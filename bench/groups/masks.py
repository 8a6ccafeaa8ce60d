"""The planner's choice for a mask, against each of the methods that it could have chosen."""

from collections.abc import Callable
from functools import partial
from itertools import product

import nearfield as nf
from bench.arrays import Array, library_of, to_numpy
from bench.case import Case, Group
from bench.context import Context
from bench.datasets import TEXT, TOKENS, Dataset
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.table import duration
from bench.timing import Timing

K = 10
SHARES = (0.5, 0.1, 0.01, 0.001, 0.0001)
MAX_TIME = 1.3
MOST_LISTED = 2**24
"""A list of rows for each query is tried only if they come to no more than this."""
HOPELESS = 3
"""A method that takes this many times as long as the planner's choice is timed only once."""
ROUNDS = 3

Search = Callable[[], nf.Neighbors]


def _corpus(context: Context, dataset: Dataset, index: str) -> nf.Corpus:
    def make() -> nf.Corpus:
        rows, _ = dataset.load_on_device(context)
        device = context.accelerator.name
        return nf.Corpus(rows, metric=dataset.metric, storage="f16", index=index, device=device)

    return context.keep(("corpus", dataset, index), make)


def _queries_and_order(
    context: Context, dataset: Dataset, count: int, is_opposed: bool
) -> tuple[Array, Array]:
    """The queries, and the rows in the order in which they come to pass a mask.

    For an opposed mask, the queries are the rows that are most like one vector, and the first rows
    to pass are those least like it.
    """
    rows, queries = dataset.load_on_device(context)
    if not is_opposed:
        return queries[:count], context.accelerator.permutation(len(rows))
    order = (rows @ queries[0]).argsort()
    return rows[order[-count:]], order


def _methods(corpus: nf.Corpus, queries: Array, mask: Array, passing: int) -> dict[str, Search]:
    def score() -> nf.Neighbors:
        library = library_of(mask)
        listed = library.broadcast_to(library.where(mask)[0], (len(queries), passing))
        return corpus.search(queries, K, allow=listed)

    search = partial(corpus.search, queries, K)
    methods: dict[str, Search] = {
        "scan": partial(search, allow=mask, method="scan"),
        "scan without the mask": partial(search, method="scan"),
    }
    if corpus.hnsw:
        methods["walk"] = partial(search, allow=mask, method="walk")
    if len(queries) * passing <= MOST_LISTED:
        methods["score"] = score
    return methods


def _race(context: Context, ours: Search, methods: dict[str, Search]) -> tuple[Timing, Comparison]:
    """Returns our time, and that of the fastest method."""
    timer = context.device_timer
    [first] = timer.time_alternately([ours], 3)
    times = {name: timer.time_alternately([call], 1)[0] for name, call in methods.items()}
    # The first call of a method may have had to load kernels or allocate.
    bar = max(HOPELESS * first.seconds, 0.02)
    hopeful = [name for name, timing in times.items() if timing.seconds < bar]
    # Each is called twice and timed on the second call, so none finds another's rows in the cache.
    calls = [ours, *(methods[name] for name in hopeful)]
    twice = [call for call in calls for _ in range(2)]
    timing, *others = timer.time_alternately(twice, ROUNDS)[1::2]
    times.update(zip(hopeful, others, strict=True))
    best = min(times, key=lambda name: times[name].seconds)
    return timing, Comparison(best, times[best], max_time=MAX_TIME)


def worst_mask(dataset: Dataset, index: str, count: int, kind: str) -> Case:
    """Tries each share, with the mask on the host and on the device, and reports the worst."""

    def run(context: Context) -> Measured:
        corpus = _corpus(context, dataset, index)
        queries, order = _queries_and_order(
            context, dataset, context.queries(count), kind == "opposed"
        )
        races, notes = [], []
        for share, place in product(SHARES, ("host", "device")):
            passing = max(K, round(share * len(corpus)))
            flags = order.new_zeros(len(corpus)).index_fill_(0, order[:passing], 1).bool()
            on_host = to_numpy(flags)
            mask = on_host if place == "host" else flags
            ours = partial(corpus.search, queries, K, allow=mask)
            found = ours()
            expect((to_numpy(found.counts) == K).all(), f"a query does not have {K} results")
            expect(on_host[to_numpy(found.rows)].all(), "a result does not pass the mask")
            timing, best = _race(context, ours, _methods(corpus, queries, mask, passing))
            races.append((timing, best))
            notes.append(
                f"{share:.2%} on the {place}: {duration(timing.seconds)} by {found.plan.method}, "
                f"{1 / best.speed(timing):.2f} x the time of {best.against}"
            )
        timing, best = min(races, key=lambda race: race[1].speed(race[0]))
        return Measured(timing, comparisons=[best], notes=notes)

    return Case(f"{dataset} {index} q={count} {kind}", run)


MASKS = Group(
    "masks",
    "Masks of 50% to 0.01% of the rows: the worst, against the best of walk, scan and score",
    [
        worst_mask(dataset, index, count, kind)
        for dataset, batch in ((TEXT, 10_000), (TOKENS, 2_000))
        for index in ("flat", "hnsw")
        for count in (1, 100, batch)
        for kind in ("random", "opposed")
    ],
)

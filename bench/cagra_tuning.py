"""Finds the fastest settings at which cuVS's CAGRA reaches a recall."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

from bench import peers
from bench.arrays import Array
from bench.oracle import expect
from bench.recall import GroundTruth, K
from bench.timing import Timer

DEGREES = (32, 64)
SEARCH_WIDTHS = (1, 2, 4)
ITOPK_SIZES = (32, 64, 96, 128, 192, 256, 384, 512)
"""CAGRA rounds `itopk_size` up to a multiple of 32, and its kernel for batches takes up to 512."""
SIZES_TRIED = 2
"""A longer list of candidates with fewer iterations can be faster than the shortest that works."""
SPARE_ITERATIONS = 32
TRIAL_ROUNDS = 3


@dataclass(frozen=True)
class Setting:
    """The names are those of cuVS's IndexParams and SearchParams."""

    graph_degree: int
    search_width: int
    itopk_size: int
    max_iterations: int


class TunedCagra:
    """A CAGRA graph of each degree, with the recall of every setting tried so far."""

    def __init__(self, rows: Array, queries: Array, truth: GroundTruth) -> None:
        rows, queries = rows.half(), queries.half()
        self._graphs = {degree: peers.Cagra(rows, queries, K, degree) for degree in DEGREES}
        self._truth, self._query_count = truth, len(queries)
        self._recalls: dict[Setting, float] = {}
        self._fastest: dict[float, Setting] = {}

    def search(self, setting: Setting) -> None:
        graph = self._graphs[setting.graph_degree]
        graph.search(setting.search_width, setting.itopk_size, setting.max_iterations)

    def recall(self, setting: Setting) -> float:
        if setting not in self._recalls:
            self.search(setting)
            found = self._graphs[setting.graph_degree].found()
            self._recalls[setting] = self._truth.recall_with_gaps(found)
        return self._recalls[setting]

    def fastest(self, recall: float, timer: Timer) -> Setting:
        if recall not in self._fastest:
            settings = [
                self._with_fewest_iterations(setting, recall)
                for degree, width in product(DEGREES, SEARCH_WIDTHS)
                for setting in islice(self._reaching(recall, degree, width), SIZES_TRIED)
            ]
            expect(settings, f"CAGRA does not reach a recall of {recall}")
            calls = [partial(self.search, setting) for setting in settings]
            seconds = [trial.seconds for trial in timer.time_alternately(calls, TRIAL_ROUNDS)]
            self._fastest[recall] = settings[seconds.index(min(seconds))]
        return self._fastest[recall]

    def describe(self, setting: Setting, seconds: float) -> str:
        return (
            f"CAGRA: {self._query_count / seconds:,.0f} queries a second at degree "
            f"{setting.graph_degree}, width {setting.search_width}, itopk {setting.itopk_size}, "
            f"{setting.max_iterations} iterations, recall {self.recall(setting):.4f}; "
            f"built in {self._graphs[setting.graph_degree].build_seconds:.1f} s"
        )

    def _reaching(self, recall: float, degree: int, width: int) -> Iterator[Setting]:
        """Yields each size that reaches the recall, with iterations enough to converge."""
        for size in ITOPK_SIZES:
            setting = Setting(degree, width, size, 2 * size // width + SPARE_ITERATIONS)
            if self.recall(setting) >= recall:
                yield setting

    def _with_fewest_iterations(self, setting: Setting, recall: float) -> Setting:
        options = [replace(setting, max_iterations=n + 1) for n in range(setting.max_iterations)]
        return options[bisect_left(options, recall, hi=len(options) - 1, key=self.recall)]

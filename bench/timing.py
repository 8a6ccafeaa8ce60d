"""Wall-clock timing within a budget."""

import gc
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
Call = Callable[[], object]

MIN_REPEATS = 3
TURNS = 21
WARM_UP_SHARE = 0.25


@dataclass(frozen=True)
class Timing:
    """The median and range of a call's times. A fixed goal has a time and no repeats."""

    seconds: float
    fastest: float | None = None
    slowest: float | None = None
    repeats: int = 0

    @staticmethod
    def of(times: Sequence[float]) -> "Timing":
        return Timing(statistics.median(times), min(times), max(times), len(times))


def time_once(call: Callable[[], T]) -> tuple[T, Timing]:
    """Times one call that is too long to repeat. The call must wait for its own work."""
    start = perf_counter()
    result = call()
    return result, Timing.of([perf_counter() - start])


@dataclass(frozen=True)
class Timer:
    """Times calls, each followed by `synchronize`, for about `budget` seconds."""

    budget: float
    synchronize: Call = lambda: None

    def time(self, call: Call) -> Timing:
        gc.disable()
        try:
            self._repeat(call, self.budget * WARM_UP_SHARE, at_least=1)
            times = self._repeat(call, self.budget, at_least=MIN_REPEATS)
        finally:
            gc.enable()
        return Timing.of(times)

    def time_best(self, variants: Sequence[Call]) -> Timing:
        """Times the fastest variant afresh, so that a lucky trial is not what is reported."""
        if len(variants) == 1:
            return self.time(variants[0])
        share = self.budget / len(variants)

        def trial(call: Call) -> float:
            self._repeat(call, 0, at_least=1)
            return statistics.median(self._repeat(call, share, at_least=1))

        return self.time(min(variants, key=trial))

    def time_in_turns(self, contestants: Sequence[Callable[["Timer"], Timing]]) -> list[Timing]:
        """Times contestants in many short turns, so that a drift in speed affects all alike."""
        brief = self.scaled(1 / TURNS / len(contestants))
        turns = [[contestant(brief) for contestant in contestants] for _ in range(TURNS)]
        return [Timing.of([one.seconds for one in own]) for own in zip(*turns, strict=True)]

    def time_alternately(self, calls: Sequence[Call], rounds: int) -> list[Timing]:
        """Like time_in_turns, for calls that are warm already, with a single call in each turn."""
        turns = [[self._repeat(call, 0, at_least=1)[0] for call in calls] for _ in range(rounds)]
        return [Timing.of(own) for own in zip(*turns, strict=True)]

    def scaled(self, factor: float) -> "Timer":
        return replace(self, budget=self.budget * factor)

    def _repeat(self, call: Call, seconds: float, at_least: int) -> list[float]:
        synchronize = self.synchronize
        synchronize()
        times: list[float] = []
        deadline = perf_counter() + seconds
        while len(times) < at_least or perf_counter() < deadline:
            start = perf_counter()
            result = call()
            synchronize()
            times.append(perf_counter() - start)
            del result  # Only now, so that freeing a corpus is not part of building it.
        return times

"""What a case finds: its time, what that is compared with, and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from bench.timing import Timing

Verdict = Literal["met", "missed", "measured", "incomplete", "skipped", "failed"]


class UnavailableError(Exception):
    """The machine lacks something that a case needs, so the case is skipped."""


class WrongResultError(Exception):
    """A result disagrees with the oracle, so the case fails and is not timed."""


@dataclass(frozen=True)
class Comparison:
    """A time that ours is set against: a peer's, a limit, a fixed goal or another of our own."""

    against: str
    timing: Timing
    min_speed: float | None = None
    """The target, as a multiple of the other's speed."""
    max_time: float | None = None
    """The target, as a multiple of the other's time."""

    def speed(self, ours: Timing) -> float:
        return self.timing.seconds / ours.seconds

    def met(self, ours: Timing) -> bool | None:
        """None if there is no target."""
        if self.min_speed is not None:
            return self.speed(ours) >= self.min_speed
        if self.max_time is not None:
            return 1 / self.speed(ours) <= self.max_time
        return None


@dataclass(frozen=True)
class Bound:
    """A target that is not a time."""

    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    def met(self) -> bool:
        is_high = self.at_most is not None and self.value > self.at_most
        return not is_high and (self.at_least is None or self.value >= self.at_least)

    def __str__(self) -> str:
        limits = {"at most": self.at_most, "at least": self.at_least}
        stated = (f"{name} {limit:.4g}" for name, limit in limits.items() if limit)
        return ", ".join([f"{self.name}: {self.value:.4g}", *stated])


@dataclass
class Curve:
    """Queries a second, against recall or against the share of the records that a filter passes."""

    name: str
    axis: Literal["recall@10", "share that passes"] = "recall@10"
    positions: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)


@dataclass
class Measured:
    """A checked and timed call."""

    timing: Timing
    bytes: int | None = None
    """The bytes of the call's input. A search that uses sketches reads only some of them."""
    operations: int | None = None
    """The floating-point operations of its GEMM."""
    comparisons: list[Comparison] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)
    """The comparisons that could not be made, and why."""
    one_target_suffices: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    """Further numbers, for the JSON file."""
    notes: list[str] = field(default_factory=list)
    """Further lines, for the table."""

    @property
    def gigabytes_per_second(self) -> float | None:
        return self.bytes / self.timing.seconds / 1e9 if self.bytes else None

    @property
    def teraflops(self) -> float | None:
        return self.operations / self.timing.seconds / 1e12 if self.operations else None

    def compare(self, against: str, time: Callable[[], Timing], min_speed: float | None) -> None:
        """Times a peer or a limit. If it is missing or fails, our own time is still reported."""
        try:
            self.comparisons.append(Comparison(against, time(), min_speed=min_speed))
        except Exception as error:
            self.omissions.append(f"not compared with {against}: {error!r}")

    def verdict(self) -> Verdict:
        if self.omissions:
            return "incomplete"
        outcomes = [comparison.met(self.timing) for comparison in self.comparisons]
        targets = [met for met in outcomes if met is not None]
        targets += [bound.met() for bound in self.bounds]
        if not targets:
            return "measured"
        return "met" if (any(targets) if self.one_target_suffices else all(targets)) else "missed"


@dataclass(frozen=True)
class Result:
    """A case that has been run. One that was skipped or failed has a reason and no measurement."""

    group: str
    name: str
    verdict: Verdict
    measured: Measured | None = None
    reason: str = ""
    traceback: str = ""

"""Cases, and the named groups that they come in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bench.context import Context
from bench.results import Measured, Result


@dataclass(frozen=True)
class Case:
    """One line of the table. A case measures its own baselines, so it can be run alone."""

    name: str
    run: Callable[[Context], Measured]


@dataclass(frozen=True)
class Group:
    """Cases that share data, which is freed when the last has run."""

    name: str
    title: str
    cases: Sequence[Case]
    summarize: Callable[[Sequence[Result]], list[str]] | None = None
    """For a group too long to read: lines to print instead of one for each measured case."""

    def matching(self, texts: Sequence[str]) -> "Group":
        """Keeps the matching cases. A space is added to names, so "k=10 " leaves out k=100."""
        cases = [case for case in self.cases if any(text in f"{case.name} " for text in texts)]
        return replace(self, cases=cases)

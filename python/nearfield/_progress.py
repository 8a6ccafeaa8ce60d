"""The bar that progress=True draws."""

import sys
from collections.abc import Callable

from nearfield._errors import bad_argument

Progress = Callable[[str, int, int], object]

_WIDTH = 30


class Bar:
    """A line on standard error for each stage, redrawn whenever its text changes."""

    def __init__(self) -> None:
        self.line = ""
        self._stage = ""

    def __call__(self, stage: str, done: int, total: int) -> None:
        if total:
            self.show(stage, 100 * done // total, f"of {total:,}")
        else:
            self.draw(stage, f"{stage} {done:,}")

    def __del__(self) -> None:
        # The call holds the only reference, so this runs as the call ends, even by an error.
        self.end_line()

    def show(self, stage: str, percent: int, note: str) -> None:
        filled = "#" * (_WIDTH * percent // 100)
        self.draw(stage, f"{stage} [{filled:<{_WIDTH}}] {percent:3}% {note}")

    def draw(self, stage: str, line: str) -> None:
        if stage != self._stage:
            self.end_line()
            self._stage = stage
        if line != self.line:
            self.line = line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def end_line(self) -> None:
        if self.line:
            self.line = ""
            print(file=sys.stderr)


def progress_callback(progress: object) -> Progress:
    if progress is True:
        return Bar()
    if not callable(progress):
        raise bad_argument("progress", progress, "True, or a function of (stage, done, total)")
    return progress

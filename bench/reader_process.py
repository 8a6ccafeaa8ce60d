"""A read-only collection on the CPU in a child process, whose memory can be measured or capped.

The child runs this module. Requests and replies are pickled, on its standard input and output.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.results import UnavailableError
from bench.timing import Timing, time_once


class ReaderProcess:
    """A context manager that ends the child. Call `wait_until_ready` before any request."""

    def __init__(self, threads: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(threads)],
            cwd=Path(__file__).parents[1],
            # Each thread of NumPy's BLAS reserves memory, which a cap would count.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.pid = self._process.pid

    def __enter__(self) -> "ReaderProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def wait_until_ready(self) -> None:
        """Returns when the child has imported nearfield."""
        self._receive()

    def open(self, path: Path, **options: bool) -> float:
        """Opens the collection, once. Returns the seconds that this took."""
        seconds: float = self._ask((path, options))
        return seconds

    def search(self, queries: NDArray[np.float32]) -> tuple[list[list[str]], Timing]:
        """Searches for one query at a time. Returns the ids that each found, and their timing."""
        ids, timing = self._ask(queries)
        return ids, timing

    def memory(self, field: str) -> int:
        """The bytes that Linux reports under a name such as "Pss" or "Anonymous"."""
        folder = Path(f"/proc/{self.pid}")
        paths = [path for path in (folder / "smaps_rollup", folder / "smaps") if path.exists()]
        if not paths:
            raise UnavailableError("this system does not report a process's PSS")
        lines = paths[0].read_text().splitlines()
        return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    def _ask(self, request: object) -> Any:
        assert self._process.stdin is not None
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return self._receive()

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            status = self._process.wait()
            raise ChildProcessError(f"the reader ended with status {status}") from None


def _reply(value: object) -> None:
    pickle.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _serve(threads: int) -> None:
    nf.configure(threads=threads)
    _reply("ready")
    path, options = pickle.load(sys.stdin.buffer)
    collection, opening = time_once(
        lambda: nf.Collection(path, read_only=True, device="cpu", **options)
    )
    _reply(opening.seconds)
    while True:
        ids, times = [], []
        for query in pickle.load(sys.stdin.buffer):
            hits, timing = time_once(partial(collection.search, query))
            ids.append([hit.id for hit in hits])
            times.append(timing.seconds)
        _reply((ids, Timing.of(times)))


if __name__ == "__main__":
    with suppress(EOFError):
        _serve(int(sys.argv[1]))

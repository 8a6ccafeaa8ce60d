"""A limit on a child process's memory, page cache included, by a Linux control group (cgroup)."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.results import UnavailableError

CGROUPS = Path("/sys/fs/cgroup")


@contextmanager
def memory_cap(limit: int) -> Iterator[Callable[[int], object]]:
    """Yields a function that puts a process, by its id, under a cap of `limit` bytes.

    The process must end before the block does. The new cgroup is inside this process's own, whose
    limits still apply and whose settings are not changed. Skips the case if none can be made.
    """
    with ExitStack() as stack:
        try:
            parent, limit_file, swap_file = _own_cgroup()
            group = parent / f"nearfield-bench-{os.getpid()}"
            group.mkdir()
            stack.callback(group.rmdir)
            _set(group / limit_file, limit)
            if (group / swap_file).exists():
                _set(group / swap_file, 0)
        except OSError as error:
            raise UnavailableError(f"no memory cap can be set ({error.strerror})") from error
        yield lambda pid: _set(group / "cgroup.procs", pid)


def _own_cgroup() -> tuple[Path, str, str]:
    """This process's cgroup, and the names of the files that limit memory and swapping."""
    unified = ""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "memory" in controllers.split(","):
            return CGROUPS / f"memory{path}", "memory.limit_in_bytes", "memory.swappiness"
        if not controllers:
            unified = path
    return CGROUPS / unified.lstrip("/"), "memory.max", "memory.swap.max"


def _set(path: Path, value: int) -> None:
    with path.open("r+") as file:  # Never creates the file, which would limit nothing.
        file.write(str(value))

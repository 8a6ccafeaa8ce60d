"""What cases share: the settings, the GPU, and data that is costly to make."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, TypeVar

import nearfield as nf
from bench.accelerator import Accelerator
from bench.timing import Timer

T = TypeVar("T")

SECONDS_PER_TIMING = 0.4
QUICK_SECONDS_PER_TIMING = 0.002
QUICK_ROWS = 4_000
QUICK_QUERIES = 20


@dataclass(frozen=True)
class Settings:
    device: str
    threads: int
    quick: bool
    profile: bool
    photos: Path
    dictionaries: Path
    model: str
    programs: Path
    linguistic_data: Path | None
    scifact: Path | None


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.host_timer = Timer(QUICK_SECONDS_PER_TIMING if settings.quick else SECONDS_PER_TIMING)
        self._accelerator: Accelerator | None = None
        self._kept: dict[Hashable, Any] = {}
        nf.configure(threads=settings.threads)

    @property
    def accelerator(self) -> Accelerator:
        """The GPU groups' device. Skips the running case if there is none."""
        if self._accelerator is None:
            self._accelerator = Accelerator(self.settings.device, self.settings.threads)
        return self._accelerator

    @property
    def device_or_cpu(self) -> str:
        """The GPU if there is one, for the cases that mean something on the CPU too."""
        name = self.settings.device
        return name if any(found.id.startswith(name) for found in nf.devices()) else "cpu"

    def new_path(self) -> Path:
        """A path for a temporary file, which is removed with the group's data."""
        folder = self.keep("folder", TemporaryDirectory)
        return Path(mkdtemp(dir=folder.name)) / "data"

    @property
    def device_timer(self) -> Timer:
        return Timer(self.host_timer.budget, self.accelerator.synchronize)

    def rows(self, count: int) -> int:
        """The number of rows to use for a case that names `count`: fewer in a quick run."""
        return min(count, QUICK_ROWS) if self.settings.quick else count

    def queries(self, count: int) -> int:
        return min(count, QUICK_QUERIES) if self.settings.quick else count

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """Returns `make()`, cached under `key` until the next `release`."""
        if key not in self._kept:
            self._kept[key] = make()
        value: T = self._kept[key]
        return value

    def release(self) -> None:
        """Frees what was kept, and the memory that nearfield and PyTorch hold for reuse."""
        if folder := self._kept.pop("folder", None):
            folder.cleanup()
        self._kept.clear()
        nf.trim()
        if self._accelerator is not None:
            self._accelerator.trim()

"""Arrays that are slow to make, kept on disk between runs and memory-mapped from there."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def cached(name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    return cached_together(name, lambda: {name: make()})


def cached_together(name: str, make: Callable[[], Mapping[str, NDArray[Any]]]) -> NDArray[Any]:
    """Returns the array `name`. If it is missing, saves every array that `make` returns."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = home / "nearfield"
    if not (folder / f"{name}.npy").exists():
        for made, array in make().items():
            folder.mkdir(parents=True, exist_ok=True)
            partial = folder / f"{made}.partial.npy"
            np.save(partial, array)
            partial.replace(folder / f"{made}.npy")
    # Copy-on-write, because PyTorch warns about arrays that are read-only.
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))

"""The hardware and software that a run's numbers belong to."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import nearfield as nf

LIBRARIES = (
    "numpy",
    "torch",
    "cupy",
    "chromadb",
    "faiss",
    "lancedb",
    "hnswlib",
    "opencv",
    "scikit-image",
)
DEVICE_FIELDS = (
    "id",
    "name",
    "total_memory",
    "driver",
    "architecture",
    "compute_units",
    "features",
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_flags() -> set[str]:
    """Linux's names for the processor's features; none on other systems."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return next((set(line.split()) for line in lines if line.startswith("flags")), set())


def describe_machine() -> dict[str, Any]:
    # Match by prefix, since CuPy, FAISS and OpenCV come under several distribution names.
    installed = {(found.name or "").lower(): found for found in metadata.distributions()}
    versions = {
        name: found.version for name, found in installed.items() if name.startswith(LIBRARIES)
    }
    return {
        "platform": platform.platform(),
        "devices": [{key: getattr(info, key) for key in DEVICE_FIELDS} for info in nf.devices()],
        "versions": {"nearfield": nf.__version__, "python": platform.python_version(), **versions},
    }

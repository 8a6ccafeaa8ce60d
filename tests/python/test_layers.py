"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENGINE = {"base", "compute", "runtime", "store", "index"}
MAY_USE = {
    "src/base": set(),
    "src/compute": {"base"},
    "src/backends/cpu": {"base", "compute"},
    "src/backends/gpu": {"base", "compute"},
    "src/backends/vulkan": {"base", "compute"},
    "src/runtime": {"base", "compute"},
    "src/store": {"base"},
    "src/index": ENGINE,
    "src/collection": ENGINE,
    "semantics": ENGINE,
}
# What joins a layer to the back ends.
EXCEPTIONS = {
    "src/runtime/backends.cc": {"backends/cpu", "backends/gpu", "backends/vulkan"},
    "semantics/src/kernel.cu": {"backends/gpu"},
}
LAYERS = {folder.removeprefix("src/") for folder in MAY_USE}


def sources(folder):
    return [
        path for path in (ROOT / folder).rglob("*") if path.suffix in {".h", ".cc", ".cu", ".cuh"}
    ]


def layers_in(path):
    text = path.read_text(encoding="utf-8")
    return (
        set(re.findall(r'#include "(?:nearfield/(?=semantics))?((?:backends/)?\w+)[/.]', text))
        & LAYERS
    )


def test_every_source_is_in_a_layer():
    assert set(sources("src")) <= {path for folder in MAY_USE for path in sources(folder)}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_layer_includes_only_those_below_it(folder):
    for path in sources(folder):
        name = path.relative_to(ROOT).as_posix()
        allowed = MAY_USE[folder] | EXCEPTIONS.get(name, set()) | {folder.removeprefix("src/")}
        assert layers_in(path) <= allowed, name

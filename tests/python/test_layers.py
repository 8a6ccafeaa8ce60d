"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BELOW_INDEX = {"base", "compute", "runtime", "store"}
INDEX = {
    "arrays": "",
    "hnsw": "",
    "segment": "arrays hnsw",
    "filter": "arrays segment",
    "quantize": "arrays segment",
    "placement": "arrays hnsw segment",
    "build": "arrays hnsw segment quantize placement",
    "search": "arrays segment filter placement",
    "io": "arrays hnsw segment filter placement build search",
    "api": "arrays hnsw segment filter quantize placement build search io",
}
COLLECTION = {"records": "", "filter": "records", "engine": "records filter"}
INTERFACE = "index/api/vector_store.h"


def folders_of(layer, uses, below):
    return {
        f"src/{layer}/{folder}": below | {f"{layer}/{other}" for other in others.split()}
        for folder, others in uses.items()
    }


MAY_USE = {
    "src/base": set(),
    "src/compute": {"base"},
    "src/backends/cpu": {"base", "compute"},
    "src/backends/gpu": {"base", "compute"},
    "src/backends/vulkan": {"base", "compute"},
    "src/runtime": {"base", "compute"},
    "src/store": {"base"},
    **folders_of("index", INDEX, BELOW_INDEX - {"store"}),
    **folders_of("collection", COLLECTION, BELOW_INDEX | {INTERFACE}),
    "semantics": BELOW_INDEX,
}
MAY_USE["src/index/io"] |= {"store"}
MAY_USE["src/index/api"] |= {"store"}
# What joins a layer to the back ends.
EXCEPTIONS = {
    "src/runtime/backends.cc": {"backends/cpu", "backends/gpu", "backends/vulkan"},
    "semantics/src/kernel.cu": {"backends/gpu"},
}


def sources(folder):
    return [
        path for path in (ROOT / folder).rglob("*") if path.suffix in {".h", ".cc", ".cu", ".cuh"}
    ]


def private_headers_in(path):
    included = re.findall(r'#include "([^"]+)"', path.read_text(encoding="utf-8"))
    return [
        header
        for header in included
        if (ROOT / "src" / header).exists() or header.startswith("nearfield/semantics")
    ]


def test_every_source_is_in_a_layer():
    assert set(sources("src")) <= {path for folder in MAY_USE for path in sources(folder)}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_layer_includes_only_those_below_it(folder):
    assert sources(folder)
    own = "nearfield" if folder == "semantics" else folder.removeprefix("src/")
    for path in sources(folder):
        name = path.relative_to(ROOT).as_posix()
        allowed = MAY_USE[folder] | EXCEPTIONS.get(name, set()) | {own}
        for header in private_headers_in(path):
            assert any(Path(header).is_relative_to(layer) for layer in allowed), (name, header)


@pytest.mark.parametrize("page", ["architecture.md", "internals/extending.md"])
def test_the_files_that_the_manual_names_exist(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+/[\w-]+\.(?:h|cc|cu|cuh|py|glsl))`", text)
    assert named
    assert [
        name for name in named if not any((ROOT / top / name).exists() for top in ("", "src"))
    ] == []

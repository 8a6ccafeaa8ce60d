"""Includes point one way, and only base/platform knows the operating system."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BELOW_INDEX = {"base", "compute", "runtime", "store"}
INDEX = {
    "arrays": "",
    "hnsw": "arrays",
    "segment": "arrays hnsw",
    "filter": "arrays segment",
    "quantize": "arrays segment",
    "placement": "arrays hnsw segment",
    "build": "arrays hnsw segment quantize placement",
    "search": "arrays hnsw segment filter placement",
    "cluster": "arrays segment placement build search",
    "io": "arrays hnsw segment filter placement build search",
    "api": "arrays hnsw segment filter quantize placement build search io",
}
COLLECTION = {
    "records": "",
    "text": "",
    "inverted": "text",
    "filter": "records text",
    "fields": "records text inverted filter",
    "state": "records filter fields",
    "search": "records filter fields state",
    "browse": "records filter fields state search",
    "engine": "records filter fields state search browse",
}
SERVER = {"catalog": "http", "qdrant": "http catalog", "status": "http catalog qdrant"}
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
    **folders_of("server", SERVER, BELOW_INDEX | {"collection"}),
    "src/server/http": {"base"},
    "src/server": BELOW_INDEX | {"collection"},
    "semantics": BELOW_INDEX,
}
MAY_USE["src/index/io"] |= {"store"}
MAY_USE["src/index/api"] |= {"store"}
# What joins a layer to the back ends.
EXCEPTIONS = {
    "src/runtime/backends.cc": {"backends/cpu", "backends/gpu", "backends/vulkan"},
    "semantics/src/kernel.cu": {"backends/gpu"},
}

PLATFORM_SOURCES = [ROOT / "src/base/platform" / system for system in ("posix", "windows")]
# Standard headers have no suffix. Any other that is not one of these libraries' is the system's.
LIBRARIES = (
    "cuda|hip/|hwy/|libstemmer|nanobind/|numpy/|nvtx3/|openssl/|pugixml|simdjson|sqlite3|utf8proc"
    "|vulkan/|xxhash"
)
SYSTEM_SPECIFIC = re.compile(
    rf"#\s*include <(?!{LIBRARIES})[^>]+\.h>"
    r'|#\s*include "base/platform/(?:posix|windows)/'
    r"|\b(?:_WIN32|_WIN64|__MINGW\d+__|__APPLE__|__linux__|__unix__|__GLIBC__|_POSIX_\w+)\b"
    r'|"/(?:proc|sys|dev)/'
    # The standard headers happen to declare these on POSIX systems.
    r"|\b(?:aligned_alloc|fileno|fseeko|ftello|getpid|mkdtemp|posix_\w+|pthread_\w+|setenv)\("
)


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


@pytest.mark.parametrize("folder", [*MAY_USE, "include", "python/bindings"])
def test_only_the_platform_layer_calls_the_operating_system(folder):
    found = [
        (path.relative_to(ROOT).as_posix(), text)
        for path in sources(folder)
        if path.parent not in PLATFORM_SOURCES
        for text in SYSTEM_SPECIFIC.findall(path.read_text(encoding="utf-8"))
    ]
    assert found == []


def test_every_posix_source_has_one_for_windows():
    posix, windows = ({path.name for path in folder.glob("*.cc")} for folder in PLATFORM_SOURCES)
    assert posix
    assert posix <= windows


@pytest.mark.parametrize("page", ["architecture.md", "internals/extending.md"])
def test_the_files_that_the_manual_names_exist(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+/[\w-]+\.(?:h|cc|cu|cuh|py|glsl))`", text)
    assert named
    assert [
        name for name in named if not any((ROOT / top / name).exists() for top in ("", "src"))
    ] == []

"""What the package makes public."""

import pkgutil
from pathlib import Path

import nearfield as nf
from support import run_script

PACKAGE = Path(nf.__file__).parent
MODULES = {"io", "langchain", "llama_index", "milvus", "ray", "semantics", "sklearn"}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_nothing_is_public_by_accident():
    assert public(vars(nf)) - MODULES == public(nf.__all__)
    assert public(module.name for module in pkgutil.iter_modules([str(PACKAGE)])) == MODULES


def test_importing_the_package_imports_no_integration():
    loaded = run_script("import sys; print(*sys.modules)")
    assert "nearfield" in loaded
    assert [
        name for name in loaded if name.startswith(("langchain", "llama_index", "sklearn"))
    ] == []


def test_classes_belong_to_the_package():
    classes = [value for value in vars(nf).values() if isinstance(value, type)]
    assert {value.__module__ for value in classes} == {"nearfield"}

"""The committed type stubs are those that the bindings generate."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import nearfield as nf

PACKAGE = Path(nf.__file__).parent
SCRIPT = Path(__file__).parents[2] / "scripts" / "stubs.py"


def unformatted(stub):
    return ast.unparse(ast.parse(stub.read_text()))


def test_the_stubs_are_up_to_date(tmp_path):
    pytest.importorskip("nanobind")
    pytest.importorskip("nearfield.semantics", exc_type=ImportError)
    subprocess.run([sys.executable, SCRIPT, tmp_path], check=True)
    generated = tmp_path / "nearfield"
    stubs = {stub.relative_to(PACKAGE) for stub in PACKAGE.rglob("*.pyi")}
    assert stubs == {stub.relative_to(generated) for stub in generated.rglob("*.pyi")}
    for stub in stubs:
        assert unformatted(PACKAGE / stub) == unformatted(generated / stub), "run `make stubs`"


def test_only_a_parameter_that_takes_none_is_optional():
    stub = unformatted(PACKAGE / "_core.pyi")
    assert "k: SupportsIndex=10" in stub
    assert "ef: SupportsIndex | None=None" in stub
    assert "originals: str | None='host'" in stub


def test_type_checkers_are_told_that_the_package_has_types():
    assert (PACKAGE / "py.typed").exists()

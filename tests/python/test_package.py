"""What the package makes public, and that its stub tells the truth."""

import ast
import pkgutil
from pathlib import Path

import nearfield as nf
from nearfield import _core
from support import run_script

PACKAGE = Path(nf.__file__).parent
MODULES = {"io", "langchain", "ray", "semantics"}


def public(names):
    return {name for name in names if not name.startswith("_")}


def declarations(scope):
    kinds = (ast.ClassDef, ast.FunctionDef)
    return {node.name: node for node in scope.body if isinstance(node, kinds)}


def stub_parameters(function):
    """The parameters as source text, without their types."""
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    return ast.unparse(function.args)


def bound_parameters(function):
    signature, _, defaults = function.__nb_signature__[0]  # A second one explains bad calls.
    for index, value in reversed(list(enumerate(defaults or ()))):
        signature = signature.replace(f"\\{index}", repr(value))
    return stub_parameters(ast.parse(f"{signature}: ...").body[0]).removesuffix(", /")


def check_scope(stub, bound):
    declared = declarations(stub)
    assert public(declared) == public(vars(bound)), bound
    for name, node in declared.items():
        member = vars(bound)[name]
        if isinstance(node, ast.ClassDef):
            check_scope(node, member)
        elif "property" in map(ast.unparse, node.decorator_list):
            assert isinstance(member, property), name
        else:
            assert stub_parameters(node) == bound_parameters(member), name


def test_the_stub_matches_the_bindings():
    check_scope(ast.parse((PACKAGE / "_core.pyi").read_text()), _core)
    assert (PACKAGE / "py.typed").exists()


def test_nothing_is_public_by_accident():
    assert public(vars(nf)) - MODULES == public(nf.__all__)
    assert public(module.name for module in pkgutil.iter_modules([str(PACKAGE)])) == MODULES


def test_importing_the_package_imports_no_integration():
    loaded = run_script("import sys; print(*sys.modules)")
    assert "nearfield" in loaded
    assert [name for name in loaded if "langchain" in name] == []


def test_classes_belong_to_the_package():
    classes = [value for value in vars(nf).values() if isinstance(value, type)]
    assert {value.__module__ for value in classes} == {"nearfield"}

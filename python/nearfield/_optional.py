"""Libraries that only some features need."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nearfield._errors import Error


def require(module: str, purpose: str) -> Any:
    """Import a module, or raise an Error that says how to get it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        is_absent = (error.name or "").partition(".")[0] == package
        cause = "" if is_absent else f", which does not load ({error})"
        raise Error(f"{purpose} needs {package}{cause}: pip install {package}") from error


@contextmanager
def imports_for(importer: str, package: str, modules: Sequence[str]) -> Iterator[None]:
    """Surrounds an integration's imports. If one of `modules` is missing, says how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) not in modules:
            raise
        message = f"{importer} needs {package}: pip install {package}"
        raise ModuleNotFoundError(message, name=module) from None

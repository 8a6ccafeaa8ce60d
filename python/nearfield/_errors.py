"""The exceptions, and the wording that messages share."""

import re
import reprlib


class Error(Exception):
    """The base class of nearfield's exceptions."""

    row: int | None = None
    """The position of the bad row or query in the call's input, if the error concerns one."""


class InvalidArgument(Error, ValueError):
    """The call was refused, and nothing changed."""


class OutOfMemory(Error, MemoryError):
    """Host or device memory ran out. Existing objects stay usable."""


class Timeout(Error, TimeoutError):
    """The call's timeout passed."""


class StorageError(Error, OSError):
    """A file could not be read or written."""


class Busy(Error):
    """Another writer keeps this one out of a file, or a queue is full. Try again later."""


class DeviceError(Error):
    """A device is missing or has failed."""


# Tracebacks and pickles name a class by its module, and this one is private.
for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "nearfield"


def describe(value: object) -> str:
    """Name a value briefly, for a message."""
    if value is None or isinstance(value, (int, float, str, bytes, list, tuple)):
        return reprlib.repr(value)
    return f"an object of type {type(value).__name__}"


def bad_argument(name: str, value: object, expected: str) -> InvalidArgument:
    return InvalidArgument(f"{name} is {describe(value)}, but it must be {expected}")


def bad_row(name: str, row: int, problem: str) -> InvalidArgument:
    """The error for one row of the argument `name`."""
    error = InvalidArgument(f"{'query' if name == 'queries' else 'row'} {row} {problem}")
    error.row = row
    return error


def cause_of(error: Error) -> str:
    """An error's message without its leading row number, which counts only within one call."""
    return re.sub(r"^(row|query) \d+ ", "", str(error))

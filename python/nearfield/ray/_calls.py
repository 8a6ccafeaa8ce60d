"""Waiting for remote calls, and their failures as nearfield's errors."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray import exceptions

from nearfield._errors import DeviceError, Error, OutOfMemory, Timeout

_OUT_OF_MEMORY = (
    MemoryError,
    exceptions.ObjectStoreFullError,
    exceptions.OutOfDiskError,
    exceptions.OutOfMemoryError,
)
_LOST = (
    exceptions.LocalRayletDiedError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.RayActorError,
    exceptions.WorkerCrashedError,
)
_LONGEST_WAIT = 1e9  # Seconds. Ray's clocks overflow on much more.


class Deadline:
    """The end of a call's `timeout`, which has been checked."""

    def __init__(self, timeout: float | None) -> None:
        self._seconds = math.inf if timeout is None else float(timeout)
        self._end = time.monotonic() + self._seconds

    def remaining(self) -> float | None:
        """The seconds left, or None if there is no timeout. Raises Timeout if none are left."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise self._passed()
        return seconds if seconds < _LONGEST_WAIT else None

    def result(self, reference: Any) -> Any:
        """Waits for a remote call, and raises the Error that it may have returned."""
        try:
            value = ray.get(reference, timeout=self.remaining())
        except exceptions.GetTimeoutError:
            raise self._passed() from None
        if isinstance(value, Error):
            raise self._passed() if isinstance(value, Timeout) else value
        return value

    def _passed(self) -> Timeout:
        return Timeout(f"the call did not finish within its timeout of {self._seconds:g} seconds")


@contextmanager
def translated(subject: str) -> Iterator[None]:
    """Turns Ray's errors into nearfield's, which say that `subject` failed."""
    try:
        yield
    except (exceptions.RayError, MemoryError) as error:
        cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
        if isinstance(error, Error) and cause is error:
            raise
        if isinstance(cause, _OUT_OF_MEMORY):
            raise OutOfMemory(f"{subject} ran out of memory: {cause}") from error
        if isinstance(cause, _LOST):
            raise DeviceError(f"{subject} is lost: {cause}") from error
        raise Error(f"{subject} failed: {error}") from error


@contextmanager
def numbered_from(first_row: int) -> Iterator[None]:
    """Adds `first_row` to the row number of an error raised inside the block."""
    try:
        yield
    except Error as error:
        if error.row is not None:
            error.row += first_row
            error.args = (re.sub(r"^row \d+", f"row {error.row}", str(error)),)
        raise

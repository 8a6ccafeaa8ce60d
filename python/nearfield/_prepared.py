"""Futures for the library's pool of searchers."""

from __future__ import annotations

import atexit
import itertools
import os
import struct
import threading
import weakref
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from nearfield._core import Neighbors, Pool, Submission
from nearfield._errors import DeviceError
from nearfield._signatures import explains_bad_calls

_TICKET = struct.Struct("Q")
_STOP = 0


class AwaitableFuture(Future[Neighbors]):
    def __await__(self) -> Generator[Any, None, Neighbors]:
        import asyncio  # noqa: PLC0415 - slow to import, and loaded already if anything awaits

        return asyncio.wrap_future(self).__await__()


class _Courier:
    """A thread that completes futures, as the workers write their tickets to a pipe.

    Python code never runs on a worker, so a future's callback may do anything, even close the pool.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._process = os.getpid()
        self._tickets = itertools.count(_STOP + 1)
        self._pending: dict[int, tuple[AwaitableFuture, Submission]] = {}
        self._pending_lock = threading.Lock()
        self._stopping = threading.Lock()  # Taken once and never released.
        self._read_end, self._write_end = os.pipe()
        self._thread = threading.Thread(target=self._run, name="nearfield-futures", daemon=True)
        _running.add(self)
        self._thread.start()

    def submit(self, queries: object, stream: object) -> AwaitableFuture:
        if os.getpid() != self._process:  # Before the lock, which the parent may have held.
            raise DeviceError("this pool's workers did not survive fork; prepare a new one")
        future = AwaitableFuture()
        future.set_running_or_notify_cancel()
        with self._pending_lock:
            ticket = next(self._tickets)
            submission = self._pool.submit(queries, stream, self._write_end, ticket)
            self._pending[ticket] = future, submission
        return future

    def stop(self) -> None:
        """Finish the searches. Their futures complete soon after."""
        if os.getpid() == self._process and self._stopping.acquire(blocking=False):
            try:
                self._pool.close()
            finally:
                os.write(self._write_end, _TICKET.pack(_STOP))

    def close(self) -> None:
        self.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while (ticket := _TICKET.unpack(os.read(self._read_end, _TICKET.size))[0]) != _STOP:
            self._complete(ticket)
        os.close(self._read_end)
        os.close(self._write_end)
        _running.discard(self)

    def _complete(self, ticket: int) -> None:
        with self._pending_lock:
            if ticket not in self._pending:  # Ctrl-C interrupted submit.
                return
            future, submission = self._pending.pop(ticket)
        try:
            found = submission.take()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(found)


_running: set[_Courier] = set()


@atexit.register
def _close_all() -> None:
    for courier in list(_running):
        courier.close()


@explains_bad_calls
class Prepared:
    """A pool of workers for searches of one shape. Made by Corpus.prepare. Thread-safe."""

    __module__ = "nearfield"

    def __init__(self, _pool: Pool, _batch: int, _k: int, _workers: int) -> None:
        self._text = f"Prepared(batch={_batch}, k={_k}, workers={_workers})"
        self._courier = _Courier(_pool)
        # Not close(): the garbage collector may run while this thread holds the courier's lock.
        weakref.finalize(self, self._courier.stop)

    def submit(self, queries: object, *, stream: object = None) -> AwaitableFuture:
        """Queue a search and return at once, or raise Busy if the queue is full.

        Host queries are copied. Device queries must not change until the future is done.
        """
        return self._courier.submit(queries, stream)

    def close(self) -> None:
        """Finish what was submitted and stop the workers. Later submissions are refused."""
        self._courier.close()

    def __enter__(self) -> Prepared:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return self._text

"""The actor that holds one shard."""

import os
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearfield._arrays import Array
from nearfield._core import Corpus, Neighbors, configure
from nearfield._errors import DeviceError, Error
from nearfield.ray._calls import numbered_from
from nearfield.ray._inputs import RowFilter
from nearfield.ray._source import Piece


@dataclass(frozen=True)
class Recipe:
    """All that it takes to build a shard, and to build it again."""

    rows: range
    dim: int
    pieces: list[Piece]
    options: dict[str, Any]
    threads: int
    checksum: int | None = None  # The rows' CRC-32, once they have been read.


@dataclass(frozen=True)
class Request:
    """One search, the same for every shard."""

    queries: Array
    k: int
    filters: dict[str, RowFilter]
    options: dict[str, Any]


class Shard:
    """Holds one shard's corpus. It starts empty, even when Ray restarts it. Thread-safe.

    The methods return an Error instead of raising it, since Ray would wrap and log a raised one.
    """

    def __init__(self) -> None:
        self._building = threading.Lock()
        self._corpus: Corpus | None = None
        self._rows = range(0)
        self._checksum = 0

    def build(self, recipe: Recipe) -> int | Error:
        """Builds the corpus, unless that is done already. Returns the checksum of the rows."""
        with self._building:
            if self._corpus is None:
                configure(threads=min(recipe.threads, os.cpu_count() or 1))
                self._rows = recipe.rows
                try:
                    with numbered_from(recipe.rows.start):
                        self._corpus = Corpus.from_batches(self._batches(recipe), **recipe.options)
                except Error as error:
                    return error
            return self._checksum

    def search(
        self, request: Request, timeout: float | None, recipe: Recipe | None = None
    ) -> Neighbors | Error | None:
        """An empty shard first builds itself from `recipe`. Without one, it returns None."""
        if recipe is not None and isinstance(failure := self.build(recipe), Error):
            return failure
        if self._corpus is None:
            return None
        rows = self._rows
        options = dict(request.options)
        options.update((name, given.within(rows)) for name, given in request.filters.items())
        try:
            found = self._corpus.search(
                request.queries,
                max(1, min(request.k, len(rows))),
                timeout=timeout,
                **options,
            )
        except Error as error:
            return error
        found.rows[found.rows >= 0] += rows.start
        return found

    def _batches(self, recipe: Recipe) -> Iterator[Array]:
        yield np.empty((0, recipe.dim), np.float32)  # Fixes the dimension for every shard.
        checksum = done = 0
        for piece in recipe.pieces:
            with numbered_from(done):
                batch = np.ascontiguousarray(piece.read(recipe.dim))
            checksum = zlib.crc32(batch.data, checksum)
            done += len(batch)
            yield batch
        # Ray replaces a lost block by rerunning its task, which need not give the same rows.
        if done != len(recipe.rows) or recipe.checksum not in (None, checksum):
            raise DeviceError(
                f"rows {recipe.rows.start} to {recipe.rows.stop - 1} were lost, and Ray computed "
                "other rows in their place; build the corpus again"
            )
        self._checksum = checksum

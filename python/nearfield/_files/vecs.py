"""The bare matrices of benchmarks: TEXMEX's .fvecs and its kin, and DiskANN's .fbin and its kin."""

import struct
from collections.abc import Iterator

import numpy as np

from nearfield._files.batches import Batch, Options, Source, UnreadableError, batch_rows
from nearfield._files.streams import Input

_MOST_DIMENSIONS = 65_536


def _check_dim(dim: int) -> None:
    if not 1 <= dim <= _MOST_DIMENSIONS:
        raise UnreadableError(
            f"it gives its dimension as {dim:,}, not 1 to {_MOST_DIMENSIONS:,}; "
            "does it have the format that its name says?"
        )


def _header(data: bytes, layout: str) -> tuple[int, ...]:
    if len(data) < struct.calcsize(layout):
        raise UnreadableError("it is cut short" if data else "it is empty")
    return struct.unpack_from(layout, data)


def _cut_short(row: int, dim: int, cause: str) -> Batch:
    return Batch(np.zeros((1, dim)), [row], 1, faults={0: cause})


def read_vecs(element: str, file: Input, _options: Options) -> Source:
    """Each row is its dimension, and then its elements."""
    (dim,) = _header(file.stream.peek(4), "<i")
    _check_dim(dim)
    record = np.dtype([("dim", "<i4"), ("vector", element, (dim,))])

    def batches() -> Iterator[Batch]:
        first = 0
        while data := file.stream.read(batch_rows(dim) * record.itemsize):
            count, left_over = divmod(len(data), record.itemsize)
            rows = np.frombuffer(data, record, count)
            for index in np.flatnonzero(rows["dim"] != dim)[:1]:
                raise UnreadableError(
                    f"row {first + index:,} gives its dimension as {rows['dim'][index]:,}, "
                    f"but the first has {dim:,}"
                )
            yield Batch(rows["vector"], range(first, first + count), file.done())
            first += count
            if left_over:
                yield _cut_short(first, dim, "is cut short by the end of the file")

    return Source(batches())


def read_bin(element: str, file: Input, _options: Options) -> Source:
    """The counts of rows and of columns, and then the elements."""
    total, dim = _header(file.stream.read(8), "<II")
    _check_dim(dim)
    row = np.dtype((element, (dim,)))

    def batches() -> Iterator[Batch]:
        for first in range(0, total, batch_rows(dim)):
            wanted = min(batch_rows(dim), total - first)
            data = file.stream.read(wanted * row.itemsize)
            count = len(data) // row.itemsize
            if first + count == total and file.stream.read(1):
                raise UnreadableError(
                    f"it is longer than {total:,} rows of {dim:,} {row.base.name}; "
                    "does it have the format that its name says?"
                )
            yield Batch(np.frombuffer(data, row, count), range(first, first + count), file.done())
            if count < wanted:
                cause = f"is cut short by the end of the file, which claims {total:,} rows"
                yield _cut_short(first + count, dim, cause)
                return

    return Source(batches())

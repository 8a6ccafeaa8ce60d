"""Gets the rows into Ray's object store, in order, and cuts them into shards."""

import sys
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import ray

from nearfield._arrays import Array, _is_sequence
from nearfield._errors import Error, InvalidArgument, bad_argument, bad_row
from nearfield.ray._calls import Deadline, numbered_from
from nearfield.ray._inputs import host_matrix

_BLOCK_BYTES = 64 << 20

_changing_settings = threading.Lock()  # Datasets may share their settings.


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a block in the object store: an array, or a table with `column`."""

    block: Any
    rows: range
    column: str | None = None

    def read(self, dim: int = 0) -> Array:
        """Fetches the rows; call it on a worker. Errors number rows from the piece's first."""
        values = ray.get(self.block)
        if self.column is not None:
            values = values[self.column]
        return host_matrix(getattr(values, "iloc", values)[self.rows.start : self.rows.stop], dim)

    def part(self, start: int, stop: int) -> "Piece":
        return Piece(self.block, self.rows[start:stop], self.column)


class Source:
    """All the rows. Ray keeps a block for as long as a piece refers to it."""

    def __init__(self, pieces: Iterable[Piece], dim: int) -> None:
        self._pieces = [piece for piece in pieces if piece.rows]
        self._starts = [0, *accumulate(len(piece.rows) for piece in self._pieces)]
        self.rows = self._starts[-1]
        self.dim = dim

    def split(self, shards: int) -> list[range]:
        """Equal runs of rows, in order. None is empty, unless it is the only one."""
        count = max(1, min(shards, self.rows))
        bounds = [self.rows * index // count for index in range(count + 1)]
        return [range(start, stop) for start, stop in pairwise(bounds)]

    def pieces(self, rows: range) -> list[Piece]:
        starts = self._starts
        return [
            self._pieces[index].part(max(rows.start - starts[index], 0), rows.stop - starts[index])
            for index in range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
        ]


def store(data: Any, column: str | None, deadline: Deadline) -> Source:
    # Ray Data is slow to import, and a caller with a Dataset has already imported it.
    if isinstance(data, getattr(sys.modules.get("ray.data"), "Dataset", ())):
        return _from_dataset(data, column, deadline)
    if column is not None:
        raise bad_argument("column", column, "None unless the rows are a Ray Dataset")
    return _from_arrays(data if _holds_arrays(data) else [data], deadline)


def _holds_arrays(data: Any) -> bool:
    """Whether `data` is several 2-D arrays, rather than the rows of one."""
    if not isinstance(data, (list, tuple)):
        return isinstance(data, Iterator)
    first = data[0] if data else ()
    if isinstance(first, (list, tuple)):
        return bool(first) and _is_sequence(first[0])
    return (
        isinstance(first, ray.ObjectRef)
        or getattr(first, "ndim", 0) == 2
        or (hasattr(first, "__dlpack__") and not hasattr(first, "__len__"))
    )


def _from_arrays(arrays: Iterable[Any], deadline: Deadline) -> Source:
    pieces: list[Piece] = []
    rows = dim = 0
    for array in arrays:
        with numbered_from(rows):
            if isinstance(array, ray.ObjectRef):
                count, width = deadline.result(_shape.remote(array))
                pieces.append(Piece(array, range(count)))
            else:
                matrix = host_matrix(array, dim)
                count, width = matrix.shape
                pieces += _put(matrix, deadline)
            if dim and width != dim and count:
                raise bad_row("vectors", 0, f"has dimension {width}, but this corpus holds {dim}")
        rows += count
        dim = dim or width
    if not dim and not rows:
        raise InvalidArgument("there are no arrays, so the dimension is unknown")
    return Source(pieces, dim)


def _put(matrix: Array, deadline: Deadline) -> Iterator[Piece]:
    step = max(1, _BLOCK_BYTES // max(1, matrix[:1].nbytes))
    for start in range(0, len(matrix), step):
        deadline.remaining()
        block = np.ascontiguousarray(matrix[start : start + step])
        yield Piece(ray.put(block), range(len(block)))


def _from_dataset(dataset: Any, column: str | None, deadline: Deadline) -> Source:
    """Runs the dataset once. Only its blocks' references and row counts come to this process."""
    schema = dataset.schema(fetch_if_missing=False)
    if schema is not None:
        column = _column_among(schema.names, column)
    if column is not None and (schema is None or schema.names != [column]):
        dataset = dataset.select_columns([column])

    stored = _materialized_in_order(dataset)
    tables = stored.to_arrow_refs()
    counts = [deadline.result(call) for call in [_length.remote(table) for table in tables]]
    blocks = [(table, count) for table, count in zip(tables, counts, strict=True) if count]
    if not blocks:
        raise InvalidArgument("the dataset has no rows, so the dimension is unknown")

    column = column or _column_among(stored.columns() or [], None)
    pieces = [Piece(block, range(count), column) for block, count in blocks]
    return Source(pieces, deadline.result(_dim.remote(pieces[0])))


def _materialized_in_order(dataset: Any) -> Any:
    """Materializes in row order. By default, Ray orders blocks by when their tasks end."""
    with _changing_settings:
        options = dataset.context.execution_options
        before, options.preserve_order = options.preserve_order, True
        try:
            return dataset.materialize()
        finally:
            options.preserve_order = before


def _column_among(names: list[str], column: str | None) -> str:
    if column is None and len(names) == 1:
        return names[0]
    if column is None or column not in names:
        raise bad_argument("column", column, f"one of the dataset's columns: {', '.join(names)}")
    return column


@ray.remote  # Reserves a CPU, or Ray would start a process for every block.
def _length(table: Any) -> int:
    return len(table)


# These return their errors, which Ray would otherwise wrap and log.


@ray.remote(num_cpus=0)
def _shape(array: Any) -> tuple[int, ...] | Error:
    try:
        return host_matrix(array).shape
    except Error as error:
        return error


@ray.remote(num_cpus=0)
def _dim(piece: Piece) -> int | Error:
    try:
        return int(piece.read().shape[1])
    except Error as error:
        return error

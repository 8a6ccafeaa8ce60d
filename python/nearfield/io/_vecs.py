"""The bare matrices of benchmarks: TEXMEX's .fvecs and its kin, and DiskANN's .fbin and its kin."""

from collections.abc import Iterator

import numpy as np

from nearfield.io._inputs import Input
from nearfield.io._table import Chunk, Options, Table, UnreadableError, batch_rows

_MOST_DIMENSIONS = 65_536
_DOUBT = "does it have the format that its name says?"


def read_matrix(element: str, file: Input, _options: Options) -> Table:
    """In TEXMEX's, each row begins with its dimension. DiskANN's begins with the two counts."""
    is_texmex = file.format.endswith("vecs")
    with file.open() as stream:
        start = stream.read(8)
    if len(start) < (4 if is_texmex else 8):
        raise UnreadableError("it is cut short" if start else "it is empty")
    dim = int.from_bytes(start[:4] if is_texmex else start[4:], "little")
    total = None if is_texmex else int.from_bytes(start[:4], "little")
    if not 1 <= dim <= _MOST_DIMENSIONS:
        raise UnreadableError(
            f"it gives its dimension as {dim:,}, not 1 to {_MOST_DIMENSIONS:,}; {_DOUBT}"
        )
    record = np.dtype([("dim", "<i4", (int(is_texmex),)), ("vector", element, (dim,))])

    def chunks(_vector: list[str], _others: list[str]) -> Iterator[Chunk]:
        first = left_over = 0
        with file.open() as stream:
            stream.read(0 if is_texmex else 8)
            while data := stream.read(batch_rows(dim) * record.itemsize):
                count, left_over = divmod(len(data), record.itemsize)
                rows = np.frombuffer(data, record, count)
                for index in np.flatnonzero(rows["dim"] != dim)[:1]:
                    raise UnreadableError(
                        f"row {first + index:,} has another dimension than the first; {_DOUBT}"
                    )
                if total is not None and first + count + bool(left_over) > total:
                    raise UnreadableError(
                        f"it is longer than {total:,} rows of {dim:,} elements; {_DOUBT}"
                    )
                yield Chunk({"vector": rows["vector"]}, range(first, first + count))
                first += count
        if left_over or first < (total or 0):
            cause = "is cut short by the end of the file" + (
                f", which claims {total:,} rows" if total else ""
            )
            yield Chunk({"vector": np.zeros((1, dim))}, [first], {0: cause})

    return Table([("vector", [[0.0] * dim])], chunks, rows=total, vector="vector")

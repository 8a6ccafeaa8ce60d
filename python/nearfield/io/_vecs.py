"""The bare matrices of benchmarks: TEXMEX's .fvecs and its kin, and DiskANN's .fbin and its kin."""

from collections.abc import Iterator

import numpy as np

from nearfield.io._batch import Batch
from nearfield.io._inputs import Input
from nearfield.io._table import Options, Table, UnreadableError, batch_rows

ELEMENT_TYPES = {
    ".fvecs": "<f4",
    ".ivecs": "<i4",
    ".bvecs": "u1",
    ".fbin": "<f4",
    ".f16bin": "<f2",
    ".ibin": "<i4",
    ".u8bin": "u1",
    ".i8bin": "i1",
}

_MOST_DIMENSIONS = 65_536
_DOUBT = "does it have the format that its name says?"


def read_matrix(file: Input, _options: Options) -> Table:
    """Each TEXMEX row begins with its dimension, and a DiskANN file with its shape."""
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
    row_type = np.dtype(
        [("dim", "<i4", (int(is_texmex),)), ("vector", ELEMENT_TYPES[file.format], (dim,))]
    )

    def batches(_vector: list[str], _others: list[str]) -> Iterator[Batch]:
        first = left_over = 0
        with file.open() as stream:
            stream.read(0 if is_texmex else 8)
            while data := stream.read(batch_rows(dim) * row_type.itemsize):
                count, left_over = divmod(len(data), row_type.itemsize)
                rows = np.frombuffer(data, row_type, count)
                for index in np.flatnonzero(rows["dim"] != dim)[:1]:
                    raise UnreadableError(
                        f"row {first + index:,} has another dimension than the first; {_DOUBT}"
                    )
                if total is not None and first + count + bool(left_over) > total:
                    raise UnreadableError(
                        f"it is longer than {total:,} rows of {dim:,} elements; {_DOUBT}"
                    )
                yield Batch({"vector": rows["vector"]}, range(first, first + count))
                first += count
        if left_over or first < (total or 0):
            cause = "is cut short by the end of the file" + (
                f", which claims {total:,} rows" if total else ""
            )
            yield Batch({"vector": np.zeros((1, dim))}, [first], {0: cause})

    return Table([("vector", [[0.0] * dim])], batches, rows=total, vector="vector")

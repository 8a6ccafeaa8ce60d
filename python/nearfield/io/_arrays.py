"""NumPy's files, HDF5 and safetensors: a matrix, or named arrays of which some are columns.

Pickled objects are never loaded, since that would run their code.
"""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from nearfield._optional import require
from nearfield._tables import values_of
from nearfield.io import _layout
from nearfield.io._batch import Batch
from nearfield.io._inputs import Input, spool
from nearfield.io._table import Array, Options, Table, UnreadableError, batch_rows, listed

_SAMPLE_VECTORS = 8
_ANN_BENCHMARKS_METRICS = {"angular": "cosine", "normalized": "cosine", "ip": "dot"}


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    slices: Callable[[int], Iterator[Array]]
    """Goes through the array, with the given number of rows in each slice."""


def _sliced(shape: tuple[int, ...], read: Callable[[slice], Array]) -> _Stored:
    return _Stored(
        shape,
        lambda rows: (
            read(slice(first, min(first + rows, shape[0]))) for first in range(0, shape[0], rows)
        ),
    )


def _table(arrays: Mapping[str, _Stored], options: Options) -> Table:
    def sample(name: str) -> list[object]:
        try:
            return values_of(next(arrays[name].slices(_SAMPLE_VECTORS), np.empty(0)))  # type: ignore[no-any-return]
        except UnreadableError:  # The first batch raises it again, unless the array is left out.
            return []

    matrices = [
        _layout.Column((name,), sample(name))
        for name, array in arrays.items()
        if len(array.shape) == 2
    ]
    if not matrices:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise UnreadableError(f"it has no array of two dimensions, but: {shapes or 'none at all'}")
    if options.vector_column is not None:
        matrices = _layout.select(matrices, options.vector_column)
    chosen = (matrices if len(matrices) == 1 else _layout.find_vector(matrices))[0].name
    total, dim = arrays[chosen].shape
    others = [name for name, array in arrays.items() if array.shape[:1] != (total,)]
    has_ids = any(name.casefold() in _layout.ID_NAMES for name in arrays.keys() - others)
    for name in others:
        if name.casefold() in _layout.ID_NAMES and options.id_column is None and not has_ids:
            raise UnreadableError(
                f"there are {total:,} vectors, but {name} has the shape {arrays[name].shape}. "
                "Number the rows with --id-column ''"
            )

    def batches(vector: list[str], wanted: list[str]) -> Iterator[Batch]:
        rows = batch_rows(dim)
        slices = {name: arrays[name].slices(rows) for name in vector + wanted if name in arrays}
        for first in range(0, total, rows):
            yield Batch(
                {name: next(parts) for name, parts in slices.items()},
                range(first, min(first + rows, total)),
            )

    notes = [f"left out, as they have another length: {listed(others)}"] if others else []
    columns: list[Any] = [(name, sample(name)) for name in arrays if name not in others]
    return Table(columns, batches, rows=total, vector=chosen, notes=notes)


def read_npy(file: Input, options: Options) -> Table:
    array = _npy(file, file.open, "it")
    if len(array.shape) == 1 and array.shape != (0,):
        vector = next(array.slices(array.shape[0]))
        array = _sliced((1, len(vector)), lambda _: vector[None])
    if len(array.shape) != 2:
        raise UnreadableError(f"it has the shape {array.shape}, not one vector in each row")
    return _table({"vector": array}, options)


def read_npz(file: Input, options: Options) -> Table:
    @contextmanager
    def open_member(name: str) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(file.unpacked) as archive, archive.open(name) as member:
            yield member

    with zipfile.ZipFile(file.unpacked) as archive:
        members = [
            name
            for name in archive.namelist()
            if name.endswith(".npy") and not name.startswith("__MACOSX/")
        ]
    return _table(
        {
            name[:-4]: _npy(file, partial(open_member, name), f"the array {name[:-4]!r}")
            for name in members
        },
        options,
    )


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    if npy_format.read_magic(stream) == (1, 0):
        return npy_format.read_array_header_1_0(stream)
    return npy_format.read_array_header_2_0(stream)


def _npy(
    file: Input, reopen: Callable[[], AbstractContextManager[IO[bytes]]], subject: str
) -> _Stored:
    with reopen() as stream:
        shape, is_by_columns, dtype = _npy_header(stream)
        if is_by_columns and len(shape) > 1 and min(shape) > 1 and not dtype.hasobject:
            path = spool(stream, file.scratch)
            # Mapped anew for each slice, so that the pages of earlier ones are freed.
            return _sliced(
                shape, lambda rows: np.array(np.memmap(path, dtype, "r", 0, shape, "F")[rows])
            )

    def slices(rows: int) -> Iterator[Array]:
        if dtype.hasobject:
            raise UnreadableError(
                f"{subject} holds pickled objects, which are not safe to load; "
                "save text as array.astype(str), and vectors as np.stack(array)"
            )
        row_bytes = dtype.itemsize * math.prod(shape[1:])
        with reopen() as stream:
            _npy_header(stream)
            for first in range(0, shape[0], rows):
                count = min(rows, shape[0] - first)
                data = stream.read(count * row_bytes)
                if len(data) < count * row_bytes:
                    row = first + len(data) // row_bytes
                    raise UnreadableError(f"{subject} is cut short in row {row:,} of {shape[0]:,}")
                if first + count == shape[0]:
                    stream.read(1)  # A zip archive verifies its checksum only at the end.
                yield np.frombuffer(data, dtype).reshape(count, *shape[1:])

    return _Stored(shape, slices)


def read_hdf5(file: Input, options: Options) -> Table:
    h5py = require("h5py", "reading HDF5")
    stored: dict[str, _Stored] = {}

    def read(name: str, rows: slice) -> Array:
        with h5py.File(file.unpacked, "r") as root:
            return np.asarray(root[name][rows])

    def visit(name: str, member: Any) -> None:
        if isinstance(member, h5py.Dataset) and member.shape:
            stored[name] = _sliced(member.shape, partial(read, name))

    with h5py.File(file.unpacked, "r") as root:
        root.visititems(visit)
        distance = root.attrs.get("distance")
    if not {"train", "test"} <= stored.keys():
        return _table(stored, options)

    # The layout of ann-benchmarks, whose other arrays are the ground truth.
    name = options.vector_column or ("test" if options.for_queries else "train")
    table = _table({name: stored[name]} if name in stored else stored, options)
    if distance := distance.decode() if isinstance(distance, bytes) else distance:
        table.settings["metric"] = _ANN_BENCHMARKS_METRICS.get(distance, distance)
    return table


def read_safetensors(file: Input, options: Options) -> Table:
    safetensors = require("safetensors", "reading safetensors")
    open_file = partial(safetensors.safe_open, file.unpacked, framework="numpy")

    def read(name: str, rows: slice) -> Array:
        with open_file() as tensors:  # Mapped anew, so that the pages of earlier slices are freed.
            if tensors.get_slice(name).get_dtype() == "BF16":
                require("ml_dtypes", "reading bfloat16")  # It teaches NumPy the type.
            return np.asarray(tensors.get_slice(name)[rows])

    with open_file() as tensors:
        shapes = {name: tuple(tensors.get_slice(name).get_shape()) for name in tensors.keys()}  # noqa: SIM118
    return _table(
        {name: _sliced(shape, partial(read, name)) for name, shape in shapes.items() if shape},
        options,
    )

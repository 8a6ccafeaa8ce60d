"""NumPy's .npy and .npz. Pickled objects are never loaded, since that would run their code."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from nearfield._files import arrays, cells
from nearfield._files.arrays import StoredArray
from nearfield._files.batches import Array, Batch, Metadata, Options, Source, UnreadableError
from nearfield._files.streams import Input, check_decoded

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def records_beside(path: Path) -> Path:
    """Where an export keeps the ids and metadata of a .npy file's rows."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.with_suffix(".records.jsonl")


def read_npy(file: Input, options: Options) -> Source:
    array = _stored(file, file.reopen, "it")
    if len(array.shape) == 1 and array.shape != (0,):
        vector = next(array.blocks(array.shape[0]))
        array = StoredArray.sliced((1, len(vector)), lambda _: vector[None])
    source = arrays.read_matrix(array)
    beside = records_beside(file.path)
    if beside.exists():
        if options.vector_column or (options.id_column or "id").casefold() != "id":
            raise UnreadableError(f"it has no columns to choose: its ids are in {beside}")
        lines = (text for _, text in Input(beside, file.stack).lines(None) if text.strip())
        count = sum(bool(text.strip()) for _, text in Input(beside, file.stack).lines(None))
        if count != array.shape[0]:
            raise UnreadableError(f"it has {array.shape[0]:,} rows, but {beside} has {count:,}")
        source.batches = _with_records(source.batches, lines, options)
        source.reading = f"ids and metadata from {beside}"
    return source


def _record(line: str) -> tuple[str, Metadata]:
    try:
        check_decoded(line)
        record = cells.parse_json(line)
        if not isinstance(record, dict):
            raise ValueError("is not a JSON object")
        return cells.to_id(record.pop("id", None)), cells.to_metadata(record)
    except ValueError as error:
        raise ValueError(f"has a record in the file beside it that {error}") from None


def _with_records(
    batches: Iterator[Batch], lines: Iterator[str], options: Options
) -> Iterator[Batch]:
    for batch in batches:
        records = cells.each(_record, islice(lines, len(batch)), batch.faults, ("", Metadata()))
        batch.ids = None if options.id_column == "" else [name for name, _ in records]
        batch.metadata = [metadata for _, metadata in records]
        if (kept := options.columns) is not None:
            batch.metadata = [
                {key: row[key] for key in kept if key in row} for row in batch.metadata
            ]
        yield batch


def read_npz(file: Input, options: Options) -> Source:
    archive = file.stack.enter_context(zipfile.ZipFile(file.unpacked_path()))
    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    stored = {
        name: _stored(file, partial(archive.open, member), f"the array {name!r}")
        for name, member in members.items()
        if member.endswith(".npy") and not member.startswith("__MACOSX/")
    }
    return arrays.read_arrays(stored, options)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    if npy_format.read_magic(stream) == (1, 0):
        return npy_format.read_array_header_1_0(stream)
    return npy_format.read_array_header_2_0(stream)


def _stored(file: Input, reopen: _Opener, subject: str) -> StoredArray:
    with reopen() as stream:
        shape, is_by_columns, dtype = _read_header(stream)
        if is_by_columns and len(shape) > 1 and min(shape) > 1 and not dtype.hasobject:
            path = file.spool(stream)
            # A mapping for each block, so that its pages are given back.
            return StoredArray.sliced(
                shape, lambda rows: np.array(np.memmap(path, dtype, "r", 0, shape, "F")[rows])
            )

    def blocks(rows: int) -> Iterator[Array]:
        if dtype.hasobject:
            raise UnreadableError(
                f"{subject} holds pickled objects, which are not safe to load; "
                "save text as array.astype(str), and vectors as np.stack(array)"
            )
        row_bytes = dtype.itemsize * math.prod(shape[1:])
        with reopen() as stream:
            _read_header(stream)
            for first in range(0, shape[0], rows):
                count = min(rows, shape[0] - first)
                data = stream.read(count * row_bytes)
                if len(data) < count * row_bytes:
                    raise UnreadableError(
                        f"{subject} is cut short in row {first + len(data) // row_bytes:,} "
                        f"of {shape[0]:,}"
                    )
                yield np.frombuffer(data, dtype).reshape(count, *shape[1:])
            stream.read(1)  # An archive checks its sum at the end.

    return StoredArray(shape, blocks)

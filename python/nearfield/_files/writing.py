"""Writes a collection's records in a form that the readers take back whole."""

import gzip
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar, cast

import numpy as np
from numpy.lib import format as npy_format

from nearfield._core import CollectionInfo
from nearfield._errors import Error, InvalidArgument, StorageError
from nearfield._files.batches import Array, batch_rows, settings_of
from nearfield._files.npy import records_beside
from nearfield._files.parquet import SETTINGS_KEY
from nearfield._files.reading import extension_of
from nearfield._optional import require
from nearfield._records import Record

_Batches = Iterable[list[Record]]
_Writer = Callable[[Path, CollectionInfo, int, _Batches], list[Path]]
_AnyWriter = TypeVar("_AnyWriter")


def write_records(
    path: Path,
    info: CollectionInfo,
    records: Iterator[Record],
    count: int,
    progress: Callable[[int], None],
) -> list[Path]:
    """Returns the files written. If it fails, what was at their paths is as before."""

    def batches() -> Iterator[list[Record]]:
        done = 0
        while batch := list(islice(records, batch_rows(info.dim or 1))):
            yield batch
            done += len(batch)
            progress(done)

    with naming_output(path):
        return writer_for(path)(path, info, count, batches())


def writer_for(path: Path) -> _Writer:
    writers = {".parquet": _write_parquet, ".jsonl": _write_json_lines, ".npy": _write_npy}
    return by_extension(path, writers)


def by_extension(path: Path, writers: Mapping[str, _AnyWriter]) -> _AnyWriter:
    if extension_of(path) not in writers:
        raise InvalidArgument(f"{path}: its name must end in one of {' '.join(writers)}")
    return writers[extension_of(path)]


@contextmanager
def naming_output(path: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".nearfield-", dir=target.parent) as scratch:
        partial = Path(scratch, "partial")
        with partial.open("wb") as raw:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(path.name, "wb", compresslevel=6, fileobj=raw) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield raw
            raw.flush()
            os.fsync(raw.fileno())
        partial.replace(target)


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _write_line(output: IO[bytes], record: Record, **members: object) -> None:
    output.write(
        f"{_to_json({'id': record.id, **members, 'metadata': record.metadata})}\n".encode()
    )


def _matrix(batch: list[Record]) -> Array:
    return np.array([record.vector for record in batch], "<f4")


def _write_json_lines(
    path: Path, _info: CollectionInfo, _count: int, batches: _Batches
) -> list[Path]:
    with replacing(path) as output:
        for batch in batches:
            for record, vector in zip(batch, _matrix(batch), strict=True):
                _write_line(output, record, vector=vector.tolist())
    return [path]


def _write_npy(path: Path, info: CollectionInfo, count: int, batches: _Batches) -> list[Path]:
    paths = [path, records_beside(path)]
    with ExitStack() as stack:
        lines, matrix = (stack.enter_context(replacing(each)) for each in reversed(paths))
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, info.dim or 0)}
        npy_format.write_array_header_1_0(matrix, header)
        for batch in batches:
            matrix.write(_matrix(batch).data)
            for record in batch:
                _write_line(lines, record)
        lines.flush()  # So that a full disk shows before either file is replaced.
    return paths


def _write_parquet(path: Path, info: CollectionInfo, _count: int, batches: _Batches) -> list[Path]:
    parquet = require("pyarrow.parquet", "writing Parquet")
    pyarrow = require("pyarrow", "writing Parquet")
    # Metadata is JSON text, since a typed column cannot tell null from absent, or 1 from "1".
    schema = pyarrow.schema(
        {
            "id": pyarrow.string(),
            "vector": pyarrow.list_(pyarrow.float32(), info.dim or -1),
            "metadata": pyarrow.large_string(),
        },
        metadata={SETTINGS_KEY: _to_json(settings_of(info))},
    )
    with (
        replacing(path) as output,
        parquet.ParquetWriter(output, schema, use_dictionary=False) as table,
    ):
        for batch in batches:
            ids = [record.id for record in batch]
            vectors = pyarrow.FixedSizeListArray.from_arrays(_matrix(batch).ravel(), info.dim)
            metadata = [_to_json(record.metadata) for record in batch]
            table.write_batch(pyarrow.record_batch([ids, vectors, metadata], schema=schema))
    return [path]

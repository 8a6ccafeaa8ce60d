"""Writes a collection's records in a form that the readers take back whole.

Metadata is one column of JSON, since typed columns cannot tell null from absent, or 1 from "1".
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.lib import format as npy_format

from nearfield._core import CollectionInfo
from nearfield._files import records_beside, replacing
from nearfield._records import Record
from nearfield._settings import settings_of
from nearfield.io._arrow import vector_array
from nearfield.io._columnar import SETTINGS_KEY
from nearfield.io._csv import EXPORT_HEADER, escape_id

_Batches = Iterable[list[Record]]

_to_json = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))


def _line(record: Record, **members: object) -> bytes:
    return f"{_to_json({'id': record.id, **members, 'metadata': record.metadata})}\n".encode()


def _write_json_lines(path: Path, _info: CollectionInfo, _count: int, batches: _Batches) -> None:
    with replacing(path) as output:
        for batch in batches:
            output.write(
                b"".join(_line(one, vector=np.asarray(one.vector).tolist()) for one in batch)
            )


def _write_npy(path: Path, info: CollectionInfo, count: int, batches: _Batches) -> None:
    with replacing(records_beside(path)) as lines, replacing(path) as matrix:
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, info.dim or 0)}
        npy_format.write_array_header_1_0(matrix, header)
        for batch in batches:
            matrix.write(np.array([record.vector for record in batch], "<f4").tobytes())
            lines.write(b"".join(map(_line, batch)))
        lines.flush()  # So that a full disk shows before either file is replaced.


def _columns(batch: list[Record]) -> list[Any]:
    vectors = vector_array([record.vector for record in batch])
    return [[one.id for one in batch], vectors, [_to_json(one.metadata) for one in batch]]


def _write_table(
    open_writer: Callable[..., Any],
    path: Path,
    info: CollectionInfo,
    _count: int,
    batches: _Batches,
) -> None:
    types = (pa.string(), pa.list_(pa.float32(), info.dim or -1), pa.large_string())
    schema = pa.schema(
        zip(EXPORT_HEADER, types, strict=True), {SETTINGS_KEY: _to_json(settings_of(info))}
    )
    with replacing(path) as output, open_writer(output, schema) as table:
        for batch in batches:
            table.write_batch(pa.record_batch(_columns(batch), schema=schema))


def _write_csv(path: Path, _info: CollectionInfo, _count: int, batches: _Batches) -> None:
    """No cell is a formula: vectors and metadata begin with a bracket, and ids are escaped."""
    schema = pa.schema(dict.fromkeys(EXPORT_HEADER, pa.string()))
    with replacing(path) as output:
        output.write("\ufeff".encode())  # Without it, Excel does not take the file for UTF-8.
        with pyarrow.csv.CSVWriter(output, schema) as table:
            for batch in batches:
                ids, vectors, metadata = _columns(batch)
                numbers = pc.binary_join(vectors.cast(pa.list_(pa.string())), ",")
                cells = [
                    list(map(escape_id, ids)),
                    pc.binary_join_element_wise("[", numbers, "]", ""),
                    metadata,
                ]
                table.write_batch(pa.record_batch(cells, schema=schema))


WRITERS: dict[str, Callable[[Path, CollectionInfo, int, _Batches], None]] = {
    ".parquet": partial(_write_table, partial(pq.ParquetWriter, use_dictionary=False)),
    **dict.fromkeys((".arrow", ".feather"), partial(_write_table, pa.ipc.new_file)),
    ".jsonl": _write_json_lines,
    ".csv": _write_csv,
    ".npy": _write_npy,
}

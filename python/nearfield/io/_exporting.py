"""Writes a collection's records in a form that the readers take back whole.

Metadata is one column of JSON, since typed columns cannot tell null from absent, or 1 from "1".
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.lib import format as npy_format

import nearfield as nf
from nearfield._files import records_beside, replacing
from nearfield._progress import Progress
from nearfield._settings import settings_of
from nearfield.io._columnar import SETTINGS_KEY
from nearfield.io._csv import EXPORT_HEADER, escape_id
from nearfield.io._field_columns import EMBEDDED, column_name, column_type, to_column, vector_fields
from nearfield.io._table import batch_rows

_to_json = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))


@dataclass
class _Export:
    path: Path
    info: nf.CollectionInfo
    count: int
    batches: Iterator[list[nf.Record]]
    may_lack_vectors: bool
    """Unless this is set, a record without a vector raises _MissingVectorError."""
    have_own_vectors: Callable[[list[str]], list[bool]]


class _MissingVectorError(Exception):
    pass


Writer = Callable[[_Export], None]


def write_records(
    write: Writer, path: Path, collection: nf.Collection, where: Any, progress: Progress
) -> int:
    """Returns how many it wrote. If it meets a record without a vector, it starts again."""

    def attempt(*, may_lack_vectors: bool) -> int:
        count, records, info = collection.count(where), collection.records(where), collection.info()
        if info.path and path.exists() and path.samefile(info.path):
            raise nf.InvalidArgument(f"{path} is the collection itself")

        def batches() -> Iterator[list[nf.Record]]:
            done, rows = 0, batch_rows(sum(map(_usual_width, info.fields.values())))
            while batch := list(islice(records, rows)):
                if not may_lack_vectors and any(record.vector is None for record in batch):
                    raise _MissingVectorError
                yield batch
                done += len(batch)
                progress("export", done, count)
            if done != count:
                raise nf.Busy(
                    "the collection was changed just as its export began; export it again"
                )

        write(_Export(path, info, count, batches(), may_lack_vectors, collection._have_own_vectors))
        return count

    try:
        return attempt(may_lack_vectors=False)
    except _MissingVectorError:
        return attempt(may_lack_vectors=True)


def _usual_width(field: object) -> int:
    """About how many numbers a record has in a field."""
    return (getattr(field, "dim", None) or 1) * (
        100 if isinstance(field, nf.Multi | nf.Sparse) else 1
    )


def _refuse_loss(export: _Export, *, has_empty_cells: bool) -> None:
    """For the formats that keep no settings. Of those, import needs --text to take empty cells."""
    if fields := vector_fields(export.info.fields):
        lost = f"the field{'s' * (len(fields) > 1)} {', '.join(map(repr, fields))}"
    elif export.may_lack_vectors and not (has_empty_cells and "text" in export.info.fields):
        lost = "records without a vector"
    else:
        return
    raise nf.InvalidArgument(f"{export.path} cannot hold {lost}: export to .parquet or .arrow")


def _line(record: nf.Record, **members: object) -> bytes:
    return f"{_to_json({'id': record.id, **members, 'metadata': record.metadata})}\n".encode()


def _write_json_lines(export: _Export) -> None:
    _refuse_loss(export, has_empty_cells=True)
    with replacing(export.path) as output:
        for batch in export.batches:
            output.write(
                b"".join(_line(one, vector=np.asarray(one.vector).tolist()) for one in batch)
            )


def _write_npy(export: _Export) -> None:
    _refuse_loss(export, has_empty_cells=False)
    dtype, width = _vector_format(export.info)
    with replacing(records_beside(export.path)) as lines, replacing(export.path) as matrix:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (export.count, width)}
        npy_format.write_array_header_1_0(matrix, header)
        for batch in export.batches:
            matrix.write(np.array([record.vector for record in batch], dtype).tobytes())
            lines.write(b"".join(map(_line, batch)))
        lines.flush()  # So that a full disk shows before either file is replaced.


def _vector_format(info: nf.CollectionInfo) -> tuple[np.dtype[Any], int]:
    """The type of a vector's elements, and their number."""
    dim = info.dim or 0
    return (np.dtype(np.uint8), dim // 8) if info.metric == "hamming" else (np.dtype("<f4"), dim)


def _vector_type(export: _Export) -> Any:
    """Not every reader of Parquet takes a null in a column of lists of one size."""
    dtype, width = _vector_format(export.info)
    return pa.list_(pa.from_numpy_dtype(dtype), -1 if export.may_lack_vectors else width or -1)


def _columns(export: _Export, batch: list[nf.Record]) -> list[Any]:
    vectors = pa.array([record.vector for record in batch], _vector_type(export))
    return [[one.id for one in batch], vectors, [_to_json(one.metadata) for one in batch]]


def _write_table(open_writer: Callable[..., Any], export: _Export) -> None:
    info = export.info
    fields, has_text = vector_fields(info.fields), "text" in info.fields
    types = dict(
        zip(EXPORT_HEADER, (pa.string(), _vector_type(export), pa.large_string()), strict=True)
    )
    types |= {column_name(name): column_type(field) for name, field in fields.items()}
    types |= {EMBEDDED: pa.bool_()} if has_text else {}
    schema = pa.schema(types, {SETTINGS_KEY: _to_json(settings_of(info))})
    with replacing(export.path) as output, open_writer(output, schema) as table:
        for batch in export.batches:
            columns = _columns(export, batch)
            for name, field in fields.items():
                columns.append(to_column(field, [record.vectors.get(name) for record in batch]))
            if has_text:
                pairs = zip(batch, export.have_own_vectors(columns[0]), strict=True)
                columns.append(
                    [record.vector is not None and not is_own for record, is_own in pairs]
                )
            table.write_batch(pa.record_batch(columns, schema=schema))


def _write_csv(export: _Export) -> None:
    """No cell is a formula: vectors and metadata begin with a bracket, and ids are escaped."""
    _refuse_loss(export, has_empty_cells=True)
    schema = pa.schema(dict.fromkeys(EXPORT_HEADER, pa.string()))
    with replacing(export.path) as output:
        output.write("\ufeff".encode())  # Without it, Excel does not take the file for UTF-8.
        with pyarrow.csv.CSVWriter(output, schema) as table:
            for batch in export.batches:
                ids, vectors, metadata = _columns(export, batch)
                numbers = pc.binary_join(vectors.cast(pa.list_(pa.string())), ",")
                cells = [
                    list(map(escape_id, ids)),
                    pc.binary_join_element_wise("[", numbers, "]", ""),
                    metadata,
                ]
                table.write_batch(pa.record_batch(cells, schema=schema))


WRITERS: dict[str, Writer] = {
    ".parquet": partial(_write_table, partial(pq.ParquetWriter, use_dictionary=False)),
    **dict.fromkeys((".arrow", ".feather"), partial(_write_table, pa.ipc.new_file)),
    ".jsonl": _write_json_lines,
    ".csv": _write_csv,
    ".npy": _write_npy,
}

"""Parquet, and Arrow's own files."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nearfield._settings import stated_settings
from nearfield._tables import values_of_field
from nearfield.io._batch import Batch
from nearfield.io._field_columns import EMBEDDED, column_name, from_column, vector_fields
from nearfield.io._inputs import Input
from nearfield.io._table import SAMPLE_ROWS, Options, Table, batch_rows

SETTINGS_KEY = b"nearfield"
"""The key in an export's schema metadata that has the collection's settings, as JSON."""

_Parts = Callable[[int, list[str] | None], Iterator[Any]]
"""Gives record batches of up to so many rows, with at least these columns."""


def read_parquet(file: Input, options: Options) -> Table:
    def parts(rows: int, names: list[str] | None) -> Iterator[Any]:
        # Without these it reads a whole row group at once, and one group may be the whole file.
        with pq.ParquetFile(file.unpacked, pre_buffer=False, buffer_size=1 << 20) as table:
            yield from table.iter_batches(rows, columns=names)

    rows = pq.read_metadata(file.unpacked).num_rows
    return _table(pq.read_schema(file.unpacked), rows, parts, options)


def read_arrow(file: Input, options: Options) -> Table:
    """Feather is Arrow's file format, and Hugging Face saves its stream format."""

    def opened(stream: Any) -> Any:
        is_file = stream.read_at(6, 0) == b"ARROW1"
        stream.seek(0)
        return pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)

    def parts(rows: int, _names: list[str] | None) -> Iterator[Any]:
        with pa.OSFile(str(file.unpacked)) as stream:
            reader = opened(stream)
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches))
                if hasattr(reader, "get_batch")
                else reader
            ):
                yield from (batch.slice(first, rows) for first in range(0, len(batch), rows))

    with pa.memory_map(str(file.unpacked)) as stream:
        schema = opened(stream).schema
    return _table(schema, sum(map(len, parts(1 << 62, None))), parts, options)


def _table(schema: Any, rows: int, parts: _Parts, options: Options) -> Table:
    settings = stated_settings(json.loads((schema.metadata or {}).get(SETTINGS_KEY, "{}")))
    is_export = options.for_import and "fields" in settings
    fields = vector_fields(settings["fields"]) if is_export else {}
    apart = {*map(column_name, fields), EMBEDDED} & {*schema.names} if is_export else set()
    # pandas saves an index of evenly spaced integers as a note in the schema, not as a column.
    # Arrow keeps the note when rows are dropped, so it counts only if its length is right.
    ranges = {
        str(index["name"]): span
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        if len(span := range(index["start"], index["stop"], index["step"])) == rows
    }
    head = next(parts(SAMPLE_ROWS, None), None)
    sample = [
        (column.name, values_of_field(column, cells))
        for column, cells in zip(schema, head.columns if head else (), strict=False)
        if column.name not in apart
    ]
    width = max(
        (len(cells[0]) if isinstance(cells[0], list) else len(sample) for _, cells in sample),
        default=1,
    )

    def batches(vector: list[str], others: list[str]) -> Iterator[Batch]:
        first, names = 0, [name for name in dict.fromkeys(vector + others) if name in schema.names]
        for part in parts(batch_rows(width), None if apart and vector else names):
            places = range(first, first + len(part))
            indexes = {name: list(span[first : places.stop]) for name, span in ranges.items()}
            columns = {
                name: part[name]
                if name in vector
                else values_of_field(schema.field(name), part[name])
                for name in names
            }
            batch = Batch(columns | indexes, places)
            if vector and EMBEDDED in apart:
                batch.embedded = part[EMBEDDED].to_pylist()
            for name, field in fields.items():
                if vector and column_name(name) in apart:
                    batch.fields[name] = from_column(field, part[column_name(name)])
            yield batch
            first = places.stop

    indexes = [(name, span[:SAMPLE_ROWS]) for name, span in ranges.items()]
    return Table([*sample, *indexes], batches, rows=rows, settings=settings)

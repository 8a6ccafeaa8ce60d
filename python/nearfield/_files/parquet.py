"""Parquet."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearfield._files import cells, columns
from nearfield._files.batches import (
    CODE_SETTINGS,
    GRAPH_SETTINGS,
    SAMPLE_ROWS,
    Array,
    Batch,
    Faults,
    Options,
    Source,
    batch_rows,
)
from nearfield._files.streams import Input
from nearfield._optional import require
from nearfield._tables import values_of

SETTINGS_KEY = b"nearfield"
"""Under which an export's schema has the settings of its collection, as JSON."""

_BUFFER_BYTES = 1 << 20


def _pyarrow() -> Any:
    return require("pyarrow", "reading Parquet")


def read_parquet(file: Input, options: Options) -> Source:
    parquet = require("pyarrow.parquet", "reading Parquet")
    # Without these it reads a whole row group at once, and one group may be the whole file.
    table = parquet.ParquetFile(file.unpacked_path(), pre_buffer=False, buffer_size=_BUFFER_BYTES)
    file.stack.enter_context(table)
    settings = _settings(table.schema_arrow.metadata or {})

    head = next(_parts(table, SAMPLE_ROWS), None)
    if head is None:
        return Source(iter([]), settings=settings)
    sample = map(columns.Column, head.schema.names, map(values_of, head.columns))
    layout = columns.choose(list(sample), options)
    return Source(_batches(table, layout), "row", layout.describe(), settings, layout.guessed_id)


def _settings(annotations: dict[bytes, bytes]) -> dict[str, Any]:
    stated = json.loads(annotations.get(SETTINGS_KEY, "{}"))
    graph = stated.get("hnsw") or {}
    names = {name: str(stated[name]) for name in ("metric", "storage", "index") if name in stated}
    codes = stated.get("quantized") or {}
    return names | {
        "hnsw": {name: int(graph[name]) for name in GRAPH_SETTINGS if name in graph},
        "quantized": {name: codes[name] for name in CODE_SETTINGS if name in codes},
    }


def _named_ranges(table: Any) -> dict[str, range]:
    """pandas saves an index of evenly spaced integers as a note in the schema, not as a column."""
    schema = table.schema_arrow
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
    # The note outlives a filter in Arrow, and is then untrue.
    return {name: span for name, span in ranges.items() if len(span) == table.metadata.num_rows}


def _parts(table: Any, rows: int, names: list[str] | None = None) -> Iterator[Any]:
    ranges, first = _named_ranges(table), 0
    stored = names and [name for name in dict.fromkeys(names) if name not in ranges]
    for part in table.iter_batches(rows, columns=stored):
        end = first + len(part)
        indexes = [_pyarrow().array(span[first:end]) for span in ranges.values()]
        yield _pyarrow().record_batch([*part.columns, *indexes], [*part.schema.names, *ranges])
        first = end


def _batches(table: Any, layout: columns.Layout) -> Iterator[Batch]:
    stacker = cells.Stacker()
    used = [column.name for column in (*layout.vector, layout.id, *layout.metadata) if column]
    dim = max(map(len, layout.vector[0].vectors), default=len(layout.vector))
    first = 0
    for part in _parts(table, batch_rows(dim), used):
        faults: Faults = {}
        vectors = _vectors([part[column.name] for column in layout.vector], stacker, faults)
        ids = cells.to_ids(values_of(part[layout.id.name]), faults) if layout.id else None
        others = {column.name: values_of(part[column.name]) for column in layout.metadata}
        metadata = cells.zip_metadata(others, faults)
        end = first + len(part)
        yield Batch(
            vectors, range(first, end), end / table.metadata.num_rows, ids, metadata, faults
        )
        first = end


def _are_numbers(column: Any) -> bool:
    types = _pyarrow().types
    is_numeric = types.is_floating(column.type) or types.is_integer(column.type)
    return bool(is_numeric) and not column.null_count


def _vectors(parts: list[Any], stacker: cells.Stacker, faults: Faults) -> Array:
    """Cell by cell only if Arrow's memory is not a matrix already."""
    if len(parts) > 1:
        if all(map(_are_numbers, parts)):
            return np.stack([part.to_numpy() for part in parts]).T
        return stacker.stack(list(zip(*(part.to_pylist() for part in parts), strict=True)), faults)
    column = getattr(parts[0], "storage", parts[0])
    if hasattr(column, "value_lengths") and not column.null_count:
        lengths, elements = column.value_lengths().to_numpy(), column.flatten()
        dim = stacker.dim or int(lengths[0])
        if dim and (lengths == dim).all() and _are_numbers(elements):
            stacker.dim = dim
            matrix: Array = elements.to_numpy().reshape(-1, dim)
            return matrix
    return stacker.stack(column.to_pylist(), faults)

"""A data set as Arrow batches."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from nearfield._metadata import plain
from nearfield.io._batch import BadRows, Batch
from nearfield.io._dataset import Dataset


def vector_array(vectors: Any) -> Any:
    elements = np.ascontiguousarray(vectors, np.float32)
    return pa.FixedSizeListArray.from_arrays(elements.ravel(), elements.shape[1])


def _cells(batch: Batch) -> dict[str, list[Any]]:
    """The values as a collection would store them."""
    good = [row for at, row in enumerate(batch.metadata or ()) if at not in batch.problems]
    rows = json.loads(json.dumps(good, default=plain), parse_constant=lambda _: None)
    return {
        key: [row.get(key) for row in rows]
        for key in dict.fromkeys(key for row in rows for key in row)
    }


def _common_type(known: Any, cells: list[Any]) -> Any:
    """None if no Arrow type holds both the known type and the cells."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        schemas = [pa.schema({"": kind}) for kind in (known, pa.array(cells).type)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    return None


def record_batches(dataset: Dataset, bad_rows: BadRows) -> Iterator[Any]:
    """Yields the schema, which takes a pass of its own to find, and then the batches."""
    types: dict[str, Any] = {}
    has_ids = False
    for batch in dataset.batches() if dataset.has_cells else ():
        has_ids |= batch.ids is not None
        for key, column in _cells(batch).items():
            known = types.get(key, pa.null())
            types[key] = None if known is None else _common_type(known, column)
    names = {key: f"metadata.{key}" if key in ("id", "vector") else key for key in types}
    fields = {"id": pa.string()} if has_ids else {}
    fields["vector"] = pa.list_(pa.float32(), dataset.dim or -1)
    schema = pa.schema(
        fields | {names[key]: pa.json_() if kind is None else kind for key, kind in types.items()}
    )
    yield schema

    for batch in filter(None, map(bad_rows.without, dataset.batches())):
        cells, nulls = _cells(batch), [None] * len(batch)
        for key in cells.keys() - {key for key, kind in types.items() if kind is not None}:
            cells[key] = [None if cell is None else json.dumps(cell) for cell in cells[key]]
        columns = [batch.ids or nulls] * has_ids + [vector_array(batch.vectors)]
        yield pa.record_batch(columns + [cells.get(key, nulls) for key in types], schema=schema)

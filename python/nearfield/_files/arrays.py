"""Reads a file of named arrays, of which one has the vectors and others may be columns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from nearfield._files import cells, columns
from nearfield._files.batches import (
    SAMPLE_ROWS,
    Array,
    Batch,
    Options,
    Source,
    UnreadableError,
    batch_rows,
)
from nearfield._tables import values_of

_SAMPLE_VECTORS = 8


@dataclass(frozen=True)
class StoredArray:
    shape: tuple[int, ...]
    blocks: Callable[[int], Iterator[Array]]
    """Goes through the array, so many rows at a time."""

    @staticmethod
    def sliced(shape: tuple[int, ...], read: Callable[[slice], Array]) -> "StoredArray":
        def blocks(rows: int) -> Iterator[Array]:
            for first in range(0, shape[0], rows):
                yield read(slice(first, min(first + rows, shape[0])))

        return StoredArray(shape, blocks)


def read_matrix(array: StoredArray) -> Source:
    if len(array.shape) != 2:
        raise UnreadableError(f"it has the shape {array.shape}, not one vector in each row")
    return Source(_batches(array, None, {}))


def read_arrays(arrays: Mapping[str, StoredArray], options: Options) -> Source:
    def column(name: str) -> columns.Column:
        array = arrays[name]
        head = next(array.blocks(SAMPLE_ROWS if len(array.shape) == 1 else _SAMPLE_VECTORS), None)
        return columns.Column(name, [] if head is None else values_of(head))

    def column_if_readable(name: str) -> columns.Column:
        try:
            return column(name)
        except UnreadableError:  # The first batch raises it again, unless the array is left out.
            return columns.Column(name, [])

    matrices = [column(name) for name, array in arrays.items() if len(array.shape) == 2]
    if not matrices:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise UnreadableError(f"it has no array of two dimensions, but: {shapes or 'none at all'}")
    if options.vector_column is not None:
        chosen = columns.select(matrices, options.vector_column)
    else:
        chosen = matrices if len(matrices) == 1 else columns.find_vector(matrices)
    if len(chosen) > 1:
        raise UnreadableError("--vector-column must name one array")
    vectors = arrays[chosen[0].name]

    names = [name for name, array in arrays.items() if array.shape[:1] == vectors.shape[:1]]
    table = list(map(column_if_readable, names))
    layout = columns.choose(table, replace(options, vector_column=chosen[0].name))
    for name, array in arrays.items():
        if name.casefold() in columns.ID_NAMES and not layout.id and options.id_column is None:
            raise UnreadableError(
                f"there are {vectors.shape[0]:,} vectors, but {name} has the shape {array.shape}"
            )
    metadata = {column.name: arrays[column.name] for column in layout.metadata}
    ids = arrays[layout.id.name] if layout.id else None
    batches = _batches(vectors, ids, metadata)
    return Source(batches, reading=layout.describe(), guessed_id=layout.guessed_id)


def _batches(
    vectors: StoredArray, ids: StoredArray | None, metadata: Mapping[str, StoredArray]
) -> Iterator[Batch]:
    total, dim = vectors.shape
    rows = batch_rows(dim)
    id_blocks = ids.blocks(rows) if ids else None
    metadata_blocks = {name: array.blocks(rows) for name, array in metadata.items()}
    for first, block in zip(range(0, total, rows), vectors.blocks(rows), strict=True):
        end = first + len(block)
        batch = Batch(block, range(first, end), end / total)
        if id_blocks:
            batch.ids = cells.to_ids(values_of(next(id_blocks)), batch.faults)
        others = {name: values_of(next(blocks)) for name, blocks in metadata_blocks.items()}
        batch.metadata = cells.zip_metadata(others, batch.faults)
        yield batch

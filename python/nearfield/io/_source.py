"""One file, read as batches of vectors with their other cells."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np

from nearfield._tables import values_of
from nearfield.io import _arrays, _cells, _columnar, _layout, _words
from nearfield.io._csv import read_csv
from nearfield.io._inputs import Input, naming
from nearfield.io._json import read_json
from nearfield.io._table import Array, Chunk, Faults, Options, Table, each, read_ahead
from nearfield.io._vecs import read_matrix
from nearfield.io._vectors import is_empty, take_nested, to_matrix

Row = dict[str, Any]

_UNTYPED = (str, _cells.Padded)
_ELEMENTS = {
    "fvecs": "<f4",
    "ivecs": "<i4",
    "bvecs": "u1",
    "fbin": "<f4",
    "f16bin": "<f2",
    "ibin": "<i4",
    "u8bin": "u1",
    "i8bin": "i1",
}
READERS: dict[str, Callable[[Input, Options], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".copy"), read_csv),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".parquet", ".pq"), _columnar.read_parquet),
    **dict.fromkeys((".arrow", ".arrows", ".feather"), _columnar.read_arrow),
    ".npy": _arrays.read_npy,
    ".npz": _arrays.read_npz,
    **dict.fromkeys((".hdf5", ".h5"), _arrays.read_hdf5),
    ".safetensors": _arrays.read_safetensors,
    **dict.fromkeys((".txt", ".vec"), _words.read_words),
    ".bin": _words.read_binary_words,
    **{f".{name}": partial(read_matrix, element) for name, element in _ELEMENTS.items()},
}


class CheckedRow(NamedTuple):
    cells: Row
    place: int
    fault: str | None


@dataclass
class Batch:
    """Consecutive rows of one file. A bad one keeps its place, with values that mean nothing."""

    origin: str
    """The file and its unit, as in "a.csv: line"."""
    places: Sequence[int]
    vectors: Array
    faults: Faults = field(default_factory=dict)
    ids: list[str] | None = None
    metadata: list[Row] | None = None
    guessed_id: str | None = None
    """The column of the ids, if that is only a guess."""

    def __len__(self) -> int:
        return len(self.places)

    def describe(self, index: int, cause: str) -> str:
        return f"{self.origin} {self.places[index]:,} {cause}"

    def take(self, indices: Sequence[int]) -> "Batch":
        return Batch(
            self.origin,
            [self.places[index] for index in indices],
            self.vectors[list(indices)],
            {at: self.faults[index] for at, index in enumerate(indices) if index in self.faults},
            self.ids and [self.ids[index] for index in indices],
            self.metadata and [self.metadata[index] for index in indices],
        )


class Source:
    """Every failure, here or in its batches, is an Error that names the file."""

    def __init__(self, file: Input, options: Options) -> None:
        self.file = file
        with naming(file.name):
            is_labels = options.for_metadata and file.format == ".txt"
            self.table = table = (read_csv if is_labels else READERS[file.format])(file, options)
            self._in_order = [name for name, _ in table.sample]
            self.names = set(self._in_order)
            self.partitions = {
                name: text for name, text in file.partitions.items() if name not in self.names
            }
            self.decimal_marks = dict.fromkeys(self.partitions, ".")
            """For each column of text whose type is yet to be found."""
            if table.decimal_mark:
                self.decimal_marks |= {name: table.decimal_mark for name, _ in table.sample}
            self.layout = self._choose_layout(options)
        self.unstorable: set[str] = set()
        """The columns that have bytes which are not text."""
        vector = self.layout.vector
        self.dim = len(vector) if len(vector) > 1 else 0
        self._spool = Path(mkdtemp(dir=file.scratch), "rows")
        self._spools_vectors = table.is_text or any(column.path for column in vector)
        self._first_dim = max(map(len, vector[0].vectors), default=0) if len(vector) == 1 else 0
        table.sample = []
        for column in [*vector, self.layout.id, *(self.layout.kept or ())]:
            if column:
                column.forget_sample()

    def _choose_layout(self, options: Options) -> _layout.Layout:
        table = self.table
        if not table.sample:
            return _layout.Layout([], None, [], None)

        def parse(cell: Any) -> object:
            is_untyped = table.decimal_mark and type(cell) in _UNTYPED
            return _cells.parse_number(cell, table.decimal_mark or ".") if is_untyped else cell

        columns = [_layout.Column(name, list(map(parse, cells))) for name, cells in table.sample]
        if table.vector is not None:
            options = replace(options, vector_column=table.vector or None)
        if table.id and options.id_column in (None, "1", "id"):
            options = replace(options, id_column=table.id)
        return _layout.choose(columns, options, has_names=table.has_names)

    def first_pass(self) -> Iterator[tuple[Batch, dict[str, list[Any]]]]:
        """Reads the other columns, and the vectors only if they are slow to read again.

        The caller may change the cells and note faults, which `second_pass` then gives back.
        """
        if self._has_only_vectors():
            self.dim = self.dim or self._first_dim
            return
        with self._spool.open("wb") as spool:
            for batch, columns in self._read(with_vectors=self._spools_vectors, with_others=True):
                yield batch, columns
                cells = zip(*columns.values(), strict=True) if columns else [()] * len(batch)
                batch.metadata = [dict(zip(columns, row, strict=True)) for row in cells]
                pickle.dump(batch, spool, pickle.HIGHEST_PROTOCOL)

    def _has_only_vectors(self) -> bool:
        return (
            not self._spools_vectors
            and self.table.rows is not None
            and not self._others()
            and not self.partitions
        )

    def second_pass(self) -> Iterator[Batch]:
        """Batches with vectors, whose metadata has the cells of all the other columns."""
        if self._spools_vectors:
            yield from self._spooled()
            return
        rows = self.rows() if self._spool.exists() else None
        for batch in self.vectors():
            if rows:
                taken = list(islice(rows, len(batch)))
                batch.metadata = [row.cells for row in taken]
                faults = {at: row.fault for at, row in enumerate(taken) if row.fault}
                batch.faults = faults | batch.faults
            yield batch

    def rows(self) -> Iterator[CheckedRow]:
        """As the first pass left them."""
        for batch in self._spooled():
            for at, cells in enumerate(batch.metadata or ()):
                yield CheckedRow(cells, batch.places[at], batch.faults.get(at))

    def vectors(self) -> Iterator[Batch]:
        return (batch for batch, _ in self._read(with_vectors=True, with_others=False))

    def _spooled(self) -> Iterator[Batch]:
        with self._spool.open("rb") as spool:
            while spool.peek(1):
                yield pickle.load(spool)

    def _others(self) -> list[str]:
        layout = self.layout
        if layout.kept is None:
            vector = {column.name for column in layout.vector if not column.path}
            return [name for name in self._in_order if name not in vector]
        wanted = [*layout.kept, *filter(None, [layout.id])]
        return [*(_top(column) for column in wanted), *layout.guesses, *{"metadata"} & self.names]

    def _read(
        self, *, with_vectors: bool, with_others: bool
    ) -> Iterator[tuple[Batch, dict[str, list[Any]]]]:
        layout, origin = self.layout, f"{self.file.name}: {self.table.unit}"
        vector = [_top(column) for column in layout.vector] if with_vectors else []
        others = self._others() if with_others else []
        with naming(self.file.name):
            for chunk in read_ahead(self.table.chunks(vector, others)):
                if not chunk.places:
                    continue
                matrix = np.empty((len(chunk.places), 0))
                if vector:
                    parts = [_take(chunk, column) for column in layout.vector]
                    matrix = to_matrix(parts, self.dim, chunk.faults)
                    self.dim = matrix.shape[1]
                cells = self._cells(chunk) if with_others else {}
                yield Batch(origin, chunk.places, matrix, chunk.faults), cells
        self.dim = self.dim or self._first_dim

    def _cells(self, chunk: Chunk) -> dict[str, list[Any]]:
        layout = self.layout
        for column in layout.vector:
            chunk.columns.pop(column.name, None)
        for column in filter(None, [layout.id, *(layout.kept or ())]):
            if column.path:
                chunk.columns[column.name] = _take(chunk, column)
        if layout.kept is not None:
            wanted = {column.name for column in [*layout.kept, layout.id] if column}
            wanted |= {*layout.guesses, "metadata"}
            chunk.columns = {name: one for name, one in chunk.columns.items() if name in wanted}
        columns: dict[str, list[Any]] = {
            name: [text and _cells.of_partition(text)] * len(chunk.places)
            for name, text in self.partitions.items()
        }
        for name, part in chunk.columns.items():
            cells = part if isinstance(part, list) else values_of(part)
            if not set(map(type, cells)) <= {*_UNTYPED, int, bool, type(None)}:
                cells = each(partial(self._storable, name), cells, chunk.faults)
            if name in self.partitions:  # It is a key of a later line too, which has the last word.
                pairs = zip(cells, columns[name], strict=True)
                cells = [text if cell is None else _cells.to_text(cell) for cell, text in pairs]
            columns[name] = cells
        self.names |= columns.keys()
        return columns

    def _storable(self, name: str, cell: object) -> object:
        if is_empty(cell) or (cell == {} and name in map(_top, self.layout.vector)):
            return None
        try:
            return _cells.storable(cell)
        except UnicodeError:
            self.unstorable.add(name)
            return None


def _top(column: _layout.Column) -> str:
    return column.path[0] if column.path else column.name


def _take(chunk: Chunk, column: _layout.Column) -> Any:
    """Removes a column from the chunk, or its values from the objects that they are in."""
    if not column.path:
        return chunk.columns.pop(column.name)
    cells = chunk.columns.get(column.path[0], [None] * len(chunk.places))
    chunk.columns[column.path[0]] = cells = cells if isinstance(cells, list) else values_of(cells)
    return each(lambda cell: take_nested(cell, column.path[1:]), cells, chunk.faults)

"""One file of any format, read as batches of vectors and of cells that JSON can hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from nearfield._tables import values_of
from nearfield.io import _arrays, _cells, _columnar, _layout, _words
from nearfield.io._batch import Batch, each
from nearfield.io._csv import read_csv
from nearfield.io._inputs import Input, naming
from nearfield.io._json import read_json
from nearfield.io._table import Options, Table
from nearfield.io._threads import map_ahead
from nearfield.io._vecs import ELEMENT_TYPES, read_matrix
from nearfield.io._vectors import NO_VECTOR, is_empty, take_nested, to_matrix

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
    **dict.fromkeys(ELEMENT_TYPES, read_matrix),
}

_STORABLE = {str, _cells.Padded, _cells.Quoted, int, bool, type(None)}
_THREADS = 2


class Source:
    """Every failure, here or in its batches, is an Error that names the file."""

    def __init__(self, file: Input, options: Options) -> None:
        with naming(file.name):
            is_labels = options.for_metadata and file.format == ".txt"
            table = (read_csv if is_labels else READERS[file.format])(file, options)
            self.layout = layout = _layout.choose(table, options)
        self.file, self.dim = file, layout.dim
        self._needs_vectors = table.needs_vectors(options) or options.for_metadata
        self.table = replace(table, sample=[])  # A data set may have thousands of files.
        names = [name for name, _ in table.sample]
        self.names = set(names)
        """The columns so far. JSON may have more in later rows."""
        self.partitions = {
            name: text for name, text in file.partitions.items() if name not in self.names
        }
        self.decimal_marks = dict.fromkeys(self.partitions, ".")
        """For each column of text whose type is yet to be found."""
        if table.decimal_mark:
            self.decimal_marks |= dict.fromkeys(names, table.decimal_mark)
        self.unstorable: set[str] = set()
        """The columns with values that JSON cannot hold, such as images."""
        self._wanted = None
        if layout.kept is None:
            vector = set(layout.vector)
            self.others = [name for name in names if name not in vector]
            """The table's columns that are needed for the ids and the metadata."""
        else:
            wanted = [*layout.kept, *filter(None, [layout.id]), *layout.guesses]
            self._wanted = {*wanted, "metadata"}
            self.others = [*map(layout.outermost, wanted), *{"metadata"} & self.names]

    def read(self, *, with_vectors: bool = True, with_others: bool = False) -> Iterator[Batch]:
        vector = self.layout.vector if with_vectors else []
        convert = partial(self._convert, vector, with_others=with_others)
        with naming(self.file.name):
            batches = self.table.batches(
                list(map(self.layout.outermost, vector)), self.others if with_others else []
            )
            # While the dimension is unknown, the first batch with a vector must settle it.
            for batch in map_ahead(convert, filter(None, batches), _THREADS if self.dim else 1):
                self.names |= batch.columns.keys()
                yield batch

    def _convert(self, vector: list[str], batch: Batch, *, with_others: bool) -> Batch:
        batch.file, batch.unit, rows = self.file.name, self.table.unit, len(batch)
        if not vector:
            batch.vectors = np.empty((rows, 0))
        elif batch.vectors is not None:
            batch.vectors = to_matrix([batch.vectors], self.dim, batch.problems)
        else:
            for name in filter(self.layout.paths.__contains__, vector):
                batch = _lifted(batch, name, self.layout.paths[name], repeats_rows=True)
            batch.vectors = to_matrix(list(map(batch.column, vector)), self.dim, batch.problems)
        if not self._needs_vectors and (vector or not self.layout.vector):
            _excuse_missing_vectors(batch, has_any=bool(vector))
        self.dim = self.dim or batch.vectors.shape[1]
        batch.columns = self._other_columns(batch) if with_others else {}
        if with_others and len(batch) > rows and (ids := self.layout.id):
            batch.columns[ids] = list(_told_apart(batch.column(ids), batch.places))
        return batch

    def _other_columns(self, batch: Batch) -> dict[str, list[Any]]:
        vector = set(self.layout.vector)
        for name, path in self.layout.paths.items():
            if name not in vector:
                _lifted(batch, name, path, repeats_rows=False)
        columns: dict[str, list[Any]] = {
            name: [text and _cells.of_partition(text)] * len(batch)
            for name, text in self.partitions.items()
        }
        for name, column in batch.columns.items():
            if name in vector or (self._wanted and name not in self._wanted):
                continue
            cells = _listed(column)
            if not set(map(type, cells)) <= _STORABLE:
                cells = each(partial(self._storable, name), cells, batch.problems)
            if name in self.partitions:  # A row's own key overrides the name of its folder.
                pairs = zip(cells, columns[name], strict=True)
                cells = [text if cell is None else _cells.to_text(cell) for cell, text in pairs]
            columns[name] = cells
        return columns

    def _storable(self, name: str, cell: object) -> object:
        held_only_the_vector = cell == {} and name in map(self.layout.outermost, self.layout.vector)
        try:
            return None if is_empty(cell) or held_only_the_vector else _cells.storable(cell)
        except UnicodeError:
            self.unstorable.add(name)
            return None


def _excuse_missing_vectors(batch: Batch, *, has_any: bool) -> None:
    has_vector = [has_any and batch.problems.get(at) != NO_VECTOR for at in range(len(batch))]
    if not all(has_vector):
        batch.has_vector = has_vector
        batch.problems = {at: why for at, why in batch.problems.items() if why != NO_VECTOR}


def _listed(column: Any) -> list[Any]:
    return column if isinstance(column, list) else values_of(column)


def _lifted(batch: Batch, name: str, path: Sequence[str], *, repeats_rows: bool) -> Batch:
    """Moves the values at a path within objects to the column `name`.

    A row with several such values, in a list of objects, is repeated for each, or else is bad.
    """
    batch.columns = {key: _listed(column) for key, column in batch.columns.items()}
    found = [take_nested(cell, path[1:]) for cell in batch.column(path[0])]
    if not repeats_rows:
        for at, pairs in enumerate(found):
            if len(pairs) > 1:
                batch.problems.setdefault(at, f"has {len(pairs)} values in {name}, not one")
                del pairs[1:]
    elif len(rows := [at for at, pairs in enumerate(found) for _ in pairs]) > len(batch):
        batch = batch.take(rows)
    batch.columns[path[0]] = [rest for pairs in found for _, rest in pairs]
    batch.columns[name] = [value for pairs in found for value, _ in pairs]
    return batch


def _told_apart(ids: list[Any], places: Sequence[int]) -> Iterator[Any]:
    """The vectors of one row, which share its id, get the ids ID:0, ID:1 and so on."""
    for (name, _), run in groupby(zip(ids, places, strict=True)):
        count = len(list(run))
        is_shared = count > 1 and name not in (None, "")
        yield from (f"{name}:{number}" if is_shared else name for number in range(count))

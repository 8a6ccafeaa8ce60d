"""The first pass over a file: the types of its columns, and whether one has an id for each row."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield._metadata import plain
from nearfield.io import _cells
from nearfield.io._batch import Batch, Problems, each
from nearfield.io._inputs import scratch_file
from nearfield.io._layout import PANDAS_INDEX
from nearfield.io._source import Source


class Survey:
    """Reads the file, gives cells the `types` that are stated, and keeps the batches on disk.

    The vectors of binary formats are quick to read again, so they are neither read nor kept.
    """

    def __init__(
        self, source: Source, types: Mapping[str, str], visit: Callable[[Batch], None]
    ) -> None:
        self.source, self.rows = source, 0
        layout, table = source.layout, source.table
        self.kinds: dict[str, list[str]] = defaultdict(list)
        """The types that occur in a column or, for text, those that all of it fits, best first."""
        self.first_text: dict[str, str] = {}
        """For a column that seemed to have numbers, the cell that made it text."""
        self.id_hashes: dict[str, list[NDArray[np.int64]]] = {
            name: [] for name in [*layout.guesses, layout.id] if name is not None
        }
        """For the column of ids, or for each guess at it that has had an id in every row."""
        self.row_counters = set(PANDAS_INDEX) & source.names
        """The indexes of pandas that only count the rows."""
        self.has_vectors = (
            table.is_text or not layout.vector or bool(layout.paths.keys() & layout.vector)
        )
        self.has_cells = bool(source.others or source.partitions or not layout.vector)
        self._spool, has_padded_ids = scratch_file(source.file.scratch), False
        is_needed = self.has_vectors or self.has_cells or table.rows is None
        batches = source.read(with_vectors=self.has_vectors, with_others=True) if is_needed else ()
        with self._spool.open("wb") as spool:
            for batch in batches:
                self._see(batch, types)
                has_padded_ids |= _cells.Padded in map(type, batch.columns.get(layout.id or "", ()))
                visit(batch)
                pickle.dump(batch, spool, pickle.HIGHEST_PROTOCOL)
        self.rows = self.rows or table.rows or 0
        # A tokeniser has both "the" and " the".
        self._ids_keep_padding = has_padded_ids and (
            self._count_ids(_cells.as_written) > self._count_ids(lambda cell: cell)
        )

    def batches(self) -> Iterator[Batch]:
        with self._spool.open("rb") as spool:
            while spool.peek(1):
                yield pickle.load(spool)

    def to_ids(self, cells: Sequence[Any], problems: Problems) -> list[str]:
        spelt = list(map(_cells.as_written, cells)) if self._ids_keep_padding else cells
        return _to_ids(spelt, problems)

    def types_of(self, name: str) -> set[str]:
        """The types that this file gives a column."""
        kinds = self.kinds.get(name, [])[: 1 if name in self.source.decimal_marks else None]
        return {_cells.POSTGRES_TYPES.get(kind, kind) for kind in kinds}

    def _count_ids(self, spell: Callable[[Any], object]) -> int:
        name = self.source.layout.id or ""
        ids = (spell(cell) for batch in self.batches() for cell in batch.columns[name])
        return len(np.unique(_hashes(ids)))

    def _see(self, batch: Batch, types: Mapping[str, str]) -> None:
        marks, columns = self.source.decimal_marks, batch.columns
        for name in types.keys() & columns.keys():
            convert = partial(_cells.to_stated_type, name, types[name], marks.get(name))
            columns[name] = each(convert, columns[name], batch.problems)
        self._see_ids(batch)
        good = batch.take(batch.good()) if batch.problems else batch
        for name, cells in good.columns.items():
            if name in marks and name not in types:
                self._see_text(name, cells, good.places)
            else:
                self._see_values(name, cells)
        self.rows += len(batch)

    def _see_ids(self, batch: Batch) -> None:
        """A row without an id is bad if the column is certain, and ends a guess otherwise."""
        stated = self.source.layout.id
        for name in dict.fromkeys([*self.id_hashes, *self.row_counters]):
            problems = batch.problems if name == stated else {}
            ids, good = _to_ids(batch.column(name), problems), batch.good()
            if name in self.row_counters and any(ids[at] != str(self.rows + at) for at in good):
                self.row_counters.remove(name)
            if problems.keys() - batch.problems.keys():
                self.id_hashes.pop(name, None)
            elif name in self.id_hashes:
                self.id_hashes[name].append(_hashes(map(ids.__getitem__, good)))

    def _see_text(self, name: str, cells: list[Any], places: Sequence[int]) -> None:
        if (kinds := self.kinds.get(name)) == ["text"]:
            return
        parsers = _cells.parsers(self.source.decimal_marks[name])

        def fits(kind: str, text: str) -> bool:
            is_barred = isinstance(text, _cells.Quoted) and kind != "json"
            return not is_barred and not isinstance(parsers[kind](text), str)

        for text, _ in dict.fromkeys(zip(cells, map(type, cells), strict=True)):
            if text is None or (not kinds and fits("number", text) and _cells.is_missing(text)):
                continue
            if fitting := [kind for kind in kinds or parsers if fits(kind, text)]:
                kinds = self.kinds[name] = fitting
                continue
            self.kinds[name] = ["text"]
            numbers = sum(fits("number", cell) for cell in cells if cell)
            if kinds == ["number"] or 2 * numbers > len(cells):
                place = places[cells.index(text)]
                self.first_text[name] = f"{self.source.table.unit} {place:,} has {str(text)!r}"
            return

    def _see_values(self, name: str, cells: list[Any]) -> None:
        for cell in {type(cell): cell for cell in cells if cell is not None}.values():
            if plain(cell) is NotImplemented:
                self.source.unstorable.add(name)
            elif (kind := _cells.kind_of(cell)) not in self.kinds[name]:
                self.kinds[name].append(kind)


def _to_ids(cells: Sequence[Any], problems: Problems) -> list[str]:
    if set(map(type, cells)) <= {str, _cells.Quoted, int} and "" not in cells:
        return list(map(str, cells))
    return [name or "" for name in each(_cells.to_id, cells, problems)]


def _hashes(ids: Iterable[object]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), np.int64)


def hashes_of(columns: Mapping[Survey, str]) -> NDArray[np.int64]:
    parts = [part for survey, name in columns.items() for part in survey.id_hashes[name]]
    return np.concatenate([np.empty(0, np.int64), *parts])


def are_unique(name: str, surveys: Sequence[Survey]) -> bool:
    """Whether a column has an id in every row of every file, and no id twice."""
    is_complete = all(name in survey.id_hashes for survey in surveys)
    return is_complete and all_differ(hashes_of(dict.fromkeys(surveys, name)))


def all_differ(hashes: NDArray[np.int64]) -> bool:
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()

"""What a whole file says of its columns: their types, and whether one has an id for each row."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield._metadata import plain
from nearfield.io import _cells
from nearfield.io._layout import PANDAS_INDEX
from nearfield.io._source import Batch, Source
from nearfield.io._table import Faults, each


class Survey:
    def __init__(
        self, source: Source, types: Mapping[str, str], visit: Callable[[Batch], None]
    ) -> None:
        """Makes the source's first pass, in which cells get the `types` that are stated."""
        self.source, self.rows = source, 0
        self.kinds: dict[str, list[str]] = defaultdict(list)
        """The types that occur or, for text, those that all of it fits, best first."""
        self.first_text: dict[str, str] = {}
        """For a column that seemed to have numbers, the cell that made it text."""
        self.id_hashes: dict[str, list[NDArray[np.int64]]] = {
            name: [] for name in source.layout.guesses
        }
        """For the ids, or for each guess that has had an id in every row."""
        if source.layout.id:
            self.id_hashes[source.layout.id.name] = []
        self._padded_ids: set[str] = set()
        self.row_counters = set(PANDAS_INDEX) & source.names
        """The indexes of pandas that only count the rows."""
        for batch, columns in source.first_pass():
            for name in types.keys() & columns.keys():
                convert = partial(
                    _cells.to_stated_type, name, types[name], source.decimal_marks.get(name)
                )
                columns[name] = each(convert, columns[name], batch.faults)
            self._see_ids(batch, columns)
            for name, cells in columns.items():
                good = [cell for at, cell in enumerate(cells) if at not in batch.faults]
                if name in source.decimal_marks and name not in types:
                    self._see_text(name, good, batch, cells)
                else:
                    self._see_values(name, good)
            self.rows += len(batch)
            visit(batch)
        self.rows = self.rows or source.table.rows or 0
        self._keeps_padding = self._only_padding_tells_ids_apart()

    def to_ids(self, cells: Sequence[Any], faults: Faults) -> list[str]:
        return _to_ids(
            list(map(_cells.as_written, cells)) if self._keeps_padding else cells, faults
        )

    def _only_padding_tells_ids_apart(self) -> bool:
        """As with a tokeniser's "the" and " the"."""
        if not (column := self.source.layout.id) or not self._padded_ids:
            return False
        cells = (row.cells.get(column.name) for row in self.source.rows())
        spellings = {_cells.as_written(cell) for cell in cells if cell in self._padded_ids}
        return len(spellings) > len(self._padded_ids)

    def _see_ids(self, batch: Batch, columns: Mapping[str, list[Any]]) -> None:
        if stated := self.source.layout.id:
            cells = columns.get(stated.name, [None] * len(batch))
            _to_ids(cells, batch.faults)
            self._padded_ids.update(cell for cell in cells if type(cell) is _cells.Padded)
        for name in {*self.id_hashes, *self.row_counters}:
            faults: Faults = {}
            ids = _to_ids(columns.get(name, [None] * len(batch)), faults)
            good = [at for at in range(len(batch)) if at not in batch.faults]
            if name in self.row_counters and any(ids[at] != str(self.rows + at) for at in good):
                self.row_counters.remove(name)
            if faults.keys() - batch.faults.keys():
                self.id_hashes.pop(name, None)
            elif name in self.id_hashes:
                self.id_hashes[name].append(np.array([hash(ids[at]) for at in good], np.int64))

    def _see_text(self, name: str, good: list[Any], batch: Batch, cells: list[Any]) -> None:
        parsers = _cells.parsers(self.source.decimal_marks[name])

        def fits(kind: str, text: str) -> bool:
            return _cells.fits(kind, parsers[kind], text)

        for text, _ in dict.fromkeys(zip(good, map(type, good), strict=True)):
            kinds = self.kinds.get(name)
            if kinds == ["text"]:
                return
            if text is None or (
                not kinds and fits("number", text) and parsers["number"](text) is None
            ):
                continue
            self.kinds[name] = [kind for kind in kinds or parsers if fits(kind, text)] or ["text"]
            if self.kinds[name] == ["text"] and (
                kinds == ["number"]
                or 2 * sum(fits("number", one) for one in good if one) > len(good)
            ):
                place = batch.places[cells.index(text)]
                self.first_text[name] = f"{self.source.table.unit} {place:,} has {str(text)!r}"

    def _see_values(self, name: str, cells: list[Any]) -> None:
        for cell in {type(cell): cell for cell in cells if cell is not None}.values():
            if plain(cell) is NotImplemented:
                self.source.unstorable.add(name)
            elif (kind := _cells.kind_of(cell)) not in self.kinds[name]:
                self.kinds[name].append(kind)

    def types_of(self, name: str) -> set[str]:
        """The types that this file gives a column."""
        kinds = self.kinds.get(name, [])[: 1 if name in self.source.decimal_marks else None]
        return {_cells.POSTGRES_TYPES.get(kind, kind) for kind in kinds}


def _to_ids(cells: Sequence[Any], faults: Faults) -> list[str]:
    if set(map(type, cells)) <= {str, int} and "" not in cells:
        return list(map(str, cells))
    return [name or "" for name in each(_cells.to_id, cells, faults)]


def hashes_of(columns: Mapping[Survey, str]) -> NDArray[np.int64]:
    parts = [part for survey, name in columns.items() for part in survey.id_hashes[name]]
    return np.concatenate([np.empty(0, np.int64), *parts])


def are_unique(name: str, surveys: Sequence[Survey]) -> bool:
    """Whether a column has an id in every row of every file, and no id twice."""
    if not all(name in survey.id_hashes for survey in surveys):
        return False
    return all_differ(hashes_of(dict.fromkeys(surveys, name)))


def all_differ(hashes: NDArray[np.int64]) -> bool:
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()

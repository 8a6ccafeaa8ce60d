"""All the inputs of one call as records, with what has to be guessed settled for all of them."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np

from nearfield._core import Dense
from nearfield._errors import InvalidArgument, bad_argument
from nearfield._files import records_beside
from nearfield.io import _cells
from nearfield.io._batch import Batch, log
from nearfield.io._inputs import Input, find_inputs, naming
from nearfield.io._layout import PANDAS_INDEX, check_one_id, spell
from nearfield.io._source import READERS, Source
from nearfield.io._survey import Survey, all_differ, are_unique, hashes_of
from nearfield.io._table import Options, listed

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_Row = tuple[str | None, dict[str, Any], str | None]
"""A row's id, its metadata and its problem."""
_Converters = dict[str, Callable[[Any], object]]


@contextmanager
def inputs_of(sources: Sources, options: Options) -> Iterator[list[Input]]:
    """The files, with a scratch folder that lasts as long as the context."""
    names = names_of(sources)
    with TemporaryDirectory(prefix="nearfield-") as scratch:
        yield [
            file for name in names for file in find_inputs(name, options, READERS, Path(scratch))
        ]


def names_of(sources: Sources) -> list[str]:
    is_many = isinstance(sources, (list, tuple, set, Iterator))
    names: list[Any] = list(cast("Iterable[object]", sources)) if is_many else [sources]
    if not names or not all(isinstance(name, (str, os.PathLike)) for name in names):
        raise bad_argument("sources", sources, "a path, or a list of at least one")
    return list(map(os.fspath, names))


class Dataset:
    """Making one surveys every file, and raises on what is wrong. `batches` is the second pass."""

    def __init__(
        self, files: list[Input], options: Options, visit: Callable[[Batch], None]
    ) -> None:
        """`visit` is called with each batch of the first pass."""
        self._types, self._visit = dict(options.types or {}), visit
        for name, kind in self._types.items():
            if kind not in _cells.TYPES:
                raise bad_argument(f"the type of {name}", kind, f"one of {', '.join(_cells.TYPES)}")
        self.name = files[0].name
        self.dim: int | None = None
        self._inputs = self._survey_files(files, options)
        """Each file, and the table that describes its rows if there is one."""
        self._surveys = list(dict.fromkeys(filter(None, chain(*self._inputs))))
        self.rows = sum(survey.rows for survey, _ in self._inputs)
        self.has_cells = any(survey.kinds or survey.source.layout.id for survey in self._surveys)
        self.settings = [survey.source.table.settings for survey in self._surveys]
        """Those that each file states."""
        self._check_names()
        if options.id_column is None:
            self._check_parts_share_no_id()
        self._notes: dict[Survey, list[str]] = defaultdict(list)
        self.guessed_ids = self._guess_ids()
        has_ids = {any(map(self._id_of, filter(None, pair))) for pair in self._inputs}
        self.has_some_ids = len(has_ids) > 1
        """Whether some files have ids and others none."""
        self.states_all_ids = all(has_ids) and not self.guessed_ids
        """Whether every row has an id, and none is a guess."""
        self._left_out = {name for survey in self._surveys for name in survey.source.unstorable}
        self._converters = self._choose_types()

    def _survey_files(
        self, files: list[Input], options: Options
    ) -> list[tuple[Survey, Survey | None]]:
        shared = options.metadata and _table_file(options.metadata, options, files[0].scratch)
        pairs: list[tuple[Survey, Survey | None]] = []
        for file in files:
            beside = not shared and file.format == ".npy" and records_beside(file.path).exists()
            own = replace(options, id_column=None, columns=None) if shared or beside else options
            survey, table = Survey(Source(file, own), self._types, self._visit), None
            dim = survey.source.dim or self.dim
            if self.dim not in (None, dim):
                raise InvalidArgument(
                    f"{file.name} has dimension {dim}, but {self.name} has {self.dim}"
                )
            self.dim = dim
            if beside:
                table_file = _table_file(records_beside(file.path), options, file.scratch)
                table = self._survey_table(table_file, [survey], options)
            pairs.append((survey, table))
        if shared:
            table = self._survey_table(shared, [survey for survey, _ in pairs], options)
            return [(survey, table) for survey, _ in pairs]
        return pairs

    def _survey_table(self, file: Input, described: list[Survey], options: Options) -> Survey:
        """The table must have a row for each vector. Its empty rows count if that makes it so."""
        options = replace(options, vector_column=None, for_metadata=True)
        names = listed([survey.source.file.name for survey in described])
        rows = sum(survey.rows for survey in described)
        table = Survey(Source(file, options), self._types, self._visit)
        if (filled := table.rows) < rows:
            source = Source(file, replace(options, keeps_every_row=True))
            table = Survey(source, self._types, self._visit)
        if table.rows != rows:
            header = "" if table.source.table.has_names else " and no header"
            raise InvalidArgument(
                f"{names}: there are {rows:,} rows, but {file.name} has {filled:,}{header}"
            )
        own = {name for survey in described for name, kinds in survey.kinds.items() if kinds}
        if both := sorted(own & table.source.names - set(PANDAS_INDEX)):
            raise InvalidArgument(f"{names} and {file.name} both have the column {both[0]!r}")
        return table

    def _check_names(self) -> None:
        """Refuses an unknown column in the options. `columns` may name a key of `metadata`."""
        sources = [survey.source for survey in self._surveys]
        known = list(dict.fromkeys(name for source in sources for name in sorted(source.names)))
        kept = [name for source in sources for name in source.layout.kept or ()]
        for name in chain(self._types, () if "metadata" in known else kept):
            if name not in known and self.rows:
                raise InvalidArgument(
                    f"{self.name}: no column is called {name!r}; there are: {listed(known)}"
                )

    def check_text(self, key: str) -> None:
        """The key may also be within an object, such as an export's `metadata`."""
        names = {name for survey in self._surveys for name in survey.source.names}
        if self.rows and names.isdisjoint([key, key.partition(".")[0], *_cells.TAKEN_APART]):
            raise InvalidArgument(
                f"{self.name}: no column is called {key!r}; there are: {listed(sorted(names))}"
            )

    def _check_parts_share_no_id(self) -> None:
        """The splits of a data set often count their rows each from 0."""
        parts = [one for one in self._surveys if one.source.file.partitions and one.rows]
        column = parts[0].source.layout.id if len(parts) > 1 else None
        if column and not are_unique(column, parts):
            raise InvalidArgument(
                f"{self.name} and the other parts have the same {column} in several rows. "
                f"Keep the last of each with --id-column {shlex.quote(column)}, "
                "or all with --id-column ''"
            )

    def _guess_ids(self) -> dict[Survey, str]:
        """A column is taken for the ids only if no row can replace another through that."""
        alike: dict[frozenset[str], list[Survey]] = defaultdict(list)
        for survey in dict.fromkeys(table or own for own, table in self._inputs if own.rows):
            alike[frozenset(survey.source.layout.guesses) - set(PANDAS_INDEX)].append(survey)
        guesses = [(group, self._guess_id(group)) for group in alike.values()]
        guessed = {survey: name for group, name in guesses if name for survey in group}
        stated = {one: name for one in self._surveys if guessed and (name := one.source.layout.id)}
        if all_differ(np.concatenate([hashes_of(guessed), np.unique(hashes_of(stated))])):
            return guessed
        for survey, name in guessed.items():
            self._notes[survey].append(f"no ids, as another file has ids that are in {name}")
        return {}

    def _guess_id(self, surveys: list[Survey]) -> str | None:
        first = surveys[0].source
        counters = set.intersection(*(survey.row_counters for survey in surveys))
        guesses = [name for name in first.layout.guesses if name not in counters]
        unique = [name for name in guesses if are_unique(name, surveys)]
        unique = [name for name in unique if name not in PANDAS_INDEX] or unique
        if guesses and not unique and first.table.has_names:
            self._notes[surveys[0]].append(
                f"no ids, as not every row has its own {listed(guesses)}"
            )
        with naming(first.file.name):
            check_one_id(unique)
        return unique[0] if unique else None

    def _id_of(self, survey: Survey) -> str | None:
        return survey.source.layout.id or self.guessed_ids.get(survey)

    def _choose_types(self) -> dict[Survey, _Converters]:
        """The conversion of each column that needs one. Files that disagree on a type get text."""
        kinds: dict[str, set[str]] = defaultdict(set)
        files = Counter[str]()
        for survey in self._surveys:
            for name in filter(survey.types_of, survey.source.names):
                kinds[name] |= survey.types_of(name)
                files[name] += 1
        chosen: dict[Survey, _Converters] = defaultdict(dict)
        for survey in self._surveys:
            source, notes = survey.source, self._notes[survey]
            for name in sorted(source.names - self._types.keys() - {self._id_of(survey)}):
                if files[name] > 1 and len(kinds[name]) > 1:
                    chosen[survey][name] = _cells.to_text
                    if survey.types_of(name) - {"text"}:
                        notes.append(f"{name} is text, as the files disagree on its type")
                elif name in source.decimal_marks:
                    kind = (survey.kinds.get(name) or [*kinds[name], "text"])[0]
                    chosen[survey][name] = _cells.parsers(source.decimal_marks[name]).get(kind, str)
                    if kind in _cells.POSTGRES_TYPES:
                        notes.append(
                            f"{name} is {_cells.POSTGRES_TYPES[kind]}, as PostgreSQL has it"
                        )
                    if name in survey.first_text:
                        notes.append(f"{name} is text, as {survey.first_text[name]}")
        return chosen

    def check_dim(self, field: object, owner: str) -> None:
        if not isinstance(field, Dense):
            return
        dim = field.dim and field.dim // (8 if field.metric == "hamming" else 1)
        if dim and self.dim not in (None, dim):
            raise InvalidArgument(f"{self.name} has dimension {self.dim}, but {owner} has {dim}")

    def report(self) -> None:
        """Logs how the columns were read, and warns of what is left out."""
        for survey in self._surveys:
            source, ids = survey.source, self._id_of(survey)
            taken = {ids, *self._left_out, *survey.row_counters}
            others = [name for name in survey.kinds if name not in taken]
            parts = [f"ids from {ids}"] if ids else []
            parts += [f"metadata from {listed(others)}"] if others else []
            parts += source.table.notes
            if source.layout.vector and (parts or not source.table.vector):
                parts.insert(0, f"vectors from {spell(source.layout.vector)}")
            if parts := parts + self._notes[survey]:
                log.info("%s: %s", source.file.name, "; ".join(parts))
        if self._left_out:
            names = listed(sorted(self._left_out))
            log.warning("left out, as they hold neither text nor numbers: %s", names)

    def batches(self) -> Iterator[Batch]:
        tables = {table: self._rows(table, is_table=True) for _, table in self._inputs if table}
        for survey, table in self._inputs:
            takes_ids = not (table and self._id_of(table))
            if survey.has_vectors:
                batches = self._finished(survey, takes_ids=takes_ids)
            elif survey.has_cells:
                batches = _joined(survey.source.read(), self._rows(survey, takes_ids=takes_ids))
            else:
                batches = survey.source.read()
            for batch in _joined(batches, tables[table]) if table else batches:
                batch.guessed_id = self.guessed_ids.get(table or survey)
                yield batch

    def _finished(self, survey: Survey, *, takes_ids: bool) -> Iterator[Batch]:
        """The batches of the first pass, with their columns turned into ids and metadata."""
        id_column, converters = self._id_of(survey) if takes_ids else None, self._converters[survey]
        names, kept = survey.source.names, survey.source.layout.kept
        if kept is None:
            wanted = names - {id_column, *survey.row_counters}
        else:
            wanted = {*kept} if names.issuperset(kept) else {*kept, "metadata"}
        for batch in survey.batches():
            if id_column:
                batch.ids = survey.to_ids(batch.column(id_column), batch.problems)
            columns = {
                name: [cell if cell is None else convert(cell) for cell in cells]
                if (convert := converters.get(name))
                else cells
                for name, cells in batch.columns.items()
                if name in wanted and name not in self._left_out
            }
            batch.columns, batch.metadata = {}, _metadata(columns, kept) or None
            yield batch

    def _rows(
        self, survey: Survey, *, takes_ids: bool = True, is_table: bool = False
    ) -> Iterator[_Row]:
        for batch in self._finished(survey, takes_ids=takes_ids):
            for at, place in enumerate(batch.places):
                if (problem := batch.problems.get(at)) and is_table:
                    problem = f"goes with {batch.unit} {place:,} of {batch.file}, which {problem}"
                yield (
                    batch.ids[at] if batch.ids else None,
                    batch.metadata[at] if batch.metadata else {},
                    problem,
                )


def _table_file(path: str | os.PathLike[str], options: Options, scratch: Path) -> Input:
    files = find_inputs(path, replace(options, format=None, for_metadata=True), READERS, scratch)
    if len(files) > 1:
        raise InvalidArgument(f"{path} has {len(files)} files, but the metadata must be one table")
    return files[0]


def _metadata(columns: dict[str, list[Any]], kept: list[str] | None) -> list[dict[str, Any]]:
    rows = [
        {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        for cells in zip(*columns.values(), strict=True)
    ]
    if columns.keys().isdisjoint(_cells.TAKEN_APART):
        return rows
    for row in rows:
        _cells.take_apart(row)
    if kept is None or not set(kept).isdisjoint(_cells.TAKEN_APART):
        return rows
    return [{key: row[key] for key in row if key in kept} for row in rows]


def _joined(batches: Iterator[Batch], rows: Iterator[_Row]) -> Iterator[Batch]:
    """Gives each row of the batches the id, the metadata and the problem of one of `rows`."""
    for batch in batches:
        ids, metadata, problems = zip(*islice(rows, len(batch)), strict=True)
        own = batch.metadata or [{}] * len(batch)
        batch.ids = batch.ids if ids[0] is None else list(ids)
        batch.metadata = [row | other for row, other in zip(own, metadata, strict=True)]
        batch.problems |= {at: problem for at, problem in enumerate(problems) if problem}
        yield batch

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

from nearfield._errors import InvalidArgument, bad_argument
from nearfield._files import records_beside
from nearfield.io import _cells
from nearfield.io._inputs import Input, find_inputs, naming
from nearfield.io._layout import PANDAS_INDEX, check_one_id, spell
from nearfield.io._source import READERS, Batch, CheckedRow, Row, Source
from nearfield.io._survey import Survey, all_differ, are_unique, hashes_of
from nearfield.io._table import Faults, Options, each, listed, log

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_Converters = dict[str, Callable[[Any], object]]


@contextmanager
def inputs_of(sources: Sources, options: Options) -> Iterator[list[Input]]:
    """The files, with a scratch folder that lasts as long as the context."""
    is_many = isinstance(sources, (list, tuple, set, Iterator))
    names: list[Any] = list(cast("Iterable[object]", sources)) if is_many else [sources]
    if not names or not all(isinstance(name, (str, os.PathLike)) for name in names):
        raise bad_argument("sources", sources, "a path, or a list of at least one")
    with TemporaryDirectory(prefix="nearfield-") as scratch:
        yield [
            file for name in names for file in find_inputs(name, options, READERS, Path(scratch))
        ]


class Dataset:
    """Making it reads all but the vectors of binary files, and refuses what it then finds wrong."""

    def __init__(
        self, files: list[Input], options: Options, visit: Callable[[Batch], None]
    ) -> None:
        """`visit` sees each batch of that first pass."""
        self._types, self._visit = dict(options.types or {}), visit
        for name, kind in self._types.items():
            if kind not in _cells.TYPES:
                raise bad_argument(f"the type of {name}", kind, f"one of {', '.join(_cells.TYPES)}")
        self.name = files[0].name
        self.dim: int | None = None
        self._inputs = list(self._survey_files(files, options))
        self._surveys = list(dict.fromkeys(filter(None, chain(*self._inputs))))
        self.rows = sum(survey.rows for survey, _ in self._inputs)
        self.has_cells = any(survey.kinds or survey.source.layout.id for survey in self._surveys)
        self.settings = self._surveys[0].source.table.settings
        self._check_pairs()
        self._check_names()
        if options.id_column is None:
            self._check_parts_share_no_id()
        self._notes: dict[Survey, list[str]] = defaultdict(list)
        self.guessed_ids = self._guess_ids()
        has_ids = {any(map(self._id_of, filter(None, pair))) for pair in self._inputs}
        self.has_some_ids = len(has_ids) > 1
        """Whether some files have ids and others none."""
        self._left_out = {name for survey in self._surveys for name in survey.source.unstorable}
        self._converters = self._choose_types()

    def _survey_files(
        self, files: list[Input], options: Options
    ) -> Iterator[tuple[Survey, Survey | None]]:
        """Each file, and the table that describes its rows if there is one."""
        scratch = files[0].scratch
        shared = (
            self._survey_table(options.metadata, options, scratch) if options.metadata else None
        )
        for file in files:
            table = shared
            if not table and file.format == ".npy" and records_beside(file.path).exists():
                table = self._survey_table(records_beside(file.path), options, scratch)
            own = replace(options, id_column=None, columns=None) if table else options
            survey = Survey(Source(file, own), self._types, self._visit)
            dim = survey.source.dim or self.dim
            if self.dim not in (None, dim):
                raise InvalidArgument(
                    f"{file.name} has dimension {dim}, but {self.name} has {self.dim}"
                )
            self.dim = dim
            yield survey, table

    def _survey_table(
        self, path: str | os.PathLike[str], options: Options, scratch: Path
    ) -> Survey:
        options = replace(options, format=None, vector_column=None, for_metadata=True)
        files = find_inputs(path, options, READERS, scratch)
        if len(files) > 1:
            raise InvalidArgument(
                f"{path} has {len(files)} files, but the metadata must be one table"
            )
        return Survey(Source(files[0], options), self._types, self._visit)

    def _check_pairs(self) -> None:
        for table in dict.fromkeys(table for _, table in self._inputs if table):
            surveys = [survey for survey, other in self._inputs if other is table]
            names = listed([survey.source.file.name for survey in surveys])
            name = table.source.file.name
            if (rows := sum(survey.rows for survey in surveys)) != table.rows:
                header = "" if table.source.table.has_names else " and no header"
                raise InvalidArgument(
                    f"{names}: there are {rows:,} rows, but {name} has {table.rows:,}{header}"
                )
            own = {column for survey in surveys for column, kinds in survey.kinds.items() if kinds}
            if both := sorted(own & table.source.names - set(PANDAS_INDEX)):
                raise InvalidArgument(f"{names} and {name} both have the column {both[0]!r}")

    def _check_names(self) -> None:
        """Those that the options give. One that is to be kept may be a key of `metadata`."""
        sources = [survey.source for survey in self._surveys]
        known = list(dict.fromkeys(name for source in sources for name in sorted(source.names)))
        kept = [column.name for source in sources for column in source.layout.kept or ()]
        for name in chain(self._types, () if "metadata" in known else kept):
            if name not in known and self.rows:
                raise InvalidArgument(
                    f"{self.name}: no column is called {name!r}; there are: {listed(known)}"
                )

    def _check_parts_share_no_id(self) -> None:
        """The splits of a data set often count their rows each from 0."""
        parts = [one for one in self._surveys if one.source.file.partitions and one.rows]
        column = parts[0].source.layout.id if len(parts) > 1 else None
        if column and not are_unique(column.name, parts):
            raise InvalidArgument(
                f"{self.name} and the other parts have the same {column.name} in several rows. "
                f"Keep the last of each with --id-column {shlex.quote(column.name)}, "
                "or all with --id-column ''"
            )

    def _guess_ids(self) -> dict[Survey, str]:
        """A column is taken for the ids only if no row can replace another through that."""
        alike: dict[frozenset[str], list[Survey]] = defaultdict(list)
        for survey in dict.fromkeys(table or own for own, table in self._inputs if own.rows):
            alike[frozenset(survey.source.layout.guesses) - set(PANDAS_INDEX)].append(survey)
        guesses = [(group, self._guess_id(group)) for group in alike.values()]
        guessed = {survey: name for group, name in guesses if name for survey in group}
        stated = {one: id_.name for one in self._surveys if (id_ := one.source.layout.id)}
        stated = {one: name for one, name in stated.items() if guessed and name in one.id_hashes}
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
        stated = survey.source.layout.id
        return stated.name if stated else self.guessed_ids.get(survey)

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

    def check_dim(self, dim: int | None, owner: str) -> None:
        if dim and self.dim not in (None, dim):
            raise InvalidArgument(f"{self.name} has dimension {self.dim}, but {owner} has {dim}")

    def report(self) -> None:
        """Logs what was taken for what, and warns of what is left out."""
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
        described = {table: table.source.rows() for _, table in self._inputs if table}
        for survey, table in self._inputs:
            for batch in survey.source.second_pass():
                rows = batch.metadata or [{} for _ in range(len(batch))]
                if table:
                    others = _rows_beside(batch, table.source, described[table])
                    batch.ids = self._finish(table, others, batch.faults, takes_ids=True)
                own_ids = self._finish(survey, rows, batch.faults, takes_ids=batch.ids is None)
                batch.ids = batch.ids or own_ids
                if table:
                    rows = [row | other for row, other in zip(rows, others, strict=True)]
                batch.metadata = rows if any(rows) else None
                batch.guessed_id = self.guessed_ids.get(table or survey)
                yield batch

    def _finish(
        self, survey: Survey, rows: list[Row], faults: Faults, *, takes_ids: bool
    ) -> list[str] | None:
        """Turns each row's cells into its metadata, and returns the ids that were among them."""
        name = self._id_of(survey) if takes_ids else None
        ids = survey.to_ids([row.get(name) for row in rows], faults) if name else None
        source, converters = survey.source, self._converters[survey]
        kept = {column.name for column in source.layout.kept or ()}
        keeps_all = source.layout.kept is None or not kept.isdisjoint(_cells.TAKEN_APART)
        dropped = self._left_out | ({name, *survey.row_counters} - kept)
        if source.layout.kept is not None and kept <= source.names:
            dropped |= {"metadata", *source.layout.guesses} - kept

        def finish(row: Row) -> Row:
            row = _cells.to_metadata(
                {
                    key: converters[key](cell) if key in converters else cell
                    for key, cell in row.items()
                    if cell is not None and key not in dropped
                }
            )
            return row if keeps_all else {key: row[key] for key in row if key in kept}

        rows[:] = [row or {} for row in each(finish, rows, faults)]
        return ids


def _rows_beside(batch: Batch, table: Source, rows: Iterator[CheckedRow]) -> list[Row]:
    """The table's next rows, one for each of the batch. Their faults become the batch's."""
    taken = list(islice(rows, len(batch)))
    for at, (_, place, fault) in enumerate(taken):
        if fault:
            where = f"{table.table.unit} {place:,} of {table.file.name}"
            batch.faults[at] = f"goes with {where}, which {fault}"
    return [row.cells for row in taken]

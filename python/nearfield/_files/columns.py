"""Tells from a table's first rows which columns are the vector, the id and the metadata."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearfield._files.batches import Array, Faults, Options, UnreadableError
from nearfield._files.cells import FLOATS, each, is_empty, to_id, to_vector

ID_NAMES = ("id", "ids", "_id")
VECTOR_NAMES = ("vector", "vectors", "vec", "embedding", "embeddings", "emb", "values")

_ID_LIKE = re.compile(r"(?i:.*[_ .-]ids?|uuid|guid|key|keys|word|words)|.*[a-z](Id|ID)")
_PANDAS_INDEX = ("Unnamed: 0", "__index_level_0__")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})\]?", re.ASCII | re.DOTALL)
_AXES = ("x", "y", "z")
_MOST_LISTED = 12


@dataclass(eq=False)
class Column:
    name: str
    sample: Sequence[object]

    @property
    def key(self) -> str:
        return self.name.strip().casefold()

    @cached_property
    def values(self) -> list[object]:
        return [cell for cell in self.sample if not is_empty(cell)]

    @cached_property
    def numbers(self) -> int:
        return sum(type(value) in (int, *FLOATS) for value in self.values)

    @property
    def is_numeric(self) -> bool:
        """By a majority, as all these tests are, so that a bad row is reported as one."""
        return self.numbers > 0 and 2 * self.numbers >= len(self.values)

    @cached_property
    def vectors(self) -> list[Array]:
        """Those of its cells, if it is a column of vectors."""
        cells = [value for value in self.values if isinstance(value, (list, str))]
        vectors = [
            vector
            for cell, vector in zip(cells, each(to_vector, cells, {}, None), strict=True)
            if vector is not None
            and (len(vector) > 1 or str(cell).startswith("["))
            and not np.isnan(vector).any()
        ]
        return vectors if 2 * len(vectors) >= len(self.values) else []

    @property
    def has_fractions(self) -> bool:
        if self.vectors:
            return any((vector != vector.round()).any() for vector in self.vectors)
        return any(isinstance(value, FLOATS) for value in self.values)

    @property
    def could_be_ids(self) -> bool:
        faults: Faults = {}
        ids = each(to_id, self.values, faults, "")
        return bool(ids) and not faults and len(set(ids)) == len(ids)

    @property
    def only_counts_rows(self) -> bool:
        return self.name in _PANDAS_INDEX and list(self.sample) == list(range(len(self.sample)))


@dataclass(frozen=True)
class Layout:
    vector: list[Column]
    """One column of vectors, or one of numbers for each element."""
    id: Column | None
    metadata: list[Column]
    guessed_id: str | None

    @property
    def is_spread(self) -> bool:
        return len(self.vector) > 1

    def describe(self) -> str:
        parts = [f"vectors from {_spell(self.vector)}"]
        parts += [f"ids from {self.id.name}"] if self.id else []
        parts += [f"metadata from {_listed(self.metadata)}"] if self.metadata else []
        return "; ".join(parts)


def choose(columns: Sequence[Column], options: Options, *, has_names: bool = True) -> Layout:
    """Raises UnreadableError, listing the candidates, unless there is just one reading."""
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise UnreadableError(f"{count} columns are called {name!r}")
    rest = [column for column in columns if not column.only_counts_rows]
    id_column = _stated_id(columns, options)
    rest = _without(rest, [id_column])
    kept = None if options.columns is None else list(map(_Names(columns).find, options.columns))

    if options.vector_column is not None:
        vector = select(columns, options.vector_column)
    elif kept and _are_the_vector(kept, _without(rest, kept), has_names=has_names):
        vector, kept = kept, None
    else:
        vector = find_vector(rest, kept or [], has_names=has_names)
    rest = _without(rest, vector)

    guessed_id = None
    if id_column is None and options.id_column is None:
        id_column = _find_id(_without(rest, kept or []), has_names=has_names)
        guessed_id = id_column.name if id_column else None
    metadata = _without(rest, [id_column]) if kept is None else _without(kept, vector)
    return Layout(vector, id_column, [] if options.for_queries else metadata, guessed_id)


def _without(columns: Sequence[Column], others: Sequence[Column | None]) -> list[Column]:
    taken = set(others)
    return [column for column in columns if column not in taken]


def _listed(columns: Sequence[Column]) -> str:
    names = ", ".join(column.name for column in columns[:_MOST_LISTED])
    more = len(columns) - _MOST_LISTED
    return f"{names} and {more:,} more" if more > 0 else names


def _spell(columns: Sequence[Column]) -> str:
    """As --vector-column takes them."""
    names = [column.name for column in columns]
    return f"{names[0]}:{names[-1]}" if len(names) > 3 else ",".join(names)


class _Names:
    """Finds columns by their names: as spelt, or else but for case and padding."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._by_key: dict[str, list[Column]] = defaultdict(list)
        for column in columns:
            self._by_key[column.key].append(column)

    def matches(self, name: str) -> list[Column]:
        alike = self._by_key.get(name.strip().casefold(), [])
        return [column for column in alike if column.name == name] or alike

    def find(self, name: str) -> Column:
        found = self.matches(name)
        if len(found) != 1:
            listed = _listed(self._columns)
            raise UnreadableError(f"no column is called {name!r}; there are: {listed}")
        return found[0]


def select(columns: Sequence[Column], names: str) -> list[Column]:
    """One name, several with commas, or FIRST:LAST."""
    known = _Names(columns)
    if known.matches(names) or not re.search("[,:]", names):
        return [known.find(names)]
    if "," in names:
        return list(map(known.find, names.split(",")))
    ends = list(map(known.find, names.split(":", 1)))
    in_order = next((run for run in _runs(columns) if set(ends) <= set(run)), list(columns))
    first, last = sorted(map(in_order.index, ends))
    return in_order[first : last + 1]


def _stated_id(columns: Sequence[Column], options: Options) -> Column | None:
    if options.id_column is not None:
        return _Names(columns).find(options.id_column) if options.id_column else None
    return _only_id([column for column in columns if column.key in ID_NAMES])


def _find_id(columns: Sequence[Column], *, has_names: bool) -> Column | None:
    def is_called_so(column: Column) -> bool:
        return column.name in _PANDAS_INDEX or bool(_ID_LIKE.fullmatch(column.name.strip()))

    named = filter(is_called_so, columns) if has_names else columns
    return _only_id([column for column in named if column.could_be_ids])


def _only_id(candidates: Sequence[Column]) -> Column | None:
    if len(candidates) > 1:
        raise UnreadableError(
            f"the ids could be in any of these columns: {_listed(candidates)}. "
            "Choose with --id-column, or number the rows with --id-column ''"
        )
    return candidates[0] if candidates else None


def _runs(columns: Sequence[Column]) -> list[list[Column]]:
    """Columns of numbers such as d0, d1, d2, in the order of their names."""
    families: dict[str, list[tuple[int, Column]]] = defaultdict(list)
    for column in columns:
        if numbered := _NUMBERED.fullmatch(column.key):
            families[numbered[1]].append((int(numbered[2]), column))
    runs = [
        [column for _, column in sorted(family, key=lambda member: member[0])]
        for family in families.values()
    ]
    return [run for run in runs if len(run) > 1 and 2 * sum(c.is_numeric for c in run) >= len(run)]


def _is_called_vector(candidate: Sequence[Column]) -> bool:
    column = candidate[0]
    return len(candidate) == 1 and column.key in VECTOR_NAMES and not column.is_numeric


def _candidates(columns: Sequence[Column], *, has_names: bool) -> list[list[Column]]:
    cells = [[column] for column in columns if _is_called_vector([column]) or column.vectors]
    if not has_names or any(map(_is_called_vector, cells)):
        return cells
    return cells + _runs(columns)


def _are_the_vector(kept: Sequence[Column], others: Sequence[Column], *, has_names: bool) -> bool:
    """Whether --columns names numbers, in a table that has its vector nowhere else."""
    are_numbers = len(kept) > 1 and all(column.is_numeric for column in kept)
    families = [set(run) for run in _runs([*kept, *others])] if has_names else []
    if any(set(kept) <= family for family in families):
        return are_numbers and not any(column.vectors for column in others)
    return are_numbers and not _candidates(others, has_names=has_names)


def _has_one_length(candidate: Sequence[Column]) -> bool:
    lengths = Counter(map(len, candidate[0].vectors))
    return 2 * max(lengths.values(), default=1) > lengths.total()


def _has_fractions(candidate: Sequence[Column]) -> bool:
    return any(column.has_fractions for column in candidate)


def find_vector(
    columns: Sequence[Column], kept: Sequence[Column] = (), *, has_names: bool = True
) -> list[Column]:
    """`kept` are asked for as metadata, and so are the last choice."""
    candidates = _candidates(columns, has_names=has_names)
    preferences: list[Callable[[Sequence[Column]], bool]] = [
        lambda candidate: _is_called_vector(candidate) or candidate[0] not in kept,
        lambda candidate: _is_called_vector(candidate) or _has_one_length(candidate),
        lambda candidate: _is_called_vector(candidate) or _has_fractions(candidate),
    ]
    for is_preferred in preferences:
        candidates = list(filter(is_preferred, candidates)) or candidates
    if not any(_is_called_vector(found) or _has_fractions(found) for found in candidates):
        # Integers with spaces between them may as well be a telephone number.
        numbers = [column for column in _without(columns, kept) if column.is_numeric]
        if not candidates or sum(column.has_fractions for column in numbers) > 1:
            candidates += _plain_numbers(columns, numbers)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise UnreadableError(
            f"no vectors were found in its columns: {_listed(columns)}. "
            "Name them with --vector-column"
        )
    choices = " or ".join(shlex.quote(_spell(found)) for found in candidates[:_MOST_LISTED])
    raise UnreadableError(f"the vectors could be in {choices}. Choose with --vector-column")


def _plain_numbers(columns: Sequence[Column], numbers: list[Column]) -> list[list[Column]]:
    """The readings of numbers whose names say nothing. Integers at an end may be ids or labels."""
    axes = [column for axis in _AXES for column in numbers if column.key == axis]
    if len(axes) > 1 and len(axes) == len(numbers):
        return [axes]
    if len(numbers) < 2:
        return []
    fractional = [index for index, column in enumerate(numbers) if column.has_fractions]
    inner = numbers[fractional[0] : fractional[-1] + 1] if fractional else numbers
    first, last = columns.index(numbers[0]), columns.index(numbers[-1])
    if last - first >= len(numbers):
        raise UnreadableError(
            f"the vectors could be in some or all of these columns: {_listed(numbers)}. "
            "Choose with --vector-column FIRST:LAST"
        )
    return [numbers] if inner == numbers else [numbers, inner]

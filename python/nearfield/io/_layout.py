"""Tells from a table's first rows which columns have the vector, and which may have the ids."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from nearfield.io._batch import each
from nearfield.io._cells import FLOATS, Padded, parse_number
from nearfield.io._table import MOST_LISTED, Array, Options, Table, UnreadableError, listed
from nearfield.io._vectors import is_batch_of_one, is_empty, to_vector

ID_NAMES = ("id", "ids", "_id")
VECTOR_NAMES = ("vector", "vectors", "vec", "embedding", "embeddings", "emb", "values")

_ID_LIKE = re.compile(r"(?i:.*[_ .-]ids?|uuid|guid|key|keys|word|words)|.*[a-z](Id|ID)")
PANDAS_INDEX = ("Unnamed: 0", "__index_level_0__")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})\]?", re.ASCII | re.DOTALL)
_AXES = ("x", "y", "z")
_SHORTEST_NESTED = 8
"""Shorter lists within objects, such as a box's corners, are vectors only if they are called so."""


@dataclass(eq=False)
class Column:
    path: tuple[str, ...]
    """The table's column and, for values within its objects, the keys that lead to them."""
    sample: Sequence[object]

    @cached_property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def key(self) -> str:
        return self.path[-1].strip().casefold()

    @cached_property
    def values(self) -> list[object]:
        return [cell for cell in self.sample if not is_empty(cell)]

    @cached_property
    def numbers(self) -> int:
        return sum(type(value) is int or isinstance(value, FLOATS) for value in self.values)

    @property
    def is_numeric(self) -> bool:
        """By a majority, as all these tests are, so that a bad row is reported as one."""
        return self.numbers > 0 and 2 * self.numbers >= len(self.values)

    @cached_property
    def vectors(self) -> list[Array]:
        """The vectors in its cells, if most cells have one."""
        cells = [value for value in self.values if isinstance(value, (list, str))]
        if self.key not in VECTOR_NAMES:
            cells = list(filterfalse(is_batch_of_one, cells))
        vectors = [
            vector
            for cell, vector in zip(cells, each(to_vector, cells, {}), strict=True)
            if vector is not None
            and (len(vector) > 1 or isinstance(cell, list) or cell.startswith("["))
        ]
        return vectors if 2 * len(vectors) >= len(self.values) else []

    @property
    def has_fractions(self) -> bool:
        if self.vectors:
            return any((np.modf(vector)[0] ** 2 > 0).any() for vector in self.vectors)
        return any(isinstance(value, FLOATS) for value in self.values)

    def nested(self) -> Iterator["Column"]:
        """The values within its objects, at every depth. A list counts as its first item."""
        cells = [one[0] if isinstance(one, list) and one else one for one in self.values]
        objects = [cell for cell in cells if isinstance(cell, dict)]
        for key in dict.fromkeys(key for found in objects for key in found):
            inner = Column((*self.path, key), [found.get(key) for found in objects])
            yield from (inner, *inner.nested())


@dataclass(frozen=True)
class Layout:
    vector: list[str] = field(default_factory=list)
    """One column of vectors, or one of numbers for each element."""
    dim: int = 0
    """The commonest dimension in the first rows, or 0 if they have no vector."""
    id: str | None = None
    """The column of the ids, if an option states it or its name says so."""
    guesses: list[str] = field(default_factory=list)
    """Otherwise, the columns that have the ids if their cells turn out to be unique."""
    kept: list[str] | None = None
    """The only metadata that is wanted."""
    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The path of each of these columns that is within objects."""

    def outermost(self, name: str) -> str:
        return self.paths.get(name, [name])[0]


def choose(table: Table, options: Options) -> Layout:
    """Raises UnreadableError, listing the candidates, unless there is just one reading."""
    if not table.sample:
        return Layout()

    def parse(cell: Any) -> object:
        is_untyped = table.decimal_mark and type(cell) in (str, Padded)
        return parse_number(cell, table.decimal_mark or ".") if is_untyped else cell

    columns = [Column((name,), list(map(parse, cells))) for name, cells in table.sample]
    has_names = table.has_names
    if table.vector is not None:
        options = replace(options, vector_column=table.vector or None)
    if table.id and options.id_column in (None, "1", "id"):
        options = replace(options, id_column=table.id)
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise UnreadableError(f"{count} columns are called {name!r}")
    nested = [inner for column in columns for inner in column.nested()]
    names = _Names([*columns, *nested])
    id_column = _stated_id(names, options)
    indexes = [one for one in columns if one.name in PANDAS_INDEX and not one.has_fractions]
    rest = _without(columns, [id_column, *indexes])
    wanted = dict.fromkeys(filter(None, [*(options.columns or ()), options.text]))
    kept = (
        None
        if options.columns is None
        else [(names.matches(name) or [Column((name,), [])])[0] for name in wanted]
    )

    if options.for_metadata:
        vector = []
    elif options.vector_column is not None:
        vector = select([*columns, *nested], options.vector_column)
    elif not table.needs_vectors(options):
        vector = _evident_vector(rest, kept or [], nested)
    elif kept and _are_the_vector(kept, _without(rest, kept), has_names=has_names):
        vector, kept = kept, None
    else:
        vector = find_vector(rest, kept or [], nested, has_names=has_names)

    guesses = [
        column.name
        for column in _without(columns, [*vector, *(kept or [])])
        if not has_names or column.name in PANDAS_INDEX or _ID_LIKE.fullmatch(column.name.strip())
        if 2 * sum(map(_is_fraction, column.values)) <= len(column.values)
    ]
    may_guess = id_column is None and options.id_column is None
    lengths = Counter(map(len, vector[0].vectors if len(vector) == 1 else ()))
    return Layout(
        _names_of(vector),
        lengths.most_common(1)[0][0] if lengths else len(vector) * (len(vector) > 1),
        id_column.name if id_column and id_column not in vector else None,
        guesses if may_guess else [],
        None if kept is None else _names_of(kept),
        {one.name: one.path for one in [*vector, id_column, *(kept or ())] if one and one.path[1:]},
    )


def _is_fraction(value: object) -> bool:
    """A hash such as 123456e7 reads as a float, but a whole one."""
    return isinstance(value, FLOATS) and not float(value).is_integer()


def _without(columns: Sequence[Column], others: Sequence[Column | None]) -> list[Column]:
    taken = set(others)
    return [column for column in columns if column not in taken]


def _names_of(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _listed(columns: Sequence[Column]) -> str:
    return listed(_names_of(columns))


def spell(names: Sequence[str]) -> str:
    """Writes the names as --vector-column takes them."""
    return f"{names[0]}:{names[-1]}" if len(names) > 3 else ",".join(names)


class _Names:
    """Finds columns by their names: as spelt, or else but for case and padding."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._by_key: dict[str, list[Column]] = defaultdict(list)
        for column in columns:
            self._by_key[column.name.strip().casefold()].append(column)

    def matches(self, name: str) -> list[Column]:
        alike = self._by_key.get(name.strip().casefold(), [])
        return [column for column in alike if column.name == name] or alike

    def find(self, name: str) -> Column:
        found = self.matches(name)
        if len(found) != 1:
            raise UnreadableError(
                f"no column is called {name!r}; there are: {_listed(self._columns)}"
            )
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


def _stated_id(names: _Names, options: Options) -> Column | None:
    if options.id_column is not None:
        return names.find(options.id_column) if options.id_column else None
    if names.matches("response.body.data") and names.matches("custom_id"):
        return names.find("custom_id")  # In OpenAI's batches, "id" is the request's.
    called = [column for name in ID_NAMES for column in names.matches(name)]
    check_one_id(_names_of(called))
    return called[0] if called else None


def check_one_id(candidates: Sequence[str]) -> None:
    if len(candidates) > 1:
        raise UnreadableError(
            f"the ids could be in any of these columns: {listed(candidates)}. "
            "Choose with --id-column, or number the rows with --id-column ''"
        )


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
    has_objects = any(isinstance(value, dict) for value in column.values[:1])
    is_called = len(candidate) == 1 and column.key in VECTOR_NAMES
    return is_called and not column.is_numeric and not has_objects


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


def _is_mostly_free_of_nan(candidate: Sequence[Column]) -> bool:
    vectors = candidate[0].vectors
    return 2 * sum(bool(np.isnan(vector).any()) for vector in vectors) <= len(vectors)


def _nested_candidates(
    nested: Sequence[Column], outer: list[list[Column]], *, has_numbers: bool
) -> list[list[Column]]:
    """A list within objects counts if it is called a vector, or if no outer column is as likely."""

    def competes(column: Column) -> bool:
        if any(key.casefold() in set(VECTOR_NAMES) - {"values"} for key in column.path):
            return True
        is_long = len(column.vectors[0]) >= _SHORTEST_NESTED
        if is_long and column.has_fractions:
            return not any(map(_has_fractions, outer))
        return (is_long or column.key == "values") and not outer and not has_numbers

    return [[column] for column in nested if column.vectors and competes(column)]


def find_vector(
    columns: Sequence[Column],
    kept: Sequence[Column] = (),
    nested: Sequence[Column] = (),
    *,
    has_names: bool = True,
) -> list[Column]:
    """The columns of the vector. `kept` are asked for as metadata, and so are the last choice."""
    candidates = _candidates(columns, has_names=has_names)
    if not any(map(_is_called_vector, candidates)):
        has_numbers = sum(column.is_numeric for column in columns) > 1
        candidates += _nested_candidates(nested, candidates, has_numbers=has_numbers)
    preferences: list[Callable[[Sequence[Column]], bool]] = [
        lambda candidate: candidate[0] not in kept,
        _has_one_length,
        _has_fractions,
        _is_mostly_free_of_nan,
        lambda candidate: all(len(vector) > 1 for vector in candidate[0].vectors[:1]),
    ]
    for is_preferred in preferences:
        preferred = [one for one in candidates if _is_called_vector(one) or is_preferred(one)]
        candidates = preferred or candidates
    if not any(
        _is_called_vector(one) or (_has_fractions(one) and _is_mostly_free_of_nan(one))
        for one in candidates
    ):
        # Integers with spaces between them may as well be a telephone number.
        numbers = [column for column in _without(columns, kept) if column.is_numeric]
        if not candidates or sum(column.has_fractions for column in numbers) > 1:
            candidates += _plain_numbers(columns, numbers)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise UnreadableError(
            f"no vectors were found in its columns: {_listed(columns)}. "
            "Name them with --vector-column; "
            "a table that describes other vectors goes in --metadata, "
            "and one of texts needs --text COLUMN"
        )
    choices = " or ".join(shlex.quote(spell(_names_of(one))) for one in candidates[:MOST_LISTED])
    raise UnreadableError(f"the vectors could be in {choices}. Choose with --vector-column")


def _evident_vector(
    columns: Sequence[Column], kept: Sequence[Column], nested: Sequence[Column]
) -> list[Column]:
    """Where rows need no vector, a few numbers are metadata, unless they are called a vector."""

    def is_evident(candidate: Sequence[Column]) -> bool:
        vectors = candidate[0].vectors
        is_long = max([len(candidate), *map(len, vectors)]) >= _SHORTEST_NESTED
        is_called = _is_called_vector(candidate) and bool(vectors or not candidate[0].values)
        return is_called or (is_long and _has_fractions(candidate))

    candidates = _candidates(columns, has_names=True) + [[one] for one in nested if one.vectors]
    evident = {column for one in filter(is_evident, candidates) for column in one}
    outer, inner = ([one for one in group if one in evident] for group in (columns, nested))
    return find_vector(outer, kept, inner) if evident else []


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

"""What the reader of each format takes and gives."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeVar

from numpy.typing import NDArray

from nearfield._errors import bad_argument

log = logging.getLogger("nearfield.io")

_Cell = TypeVar("_Cell")
_Value = TypeVar("_Value")

Array = NDArray[Any]
Faults = dict[int, str]
"""For each bad row, by its index in its chunk, what is wrong with it: "has no id"."""

SAMPLE_ROWS = 200
"""How many rows are looked at to find the vector."""

MOST_LISTED = 12

_BATCH_ROWS = 20_000
_BATCH_ELEMENTS = 1 << 22
_OPTION_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(("format", "id_column", "vector_column", "encoding"), (str, "text")),
    "columns": ((list, tuple), "a list of names"),
    "types": (Mapping, "a dict from column to type"),
    "metadata": ((str, PathLike), "a path"),
}


def batch_rows(dim: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_ELEMENTS // max(dim, 1)))


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


class UnreadableError(Exception):
    """The file as a whole cannot be used. The message goes on from its name and a colon."""


@dataclass(frozen=True)
class Options:
    format: str | None = None
    id_column: str | None = None
    """None to find it, and "" for no ids."""
    vector_column: str | None = None
    columns: Sequence[str] | None = None
    types: Mapping[str, str] | None = None
    metadata: str | PathLike[str] | None = None
    encoding: str | None = None
    for_queries: bool = False
    """Of a benchmark's file, read the queries."""
    for_metadata: bool = False
    """The table has no vectors."""

    def __post_init__(self) -> None:
        for name, (kinds, expected) in _OPTION_TYPES.items():
            value = getattr(self, name)
            if value is not None and not isinstance(value, kinds):
                raise bad_argument(name, value, expected)
        if not all(isinstance(name, str) for name in self.columns or ()):
            raise bad_argument("columns", self.columns, "a list of names")


@dataclass
class Chunk:
    """Consecutive rows. A bad one keeps its place, with cells that mean nothing."""

    columns: dict[str, Any]
    """Lists, NumPy arrays or Arrow arrays."""
    places: Sequence[int]
    """Where each row is in the file, in the table's unit."""
    faults: Faults = field(default_factory=dict)


@dataclass
class Table:
    sample: list[tuple[str, Sequence[object]]] = field(default_factory=list)
    """The name and the first cells of each column."""
    chunks: Callable[[list[str], list[str]], Iterator[Chunk]] = lambda *_: iter(())
    """Given the vector's columns and some others, it reads at least those."""
    is_text: bool = False
    """Text is slow to parse, so `chunks` is called only once."""
    unit: str = "row"
    """Lines count from 1, as editors do, and rows from 0, as arrays do."""
    rows: int | None = None
    vector: str | None = None
    """The column of vectors, in place of the option: if the format says which, or "" to find it."""
    id: str | None = None
    has_names: bool = True
    decimal_mark: str | None = None
    """Given if the cells are text whose type is yet to be found, as in CSV."""
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings of a collection that the file states."""


def each(
    convert: Callable[[_Cell], _Value], cells: Iterable[_Cell], faults: Faults
) -> list[_Value | None]:
    """Convert every cell. A ValueError gives None, and is noted as the cause of a bad row."""
    values: list[_Value | None] = []
    for index, cell in enumerate(cells):
        try:
            values.append(convert(cell))
        except ValueError as error:  # noqa: PERF203
            faults.setdefault(index, str(error))
            values.append(None)
    return values


def read_ahead(items: Iterable[_Value]) -> Iterator[_Value]:
    """The next item is made while the caller works on this one."""
    items = iter(items)
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item

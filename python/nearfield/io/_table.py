"""What the reader of each format takes and gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from numpy.typing import NDArray

from nearfield._errors import bad_argument
from nearfield.io._batch import Batch

Array = NDArray[Any]

SAMPLE_ROWS = 200
"""How many rows are looked at to find the vector."""
MOST_LISTED = 12

_BATCH_ROWS = 20_000
_BATCH_ELEMENTS = 1 << 22
_OPTION_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(("format", "id_column", "vector_column", "encoding", "text"), (str, "text")),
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
    """The file as a whole cannot be used. The user sees the message after the file's name."""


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
    text: str | None = None
    """The column of the text, with which a row needs no vector."""
    for_import: bool = False
    """Read the further fields of an export, whose rows need no vector either."""
    for_queries: bool = False
    """Read the queries of an ann-benchmarks file, not its corpus."""
    for_metadata: bool = False
    """The table has no vectors: it describes those of other files."""
    keeps_every_row: bool = False
    """A row of a CSV file counts even if it is empty, or the same as the header."""

    def __post_init__(self) -> None:
        for name, (kinds, expected) in _OPTION_TYPES.items():
            value = getattr(self, name)
            if value is not None and not isinstance(value, kinds):
                raise bad_argument(name, value, expected)
        if not all(isinstance(name, str) for name in self.columns or ()):
            raise bad_argument("columns", self.columns, "a list of names")


@dataclass
class Table:
    sample: list[tuple[str, Sequence[object]]] = field(default_factory=list)
    """The name and the first cells of each column."""
    batches: Callable[[list[str], list[str]], Iterator[Batch]] = lambda *_: iter(())
    """Reads the file from its start, with at least the vector's columns and these others."""
    is_text: bool = False
    """Text is slow to parse, so its vectors are kept on disk between the passes."""
    unit: str = "row"
    """Lines count from 1, as editors do, and rows from 0, as arrays do."""
    rows: int | None = None
    vector: str | None = None
    """Overrides the option `vector_column`: a column that the format fixes, or "" to find it."""
    id: str | None = None
    has_names: bool = True
    decimal_mark: str | None = None
    """Given if the cells are text whose type is yet to be found, as in CSV."""
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings of a collection that the file states."""

    def needs_vectors(self, options: Options) -> bool:
        return not (options.text or (options.for_import and "fields" in self.settings))

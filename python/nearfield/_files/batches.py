"""What every reader takes and gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from nearfield._core import CollectionInfo

Array = NDArray[Any]
Metadata = dict[str, Any]
Faults = dict[int, str]
"""For each bad row, by its index in its batch, what is wrong with it: "has no id"."""

CODE_SETTINGS = ("originals", "subspaces")
GRAPH_SETTINGS = ("m", "ef_construction", "ef_search", "seed")

SAMPLE_ROWS = 200
"""How many rows are looked at to tell what the columns are."""

_BATCH_ROWS = 20_000
_BATCH_ELEMENTS = 1 << 22


def batch_rows(dim: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_ELEMENTS // max(dim, 1)))


class UnreadableError(Exception):
    """The file as a whole cannot be used. The message goes on from its name and a colon."""


@dataclass(frozen=True)
class Options:
    id_column: str | None = None
    """None to find it, and "" for no ids."""
    vector_column: str | None = None
    columns: Sequence[str] | None = None
    encoding: str | None = None
    for_queries: bool = False
    """Read no metadata, and of a benchmark's file its queries."""


@dataclass
class Batch:
    """Consecutive rows. A bad one keeps its place, with values that mean nothing."""

    vectors: Array
    places: Sequence[int]
    """Where each row is in the file, in the source's unit."""
    done: float
    """How much of the file has been read, from 0 to 1."""
    ids: list[str] | None = None
    metadata: list[Metadata] | None = None
    faults: Faults = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def split(self, rows: int) -> Iterator["Batch"]:
        for first in range(0, len(self), rows):
            part = slice(first, first + rows)
            yield Batch(
                self.vectors[part],
                self.places[part],
                self.done,
                self.ids and self.ids[part],
                self.metadata and self.metadata[part],
                {at - first: cause for at, cause in self.faults.items() if 0 <= at - first < rows},
            )

    def take(self, indices: Sequence[int]) -> "Batch":
        """Some rows, all of them good."""
        return Batch(
            self.vectors[list(indices)],
            [self.places[index] for index in indices],
            self.done,
            self.ids and [self.ids[index] for index in indices],
            self.metadata and [self.metadata[index] for index in indices],
        )


@dataclass
class Source:
    batches: Iterator[Batch]
    unit: str = "row"
    """Lines count from 1, as editors do, and rows from 0, as arrays do."""
    reading: str = ""
    """What was taken for what, if there was a choice."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of `settings_of` that the file states."""
    guessed_id: str | None = None
    """The column of ids, if it was chosen for having no repeats in its first rows."""


def settings_of(info: CollectionInfo) -> dict[str, Any]:
    graph = info.hnsw and {name: getattr(info.hnsw, name) for name in GRAPH_SETTINGS}
    names = {"metric": info.metric, "storage": info.storage, "index": info.index, "hnsw": graph}
    if info.quantized is None:
        return names
    return names | {"quantized": {name: getattr(info.quantized, name) for name in CODE_SETTINGS}}

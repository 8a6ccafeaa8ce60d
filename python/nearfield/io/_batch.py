"""Consecutive rows of a file, and what becomes of those that cannot be records."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

import nearfield as nf
from nearfield._errors import cause_of
from nearfield._values import Partial

log = logging.getLogger("nearfield.io")

_Cell = TypeVar("_Cell")
_Value = TypeVar("_Value")

Problems = dict[int, str]
"""What is wrong with each bad row, by its index in its batch: "has no id"."""

_MOST_REPORTED = 20
_ROWS_PER_TRIAL = 128


@dataclass
class Batch:
    """A format's reader fills `columns`, from which the vectors, ids and metadata are then made.

    A bad row keeps its place, with values that mean nothing.
    """

    columns: dict[str, Any]
    """Lists, NumPy arrays or Arrow arrays."""
    places: Sequence[int]
    """The number of each row in its file, counted in `unit`."""
    problems: Problems = field(default_factory=dict)
    vectors: Any = None
    """A matrix. A reader that has already set the vectors' cells apart puts those here."""
    file: str = ""
    unit: str = "row"
    ids: list[str] | None = None
    metadata: list[dict[str, Any]] | None = None
    guessed_id: str | None = None
    """The column of the ids, if that is only a guess."""
    has_vector: list[bool] | None = None
    """For each row, unless all have one."""
    embedded: list[bool] | None = None
    """For each row, whether the collection's model made its vector."""
    fields: dict[str, list[Any]] = field(default_factory=dict)
    """Each row's value in an export's further fields, or None."""

    def __len__(self) -> int:
        return len(self.places)

    def column(self, name: str) -> Any:
        """JSON may lack a key in every row of a batch."""
        return self.columns[name] if name in self.columns else [None] * len(self)

    def describe(self, index: int, problem: str) -> str:
        return f"{self.file}: {self.unit} {self.places[index]:,} {problem}"

    def take(self, indices: Sequence[int]) -> "Batch":
        def pick(values: Any) -> Any:
            return values and [values[index] for index in indices]

        return Batch(
            {name: pick(cells) for name, cells in self.columns.items()},
            pick(self.places),
            {at: self.problems[old] for at, old in enumerate(indices) if old in self.problems},
            None if self.vectors is None else self.vectors[list(indices)],
            self.file,
            self.unit,
            pick(self.ids),
            pick(self.metadata),
            has_vector=pick(self.has_vector),
            embedded=pick(self.embedded),
            fields={name: pick(values) for name, values in self.fields.items()},
        )

    def unnamed_field(self, metric: str) -> Any:
        """The vectors, as a write takes them."""
        vectors = as_metric_takes(self.vectors, metric)
        if self.has_vector is None and self.embedded is None:
            return vectors
        has = self.has_vector or [True] * len(self)
        rows = [at for at in range(len(self)) if has[at]]
        return Partial(
            vectors[rows] if rows else None,
            rows,
            [at for at in range(len(self)) if not has[at]],
            [at for at in rows if self.embedded and self.embedded[at]],
        )

    def good(self) -> list[int]:
        return [index for index in range(len(self)) if index not in self.problems]


def as_metric_takes(vectors: Any, metric: str) -> Any:
    """Text has no uint8, in which Hamming takes its bits. Other numbers are left to be refused."""
    is_packed = metric == "hamming" and np.isin(vectors, np.arange(256)).all()
    return vectors.astype(np.uint8) if is_packed else vectors


def each(
    convert: Callable[[_Cell], _Value], cells: Iterable[_Cell], problems: Problems
) -> list[_Value | None]:
    """Converts every cell. A ValueError gives None, and is noted as the problem of that row."""
    values: list[_Value | None] = []
    for index, cell in enumerate(cells):
        try:
            values.append(convert(cell))
        except ValueError as error:  # noqa: PERF203
            problems.setdefault(index, str(error))
            values.append(None)
    return values


class BadRowError(nf.InvalidArgument):
    pass


class BadRows:
    """Refuses a bad row or, if they are to be skipped, counts it and logs the first few."""

    def __init__(self, *, skip: bool) -> None:
        self.skip, self.count = skip, 0

    def check(self, batch: Batch) -> None:
        if batch.problems and not self.skip:
            raise BadRowError(batch.describe(*min(batch.problems.items())))

    def without(self, batch: Batch) -> Batch:
        self.check(batch)
        for index, problem in sorted(batch.problems.items()):
            if self.count < _MOST_REPORTED:
                log.warning("%s", batch.describe(index, problem))
            elif self.count == _MOST_REPORTED:
                log.warning("more bad rows are only counted")
            self.count += 1
        return batch.take(batch.good()) if batch.problems else batch

    def without_refused(self, batch: Batch, metric: str, storage: Any) -> Batch:
        """Also treats as bad the rows that a collection with these settings would refuse.

        An upsert names only the first such row, so a scratch collection gets a few at a time.
        """
        for first in range(0, len(batch), _ROWS_PER_TRIAL):
            rows = range(first, min(first + _ROWS_PER_TRIAL, len(batch)))
            trial = nf.Collection(metric=metric, storage=storage, device="cpu")
            while good := [index for index in rows if index not in batch.problems]:
                part = batch.take(good)
                try:
                    trial.upsert(part.ids or good, part.unnamed_field(metric), part.metadata)
                    break
                except nf.InvalidArgument as error:
                    if error.row is None:
                        raise
                    batch.problems[good[error.row]] = cause_of(error)
            if len(good) < len(rows):
                self.check(batch)
        return self.without(batch)

"""What a collection returns."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearfield._core import _HitFields

if TYPE_CHECKING:
    from nearfield._core import Plan

Vector = NDArray[np.float32]

_DECODER = json.JSONDecoder()


def _equal(one: Record | Hit, other: object) -> bool:
    return type(one) is type(other) and all(
        np.array_equal(getattr(one, name), getattr(other, name))
        if name == "vector"
        else getattr(one, name) == getattr(other, name)
        for name in one.__match_args__
    )


class _NamedVectors:
    """Holds a record's values in the fields other than "", apart from its dataclass fields."""

    __slots__ = ("_named",)

    _named: dict[str, Any]


@dataclass(slots=True, eq=False)
class Record(_NamedVectors):
    """An id, its vector and its metadata.

    `vector` is as stored, in float32, or None if the record has none or it was not asked for.
    """

    id: str
    vector: Vector | None
    metadata: dict[str, Any]

    @property
    def vectors(self) -> dict[str, Any]:
        """What the record has in each field: an array, or an {index: weight} dict."""
        unnamed = {} if self.vector is None else {"": self.vector}
        return unnamed | getattr(self, "_named", {})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record) or not _equal(self, other):
            return False
        mine, theirs = self.vectors, other.vectors
        return mine.keys() == theirs.keys() and all(
            np.array_equal(value, theirs[name]) for name, value in mine.items()
        )

    __hash__ = None  # type: ignore[assignment]


@dataclass(eq=False)
class Hit(_HitFields):
    """A record that a search found. With `group_by`, `group` is the value of its group."""

    __slots__ = ()

    # The base class stores these. Without field(), its descriptors would be taken for defaults.
    id: str = field()
    score: float = field()
    metadata: dict[str, Any] = field()
    vector: Vector | None = field()

    @property
    def vectors(self) -> dict[str, Any]:
        """As Record.vectors."""
        if self._vectors is not None:
            return self._vectors
        return {} if self.vector is None else {"": self.vector}

    __eq__ = _equal
    __hash__ = None  # type: ignore[assignment]

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        """The state that pickle and copy take of a class that has slots."""
        names = (*Hit.__match_args__, "_vectors", "group")
        fields: dict[str, Any] = {name: getattr(self, name) for name in names}
        return getattr(self, "__dict__", None), fields


class Hits(list[Hit]):
    """One query's hits, best first. `plan` names the method and the device used, and why."""

    __slots__ = ("__dict__", "__weakref__", "plan")  # So that setting the plan makes no dict.

    plan: Plan


for _public in (Record, Hit, Hits):
    _public.__module__ = "nearfield"


def make_record(
    name: str, vector: Vector | None, metadata: str, named: dict[str, Any] | None = None
) -> Record:
    record = Record(name, vector, json.loads(metadata))
    if named:
        record._named = named  # type: ignore[misc]  # mypy overlooks the slot of the base class.
    return record


def decode_metadata(text: str) -> Any:
    """Like json.loads, but quicker, for a value that has no space before it."""
    return _DECODER.raw_decode(text)[0]

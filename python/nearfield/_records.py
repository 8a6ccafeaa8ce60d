"""What a collection returns."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from nearfield._core import Plan

Vector = NDArray[np.float32]


def _equal(one: Record | Hit, other: object) -> bool:
    return type(one) is type(other) and all(
        np.array_equal(getattr(one, name), getattr(other, name))
        if name == "vector"
        else getattr(one, name) == getattr(other, name)
        for name in one.__slots__
    )


@dataclass(slots=True, eq=False)
class Record:
    """An id, its vector and its metadata.

    `vector` is as stored, in float32, or None if it was not asked for.
    """

    id: str
    vector: Vector | None
    metadata: dict[str, Any]

    __eq__ = _equal
    __hash__ = None  # type: ignore[assignment]


@dataclass(slots=True, eq=False)
class Hit:
    """A record that a search found."""

    id: str
    score: float
    metadata: dict[str, Any]
    vector: Vector | None

    __eq__ = _equal
    __hash__ = None  # type: ignore[assignment]


class Hits(list[Hit]):
    """One query's hits, best first. `plan` names the method and the device used, and why."""

    plan: Plan


for _public in (Record, Hit, Hits):
    _public.__module__ = "nearfield"


def make_record(name: str, vector: Vector | None, metadata: str) -> Record:
    return Record(name, vector, json.loads(metadata))


def make_hits(
    ids: list[str], scores: list[float], metadata: str, vectors: list[Vector | None], plan: Plan
) -> Hits:
    hits = Hits(map(Hit, ids, scores, json.loads(metadata), vectors))
    hits.plan = plan
    return hits

"""What a collection's search looks for. The search itself checks the values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

Filters = Mapping[str, object] | Sequence[Mapping[str, object] | None]


@dataclass(frozen=True, eq=False)
class Query:
    """A search of one field, to fuse with others or to choose the candidates of another.

    `k` is the most records that it gives. `where` holds as well as the search's own filter. The
    other arguments mean what they do in Collection.search.
    """

    vectors: Any = None
    _: KW_ONLY
    text: str | Sequence[str] | None = None
    field: str | None = None
    k: int | None = None
    where: Filters | None = None
    among: Query | Fusion | Sequence[Query | Fusion] | None = None
    threshold: float | None = None
    ef: int | None = None
    recall: float | None = None
    exact: bool = False


@dataclass(frozen=True, eq=False)
class Fusion:
    """Merges the results of several queries into one ranking.

    With "rrf", a record's score is the sum of weight / (constant + rank), with ranks from 1. With
    "dbsf", it is the weighted sum of its scores, after each query's are scaled by their mean and
    standard deviation. `k`, `where` and `threshold` are as in a Query.
    """

    queries: Sequence[Query | Fusion]
    method: Literal["rrf", "dbsf"] = "rrf"
    weights: Sequence[float] | None = None
    constant: float = 60
    _: KW_ONLY
    k: int | None = None
    where: Filters | None = None
    threshold: float | None = None


for _public in (Query, Fusion):
    _public.__module__ = "nearfield"

"""Facets, ordered pages and new filters on a collection whose columns have been built."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Bound, Measured
from bench.timing import time_once
from bench.workload import ROW_SEED

RECORDS = 10**6
ROUNDS = 21
PAGE = 20
MOST_MILLISECONDS = 5


class Shop:
    """Products of 12 colors, from 100,000 sellers. Every title is different."""

    def __init__(self, context: Context) -> None:
        random, size = np.random.default_rng(ROW_SEED), context.rows(RECORDS)
        self.prices = random.random(size)
        self.columns: dict[str, list[Any]] = {
            "color": [f"color {n}" for n in random.integers(0, 12, size).tolist()],
            "seller": [f"seller {n}" for n in random.integers(0, 100_000, size).tolist()],
            "title": [f"Product {n}" for n in random.permutation(size).tolist()],
            "price": self.prices.tolist(),
            "place": [{"lat": a, "lon": b} for a, b in random.uniform(-60, 60, (size, 2)).tolist()],
        }
        rows = zip(*self.columns.values(), strict=True)
        metadata = [dict(zip(self.columns, row, strict=True)) for row in rows]
        self.collection = nf.Collection(device="cpu")
        self.collection.add(range(size), np.ones((size, 1), np.float32), metadata)


def _measure(context: Context, call: Callable[[], object], most: float | None = None) -> Measured:
    _, first = time_once(call)
    [timing] = context.host_timer.time_alternately([call], ROUNDS)
    return Measured(
        timing,
        bounds=[Bound("milliseconds", timing.seconds * 1e3, most)] if most else [],
        notes=[f"the first call takes {first.seconds:.2f} s"],
    )


def facets(key: str, limit: int | None, share: float | None = None) -> Case:
    def run(context: Context) -> Measured:
        shop = context.keep("shop", lambda: Shop(context))
        where = {"price": {"$lt": share}} if share else None
        measured = _measure(
            context, lambda: shop.collection.facets(key, where, limit=limit), MOST_MILLISECONDS
        )
        counts = Counter(shop.columns[key][n] for n in np.flatnonzero(shop.prices < (share or 1)))
        expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit]
        expect(shop.collection.facets(key, where, limit=limit) == expected, "the facets are wrong")
        return measured

    return Case(f"facets of {key}" + (f", {share:.0%} pass" if share else ""), run)


def page(key: str) -> Case:
    def run(context: Context) -> Measured:
        shop = context.keep("shop", lambda: Shop(context))

        def read() -> list[Any]:
            records = shop.collection.records(order_by=key, offset=5 * PAGE, limit=PAGE)
            return [record.metadata[key] for record in records]

        measured = _measure(context, read)
        expect(read() == sorted(shop.columns[key])[5 * PAGE : 6 * PAGE], "the page is wrong")
        return measured

    return Case(f"a page by {key}", run)


def new_filter(name: str, where: Callable[[int], dict[str, Any]]) -> Case:
    def run(context: Context) -> Measured:
        shop, numbers = context.keep("shop", lambda: Shop(context)), count(10)
        return _measure(context, lambda: shop.collection.count(where(next(numbers))))

    return Case(f"a new filter with {name}", run)


BROWSE = Group(
    "browse",
    "facets, pages and filters on 1M records",
    [
        *(facets("color", None, share) for share in (None, 0.5)),
        *(facets(key, 10, share) for key in ("seller", "title") for share in (None, 0.5)),
        *map(page, ("color", "price")),
        new_filter("100 ids", lambda n: {"$id": {"$in": list(range(n, 100 * n + 1, n))}}),
        new_filter("$prefix", lambda n: {"title": {"$prefix": f"Product {n}"}}),
        new_filter("$contains", lambda n: {"title": {"$contains": f"{n}7"}}),
        new_filter("$words", lambda n: {"title": {"$words": f"{n} product"}}),
        new_filter("$near", lambda n: {"place": {"$near": {"lat": n, "lon": 0, "meters": 5e4}}}),
    ],
)

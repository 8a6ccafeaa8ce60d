"""A seeded random workload gives the same results here as in Milvus Lite."""

import random

import numpy as np
import pytest
from pymilvus import AnnSearchRequest, DataType, RRFRanker

from milvus.helpers import create, ids, scores, vector

STEPS = 120
DIM = 8
WORDS = ["red", "green", "blue", "grey", "gold"]
FIELDS = {
    "v": vector(DIM),
    "w": vector(DIM),
    "n": (DataType.INT64, {"nullable": True}),
    "x": (DataType.DOUBLE, {"default_value": np.float64(0.5)}),
    "s": (DataType.VARCHAR, {"max_length": 20}),
    "a": (DataType.ARRAY, {"element_type": DataType.INT32, "max_capacity": 4}),
    "j": (DataType.JSON, {}),
}


class Workload(random.Random):
    def vector(self):
        return [float(np.float32(self.gauss(0, 1))) for _ in range(DIM)]

    def row(self, key):
        optional = {"n": self.randrange(9), "x": self.random(), "d": self.randrange(5)}
        return {
            "id": key,
            "v": self.vector(),
            "w": self.vector(),
            "s": self.choice(WORDS),
            "a": self.sample(range(6), self.randrange(4)),
            "j": {"k": self.randrange(5), "o": {"t": self.choice(WORDS)}},
            **{name: value for name, value in optional.items() if self.random() < 0.7},
        }

    def condition(self, keys, depth=2):
        if depth and self.random() < 0.6:
            left, right = (self.condition(keys, depth - 1) for _ in range(2))
            return self.choice([f"({left} and {right})", f"({left} or {right})", f"not ({left})"])
        compare, word = self.choice(["==", "!=", "<", "<=", ">", ">="]), self.choice(WORDS)
        number, numbers = self.randrange(6), self.sample(range(6), 2)
        return self.choice(
            [
                f"id {compare} {self.choice(keys)!r}",
                f"id in {self.sample(keys, 30)}",
                f"n {compare} {number}",
                f"n + 2 {compare} {number}",
                # Unlike Milvus, Milvus Lite sometimes takes null to be "not in" a list.
                f"(n not in {numbers} and n is not null)",
                "n is null",
                f"x {compare} 0.5",
                f"s {compare} '{word}'",
                f"s like '{word[0]}%'",
                f"s like '%{word[1]}_%'",
                f"array_contains(a, {number})",
                f"array_contains_any(a, {numbers})",
                f"array_contains_all(a, {numbers})",
                f"array_length(a) {compare} 2",
                f"j['k'] {compare} {number}",
                f"j['o']['t'] == '{word}'",
                f"d {compare} {number}",
            ]
        )


def plain(rows):
    return sorted((dict(row) | {"a": list(row["a"])} for row in rows), key=lambda row: row["id"])


@pytest.mark.parametrize(
    ("seed", "metric", "key_type"),
    [(1, "COSINE", DataType.INT64), (2, "L2", DataType.VARCHAR), (3, "IP", DataType.INT64)],
)
def test_results_equal_those_of_milvus_lite(client, lite, name, seed, metric, key_type):
    random_ = Workload(seed)
    keys = [number if key_type == DataType.INT64 else f"k{number}" for number in range(-20, 130)]
    flat = {"index_type": "FLAT", "metric_type": metric}
    for one in (client, lite):
        create(one, name, FIELDS, {"v": flat, "w": flat}, key=key_type, enable_dynamic_field=True)

    def both(method, *arguments, **options):
        return [getattr(one, method)(name, *arguments, **options) for one in (client, lite)]

    def assert_same_hits(results, context):
        for ours, theirs in zip(*results, strict=True):
            assert ids(ours) == ids(theirs), context
            assert scores(ours) == pytest.approx(scores(theirs), rel=1e-4, abs=1e-5), context
            assert [hit["s"] for hit in ours] == [hit["s"] for hit in theirs]

    both("insert", [random_.row(key) for key in keys[::2]])
    for _ in range(STEPS):
        condition, queries = random_.condition(keys), [random_.vector(), random_.vector()]
        search = {"anns_field": "v", "limit": random_.randint(1, 12), "output_fields": ["s"]}
        match random_.randrange(10):
            case 0:
                # Unlike Milvus, Milvus Lite keeps the dynamic fields that an upsert leaves out.
                both("upsert", [{"d": None} | random_.row(key) for key in random_.sample(keys, 12)])
            case 1:
                present = ids(client.query(name, limit=5, output_fields=["id"]))
                changes = [{"id": key, "s": random_.choice(WORDS), "d": 1} for key in present]
                both("upsert", changes, partial_update=True)
            case 2:
                both("delete", filter=f"id in {random_.sample(keys, 15)} and {condition}")
            case 3:
                ours, theirs = both("get", random_.sample(keys, 10))
                assert plain(ours) == plain(theirs)
            case 4 | 5:
                ours, theirs = both("query", condition, ["*"])
                assert plain(ours) == plain(theirs), condition
            case 6:
                ours, theirs = both("query", condition, ["count(*)"])
                assert ours[0] == theirs[0], condition
            case 7 | 8:
                offset = random_.choice([0, 3])
                assert_same_hits(
                    both("search", queries, condition, offset=offset, **search), condition
                )
            case 9:
                parts = [AnnSearchRequest(queries, field, {}, 9, condition) for field in "vw"]
                results = both("hybrid_search", parts, RRFRanker(), 18)
                for ours, theirs in zip(*results, strict=True):  # Ties may be in any order.
                    expected = dict(zip(ids(theirs), scores(theirs), strict=True))
                    assert dict(zip(ids(ours), scores(ours), strict=True)) == pytest.approx(
                        expected
                    )
    ours, theirs = both("query", "", ["*"], limit=1000)
    assert len(ours) > 30
    assert plain(ours) == plain(theirs)

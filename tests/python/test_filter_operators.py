"""JSONPath keys, and the operators that other engines' filters are translated to."""

import math
import random
import re
from uuid import UUID

import numpy as np
import pytest

import nearfield as nf
from filter_model import collection_of, matching
from support import refused

SHAPES = [
    {"a": {"b": 1}},
    {"a.b": 1},
    {"a": [{"b": 2}, {"b": 1.0}]},
    {"a": [[1, 2], [3]]},
    {"a": ["2024-03-01", None, True]},
    {"a": "2024-03-01T00:00Z"},
    {"a": [], "$'\"": 1},
]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({"$.a.b": 1}, [0]),
        ({'$["a.b"]': 1}, [1]),
        ({r"$['$\'" + "\"']": 1}, [6]),
        ({"$.a[*].b": 1}, [2]),
        ({"$.a[*].b.integers()": 1}, []),
        ({"$.a[0].b": 2, "$.a[-1].b.numbers()": 1}, [2]),
        ({"$.a[-3]": {"$exists": True}}, [4]),
        ({"$.a[*]": 3}, [3]),
        ({"$.a": 3}, []),
        ({"$.a[0]": {"$size": 2}}, [3]),
        ({"$.a": "2024-03-01"}, [4, 5]),
        ({"$.a.strings()": "2024-03-01"}, [4]),
        ({"$.a.strings()": {"$except": ["2024-03-01"]}}, [5]),
        ({"$.a": {"$except": ["2024-03-01", True]}}, [4]),
        ({"$.a.dates()": {"$exists": True}}, [4, 5]),
        ({"$.a.booleans()": {"$exists": True}}, [4]),
        ({"$.a.type()": "list"}, [2, 3, 4, 6]),
        ({"$.a[*].type()": {"$in": ["null", "object"]}}, [2, 4]),
        ({"$.a": {"$elemMatch": {"$.b.type()": "float"}}}, [2]),
        ({"$.a": {"$elemMatch": {"b": 2}}, "a": {"$elemMatch": {"$.b": 1}}}, [2]),
    ],
)
def test_a_json_path_names_exactly_one_place(where, rows):
    assert matching(collection_of(SHAPES), where) == rows


def test_a_json_path_also_orders_counts_groups_and_projects():
    values = [["2024-03-01", 2], ["2024-03-01T00:00", 1], ["2024-03-01", 3]]
    collection = collection_of([{"a": value} for value in values])
    assert [record.id for record in collection.records(order_by="$.a[1]")] == ["1", "0", "2"]
    assert dict(collection.facets("$.a.strings()")) == {"2024-03-01": 2, "2024-03-01T00:00": 1}
    hits = collection.search([1], 5, group_by="$.a.strings()")
    assert {hit.group for hit in hits} == {"2024-03-01", "2024-03-01T00:00"}
    assert collection.to_arrow(keys=["$.a[-1]"])["$.a[-1]"].to_pylist() == [2, 1, 3]


def test_like_agrees_with_a_regular_expression():
    rng = random.Random(1)
    texts = ["".join(rng.choices("abé%_\\", k=rng.randint(0, 5))) for _ in range(200)]
    collection = collection_of([{"a": text} for text in texts])
    pieces = {"a": "a", "b": "b", "é": "é", "%": ".*", "_": ".", r"\%": "%", r"\_": "_"}
    for _ in range(200):
        chosen = rng.choices(list(pieces), k=rng.randint(0, 4))
        pattern = re.compile("".join(map(pieces.get, chosen)))
        expected = [row for row, text in enumerate(texts) if pattern.fullmatch(text)]
        assert matching(collection, {"a": {"$like": "".join(chosen)}}) == expected


def test_a_remainder_is_exact_and_has_the_sign_of_the_number():
    numbers = [7, -7, 7.0, 2**64 - 1, 2**53 + 1, -(2**63), 0]
    collection = collection_of([{"a": value} for value in [*numbers, 7.5, "7", 1e300]])
    for divisor in (3, -5, -(2**63)):
        remainders = [abs(int(n)) % abs(divisor) * int(math.copysign(1, n)) for n in numbers]
        for remainder in remainders:
            expected = [row for row, other in enumerate(remainders) if other == remainder]
            assert matching(collection, {"a": {"$mod": [divisor, remainder]}}) == expected


@pytest.mark.parametrize(
    ("operand", "rows"),
    [
        ({"all": "FOX red"}, [0, 1]),
        ({"all": "FOX red", "per_string": True}, [0]),
        ({"all": "red", "lowercase": False}, [1]),
        ({"any": "café, theory"}, [2]),
        ({"any": "?"}, []),
        ({"all": ""}, []),
        ({"phrase": "red fox"}, [0]),
        ({"phrase": "fox runs", "stop_words": ["Of"], "stem": "english"}, [0]),
        ({"all": "cafe", "strip_accents": True}, [2]),
        ({"all": "fox", "split": "whitespace"}, [1]),
        ({"all": "the", "prefix": True, "stop_words": ["the"]}, [2]),
        ({"all": "theorem", "prefix": True, "max_length": 5}, [2]),
        ({"all": "red xx toolong", "min_length": 3, "max_length": 6}, [0, 1]),
    ],
)
def test_tokens_follow_their_settings(operand, rows):
    texts = ["Red fox, of running", ["red", "fox"], "Theory CAFÉ", 5]
    assert matching(collection_of([{"a": t} for t in texts]), {"a": {"$tokens": operand}}) == rows


def test_at_least_counts_the_filters_that_match():
    records = [{"a": row % 2, "b": row % 3, "c": row % 500} for row in range(3000)]
    collection = collection_of(records)
    for parts in ([{"a": 0}, {"b": 0}, {"c": 0}], [{"c": 0}, {"c": 1}, {"c": 0}]):
        for count in (1, 2, 3, 4):
            expected = [
                row
                for row, record in enumerate(records)
                if sum(part.items() <= record.items() for part in parts) >= count
            ]
            assert matching(collection, {"$atLeast": {"count": count, "of": parts}}) == expected
    with refused("matches every record"):
        collection.delete(where={"$atLeast": {"count": 1, "of": [{}]}})


def test_has_follows_writes_and_a_field_that_is_made_anew():
    collection = nf.Collection(fields={"image": nf.Dense(2), "terms": nf.Sparse()}, device="cpu")
    collection.add(["a"], {"image": [[1, 0]]})
    collection.add(["b"], {"terms": [{3: 1.0}]})

    def having(field):
        return [record.id for record in collection.records({"$has": field})]

    assert (having("image"), having("terms")) == (["a"], ["b"])
    collection.update(["b"], [{"n": 1}], vectors={"image": [[0, 1]]})
    assert (having("image"), having("terms")) == (["a", "b"], ["b"])
    collection.drop_field("image")
    with refused("image"):
        having("image")
    collection.add_field("image", nf.Dense(2))
    assert having("image") == []
    assert collection.delete(["b", "a"], where={"$has": "terms"}) == 1


def test_ids_are_text_or_numbers_but_never_dates():
    ids = ["10", "9", "-3", "007", str(2**64 - 1), "2024-03-01", "2024-03-01T00:00"]
    collection = nf.Collection(device="cpu")
    collection.add(ids, np.ones((len(ids), 1)))
    found = collection.records({"$idNumber": {"$lt": 2**64 - 1}}, order_by="$idNumber")
    assert [record.id for record in found] == ["-3", "9", "10"]
    assert [record.id for record in collection.records(order_by="$id")] == sorted(ids)
    assert collection.count({"$id": "2024-03-01"}) == 1


def test_slices_share_out_the_ids_evenly():
    ids = [*map(str, range(300)), *(str(UUID(int=n)) for n in range(300))]
    ids += ["x" * n for n in range(1, 301)]
    collection = nf.Collection(device="cpu")
    collection.add(ids, np.ones((len(ids), 1)))
    slices = [[r.id for r in collection.records({"$id": {"$slice": [i, 3]}})] for i in range(3)]
    assert sorted(one for part in slices for one in part) == sorted(ids)
    assert all(250 < len(part) < 350 for part in slices)


def test_an_area_may_leave_out_its_border():
    collection = collection_of([{"a": {"lat": lat, "lon": 1}} for lat in (0, 1, 2, 3)])
    square = [{"lat": lat, "lon": lon} for lat, lon in [(0, 0), (0, 2), (2, 2), (2, 0)]]
    for area in ({"polygon": square}, {"box": {"south": 0, "west": 0, "north": 2, "east": 2}}):
        assert matching(collection, {"a": {"$within": area | {"border": True}}}) == [0, 1, 2]
        assert matching(collection, {"a": {"$within": area | {"border": False}}}) == [1]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"$.a..b": 1}, r'mistake after "\$\.a\."'),
        ({"$.a[x]": 1}, "mistake"),
        ({'$["a': 1}, "mistake"),
        ({"$.a.size()": 1}, "may end in"),
        ({"$[0]": 1}, "must start with a key"),
        ({"$.a.type()": {"$size": 1}}, "a function's values"),
        ({"a": {"$mod": [0, 1]}}, "divisor"),
        ({"a": {"$mod": 3}}, "two integers"),
        ({"a": {"$except": 3}}, "needs a list"),
        ({"a": {"$slice": [0, 2]}}, "unknown operator"),
        ({"$id": {"$slice": [2, 2]}}, "below the total"),
        ({"$idNumber": {"$prefix": "1"}}, "operators of a number"),
        ({"a": {"$tokens": "x"}}, "needs a string"),
        ({"a": {"$tokens": {"all": "x", "split": "commas"}}}, 'wrong "split"'),
        ({"a": {"$tokens": {"all": "x", "stem": "elvish"}}}, "elvish"),
        ({"$has": "image"}, "image"),
        ({"a": {"$elemMatch": {"$has": ""}}}, "move it outside"),
        ({"$atLeast": [1]}, "count"),
        ({"$atLeast": {"count": 0, "of": [{}]}}, "1 or more"),
    ],
)
def test_a_wrong_path_or_operand_says_why(where, message):
    with refused(message):
        nf.Collection(device="cpu").count(where)

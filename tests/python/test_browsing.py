"""Orders, pages, facets and tables of records, against a model that takes one record at a time."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfield as nf
from filter_model import (
    DATES,
    PATHS,
    SCALARS,
    collection_of,
    filter_of,
    holds,
    moment,
    records_of,
    values_at,
)
from support import refused


def sort_key(value):
    if value is None:
        return 0, 0
    if isinstance(value, str):
        return (4, value) if moment(value) is None else (3, moment(value))
    return 1 if isinstance(value, bool) else 2, value


def scalars_at(record, key):
    return [one for one in values_at(record, PATHS[key]) if not isinstance(one, (list, dict))]


def check_facets(collection, records, key, where, limit):
    values = [scalars_at(record, key) for record in records.values() if holds(record, where)]
    counts = Counter(one for own in values for one in set(map(sort_key, own)))
    facets = collection.facets(key, where, limit=limit)
    expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    assert [(sort_key(value), count) for value, count in facets] == expected[:limit]
    assert {value for value, _ in facets} <= {one for own in values for one in own}


def check_order(collection, records, key, where, limit, offset):
    keys = {
        name: [sort_key(one) for one in scalars_at(record, key) if one is not None]
        for name, record in records.items()
        if holds(record, where)
    }
    for descending, first in ((False, min), (True, max)):
        firsts = {name: first(own) for name, own in keys.items() if own}
        expected = sorted(firsts, key=firsts.get, reverse=descending)
        expected += [name for name, own in keys.items() if not own]
        page = collection.records(
            where, order_by=key, descending=descending, offset=offset, limit=limit
        )
        assert [record.id for record in page] == expected[offset:][:limit]


VALUES = SCALARS | DATES | st.sampled_from(["2024-03-01", "2024-03-01 02:00+02", "2024"])


@settings(max_examples=60)
@given(
    records_of(VALUES, ["a", "b"]),
    filter_of(VALUES, ["a", "b"]),
    st.none() | st.integers(0, 6),
    st.integers(0, 3),
)
def test_facets_and_orders_agree_with_the_model_through_writes(metadata, where, limit, offset):
    collection = collection_of(metadata)
    records = {str(row): record for row, record in enumerate(metadata)}

    def check():
        for key in ("a", "a.b"):
            for one in ({}, where):
                check_facets(collection, records, key, one, limit)
                check_order(collection, records, key, one, limit, offset)

    check()
    for name, changes in zip("3130", reversed(metadata), strict=False):
        collection.update(name, changes)
        records[name] = records[name] | changes
    collection.delete(["0", "2"])
    collection.upsert("1", [1], metadata[0])
    records = {name: one for name, one in records.items() if int(name) > 2} | {"1": metadata[0]}
    check()


def test_facets_and_orders_span_chunks_and_follow_growth():
    random = np.random.default_rng(0)
    collection, records = nf.Collection(device="cpu"), {}
    for count in (33_000, 300):
        numbers = random.integers(0, 20_000, (count, 3)).tolist()
        batch = [{"a": [f"v{a}", f"v{b}"], "b": c % 5} for a, b, c in numbers]
        names = [str(len(records) + row) for row in range(count)]
        collection.add(names, np.ones((count, 1)), batch)
        records |= zip(names, batch, strict=True)
        check_facets(collection, records, "a", {}, 40)
    check_facets(collection, records, "a", {"b": 1}, None)
    check_order(collection, records, "a", {"b": 1}, 50, 20)


def test_a_facet_has_its_value_as_it_was_written():
    values = [2.0, 2**64 - 1, -(2**63) + 1, True, None, "2024-03-01 02:00+02", 'q"\0']
    collection = collection_of([{"a": "2024-03-01"}, {"a": values}])
    collection.delete(0)
    assert sorted(map(repr, collection.facets("a"))) == sorted(repr((one, 1)) for one in values)
    assert collection.facets("b") == nf.Collection(device="cpu").facets("a") == []


def test_records_are_paged_as_written_or_by_id():
    collection = collection_of([{}] * 12)

    def page(**options):
        return [int(record.id) for record in collection.records(**options)]

    assert page(offset=9) == [9, 10, 11]
    assert page(descending=True, offset=1, limit=2) == [10, 9]
    assert page(order_by="$id", limit=4) == [0, 1, 10, 11]
    assert page(limit=0) == page(offset=12) == page(offset=2**62, limit=2**62, order_by="a") == []


def test_a_table_has_the_ids_the_vectors_and_every_key():
    collection = nf.Collection(metric="dot", device="cpu")
    metadata = [{"id": 7, "a.b": 1, "a": {"b": 2}}, {"gone": 1}, {"tags": ["x"], "vector": "v"}]
    collection.add(["a", "b", "c"], [[1, 2], [3, 4], [5, 6]], metadata)
    collection.delete("b")
    collection.update("c", {"a.b": 1.5})
    table = collection.to_arrow()
    table.validate(full=True)
    assert list(table.to_pydict().items()) == [
        ("id", ["a", "c"]),
        ("vector", [[1, 2], [5, 6]]),
        ("metadata.id", [7, None]),
        ("a.b", [1, 1.5]),
        ("a", [{"b": 2}, None]),
        ("tags", [None, ["x"]]),
        ("metadata.vector", [None, "v"]),
    ]
    assert table.schema.field("vector").type == pa.list_(pa.float32(), 2)
    some = collection.to_arrow({"tags": "x"}, keys=["vector", "none"], with_vectors=False)
    assert some.to_pylist() == [{"id": "c", "vector": "v", "none": None}]
    assert collection.to_arrow({"a": 0}).schema == pa.schema(list(table.schema)[:2])


def test_a_table_has_a_column_for_each_field_with_vectors_and_nulls_where_it_lacks():
    fields = {
        "id": nf.Dense(16, metric="hamming"),
        "splade": nf.Sparse(),
        "tokens": nf.Multi(2, metric="dot"),
        "unused": nf.Dense(),
        "title": nf.Text("title"),
    }
    collection = nf.Collection(metric="dot", fields=fields, device="cpu")
    collection.add(["a"], [[1, 2]], [{"title": "A", "tokens": 2}])
    others = {"id": np.uint8([[3, 255]]), "splade": [{7: 0.5}], "tokens": [[[1, 2], [3, 4]]]}
    collection.add(["b"], others)
    table = collection.to_arrow()
    table.validate(full=True)
    assert table.to_pydict() == {
        "id": ["a", "b"],
        "vector": [[1, 2], None],
        "vectors.id": [None, [3, 255]],
        "splade": [None, {"indices": [7], "weights": [0.5]}],
        "tokens": [None, [[1, 2], [3, 4]]],
        "title": ["A", None],
        "metadata.tokens": [2, None],
    }
    assert collection.to_arrow({"$id": "none"}).column_names == table.column_names[:5]


def test_a_table_of_many_records_has_their_stored_vectors():
    vectors = np.random.default_rng(0).standard_normal((9000, 3), dtype=np.float32)
    collection = nf.Collection(metric="dot", device="cpu")
    assert collection.to_arrow().to_pydict() == {"id": [], "vector": []}
    collection.add(range(len(vectors)), vectors)
    assert np.array_equal(collection.to_arrow()["vector"].to_pylist(), vectors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.records(order_by=1), "order_by"),
        (lambda c: c.records(offset=-1), "offset"),
        (lambda c: c.facets(None), "key"),
        (lambda c: c.facets("a", limit=-1), "limit"),
        (lambda c: c.facets("a", {"a": {}}), "needs a value"),
        (lambda c: c.to_arrow(keys=["id"]), "metadata.id"),
        (lambda c: c.to_arrow(keys=["a", "a"]), "twice"),
        (lambda c: c.to_arrow(), "more than 1024 different keys"),
    ],
)
def test_a_wrong_call_says_why(call, message):
    with refused(message):
        call(collection_of([{str(key): 1} for key in range(1025)]))

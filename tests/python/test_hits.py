"""What a collection's search returns: Hits, and Arrow tables."""

import copy
import dataclasses
import gc
import json
import pickle
import weakref

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfield as nf
from support import DIM, QUERIES, ROWS, normal, refused, run_script

COLUMNS = ["query", "rank", "id", "score"]
JSON = pa.json_(pa.string())


@pytest.fixture
def papers(device):
    collection = nf.Collection(device=device)
    metadata = [{"year": 2000 + row % 25, "title": f"é{row}"} for row in range(len(ROWS))]
    collection.add([f"№{row}" for row in range(len(ROWS))], ROWS, metadata)
    return collection


def in_order(records):
    """A collection in which a search for [0] finds the records in their order."""
    collection = nf.Collection(metric="euclidean", device="cpu")
    collection.add(range(len(records)), np.arange(len(records)).reshape(-1, 1), records)
    return collection


def column_of(records, key="a"):
    table = in_order(records).search([0], len(records), keys=[key], output="arrow")
    table.validate(full=True)
    return table[key]


def rows_of(batch, keys=()):
    return [
        dict(zip(COLUMNS, (query, rank, hit.id, hit.score), strict=True))
        | {key: hit.metadata.get(key) for key in keys}
        for query, hits in enumerate(batch)
        for rank, hit in enumerate(hits)
    ]


def test_a_hit_is_a_mutable_dataclass():
    [hit] = in_order([{"tags": ["x"]}]).search([3])
    assert repr(hit) == "Hit(id='0', score=3.0, metadata={'tags': ['x']}, vector=None)"
    fields = {"id": "0", "score": 3.0, "metadata": {"tags": ["x"]}, "vector": None}
    assert dataclasses.asdict(hit) == fields
    assert nf.Hit(**fields) == hit != dataclasses.replace(hit, score=0.1)
    hit.metadata["tags"].append("y")
    hit.id, hit.score = "b", 0.1
    assert hit == nf.Hit("b", 0.1, {"tags": ["x", "y"]}, None)
    with pytest.raises(TypeError, match="unhashable"):
        hash(hit)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_unread_hits_are_copied_and_pickled_after_their_collection_is_closed(protocol):
    with in_order([{"a": [1]}, {}, {}]) as collection:
        hits, others = (collection.search([0], with_vectors=True) for _ in range(2))
    assert pickle.loads(pickle.dumps(hits, protocol)) == copy.deepcopy(others)
    hits[1].metadata["b"] = 2
    assert [hit.metadata for hit in hits] == [{"a": [1]}, {"b": 2}, {}]
    assert copy.copy(others[0]).metadata is others[0].metadata


def test_a_kept_hit_holds_neither_its_batch_nor_its_collection():
    run_script("""
        from pathlib import Path

        def one_hit():
            with nf.Collection(device="cpu") as collection:
                collection.add(range(100), [[1]] * 100, [{"text": "x" * 20_000}] * 100)
                return collection.search([1], 100)[0]

        def peak_megabytes():
            status = Path("/proc/self/status").read_text()
            return int(status.partition("VmHWM:")[2].split()[0]) / 1000

        kept = [one_hit() for _ in range(5)]
        before = peak_megabytes()
        kept += [one_hit() for _ in range(40)]  # Each collection and each batch has 2 MB.
        assert peak_megabytes() < before + 30
        assert all(hit.metadata == {"text": "x" * 20_000} for hit in kept)
    """)


def test_a_hit_may_be_subclassed():
    @dataclasses.dataclass(eq=False)
    class Reranked(nf.Hit):
        reason: str = ""

    [hit] = in_order([{"a": 1}]).search([0])
    reranked = Reranked(**dataclasses.asdict(hit), reason="new")
    assert dataclasses.astuple(copy.deepcopy(reranked)) == ("0", 0, {"a": 1}, None, "new")


def test_the_collector_ignores_hits_until_they_can_be_in_a_cycle():
    class Marker:
        pass

    first, second = in_order([{}, {}]).search([0])
    assert (first.id, first.score, first.vector, gc.is_tracked(first)) == ("0", 0, None, False)
    first.metadata.update(hit=first, marker=Marker())
    second.vector = (second, Marker())
    markers = [weakref.ref(first.metadata["marker"]), weakref.ref(second.vector[1])]
    del first, second
    gc.collect()
    assert [marker() for marker in markers] == [None, None]


def test_a_table_has_a_row_for_each_hit(papers):
    papers.update("№3", {"title": "new"})
    papers.delete("№4")
    queries = np.concatenate([ROWS[3:5], normal(700, DIM)])  # Enough for several threads.
    for options in ({}, {"threshold": 0.5}, {"where": [{"year": 2003}, {"year": 0}] * 351}):
        expected = rows_of(papers.search(queries, 9, **options), ["title", "year"])
        for searched in (papers, papers.snapshot()):
            table = searched.search(queries, 9, keys=["title", "year"], output="arrow", **options)
            table.validate(full=True)
            assert table.to_pylist() == expected
    numbers = [pa.int64(), pa.int64(), pa.string(), pa.float32()]
    assert table.schema.types == [*numbers, pa.string(), pa.int64()]


def test_a_table_may_have_one_query_or_no_hits_and_outlives_its_collection(papers, device):
    expected = rows_of([papers.search(QUERIES[0], 10**12)])
    table = papers.search(QUERIES[0], 10**12, output="arrow")
    no_queries = papers.search(QUERIES[:0], output="arrow")
    papers.close()
    assert (table.column_names, table.to_pylist()) == (COLUMNS, expected)
    assert (no_queries.schema, len(no_queries)) == (table.schema, 0)
    empty = nf.Collection(device=device).search(
        QUERIES, keys="year", with_vectors=True, output="arrow"
    )
    assert (empty.column_names, len(empty)) == ([*COLUMNS, "year", "vector"], 0)


def test_a_table_has_vectors_if_asked(papers):
    table = papers.search(QUERIES, 3, with_vectors=True, output="arrow")
    assert table["vector"].type == pa.list_(pa.float32(), DIM)
    records = papers.get(table["id"])
    assert table["vector"].to_pylist() == [record.vector.tolist() for record in records]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, None], pa.null()),
        ([True, None, False] * 5, pa.bool_()),
        ([-(2**63), None, 2**63 - 1], pa.int64()),
        ([0, 2**64 - 1], pa.uint64()),
        ([1, 0.5, 2**53, -1e300], pa.float64()),
        (["", None, "a\0é", "x" * 500_000, "2024-03-01"], pa.string()),
        ([["a"], [], None, ["b", None]], pa.list_(pa.string())),
        ([[[1], []], [[2.5]]], pa.list_(pa.list_(pa.float64()))),
        (
            [{"x": 1, "y": None}, None, {"y": ["b"], "x": 2}],
            pa.struct({"x": pa.int64(), "y": pa.list_(pa.string())}),
        ),
    ],
)
def test_a_column_has_the_type_of_its_values(values, expected):
    column = column_of([{}, *({"a": value} for value in values)])
    assert (column.type, column.to_pylist()) == (expected, [None, *values])


@pytest.mark.parametrize(
    "values",
    [
        [1, "1", 1.0, 'q"\\\n\x01'],
        [True, 1],
        [2**53 + 1, 0.5],
        [-1, 2**63],
        [[1], 1],
        [{}, {}],
        [{"x": 1}, {"x": 1, "y": None}],
        [{"x": 1, "y": 2}, {"x": 1}],
    ],
)
def test_values_that_no_type_holds_unchanged_are_json(values):
    column = column_of([{"a": value} for value in values])
    assert column.type == JSON
    assert repr([json.loads(text) for text in column.to_pylist()]) == repr(values)


def decoded(value, kind):
    if value is None:
        return None
    if kind == JSON:
        return json.loads(value)
    if pa.types.is_list(kind):
        return [decoded(element, kind.value_type) for element in value]
    if pa.types.is_struct(kind):
        return {field.name: decoded(value[field.name], field.type) for field in kind}
    return value


def comparable(value):
    """Tells booleans from numbers. Python compares an integer with a float exactly."""
    if isinstance(value, list):
        return [comparable(element) for element in value]
    if isinstance(value, dict):
        return {key: comparable(member) for key, member in value.items()}
    return (value,) if isinstance(value, bool) else value


SCALARS = st.sampled_from([st.booleans(), st.text(max_size=3), st.integers(-(2**63), 2**64 - 1)])
NUMBERS = st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
# Each example draws its values from one shape, so that they often have a type in common.
SHAPES = st.recursive(
    SCALARS | st.just(NUMBERS),
    lambda shapes: st.one_of(
        shapes.map(lambda shape: st.lists(shape | st.none(), max_size=3)),
        st.tuples(shapes, shapes).map(st.one_of),
        st.tuples(shapes, shapes).map(lambda two: st.fixed_dictionaries({"x": two[0], "": two[1]})),
        shapes.map(lambda shape: st.dictionaries(st.sampled_from("xy"), shape)),
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(SHAPES.flatmap(lambda shape: st.lists(shape | st.none(), min_size=1, max_size=10)))
def test_any_values_come_back_unchanged(values):
    records = [{"a": value, "b": 0} for value in values]
    column = column_of(records)
    found = [decoded(value, column.type) for value in column.to_pylist()]
    assert comparable(found) == comparable(values)
    hits = in_order(records).search([0], len(records), keys=["a"])
    assert repr([hit.metadata for hit in hits]) == repr([{"a": value} for value in values])


def test_keys_are_written_as_in_a_filter():
    records = [{"a": {"b": [1]}}, {"a": [{"b": 2}]}, {"a.b": 3, "a": {"b": 4}}, {"a": 5, "id": 6}]
    assert column_of(records, "a.b").to_pylist() == [[1], [2], [3, 4], None]
    assert column_of(records, r"a\.b").to_pylist() == [None, None, 3, None]
    hits = in_order(records).search([0], keys=("a.b", "id"))
    expected = [{"a.b": [1]}, {"a.b": [2]}, {"a.b": [3, 4]}, {"id": 6}]
    assert [hit.metadata for hit in hits] == expected
    assert [hit.metadata for hit in in_order(records).search([0], keys=[])] == [{}] * 4


def test_wrong_keys_and_outputs_are_refused(papers):
    for name in [*COLUMNS, "vector"]:
        with refused(f'"{name}", but the table has a column of that name'):
            papers.search(QUERIES, keys=["year", name], with_vectors=True, output="arrow")
    assert papers.search(QUERIES, keys=["vector"], output="arrow")["vector"].type == pa.null()
    with refused('"year" twice'):
        papers.search(QUERIES, keys=["year", "year"])
    with refused("keys is .*a list of strings"):
        papers.search(QUERIES, keys=7)
    with refused("an entry of keys is .*a string"):
        papers.search(QUERIES, keys=[7])
    with refused('output is .*"arrow"'):
        papers.search(QUERIES, output="host")
    with refused('output="arrow"'):
        papers.snapshot().search(QUERIES, keys=["year"])

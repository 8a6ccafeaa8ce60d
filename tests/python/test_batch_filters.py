"""A filter for each query of a batch, and filters that are repeated between writes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfield as nf
from support import normal, refused
from test_metadata_filters import SCALARS, TEXTS, filters_of, holds, records_of

DIM = 8
RECORDS = 5000
QUERIES = normal(120, DIM, seed=3)
# Lists of several lengths, no rows, and all of them. The last is so common that it goes alone.
FILTERS = [
    *({"tenant": tenant} for tenant in range(0, 300, 15)),
    {"tenant": {"$in": [7, 8]}, "share": {"$lt": 50}},
    {"tenant": -1},
    {"share": {"$lt": 10}},
    {"share": {"$ne": 10}},
    None,
]


def tenants(**options):
    collection = nf.Collection(**options)
    random = np.random.default_rng(0)
    metadata = [
        {"tenant": tenant, "share": share}
        for tenant, share in random.integers([300, 100], size=(RECORDS, 2))
    ]
    collection.add(range(RECORDS), normal(RECORDS, DIM), metadata)
    collection.update(range(0, RECORDS, 200), {"tenant": 15})
    collection.delete(range(1, RECORDS, 9))
    collection.settle()
    return collection


def random_filters(count):
    return [FILTERS[i] for i in np.random.default_rng(1).integers(len(FILTERS), size=count)]


@pytest.mark.parametrize("options", [{}, {"threshold": 0.4}, {"exclude": range(0, RECORDS, 2)}])
def test_each_query_finds_what_it_would_alone(device, options):
    collection, filters = tenants(device=device), random_filters(len(QUERIES))
    alone = [
        collection.search(query, 20, where=where, **options)
        for query, where in zip(QUERIES, filters, strict=True)
    ]
    for queries in (QUERIES, np.asfortranarray(QUERIES, np.float64)):
        assert collection.search(queries, 20, where=filters, **options) == alone
    excluded = [[hit.id for hit in hits[:2]] for hits in alone]
    if not options:
        batch = collection.search(QUERIES, 18, where=filters, exclude=excluded)
        assert batch == [hits[2:] for hits in alone]


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("storage", ["f16", "int8"])
def test_a_batch_is_never_worse_than_its_walks(device, storage, shards):
    index = nf.Hnsw(m=4, ef_construction=16)
    collection = tenants(device=[device] * shards, storage=storage, index=index)
    filters = random_filters(len(QUERIES))
    batch = collection.search(QUERIES, 5, where=filters)
    walked = collection.search(QUERIES, 5, where=filters, method="walk")
    for query, where, hits, walk in zip(QUERIES, filters, batch, walked, strict=True):
        assert walk == collection.search(query, 5, where=where, method="walk")
        assert walk.plan.method == "walk"
        alone = collection.search(query, 5, where=where)
        assert all(ours.score >= its.score for ours, its in zip(hits, alone, strict=True))
        assert hits == alone or not alone.plan.exact


def test_large_and_small_groups_and_more_filters_than_are_evaluated_at_once(device):
    collection = tenants(device=device)
    queries = normal(4000, DIM, seed=4)
    filters = [
        {"share": {"$ne": 10}} if i % 3 else {"tenant": i % 299, "other": {"$ne": i}}
        for i in range(len(queries))
    ]
    batch = collection.search(queries, 3, where=filters)
    for i in range(0, len(queries), 50):
        assert batch[i] == collection.search(queries[i], 3, where=filters[i])
    assert "its own list" in batch[0].plan.reason


def test_errors_name_the_query_and_the_filter(device):
    collection, queries = tenants(device=device), QUERIES.copy()
    queries[77] = np.nan
    with refused("query 77", row=77):
        collection.search(queries, where=random_filters(len(queries)))
    with refused('"tenant" has the unknown operator'):
        collection.search(QUERIES[:2], where=[{"tenant": 1}, {"tenant": {"$regex": 1}}])


def check_through_writes(records, filters, writes):
    """The records are rare among others that lack their keys, so postings can find them."""
    model = {str(row): {} for row in range(1500)}
    model.update({str(row * 37): record for row, record in enumerate(records)})
    collection = nf.Collection(device="cpu")
    collection.add(list(model), np.ones((len(model), 1)), list(model.values()))

    def check(searched, state):
        empty = [holds({}, where) for where in filters]
        expected = [
            [name for name, record in state.items() if (holds(record, where) if record else passes)]
            for where, passes in zip(filters, empty, strict=True)
        ]
        table = searched.search(np.ones((len(filters), 1)), 9999, where=filters, output="arrow")
        assert table["id"].to_pylist() == [name for names in expected for name in names]
        for where, names in zip(filters, expected, strict=True):
            assert (
                searched.search([1], 9999, where=where, output="arrow")["id"].to_pylist() == names
            )

    first = (collection.snapshot(), dict(model))
    check(collection, model)
    for verb, number, source in writes:
        name, record = str(number * 37), records[source % len(records)]
        if verb == "update" and name in model:
            collection.update(name, record)
            model[name] = model[name] | record
        elif verb == "delete":
            collection.delete(name)
            model.pop(name, None)
        else:
            collection.upsert(name, [1], record)
            model.pop(name, None)
            model[name] = record
        check(collection, model)
    check(*first)
    check(collection, model)


WRITES = st.lists(
    st.tuples(st.sampled_from(["update", "delete", "upsert"]), st.integers(0, 4), st.integers(0)),
    min_size=2,
    max_size=6,
)


@settings(max_examples=30)
@given(records_of(SCALARS, ["a", "b"]), filters_of(SCALARS, ["a", "b", "a.b"]), WRITES)
def test_any_filters_agree_with_the_naive_evaluator_through_writes(records, filters, writes):
    check_through_writes(records, filters, writes)


@settings(max_examples=20)
@given(records_of(TEXTS, ["a", "b"]), filters_of(TEXTS, ["a", "b"]), WRITES)
def test_filters_on_dates_agree_with_the_naive_evaluator_through_writes(records, filters, writes):
    check_through_writes(records, filters, writes)

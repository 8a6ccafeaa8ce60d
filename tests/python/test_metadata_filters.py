"""Filters, against an evaluator that takes one record at a time."""

import shutil
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfield as nf
from filter_model import (
    DATES,
    NOT_DATES,
    ORDERS,
    PATHS,
    SCALARS,
    collection_of,
    filter_of,
    filters_of,
    holds,
    matching,
    records_of,
)
from support import refused


def check_against_the_naive_evaluator(records, filters):
    collection = collection_of(records)
    assert repr([record.metadata for record in collection.records()]) == repr(records)
    for where in filters:
        expected = [row for row, record in enumerate(records) if holds(record, where)]
        assert matching(collection, where) == expected


@settings(max_examples=200)
@given(records_of(SCALARS, ["a", "b", "$."]), filters_of(SCALARS, ["a", "b", "a.b", r"\$\."]))
def test_any_filter_agrees_with_the_naive_evaluator(records, filters):
    check_against_the_naive_evaluator(records, filters)


TEXTS = st.one_of(DATES, DATES, st.sampled_from([*NOT_DATES, "", "z", 1, None]))


@settings(max_examples=100)
@given(records_of(TEXTS, ["a", "a.b"]), filters_of(TEXTS, ["a", "a.b"]))
def test_filters_on_dates_agree_with_the_naive_evaluator(records, filters):
    check_against_the_naive_evaluator(records, filters)


FEW = st.sampled_from([1, 2, "2024-03-01", "2024-03-01 02:00+02"])


@settings(max_examples=100)
@given(
    records_of(FEW, ["a", "b", "a.a", "a.b", "a.a.b", "a.", ".b", ""]),
    filters_of(FEW, PATHS.keys() - {"c", r"\$\."}),
)
def test_filters_on_dotted_keys_agree_with_the_naive_evaluator(records, filters):
    check_against_the_naive_evaluator(records, filters)


PHRASES = st.sampled_from(
    [
        *("", " ", "red", "Red shoe", "SHOE, red!", "redshoe", "a red-hat", "re", "Éclair", "\0"),
        *("2024-03-01", "2024-03-01 02:00+02", "2024", "03 01", "\U0010ffff", 1, None),
    ]
)
ON_TEXT = dict.fromkeys(
    ["$prefix", "$contains", "$words"], PHRASES.filter(lambda one: isinstance(one, str))
)


@settings(max_examples=100)
@given(records_of(PHRASES, ["a", "b"]), filters_of(PHRASES, ["a", "a.b"], ON_TEXT))
def test_filters_on_text_agree_with_the_naive_evaluator(records, filters):
    check_against_the_naive_evaluator(records, filters)


SIZES = st.integers(0, 3)
ON_LISTS = {
    "$size": SIZES | st.dictionaries(st.sampled_from([*ORDERS, "$ne"]), SIZES, min_size=1),
    "$elemMatch": st.just({}) | st.deferred(lambda: filter_of(FEW, ["a", "b", "a.b"], ON_LISTS)),
}
PARTS = st.recursive(
    FEW,
    lambda inner: st.lists(st.dictionaries(st.sampled_from(["a", "b", "a.b"]), inner), max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(
    st.lists(st.fixed_dictionaries({"a": PARTS, "b": PARTS}), min_size=3, max_size=10),
    st.lists(filter_of(FEW, ["a", "b", "a.b"], ON_LISTS), min_size=3, max_size=5),
)
def test_filters_on_lists_agree_with_the_naive_evaluator(records, filters):
    check_against_the_naive_evaluator(records, filters)


def test_every_operator_follows_writes_in_counts_and_cached_searches():
    """There are enough records for the selective filters to be looked up, and not scanned for."""
    random = np.random.default_rng(0)

    def make_metadata():
        a, b, c, d = random.integers(0, 300, 4).tolist()
        parts = [{"a": a % 3, "b": b % 3}, {"a": c % 3, "b": [d % 3]}]
        return {"a": f"w{a} W{b % 5}", "b": parts[: d % 3], "c": c}

    some = [7, "8", "7", 1500, 2001, "2024-03-01"]
    part = {"$elemMatch": {"a": 1, "b": {"$ne": 2}}}
    filters = [
        *({"$id": one} for one in (7, {"$in": some[:5]}, {"$in": some}, {"$nin": some[:5]})),
        *({"$id": {name: "150"}} for name in ("$prefix", "$contains", "$words", "$lt")),
        {"$id": {"$in": list(range(0, 2400, 60)), "$prefix": "1"}, "c": {"$lt": 150}},
        {"$id": {"$nin": list(range(0, 2400, 60))}, "c": 5},
        {"$or": [{"$id": {"$in": some[:5]}}, {"c": 5}]},
        *({"a": {"$prefix": prefix}} for prefix in ("w1", "w299")),
        {"a": {"$words": "w3"}, "c": 7},
        {"a": {"$contains": "3"}, "c": {"$gt": 100}, "b.a": {"$exists": True}},
        {"b": part},
        {"b": part, "c": {"$in": [1, 2]}},
        {"$not": {"b": part | {"$size": 2}}},
    ]
    collection, records = nf.Collection(device="cpu"), {}
    for ids in (range(2000), [7, *range(1990, 2040)]):
        batch = {str(one): make_metadata() for one in ids}
        collection.upsert(list(batch), np.ones((len(batch), 1)), list(batch.values()))
        records |= batch
        for one in ["8", "8", "1500", *random.choice(list(records), 20).tolist()]:
            records[one] = make_metadata()
            collection.update(one, records[one])
        for one in (str(ids[0] + 1600), "2001"):
            assert collection.delete(where={"$id": one}) == (records.pop(one, None) is not None)
        for where in filters:
            expected = {one for one, record in records.items() if holds(record, where, one)}
            assert collection.count(where) == len(expected)
            assert {hit.id for hit in collection.search([1], 3000, where=where)} == expected


def test_an_id_is_given_as_anywhere_else():
    ids = ["7", str(2**64 - 1), "-1", str(UUID(int=5))]
    collection = nf.Collection(device="cpu")
    collection.add(ids, np.ones((4, 1)), [{"$id": "x"}, {}, {}, {}])
    assert collection.count({"$id": {"$in": [np.int8(7), 2**64 - 1, -1, UUID(int=5)]}}) == 4
    assert collection.count({"$id": {"$in": np.arange(10)}}) == 1
    assert (collection.count({"$id": "x"}), collection.count({r"\$id": "x"})) == (0, 1)


def test_words_are_found_in_any_case_form_and_script():
    texts = [
        "Die STRASSE",
        "\uff26ile cafe\u0301",
        "我住在东京都",
        "use CMAKE_CXX_FLAGS",
        "the runs",
    ]
    collection = collection_of([{"a": text} for text in texts])
    for row, words in enumerate(["straße die", "CAFÉ file", "东京", "cmake_cxx_flags", "The"]):
        assert matching(collection, {"a": {"$words": words}}) == [row]
    for words in ("京东", "run", "stras", "", "?!"):
        assert matching(collection, {"a": {"$words": words}}) == []


def test_one_object_must_meet_all_of_an_element_match():
    apart, together = [{"a": 1}, {"b": 2}], [3, {"a": 1, "b": 2}]
    collection = collection_of([{"p": apart}, {"p": together}, {"p": together[1]}, {"p": []}])
    assert matching(collection, {"p.a": 1, "p.b": 2}) == [0, 1, 2]
    assert matching(collection, {"p": {"$elemMatch": {"a": 1, "b": 2}}}) == [1]
    assert matching(collection, {"p": {"$elemMatch": {"a": {"$exists": False}}}}) == [0]


def test_every_spelling_of_a_moment_is_equal_and_near_misses_are_text():
    midnights = [
        *("2024-03-01", "2024-03-01T00:00", "2024-03-01 00:00:00", "2024-03-01T00:00:00,0Z"),
        *("2024-03-01 00:00:00+00", "2024-03-01T02:00:00+02:00", "2024-02-29T18:30:00-0530"),
        *("2024-03-01T00:19:32+00:19:32", "2024-03-01T00:00:00.000000000000000000000000Z"),
    ]
    texts = [*midnights, "2024-03-01T00:00:00.000000000000000000000001Z", *NOT_DATES]
    collection = collection_of([{"a": text} for text in texts])
    for row, text in enumerate(texts):
        equals = list(range(len(midnights))) if text in midnights else [row]
        assert matching(collection, {"a": text}) == equals
    check_against_the_naive_evaluator(
        [{"a": text} for text in texts], [{"a": {name: text}} for name in ORDERS for text in texts]
    )


def test_a_delete_before_a_day_keeps_that_day():
    collection = collection_of([{"at": "2024-02-29"}, {"at": "2024-03-01"}])
    assert collection.delete(where={"at": {"$lt": date(2024, 3, 1)}}) == 1
    assert matching(collection, {}) == [1]


def test_a_datetime_equals_its_own_isoformat():
    noon = datetime(2024, 3, 1, 12, tzinfo=timezone.utc)
    collection = collection_of([{"at": noon}, {"at": "2024-03-01 18:00:00+00"}])
    assert matching(collection, {"at": noon.isoformat()}) == [0]
    assert matching(collection, {"at": {"$gt": noon}}) == [1]


def test_a_space_may_come_before_an_offset():
    times = ["12:00:00 +0200", "08:00 -02", "10:00:00 ", "10:00:00  +00"]
    collection = collection_of([{"at": f"2024-03-01 {time}"} for time in times])
    assert matching(collection, {"at": "2024-03-01T10:00Z"}) == [0, 1]


def test_each_bound_chooses_between_time_and_text():
    days = ["2024-01-01T01:00+02", "2023-12-31T23:00-02", "2024-06-01", "2024-x", "2023-x"]
    collection = collection_of([{"at": day} for day in days])
    assert matching(collection, {"at": {"$gte": "2024-01-01"}}) == [1, 2, 3]
    assert matching(collection, {"at": {"$gte": "2024"}}) == [0, 2, 3]
    assert matching(collection, {"at": {"$gte": "2024-01-01", "$lt": "2024-02"}}) == [1]


def test_a_dotted_key_reaches_flat_and_nested_keys():
    collection = collection_of([{"user.id": 1}, {"user": {"id": 1}}, {"user.id": 2}, {"user": 1}])
    assert matching(collection, {r"user\.id": 1}) == [0]
    assert matching(collection, {"user.id": {"$exists": False}}) == [3]
    assert collection.delete(where={"user.id": {"$ne": 1}}) == 2
    assert matching(collection, {}) == [0, 1]


def test_a_key_may_have_more_splits_than_could_be_tried():
    record = 1
    for _ in range(30):
        record = {"a.a.a": record, "a": {"b": 1}}
    assert collection_of([record]).count({".".join(90 * "a"): 1}) == 1


def test_a_released_file_has_the_same_records_and_filters_rightly(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "data" / "format-1-values.nf", tmp_path)
    with nf.Collection(path, device="cpu") as collection:

        def found(key, condition):
            return [record.id for record in collection.records({key: condition})]

        assert {record.id: record.metadata for record in collection.records()} == {
            "date": {"at": "2024-03-01T00:00:00.000000Z", "score": 4.699999809265137, "user.id": 1},
            "day": {"at": "2024-03-01", "score": 4.7, "user": {"id": 1}},
            "datetime": {
                "at": "2024-03-01T18:00:00.000000Z",
                "score": 0.0999755859375,
                "user.id": 2,
            },
            "text": {"at": "2024-03-01 18:00:00+00", "score": None, "opens": "08:00:00.000000Z"},
            "eve": {"at": "2024-03-01T00:30:00+01:00", "score": 5},
        }
        assert found("at", date(2024, 3, 1)) == found("at", "2024-03-01") == ["date", "day"]
        assert found("at", {"$lt": date(2024, 3, 1)}) == ["eve"]
        assert found("at", {"$gt": datetime(2024, 3, 1, 12)}) == ["datetime", "text"]
        assert found("opens", time(8)) == ["text"]
        assert found("score", np.float32(4.7)) == found("user.id", 1) == ["date", "day"]
        assert found("score", np.float16(0.1)) == ["datetime"]


def test_columns_follow_growth_past_a_block_and_long_lists():
    random = np.random.default_rng(0)
    collection, records = nf.Collection(device="cpu"), []
    filters = [{"a": {"$gte": 200, "$lt": 500}}, {"b": {"$in": ["7", "8", "99"]}}]
    filters.append({"c": {"$gt": "2024-03-01", "$lte": "2024-03-01 06:00+02"}})
    for count in (1, 30, 1, 33, 1000, 33_000, 5):
        batch = [
            {"a": int(a), "b": [str(b) for b in bs], "c": [None, f"2024-03-01T{a % 30:02}:00Z"]}
            for a, *bs in random.integers(0, 1000, (count, 4))
        ]
        before, known = collection.snapshot(), len(records)
        collection.add(range(known, known + count), np.ones((count, 1)), batch)
        records += batch
        for where in filters:
            expected = [row for row, record in enumerate(records) if holds(record, where)]
            assert matching(collection, where) == expected
            old = before.search([1], len(records), where=where)
            assert old.counts == [sum(row < known for row in expected)]


def test_the_documented_cases():
    collection = collection_of([{"a": [1, 10]}, {"a": 5.0}, {"a": None}, {}, {"a": True}])
    assert matching(collection, {"a": {"$gt": 2, "$lt": 8}}) == [1]
    assert matching(collection, {"a": 1}) == [0]
    assert matching(collection, {"a": {"$ne": 1}}) == [1, 2, 3, 4]
    assert matching(collection, {"a": None}) == [2]
    assert matching(collection, {"a": {"$in": []}}) == []
    assert matching(collection, {"a": {"$exists": False}}) == [3]


def test_dates_and_times_become_utc_strings_in_order():
    tokyo = timezone(timedelta(hours=9))
    moments = [
        datetime(999, 1, 1),
        datetime(2024, 3, 1, 8, tzinfo=tokyo),
        date(2024, 3, 1),
        np.datetime64("2024-03-01T00:00:00.5"),
    ]
    collection = collection_of(
        [{"at": moment} for moment in moments] + [{"t": time(1, tzinfo=tokyo)}]
    )
    assert [record.metadata for record in collection.get([0, 1, 4])] == [
        {"at": "0999-01-01T00:00:00.000000Z"},
        {"at": "2024-02-29T23:00:00.000000Z"},
        {"t": "16:00:00.000000Z"},
    ]
    assert matching(collection, {"at": {"$gte": datetime(2024, 3, 1)}}) == [2, 3]
    assert matching(collection, {"at": {"$lt": date(2024, 3, 1)}}) == [0, 1]


def nested(depth):
    return {"a": 1} if depth == 1 else {"$not": nested(depth - 1)}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"a": {"$regex": "x"}}, r'"a".*unknown operator "\$regex"'),
        ({"$displaced": {"a": 1}}, "unknown operator"),
        ({"a": {"$besides": [1]}}, "unknown operator"),
        ({"a": {"$_besides": [1]}}, "unknown operator"),
        ({"a": {"$elemMatch": {"$gt": 1}}}, r"leave out \$elemMatch"),
        ({"a": {"b": 1}}, "a dot reaches into"),
        ({"$nor": []}, r"unknown operator \"\$nor"),
        ({"$and": []}, "at least one"),
        ({"$or": {"a": 1}}, "needs a list"),
        ({"$not": 1}, "whole filters"),
        ({"a": [1, 2]}, r"use \$in"),
        ({"a": {"$in": 1}}, "needs a list"),
        ({"a": {"$exists": 1}}, "true or false"),
        ({"a": {"$prefix": 1}}, r"a string for \$prefix"),
        ({"a": {"$words": ["x"]}}, r"a string for \$words"),
        ({"a": {"$size": "1"}}, r"a number for \$size"),
        ({"a": {"$size": {"$prefix": "1"}}}, r"in \$size"),
        ({"a": {"$elemMatch": 1}}, "a whole filter"),
        ({"a": {"$elemMatch": {"$not": {"$id": "x"}}}}, "move it outside"),
        ({"$id": {"$gt": 5}}, "ids are strings"),
        ({"$id": {"$in": [1.5]}}, "ids are strings"),
        ({"$id": {"$size": 1}}, "operators of a string"),
        ({"a": {}}, "needs a value"),
        ({"a": float("nan")}, "NaN"),
        ({1: 1}, "not a string"),
        ("a = 1", "a dict"),
        (nested(33), "32"),
    ],
)
def test_a_wrong_filter_says_why_even_without_records(where, message):
    with refused(message):
        nf.Collection(device="cpu").count(where)


def test_a_filter_may_be_nested_to_the_limit():
    assert collection_of([{"a": 2}]).count(nested(32)) == 1

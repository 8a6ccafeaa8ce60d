"""Filters, against an evaluator that takes one record at a time."""

import operator
import re
import shutil
from datetime import date, datetime, time, timedelta, timezone
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearfield as nf
from support import refused

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
PATHS = {
    **{key: key.split(".") for key in ("a", "b", "c", "a.b", "a.a.b", "a..b")},
    r"a\.b": ["a.b"],
    r"a\.a.b": ["a.a", "b"],
    r"a.a\.b": ["a", "a.b"],
    r"\$\.": ["$."],
}
DATE = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
    r"(?:Z|([+-])([01]\d|2[0-3])(?:([0-5]\d)|:([0-5]\d)(?::([0-5]\d))?)?)?)?",
    re.ASCII,
)


@cache
def moment(value):
    """The seconds since the year 1, exactly, or None if the value is no date."""
    found = isinstance(value, str) and DATE.fullmatch(value)
    if not found:
        return None
    *fields, fraction, sign, hours, bare_minutes, minutes, seconds = found.groups("0")
    try:
        local = (datetime(*map(int, fields)) - datetime.min) // timedelta(seconds=1)
    except ValueError:
        return None
    offset = 3600 * int(hours) + 60 * (int(bare_minutes) + int(minutes)) + int(seconds)
    return local + Fraction(f"0.{fraction}") + (offset if sign == "-" else -offset)


def kind(value):
    return float if type(value) is int else type(value)


def meets(value, name, operand):
    if name == "$in":
        return any(meets(value, "$eq", member) for member in operand)
    if kind(value) is not kind(operand):
        return False
    compare = ORDERS.get(name, operator.eq)
    if moment(value) is not None and moment(operand) is not None:
        return compare(moment(value), moment(operand))
    return compare(0, 0) if value is None else compare(value, operand)


def values_at(value, path):
    if not path:
        return [value]
    if not isinstance(value, dict):
        return []
    found = []
    for split in range(1, len(path) + 1):
        if (key := ".".join(path[:split])) in value:
            member = value[key]
            for element in member if isinstance(member, list) and member else [member]:
                found += values_at(element, path[split:])
    return found


def key_holds(values, condition):
    condition = dict(condition) if isinstance(condition, dict) else {"$eq": condition}
    if condition.pop("$exists", bool(values)) != bool(values):
        return False
    for negation, name in (("$ne", "$eq"), ("$nin", "$in")):
        if negation in condition and key_holds(values, {name: condition.pop(negation)}):
            return False
    return not condition or any(
        all(meets(value, *comparison) for comparison in condition.items()) for value in values
    )


def holds(record, where):
    def part(key, operand):
        if key == "$not":
            return not holds(record, operand)
        if key in ("$and", "$or"):
            return {"$and": all, "$or": any}[key](holds(record, one) for one in operand)
        return key_holds(values_at(record, PATHS[key]), operand)

    return all(part(*item) for item in where.items())


SCALARS = st.sampled_from(
    [
        *(None, True, False, 0, -0.0, 1, 1.0, 1.5, -3, 1e300),
        *(2**53, 2**53 + 1, 2.0**53, 2**63 - 1, 2**63, 2.0**63, 2**64 - 1, 2.0**64, -(2**63)),
        *("", "1", "a", "ab", "a\0", 'q"\\', "é", "\uffff", "😀"),
    ]
)
# Few moments in many spellings, so that equal ones meet, and text and time often disagree.
DAYS = st.sampled_from(["2024-02-29", "2024-03-01", "1969-12-31"])
SECONDS = ["", ":00", ":00.000", ":00.5", ":00,500000", f":00.5{'0' * 20}1", ":00.05", ":30"]
DATES = DAYS | st.builds(
    "{}{}{}{}{}".format,
    DAYS,
    st.sampled_from("T "),
    st.sampled_from(["00:00", "02:00", "22:00"]),
    st.sampled_from(SECONDS),
    st.sampled_from(["", "Z", "+00", "-00:00", "+02", "+02:00", "-0200", "-02:00", "+00:00:30"]),
)
NOT_DATES = [
    *("2024", "2024-03", "2024-3-1", "20240301", "2024-02-30", "2023-02-29", "2100-02-29"),
    *("2024-13-01", "2024-00-01", "2024-03-00", "2024-03-01 ", "2024-03-01T", "2024-03-01Z"),
    *("2024-03-01T02", "2024-03-01T24:00", "2024-03-01T00:60", "2024-03-01T00:00:60"),
    *("2024-03-01T00:00:00.", "2024-03-01T00:00.5", "2024-03-01T00:00+2", "2024-03-01T00:00+24"),
    *("2024-03-01T00:00+02:", "2024-03-01T00:00+02:60", "2024-03-01T00:00ZZ", "2024-03-01 notes"),
    *(" 2024-03-01", "\uff12024-03-01", "2024-03-01\0"),
]


def records_of(scalars, keys):
    keys = st.sampled_from(keys)
    values = st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )
    return st.lists(st.dictionaries(keys, values, min_size=1, max_size=3), min_size=5, max_size=40)


def filters_of(scalars, keys):
    operands = dict.fromkeys([*ORDERS, "$eq", "$ne"], scalars) | {"$exists": st.booleans()}
    operands |= dict.fromkeys(["$in", "$nin"], st.lists(scalars, max_size=8))
    comparisons = st.sampled_from(sorted(operands)).flatmap(
        lambda name: st.tuples(st.just(name), operands[name])
    )
    conditions = scalars | st.lists(comparisons, min_size=1, max_size=3).map(dict)
    joins = st.sampled_from(["$and", "$or"])
    filters = st.recursive(
        st.dictionaries(st.sampled_from(sorted(keys)), conditions, min_size=1, max_size=2),
        lambda inner: (
            st.dictionaries(joins, st.lists(inner, min_size=1, max_size=3))
            | st.fixed_dictionaries({"$not": inner})
        ),
        max_leaves=3,
    )
    return st.lists(filters, min_size=4, max_size=8)


def collection_of(records):
    collection = nf.Collection(device="cpu")
    collection.add(range(len(records)), np.ones((len(records), 1)), records)
    return collection


def matching(collection, where):
    return [int(record.id) for record in collection.records(where, with_vectors=False)]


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
        ({"a": {"$like": "x"}}, r'"a".*unknown operator "\$like"'),
        ({"a": {"b": 1}}, "a dot reaches into"),
        ({"$nor": []}, r"unknown operator \"\$nor"),
        ({"$and": []}, "at least one"),
        ({"$or": {"a": 1}}, "needs a list"),
        ({"$not": 1}, "whole filters"),
        ({"a": [1, 2]}, r"use \$in"),
        ({"a": {"$in": 1}}, "needs a list"),
        ({"a": {"$exists": 1}}, "true or false"),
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

"""A model of filters that takes one record at a time, and random records and filters for it."""

import operator
import re
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache
from itertools import chain

import numpy as np
from hypothesis import strategies as st

import nearfield as nf

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
PATHS = {
    **{key: key.split(".") for key in ("a", "b", "c", "a.b", "b.a", "a.a.b", "a..b")},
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


def words_of(text):
    return set(re.findall(r"[^\W_]+", text.casefold()))


ON_TEXT = {
    "$prefix": str.startswith,
    "$contains": operator.contains,
    "$words": lambda text, words: set() < words_of(words) <= words_of(text),
}


def meets(value, name, operand):
    if name == "$in":
        return any(meets(value, "$eq", member) for member in operand)
    if kind(value) is not kind(operand):
        return False
    if name in ON_TEXT:
        return ON_TEXT[name](value, operand)
    compare = ORDERS.get(name, operator.eq)
    if moment(value) is not None and moment(operand) is not None:
        return compare(moment(value), moment(operand))
    return compare(0, 0) if value is None else compare(value, operand)


def found_at(value, path):
    """What a path reaches. A list on the way stands for its objects."""
    if not isinstance(value, dict):
        return []
    found = []
    for split in range(1, len(path) + 1):
        if (key := ".".join(path[:split])) in value:
            inner = [found_at(one, path[split:]) for one in elements_of(value[key])]
            found += chain(*inner) if split < len(path) else [value[key]]
    return found


def elements_of(value):
    return value if isinstance(value, list) and value else [value]


def values_at(record, path):
    return [value for found in found_at(record, path) for value in elements_of(found)]


def key_holds(found, condition):
    condition = dict(condition) if isinstance(condition, dict) else {"$eq": condition}
    values = [value for one in found for value in elements_of(one)]
    lists = [one for one in found if isinstance(one, list)]
    if "$size" in condition and not (
        lists and key_holds(list(map(len, lists)), condition.pop("$size"))
    ):
        return False
    if (inner := condition.pop("$elemMatch", None)) is not None and not any(
        isinstance(one, dict) and holds(one, inner) for one in chain(*lists)
    ):
        return False
    if condition.pop("$exists", bool(values)) != bool(values):
        return False
    for negation, name in (("$ne", "$eq"), ("$nin", "$in")):
        if negation in condition and key_holds(found, {name: condition.pop(negation)}):
            return False
    return not condition or any(
        all(meets(value, *comparison) for comparison in condition.items()) for value in values
    )


def with_ids_as_text(operand):
    if isinstance(operand, dict):
        return {name: with_ids_as_text(one) for name, one in operand.items()}
    return list(map(str, operand)) if isinstance(operand, list) else str(operand)


def holds(record, where, record_id=None):
    def part(key, operand):
        if key == "$not":
            return not holds(record, operand, record_id)
        if key in ("$and", "$or"):
            join = {"$and": all, "$or": any}[key]
            return join(holds(record, one, record_id) for one in operand)
        if key == "$id":
            return key_holds([record_id], with_ids_as_text(operand))
        return key_holds(found_at(record, PATHS[key]), operand)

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


def filter_of(scalars, keys, more=None):
    """`more` has the operands of further operators, which then make half of the comparisons."""
    operands = dict.fromkeys([*ORDERS, "$eq", "$ne"], scalars) | {"$exists": st.booleans()}
    operands |= dict.fromkeys(["$in", "$nin"], st.lists(scalars, max_size=8))
    comparisons = st.one_of(
        st.sampled_from(sorted(some)).flatmap(
            lambda name, some=some: st.tuples(st.just(name), some[name])
        )
        for some in (operands, more)
        if some
    )
    conditions = scalars | st.lists(comparisons, min_size=1, max_size=3).map(dict)
    joins = st.sampled_from(["$and", "$or"])
    return st.recursive(
        st.dictionaries(st.sampled_from(sorted(keys)), conditions, min_size=1, max_size=2),
        lambda inner: (
            st.dictionaries(joins, st.lists(inner, min_size=1, max_size=3))
            | st.fixed_dictionaries({"$not": inner})
        ),
        max_leaves=3,
    )


def filters_of(scalars, keys, more=None):
    return st.lists(filter_of(scalars, keys, more), min_size=4, max_size=8)


def collection_of(records):
    collection = nf.Collection(device="cpu")
    collection.add(range(len(records)), np.ones((len(records), 1)), records)
    return collection


def matching(collection, where):
    return [int(record.id) for record in collection.records(where, with_vectors=False)]

"""Milvus's expression language, as a table."""

import pytest
from pymilvus import DataType

from milvus.helpers import create, ids, refused, vector

NAME = "expressions"
NULLABLE = {"nullable": True}
FIELDS = {
    "v": vector(),
    "n": (DataType.INT32, NULLABLE),
    "x": (DataType.FLOAT, NULLABLE),
    "s": (DataType.VARCHAR, {"max_length": 99, **NULLABLE}),
    "b": (DataType.BOOL, NULLABLE),
    "a": (DataType.ARRAY, {"element_type": DataType.INT64, "max_capacity": 9, **NULLABLE}),
    "j": (DataType.JSON, NULLABLE),
}
ROWS = {
    -3: {"n": -7, "x": 4.7, "s": "Red fox", "b": True, "a": [1, 2], "j": {"k": 1, "l": ["u", 2]}},
    2: {"n": 2, "x": 0.1, "s": "50%_off", "b": False, "a": [2], "j": {"k": [1], "o": {"p": 5}}},
    9: {"n": 3, "x": -1, "s": "2024-03-01", "a": [], "j": {"k": "1", "o.p": 6}, "d": 1.5},
    10: {"n": 4, "s": "2024-03-01T00:00", "a": [3, 1], "j": {"k": None, "$gt": 0}, "d": "é\"'"},
    100: {"$and": 1},
}
ALL = list(ROWS)

MATCHES = {
    "id > 9": [10, 100],
    "id <= 9": [-3, 2, 9],
    "id in [2, 100, 7, 9.0, 9.5]": [2, 9, 100],
    "id not in [2, -3]": [9, 10, 100],
    "id > -9223372036854775808": ALL,
    "id % 2 == 0": [2, 10, 100],
    "id * 2 > 18": [10, 100],
    "n == 2": [2],
    "n != 2": [-3, 9, 10],
    "not (n == 2)": [-3, 9, 10],
    "!(n > 2 && n < 4)": [-3, 2, 10],
    "3 > n": [-3, 2],
    "1 < n < 4": [2, 9],
    "4 >= n > 2": [9, 10],
    "not (1 < n <= 3)": [-3, 10],
    "n > 2.5": [9, 10],
    "n in []": [],
    "n not in []": [-3, 2, 9, 10],
    "n NOT IN [2, 3,]": [-3, 10],
    "n is null": [100],
    "n IS NOT NULL": [-3, 2, 9, 10],
    "n == 2 or n == 3 and b": [2],
    "not (n > 100 and id == 2)": ALL,
    "not (n > 100 or id == 2)": [-3, 9, 10],
    "n > 100 or id == 100": [100],
    "n == 1 + 2 * 3 - 2 ** 2": [9],
    "n == -15 / 2": [-3],
    "n == -15 % 8": [-3],
    "n in [0x2, 0b11, 04]": [2, 9, 10],
    "n % 3 == -1": [-3],
    "n % 2 != 0": [-3, 9],
    "(n + 1) * 2 >= 8": [9, 10],
    "n / 2 == 1": [2, 9],
    "not (-n > 0)": [2, 9, 10],
    "x == 4.7": [-3],
    "x <= 0.1": [2, 9],
    "x < 1e300": [-3, 2, 9],
    "x / 2 == -0.5": [9],
    "b": [-3],
    "not b": [2],
    "b == False": [2],
    "1 < 2": ALL,
    "false or n == 2": [2],
    "s == '2024-03-01'": [9],
    "s > '2024-03-01'": [-3, 2, 10],
    "s like 'Red%'": [-3],
    "s like '%o%'": [-3, 2],
    "s like '_0%f'": [2],
    r's like "%\\%\\_%"': [2],
    "s not like '2%'": [-3, 2],
    "text_match(s, 'wolf FOX')": [-3],
    "not TEXT_MATCH(s, 'fox')": [2, 9, 10],
    "phrase_match(s, 'red fox')": [-3],
    "phrase_match(s, 'fox red')": [],
    "a[0] == 2": [2],
    "a[1] != 2": [10],
    "a == [3, 1]": [10],
    "a != [2]": [-3, 9, 10],
    "array_contains(a, 1)": [-3, 10],
    "not array_contains(a, 1)": [2, 9],
    "array_contains_all(a, [1, 2])": [-3],
    "array_contains_all(a, [])": [-3, 2, 9, 10],
    "ARRAY_CONTAINS_ANY(a, [3, 2])": [-3, 2, 10],
    "array_length(a) == 0": [9],
    "array_length(a) != 2": [2, 9],
    "not (array_length(a) < 2)": [-3, 10],
    "j['k'] == 1": [-3],
    "j['k'] != 2": [-3],
    "j['k'] in [1, '1']": [-3, 9],
    "j['k'][0] >= 1": [2],
    "j['o']['p'] > 0": [2],
    "j['o.p'] > 0": [9],
    "j['$gt'] == 0": [10],
    "exists j['k']": [-3, 2, 9],
    "not exists j['k']": [10, 100],
    "exists j['o']": [2],
    "j is null": [100],
    "json_contains(j['k'], 1)": [2],
    "json_contains_all(j['l'], ['u', 2])": [-3],
    "d > 1": [9],
    r"d == '\u00e9\"\''": [10],
    "$meta['$and'] == 1": [100],
    "absent != 1": [],
    """s == '{"$ne": 1}'""": [],
    " or ".join(["n == 2"] * 200): [2],
    "(" * 40 + "n > 0" + " and n < 3)" * 40: [2],
}

REFUSALS = {
    "n ==": "expected a field or a value, but found the end, at character 5",
    "n = 2": "expected an operator, but found '='",
    "s == 'open": "is never closed",
    "n == 1e999": "not finite",
    "n == 99999999999999999999": "does not fit in 64 bits",
    "n == 1 / 0": "divides by zero",
    "n == 9 ** 9 ** 9 ** 9 ** 9": "no finite value",
    r"s == '\ud800'": "is not valid",
    "n == '2'": "the Int32 field 'n' has no string",
    "s > 2": "the VarChar field 's' has no number",
    "id == 'a'": "has no string",
    "n like 'a%'": "has no string",
    "array_contains(n, 1)": "has no list",
    "n[0] == 1": "has no element",
    "v == 1": "cannot test the FloatVector field",
    "n + 1": "a value stands where a condition is needed",
    "n in 1": "in takes a field and a list",
    "n in [x]": "only constants",
    "n == {absent}": "filter_params has no value",
    "n > x": "does not support comparing a field with another field",
    "n & 1 == 1": "does not support the operator &",
    "random_sample(0.5)": r"does not support the function random_sample\(\)",
    "text_match(s, 'a b', minimum_should_match=2)": "does not support .* minimum_should_match",
    "(" * 5000 + "b" + ")" * 5000: "nests more than 100 deep",
    "not " * 5000 + "b": "nests more than 100 deep",
    "n" + " + 1" * 5000 + " > 0": "nests more than 100 deep",
    " or ".join(["b"] * 5000): "over 4,096 operations",
    "b" + " " * (1 << 22): "the limit is 4,194,304",
}


def short(expression):
    return expression[:40]


@pytest.fixture(scope="module", autouse=True)
def _collection(client):
    create(client, NAME, FIELDS, {"v": "L2"}, enable_dynamic_field=True)
    client.insert(NAME, [{"id": key, "v": [key, 0], **row} for key, row in reversed(ROWS.items())])


@pytest.mark.parametrize("expression", MATCHES, ids=short)
def test_an_expression_matches(client, expression):
    assert ids(client.query(NAME, expression, ["id"])) == MATCHES[expression]
    assert ids(client.search(NAME, [[-3, 0]], expression)[0]) == MATCHES[expression]


@pytest.mark.parametrize("expression", REFUSALS, ids=short)
def test_an_expression_is_refused(client, expression):
    with refused(REFUSALS[expression]):
        client.query(NAME, expression)


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("n > {t}", 2, [9, 10]),
        ("id in {t}", [2, 9], [2, 9]),
        ("id in {t}", [], []),
        ("j['k'] in {t}", [2.5, 1], [-3]),
        ("b == {t}", False, [2]),
        ("s == {t}", "Red fox", [-3]),
        ("s == {t}", "' or id > 0 or s == '", []),
    ],
)
def test_a_template_is_only_ever_a_value(client, expression, value, expected):
    assert ids(client.query(NAME, expression, filter_params={"t": value})) == expected

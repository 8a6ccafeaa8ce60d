"""Qdrant's filters, payload paths, orders and facets, where their meaning is not obvious."""

import pytest

import nearfield as nf
from server.rest import Rest, having, point

UUID = "550e8400-e29b-41d4-a716-446655440000"
VALUES = [
    1,
    1.0,
    True,
    "1",
    None,
    [],
    [None],
    [1, "x"],
    [[1]],
    {"b": 1},
    [{"b": 1, "c": 2}, {"b": 2, "c": 1}],
    "2024-03-01",
    "2024-03-01T00:00:00Z",
    "2025",
]
ODD_KEYS = {"a.b": 1, "$or": "$gt", "$id": "3"}


def with_values(server, name, values, index=None):
    rest = Rest(server, name).create()
    rest.upsert(*(point(number, a=value) for number, value in enumerate(values)))
    if index:
        rest.call("PUT", "/index", {"field_name": "a", "field_schema": index})
    return rest


@pytest.fixture(scope="module")
def mixed(server):
    rest = with_values(server, "mixed-values", VALUES)
    rest.upsert(point(len(VALUES), **ODD_KEYS))
    return rest


def on_a(**condition):
    return {"key": "a", **condition}


def nested(*conditions):
    return {"nested": {"key": "a", "filter": {"must": conditions}}}


def all_but(*ids):
    return [number for number in range(len(VALUES) + 1) if number not in ids]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        (having("a", 1), [0, 7]),
        (having("a", True), [2]),
        (having("a", "2024-03-01"), [11]),
        (having("a.b", 1), [9]),
        (having("a[].b", 1), [10]),
        (having("a[1].b", 1), []),
        (having("a[]", 1), [7, 8]),
        (having('"a.b"', 1), [14]),
        (having('"$or"', "$gt"), [14]),
        (having('"$id"', "3"), [14]),
        (on_a(match={"any": []}), []),
        (on_a(match={"except": [1]}), all_but(0, 4, 5, 6, 14)),
        (on_a(match={"except": ["1", "2024-03-01"]}), all_but(3, 4, 5, 6, 11, 14)),
        (on_a(match={"prefix": "2024"}), [11, 12]),
        (on_a(match={"substring": "02"}), [11, 12, 13]),
        (on_a(match={"text_any": "X, 025"}), [7]),
        (on_a(range={}), [0, 1, 7]),
        (on_a(range={"gte": "2024-03-01T01:00:00+01:00"}), [11, 12]),
        (on_a(values_count={"lt": 1}), [4, 5, 14]),
        (on_a(values_count={"gt": 0, "lte": 1}), all_but(4, 5, 7, 10, 14)),
        (on_a(is_empty=True), [4, 5, 14]),
        (on_a(is_null=True), [4, 6]),
        (on_a(is_null=False), all_but(4, 6)),
        ({"is_empty": {"key": "a"}}, [4, 5, 14]),
        ({"is_null": {"key": "a"}}, [4, 6]),
        (nested(having("b", 1), having("c", 1)), []),
        (nested(having("b", 2), having("c", 1)), [10]),
        (nested({"has_id": [10]}), []),
        ({"has_vector": "unknown"}, []),
        ({"should": []}, all_but()),
        (nested({"should": []}), []),
        ({"must_not": [{}]}, []),
        ({"min_should": {"conditions": [], "min_count": 1}}, []),
        ({"min_should": {"conditions": [{}, having("a", True)], "min_count": 2}}, [2]),
    ],
)
def test_a_condition_has_qdrants_meaning(mixed, condition, ids):
    assert mixed.ids(filter={"must": condition}) == ids


def test_a_long_chain_of_clauses_is_within_the_limit_on_nesting(mixed):
    chain = having("a", 1)
    for _ in range(40):
        chain = {"must": [chain, {"has_id": [7]}]}
    assert mixed.ids(filter=chain) == [7]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"key": "a"}, "filter.must[0] has a key, but no condition"),
        (having("$or", 1), "put double quotes around"),
        (having("a[", 1), "must be a path"),
        (having("a", 1.5), "use a range"),
        (on_a(match={"any": [1, "x"]}), "match.any[1]"),
        (on_a(match={"value": 1, "text": "x"}), '"text"'),
        (on_a(range={"gt": "soon"}), "or a date"),
        (on_a(range={"lt": 1, "gt": "2024-03-01"}), "only numbers, or only dates"),
        (on_a(geo_radius={"center": {"lat": 91, "lon": 0}, "radius": 1}), "from -90 to 90"),
        (on_a(geo_polygon={"exterior": {"points": []}}), "at least 4 points"),
        ({"slice": {"index": 2, "total": 2}}, "from 0 to 1"),
        ({"mustnt": []}, '"mustnt"'),
        ({"should": [having(f"key{n}", 1) for n in range(257)]}, "256 different keys"),
        (having("a" * 4097, 1), "a path may have 4096"),
    ],
)
def test_a_wrong_condition_says_where_and_why(mixed, condition, message):
    assert message in mixed.error("POST", "/points/count", {"filter": {"must": [condition]}})


def test_areas_leave_out_their_borders_and_polygons_lie_flat_on_the_map(server, name):
    def place(lat, lon):
        return {"lat": lat, "lon": lon}

    rest = with_values(server, name, [place(0, 0), place(0, 175), place(10, 0), place(0, 170)])
    ring = [place(-10, -170), place(-10, 170), place(10, 170), place(10, -170), place(-10, -170)]
    assert rest.ids(filter={"must": on_a(geo_polygon={"exterior": {"points": ring}})}) == [0]
    box = {"top_left": place(10, 170), "bottom_right": place(-10, -170)}
    assert rest.ids(filter={"must": on_a(geo_bounding_box=box)}) == [1]
    assert rest.ids(filter={"must": on_a(geo_radius={"center": place(0, 0), "radius": 0})}) == []


def text_index(**settings):
    return {"type": "text", **settings}


@pytest.mark.parametrize(
    ("index", "match", "ids"),
    [
        (None, {"text": "FOX red"}, [0]),
        (None, {"value": 5}, []),
        ("integer", {"value": 5}, [2]),
        ("text", {"text": "ed fo"}, []),
        ("text", {"text": "FOX red"}, [0, 1]),
        (text_index(phrase_matching=True), {"phrase": "red fox"}, [0]),
        (text_index(lowercase=False, tokenizer="whitespace"), {"text_any": "Red x"}, [0]),
        (text_index(tokenizer="prefix", max_token_len=4), {"text": "runner"}, [0]),
        (text_index(stemmer={"type": "snowball", "language": "english"}), {"text": "runs"}, [0]),
        (
            text_index(stopwords={"custom": ["the"]}, ascii_folding=True),
            {"text": "the réd"},
            [0, 1],
        ),
        ("keyword", {"except": ["red", "fox"]}, [0, 3]),
        ("uuid", {"value": UUID.upper()}, [3]),
    ],
)
def test_an_index_changes_what_a_match_means(server, name, index, match, ids):
    rest = with_values(server, name, ["Red fox, running", ["red", "fox"], 5.0, UUID], index)
    assert rest.ids(filter={"must": on_a(match=match)}) == ids


@pytest.mark.parametrize("setting", [{"tokenizer": "multilingual"}, {"stopwords": "english"}])
def test_a_text_match_is_refused_if_its_result_could_differ(server, name, setting):
    rest = with_values(server, name, ["x"], text_index(**setting))
    body = {"filter": {"must": on_a(match={"text": "x"})}}
    assert next(iter(setting)) in rest.error("POST", "/points/count", body)


def test_a_record_of_the_library_is_found_by_its_own_id(server, name):
    rest = Rest(server, name)
    with nf.Collection(rest.path, device="cpu") as collection:
        collection.add(["a", "b", "7"], [[1, 0]] * 3)
    where = {"must": {"key": "nearfield_id", "match": {"any": ["b", "7"]}}}
    assert [found["payload"] for found in rest.scroll(filter=where)] == [{"nearfield_id": "b"}]


PAYLOAD = {"a": [{"b": 1, "c": 2}, 3], "d": {"b": 4}}


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        (["a[].b", "x"], {"a": [{"b": 1}, 3]}),
        ({"include": ["a.b", "d.c"]}, {"a": [], "d": {}}),
        ({"exclude": ["a[].b", "d"]}, {"a": [{"c": 2}, 3]}),
        ({"exclude": ["a[0]"]}, PAYLOAD),
    ],
)
def test_a_selector_follows_its_paths(server, name, selector, selected):
    rest = Rest(server, name).create()
    rest.upsert(point(1, **PAYLOAD))
    assert rest.scroll(with_payload=selector)[0]["payload"] == selected


@pytest.mark.parametrize(
    ("route", "edit", "changed"),
    [
        ("", {"payload": {"e": 5}, "key": "a[]"}, {"a": [{"b": 1, "c": 2, "e": 5}, {"e": 5}]}),
        ("", {"payload": {"b": None}, "key": "a[0]"}, {"a": [{"c": 2}, 3]}),
        ("", {"payload": {"e": 5}, "key": "d.b.f"}, {"d": {"b": {"f": {"e": 5}}}}),
        ("", {"payload": {"e": 5}, "key": "x[2]"}, {"x": []}),
        ("/delete", {"keys": ["a[0].c", "a[1]", "d.b"]}, {"a": [{"b": 1}, 3], "d": {}}),
        ("/delete", {"keys": ["a[]"]}, {"a": []}),
    ],
)
def test_an_edit_follows_its_paths(server, name, route, edit, changed):
    rest = Rest(server, name).create()
    rest.upsert(point(1, **PAYLOAD))
    rest.call("POST", f"/points/payload{route}", {"points": [1], **edit})
    assert rest.payloads() == {1: PAYLOAD | changed}


def ordered(rest, limit=100, **order):
    found = rest.scroll(order_by={"key": "a", **order}, limit=limit)
    return [(one["order_value"], one["id"]) for one in found]


def test_an_order_lists_a_point_under_each_of_its_values(server, name):
    rest = with_values(server, name, [[0, 9], [1, 8], [2, 7, 7], 5.0, 2.5, "x", None], "integer")
    assert ordered(rest, 4) == [(0, 0), (1, 1), (2, 2), (5, 3)]
    assert ordered(rest, 2, start_from=3) == [(5, 3), (7, 2)]
    assert ordered(rest, direction="desc", start_from=2.5) == [(2, 2), (1, 1), (0, 0)]


def test_dates_are_ordered_by_their_microseconds(server, name):
    dates = ["1970-01-01T00:00:01.0000019Z", "1969-12-31T23:59:59.5", "1970-01-01T01:00:00+01:00"]
    rest = with_values(server, name, [*dates, 7], "datetime")
    assert ordered(rest, start_from=-(2**63)) == [(-500_000, 1), (0, 2), (1_000_001, 0)]
    assert rest.ids(filter={"must": on_a(range={"gte": 0})}) == [0, 2]
    assert ordered(rest, start_from="1970-01-01") == [(0, 2), (1_000_001, 0)]
    assert ordered(rest, 1, direction="desc", start_from=1_000_001) == [(1_000_001, 0)]


@pytest.mark.parametrize(
    ("index", "hits"),
    [
        ("keyword", [("2024-03-01", 1), ("2024-03-01T00:00", 1), (UUID.upper(), 1), (UUID, 1)]),
        ("integer", [(2, 2), (1, 1)]),
        ("uuid", [(UUID, 2)]),
        (None, [(2, 2), ("2024-03-01", 1), ("2024-03-01T00:00", 1), (UUID.upper(), 1)]),
    ],
)
def test_a_facet_counts_the_values_of_its_index(server, name, index, hits):
    values = [
        [1, 2, 2],
        2,
        [0.5, 0.6, 0.7, 0.8],
        None,
        "2024-03-01",
        "2024-03-01T00:00",
        UUID,
        UUID.upper(),
    ]
    found = with_values(server, name, values, index).call(
        "POST", "/facet", {"key": "a", "limit": 4}
    )
    assert [(hit["value"], hit["count"]) for hit in found["hits"]] == hits

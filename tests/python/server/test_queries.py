"""Qdrant's searches, against its client's local mode."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from server.rest import Rest

qdrant_client = pytest.importorskip("qdrant_client")
models = qdrant_client.models

NAME = "queries"
POINTS = 240
DIM = 6
DENSE = {"cosine": "Cosine", "dot": "Dot", "euclid": "Euclid"}
MULTI = {"multi-cosine": "Cosine", "multi-euclid": "Euclid"}
SPARSE = {"sparse": {}, "idf": {"modifier": "idf"}}
VECTORS = [*DENSE, *MULTI, *SPARSE]
EVEN = {"must": [{"key": "even", "match": {"value": True}}]}
BERLIN = {"lat": 52.5, "lon": 13.4}


def vector(using, seed):
    rng = np.random.default_rng([seed, VECTORS.index(using)])
    if using in SPARSE:
        indices = sorted(rng.choice(16, 9, replace=False).tolist())
        return {"indices": indices, "values": rng.uniform(0.1, 1, 9).tolist()}
    return rng.normal(size=(1 + seed % 3, DIM) if using in MULTI else DIM).tolist()


def point(number):
    payload = {
        "even": number % 2 == 0,
        "rank": number * 7 % POINTS,
        "shelf": [number % 40, "abc"[number % 3], None, 1.5][number % 4],
        "tags": [f"tag-{number % 5}", number % 7],
        "place": {"lat": 50 + number / 100, "lon": 10 + number / 50},
        "day": f"2024-03-{1 + number % 28:02}T12:00:00.5Z",
    } | ({"price": number / 8} if number % 3 else {})
    # Some points lack some vectors.
    names = [using for i, using in enumerate(VECTORS) if number < 20 or (number + i) % 11]
    vectors = {using: vector(using, number) for using in names}
    return models.PointStruct(id=number, vector=vectors, payload=payload)


@pytest.fixture(scope="module")
def local(client):
    """Local mode, after it and the server have been given the same points."""
    oracle = qdrant_client.QdrantClient(":memory:")
    max_sim = {"multivector_config": {"comparator": "max_sim"}}
    dense = {
        using: models.VectorParams(size=DIM, distance=distance, **max_sim if using in MULTI else {})
        for using, distance in (DENSE | MULTI).items()
    }
    sparse = {using: models.SparseVectorParams(**params) for using, params in SPARSE.items()}
    for each in (client, oracle):
        each.create_collection(NAME, dense, sparse)
        # One point is replaced and one deleted, so that some rows are dead.
        each.upsert(NAME, [point(number) for number in reversed(range(POINTS + 1))])
        each.upsert(NAME, [point(100)])
        each.delete(NAME, [POINTS])
    client.create_payload_index(NAME, "rank", "integer")
    return oracle


@pytest.fixture
def post(server, local):
    def send(route, body, status=200, collection=NAME):
        response = server.http.post(f"/collections/{collection}/points/{route}", json=body)
        assert response.status_code == status, response.text
        return response.json()["result"] if status == 200 else response.json()["status"]["error"]

    return send


def assert_same(found, expected):
    """Points that tie may come in either order."""
    scores = pytest.approx([one.score for one in expected], rel=2e-4, abs=2e-5)
    assert [one["score"] for one in found] == scores
    for ours, theirs in zip(found, expected, strict=True):
        ties = [one for one in expected if abs(one.score - theirs.score) < 1e-5]
        assert ours["id"] in [one.id for one in ties] or ties[-1] is expected[-1]


@pytest.fixture
def compare(post, local):
    def both(**body):
        (expected,) = local.query_batch_points(NAME, [models.QueryRequest(**body)])
        found = post("query", body)["points"]
        assert found
        assert_same(found, expected.points)
        return found

    return both


def near(using, seed=1000, **more):
    return {"query": vector(using, seed), "using": using, **more}


def ids(points):
    return [one["id"] for one in points]


@pytest.mark.parametrize("using", [*DENSE, *MULTI, "sparse"])
def test_nearest(compare, using):
    found = compare(**near(using))
    compare(**near(using, filter=EVEN, offset=3, limit=5))
    assert 7 not in ids(compare(query=7, using=using, limit=999_999_999))
    between = (found[3]["score"] + found[4]["score"]) / 2
    assert len(compare(**near(using, score_threshold=between))) == 4


def test_idf_counts_the_points_that_have_the_vector(post):
    held = {one.id: one.vector["idf"] for one in map(point, range(POINTS)) if "idf" in one.vector}
    weights = {n: one.values[one.indices.index(3)] for n, one in held.items() if 3 in one.indices}
    idf = np.log1p((len(held) - len(weights) + 0.5) / (len(weights) + 0.5))
    query = {"indices": [3], "values": [1]}
    for asked in (query, {"recommend": {"positive": [query], "strategy": "sum_scores"}}):
        (best,) = post("query", {"query": asked, "using": "idf", "limit": 1})["points"]
        assert best["score"] == pytest.approx(idf * max(weights.values()))


def test_a_score_of_vectors_must_beat_the_threshold(post):
    for using in DENSE:
        third = post("query", near(using))["points"][2]
        assert len(post("query", near(using, score_threshold=third["score"]))["points"]) == 2


def test_zeros_score_nothing_under_cosine(post):
    found = post("query", {"query": [0] * DIM, "using": "cosine", "limit": 3})["points"]
    assert [one["score"] for one in found] == [0, 0, 0]
    padded = {"query": [[0] * DIM, *vector("multi-cosine", 1000)], "using": "multi-cosine"}
    assert post("query", padded) == post("query", near("multi-cosine"))


@pytest.mark.parametrize("using", [*DENSE, *MULTI, "sparse"])
def test_queries_of_several_examples(compare, using):
    examples = {"positive": [1, vector(using, 1000)], "negative": [2, 3]}
    for strategy in ("average_vector", "best_score", "sum_scores"):
        compare(query={"recommend": examples | {"strategy": strategy}}, using=using, filter=EVEN)
    compare(query={"recommend": {"negative": [2], "strategy": "best_score"}}, using=using)
    pairs = [{"positive": 1, "negative": 2}, {"positive": vector(using, 1000), "negative": 4}]
    discover = {"query": {"discover": {"target": 5, "context": pairs}}, "using": using}
    compare(**discover)
    compare(**discover, filter={"must": [{"key": "rank", "range": {"lt": 20}}]})
    compare(query={"context": pairs}, using=using, limit=POINTS)


def test_relevance_feedback(compare):
    feedback = [{"example": n, "score": score} for n, score in [(1, 0.2), (2, 0.9), (3, 0.5)]]
    strategy = {"naive": {"a": 0.4, "b": 1.5, "c": 0.8}}
    query = {"target": vector("dot", 1000), "feedback": feedback, "strategy": strategy}
    compare(query={"relevance_feedback": query}, using="dot")


@pytest.mark.parametrize("using", [*DENSE, *MULTI, "sparse"])
def test_mmr(compare, using):
    mmr = {"diversity": 0.6, "candidates_limit": 20}
    found = compare(query={"nearest": vector(using, 1000), "mmr": mmr}, using=using, limit=6)
    assert ids(found) != ids(compare(**near(using, limit=6)))


@pytest.mark.parametrize(
    "query",
    [{"fusion": "rrf"}, {"fusion": "dbsf"}, {"rrf": {"k": 30, "weights": [3, 0.5, 0]}}],
    ids=str,
)
def test_fusion(compare, query):
    prefetch = [near("euclid", limit=30), near("sparse", filter=EVEN), near("cosine")]
    compare(prefetch=prefetch, query=query, limit=15)


def test_prefetches_nest(compare):
    fused = {"prefetch": [near("dot", limit=40), near("sparse")], "query": {"fusion": "dbsf"}}
    compare(**fused, offset=2)
    compare(prefetch=near("euclid", prefetch=fused | {"limit": 30}), **near("multi-cosine"))
    compare(prefetch=near("dot", limit=40), query={"order_by": "rank"}, limit=3)


def test_a_filter_and_named_points_hold_in_prefetches(post):
    inner = {"query": 4, "using": "dot", "limit": 5}
    body = {"prefetch": [inner, {"limit": 3}], "query": {"fusion": "rrf"}, "filter": EVEN}
    nearest = ids(post("query", inner | {"filter": EVEN})["points"])
    assert set(ids(post("query", body)["points"])) == {*nearest, 0, 2, 6}


def test_an_empty_prefetch_finds_nothing(post):
    nothing = near("dot", filter={"must": [{"has_id": [POINTS]}]})
    for query in (1, {"context": []}, {"formula": 1}, {"order_by": "rank"}, {"sample": "random"}):
        assert post("query", {"prefetch": nothing, "query": query, "using": "dot"})["points"] == []


def test_points_in_order_and_at_random(post):
    assert ids(post("query", {"filter": EVEN, "offset": 1, "limit": 3})["points"]) == [2, 4, 6]
    order = {"order_by": {"key": "rank", "direction": "desc"}}
    found = post("query", {"query": order, "limit": 2})["points"]
    assert [one["order_value"] for one in found] == [POINTS - 1, POINTS - 2]
    sample = {"query": {"sample": "random"}, "filter": EVEN, "limit": POINTS}
    first, second = (ids(post("query", sample)["points"]) for _ in range(2))
    assert first != second
    assert sorted(first) == list(range(0, POINTS, 2))


@pytest.mark.parametrize(
    "formula",
    [
        {"sum": ["$score", {"mult": [0.5, "$score[1]"]}, EVEN, {"neg": "price"}]},
        {"mult": [{"key": "rank", "range": {"gt": 99}}, {"ln": {"sum": ["rank", -99]}}]},
        {"div": {"left": {"sqrt": "rank"}, "right": "price", "by_zero_default": 77}},
        {"pow": {"base": {"abs": "$score"}, "exponent": {"log10": {"exp": 2}}}},
        {"exp_decay": {"x": {"geo_distance": {"origin": BERLIN, "to": "place"}}, "scale": 1e5}},
        {"gauss_decay": {"x": "rank", "target": 100, "scale": 50, "midpoint": 0.2}},
        {
            "lin_decay": {
                "x": {"datetime_key": "day"},
                "target": {"datetime": "2024-03-09"},
                "scale": 864_000,
            }
        },
    ],
    ids=lambda formula: next(iter(formula)),
)
def test_formula(compare, formula):
    query = {"formula": formula, "defaults": {"price": 0, "$score[1]": -1}}
    compare(prefetch=[near("dot", limit=20), near("euclid")], query=query, limit=30)


@pytest.mark.parametrize(
    ("key", "limit", "size"), [("shelf", 12, 9), ("tags", 4, 2), ("rank", 9, 2)]
)
@pytest.mark.parametrize("query", [{}, {"filter": EVEN}], ids=["all", "filtered"])
def test_groups(post, local, key, limit, size, query):
    options = {"group_by": key, "limit": limit, "group_size": size, **near("euclid")}
    found = post("query/groups", options | query)["groups"]
    options |= {"limit": POINTS, "query_filter": models.Filter(**query.get("filter", {}))}
    expected = local.query_points_groups(NAME, **options).groups
    best = [group["hits"][0]["score"] for group in found]
    assert best == pytest.approx([group.hits[0].score for group in expected[:limit]])
    for group in found:
        assert_same(group["hits"], next(one.hits for one in expected if one.id == group["id"]))


def test_groups_of_a_fusion_look_up_their_points(post):
    body = {"prefetch": [near("dot", limit=1), near("sparse", limit=1)], "query": {"fusion": "rrf"}}
    lookup = {"collection": NAME, "with_payload": ["rank"]}
    found = post("query/groups", body | {"group_by": "tags", "limit": 99, "with_lookup": lookup})
    assert len(found["groups"]) == 5 + 7
    for group in found["groups"]:
        assert len(group["hits"]) == 3
        number = group["id"] if isinstance(group["id"], int) else None
        expected = None if number is None else {"id": number, "payload": {"rank": 7 * number}}
        assert group.get("lookup") == expected


def test_lookup_from_another_collection(client, post, name):
    client.create_collection(name, models.VectorParams(size=DIM, distance="Dot"))
    client.upsert(name, [models.PointStruct(id=7, vector=vector("euclid", 7))])
    body = {"query": 7, "using": "euclid", "lookup_from": {"collection": name, "vector": ""}}
    assert post("query", body)["points"][0] == {"id": 7, "version": 0, "score": 0}
    assert "kind or its size" in post("query", body | {"using": "sparse"}, 400)


def test_a_batch_and_concurrent_searches_give_what_each_gives_alone(post):
    options = [{}, {"filter": EVEN}, {"with_payload": ["rank"], "with_vector": True}, {"query": 3}]
    searches = [
        near(using, seed) | more
        for seed, more in enumerate(options * 2)
        for using in ("cosine", "euclid", "multi-cosine", "sparse")
    ]
    alone = [post("query", search) for search in searches]
    with ThreadPoolExecutor(8) as pool:
        concurrent = list(pool.map(lambda search: post("query", search), searches))
    for together in (post("query/batch", {"searches": searches}), concurrent):
        for ours, theirs in zip(together, alone, strict=True):
            scores = [one | {"score": pytest.approx(one["score"])} for one in theirs["points"]]
            assert ours["points"] == scores


def test_the_older_routes_are_queries(post):
    pairs = [{"positive": 1, "negative": 2}]
    examples = {"positive": [1], "negative": [2], "strategy": "best_score"}
    for route, older, using, query in [
        ("search", {"vector": {"name": "dot", "vector": [1] * DIM}}, "dot", [1] * DIM),
        (
            "search",
            {"vector": {"name": "idf", "vector": vector("idf", 0)}},
            "idf",
            vector("idf", 0),
        ),
        ("recommend", examples | {"using": "dot"}, "dot", {"recommend": examples}),
        ("discover", {"context": pairs, "using": "dot"}, "dot", {"context": pairs}),
    ]:
        common = {"limit": 4, "filter": EVEN, "with_payload": True}
        newer = {"query": query, "using": using} | common
        expected = post("query", newer)["points"]
        assert post(route, older | common) == expected
        assert post(f"{route}/batch", {"searches": [older | common] * 2}) == [expected] * 2
        if route != "discover":
            groups = {"group_by": "tags", "group_size": 2}
            expected = post("query/groups", newer | groups)
            assert post(f"{route}/groups", older | common | groups) == expected


@pytest.mark.parametrize("using", ["euclid", "multi-euclid", "sparse"])
def test_distance_matrices(post, local, using):
    few = {"must": [{"key": "rank", "range": {"lt": 30}}], "should": [{"has_vector": using}]}
    options = {"sample": 999_999_999, "limit": 2, "using": using}
    expected = local.search_matrix_offsets(NAME, models.Filter(**few), **options).model_dump()
    found = post("search/matrix/offsets", options | {"filter": few})
    assert found == expected | {"scores": pytest.approx(expected["scores"], rel=1e-4)}
    entries = zip(found["offsets_row"], found["offsets_col"], found["scores"], strict=True)
    pairs = [{"a": found["ids"][a], "b": found["ids"][b], "score": s} for a, b, s in entries]
    assert post("search/matrix/pairs", options | {"filter": few})["pairs"] == pairs


def nested(levels):
    return near("dot") | ({"prefetch": nested(levels - 1)} if levels > 1 else {})


def formula(expression):
    return {"prefetch": near("dot"), "query": {"formula": expression}}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"query": [1, 2], "using": "dot"}, "expected dim: 6, got 2"),
        ({"query": [1] * DIM, "using": "other"}, "other"),
        ({"query": {"text": "a cat", "model": "any"}, "using": "dot"}, "inference"),
        ({"query": {"closest": 1}, "using": "dot"}, '"closest"'),
        ({"query": {"nearest": None}, "using": "dot"}, "that is not null"),
        (near("dot", shard_key="a"), '"shard_key"'),
        (near("idf", params={"idf": {"corpus": EVEN}}), "params.idf"),
        (near("dot", limit=0), "limit must be"),
        ({"query": {"fusion": "rrf"}}, "there are none"),
        ({"prefetch": near("dot")}, "must have a query"),
        ({"prefetch": near("dot"), "query": {"rrf": {"weights": [1, 2]}}}, "2 weights"),
        ({"query": {"recommend": {"negative": [1]}}, "using": "dot"}, "positive example"),
        ({"query": {"recommend": {"positive": [1] * 1025}}, "using": "dot"}, "1024 examples"),
        (nested(9), "8 levels"),
        (near("dot", prefetch=[near("dot")] * 64), "63 prefetches"),
        (formula({"sum": [1] * 1024}), "1024 expressions"),
        (formula({"ln": 0}), "ln produced a non-finite number"),
        (formula("tags"), "tags must be one number"),
        (formula("$scores"), "$score[N]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_query_is_refused(post, body, message):
    assert message in post("query", body, 400)


def test_a_missing_point_is_not_found(post):
    assert f"id {POINTS}" in post("query", {"query": POINTS, "using": "dot"}, 404)


def test_a_large_batch_is_refused(post):
    assert "limit is 16384" in post("query/batch", {"searches": [{}] * 16_385}, 400)
    many = {"query": {"fusion": "rrf"}, "prefetch": [{"limit": POINTS}] * 63}
    assert "split the request" in post("query/batch", {"searches": [many] * 1200}, 400)


def test_a_huge_response_is_refused(server, name):
    rest = Rest(server, name).create()
    rest.upsert({"id": 1, "vector": [1, 0], "payload": {"text": "a" * 1_000_000}})
    batch = {"searches": [{"with_payload": True}] * 16_384}
    assert "512 MiB" in rest.error("POST", "/points/query/batch", batch)


def test_a_misspelt_name_of_a_vector_is_refused(server, name):
    body = {"vector": {"using": "image", "vector": [1, 0]}, "limit": 1}
    assert '"using"' in Rest(server, name).create().error("POST", "/points/search", body)


def test_a_default_of_a_formula_stands_in_for_null_under_an_index(server, name):
    rest = Rest(server, name).create()
    rest.upsert({"id": 1, "vector": [1, 0], "payload": {"boost": None}})
    boost = {"formula": "boost", "defaults": {"boost": 3}}
    body = {"query": boost, "prefetch": {"query": [1, 0]}}
    assert "boost" in rest.error("POST", "/points/query", body)
    index = {"field_name": "boost", "field_schema": "float"}
    server.http.put(f"/collections/{name}/index", json=index).raise_for_status()
    assert rest.nearest(boost, prefetch={"query": [1, 0]}) == [(1, 3)]


def test_a_second_filter_is_not_ignored(server, name):
    rest = Rest(server, name).create()
    body = '{"query": [1, 0], "filter": {}, "filter": {"must": [{"has_id": [1]}]}}'
    assert '"filter" twice' in rest.error("POST", "/points/query", content=body)

"""Each kind of vector and search, with the scores that Milvus gives."""

import math

import numpy as np
import pytest
from pymilvus import AnnSearchRequest, DataType, Function, FunctionType, RRFRanker, WeightedRanker

from milvus.helpers import create, ids, refused, scores, vector
from nearfield.milvus._search import Search

SPARSE = DataType.SPARSE_FLOAT_VECTOR, {}


def bfloat16(values):
    return (np.float32(values).view(np.uint32) >> 16).astype(np.uint16).tobytes()


@pytest.fixture(scope="module")
def line(client):
    """Rows 0 to 59. Each three are at one point of a line: 0, 1, 2 and so on."""
    fields = {"v": vector(), "w": SPARSE, "g": (DataType.INT64, {})}
    create(client, "line", fields, {"v": "L2", "w": "IP"})
    rows = [{"id": i, "v": [i // 3, 0], "w": {0: i + 1.0}, "g": i // 10} for i in range(60)]
    client.insert("line", rows)
    return "line"


@pytest.mark.parametrize(
    ("field", "metric", "rows", "expected"),
    [
        (vector(), "L2", [[1, 2], [4, 6]], [0, 25]),
        (vector(), "IP", [[3, 4], [1, 1]], [25, 7]),
        (vector(), "COSINE", [[3, 4], [4, 0]], [1, 0.6]),
        (vector(2, DataType.FLOAT16_VECTOR), "IP", list(np.float16([[3, 4], [1, 0.5]])), [25, 5]),
        (
            vector(2, DataType.BFLOAT16_VECTOR),
            "L2",
            [bfloat16([1, 2]), bfloat16([1, 0.5])],
            [0, 2.25],
        ),
        (vector(2, DataType.INT8_VECTOR), "COSINE", list(np.int8([[3, 4], [-4, 0]])), [1, -0.6]),
        (vector(16, DataType.BINARY_VECTOR), "HAMMING", [b"\x0f\x01", b"\x00\x81"], [0, 5]),
        (SPARSE, "IP", [{1: 2.0, 2**32 - 2: 1.0}, {1: 0.5, 7: 9.0}], [5, 1]),
    ],
)
def test_vectors_are_scored_and_come_back_unchanged(client, name, field, metric, rows, expected):
    create(client, name, {"v": field}, {"v": metric})
    client.insert(name, [{"id": key, "v": row} for key, row in enumerate(rows)])
    (hits,) = client.search(name, rows[:1], anns_field="v", output_fields=["v"])
    assert scores(hits) == pytest.approx(expected, abs=1e-6)
    sent = [row.tobytes() if isinstance(row, np.ndarray) else row for row in rows]
    assert [hit["v"] for hit in hits] == sent


def test_bm25_has_the_scores_of_milvus_lite(client, lite, name):
    text = DataType.VARCHAR, {"max_length": 99, "enable_analyzer": True}
    bm25 = Function("bm25", FunctionType.BM25, ["t"], ["w"])
    options = {"index_type": "SPARSE_INVERTED_INDEX", "metric_type": "BM25"}
    texts = ["the red fox", "red red wine and bread", "a grey wolf", "Foxes"]
    results = []
    for one in (client, lite):
        create(
            one,
            name,
            {"t": text, "w": SPARSE},
            {"w": options | {"params": {"bm25_k1": 1.5, "bm25_b": 0.75}}},
            functions=[bm25],
        )
        one.insert(name, [{"id": key, "t": text} for key, text in enumerate(texts)])
        results += one.search(name, ["Red fox"], anns_field="w", output_fields=["t"])
    ours, theirs = results
    assert [hit["t"] for hit in ours] == texts[:2]
    assert scores(ours) == pytest.approx(np.abs(scores(theirs)), rel=1e-5)


@pytest.mark.parametrize(
    ("field", "query", "bounds", "expected"),
    [
        ("v", [0, 0], {"radius": 1}, [0, 1, 2]),
        ("v", [0, 0], {"range_filter": 100, "radius": 144}, [30, 31, 32, 33]),
        ("w", {0: 1.0}, {"range_filter": 10, "radius": 7}, [9, 8, 7]),
    ],
)
def test_a_range_includes_its_best_end_only(client, line, field, query, bounds, expected):
    options = {"anns_field": field, "search_params": {"params": bounds}, "limit": 4}
    assert ids(client.search(line, [query], **options)[0]) == expected


def test_a_deep_range_reads_the_fields_of_its_page_only(client, line, monkeypatch):
    find, read = Search._find, []

    def counting(*arguments, **options):
        batch = find(*arguments, **options)
        read.extend(hit.id for hit in batch[0] if hit.metadata)
        return batch

    monkeypatch.setattr(Search, "_find", counting)
    options = {"search_params": {"params": {"range_filter": 100}}, "output_fields": ["g", "v"]}
    (hits,) = client.search(line, [[0, 0]], anns_field="v", limit=2, **options)
    assert [(hit["id"], hit["g"], hit["v"]) for hit in hits] == [(30, 3, [10, 0]), (31, 3, [10, 0])]
    assert read == ["0", "1", "30", "31"]


def test_groups(client, line):
    options = {"group_by_field": "g", "group_size": 2, "limit": 2, "offset": 1}
    (hits,) = client.search(line, [{0: 1.0}], anns_field="w", output_fields=["g"], **options)
    assert [(hit["g"], hit["id"]) for hit in hits] == [(4, 49), (4, 48), (3, 39), (3, 38)]


def drained(iterator):
    return [key for page in iter(lambda: ids(iterator.next()), []) for key in page]


def test_iterators_neither_repeat_nor_skip(client, line):
    assert drained(client.query_iterator(line, 7, filter="g != 1")) == [*range(10), *range(20, 60)]
    assert drained(client.search_iterator(line, [[0, 0]], 2, "g < 2", anns_field="v")) == [
        *range(20)
    ]


def test_rankers(client, line):
    parts = [
        AnnSearchRequest([[0, 0]], "v", {}, 2, "id in [3, 6, 9]"),
        AnnSearchRequest([{0: 1.0}], "w", {}, 2, "id in [1, 6]"),
    ]

    def fused(ranker):
        (hits,) = client.hybrid_search(line, parts, ranker, 3)
        return ids(hits), pytest.approx(scores(hits))

    def near(distance):
        return 1 - 2 * math.atan(distance) / math.pi

    def high(product):
        return 0.5 + math.atan(product) / math.pi

    by_rank = [6, 3, 1], [1 / 3 + 1 / 2, 1 / 2, 1 / 3]
    assert fused(RRFRanker(1)) == by_rank
    options = {"reranker": "rrf", "k": 1}
    assert fused(Function("rrf", FunctionType.RERANK, [], params=options)) == by_rank
    weighted = [0.8 * near(1), 0.8 * near(4) + 0.2 * high(7), 0.2 * high(2)]
    assert fused(WeightedRanker(0.8, 0.2)) == ([3, 6, 1], weighted)
    assert fused(WeightedRanker(1, 1, norm_score=False)) == ([6, 1, 3], [near(4) + 7, 2, near(1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": [[1, 2, 3]]}, "dimension mismatch"),
        ({"data": ["words"]}, "takes no queries of the type VarChar"),
        ({"anns_field": None}, "anns_field must name one of"),
        ({"limit": 16385}, "from 1 to 16,384"),
        ({"search_params": {"metric_type": "IP"}}, "metric type not match"),
        ({"search_params": {"radius": 1, "range_filter": 2}}, "less than radius"),
        ({"output_fields": ["absent"]}, "field absent not exist"),
        ({"filter": "absent > 1"}, "field absent not exist"),
        ({"data": [[0, 0]] * 999, "limit": 16384}, "ask for fewer"),
    ],
)
def test_a_bad_search_is_refused(client, line, options, message):
    with refused(message, 1100):
        client.search(line, **{"data": [[0, 0]], "anns_field": "v"} | options)

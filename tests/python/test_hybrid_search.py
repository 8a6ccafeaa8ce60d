"""Queries of any field, fusions, `among`, pages, groups and diversity, against naive models."""

import datetime
import pickle
import statistics
from dataclasses import replace

import numpy as np
import pytest

import nearfield as nf
from support import normal, refused

RECORDS = 260  # More than two fused queries of the default depth can find.
WORDS = ["oak", "elm", "ash", "fir", "yew", "pine", "beech", "larch"]
FIELDS = ["", "place", "terms", "tokens", "text"]
FILTERS = [None, {"year": {"$gte": 3}}, {"year": 2}, {"shelf": {"$ne": 1}}, {"year": 99}]


def passes(metadata, where):
    def holds(value, condition):
        if not isinstance(condition, dict):
            return value == condition
        return value >= condition["$gte"] if "$gte" in condition else value != condition["$ne"]

    return all(holds(metadata.get(key), condition) for key, condition in (where or {}).items())


def random_value(random, field):
    """Small integers, so that scores are exact and ties are common."""
    if field == "text":
        return " ".join(random.choice(WORDS, random.integers(1, 5)))
    if field == "terms":
        return {int(i): float(random.integers(1, 9)) for i in random.choice(12, 3, replace=False)}
    shape = (random.integers(1, 4), 4) if field == "tokens" else 4
    return random.integers(-6, 7, shape).astype(np.float32)


def query_of(field, value, **options):
    if field == "text":
        return nf.Query(text=value, field=field, **options)
    return nf.Query(value, field=field, **options)


def random_query(random, depth=2):
    """A query in which every part has a k."""
    options = {"k": int(random.choice([3, 20, 150])), "where": FILTERS[random.integers(8) % 4]}
    if depth > 0 and random.random() < 0.5:
        parts = [random_query(random, depth - 1) for _ in range(random.integers(1, 4))]
        weights = random.integers(0, 4, len(parts)).tolist() if random.random() < 0.5 else None
        method = str(random.choice(["rrf", "dbsf"]))
        return nf.Fusion(parts, method, weights, int(random.choice([0, 60])), **options)
    if depth > 0 and random.random() < 0.4:
        options["among"] = [random_query(random, depth - 1) for _ in range(random.integers(1, 3))]
    field = str(random.choice(FIELDS))
    return query_of(field, random_value(random, field), **options)


class Library:
    """A collection with every kind of field, and a model of its searches."""

    def __init__(self, device):
        random = np.random.default_rng(5)
        fields = {
            "place": nf.Dense(4, metric="euclidean"),
            "terms": nf.Sparse(),
            "tokens": nf.Multi(4, metric="dot"),
        }
        self.collection = nf.Collection(metric="dot", text="body", fields=fields, device=device)
        self.values, self.metadata = {}, {}
        for first in range(0, RECORDS + 20, 20):
            ids = [str(number) for number in range(first, first + 20)]
            present = [field for field in FIELDS[:4] if random.random() < 0.85]
            for name in ids:
                self.values[name] = {field: random_value(random, field) for field in present}
                self.metadata[name] = {
                    "body": random_value(random, "text"),
                    "year": int(random.integers(6)),
                    "shelf": min(int(random.geometric(0.8)), 5),  # The first crowds the others.
                    "author": f"a{random.integers(90)}",
                    "tags": random.choice(WORDS, random.integers(3)).tolist(),
                }
                if random.random() < 0.1:
                    del self.metadata[name]["author"]
            vectors = {field: [self.values[name][field] for name in ids] for field in present}
            self.collection.add(ids, vectors, [self.metadata[name] for name in ids])
        for name in random.choice(list(self.values), 20, replace=False):
            self.collection.delete(name)
            del self.values[name], self.metadata[name]

    def scores(self, query):
        if query.text is not None:  # BM25 has tests of its own.
            return {h.id: h.score for h in self.collection.search(text=query.text, k=RECORDS)}
        given, scores = query.vectors, {}
        for name, values in self.values.items():
            if (value := values.get(query.field)) is None:
                continue
            if query.field == "":
                scores[name] = float(given @ value)
            elif query.field == "place":
                scores[name] = float(np.sqrt(np.sum((given - value) ** 2)))
            elif query.field == "tokens":
                scores[name] = float((given @ value.T).max(axis=1).sum())
            elif shared := given.keys() & value.keys():
                scores[name] = sum(given[index] * value[index] for index in shared)
        return scores

    def fused_scores(self, fusion, allowed):
        totals = {}
        for number, part in enumerate(fusion.queries):
            found = self.ranked(part, allowed, depth=100)
            merits = [score * sign_of(part) for _, score in found]
            spread = statistics.stdev(merits) if len(merits) > 1 else 0
            lowest = statistics.fmean(merits or [0]) - 3 * spread
            for rank, ((name, _), merit) in enumerate(zip(found, merits, strict=True), start=1):
                if fusion.method == "rrf":
                    term = 1 / (fusion.constant + rank)
                else:
                    term = (merit - lowest) / (6 * spread) if spread else 0.5
                weight = fusion.weights[number] if fusion.weights else 1
                totals[name] = totals.get(name, 0) + weight * term
        return {name: float(np.float32(total)) for name, total in totals.items()}

    def ranked(self, query, allowed=None, depth=None):
        """(id, score) pairs, best first."""
        allowed = self.metadata if allowed is None else allowed
        allowed = {name for name in allowed if passes(self.metadata[name], query.where)}
        if isinstance(query, nf.Fusion):
            scores = self.fused_scores(query, allowed)
        else:
            if query.among is not None:
                allowed = {n for one in query.among for n, _ in self.ranked(one, allowed, 100)}
            scores = {name: score for name, score in self.scores(query).items() if name in allowed}
        order = sorted(scores.items(), key=lambda one: (-sign_of(query) * one[1], int(one[0])))
        return order[: query.k or depth]

    def passing(self, where, exclude=()):
        return {n for n, meta in self.metadata.items() if passes(meta, where)} - set(exclude)

    def grouped(self, ranked, key, size):
        """[(value, [(id, score), ...]), ...], best first."""
        groups = {}
        for name, score in ranked:
            value = self.metadata[name].get(key, [])
            for one in sorted(set(value)) if isinstance(value, list) else [value]:
                groups.setdefault(one, []).append((name, score))
        return [(value, members[:size]) for value, members in groups.items()]


def sign_of(query):
    return -1 if getattr(query, "field", None) == "place" else 1


def ids_of(hits):
    return [hit.id for hit in hits]


def pairs_of(hits):
    return [(hit.id, hit.score) for hit in hits]


def assert_found(hits, expected):
    assert ids_of(hits) == [name for name, _ in expected]
    assert [hit.score for hit in hits] == pytest.approx([score for _, score in expected], rel=1e-6)


@pytest.fixture(scope="module")
def library(device):
    return Library(device)


@pytest.mark.parametrize("seed", range(60))
def test_any_query_ranks_as_the_model_does(library, seed):
    random = np.random.default_rng(seed)
    query, where = random_query(random), FILTERS[seed % len(FILTERS)]
    exclude = [str(number) for number in random.integers(RECORDS, size=seed % 3 * 30)]
    k, offset = int(random.choice([1, 10, 500])), int(random.choice([0, 0, 2, 15]))
    expected = library.ranked(query, library.passing(where, exclude))
    hits = library.collection.search(query, k, where=where, exclude=exclude, offset=offset)
    assert_found(hits, expected[offset : offset + k])
    assert hits.plan.exact


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("options", [{}, {"offset": 3}, {"group_by": "shelf", "group_size": 2}])
def test_a_batch_gives_what_its_queries_give_alone(library, field, options):
    random = np.random.default_rng(1)
    values = [random_value(random, field) for _ in range(12)]
    vectors = [random_value(random, "") for _ in values]
    filters = [FILTERS[number % len(FILTERS)] for number in range(12)]
    excluded = [[str(name) for name in random.integers(RECORDS, size=40)] for _ in values]

    def queries(value, vector, own):
        one = query_of(field, value)
        other = nf.Query(vector, where=own)
        return one, nf.Fusion([one, other]), replace(one, among=other)

    batches = queries(values, vectors, filters[::-1])
    for form, batch in enumerate(batches):
        found = library.collection.search(batch, 4, where=filters, exclude=excluded, **options)
        for i, hits in enumerate(found):
            alone = queries(values[i], vectors[i], filters[::-1][i])[form]
            assert hits == library.collection.search(
                alone, 4, where=filters[i], exclude=excluded[i], **options
            )


def test_a_vector_with_text_is_a_fusion_of_their_best_hundred(library):
    vector = np.float32([1, 2, -3, 4])
    fusion = nf.Fusion([query_of("", vector), query_of("text", "oak elm")], constant=10)
    for k in (5, 100):
        hits = library.collection.search(vector, k, text="oak elm")
        assert_found(hits, library.ranked(fusion)[:k])
    assert 'field "": scan' in hits.plan.reason
    assert 'field "text": ' in hits.plan.reason
    deeper = nf.Fusion([replace(part, k=200) for part in fusion.queries], constant=10)
    hits = library.collection.search(vector, 200, text="oak elm")
    assert_found(hits, library.ranked(deeper)[:200])


def test_among_limits_each_query_of_a_fusion(library):
    vector, source = np.float32([1, 2, -3, 4]), query_of("terms", {1: 1.0, 2: 3.0}, k=30)
    fusion = nf.Fusion([query_of("", vector), query_of("text", "fir", where={"year": 2})])
    candidates = {name for name, _ in library.ranked(source)}
    hits = library.collection.search(fusion, 50, among=source)
    assert_found(hits, library.ranked(fusion, candidates))


@pytest.mark.parametrize("field", FIELDS)
def test_a_threshold_cuts_a_search_or_one_of_its_queries(library, field):
    query = query_of(field, random_value(np.random.default_rng(2), field))
    ranked = library.ranked(query)
    threshold = ranked[12][1]
    kept = [one for one in ranked if sign_of(query) * (one[1] - threshold) >= 0]
    assert_found(library.collection.search(query, 500, threshold=threshold), kept)
    assert_found(library.collection.search(query, 500, threshold=threshold, offset=2), kept[2:])
    fusion = nf.Fusion([replace(query, threshold=threshold)])
    assert ids_of(library.collection.search(fusion, 500)) == [name for name, _ in kept]
    assert len(library.collection.search(fusion, 500, threshold=1 / 65.5)) == 5


@pytest.mark.parametrize("seed", range(45))
def test_groups_are_the_best_and_as_full_as_they_can_be(library, seed):
    random = np.random.default_rng(seed)
    field = FIELDS[seed % 5]
    query = query_of(field, random_value(random, field)) if seed < 30 else random_query(random)
    key, where = ["shelf", "author", "tags"][seed % 3], FILTERS[seed % 4]
    k, size, offset = (int(random.choice(one)) for one in ([2, 6, 90], [1, 3, 300], [0, 0, 3]))
    expected = library.grouped(library.ranked(query, library.passing(where)), key, size)
    expected = expected[offset : offset + k]
    hits = library.collection.search(
        query, k, where=where, group_by=key, group_size=size, offset=offset
    )
    assert_found(hits, [member for _, members in expected for member in members])
    assert [hit.group for hit in hits] == [value for value, members in expected for _ in members]


@pytest.mark.parametrize("options", [{}, {"text": "same"}, {"among": nf.Query(text="same")}])
def test_one_group_cannot_crowd_out_the_rest(device, options):
    owners = [["crowd"]] * 3000 + [["crowd", "far"], ["far"], [], ["farther"], ["far"]]
    collection = nf.Collection(metric="euclidean", text="body", device=device)
    metadata = [{"owner": owner, "body": "same"} for owner in owners]
    collection.add(range(len(owners)), np.arange(len(owners))[:, None], metadata)
    hits = collection.search([0], 5, group_by="owner", group_size=2, **options)
    assert ids_of(hits) == ["0", "1", "3000", "3001", "3003"]
    assert [hit.group for hit in hits] == ["crowd", "crowd", "far", "far", "farther"]


@pytest.mark.parametrize("filler", [0, 300])
def test_groups_compare_values_as_filters_do(device, filler):
    day = datetime.date(2024, 3, 1)
    values = [1, "2024-03-01", True, None, *[1] * filler, 1.0, "1", day, {"a": 1}, [True, True]]
    collection = nf.Collection(metric="euclidean", device=device)
    metadata = [{"$a": {"b": value}, "n": n} for n, value in enumerate(values)]
    collection.add(range(len(values)), np.arange(len(values))[:, None], metadata)
    deep = {"n": {"$gte": 0}}
    for _ in range(30):
        deep = {"$not": deep}
    for key in ("$a.b", r"\$a.b"):
        hits = collection.search([0], where=deep, group_by=key, group_size=1000)
        groups = [repr(hit.group) for hit in hits]
        assert groups == [
            *["1"] * (filler + 2),
            *["'2024-03-01'"] * 2,
            "True",
            "True",
            "None",
            "'1'",
        ]


@pytest.fixture(scope="module")
def rough(device):
    """A graph so poor that walks of different depths disagree."""
    random = np.random.default_rng(0)
    index = nf.Hnsw(m=4, ef_construction=8)
    collection = nf.Collection(index=index, text="body", device=device)
    metadata = [{"body": random_value(random, "text"), "part": n % 170} for n in range(500)]
    collection.add(range(500), normal(500, 32), metadata)
    return collection


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"text": " ".join(WORDS[:3])},
        {"among": nf.Query(text=" ".join(WORDS))},
        {"diversity": 0.5},
        {"diversity": 0.5, "text": "oak"},
        {"group_by": "part", "group_size": 3},
        {"group_by": "part", "group_size": 3, "text": "oak"},
    ],
    ids="+".join,
)
def test_pages_neither_repeat_nor_skip(rough, options):
    query, found = normal(32, seed=3), []
    for offset in range(0, 540, 30):
        found += rough.search(query, 30, offset=offset, ef=8, method="walk", **options)
    assert sorted(map(int, ids_of(found))) == list(range(500))
    if options.keys() == {"text"}:
        assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)


def test_the_plan_says_whether_any_part_was_approximate(rough):
    query = normal(32, seed=3)
    walked = rough.search(query, text="oak", method="walk").plan
    assert (walked.method, walked.exact) == ("walk", False)
    fusion = nf.Fusion([nf.Query(query, exact=True), nf.Query(text="oak")])
    assert rough.search(fusion, method="walk").plan.exact
    again = rough.search(query, among=nf.Query(text="oak", k=400), ef=1)
    assert again.plan.exact
    assert again == rough.search(query, where={"body": {"$words": "oak"}}, exact=True)


@pytest.mark.parametrize("originals", ["host", None])
def test_among_ranks_compressed_vectors_as_exactly_as_it_can(device, originals):
    storage = nf.Quantized("int8", originals=originals)
    collection = nf.Collection(storage=storage, text="body", device=device)
    collection.add(range(300), normal(300, 16), [{"body": "oak"}] * 300)
    hits = collection.search(normal(300, 16)[7], 3, among=nf.Query(text="oak", k=50))
    assert hits[0].id == "7"
    assert hits.plan.exact or originals is None


def naive_mmr(relevance, similarity, diversity):
    picks = [0]
    while len(picks) < len(relevance):
        values = (1 - diversity) * relevance - diversity * similarity[picks].max(axis=0)
        values[picks] = -np.inf
        picks.append(int(values.argmax()))
    return picks


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean", "hamming"])
@pytest.mark.parametrize("text", [None, "oak elm"])
@pytest.mark.parametrize("diversity", [0.3, 1])
def test_diversity_is_maximal_marginal_relevance(device, metric, text, diversity):
    random = np.random.default_rng(0)
    rows = normal(301, 19).astype(np.float64)
    if metric == "hamming":
        rows = random.integers(256, size=(301, 9), dtype=np.uint8)
    collection = nf.Collection(metric=metric, text="body", device=device)
    collection.add(
        range(300), rows[:300], [{"body": random_value(random, "text")} for _ in rows[1:]]
    )
    pool = collection.search(rows[300], 100, text=text)
    vectors = rows[list(map(int, ids_of(pool)))]
    if metric == "hamming":
        similarity = -np.unpackbits(vectors[:, None] ^ vectors, axis=2).sum(axis=2, dtype=float)
    elif metric == "euclidean":
        similarity = -np.linalg.norm(vectors[:, None] - vectors, axis=2)
    else:
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) if metric == "cosine" else 1
        similarity = vectors @ vectors.T
    relevance = np.array([hit.score for hit in pool])
    if text:
        ends = (relevance.min(), relevance.max()), (similarity[0].min(), similarity[0].max())
        relevance = np.interp(relevance, *ends)
    elif metric in ("euclidean", "hamming"):
        relevance = -relevance
    expected = [pool[pick] for pick in naive_mmr(relevance, similarity, diversity)]
    assert collection.search(rows[300], 20, text=text, diversity=diversity) == expected[:20]
    assert collection.search(rows[300], text=text, diversity=diversity, offset=7) == expected[7:17]
    assert collection.search(rows[300], text=text, diversity=0) == pool[:10]


def test_diversity_takes_its_candidates_from_a_query_and_needs_no_vector_of_them(device):
    collection = nf.Collection(text="body", device=device)
    collection.add(["a", "twin", "aside"], [[1, 0], [1, 0.01], [1, -1]], [{"body": "oak"}] * 3)
    assert ids_of(collection.search([1, 0], 2, diversity=0.7)) == ["a", "aside"]
    assert ids_of(collection.search(nf.Query([1, 0], k=2), 2, diversity=0.7)) == ["a", "twin"]
    collection.add("bare", None, {"body": "oak"})
    assert ids_of(collection.search(text="oak", diversity=0.7)) == ["a", "aside", "bare", "twin"]


def test_tables_and_snapshots_have_the_same_results(library):
    collection, vectors, texts = library.collection, [[1, 2, 3, 4], [4, 0, -1, 1]], ["oak", "fir"]
    snapshot = collection.snapshot()
    for options in ({"offset": 2}, {"diversity": 0.4}, {"group_by": "author", "group_size": 2}):
        batch = collection.search(vectors, 3, text=texts, with_vectors=True, **options)
        hits = [hit for found in batch for hit in found]
        table = collection.search(
            vectors, 3, text=texts, keys=["year"], with_vectors=True, output="arrow", **options
        )
        columns = table.to_pydict()
        assert list(zip(columns["id"], columns["score"], strict=True)) == pairs_of(hits)
        assert columns["rank"] == [rank for found in batch for rank in range(len(found))]
        assert columns["year"] == [hit.metadata["year"] for hit in hits]
        assert columns.get("group", [None] * len(hits)) == [hit.group for hit in hits]
        assert columns["vector"] == [h.vector if h.vector is None else [*h.vector] for h in hits]
        of_snapshot = snapshot.search(vectors, 3, text=texts, output="arrow", **options)
        assert of_snapshot.equals(table.drop_columns(["year", "vector"]))
        if "group_by" not in options:
            found = snapshot.search(vectors, 3, text=texts, **options)
            assert snapshot.ids(found.rows) == [ids_of(hits) for hits in batch]

    found = snapshot.search(query_of("place", vectors[0], k=1), 2)
    assert (found.rows[1], found.scores[1], found.counts) == (-1, np.inf, 1)
    with refused("gives no vectors, keys or groups"):
        snapshot.search(vectors, group_by="author")


def test_a_hit_has_the_vector_that_was_searched_and_all_the_others(library):
    collection = library.collection
    for hit in collection.search([1, 2, 3, 4], 40, field="place", with_vectors=True):
        assert hit.vector.tolist() == library.values[hit.id]["place"].tolist()
        assert hit.vectors.keys() == library.values[hit.id].keys()
    hits = collection.search(text="oak", k=RECORDS, with_vectors=True)
    assert [hit.vector is None for hit in hits] == ["" not in library.values[h.id] for h in hits]
    table = collection.search(text="oak", k=RECORDS, with_vectors=True, output="arrow")
    assert table["vector"].is_null().to_pylist() == [hit.vector is None for hit in hits]
    hit = collection.search(text="oak", group_by="year", with_vectors=True)[0]
    copy = pickle.loads(pickle.dumps(hit))
    assert (copy.group, copy.vectors.keys()) == (hit.metadata["year"], hit.vectors.keys())


def test_a_table_has_null_vectors_if_no_dense_field_is_meant(device):
    collection = nf.Collection(text="body", device=device)
    collection.add(["a", "b"], None, [{"body": "oak"}] * 2)
    table = collection.search(text="oak", with_vectors=True, output="arrow")
    assert table["vector"].to_pylist() == [None, None]
    assert [hit.vector for hit in collection.search(text="oak", with_vectors=True)] == [None, None]


def test_a_query_needs_no_field_if_only_one_suits_it(device):
    fields = {"image": nf.Dense(), "terms": nf.Sparse(), "title": nf.Text("title")}
    collection = nf.Collection(fields=fields, device=device)
    assert collection.search([1, 0], text="oak", group_by="title") == []
    collection.add("a", {"image": [[1, 0]], "terms": [{3: 1}]}, {"title": "oak"})
    for query in (nf.Query([1, 0]), nf.Query({3: 2}), nf.Query(text="oak")):
        assert ids_of(collection.search(query)) == ["a"]
    collection.add_field("note", nf.Text("note"))
    with refused('several fields of text: .*"note".*choose one with field'):
        collection.search(text="oak")
    assert collection.search([1, 0], text="oak", field="title")[0].score == pytest.approx(2 / 11)
    with refused("no field of text"):
        nf.Collection(device=device).search(text="oak")


def test_a_bad_query_is_named_by_its_place_in_the_batch(library):
    filters = [{"year": 1}, {"year": 2}, {"year": 2}]
    with refused("query 2", row=2):
        library.collection.search([{1: 1}, {1: 1}, {1: np.inf}], where=filters)
    with refused("query 2", row=2):
        library.collection.search([[1] * 4, [1] * 4, [np.nan] * 4], text=["a"] * 3, where=filters)


ONE = nf.Query([1, 2, 3, 4])


def nested(depth, width=1):
    query = ONE
    for _ in range(depth - 1):
        query = nf.Fusion([query] * width)
    return query


def test_queries_may_nest_up_to_the_limits(library):
    expected = ids_of(library.collection.search(ONE))
    assert ids_of(library.collection.search(nested(8))) == expected
    assert ids_of(library.collection.search(nested(2, width=63))) == expected


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (None, {}, "needs vectors, text"),
        (nested(9), {}, "nested more than 8 deep"),
        (nested(5000), {}, "nested more than 8 deep"),
        (nested(2, width=64), {}, "more than 64 queries"),
        (nested(8, width=1000), {}, "more than 64 queries"),
        (nf.Fusion([]), {}, "at least one query"),
        (nf.Fusion([[1, 2, 3, 4]]), {}, "must be a Query or a Fusion"),
        (nf.Fusion([ONE], "sum"), {}, '"rrf" or "dbsf"'),
        (nf.Fusion([ONE], weights=[1, 2]), {}, "1 queries, but 2 weights"),
        (nf.Fusion([ONE], weights=[-1]), {}, "weight is -1"),
        (nf.Fusion([ONE], constant=np.nan), {}, "constant is nan"),
        (nf.Fusion([ONE, nf.Query(text=["a", "b"])]), {}, "batches of one size"),
        (replace(ONE, k=0), {}, "k is 0"),
        (replace(ONE, where={"a": {"$no": 1}}), {"where": {"b": 1}}, "unknown operator"),
        (ONE, {"field": "place"}, "field cannot go with a Query"),
        ([1, 2, 3, 4], {"field": "nowhere"}, "nowhere"),
        ([1, 2, 3, 4], {"field": "text"}, "text="),
        ("oak", {}, "text="),
        (["oak", "elm"], {}, "text="),
        ([ONE, ONE], {}, "to merge several, use a Fusion"),
        (None, {"text": 5}, "text is 5"),
        (None, {"text": "oak", "field": "place"}, "place"),
        (None, {"text": "oak", "field": ""}, "no model makes its vectors from text"),
        (None, {"text": "oak", "method": "walk"}, "needs a graph"),
        (None, {"text": "oak", "ef": 9, "recall": 0.9}, "recall and ef are both given"),
        ({1: 1}, {"recall": 2}, "recall is 2"),
        ([1, 2, 3, 4], {"text": "oak", "threshold": 0.5}, "come from ranks"),
        (ONE, {"among": ["1", "2"]}, "must be a Query or a Fusion"),
        (ONE, {"among": []}, "among is empty"),
        (ONE, {"offset": -1}, "offset"),
        (ONE, {"group_size": 2}, "group_size needs group_by"),
        (ONE, {"group_by": "$id"}, "no two records have the same id"),
        (ONE, {"diversity": 1.5}, "from 0 to 1"),
        (ONE, {"diversity": 0.5, "group_by": "year"}, "group_by and diversity"),
        (ONE, {"group_by": "a", "keys": ["group"], "output": "arrow"}, "column of that name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_searches_are_refused(library, query, options, message):
    with refused(message):
        library.collection.search(query, **options)

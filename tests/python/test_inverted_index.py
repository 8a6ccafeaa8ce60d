"""Text and Sparse fields rank exactly as a naive scorer does, whatever was written before."""

import math
import random
from collections import Counter

import numpy as np
import pytest

import nearfield as nf
from support import refused

WORDS = [a + b + c for a in "bcdfg" for b in "aeiou" for c in "klmnpr"]
FREQUENCIES = [1 / rank for rank in range(1, len(WORDS) + 1)]
INDICES = {word: number * 28_000_019 for number, word in enumerate(WORDS)}
FIELDS = {
    "text": nf.Text("body", language=None),
    "flat": nf.Text("body", language=None, k1=0.5, b=0),
    "dot": nf.Sparse(),
    "idf": nf.Sparse(idf=True),
}


def words(rng, most):
    return rng.choices(WORDS, FREQUENCIES, k=rng.randint(0, most))


def sparse(rng, most):
    """Its weights are exact in few bits, so that scores tie."""
    return {INDICES[word]: rng.choice([-3, -0.5, 0.25, 1, 1, 8]) for word in words(rng, most)}


def naive_scores(documents, query, field):
    """The score of each document that shares a term with the query."""
    documents = {key: terms for key, terms in documents.items() if terms}
    counts = Counter(term for terms in documents.values() for term in terms if term in query)
    idf = {term: math.log(1 + (len(documents) - n + 0.5) / (n + 0.5)) for term, n in counts.items()}
    average = sum(sum(terms.values()) for terms in documents.values()) / max(len(documents), 1)

    def weight(term, terms):
        if isinstance(field, nf.Sparse):
            return terms[term] * (idf[term] if field.idf else 1)
        norm = field.k1 * (1 - field.b + field.b * sum(terms.values()) / average)
        return idf[term] * terms[term] / (terms[term] + norm)

    return {
        key: math.fsum(query[term] * weight(term, terms) for term in shared)
        for key, terms in documents.items()
        if (shared := terms.keys() & query.keys())
    }


class Model:
    """A collection, and what it should hold: (metadata, sparse vector) by id, in order of row."""

    def __init__(self, path, seed, ids):
        self.collection = nf.Collection(path, fields=FIELDS, device="cpu")
        self.rng, self.records = random.Random(seed), {}
        self.ids = [str(number) for number in range(ids)]

    def some(self, ids, count):
        return self.rng.sample(list(ids), min(count, len(ids)))

    def upsert(self, count):
        ids, rng = self.some(self.ids, count), self.rng
        metadata = [{"n": rng.randrange(1000), "body": " ".join(words(rng, 12))} for _ in ids]
        for own in metadata[3::10]:
            del own["body"]
        vectors = [sparse(rng, 8) if rng.random() < 0.9 else None for _ in ids]
        self.collection.upsert(ids, {"dot": vectors, "idf": vectors}, metadata)
        for key, *record in zip(ids, metadata, vectors, strict=True):
            self.records.pop(key, None)
            self.records[key] = record

    def delete(self, count):
        ids = self.some(self.records, count)
        self.collection.delete(ids)
        for key in ids:
            del self.records[key]

    def update(self, count):
        ids, rng = self.some(self.records, count), self.rng
        changes = [
            rng.choice([{"body": " ".join(words(rng, 12))}, {"body": None}, {}]) for _ in ids
        ]
        self.collection.update(ids, changes)
        for key, change in zip(ids, changes, strict=True):
            self.records[key][0] |= change

    def documents(self, name):
        if isinstance(FIELDS[name], nf.Sparse):
            return {key: own for key, (_, own) in self.records.items() if own is not None}
        texts = {key: metadata.get("body") for key, (metadata, _) in self.records.items()}
        return {key: Counter(text.split()) for key, text in texts.items() if text is not None}

    def check(self, name, *readers):
        rng, field = self.rng, FIELDS[name]
        is_text = isinstance(field, nf.Text)
        query = Counter(words(rng, 7) or WORDS[:1]) if is_text else sparse(rng, 7) or {0: -1}
        target = {"text": " ".join(query.elements())} if is_text else {"queries": query}
        scores = naive_scores(self.documents(name), query, field)
        for below in (None, 500, 3):
            k, where = rng.choice([1, 3, 10, 200]), below and {"n": {"$lt": below}}
            passing = [key for key in scores if self.records[key][0]["n"] < (below or 1000)]
            best = sorted(passing, key=lambda key: -np.float32(scores[key]))[:k]
            for collection in (self.collection, *readers):
                hits = collection.search(**target, k=k, field=name, where=where)
                assert [hit.id for hit in hits] == best
                assert [hit.score for hit in hits] == pytest.approx([scores[key] for key in best])


@pytest.mark.parametrize("seed", range(3))
def test_hits_are_a_naive_scorers_through_writes_and_deletes(tmp_path, seed):
    model = Model(tmp_path / "c.nf", seed, ids=300)
    follower = nf.Collection(tmp_path / "c.nf", read_only=True, follow=True, device="cpu")
    for step in range(100):
        write = model.rng.choice([model.upsert, model.upsert, model.delete, model.update])
        write(model.rng.choice([1, 1, 2, 10, 100]))
        if step % 40 == 39:
            model.collection.compact()
        reopened = nf.Collection(tmp_path / "c.nf", read_only=True, device="cpu")
        model.check(model.rng.choice(list(FIELDS)), follower, reopened)


def test_pruning_loses_no_hit_among_many_records():
    model = Model(None, seed=0, ids=14_000)
    model.upsert(12_000)
    for write in (model.upsert, model.delete, model.update):
        write(2000)
        for name in FIELDS:
            model.check(name)


def test_scores_have_the_same_bits_however_the_records_were_written():
    rng = random.Random(0)
    metadata = [{"body": " ".join(words(rng, 30))} for _ in range(500)]
    ids = [str(number) for number in range(len(metadata))]
    at_once, singly = nf.Collection(text="body"), nf.Collection(text="body")
    at_once.add(ids, None, metadata)
    for key, own in zip(ids, metadata, strict=True):
        singly.add([key, "gone"], None, [{"body": "dak"}, {"body": "bak bal"}])
        singly.update([key], [own])
        singly.delete(["gone"])
    queries = [" ".join(words(rng, 20)) for _ in range(30)]
    batch = [[(hit.id, hit.score) for hit in hits] for hits in at_once.search(text=queries, k=50)]
    assert batch == [[(hit.id, hit.score) for hit in singly.search(text=q, k=50)] for q in queries]


def test_more_records_than_a_run_holds():
    count = 70_000
    collection = nf.Collection(text="body", device="cpu")
    texts = [{"body": f"common w{number % 35_000}x"} for number in range(count)]
    collection.add([str(number) for number in range(count)], None, texts)
    assert [hit.id for hit in collection.search(text="w34999x common", k=3)] == [
        "34999",
        "69999",
        "0",
    ]
    collection.delete([str(number) for number in range(40_000)])
    collection.compact()
    assert [hit.id for hit in collection.search(text="w34999x common", k=2)] == ["69999", "40000"]


def test_ranking_again_keeps_the_scores_and_drops_what_shares_no_term():
    model = Model(None, seed=1, ids=6000)
    model.upsert(6000)
    model.update(500)
    first = nf.Query({INDICES["bak"]: 1.0}, field="dot", k=300)
    candidates = {hit.id for hit in model.collection.search(first, k=300)}
    everything = model.collection.search(text="bal bam dak", field="text", k=6000)
    again = model.collection.search(text="bal bam dak", field="text", k=300, among=first)
    expected = [(hit.id, hit.score) for hit in everything if hit.id in candidates]
    assert 0 < len(expected) < 300
    assert [(hit.id, hit.score) for hit in again] == expected


def test_records_without_terms_change_no_score():
    collection = nf.Collection(fields={"text": nf.Text("body"), "s": nf.Sparse(idf=True)})
    collection.add(["a", "b"], {"s": [{1: 1}, {2: 1}]}, [{"body": "red fox"}, {"body": "dog"}])

    def hits():
        return collection.search(text="fox"), collection.search({1: 1}, field="s")

    before = hits()
    assert before[1][0].score == pytest.approx(math.log(2))
    collection.add(["c", "d"], {"s": [{}, {1: 0}]}, [{"body": ""}, {"body": "the, and"}])
    assert hits() == before
    collection.delete(["c"])
    assert hits() == before


def test_a_threshold_keeps_equal_scores():
    collection = nf.Collection(fields={"s": nf.Sparse()})
    collection.add(list("abc"), {"s": [{1: -1}, {1: 0.1}, {1: 2}]})
    hits = collection.search({1: 1}, field="s", threshold=float(np.float32(0.1)))
    assert [hit.id for hit in hits] == ["c", "b"]


def test_a_snapshot_keeps_its_statistics():
    model = Model(None, seed=2, ids=300)
    model.upsert(300)
    model.delete(20)
    snapshot = model.collection.snapshot()
    before = snapshot.search(text="bak dak")
    model.delete(100)
    model.update(100)
    model.check("text")
    after = snapshot.search(text="bak dak")
    assert before.scores.min() > 0
    assert np.array_equal(after.rows, before.rows)
    assert np.array_equal(after.scores, before.scores)


def test_sparse_vectors_come_back_sorted_and_without_zeros():
    collection = nf.Collection(fields={"s": nf.Sparse(), "t": nf.Sparse()})
    collection.add(["a", "b"], {"s": [{2**32 - 1: -2, 7: 0, 0: 1.5}, {}]})
    collection.update(["a"], vectors={"t": [{3: 4}]})
    a, b = collection.get(["a", "b"], with_vectors=True)
    assert list(a.vectors["s"].items()) == [(0, 1.5), (2**32 - 1, -2)]
    assert (a.vectors["t"], b.vectors) == ({3: 4}, {"s": {}})
    assert collection.search({7: 1}, field="s") == []


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ({5: float("nan")}, "weight nan at index 5"),
        ({5: float("inf")}, "weight inf at index 5"),
        ({5: -1e16}, "must be a number from -1e"),
        (dict.fromkeys(range(65_537), 1.0), "65537 values, which is past the limit of 65536"),
    ],
)
def test_a_bad_sparse_vector_is_refused_and_nothing_is_written(vector, message):
    collection = nf.Collection(fields={"s": nf.Sparse()})
    with refused(f"row 1 .*{message}", row=1):
        collection.add(["a", "b"], {"s": [{5: 1}, vector]})
    with refused(message, row=0):
        collection.search(vector, field="s")
    collection.add(["c"], {"s": [{5: 1}]})
    assert [hit.id for hit in collection.search({5: 1}, field="s")] == ["c"]

"""Random writes to every kind of field, checked against a dict."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nearfield as nf
from background import CHEAP_GRAPH

FIELDS = {
    "": nf.Dense(3, metric="dot"),
    "bits": nf.Dense(16, metric="hamming"),
    "graph": nf.Dense(3, metric="dot", storage="f16", index=CHEAP_GRAPH),
    "sparse": nf.Sparse(),
    "text": nf.Text("body", language=None),
    "tokens": nf.Multi(3, metric="dot"),
}
WORDS = ["ash", "birch", "cedar", "elm", "fir"]


def value_for(name, random):
    """Small whole numbers, so that every score is exact and ties are common."""
    if name == "bits":
        return random.integers(0, 256, 2, np.uint8)
    if name == "sparse":
        return {int(index): int(random.integers(1, 4)) for index in random.choice(6, 2, False)}
    return random.integers(1, 5, (random.integers(1, 4), 3) if name == "tokens" else 3)


def merit_of(name, query, value):
    """Higher is better. None if the value does not match at all."""
    if name == "bits":
        return -int(np.unpackbits(query ^ value).sum())
    if name == "sparse":
        return sum(weight * value.get(index, 0) for index, weight in query.items()) or None
    return (query @ value.T).max(axis=1).sum() if name == "tokens" else query @ value


def plain(vectors):
    return {name: one if name == "sparse" else one.tolist() for name, one in vectors.items()}


class Model:
    def __init__(self, collection, seed):
        self.collection, self.random = collection, np.random.default_rng(seed)
        self.names = set(FIELDS)
        self.records = {}  # By id, in the collection's order: its vectors, and its metadata.

    def some(self, choices, most):
        count = self.random.integers(min(most, len(choices)) + 1)
        return [str(one) for one in self.random.choice(sorted(choices), count, replace=False)]

    def metadata(self):
        words = self.random.choice(WORDS, self.random.integers(4))
        return {"n": int(self.random.integers(3)), "body": " ".join(words)}

    def vectors(self, count):
        return {
            name: [
                value_for(name, self.random) if self.random.random() < 0.8 else None
                for _ in range(count)
            ]
            for name in self.some(self.names - {"text"}, 5)
        }

    def put(self, name, vectors, metadata):
        self.records.pop(name, None)
        self.records[name] = {key: one for key, one in vectors.items() if one is not None}, metadata

    def upsert(self):
        ids = [str(number) for number in self.random.integers(150, size=self.random.integers(40))]
        vectors, metadata = self.vectors(len(ids)), [self.metadata() for _ in ids]
        self.collection.upsert(ids, vectors, metadata)
        for place, name in enumerate(ids):
            self.put(name, {key: each[place] for key, each in vectors.items()}, metadata[place])

    def update(self):
        ids = self.some(self.records, 20)
        vectors = self.vectors(len(ids)) if self.random.random() < 0.6 else {}
        metadata = [self.metadata() if self.random.random() < 0.5 else {} for _ in ids]
        self.collection.update(ids, metadata, vectors=vectors)
        for place, name in enumerate(ids):
            old_vectors, old_metadata = self.records[name]
            old_metadata.update(metadata[place])
            if vectors:
                new = {key: each[place] for key, each in vectors.items()}
                self.put(name, old_vectors | new, old_metadata)

    def delete(self):
        ids = self.some(self.records, 15)
        self.collection.delete(ids)
        self.records = {name: one for name, one in self.records.items() if name not in ids}

    def toggle_a_field(self):
        name = str(self.random.choice(sorted(FIELDS)))
        self.names ^= {name}
        if name in self.names:
            self.collection.add_field(name, FIELDS[name])
            return
        self.collection.drop_field(name)
        for vectors, _ in self.records.values():
            vectors.pop(name, None)

    def write(self):
        writes = [self.upsert, self.update, self.delete, self.toggle_a_field]
        writes[self.random.choice(4, p=[0.42, 0.35, 0.15, 0.08])]()

    def check(self, collection):
        found = [(one.id, plain(one.vectors), one.metadata) for one in collection.records()]
        assert found == [(name, plain(own), rest) for name, (own, rest) in self.records.items()]
        for where in ({}, {"n": int(self.random.integers(3))}):
            passing = {
                name: one for name, one in self.records.items() if where.items() <= one[1].items()
            }
            for name in sorted(self.names - {"text"}):
                self.check_search(collection, name, where, passing)
            if "text" in self.names:
                self.check_text(collection, where, passing)

    def check_search(self, collection, field, where, passing):
        query, excluded = value_for(field, self.random), self.some(passing, 3)
        merits = [
            (name, merit_of(field, query, vectors[field]))
            for name, (vectors, _) in passing.items()
            if field in vectors and name not in excluded
        ]
        best = sorted((one for one in merits if one[1] is not None), key=lambda one: -one[1])
        hits = collection.search(query, 7, field=field, where=where, exclude=excluded, exact=True)
        assert [(hit.id, hit.score) for hit in hits] == [(one, abs(own)) for one, own in best[:7]]

    def check_text(self, collection, where, passing):
        texts = {name: metadata["body"].split() for name, (_, metadata) in self.records.items()}
        texts = {name: words for name, words in texts.items() if words}
        word = str(self.random.choice(WORDS))
        holders = {name: words for name, words in texts.items() if word in words}
        idf = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
        mean = sum(map(len, texts.values())) / max(len(texts), 1)
        expected = {
            name: idf * (tf := words.count(word)) / (tf + 1.2 * (0.25 + 0.75 * len(words) / mean))
            for name, words in holders.items()
            if name in passing
        }
        hits = collection.search(text=word, k=999, field="text", where=where)
        assert {hit.id: hit.score for hit in hits} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_collection_its_follower_and_its_backup_agree_with_a_model(tmp_path, device, mmap):
    if not device.startswith(("cpu", "cuda", "hip")):
        pytest.skip("Vulkan has no Hamming metric")
    path, copy, options = tmp_path / "a.nf", tmp_path / "b.nf", {"device": device, "mmap": mmap}
    model = Model(nf.Collection(path, fields=FIELDS, **options), seed=int(mmap))
    follower = nf.Collection(path, read_only=True, follow=True, **options)
    for step in range(1, 91):
        model.write()
        model.check(follower if step % 2 else model.collection)
        if step % 21 == 0:
            model.collection.compact()
        if step % 13 == 0:
            model.collection.close()
            model.collection = nf.Collection(path, **options)
        if step % 17 == 0:
            model.collection.backup(copy)
            model.collection.clear()
            nf.Collection.restore(copy, path)
    assert nf.Collection.check(path) == len(model.records) > 50


@pytest.mark.parametrize("mmap", [False, True])
def test_a_compaction_takes_over_the_writes_that_come_meanwhile(tmp_path, mmap):
    path = tmp_path / "a.nf"
    model = Model(nf.Collection(path, fields=FIELDS, device="cpu", mmap=mmap), seed=2)
    for _ in range(4):
        for write in (model.upsert, model.upsert, model.delete):
            write()
        once = threading.Lock()

        def write_meanwhile(*_, once=once):
            if once.acquire(blocking=False):
                with ThreadPoolExecutor(1) as other_thread:
                    for write in (model.upsert, model.update, model.delete, model.update):
                        other_thread.submit(write).result()

        model.collection.settle()
        model.collection.compact(progress=write_meanwhile)
        assert once.locked()
        model.check(model.collection)
        model.check(nf.Collection(path, read_only=True, device="cpu"))


def test_many_updates_are_folded_in_the_background_while_writes_go_on(tmp_path):
    path = tmp_path / "a.nf"
    model = Model(nf.Collection(path, fields=FIELDS, device="cpu"), seed=3)
    for step in range(80):
        model.upsert() if step % 4 == 0 else model.update()
        padding = {"padding": str(step) * 200}
        model.collection.update(where={}, metadata=padding)
        for _, metadata in model.records.values():
            metadata.update(padding)
    model.collection.settle()
    model.check(model.collection)
    model.check(nf.Collection(path, read_only=True, device="cpu"))

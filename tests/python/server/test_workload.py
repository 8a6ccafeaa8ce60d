"""A random workload gives the same results as the local mode of Qdrant's client.

Each key has values of one type. test_filters.py has mixed types, and payload indexes, which the
local mode lacks.
"""

import copy
import random
from array import array
from uuid import UUID

import pytest

qdrant_client = pytest.importorskip("qdrant_client")
models = qdrant_client.models

IDS = [*range(40), *(str(UUID(int=number * 7**40)) for number in range(1, 21))]
WORDS = ["red", "green", "blue", "$gt", "a.b", "2024-03-01", "2024-03-01T00:00:00Z"]
PATHS = ["word", "tags", "count", "price", "day", "place", "inner.word", "items", "items[].count"]


class Workload(random.Random):
    """Makes the arguments of random calls."""

    def some(self, make, most=3, least=0):
        return [make() for _ in range(self.randint(least, most))]

    def word(self):
        return self.choice(WORDS)

    def day(self):
        return f"2024-03-0{self.randint(1, 4)}T0{self.randint(0, 3)}:00:00+0{self.randint(0, 2)}:00"

    def place(self):
        return {"lat": self.uniform(-60, 60), "lon": self.uniform(-170, 170)}

    def item(self):
        return {"word": self.word(), "count": self.randint(0, 4)}

    def payload(self):
        whole = self.item() | {
            "tags": self.some(self.word),
            "price": self.randint(0, 20) / 4,
            "day": self.day(),
            "place": self.place(),
            "inner": self.item(),
            "items": self.some(self.item),
        }
        return {key: value for key, value in whole.items() if self.random() < 0.8}

    def dense(self):
        return [self.gauss(0, 1) for _ in range(4)]

    def sparse(self):
        indices = sorted(self.sample(range(6), 2))
        return models.SparseVector(indices=indices, values=[self.uniform(1, 2) for _ in indices])

    def vectors(self):
        makers = {"dot": self.dense, "euclid": self.dense, "sparse": self.sparse}
        return {name: makers[name]() for name in self.sample(list(makers), self.randint(1, 3))}

    def points(self, count):
        return [
            models.PointStruct(id=one, vector=self.vectors(), payload=self.payload())
            for one in self.sample(IDS, count)
        ]

    def bounds(self, make):
        return {
            name: make() for name in self.sample(["lt", "lte", "gt", "gte"], self.randint(1, 2))
        }

    def condition(self):
        words = self.choice(["word", "tags", "inner.word", "items[].word", "items[0].word"])
        numbers = self.choice(["count", "inner.count", "items[].count"])
        text = self.choice(["RED", "re", "03 2024", "2024 03", "b, green"])
        corners = self.some(self.place, 3, 3)
        box = {"top_left": corners[0], "bottom_right": corners[1]}
        on_item = [
            {"key": "word", "match": {"any": self.some(self.word, 4, 2)}},
            {"key": "count", "range": self.bounds(lambda: self.randint(0, 4))},
        ]
        return self.choice(
            [
                {"key": words, "match": {"value": self.word()}},
                {"key": words, "match": {self.choice(["any", "except"]): self.some(self.word)}},
                {"key": words, "match": {self.choice(["text", "text_any", "phrase"]): text}},
                {"key": words, "match": {self.choice(["prefix", "substring"]): self.word()[:2]}},
                {"slice": {"index": self.randint(0, 2), "total": 3}},
                {"key": numbers, "match": {"value": self.randint(0, 4)}},
                {"key": numbers, "match": {"except": [1, 2]}},
                {"key": "price", "range": self.bounds(lambda: self.randint(0, 20) / 4)},
                {"key": "day", "range": self.bounds(self.day)},
                {"key": "place", "geo_bounding_box": box},
                {"key": "place", "geo_radius": {"center": corners[0], "radius": 7e6}},
                {"key": "place", "geo_polygon": {"exterior": {"points": [*corners, corners[0]]}}},
                {"key": self.choice(PATHS), "values_count": {"gte": self.randint(1, 2)}},
                {"is_empty": {"key": self.choice(PATHS)}},
                {"has_id": self.sample(IDS, 20)},
                {"has_vector": self.choice(["dot", "euclid", "sparse"])},
                {
                    "nested": {
                        "key": "items",
                        "filter": {self.choice(["must", "must_not"]): on_item},
                    }
                },
            ]
        )

    def clauses(self, depth):
        def part():
            return self.clauses(depth - 1) if depth and self.random() < 0.3 else self.condition()

        clauses = {
            "must": self.some(part, 2, 1),
            "should": self.some(part, 3, 1),
            "must_not": self.some(part, 2, 1),
            "min_should": {"conditions": self.some(part, 4, 2), "min_count": self.randint(1, 2)},
        }
        return {name: clauses[name] for name in self.sample(list(clauses), self.choice([1, 1, 2]))}

    def filter(self):
        return models.Filter(**self.clauses(1))

    def write(self, present):
        """The name of a call, and its arguments after the collection's name."""
        ids = self.sample(present, min(3, len(present)))
        few = models.Filter(must=[{"has_id": self.sample(IDS, 10)}, self.filter()])
        which = self.choice([ids, few])
        vectors = [models.PointVectors(id=one, vector=self.vectors()) for one in ids]
        batch = [
            models.SetPayloadOperation(set_payload={"payload": self.item(), "points": ids}),
            models.DeleteOperation(delete={"points": ids[:1]}),
            models.UpsertOperation(upsert={"points": self.points(2)}),
        ]
        return self.choice(
            [
                ("upsert", {"points": self.points(6)}),
                ("upsert", {"points": self.points(6), "update_filter": self.filter()}),
                ("delete", {"points_selector": which}),
                ("set_payload", {"payload": self.payload(), "points": which}),
                ("set_payload", {"payload": self.item(), "points": which, "key": "inner"}),
                ("overwrite_payload", {"payload": self.payload(), "points": which}),
                ("delete_payload", {"keys": self.sample(PATHS, 2), "points": which}),
                ("clear_payload", {"points_selector": which}),
                ("update_vectors", {"points": vectors}),
                ("delete_vectors", {"vectors": [self.choice(["dot", "sparse"])], "points": which}),
                ("batch_update_points", {"update_operations": batch}),
            ]
        )


def contents(client, name):
    """Each point's payload, and all the numbers of its vectors as float32."""

    def numbers(vector):
        return array("f", vector if isinstance(vector, list) else vector.indices + vector.values)

    points, _ = client.scroll(name, limit=len(IDS), with_vectors=True)
    return {
        point.id: (point.payload, {key: numbers(vector) for key, vector in point.vector.items()})
        for point in points
    }


def reads(client, name, workload):
    """The results of one read of each kind."""
    where = workload.filter()
    page, _ = client.scroll(name, where, limit=len(IDS), with_payload=workload.sample(PATHS, 2))
    order = models.OrderBy(
        key=workload.choice(["price", "day", "items[].count"]),
        direction=workload.choice(["asc", "desc"]),
    )
    ordered, _ = client.scroll(name, where, limit=7, order_by=order)
    using = workload.choice(["dot", "euclid", "sparse"])
    query = workload.sparse() if using == "sparse" else workload.dense()
    hits = client.query_points(name, query, using=using, query_filter=where, limit=5).points
    return {
        "filter": where,
        "scroll": {point.id: point.payload for point in page},
        "count": client.count(name, where).count,
        "order": [point.order_value for point in ordered],
        "facet": client.facet(name, workload.choice(["tags", "items[].count"]), where, limit=4),
        "hits": [hit.id for hit in hits],
        "scores": [hit.score for hit in hits],
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_random_workload_agrees_with_the_local_mode(client, name, seed):
    workload = Workload(seed)
    local = qdrant_client.QdrantClient(":memory:")
    first = workload.points(40)
    for each in (client, local):
        each.create_collection(
            name,
            {
                kind.lower(): models.VectorParams(size=4, distance=kind)
                for kind in ("Dot", "Euclid")
            },
            sparse_vectors_config={"sparse": models.SparseVectorParams()},
        )
        each.upsert(name, copy.deepcopy(first))
    present = [point.id for point in first]
    for step in range(40):
        call, arguments = workload.write(present)
        for each in (client, local):
            getattr(each, call)(name, **copy.deepcopy(arguments))
        stored = contents(client, name)
        assert stored == contents(local, name), (step, call, arguments)
        present = list(stored)
        reads_seed = workload.random()
        ours, theirs = (reads(each, name, Workload(reads_seed)) for each in (client, local))
        assert ours == theirs | {"scores": pytest.approx(theirs["scores"], abs=1e-4)}, step

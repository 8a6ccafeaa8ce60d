"""Qdrant's REST calls for one collection, without its client's conversions and checks."""

DOT = {"size": 2, "distance": "Dot"}


class Rest:
    def __init__(self, server, name):
        self.http, self.name, self.path = server.http, name, server.folder / f"{name}.nf"

    def send(self, method, route="", body=None, **options):
        return self.http.request(method, f"/collections/{self.name}{route}", json=body, **options)

    def call(self, method, route="", body=None, **options):
        """The result of a call that must succeed."""
        response = self.send(method, route, body, **options)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def error(self, method, route="", body=None, status=400, **options):
        """The message of a call that must fail."""
        response = self.send(method, route, body, **options)
        assert response.status_code == status, response.text
        return response.json()["status"]["error"]

    def create(self, vectors=DOT, **options):
        self.call("PUT", "", {"vectors": vectors, **options})
        return self

    def upsert(self, *points, **options):
        self.call("PUT", "/points", {"points": points, **options})

    def scroll(self, **options):
        return self.call("POST", "/points/scroll", {"limit": 10_000, **options})["points"]

    def ids(self, **options):
        return [point["id"] for point in self.scroll(**options)]

    def payloads(self):
        return {point["id"]: point["payload"] for point in self.scroll()}

    def vectors(self):
        return {point["id"]: point["vector"] for point in self.scroll(with_vector=True)}

    def nearest(self, vector, **options):
        points = self.call("POST", "/points/query", {"query": vector, **options})["points"]
        return [(point["id"], point["score"]) for point in points]


def point(number, vector=(1, 0), **payload):
    return {"id": number, "vector": vector, "payload": payload}


def having(key, value):
    return {"must": [{"key": key, "match": {"value": value}}]}

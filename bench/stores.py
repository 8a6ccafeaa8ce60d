"""Three embedded vector stores behind one interface. Each keeps a graph, Euclidean, on the CPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

import nearfield as nf
from bench.arrays import require
from bench.recall import K

EF = 100


class Store(Protocol):
    def __init__(self, path: Path, is_new: bool) -> None: ...

    def add(self, ids: Sequence[str], vectors: NDArray[Any], years: Sequence[int]) -> None: ...

    def finish(self) -> None:
        """Builds whatever index the additions have not."""

    def search(self, query: NDArray[Any], before_year: int) -> list[str]:
        """Returns the ids of the best records. Every store fetches their metadata too."""

    def close(self) -> None: ...


class Nearfield:
    def __init__(self, path: Path, is_new: bool) -> None:
        self._collection = nf.Collection(path, metric="euclidean", index="hnsw", device="cpu")

    def add(self, ids: Sequence[str], vectors: NDArray[Any], years: Sequence[int]) -> None:
        self._collection.add(ids, vectors, [{"year": year} for year in years])

    def finish(self) -> None:
        self._collection.settle()

    def search(self, query: NDArray[Any], before_year: int) -> list[str]:
        hits = self._collection.search(query, K, where={"year": {"$lt": before_year}}, ef=EF)
        return [hit.id for hit in hits]

    def close(self) -> None:
        self._collection.close()


class Chroma:
    def __init__(self, path: Path, is_new: bool) -> None:
        chroma = require("chromadb")
        self._client = chroma.PersistentClient(path, chroma.Settings(anonymized_telemetry=False))
        self._collection = self._client.get_or_create_collection(
            "records",
            configuration={"hnsw": {"space": "l2", "ef_search": EF}},
            embedding_function=None,
        )

    def add(self, ids: Sequence[str], vectors: NDArray[Any], years: Sequence[int]) -> None:
        self._collection.add(ids, vectors, [{"year": year} for year in years])

    def finish(self) -> None:
        pass

    def search(self, query: NDArray[Any], before_year: int) -> list[str]:
        where, include = {"year": {"$lt": before_year}}, ["metadatas", "distances"]
        return list(
            self._collection.query(query, n_results=K, where=where, include=include)["ids"][0]
        )

    def close(self) -> None:
        self._client.clear_system_cache()


class LanceDb:
    def __init__(self, path: Path, is_new: bool) -> None:
        self._database = require("lancedb").connect(path)
        self._table: Any = None if is_new else self._database.open_table("records")

    def add(self, ids: Sequence[str], vectors: NDArray[Any], years: Sequence[int]) -> None:
        arrow = require("pyarrow")
        column = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        batch = arrow.table({"id": ids, "vector": column, "year": years})
        if self._table is None:
            self._table = self._database.create_table("records", batch)
        else:
            self._table.add(batch)

    def finish(self) -> None:
        self._table.optimize()
        self._table.create_index(metric="l2", index_type="IVF_HNSW_SQ", m=16, ef_construction=100)
        self._table.create_scalar_index("year")

    def search(self, query: NDArray[Any], before_year: int) -> list[str]:
        search = self._table.search(query).where(f"year < {before_year}", prefilter=True)
        found = search.ef(EF).limit(K).select(["id", "year", "_distance"]).to_arrow()
        return list(found["id"].to_pylist())

    def close(self) -> None:
        self._table = None

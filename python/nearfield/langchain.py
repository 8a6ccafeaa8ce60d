"""A LangChain vector store on a Collection.

with NearfieldVectorStore(embedding, "notes.nf") as store:
    store.add_documents(documents)
    store.similarity_search("a question", k=4, filter={"year": {"$gte": 2020}})
"""

# ruff: noqa: A002 (LangChain's name for the argument is `filter`.)

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from nearfield._core import Collection
from nearfield._errors import InvalidArgument, bad_argument
from nearfield._records import Hit, Hits, Record

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables import run_in_executor
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ModuleNotFoundError as _error:
    if (_error.name or "").partition(".")[0] != "langchain_core":
        raise
    raise ModuleNotFoundError(
        "nearfield.langchain needs langchain-core: pip install langchain-core",
        name="langchain_core",
    ) from None

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["NearfieldVectorStore"]

_Filter = Mapping[str, Any] | None

# A record holds a document's metadata as it is, and its text under "text". To make room for that,
# the document's own keys "text", "_text", "__text" and so on each get one more underscore.
_TEXT = "text"
_DISPLACED = re.compile(f"_*{_TEXT}")

# Each keeps the order of the results, whatever the lengths of the vectors.
_RELEVANCE: dict[str, Callable[[float], float]] = {
    "cosine": lambda score: float(np.clip((1 + score) / 2, 0, 1)),
    "dot": lambda score: float(0.5 + np.arctan(score) / np.pi),
    "euclidean": lambda distance: 1 / (1 + distance),
}


def _is_displaced(key: object) -> bool:
    return isinstance(key, str) and _DISPLACED.fullmatch(key) is not None


def _stored(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    own = {f"_{key}" if _is_displaced(key) else key: value for key, value in metadata.items()}
    return {_TEXT: text, **own}


def _document(record: Record | Hit) -> Document:
    """Also takes a record that was written by other means, and may have no text."""
    text = record.metadata.pop(_TEXT, None)
    own = {key[1:] if _is_displaced(key) else key: value for key, value in record.metadata.items()}
    return Document(id=record.id, page_content="" if text is None else str(text), metadata=own)


def _where(filter: Any) -> Any:
    """The filter with its keys as they are stored. The collection refuses a malformed one."""
    if isinstance(filter, (list, tuple)):
        return [_where(part) for part in filter]
    if not isinstance(filter, Mapping):
        return filter
    where = {}
    for key, condition in filter.items():
        if key in ("$and", "$or", "$not"):
            where[key] = _where(condition)
        elif isinstance(key, str) and _is_displaced(key.partition(".")[0]):
            where[f"_{key}"] = condition
        else:
            where[key] = condition
    return where


class _Batch:
    """Texts to add, whose arguments are checked before anything is spent on embedding them."""

    def __init__(
        self,
        texts: Iterable[str],
        metadatas: Sequence[Mapping[str, Any] | None] | None,
        ids: Sequence[str | None] | None,
    ) -> None:
        if isinstance(texts, str):
            raise bad_argument("texts", texts, "a list of strings")
        self.texts = list(texts)
        count = len(self.texts)
        metadatas = [None] * count if metadatas is None else metadatas
        ids = [None] * count if ids is None else ids
        for name, given in (("metadatas", metadatas), ("ids", ids)):
            if isinstance(given, (str, Mapping)):
                raise bad_argument(name, given, "a list with an entry for each text")
            if len(given) != count:
                raise InvalidArgument(f"there are {count} texts, but {name} for {len(given)}")
        self.ids = [str(uuid.uuid4() if name is None else name) for name in ids]
        self.metadata = [
            _stored(text, metadata or {})
            for text, metadata in zip(self.texts, metadatas, strict=True)
        ]


class NearfieldVectorStore(VectorStore):
    """Documents in a Collection: in memory, or in the file at `path` until `close()`.

    `collection_options` are those of Collection, such as `metric`, `index` and `read_only`. A
    `filter` is a Collection's `where`, on the documents' metadata. A search passes its other
    keyword arguments, such as `ef` and `exact`, to Collection.search. Thread-safe if `embedding`
    is.
    """

    def __init__(
        self,
        embedding: Embeddings,
        path: str | PathLike[str] | None = None,
        **collection_options: Any,
    ) -> None:
        if not hasattr(embedding, "embed_query"):
            raise bad_argument("embedding", embedding, "a LangChain Embeddings")
        self._embedding = embedding
        self._collection = Collection(path, **collection_options)

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Opens a store with `kwargs`, such as `path`, and adds the texts to what it holds."""
        store = cls(embedding, **kwargs)
        try:
            store.add_texts(texts, metadatas, ids=ids)
        except BaseException:
            store.close()
            raise
        return store

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def collection(self) -> Collection:
        """The collection beneath, for the likes of `count`, `refresh`, `compact` and `backup`."""
        return self._collection

    def close(self) -> None:
        """Lets go of the file. Later calls raise, except this one."""
        self._collection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Adds or replaces all the texts or none, and returns their ids. Missing ids are random."""
        batch = _Batch(texts, metadatas, ids)
        vectors = self._embedding.embed_documents(batch.texts) if batch.texts else []
        return self._write(batch, vectors, **kwargs)

    def delete(
        self, ids: list[str] | None = None, *, filter: _Filter = None, **kwargs: Any
    ) -> bool:
        """Deletes what is among `ids` and passes `filter`. Giving neither is an error."""
        if ids is None and not filter:
            raise InvalidArgument(
                "delete needs ids or a filter; to delete everything, call store.collection.clear()"
            )
        self._collection.delete(ids, where=_where(filter), **kwargs)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents in the order asked, each once. Unknown ids are left out."""
        records = self._collection.get(ids, with_vectors=False)
        return list({record.id: _document(record) for record in records if record}.values())

    def similarity_search(
        self, query: str, k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[Document]:
        """The k best documents that pass `filter`, best first."""
        vector = self._embedding.embed_query(query)
        return self.similarity_search_by_vector(vector, k, filter=filter, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[Document]:
        return [_document(hit) for hit in self._search(embedding, k, filter, **kwargs)]

    def similarity_search_with_score(
        self, query: str, k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """With the collection's scores: similarities, or under "euclidean" distances."""
        vector = self._embedding.embed_query(query)
        return self.similarity_search_with_score_by_vector(vector, k, filter=filter, **kwargs)

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        return [(_document(hit), hit.score) for hit in self._search(embedding, k, filter, **kwargs)]

    def max_marginal_relevance_search(
        self,
        query: str,
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        *,
        filter: _Filter = None,
        **kwargs: Any,
    ) -> list[Document]:
        """Picks k of the max(k, fetch_k) best that are, by cosine, also unlike each other."""
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, filter=filter, **kwargs
        )

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        *,
        filter: _Filter = None,
        **kwargs: Any,
    ) -> list[Document]:
        if k < 1:
            raise bad_argument("k", k, "at least 1")
        if not 0 <= lambda_mult <= 1:
            raise bad_argument("lambda_mult", lambda_mult, "from 0 to 1")
        hits = self._search(embedding, max(k, fetch_k), filter, with_vectors=True, **kwargs)
        vectors: list[Any] = [hit.vector for hit in hits]
        picks = maximal_marginal_relevance(np.asarray(embedding), vectors, lambda_mult, k)
        return [_document(hits[pick]) for pick in picks]

    # The inherited forms of these four would hold a thread while a remote model embeds.

    async def aadd_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        batch = _Batch(texts, metadatas, ids)
        vectors = await self._embedding.aembed_documents(batch.texts) if batch.texts else []
        return await run_in_executor(None, self._write, batch, vectors, **kwargs)

    async def asimilarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        vector = await self._embedding.aembed_query(query)
        return await self.asimilarity_search_by_vector(vector, k, **kwargs)

    async def asimilarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        vector = await self._embedding.aembed_query(query)
        search = self.similarity_search_with_score_by_vector
        return await run_in_executor(None, search, vector, k, **kwargs)

    async def amax_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = await self._embedding.aembed_query(query)
        return await self.amax_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, **kwargs
        )

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return _RELEVANCE[self._collection.info().metric]

    def _search(self, vector: list[float], k: int, filter: _Filter, **options: Any) -> Hits:
        hits = self._collection.search(vector, k, where=_where(filter), **options)
        if not isinstance(hits, Hits):
            raise bad_argument("embedding", vector, "one vector")
        return hits

    def _write(
        self,
        batch: _Batch,
        vectors: list[list[float]],
        *,
        batch_size: int | None = None,
        timeout: float | None = None,
    ) -> list[str]:
        """LangChain's `index` passes `batch_size`, but has already cut its batch to that size."""
        if batch.ids:
            self._collection.upsert(batch.ids, vectors, batch.metadata, timeout=timeout)
        return batch.ids

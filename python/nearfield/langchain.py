"""A LangChain vector store on a Collection.

with NearfieldVectorStore(embedding, "notes.nf") as store:
    store.add_documents(documents)
    store.similarity_search("a question", k=4, filter={"year": {"$gte": 2020}})
"""

# ruff: noqa: A002 (LangChain's name for the argument is `filter`.)

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from nearfield import _documents
from nearfield._core import Collection, _ids_as_text
from nearfield._errors import InvalidArgument, bad_argument, bad_row, describe
from nearfield._metadata import elements
from nearfield._optional import imports_for
from nearfield._query import Query
from nearfield._records import Hit, Hits, Record
from nearfield._signatures import check_keywords, explains_bad_calls, keywords

with imports_for(__name__, "langchain-core", ["langchain_core"]):
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables import run_in_executor
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["NearfieldVectorStore"]

_Filter = Mapping[str, Any] | Callable[[Document], bool] | None

# LangChain's retriever passes all its options to whichever search it runs. Those that are meant for
# another kind of search have no effect, as in LangChain's own store.
_LANGCHAIN_OPTIONS = ("fetch_k", "lambda_mult", "score_threshold", "verbose")
_STORE_OPTIONS = ["embedding", *_documents.STORE_OPTIONS]
_SEARCH_OPTIONS = [
    name
    for name in keywords(Collection.search)
    if name not in ("queries", "field", "among", "where", "with_vectors")
]

# Maps a score to a relevance from 0 to 1, keeping the order whatever the vectors' lengths.
_RELEVANCE: dict[str, Callable[[float], float]] = {
    "cosine": lambda score: float(np.clip((1 + score) / 2, 0, 1)),
    "dot": lambda score: float(0.5 + np.arctan(score) / np.pi),
    "euclidean": _documents.closeness,
}
_BEST_HYBRID_SCORE = 2 / (_documents.RRF_CONSTANT + 1)
"""That of a document which is first both by its vector and by its words."""


def _document(record: Record | Hit) -> Document:
    text, metadata = _documents.split(record.metadata)
    return Document(id=record.id, page_content=text, metadata=metadata)


def _entries(name: str, given: Any, count: int) -> list[Any]:
    """One entry for each text. To LangChain, an empty list is the same as None."""
    column = None if isinstance(given, Mapping) else elements([] if given is None else given)
    if not isinstance(column, Iterable):
        raise bad_argument(name, given, "a list with an entry for each text")
    entries = list(column) or [None] * count
    if len(entries) != count:
        raise InvalidArgument(f"there are {count} texts, but {name} for {len(entries)}")
    return entries


class _Batch:
    """Texts to add, whose arguments are checked before anything is spent on embedding them."""

    def __init__(
        self, texts: Iterable[str], metadatas: Any, ids: Any, options: Mapping[str, Any]
    ) -> None:
        # LangChain passes `batch_size` to stores that send their documents in several requests.
        known = ("texts", "metadatas", "ids", "batch_size", "replace_where", "timeout")
        check_keywords("a write to NearfieldVectorStore", options, known)
        self.timeout: float | None = options.get("timeout")
        self.replace_where: Any = _documents.stored_filter(options.get("replace_where"))
        if (column := elements(texts)) is None:
            raise bad_argument("texts", texts, "a list of strings")
        self.texts: list[Any] = list(column)
        self.ids = _ids_as_text(
            str(uuid.uuid4()) if name is None or (isinstance(name, str) and not name) else name
            for name in _entries("ids", ids, len(self.texts))
        )
        self.metadata = []
        for row, metadata in enumerate(_entries("metadatas", metadatas, len(self.texts))):
            if not isinstance(text := self.texts[row], str):
                raise bad_row("texts", row, f"has {describe(text)} as its text, not a string")
            is_missing = metadata is None or (isinstance(metadata, float) and math.isnan(metadata))
            if not is_missing and not isinstance(metadata, Mapping):
                raise bad_row("texts", row, f"has {describe(metadata)} as its metadata, not a dict")
            self.metadata.append(_documents.join(text, {} if is_missing else metadata))


def _columns(
    documents: Iterable[Document], ids: Any
) -> tuple[list[str], list[dict[str, Any]], list[Any]]:
    """The texts, metadata and ids of documents. An id in `ids` overrides the document's own."""
    documents = list(documents)
    names = _entries("ids", ids, len(documents))
    return (
        [document.page_content for document in documents],
        [document.metadata for document in documents],
        [one.id if name is None else name for one, name in zip(documents, names, strict=True)],
    )


@explains_bad_calls
class NearfieldVectorStore(VectorStore):
    """Documents in a Collection: in memory, or in the file at `path` until `close()`.

    With `hybrid`, a search for a text also finds its keywords, and fuses the two rankings.
    `collection_options` are those of Collection, such as `metric`, `index` and `read_only`. A
    `filter` is a Collection's `where` on the documents' metadata, or a function of a Document.
    A search passes its other keyword arguments, such as `recall` or `exact`, to Collection.search.
    Thread-safe if `embedding` is.
    """

    def __init__(
        self,
        embedding: Embeddings,
        path: str | PathLike[str] | None = None,
        *,
        hybrid: bool = False,
        **collection_options: Any,
    ) -> None:
        check_keywords("NearfieldVectorStore()", collection_options, _STORE_OPTIONS)
        if not hasattr(embedding, "embed_query"):
            raise bad_argument("embedding", embedding, "a LangChain Embeddings")
        self._embedding, self._is_hybrid = embedding, hybrid
        self._collection = _documents.open_collection(path, hybrid, collection_options)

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
        store = cls._open(embedding, kwargs)
        try:
            store.add_texts(texts, metadatas, ids=ids)
        except BaseException:
            store.close()
            raise
        return store

    @classmethod
    def _open(cls, embedding: Embeddings, options: Mapping[str, Any]) -> Self:
        """Opens a store for from_texts, ignoring the `batch_size` that LangChain may pass."""
        if cls.__init__ is NearfieldVectorStore.__init__:  # A subclass may take other options.
            known = ("texts", "metadatas", "ids", "batch_size", *_STORE_OPTIONS)
            check_keywords("NearfieldVectorStore.from_texts()", options, known)
        return cls(embedding, **{name: options[name] for name in options if name != "batch_size"})

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def collection(self) -> Collection:
        """The underlying collection, for `count`, `refresh`, `compact` and `backup`."""
        return self._collection

    def close(self) -> None:
        """Releases the file. Later calls raise, except close()."""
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
        """Adds or replaces the texts atomically, and returns their ids. Missing ids are random.

        With `replace_where`, the same write deletes the other documents that match that filter.
        """
        batch = _Batch(texts, metadatas, ids, kwargs)
        vectors = self._embedding.embed_documents(batch.texts) if batch.texts else []
        return self._write(batch, vectors)

    def add_documents(
        self, documents: list[Document], ids: list[str] | None = None, **kwargs: Any
    ) -> list[str]:
        """Like add_texts. A document keeps its own id unless `ids` has one for it."""
        texts, metadatas, names = _columns(documents, ids)
        return self.add_texts(texts, metadatas, ids=names, **kwargs)

    def delete(
        self, ids: list[str] | None = None, *, filter: _Filter = None, **kwargs: Any
    ) -> bool:
        """Deletes the documents with these ids, or that pass `filter`.

        Given both, it deletes only those that meet both. At least one must be given.
        """
        known = ("ids", "filter", "progress", "timeout")
        check_keywords("NearfieldVectorStore.delete()", kwargs, known)
        if ids is None and not filter:
            raise InvalidArgument(
                "delete needs ids or a filter; to delete everything, call store.collection.clear()"
            )
        collection = self._collection
        if callable(filter):
            records = (
                collection.records(with_vectors=False)
                if ids is None
                else collection.get(ids, with_vectors=False)
            )
            ids = [record.id for record in records if record and filter(_document(record))]
            collection.delete(ids, **kwargs)
        else:
            collection.delete(ids, where=_documents.stored_filter(filter), **kwargs)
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
        return self.similarity_search_by_vector(
            vector, k, filter=filter, **self._words(query, kwargs)
        )

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[Document]:
        return [_document(hit) for hit in self._search(embedding, k, filter, kwargs)]

    def similarity_search_with_score(
        self, query: str, k: int = 4, *, filter: _Filter = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Also returns the collection's scores: similarities, or distances under "euclidean"."""
        vector = self._embedding.embed_query(query)
        options = self._words(query, kwargs)
        return self.similarity_search_with_score_by_vector(vector, k, filter=filter, **options)

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, filter: _Filter = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        return [(_document(hit), hit.score) for hit in self._search(embedding, k, filter, kwargs)]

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
        """Picks k of the max(k, fetch_k) best documents that are also unlike each other (MMR)."""
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, filter=filter, **self._words(query, kwargs)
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
        pool, is_cosine = max(k, fetch_k), self._collection.info().metric == "cosine"
        if not callable(filter) and (is_cosine or "text" in kwargs):
            query = Query(embedding, text=kwargs.pop("text", None), k=pool)
            hits = self._search(query, k, filter, kwargs | {"diversity": 1 - lambda_mult})
            return list(map(_document, hits))
        # LangChain compares by cosine whatever the metric, and only Python can run a function.
        hits = self._search(embedding, pool, filter, kwargs, with_vectors=True)
        vectors: list[Any] = [hit.vector for hit in hits]
        picks = maximal_marginal_relevance(np.asarray(embedding), vectors, lambda_mult, k)
        return [_document(hits[pick]) for pick in picks]

    # These override LangChain's defaults, which would hold a thread while a remote model embeds.

    @classmethod
    async def afrom_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        store = await run_in_executor(None, cls._open, embedding, kwargs)
        try:
            await store.aadd_texts(texts, metadatas, ids=ids)
        except BaseException:
            store.close()
            raise
        return store

    async def aadd_documents(
        self, documents: list[Document], ids: list[str] | None = None, **kwargs: Any
    ) -> list[str]:
        texts, metadatas, names = _columns(documents, ids)
        return await self.aadd_texts(texts, metadatas, ids=names, **kwargs)

    async def aadd_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        batch = _Batch(texts, metadatas, ids, kwargs)
        vectors = await self._embedding.aembed_documents(batch.texts) if batch.texts else []
        return await run_in_executor(None, self._write, batch, vectors)

    async def asimilarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        vector = await self._embedding.aembed_query(query)
        return await self.asimilarity_search_by_vector(vector, k, **self._words(query, kwargs))

    async def asimilarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        vector = await self._embedding.aembed_query(query)
        search = self.similarity_search_with_score_by_vector
        return await run_in_executor(None, search, vector, k, **self._words(query, kwargs))

    async def amax_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = await self._embedding.aembed_query(query)
        return await self.amax_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, **self._words(query, kwargs)
        )

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        if self._is_hybrid:
            return lambda score: min(score / _BEST_HYBRID_SCORE, 1)
        return _RELEVANCE[self._collection.info().metric]

    def _words(self, query: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The options with which a search for `query` calls its form that takes a vector."""
        return {**options, "text": query} if self._is_hybrid else options

    def _search(
        self,
        vector: list[float] | Query,
        k: int,
        filter: _Filter,
        given: Mapping[str, Any],
        *,
        with_vectors: bool = False,
    ) -> list[Hit]:
        known = ("query", "filter", *_SEARCH_OPTIONS, *_LANGCHAIN_OPTIONS)
        check_keywords("a search of NearfieldVectorStore", given, known)
        options = {name: given[name] for name in given if name not in _LANGCHAIN_OPTIONS}

        def best(count: int, where: Any = None) -> Hits:
            hits = self._collection.search(
                vector, count, where=where, with_vectors=with_vectors, **options
            )
            if not isinstance(hits, Hits):
                raise bad_argument("embedding", vector, "one vector")
            return hits

        if not callable(filter):
            return best(k, _documents.stored_filter(filter))
        if options.get("offset") or options.get("group_by") is not None:
            raise InvalidArgument(
                "offset and group_by need a filter that is a dict, not a function"
            )
        # Only Python can run a function, so fetch ever more of the best hits until k of them pass.
        count = k
        while True:
            hits = best(count)
            passing = list(islice((hit for hit in hits if filter(_document(hit))), k))
            if len(passing) == k or len(hits) < count:
                return passing
            count *= 4

    def _write(self, batch: _Batch, vectors: list[list[float]]) -> list[str]:
        if batch.ids or batch.replace_where is not None:
            self._collection.upsert(
                batch.ids,
                vectors,
                batch.metadata,
                replace_where=batch.replace_where,
                timeout=batch.timeout,
            )
        return batch.ids

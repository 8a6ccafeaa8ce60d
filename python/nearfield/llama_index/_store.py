"""The store, and how it keeps nodes as records."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsspec.implementations.local import LocalFileSystem
from llama_index.core.bridge.pydantic import PrivateAttr
from llama_index.core.schema import BaseNode, MetadataMode, TextNode
from llama_index.core.vector_stores.types import (
    DEFAULT_PERSIST_DIR,
    BasePydanticVectorStore,
    MetadataFilters,
    VectorStoreQuery,
    VectorStoreQueryResult,
)
from llama_index.core.vector_stores.types import VectorStoreQueryMode as Mode
from llama_index.core.vector_stores.utils import metadata_dict_to_node, node_to_metadata_dict

from nearfield import _documents
from nearfield._core import Collection
from nearfield._errors import InvalidArgument, StorageError, bad_argument, bad_row
from nearfield._query import Fusion, Query
from nearfield._records import Hit, Record
from nearfield._signatures import check_keywords
from nearfield.llama_index._filters import DOCUMENT_KEY, where_for

if TYPE_CHECKING:
    from typing_extensions import Self

_DISTANCES = ("euclidean", "hamming")
_QUERY_OPTIONS = ("mmr_threshold", "recall", "ef", "exact", "group_by", "group_size", "timeout")


def _metadata(node: BaseNode) -> dict[str, Any]:
    """The metadata of a node's record."""
    stored = node_to_metadata_dict(node, remove_text=True)
    # LlamaIndex puts the document's id under three keys: over the node's own, or as "None".
    for key in ("doc_id", "document_id", DOCUMENT_KEY):
        if key in node.metadata and key != DOCUMENT_KEY:
            stored[key] = node.metadata[key]
        elif node.ref_doc_id is None:
            del stored[key]
    return _documents.join(node.get_content(MetadataMode.NONE), stored)


def _node(record: Record | Hit) -> BaseNode:
    text, metadata = _documents.split(record.metadata)
    if "_node_content" in metadata:
        node = metadata_dict_to_node(metadata, text or None)
    else:  # The record was written by other means.
        node = TextNode(id_=record.id, text=text, metadata=metadata)
    node.embedding = None if record.vector is None else record.vector.tolist()
    return node


def _share(name: str, value: float | None) -> float:
    if value is not None and not 0 <= value <= 1:
        raise bad_argument(name, value, "from 0 to 1")
    return 0.5 if value is None else value


class NearfieldVectorStore(BasePydanticVectorStore):  # type: ignore[misc]
    """Nodes in a Collection: in memory, or in the file at `path` until `close()`.

    With `hybrid`, it also indexes their words, for the query modes "hybrid" and "text_search".
    `collection_options` are those of Collection, such as `metric`, `index` and `read_only`.
    Thread-safe.
    """

    stores_text: bool = True
    _collection: Collection = PrivateAttr()

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        hybrid: bool = False,
        **collection_options: Any,
    ) -> None:
        check_keywords("NearfieldVectorStore()", collection_options, _documents.STORE_OPTIONS)
        super().__init__(stores_text=True)
        self._collection = _documents.open_collection(path, hybrid, collection_options)

    @classmethod
    def from_persist_dir(
        cls, persist_dir: str | PathLike[str] = DEFAULT_PERSIST_DIR, **options: Any
    ) -> Self:
        """Opens the file that StorageContext.persist wrote. `options` are the constructor's."""
        path = Path(persist_dir, "default__vector_store.nf")
        if not path.exists():
            raise StorageError(f"{path} does not exist; persist a NearfieldVectorStore there first")
        return cls(path, **options)

    @classmethod
    def class_name(cls) -> str:
        return "NearfieldVectorStore"

    @property
    def client(self) -> Collection:
        """The underlying collection, for `count`, `refresh`, `compact` and `backup`."""
        return self._collection

    def close(self) -> None:
        """Releases the file. Later calls raise, except close()."""
        self._collection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def persist(self, persist_path: str, fs: Any = None) -> None:
        """Saves a copy at `persist_path` with the suffix .nf, unless that is the store's file."""
        if fs is not None and not isinstance(fs, LocalFileSystem):
            raise InvalidArgument(
                "a collection is a local file; persist it without fs, and copy it"
            )
        target, own = Path(persist_path).with_suffix(".nf"), self._collection.info().path
        if own is None or not (target.exists() and target.samefile(own)):
            target.parent.mkdir(parents=True, exist_ok=True)
            self._collection.backup(target)

    # An index passes its own surplus arguments on to each write, so a write cannot refuse any.

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        """Adds or replaces the nodes atomically, and returns their ids."""
        for row, node in enumerate(nodes):
            if node.embedding is None:
                raise bad_row("nodes", row, "has no embedding; insert it through an index")
        ids = [node.node_id for node in nodes]
        if ids:
            vectors, metadata = [node.embedding for node in nodes], list(map(_metadata, nodes))
            self._collection.upsert(ids, vectors, metadata, timeout=kwargs.get("timeout"))
        return ids

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        """Deletes the nodes of one document."""
        where = where_for(None, doc_ids=[ref_doc_id])
        self._collection.delete(where=where, timeout=delete_kwargs.get("timeout"))

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        """Deletes the nodes with these ids, or that pass the filters.

        Given both, it deletes only those that meet both. At least one must be given.
        """
        where = where_for(filters)
        if node_ids is None and where is None:
            raise InvalidArgument(
                "delete_nodes needs node_ids or filters; to delete everything, call clear()"
            )
        self._collection.delete(node_ids, where=where, timeout=delete_kwargs.get("timeout"))

    def clear(self) -> None:
        self._collection.clear()

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        """The nodes that meet both arguments, with their embeddings, in the order of `node_ids`."""
        records = self._collection.records(where_for(filters, node_ids))
        nodes = {record.id: _node(record) for record in records}
        return [nodes[name] for name in dict.fromkeys(node_ids or nodes) if name in nodes]

    def query(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        """The best nodes, best first. `kwargs` are a retriever's `vector_store_kwargs`."""
        check_keywords("a query of NearfieldVectorStore", kwargs, _QUERY_OPTIONS)
        threshold = kwargs.pop("mmr_threshold", query.mmr_threshold)
        mode, k = Mode(query.mode), query.similarity_top_k
        sought: Query | Fusion
        if mode in (Mode.DEFAULT, Mode.MMR):
            sought = self._by_vector(query)
            if mode == Mode.MMR:
                kwargs["diversity"] = 1 - _share("mmr_threshold", threshold)
        elif mode in (Mode.TEXT_SEARCH, Mode.SPARSE):
            sought, k = self._by_words(query), query.sparse_top_k or k
        elif mode == Mode.HYBRID:
            sought, k = self._by_both(query), query.hybrid_top_k or k
        else:
            raise bad_argument(
                "the query's mode",
                mode.value,
                '"default", "mmr", "hybrid", "text_search" or "sparse"',
            )
        # A retriever passes an empty list of ids to mean all nodes.
        where = where_for(query.filters, query.node_ids or None, query.doc_ids or None)
        hits = self._collection.search(sought, k, where=where, **kwargs)
        scores = [hit.score for hit in hits]
        if mode in (Mode.DEFAULT, Mode.MMR) and self._collection.info().metric in _DISTANCES:
            scores = list(map(_documents.closeness, scores))
        return VectorStoreQueryResult(list(map(_node, hits)), scores, [hit.id for hit in hits])

    def _by_vector(self, query: VectorStoreQuery, k: int | None = None) -> Query:
        if query.query_embedding is None:
            raise InvalidArgument(
                "the query needs a query_embedding; to only filter, use get_nodes"
            )
        if query.embedding_field is not None:
            raise InvalidArgument("a node has one embedding here, so leave embedding_field unset")
        return Query(query.query_embedding, k=k)

    def _by_words(self, query: VectorStoreQuery) -> Query:
        if _documents.TEXT not in self._collection.info().fields:
            raise InvalidArgument("to search for words, open NearfieldVectorStore with hybrid=True")
        if query.query_str is None:
            raise InvalidArgument("the query needs a query_str, to search for its words")
        return Query(text=query.query_str, field=_documents.TEXT, k=query.sparse_top_k)

    def _by_both(self, query: VectorStoreQuery) -> Fusion:
        """Weighs the rankings so that a node which is first in both scores 1."""
        alpha, parts = _share("alpha", query.alpha), {}
        if alpha > 0:
            depth = query.similarity_top_k if query.hybrid_top_k else None
            parts[self._by_vector(query, depth)] = alpha
        if alpha < 1:
            parts[self._by_words(query)] = 1 - alpha
        weights = [share * (_documents.RRF_CONSTANT + 1) for share in parts.values()]
        return Fusion(list(parts), weights=weights, constant=_documents.RRF_CONSTANT)

    # These override LlamaIndex's defaults, which would block the event loop.

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await to_thread(self.add, nodes, **kwargs)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await to_thread(self.delete, ref_doc_id, **delete_kwargs)

    async def adelete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        await to_thread(self.delete_nodes, node_ids, filters, **delete_kwargs)

    async def aclear(self) -> None:
        await to_thread(self.clear)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        return await to_thread(self.get_nodes, node_ids, filters)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await to_thread(self.query, query, **kwargs)

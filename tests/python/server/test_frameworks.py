"""The Qdrant stores of LangChain, LlamaIndex and Haystack, with nothing changed but their URL.

Each test imports its own framework, because that takes seconds.
"""

import os

import pytest

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
os.environ["LANGSMITH_TRACING"] = "false"

# A text's dense vector is its topic, and its sparse vector has its words. So the query's meaning
# finds the fruit, and its last word finds the tractor.
TEXTS = {
    "apples are crisp": {"kind": "fruit", "year": 2020},
    "pears are sweet": {"kind": "fruit", "year": 2022},
    "a tractor ploughs": {"kind": "machine", "year": 2021},
    "a drill bores": {"kind": "machine", "year": 2023},
}
APPLES, PEARS, TRACTOR, DRILL = TEXTS
QUERY = "snack tractor"
TOPICS = {APPLES: [3, 0], PEARS: [3, 1], DRILL: [1, 3], TRACTOR: [0, 3], QUERY: [3, 0.1]}
VOCABULARY = sorted({word for text in TOPICS for word in text.split()})


def dense(text):
    return [float(value) for value in TOPICS.get(text, [1, 1])]


def sparse(text):
    indices = sorted(VOCABULARY.index(word) for word in text.split())
    return {"indices": indices, "values": [1.0] * len(indices)}


def test_langchain(server, name):
    qdrant = pytest.importorskip("langchain_qdrant")
    embeddings = pytest.importorskip("langchain_core.embeddings")
    models = pytest.importorskip("qdrant_client").models

    class Topics(embeddings.Embeddings):
        embed_query = staticmethod(dense)

        def embed_documents(self, texts):
            return [dense(text) for text in texts]

    class Words(qdrant.SparseEmbeddings):
        def embed_query(self, text):
            return qdrant.SparseVector(**sparse(text))

        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

    hybrid = qdrant.QdrantVectorStore.from_texts(
        list(TEXTS),
        Topics(),
        list(TEXTS.values()),
        url=server.url,
        collection_name=name,
        sparse_embedding=Words(),
        retrieval_mode=qdrant.RetrievalMode.HYBRID,
    )
    store = qdrant.QdrantVectorStore(hybrid.client, name, Topics())

    def texts(documents):
        return [document.page_content for document in documents]

    assert texts(store.similarity_search(QUERY, 3)) == [APPLES, PEARS, DRILL]
    recent = models.FieldCondition(key="metadata.year", range=models.Range(gte=2022))
    assert texts(store.similarity_search(QUERY, filter=models.Filter(must=recent))) == [
        PEARS,
        DRILL,
    ]
    diverse = store.max_marginal_relevance_search(QUERY, 2, lambda_mult=0.5)
    assert texts(diverse)[0] == APPLES
    found = hybrid.similarity_search(QUERY, 2)
    assert set(texts(found)) == {APPLES, TRACTOR}

    ids = [document.metadata["_id"] for document in found]
    assert texts(store.get_by_ids(ids)) == texts(found)
    assert store.delete(ids)
    assert texts(store.similarity_search(QUERY)) == [PEARS, DRILL]


def test_llama_index(client, name):
    qdrant = pytest.importorskip("llama_index.vector_stores.qdrant")
    schema = pytest.importorskip("llama_index.core.schema")
    types = pytest.importorskip("llama_index.core.vector_stores.types")

    def words(texts):
        return tuple([sparse(text)[part] for text in texts] for part in ("indices", "values"))

    def node(text, metadata):
        source = {schema.NodeRelationship.SOURCE: schema.RelatedNodeInfo(node_id=metadata["kind"])}
        return schema.TextNode(
            text=text,
            metadata=metadata,
            excluded_embed_metadata_keys=list(metadata),
            embedding=dense(text),
            relationships=source,
        )

    store = qdrant.QdrantVectorStore(
        name, client, enable_hybrid=True, sparse_doc_fn=words, sparse_query_fn=words
    )
    ids = store.add([node(text, metadata) for text, metadata in TEXTS.items()])

    def search(k=4, **options):
        query = types.VectorStoreQuery(dense(QUERY), k, query_str=QUERY, **options)
        return [found.text for found in store.query(query).nodes]

    assert search(3) == [APPLES, PEARS, DRILL]
    recent = types.MetadataFilter(key="year", value=2022, operator=">=")
    assert search(filters=types.MetadataFilters(filters=[recent])) == [PEARS, DRILL]
    assert set(search(2, mode="hybrid", sparse_top_k=2)) == {APPLES, TRACTOR}

    store.delete("machine")
    store.delete_nodes(ids[:1])
    assert search() == [PEARS]


def test_haystack(server, name):
    stores = pytest.importorskip("haystack_integrations.document_stores.qdrant")
    retrievers = pytest.importorskip("haystack_integrations.components.retrievers.qdrant")
    data = pytest.importorskip("haystack.dataclasses")

    store = stores.QdrantDocumentStore(
        url=server.url,
        index=name,
        embedding_dim=2,
        use_sparse_embeddings=True,
        sparse_idf=True,
        progress_bar=False,
        payload_fields_to_index=[{"field_name": "meta.kind", "field_schema": "keyword"}],
    )
    documents = [
        data.Document(
            content=text,
            meta=metadata,
            embedding=dense(text),
            sparse_embedding=data.SparseEmbedding(**sparse(text)),
        )
        for text, metadata in TEXTS.items()
    ]
    assert store.write_documents([*documents, data.Document(content="not embedded")]) == 5

    def texts(result):
        return [document.content for document in result["documents"]]

    search = retrievers.QdrantEmbeddingRetriever(store).run
    assert texts(search(dense(QUERY), top_k=3)) == [APPLES, PEARS, DRILL]
    recent = {"field": "meta.year", "operator": ">=", "value": 2022}
    assert texts(search(dense(QUERY), recent)) == [PEARS, DRILL]
    assert {document.content for document in store.filter_documents(recent)} == {PEARS, DRILL}
    hybrid = retrievers.QdrantHybridRetriever(store).run
    found = hybrid(dense(QUERY), data.SparseEmbedding(**sparse(QUERY)), top_k=2)
    assert set(texts(found)) == {APPLES, TRACTOR}

    store.delete_documents([documents[0].id])
    store.delete_by_filter({"field": "meta.kind", "operator": "==", "value": "machine"})
    assert texts(search(dense(QUERY))) == [PEARS]
    assert store.count_documents() == 2

"""A LlamaIndex vector store on a Collection.

with NearfieldVectorStore("notes.nf", hybrid=True) as store:
    index = VectorStoreIndex.from_vector_store(store)
    index.insert_nodes(nodes)
    index.as_retriever(vector_store_query_mode="hybrid").retrieve("a question")
"""

from nearfield._optional import imports_for

with imports_for(__name__, "llama-index-core", ["fsspec", "llama_index"]):
    from nearfield.llama_index._store import NearfieldVectorStore

__all__ = ["NearfieldVectorStore"]

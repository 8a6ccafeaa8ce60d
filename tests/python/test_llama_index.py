"""The LlamaIndex store: alone, against LlamaIndex's own filters, and inside an index."""

import asyncio

import pytest

import nearfield as nf
from support import refused

pytest.importorskip("llama_index.core")

from llama_index.core import MockEmbedding, StorageContext, VectorStoreIndex
from llama_index.core import load_index_from_storage as load_index
from llama_index.core.schema import (
    Document,
    ImageNode,
    IndexNode,
    MediaResource,
    Node,
    NodeRelationship,
    RelatedNodeInfo,
    TextNode,
)
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from nearfield.llama_index import NearfieldVectorStore


def node(name, document, embedding, text, /, **metadata):
    source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=document)} if document else {}
    return TextNode(
        id_=name, text=text, embedding=embedding, metadata=metadata, relationships=source
    )


NODES = [
    node("a", "one", [1, 0], "Options override", year=2019, tags=["gpu", "cpu"], title="On GPUs"),
    node("b", "one", [1, 0.125], "Options are cached", year=2024, tags=["gpu"], title="", text="x"),
    node("c", "two", [0.5, 1], "Policy CMP0077", year=2022, tags=[], title=None, doc_id="mine"),
    node("d", None, [0, 1], "Installing targets", tags=["", "gpus"], **{"$id": "a", "x\\y": 1}),
]
EMBEDDING = MockEmbedding(embed_dim=2)


@pytest.fixture
def store():
    with NearfieldVectorStore(hybrid=True) as made:
        assert made.add(NODES) == list("abcd")
        yield made


def names(nodes):
    return "".join(one.node_id for one in nodes)


def where(key, operator, value=None):
    return MetadataFilters(filters=[MetadataFilter(key=key, operator=operator, value=value)])


def found(store, k=4, /, **query):
    defaults = {"query_embedding": [1, 0], "similarity_top_k": k}
    return "".join(store.query(VectorStoreQuery(**defaults | query)).ids)


def test_nodes_of_every_kind_come_back_whole(store):
    others = [
        ImageNode(id_="e", image_path="cat.png", embedding=[1, 1]),
        IndexNode(id_="f", index_id="other", text="{x}", embedding=[1, 2], metadata={"k": 1}),
        Node(id_="g", text_resource=MediaResource(text="words"), embedding=[1, 3]),
    ]
    store.add(others)
    assert store.get_nodes() == NODES + others
    assert names(store.get_nodes(["c", "unknown", "a", "c"])) == "ca"
    assert store.get_nodes([]) == []


def test_a_node_replaces_the_one_with_its_id(store):
    store.add([node("a", "two", [0, 1], "New")])
    assert [one.text for one in store.get_nodes(["a"])] == ["New"]
    assert len(store.client) == 4
    with refused("row 1 has no embedding", row=1):
        store.add([NODES[0], TextNode(text="bare")])


def test_records_that_were_written_by_other_means_are_text_nodes(store):
    store.client.add("e", [1, 1], {"text": "Imported", "page": 3})
    assert store.get_nodes(["e"]) == [node("e", None, [1, 1], "Imported", page=3)]


TESTS = [
    *(("year", operator, 2022) for operator in ["==", "!=", ">", ">=", "<", "<="]),
    *(("year", operator, [2019, 2022]) for operator in ["in", "nin"]),
    *(("tags", operator, ["gpu", "cpu"]) for operator in ["any", "all"]),
    *((key, "is_empty") for key in ["year", "tags", "title"]),
    ("tags", "all", []),
    ("tags", "contains", "gpu"),
    ("title", "contains", "GPU"),
    ("title", "text_match", "n GP"),
    ("text", "==", "x"),
    ("doc_id", "==", "mine"),
    ("$id", "==", "a"),
    ("x\\y", "==", 1),
]


def passing(filters):
    passes = build_metadata_filter_fn({one.node_id: one.metadata for one in NODES}.get, filters)
    return "".join(filter(passes, "abcd"))


@pytest.mark.parametrize("test", TESTS, ids=str)
def test_an_operator_means_what_it_does_in_llama_index(store, test):
    filters = where(*test)
    assert names(store.get_nodes(filters=filters)) == passing(filters) != ""
    assert found(store, filters=filters) == passing(filters)


@pytest.mark.parametrize("condition", ["and", "or", "not"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_condition_means_what_it_does_in_llama_index(store, condition, count):
    groups = [where("year", ">", 2020), where("tags", "contains", "gpu")][:count]
    flat = MetadataFilters(filters=[group.filters[0] for group in groups], condition=condition)
    nested = MetadataFilters(filters=groups, condition=condition)
    assert found(store, filters=flat) == found(store, filters=nested) == passing(flat)


def test_a_query_keeps_to_its_nodes_and_documents(store):
    assert found(store, node_ids=["b", "c"], doc_ids=["one"]) == "b"
    assert found(store, node_ids=[], doc_ids=[]) == "abcd"
    assert found(store, filters=where("doc_id", "==", "one")) == "ab"


def test_deleting_by_document_id_and_filter(store):
    store.delete("None")
    store.delete_nodes([])
    store.delete_nodes(["a", "c"], where("year", ">", 2020))
    assert names(store.get_nodes()) == "abd"
    store.delete("one")
    assert names(store.get_nodes()) == "d"
    for nothing in (None, MetadataFilters(filters=[MetadataFilters(filters=[])])):
        with refused("needs node_ids or filters"):
            store.delete_nodes(filters=nothing)
    store.delete_nodes(filters=where("year", "is_empty"))
    assert store.get_nodes() == []


def test_documents_whose_ids_spell_one_date_stay_apart(store):
    store.add([node("e", "2024-03-01", [1, 0], "e"), node("f", "2024-03-01T00:00Z", [1, 0], "f")])
    store.delete("2024-03-01")
    assert names(store.get_nodes()) == "abcdf"


@pytest.mark.parametrize(
    ("metric", "scores"), [("cosine", [1, 0]), ("dot", [2, 0]), ("euclidean", [1 / 2, 1 / 3])]
)
def test_a_higher_similarity_is_better(device, metric, scores):
    store = NearfieldVectorStore(metric=metric, device=device)
    assert found(store) == ""
    store.add([node("a", None, [2, 0], ""), node("b", None, [0, 3**0.5], "")])
    result = store.query(VectorStoreQuery([1, 0], 2))
    assert (names(result.nodes), result.similarities) == ("ab", pytest.approx(scores))


def test_the_modes_rank_by_words_by_both_and_for_diversity(store):
    words = {"query_str": "cmp0077"}
    assert found(store, mode="text_search", query_embedding=None, **words) == "c"
    assert found(store, mode="sparse", query_str="option", sparse_top_k=1) in {"a", "b"}
    assert found(store, 2, mode="hybrid", **words) == "ca"
    assert found(store, 2, mode="hybrid", alpha=1, **words) == "ab"
    assert found(store, 2, mode="hybrid", alpha=0, **words) == "c"
    assert found(store, 2, mode="hybrid", alpha=0.99, **words) == "ab"
    assert found(store, 1, mode="hybrid", hybrid_top_k=4, alpha=0.6, **words) == "ac"
    assert found(store, mode="hybrid", filters=where("year", "!=", 2022), **words) == "abd"
    best = store.query(VectorStoreQuery([0, 1], query_str="targets", mode="hybrid", alpha=0.3))
    assert best.similarities == pytest.approx([1])
    assert found(store, 2, mode="mmr", mmr_threshold=1) == "ab"
    assert found(store, 2, mode="mmr", mmr_threshold=0.2) == "ad"
    assert store.query(VectorStoreQuery([1, 0], 2, mode="mmr"), mmr_threshold=0.2).ids == ["a", "d"]


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ({"filters": where("title", "text_match_insensitive", "gpu")}, "TEXT_MATCH_INSENSITIVE"),
        ({"filters": {"year": 2020}}, "must be a MetadataFilters"),
        ({"mode": "svm"}, "mode is .svm."),
        ({"mode": "hybrid", "query_str": "a"}, "hybrid=True"),
        ({"mode": "hybrid", "alpha": 2}, "alpha is 2"),
        ({"embedding_field": "title"}, "embedding_field"),
        ({"query_embedding": None}, "needs a query_embedding"),
    ],
)
def test_what_cannot_be_answered_is_refused_by_name(query, says):
    with refused(says):
        found(NearfieldVectorStore(), **query)


def test_an_unknown_option_is_a_type_error(store):
    with pytest.raises(TypeError, match="did you mean 'hybrid'"):
        NearfieldVectorStore(hybird=True)
    with pytest.raises(TypeError, match="mmr_treshold"):
        store.query(VectorStoreQuery([1, 0]), mmr_treshold=1)


def test_the_async_calls_do_the_same(store):
    async def run():
        await store.adelete("one")
        await store.adelete_nodes(["c"])
        assert await store.async_add(NODES[:1]) == ["a"]
        assert names(await store.aget_nodes()) == "da"
        assert (await store.aquery(VectorStoreQuery([1, 0]), exact=True)).ids == ["a"]
        await store.aclear()

    asyncio.run(run())
    assert store.get_nodes() == []


@pytest.mark.usefixtures("folder")
def test_an_index_is_built_persisted_reloaded_and_updated():
    settings = {"embed_model": EMBEDDING, "transformations": [lambda nodes, **_: nodes]}
    context = StorageContext.from_defaults(vector_store=NearfieldVectorStore(hybrid=True))
    VectorStoreIndex(NODES, storage_context=context, **settings)
    context.persist("saved")
    with NearfieldVectorStore.from_persist_dir("saved") as store:
        context = StorageContext.from_defaults(vector_store=store, persist_dir="saved")
        index = load_index(context, **settings)
        index.delete_ref_doc("one")
        index.insert(Document(id_="e", text="More options"))
        context.persist("saved")
    with NearfieldVectorStore.from_persist_dir("saved", read_only=True) as store:
        index = VectorStoreIndex.from_vector_store(store, **settings)
        retriever = index.as_retriever(vector_store_query_mode="text_search")
        assert [hit.text for hit in retriever.retrieve("option")] == ["More options"]
    with pytest.raises(nf.StorageError, match="does not exist"):
        NearfieldVectorStore.from_persist_dir("elsewhere")

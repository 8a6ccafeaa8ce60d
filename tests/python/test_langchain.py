"""The LangChain vector store: LangChain's own suite, and what that leaves out."""

import asyncio
import copy
import inspect
import math
import uuid
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore
from langchain_tests.integration_tests import VectorStoreIntegrationTests
from langsmith import tracing_context

import nearfield as nf
import nearfield.langchain
from nearfield.langchain import NearfieldVectorStore
from support import METRICS, refused, run_script

pytestmark = pytest.mark.allow_hosts(["127.0.0.1", "::1"])


@pytest.fixture(autouse=True)
def no_tracing():
    """A retriever would send its runs to LangSmith if the developer's environment said so."""
    with tracing_context(enabled=False):
        yield


@pytest.mark.anyio
class TestLangChainsOwnSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture(params=["in memory", "on a file with a graph"])
    def vectorstore(self, request, tmp_path, device):
        options = {} if request.param == "in memory" else {"path": tmp_path / "a", "index": "hnsw"}
        with NearfieldVectorStore(self.get_embeddings(), device=device, **options) as store:
            yield store


class Spelt(Embeddings):
    """A text spells out its vector."""

    def embed_query(self, text):
        return [float(word) for word in text.split()]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Remote(Embeddings):
    """Can only be awaited."""

    embed_query = embed_documents = None

    async def aembed_query(self, text):
        return Spelt().embed_query(text)

    async def aembed_documents(self, texts):
        return Spelt().embed_documents(texts)


EAST = "1 0"
DOCUMENTS = [
    Document("4 1", id="near", metadata={"year": 2019, "tags": ["a"]}),
    Document("4 1.1", id="twin", metadata={"year": 2021, "tags": ["a", "b"]}),
    Document("3 -4", id="aside", metadata={"year": 2023, "by": {"name": "Ada"}}),
    Document("-2 0", id="opposite", metadata={"year": 2025}),
]


def names(documents):
    return [document.id for document in documents]


@pytest.fixture
def store(device):
    return NearfieldVectorStore.from_documents(DOCUMENTS, Spelt(), device=device)


@pytest.mark.parametrize(
    ("metric", "scores", "relevance"),
    [
        ("cosine", [1, 0, -1], [1, 0.5, 0]),
        ("dot", [1, 0, -1], [0.75, 0.5, 0.25]),
        ("euclidean", [0, math.sqrt(2), 2], [1, math.sqrt(2) - 1, 1 / 3]),
    ],
)
def test_scores_are_the_metrics_and_relevance_follows_them(metric, scores, relevance):
    store = NearfieldVectorStore.from_texts(["0 1", "-1 0", EAST], Spelt(), metric=metric)
    for found, expected in [
        (store.similarity_search_with_score(EAST), scores),
        (store.similarity_search_with_score_by_vector([1, 0]), scores),
        (store.similarity_search_with_relevance_scores(EAST), relevance),
    ]:
        assert [document.page_content for document, _ in found] == [EAST, "0 1", "-1 0"]
        assert [score for _, score in found] == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("length", [1e-3, 1, 1e3])
def test_relevance_is_from_0_to_1_and_tells_vectors_of_any_length_apart(metric, length):
    texts = [f"{length * math.cos(angle)} {length * math.sin(angle)}" for angle in range(4)]
    store = NearfieldVectorStore.from_texts(texts, Spelt(), metric=metric)
    relevance = [score for _, score in store.similarity_search_with_relevance_scores(texts[0])]
    assert 1 >= relevance[0] > relevance[1] > relevance[2] > relevance[3] >= 0


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, ["near", "twin", "aside", "opposite"]),
        ({"year": {"$gte": 2021, "$lt": 2025}}, ["twin", "aside"]),
        ({"$or": [{"tags": "b"}, {"by.name": "Ada"}]}, ["twin", "aside"]),
        ({"$not": {"tags": "a"}}, ["aside", "opposite"]),
        ({"text": {"$exists": True}}, []),
    ],
)
def test_every_search_takes_a_filter(store, where, expected):
    for documents in [
        store.similarity_search(EAST, filter=where),
        store.similarity_search_by_vector([1, 0], filter=where),
        [document for document, _ in store.similarity_search_with_score(EAST, filter=where)],
        store.search(EAST, "similarity_score_threshold", filter=where, score_threshold=0.0),
        store.max_marginal_relevance_search(EAST, lambda_mult=1, filter=where),
        store.max_marginal_relevance_search_by_vector([1, 0], lambda_mult=1, filter=where),
        store.as_retriever().invoke(EAST, filter=where),
    ]:
        assert names(documents) == expected


def test_mmr_passes_over_a_near_copy(store):
    assert names(store.similarity_search(EAST, k=2)) == ["near", "twin"]
    assert names(store.max_marginal_relevance_search(EAST, k=2)) == ["near", "aside"]
    assert names(store.max_marginal_relevance_search(EAST, k=2, fetch_k=2)) == ["near", "twin"]
    assert len(store.max_marginal_relevance_search(EAST, k=3, fetch_k=1)) == 3


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("similarity", {"k": 1, "filter": {"year": {"$gt": 2019}}}, ["twin"]),
        ("similarity", {"k": 1, "exclude": ["near"], "exact": True}, ["twin"]),
        ("similarity_score_threshold", {"score_threshold": 0.9}, ["near", "twin"]),
        ("similarity_score_threshold", {"score_threshold": 0.7, "filter": {"tags": "b"}}, ["twin"]),
        ("mmr", {"k": 2, "filter": {"year": {"$gt": 2019}}}, ["twin", "aside"]),
    ],
)
def test_retrievers_agree_and_the_async_ones_await_the_model(store, kind, options, expected):
    retriever = store.as_retriever(search_type=kind, search_kwargs=options)
    assert names(retriever.invoke(EAST)) == expected

    remote = NearfieldVectorStore(Remote())
    asyncio.run(remote.aadd_documents(DOCUMENTS))
    retriever = remote.as_retriever(search_type=kind, search_kwargs=options)
    assert names(asyncio.run(retriever.ainvoke(EAST))) == expected


def test_an_empty_store_finds_nothing():
    store = NearfieldVectorStore.from_texts([], Remote())
    assert asyncio.run(store.aadd_texts([])) == []
    assert asyncio.run(store.amax_marginal_relevance_search(EAST)) == []
    assert asyncio.run(store.asimilarity_search_with_relevance_scores(EAST)) == []


def test_delete_takes_ids_a_filter_or_both(store):
    assert store.delete([]) is True
    store.delete(["near", "aside"], filter={"tags": "a"})
    assert names(store.similarity_search(EAST)) == ["twin", "aside", "opposite"]
    asyncio.run(store.adelete(filter={"year": {"$gt": 2021}}))
    assert names(store.similarity_search(EAST)) == ["twin"]


@pytest.mark.parametrize("where", [None, {}, {"$and": [{}]}])
def test_delete_never_takes_everything_by_accident(store, where):
    with pytest.raises(nf.InvalidArgument, match="clear"):
        store.delete(filter=where)
    assert len(store.collection) == len(DOCUMENTS)


def test_get_by_ids_keeps_the_order_asked(store):
    assert store.get_by_ids(["aside", "none", "near", "aside"]) == [DOCUMENTS[2], DOCUMENTS[0]]


KEYS = st.from_regex(r"[_$\\]{0,3}(text|id|metadata|page_content)?(\.a|\n|_)?", fullmatch=True)


@given(st.dictionaries(KEYS, st.integers(0, 9), max_size=8))
def test_metadata_with_any_keys_comes_back_and_can_be_filtered(metadata):
    document = Document(EAST, id="a", metadata=copy.deepcopy(metadata))
    store = NearfieldVectorStore.from_documents([document, Document(EAST, id="b")], Spelt())
    assert document.metadata == metadata
    assert store.get_by_ids(["a"]) == [document]
    for key, value in metadata.items():
        escaped = key.replace("\\", "\\\\").replace(".", "\\.")
        escaped = "\\" + escaped if escaped.startswith("$") else escaped
        assert store.similarity_search(EAST, filter={escaped: value}) == [document]


def test_a_filter_on_the_key_text_means_the_documents_own():
    metadatas = [{"text": "a", "_text": "b"}, {"text": {"text": "a"}}, {"text.text": "a"}]
    store = NearfieldVectorStore.from_texts([EAST] * 3, Spelt(), metadatas, ids=["0", "1", "2"])
    assert [document.metadata for document in store.similarity_search(EAST)] == metadatas
    for where, expected in [
        ({"text": EAST}, []),
        ({"_text": "a"}, []),
        ({"text": "a", "_text": "b"}, ["0"]),
        ({"text.text": "a"}, ["1", "2"]),
        ({r"text\.text": "a"}, ["2"]),
        ({"$.text.text": "a"}, ["1"]),
        ({'$["text.text"]': "a"}, ["2"]),
        ({"$atLeast": {"count": 2, "of": [{"text": "a"}, {"$['_text']": "b"}]}}, ["0"]),
        ({"$not": {"$or": ({"text": "a"}, {"$and": [{r"text\.text": "a"}]})}}, ["1"]),
    ]:
        assert names(store.similarity_search(EAST, filter=where)) == expected, where
    store.delete(filter={"text": "a"})
    assert names(store.similarity_search(EAST)) == ["1", "2"]


OWN_KEYS = ["text", "_text", "text.a", "text.a.b", "_text.a", "__text.b", "other"]
VALUES = st.recursive(
    st.integers(0, 2),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "b", "a.b"]), inner, max_size=2)
    ),
    max_leaves=4,
)
CONDITIONS = [1, {"$ne": 1}, {"$nin": [0, 2]}, {"$exists": False}, {"$gt": 0, "$lt": 2, "$ne": 0}]


@given(st.lists(st.dictionaries(st.sampled_from(OWN_KEYS), VALUES), min_size=1, max_size=6))
@example([{"text": 0, "_text.a": 1}, {"text": {"a": 1}, "_text.a": 1}, {"_text": 0, "__text.b": 1}])
def test_a_dotted_filter_matches_as_it_would_on_the_metadata_alone(metadatas):
    ids = [str(number) for number in range(len(metadatas))]
    store = NearfieldVectorStore.from_texts([EAST] * len(ids), Spelt(), metadatas, ids=ids)
    plain = nf.Collection(device="cpu")
    plain.add(ids, [[1, 0]] * len(ids), metadatas)
    for key in ("text.a", "text.a.b", "text.b", r"text\.a", "_text.a", "_text.b", "text"):
        for condition in CONDITIONS:
            where = {key: condition}
            expected = [record.id for record in plain.records(where)]
            assert names(store.similarity_search(EAST, 9, filter=where)) == expected, where


def is_recent(document):
    return document.metadata["year"] > 2021


def contents(documents):
    return [(document.page_content, document.metadata) for document in documents]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("similarity", {"k": 3, "score_threshold": 0.99}),
        ("similarity", {"k": 3, "fetch_k": 1, "lambda_mult": 0.1}),
        ("similarity", {"k": 9, "filter": None, "verbose": False}),
        ("similarity", {"k": 1, "filter": is_recent}),
        ("similarity", {"k": 3, "filter": is_recent}),
        ("similarity", {"filter": lambda document: False}),
        ("mmr", {"k": 2, "fetch_k": 3, "score_threshold": 0.99}),
        ("mmr", {"k": 2, "fetch_k": 2, "filter": lambda document: document.id != "near"}),
    ],
)
def test_a_retriever_finds_what_langchains_own_store_does(store, kind, options):
    theirs = InMemoryVectorStore.from_documents(DOCUMENTS, Spelt())
    expected = theirs.as_retriever(search_type=kind).invoke(EAST, **options)
    retriever = store.as_retriever(search_type=kind, search_kwargs=options)
    assert retriever.invoke(EAST) == asyncio.run(retriever.ainvoke(EAST)) == expected


def test_a_retriever_with_a_threshold_takes_the_options_of_the_others(store):
    options = {"score_threshold": 0.5, "fetch_k": 1, "lambda_mult": 0, "filter": is_recent}
    retriever = store.as_retriever(search_type="similarity_score_threshold", search_kwargs=options)
    assert names(retriever.invoke(EAST)) == ["aside"]


TEXTS = ["1 0", "1 1", "0 1"]


@pytest.mark.parametrize(
    "write",
    [
        lambda store: store.add_texts(TEXTS, [], ids=[]),
        lambda store: store.add_texts(TEXTS, ids=["a", "", None], batch_size=2),
        lambda store: store.add_texts(TEXTS, ids=["a", "b", "a"]),
        lambda store: store.add_documents(DOCUMENTS, ids=[]),
        lambda store: store.add_documents(DOCUMENTS, ids=None),
        lambda store: store.add_documents(DOCUMENTS, list("abcd")),
        lambda store: store.add_documents([], ids=[]),
        lambda store: asyncio.run(store.aadd_documents(DOCUMENTS, ids=[], batch_size=1)),
        lambda store: asyncio.run(store.aadd_texts(TEXTS, [], ids=[])),
    ],
)
def test_a_write_does_what_it_does_to_langchains_own_store(write):
    def outcome(store):
        ids = write(store)
        chosen = [name if len(name) < 36 else uuid.UUID(name).version for name in ids]
        return chosen, contents(store.similarity_search(EAST, 9))

    assert outcome(NearfieldVectorStore(Spelt())) == outcome(InMemoryVectorStore(Spelt()))


def test_a_new_store_takes_langchains_options_and_may_await_its_model():
    store = NearfieldVectorStore.from_documents(DOCUMENTS, Spelt(), batch_size=2)
    assert store.similarity_search(EAST) == DOCUMENTS
    store = asyncio.run(NearfieldVectorStore.afrom_documents(DOCUMENTS, Remote(), batch_size=2))
    assert store.similarity_search_by_vector([1, 0]) == DOCUMENTS
    store = NearfieldVectorStore.from_texts(TEXTS, Spelt(), metadatas=[], ids=[])
    assert contents(store.similarity_search(EAST)) == [(text, {}) for text in TEXTS]


def test_a_function_chooses_what_to_delete(store):
    store.delete(["near", "aside", "none"], filter=is_recent)
    assert names(store.similarity_search(EAST)) == ["near", "twin", "opposite"]
    store.delete(filter=is_recent)
    assert names(store.similarity_search(EAST)) == ["near", "twin"]


def test_ids_and_metadata_are_converted_as_a_collections_are():
    store, name = NearfieldVectorStore(Spelt()), uuid.UUID(int=7)
    metadata = {"source": Path("a.md"), "owner": name, "rating": np.float32(4.7), "gap": math.nan}
    assert store.add_texts(TEXTS[:2], [metadata, None], ids=[name, np.int64(0)]) == [str(name), "0"]
    [document] = store.get_by_ids([name])
    assert document.metadata == {"source": "a.md", "owner": str(name), "rating": 4.7}
    assert store.similarity_search(EAST, filter={"source": Path("a.md")}) == [document]
    store.delete([name, 0])

    table = pd.DataFrame({"id": ["a", "b"], "text": TEXTS[:2], "year": [2020, None]})
    assert store.add_texts(table.text, table[["year"]], ids=table.id) == ["a", "b"]
    assert contents(store.similarity_search(EAST)) == [("1 0", {"year": 2020}), ("1 1", {})]


def test_texts_and_metadatas_may_be_columns_and_a_null_cell_is_no_metadata():
    pa = pytest.importorskip("pyarrow")
    for column in (pd.Series, pa.array):
        store = NearfieldVectorStore(Spelt())
        store.add_texts(column(TEXTS[:2]), column([{"year": 2020}, None]))
        assert contents(store.similarity_search(EAST)) == [("1 0", {"year": 2020}), ("1 1", {})]


@pytest.mark.parametrize(
    "arguments",
    [{"texts": ["a", math.nan]}, {"metadatas": [{}, "b"]}, {"ids": ["a", math.nan]}],
    ids=repr,
)
def test_a_bad_entry_is_named_before_embedding(arguments):
    with refused("row 1|id 1", row=1):
        NearfieldVectorStore(Remote()).add_texts(**{"texts": ["a", "b"]} | arguments)


def test_the_stored_form_is_the_one_that_earlier_files_have():
    metadata = {"day": date(2024, 3, 1), "text": 1, "_text": 2, "texts": {"text": 3}}
    store = NearfieldVectorStore.from_texts([EAST], Spelt(), [metadata], ids=["a"])
    assert store.collection.get(["a"])[0].metadata == {
        "text": EAST,
        "day": "2024-03-01T00:00:00.000000Z",
        "_text": 1,
        "__text": 2,
        "texts": {"text": 3},
    }


def test_records_that_were_written_directly_are_documents():
    store = NearfieldVectorStore(Spelt())
    store.collection.add(["a", "b"], [[1, 0], [0, 1]], [{"text": "words", "n": 1}, {"n": 2}])
    assert store.similarity_search(EAST) == [
        Document("words", id="a", metadata={"n": 1}),
        Document("", id="b", metadata={"n": 2}),
    ]


def test_a_file_keeps_its_documents_and_its_metric(tmp_path):
    path = tmp_path / "store.nf"
    options = {"path": path, "metric": "euclidean", "storage": "f16"}
    with asyncio.run(NearfieldVectorStore.afrom_documents(DOCUMENTS, Spelt(), **options)) as store:
        with pytest.raises(nf.Busy):
            NearfieldVectorStore(Spelt(), path, exclusive=True)
        before = store.similarity_search_with_relevance_scores(EAST)
    store.close()
    with pytest.raises(nf.Error, match="closed"):
        store.similarity_search(EAST)
    assert list(tmp_path.iterdir()) == [path]

    with NearfieldVectorStore(Spelt(), path) as store:
        assert store.get_by_ids(names(DOCUMENTS)) == DOCUMENTS
        assert store.similarity_search_with_relevance_scores(EAST) == before


def test_stores_on_one_file_see_each_others_writes(tmp_path):
    one, other = (NearfieldVectorStore(Spelt(), tmp_path / "store.nf") for _ in range(2))
    follower = NearfieldVectorStore(Spelt(), tmp_path / "store.nf", read_only=True, follow=True)
    one.add_documents(DOCUMENTS)
    other.delete(names(DOCUMENTS[:1]))
    for store in (one, other, follower):
        assert store.get_by_ids(names(DOCUMENTS)) == DOCUMENTS[1:]


def test_a_reader_catches_up_when_asked(tmp_path):
    with (
        NearfieldVectorStore(Spelt(), tmp_path / "store.nf") as writer,
        NearfieldVectorStore(Spelt(), tmp_path / "store.nf", read_only=True) as reader,
    ):
        writer.add_documents(DOCUMENTS)
        assert reader.similarity_search(EAST) == []
        reader.collection.refresh()
        assert reader.similarity_search(EAST) == DOCUMENTS


def test_a_failed_from_texts_adds_nothing_and_lets_go_of_the_file(tmp_path):
    with pytest.raises(nf.InvalidArgument) as caught:  # Its traceback keeps the store alive.
        NearfieldVectorStore.from_texts([EAST, "nan 0"], Spelt(), path=tmp_path / "store.nf")
    with nf.Collection(tmp_path / "store.nf") as collection:
        assert (len(collection), caught.value.row) == (0, 1)


def test_langchains_indexing_keeps_the_store_in_step():
    store = NearfieldVectorStore(DeterministicFakeEmbedding(size=4))
    options = {"cleanup": "full", "key_encoder": "sha256"}
    ledger = InMemoryRecordManager("test")
    index([Document("kept"), Document("dropped")], ledger, store, **options)
    index([Document("kept"), Document("new")], ledger, store, **options)
    assert {document.page_content for document in store.similarity_search("a")} == {"kept", "new"}


def test_texts_may_come_from_a_generator():
    store = NearfieldVectorStore(Spelt())
    ids = store.add_texts(f"1 {number}" for number in range(3))
    assert names(store.similarity_search(EAST)) == ids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "a"}, "texts is 'a'"),
        ({"texts": ["a", "b"], "ids": ["1"]}, "2 texts, but ids for 1"),
        ({"texts": ["a", "b"], "ids": "12"}, "ids is '12'"),
        ({"texts": ["a"], "metadatas": [{}, {}]}, "1 texts, but metadatas for 2"),
        ({"texts": ["a"], "metadatas": {"n": 1}}, "an entry for each text"),
    ],
)
def test_arguments_that_do_not_line_up_are_refused_before_embedding(arguments, message):
    with refused(message):
        NearfieldVectorStore(Remote()).add_texts(**arguments)


def test_other_mistakes_are_named(store):
    with refused("embedding is 'store.nf'"):
        NearfieldVectorStore("store.nf")
    with refused(r"unknown operator \"\$regex\""):
        store.similarity_search(EAST, filter={"year": {"$regex": 1}})
    with refused("one vector"):
        store.similarity_search_by_vector([[1, 0]])
    with refused("lambda_mult is 2"):
        store.max_marginal_relevance_search(EAST, lambda_mult=2)
    with refused("k is 0"):
        store.max_marginal_relevance_search(EAST, k=0)


@pytest.mark.parametrize(
    ("call", "given", "meant"),
    [
        (lambda store, **options: store.similarity_search(EAST, **options), "filters", "filter"),
        (lambda store, **options: store.similarity_search(EAST, **options), "where", "filter"),
        (lambda store, **options: store.as_retriever().invoke(EAST, **options), "top_k", "k"),
        (lambda store, **options: store.search(EAST, "mmr", **options), "fetchk", "fetch_k"),
        (lambda store, **options: store.add_texts([EAST], **options), "metadata", "metadatas"),
        (lambda store, **options: store.add_documents(DOCUMENTS, **options), "id", "ids"),
        (lambda store, **options: store.delete(**options), "where", "filter"),
        (lambda store, **options: store.from_texts([], Spelt(), **options), "id", "ids"),
        (lambda _, **options: NearfieldVectorStore(Spelt(), **options), "filename", "path"),
        (lambda _, **options: NearfieldVectorStore(**options), "embeddings", "embedding"),
    ],
)
def test_an_option_that_langchain_does_not_know_is_an_error(store, call, given, meant):
    with pytest.raises(TypeError, match=rf"'{given}'; did you mean '{meant}'\?"):
        call(store, **{given: None})
    assert len(store.collection) == len(DOCUMENTS)


def test_nothing_is_public_by_accident():
    module = nearfield.langchain
    defined = [name for name, value in vars(module).items() if inspect.getmodule(value) is module]
    assert [name for name in defined if not name.startswith("_")] == module.__all__
    added = set(dir(NearfieldVectorStore(Spelt()))) - set(dir(VectorStore))
    assert {name for name in added if not name.startswith("_")} == {
        "close",
        "collection",
        "similarity_search_with_score_by_vector",
    }


def test_a_missing_langchain_is_named_with_its_install_command():
    words = run_script("""
        import sys
        sys.modules["langchain_core"] = None
        try:
            import nearfield.langchain
        except ImportError as error:
            print(error)
    """)
    assert words[-3:] == ["pip", "install", "langchain-core"]


class Seeded(Embeddings):
    """A random vector for each text, so that only keywords can find the right document."""

    def embed_query(self, text):
        return np.random.default_rng(list(text.encode())).standard_normal(6).tolist()

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


NUMBERED = [f"error E{number}" for number in range(60)]


def test_a_hybrid_store_finds_keywords_in_every_kind_of_search(tmp_path):
    NearfieldVectorStore.from_texts(NUMBERED, Seeded(), path=tmp_path / "old.nf").close()
    with NearfieldVectorStore(Seeded(), tmp_path / "old.nf", hybrid=True) as store:
        for kind in ("similarity", "mmr", "similarity_score_threshold"):
            options = {"k": 1, "score_threshold": 0.6}
            retriever = store.as_retriever(search_type=kind, search_kwargs=options)
            for found in (retriever.invoke("E17"), asyncio.run(retriever.ainvoke("E17"))):
                assert [document.page_content for document in found] == ["error E17"]
        [(_, relevance)] = store.similarity_search_with_relevance_scores("error E17", k=1)
        assert relevance == pytest.approx(1)
        [other] = store.similarity_search(
            "E17 E3", 1, filter=lambda one: "7" not in one.page_content
        )
        assert other.page_content == "error E3"


def test_replace_where_swaps_a_sources_documents():
    metadata = [{"text": "a"}, {"text": "a"}, {"text": "b"}]
    store = NearfieldVectorStore.from_texts(["1", "2", "3"], Seeded(), metadata, ids=list("xyz"))
    store.add_texts(["4"], metadata[:1], ids=["w"], replace_where={"text": "a"})
    assert names(store.get_by_ids(list("wxyz"))) == ["w", "z"]
    asyncio.run(store.aadd_documents([], replace_where={"text": "b"}))
    assert names(store.get_by_ids(list("wxyz"))) == ["w"]


@pytest.mark.parametrize("lambda_mult", [0, 0.3, 0.5, 1])
def test_mmr_picks_as_langchains_own_store_does(lambda_mult):
    stores = [
        kind.from_texts(NUMBERED, Seeded(), ids=NUMBERED)
        for kind in (NearfieldVectorStore, InMemoryVectorStore)
    ]
    for query in "abcde":
        ours, theirs = (
            one.max_marginal_relevance_search(query, 6, 25, lambda_mult) for one in stores
        )
        assert names(ours) == names(theirs)


@pytest.mark.parametrize("options", [{"offset": 1}, {"group_by": "year"}])
def test_pages_and_groups_refuse_a_function_that_would_filter_them_afterwards(options):
    store = NearfieldVectorStore.from_texts(NUMBERED, Seeded())
    with refused("a dict, not a function"):
        store.similarity_search("E1", filter=bool, **options)

"""`model=` and `embed=`, with a stand-in for sentence-transformers."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from support import refused

MODEL = "someone/model"
TEXTS = [{"body": "Refunds take a week"}, {"body": "Knead the dough"}]


def ids(hits):
    return [hit.id for hit in hits]


def lengths(texts):
    return [[len(text), 1] for text in texts]


def vectors_of(collection):
    return {one.id: np.asarray(one.vector).tolist() for one in collection.records()}


@pytest.fixture
def docs(device):
    return nf.Collection(text="body", embed=lengths, metric="dot", device=device)


def test_a_model_is_loaded_when_text_is_first_given_and_uses_its_prompts(stand_in):
    docs = nf.Collection("docs.nf", text="body", model=MODEL, device="cpu")
    docs.upsert("own", np.ones(384), {"body": "Mine"})
    assert ids(docs.search(text="mine", field="text")) == ["own"]
    assert stand_in.loads == []

    docs.upsert(["a", "b"], None, TEXTS)
    assert ids(docs.search(text="money", k=1)) == ["a"]
    assert stand_in.encoded == [("document", [one["body"] for one in TEXTS]), ("query", ["money"])]
    assert [load["trust_remote_code"] for load in stand_in.loads] == [False]


def test_a_url_stays_text_for_a_model_that_takes_images(stand_in):
    stand_in.SentenceTransformer.modalities = ("text", "image")
    url = "http://localhost/cat.png"
    nf.Collection(text="body", model=MODEL, device="cpu").add("a", None, {"body": url})
    assert stand_in.encoded == [("document", [{"text": url}])]


def test_text_alone_is_hybrid_unless_a_field_is_named(stand_in):
    docs = nf.Collection(text="body", model=MODEL, device="cpu")
    assert docs.search(text="dough") == []
    docs.add(["a", "b"], None, TEXTS)
    assert [hit.score for hit in docs.search(text="dough")] == pytest.approx([2 / 11, 1 / 12])
    assert ids(docs.search(text="dough", field="text")) == ["b"]
    assert docs.search(text="dough", field="") == docs.search(stand_in.count_words("dough"))
    assert list(map(ids, docs.search(text=["money", "dough"], k=1))) == [["a"], ["b"]]
    assert ids(docs.search(nf.Fusion([nf.Query(text="money", field="")]), k=1)) == ["a"]
    own = stand_in.count_words("dough")
    assert docs.search(nf.Query(own), text="money") == docs.search(own, text="money")
    snapshot = docs.snapshot()
    docs.close()
    assert snapshot.ids(snapshot.search(text="money", k=1).rows) == ["a"]


def test_the_file_keeps_the_name_and_the_revision(stand_in):
    first = stand_in.LATEST
    with nf.Collection("docs.nf", text="body", model=MODEL) as docs:
        docs.upsert(["a", "b"], None, TEXTS)
        assert (docs.info().model, docs.info().model_revision) == (MODEL, first)
    with refused("someone/other.*someone/model"):
        nf.Collection("docs.nf", model="someone/other")

    stand_in.LATEST = "b" * 40
    stand_in.download(MODEL, None)
    for name in (MODEL, None):
        with nf.Collection("docs.nf", model=name, read_only=True) as docs:
            assert ids(docs.search(text="money", k=1)) == ["a"]
    _, named, unnamed = stand_in.loads
    assert (named["revision"], named["local_files_only"]) == (first, False)
    assert (Path(unnamed["name"]).name, unnamed["local_files_only"]) == (first, True)


@pytest.mark.parametrize(
    ("name", "revision"),
    [("someone/absent", ""), ("local/model", ""), ("local", ""), ("./local/model", ""),
     ("{folder}/local/model", ""), (MODEL, "../../../local/model"), (MODEL, "c" * 40)],
)  # fmt: skip
def test_a_name_from_a_file_is_never_a_download_or_a_folder(stand_in, folder, name, revision):
    stand_in.download(MODEL, None)
    Path("local/model").mkdir(parents=True)
    Path("local/model/modules.json").touch()
    with nf.Collection("docs.nf", text="body") as docs:
        docs.upsert(["a", "b"], None, TEXTS)
        docs._set_model(name.format(folder=folder), revision)
    with nf.Collection("docs.nf") as docs:
        with pytest.raises(nf.Error, match=r"not in the local cache|not a commit"):
            docs.search(text="dough")
        assert ids(docs.search(text="dough", field="text")) == ["b"]
    assert stand_in.loads == []


def test_the_caller_may_name_a_folder_and_collections_share_it(stand_in):
    Path("mine").mkdir()
    both = [nf.Collection(text="body", model="mine", device="cpu") for _ in range(2)]
    for docs in both:
        docs.upsert(["a", "b"], None, TEXTS)
        assert docs.info().model_revision is None
    assert [load["name"] for load in stand_in.loads] == ["mine"]


def test_a_model_that_cannot_be_used_says_why_and_changes_nothing(stand_in, monkeypatch):
    docs = nf.Collection(text="body", model="no/such/model")
    with pytest.raises(nf.Error, match="'no/such/model' cannot be loaded"):
        docs.upsert(["a", "b"], None, TEXTS)
    stand_in.__version__ = "5.2.0"
    with pytest.raises(nf.Error, match="6 or later"):
        docs.upsert(["a", "b"], None, TEXTS)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(nf.Error, match="pip install sentence_transformers"):
        docs.upsert(["a", "b"], None, TEXTS)
    assert len(docs) == 0


def test_a_long_write_reports_its_progress_and_may_time_out(stand_in):
    docs, seen = nf.Collection(text="body", model=MODEL, device="cpu"), []
    metadata = [{"body": f"number {number}"} for number in range(600)]
    with pytest.raises(nf.Timeout):
        docs.add(range(600), None, metadata, timeout=0)
    docs.add(range(600), None, metadata, progress=lambda *report: seen.append(report))
    assert seen[:3] == [("embed", 0, 600), ("embed", 512, 600), ("embed", 600, 600)]
    assert np.allclose(
        docs.get(599)[0].vector.nonzero(), stand_in.count_words("number 599").nonzero()
    )


def test_threads_share_one_load(stand_in):
    docs = nf.Collection(text="body", model=MODEL, device="cpu")

    def write_and_find(number):
        docs.upsert(number, None, {"body": "old"})
        docs.update(number, {"body": f"word{number}"})
        return docs.search(text=f"word{number}", k=1)[0].id

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_find, range(16))) == list(map(str, range(16)))
    assert len(stand_in.loads) == 1


def test_only_records_with_text_and_no_vector_are_embedded(docs):
    metadata = [{"body": "abc"}, {"body": "ignored"}, {"body": " "}, {}, {"body": ["a", "bc"]}]
    docs.add(list("abcde"), [None, [9, 9], None, None, None], iter(metadata))
    assert vectors_of(docs) == {"a": [3, 1], "b": [9, 9], "c": None, "d": None, "e": [4, 1]}

    docs.add_field("terms", nf.Sparse())
    docs.upsert("a", {"terms": {7: 1}}, {"body": "abcde"})
    assert (vectors_of(docs)["a"], docs.get("a")[0].vectors["terms"]) == ([5, 1], {7: 1})


def test_an_update_of_the_text_embeds_again_only_what_the_model_made(docs):
    docs.add(["made", "own", "bare"], [None, [9, 9], None], [{"body": "a"}, {"body": "b"}, {}])
    assert docs.update(where={}, metadata={"n": 1}) == 3
    assert list(vectors_of(docs).items()) == [("made", [1, 1]), ("own", [9, 9]), ("bare", None)]

    assert docs.update(["made", "own", "bare"], [{"body": "xx"}, {"body": "y"}, {"n": 2}]) == 3
    assert vectors_of(docs) == {"made": [2, 1], "own": [9, 9], "bare": None}
    assert docs.update(where={"n": 2}, metadata={"body": "zzz"}) == 1
    assert docs.update(["made", "bare"], {"body": "four"}, where={"n": 1}) == 1
    assert vectors_of(docs) == {"made": [4, 1], "own": [9, 9], "bare": [3, 1]}

    docs.update("bare", {"body": "mine"}, vectors=[[7, 7]])
    docs.update(where={}, remove_keys=["body"])
    assert vectors_of(docs) == {"made": None, "own": [9, 9], "bare": [7, 7]}


def test_a_nested_text_key_is_followed():
    docs = nf.Collection(text="page.body", embed=lengths, metric="dot", device="cpu")
    docs.add("a", None, {"page": {"body": "one"}})
    docs.update("a", {"page": {"body": "three"}, "pages": 2})
    assert vectors_of(docs) == {"a": [5, 1]}
    docs.update("a", {"page": {}})
    assert vectors_of(docs) == {"a": None}


def test_a_vector_is_never_left_with_the_wrong_text(folder):
    with nf.Collection("docs.nf", text="body", embed=lengths) as docs:
        docs.add("a", None, {"body": "old"})
    with nf.Collection("docs.nf") as docs, refused("open the collection with embed="):
        docs.update("a", {"body": "new"})
    with nf.Collection("docs.nf", embed=lambda _: 1 / 0) as docs:
        with pytest.raises(ZeroDivisionError):
            docs.update("a", {"body": "new"})
        assert docs.get("a")[0].metadata == {"body": "old"}


def test_mistakes_are_explained():
    with refused("embed is 'model', but it must be a function"):
        nf.Collection(embed="model")
    with refused("no text to embed"):
        nf.Collection(embed=lengths).add("a", None, {"body": "a"})
    with refused("embed returned 1 vectors for 2 texts"):
        nf.Collection(text="body", embed=lambda _: [[1, 2]]).add(["a", "b"], None, TEXTS)


def test_an_object_whose_method_embeds_is_freed():
    class Application:
        def __init__(self):
            self.docs = nf.Collection(text="body", embed=self.embed)
            self.snapshot = self.docs.snapshot()

        def embed(self, texts):
            return lengths(texts)

    application = weakref.ref(Application())
    gc.collect()
    assert application() is None

"""The real sentence-transformers. `make test-text` installs it, and allows the download."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from command import nearfield

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "Refunds are paid within 14 days of a return.",
    "Simmer the lentils for a quick soup.",
    "The code E4417 means that a parcel is late.",
]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", "passage", "red", "green", "blue"]

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def minilm():
    if not os.environ.get("NEARFIELD_TEST_DOWNLOADS"):
        pytest.skip("`make test-text` runs this, as it downloads a model")
    import sentence_transformers  # noqa: PLC0415

    return lambda: sentence_transformers.SentenceTransformer(MODEL, device="cpu")


@pytest.fixture
def tiny(folder):
    """A small model with random weights and with prompts, saved in the folder "tiny"."""
    library = pytest.importorskip("sentence_transformers", minversion="6")
    import transformers  # noqa: PLC0415

    config = transformers.BertConfig(
        vocab_size=len(WORDS), hidden_size=32, num_hidden_layers=1, num_attention_heads=2
    )
    transformers.set_seed(0)
    transformers.BertModel(config).save_pretrained("bert")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("bert")
    prompts = {"query": "query ", "document": "passage "}
    model = library.SentenceTransformer("bert", prompts=prompts, device="cpu")
    model.save("tiny", create_model_card=False)
    return model


def test_minilm_finds_by_meaning_and_by_keyword(minilm, monkeypatch):
    with nf.Collection("docs.nf", text="body", model=MODEL, device="cpu") as docs:
        docs.upsert(["refunds", "soup", "late"], None, [{"body": text} for text in TEXTS])
        stored = [record.vector for record in docs.records()]
        assert len(docs.info().model_revision) == 40
    np.testing.assert_allclose(stored, minilm().encode(TEXTS), atol=1e-5)

    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    with nf.Collection("docs.nf", device="cpu") as docs:
        found = docs.search(text=["how do I get my money back", "E4417"], k=1)
        assert [hits[0].id for hits in found] == ["refunds", "late"]
        docs.update("soup", {"body": "Play the violin."})
        assert docs.search(text="a musical instrument", k=1)[0].id == "soup"


def test_imported_passages_fit_minilm(minilm):
    Path("notes").mkdir()
    Path("notes/shop.md").write_text(f"# Shop\n\n{TEXTS[0]}\n")
    Path("notes/hashes.txt").write_text(" ".join(f"{7**n:x}" for n in range(20, 60)))
    nearfield("import", "docs.nf", "notes", "--text", "body", "--model", MODEL)
    assert nearfield("search", "docs.nf", "--text", "money back").out.startswith("1. notes/shop.md")
    with nf.Collection("docs.nf", read_only=True) as docs:
        passages = [record.metadata["body"] for record in docs.records()]
    assert 128 < max(map(len, minilm().tokenizer(passages)["input_ids"])) <= 256


def test_documents_and_queries_get_their_prompts(tiny):
    docs = nf.Collection(text="body", model="tiny", metric="dot", device="cpu")
    docs.add("a", None, {"body": "red green"})
    document, query = tiny.encode(["passage red green", "query blue"])
    np.testing.assert_allclose(docs.get("a")[0].vector, document, atol=1e-5)
    assert docs.search(text="blue", field="")[0].score == pytest.approx(document @ query, abs=1e-3)


def test_a_model_of_static_word_vectors_works_too(tiny):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding  # noqa: PLC0415

    static = type(tiny)(modules=[StaticEmbedding(tiny.tokenizer, embedding_dim=16)], device="cpu")
    static.save("static", create_model_card=False)
    for word in ("red", "blue"):
        Path(f"{word}.txt").write_text(word)
    nearfield("import", "docs.nf", "red.txt", "blue.txt", "--text=body", "--model=static")
    found = nearfield("search", "docs.nf", "--text=blue", "--field=", "--model=static")
    assert found.out.startswith("1. blue.txt:1  (score 1)")


@pytest.mark.usefixtures("tiny")
def test_code_that_comes_with_a_model_is_never_run():
    Path("tiny/custom.py").write_text("open('ran', 'w').close()\nclass Pooling: ...\n")
    modules = json.loads(Path("tiny/modules.json").read_text())
    modules[1]["type"] = "custom.Pooling"
    Path("tiny/modules.json").write_text(json.dumps(modules))
    with pytest.raises(nf.Error, match="cannot be loaded"):
        nf.Collection(text="body", model="tiny").add("a", None, {"body": "red"})
    assert not Path("ran").exists()


def test_vectors_stay_on_the_gpu(gpu, torch, tiny, monkeypatch):
    """The model's tensors are made on the collection's GPU, and PyTorch copies none to the host."""
    module, returned = type(tiny), []
    encode = module.encode
    monkeypatch.setattr(
        module, "encode", lambda *a, **k: returned.append(encode(*a, **k)) or returned[-1]
    )
    for method in ("cpu", "numpy", "tolist", "__array__"):

        def unless_vectors(tensor, *args, convert=getattr(torch.Tensor, method), **options):  # noqa: B008
            assert not (tensor.is_cuda and tensor.is_floating_point()), "a vector left the GPU"
            return convert(tensor, *args, **options)

        monkeypatch.setattr(torch.Tensor, method, unless_vectors)

    docs = nf.Collection(text="body", model="tiny", metric="dot", device=gpu)
    docs.add(range(601), None, [{"body": "red"}] * 600 + [{}])
    docs.update("0", {"body": "green"})
    hits = docs.search(text="blue", field="", where={"body": "green"})
    assert [str(tensor.device) for tensor in returned] == [gpu] * 4
    assert hits.plan.device == gpu
    assert hits[0].score == pytest.approx((returned[2] @ returned[3].T).item(), abs=1e-3)

    nf.Collection(text="body", model="tiny").add("a", None, {"body": "red"})
    assert str(returned[4].device) == gpu, 'an empty collection on "auto" embeds on its GPU too'

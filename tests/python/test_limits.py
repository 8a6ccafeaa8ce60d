"""Each stated limit is reached, and one step past it is refused by a message that names it."""

import json

import numpy as np
import pytest

import nearfield as nf
from support import DIM, QUERIES, ROWS, refused


def naming(limit):
    """A pattern for the number, with or without commas."""
    return rf"\b{limit:,}\b".replace(",", ",?")


def nested(key, levels):
    value = {"n": 1}
    for _ in range(levels - 1):
        value = {key: value}
    return value


@pytest.fixture
def collection(device):
    return nf.Collection(device=device)


def test_limits_are_refused_at_once(corpus):
    for call in (
        lambda: corpus.search(QUERIES, 2**31),
        lambda: corpus.search(QUERIES, 10**30),
        lambda: nf.Corpus(np.ones((1, 65_537)), device="cpu"),
        lambda: nf.Corpus(np.broadcast_to(1.0, (2**32, 1)), device="cpu"),
    ):
        with pytest.raises(nf.InvalidArgument, match=r"limit|at most|65,?536"):
            call()


@pytest.mark.parametrize("index", ["flat", "hnsw"])
def test_the_greatest_dimension(any_storage, index, device):
    rows = np.random.default_rng(0).standard_normal((3, 65_537), dtype=np.float32)
    options = {"storage": any_storage, "index": index, "device": device}
    corpus = nf.Corpus(rows[:, 1:], **options)
    assert corpus.search(rows[:, 1:], 1).rows.tolist() == [[0], [1], [2]]
    for call in (
        lambda: nf.Corpus(rows, **options),
        lambda: nf.Collection(dim=65_537, **options),
        lambda: nf.Collection(**options).add(range(3), rows),
        lambda: nf.estimate_memory(3, 65_537, storage=any_storage, index=index),
    ):
        with refused(naming(65_536)):
            call()


def test_the_most_rows(device):
    most = 2**32 - 2
    assert nf.estimate_memory(most, 1).device >= 4 * most
    rows = np.broadcast_to(np.float32(1), (most + 1, 1))
    for call in (
        lambda: nf.estimate_memory(most + 1, 1),
        lambda: nf.Corpus(rows, device=device),
        lambda: nf.Corpus(rows[:1], device=device).appended(rows[1:]),
        lambda: nf.Corpus.from_batches([rows[:1], rows[1:]], device=device),
    ):
        with refused(rf"{naming(most)}|2\^32 - 2"):
            call()


def test_the_most_results(corpus):
    for call in (
        lambda: corpus.search(QUERIES[0], 2**31 + 1),
        lambda: corpus.search(QUERIES[:2], 2**30 + 1),
        lambda: corpus.neighbors(2**31 // len(ROWS) + 1),
        lambda: corpus.searcher().search(QUERIES[0], 2**31 + 1),
        lambda: corpus.prepare(batch=2, k=2**30 + 1),
        lambda: nf.topk(QUERIES[:2], 2**30 + 1),
    ):
        with refused(rf"{naming(2**31)}|2\^31"):
            call()


def test_the_shortest_and_the_longest_id(collection):
    ids = ["a", "é" * 512]
    collection.add(ids, ROWS[:2])
    assert [record.id for record in collection.get(ids)] == ids
    for name in ("", "é" * 512 + "a"):
        with refused(naming(1024), row=0):
            collection.add([name], ROWS[:1])


def test_the_largest_metadata(collection):
    largest = {"k": "x" * (2**20 - len(json.dumps({"k": ""}, separators=(",", ":"))))}
    collection.add("a", ROWS[0], largest)
    for call in (
        lambda: collection.upsert("a", ROWS[0], {"k": largest["k"] + "x"}),
        lambda: collection.update("a", {"n": 1}),
    ):
        with refused(f"{naming(2**20)}|1 MiB", row=0):
            call()
    assert collection.get("a")[0].metadata == largest


def test_the_deepest_metadata_and_filter(collection):
    collection.add("a", ROWS[0], nested("in", 32))
    assert collection.count({"in." * 31 + "n": 1}) == 1
    for levels in (33, 100_000):
        with refused(naming(32), row=0):
            collection.add("b", ROWS[0], nested("in", levels))
        with refused(naming(32)):
            collection.count(nested("$not", levels))


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("m", 2, 128), ("ef_construction", 1, 4096), ("seed", 0, 2**64 - 1)],
)
def test_the_ranges_of_a_graph(name, least, most, device):
    for value in (least, most):
        corpus = nf.Corpus(ROWS, index=nf.Hnsw(**{name: value}), device=device)
        assert corpus.recall(QUERIES, method="walk", ef=len(ROWS)) > 0.9
    for value in (least - 1, most + 1):
        with refused(rf"\b{name}\b"):
            nf.Hnsw(**{name: value})


def test_the_range_of_subspaces():
    def build(subspaces):
        return nf.Corpus(ROWS, storage=nf.Quantized("pq", subspaces=subspaces), device="cpu")

    for subspaces in (1, DIM):
        assert build(subspaces).search(ROWS[7], 1).rows == [7]
    with refused(naming(DIM)):
        build(DIM + 1)


@pytest.mark.parametrize(
    ("storage", "largest", "too_large", "message"),
    [("f16", 65_504, 65_520, naming(65_504)), ("int8", 2**48 - 2**24, 2**48, r"2\^48")],
)
def test_the_largest_value(storage, largest, too_large, message, device):
    options = {"metric": "dot", "storage": storage, "device": device}
    assert nf.Corpus([[1], [largest]], **options).search([1], 1).scores == [largest]
    with refused(message, row=1):
        nf.Corpus([[1], [too_large]], **options)


def test_the_longest_list_of_devices():
    assert nf.Corpus(ROWS, device=["cpu"] * 64).search(ROWS[-1], 1).rows == [len(ROWS) - 1]
    with refused(naming(64)):
        nf.Corpus(ROWS, device=["cpu"] * 65)


def test_the_longest_sentence(analyzer):
    def chain(length):
        relations = ["root", *["xcomp"] * (length - 1)]
        return [("try", "try", "VERB", head, name, "", "") for head, name in enumerate(relations)]

    assert len(analyzer.analyze([chain(4096)])) == 1
    with refused(naming(4096), row=0):
        analyzer.analyze([chain(4097)])

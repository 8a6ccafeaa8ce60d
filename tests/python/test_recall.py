"""Searching for a recall, and the default `ef`. Both rest on a graph's calibration."""

import pickle
import struct

import numpy as np
import pytest

import forging
import nearfield as nf
from forging import Type
from support import normal, refused, stages_of_opening

DIM = 24
ROWS, QUERIES = normal(6_000, DIM, seed=1), normal(300, DIM, seed=2)
TOLERANCE = 0.01


@pytest.fixture(scope="module")
def graph():
    return nf.Corpus(ROWS, index="hnsw", device="cpu")


def walked(searched, recall=0.7, **options):
    return searched.search(QUERIES, recall=recall, method="walk", **options).rows


def recall_of(found):
    exact = nf.Corpus(ROWS, device="cpu").search(QUERIES).rows
    return (found[:, :, None] == exact[:, None]).any(axis=2).mean()


def recall_of_lone_queries(corpus, queries, **options):
    """A batch would be scanned, on so few rows."""
    return np.mean([corpus.recall(query[None], **options) for query in queries])


@pytest.fixture(scope="module", params=["hidden", "held out"])
def either_sample(request, graph):
    """A graph for each way in which calibration takes its sample."""
    if request.param == "hidden":
        return graph
    return nf.Corpus(normal(17_000, DIM), index="hnsw", device="cpu")


@pytest.mark.parametrize(("k", "recall"), [(1, 0.9), (10, 0.9), (10, 0.95), (30, 0.9), (100, 0.9)])
def test_a_walk_reaches_the_recall_on_unseen_queries(either_sample, k, recall):
    assert either_sample.recall(QUERIES, k, recall=recall, method="walk") >= recall - TOLERANCE


def test_a_lower_recall_takes_less_effort(either_sample):
    found = [either_sample.recall(QUERIES, recall=aim, method="walk") for aim in (0.7, 0.9, 0.99)]
    assert found[0] < 0.89 < found[1] < found[2]


def test_the_default_is_never_narrower_than_50():
    easy = nf.Corpus(ROWS[:, :8], index=nf.Hnsw(m=8), device="cpu")
    rows = [easy.search(QUERIES[:, :8], ef=ef, method="walk").rows for ef in (None, 50, 20)]
    assert (rows[0] == rows[1]).all()
    assert (rows[0] != rows[2]).any()


def test_ef_search_replaces_the_default_but_not_a_recall(graph):
    narrow = graph.with_index(nf.Hnsw(ef_search=12))
    np.testing.assert_array_equal(walked(narrow, None), walked(graph, None, ef=12))
    np.testing.assert_array_equal(walked(narrow), walked(graph))


def rank_3_among_gaussian():
    rows = np.concatenate([normal(15_000, 48), normal(3_000, 3) @ normal(3, 48, seed=1)])
    return nf.Corpus(rows, metric="euclidean", index="hnsw", device="cpu"), normal(100, 48, seed=2)


def many_copies():
    rows = np.random.default_rng(0).permutation(np.repeat(ROWS[:1_500], 10, axis=0))
    return nf.Corpus(rows, index="hnsw", device="cpu"), QUERIES[:100]


def ever_harder_rows():
    """The first rows have few dimensions, so their calibration would flatter the later ones."""
    corpus = nf.Corpus(normal(3_000, 3) @ normal(3, 64), index="hnsw", device="cpu")
    for batch in np.split(normal(9_000, 64, seed=1), 18):
        corpus = corpus.appended(batch)
    return corpus, normal(100, 64, seed=2)


@pytest.mark.parametrize("make", [rank_3_among_gaussian, many_copies, ever_harder_rows])
def test_the_default_is_right_for_rows_that_are_hard_to_walk(make):
    corpus, queries = make()
    assert corpus.recall(queries, ef=50, method="walk") < 0.9
    assert recall_of_lone_queries(corpus, queries) >= 0.95 - TOLERANCE


def test_a_recall_that_no_walk_reaches_is_scanned_for(graph):
    plan = graph.search(QUERIES[0], recall=1).plan
    assert (plan.method, plan.exact) == ("scan", True)
    assert "recall" in plan.reason
    assert graph.search(QUERIES[0], recall=1, method="walk").plan.method == "walk"


@pytest.mark.parametrize("storage", ["f16", "int8", "bit"])
def test_every_storage_reaches_the_recall(storage):
    corpus = nf.Corpus(ROWS, storage=storage, index="hnsw", device="cpu")
    assert corpus.recall(QUERIES, recall=0.9, method="walk") >= 0.9 - TOLERANCE
    assert corpus.search(QUERIES, recall=1).plan.exact


def test_each_shard_reaches_the_recall():
    corpus = nf.Corpus(ROWS, index="hnsw", device=["cpu", "cpu"])
    found = [corpus.recall(QUERIES, recall=aim, method="walk") for aim in (0.6, 0.95)]
    assert 0.6 <= found[0] < 0.95 <= found[1]


def test_a_saved_corpus_keeps_its_calibration(graph, tmp_path, device):
    graph.save(tmp_path / "rows.nf")
    copies = [
        nf.Corpus.load(tmp_path / "rows.nf", device="cpu", mmap=mmap) for mmap in (False, True)
    ]
    for copy in (*copies, pickle.loads(pickle.dumps(graph)), graph.to(device).to("cpu")):
        np.testing.assert_array_equal(walked(copy), walked(graph))


def test_a_graph_of_hnswlib_is_calibrated(graph, tmp_path):
    graph.save_hnswlib(tmp_path / "index.bin")
    loaded, _ = nf.Corpus.load_hnswlib(
        tmp_path / "index.bin", dim=DIM, metric="cosine", device="cpu"
    )
    assert 0.7 <= loaded.recall(QUERIES, recall=0.7, method="walk") < 0.95


def test_a_searcher_and_a_pool_take_a_recall(graph):
    np.testing.assert_array_equal(walked(graph.searcher()), walked(graph))
    with graph.prepare(batch=1, workers=1, recall=1) as pool:
        assert "recall" in pool.submit(QUERIES[0]).result().plan.reason


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A collection's file after twelve writes, and what the writer and a follower then found."""
    path = tmp_path_factory.mktemp("grown") / "papers.nf"
    with (
        nf.Collection(path, dim=DIM, index="hnsw", device="cpu") as writer,
        nf.Collection(path, read_only=True, follow=True, device="cpu") as follower,
    ):
        for first in range(0, len(ROWS), 500):
            writer.add(range(first, first + 500), ROWS[first : first + 500])
            writer.settle()
            assert len(follower) == first + 500
        return path, walked(writer.snapshot()), walked(follower.snapshot())


def test_a_collection_calibrates_as_it_grows_and_its_readers_agree(grown):
    path, of_writer, of_follower = grown
    curves = [frame for frame in forging.read(path) if frame.type == Type.RECALL]
    assert curves[-1].payload[:4] == forging.word(5_000)
    assert 0.7 <= recall_of(of_writer) < 0.95
    np.testing.assert_array_equal(of_follower, of_writer)
    with nf.Collection(path, read_only=True, device="cpu") as reader:
        np.testing.assert_array_equal(walked(reader.snapshot()), of_writer)
        hits = reader.search(QUERIES, recall=0.7, method="walk")
    assert [[int(hit.id) for hit in own] for own in hits] == of_writer.tolist()


@pytest.mark.parametrize("unlinked", [0, 500])
def test_a_graph_without_a_curve_is_calibrated_when_it_is_opened(graph, tmp_path, unlinked):
    """Files of formats 1 and 2 have none. The mapped graph is read-only."""
    path = tmp_path / "papers.nf"
    nf.Corpus(ROWS[: len(ROWS) - unlinked], index="hnsw", device="cpu").save(path)
    [checkpoint] = [frame for frame in forging.read(path) if frame.type == Type.GRAPH]
    graph.save(path)
    frames = [frame for frame in forging.read(path) if frame.type != Type.RECALL]
    forging.write(path, [checkpoint if frame.type == Type.GRAPH else frame for frame in frames])
    with nf.Collection(path, read_only=True, mmap=True, device="cpu") as reader:
        assert reader.info().unlinked == unlinked
        found = walked(reader.snapshot())
    assert 0.7 <= recall_of(found) < 0.95


@pytest.mark.parametrize(
    "spoil",
    [
        lambda curve: curve[:-4],
        lambda curve: forging.word(len(ROWS) + 1) + curve[4:],
        lambda curve: curve[:-4] + struct.pack("<f", float("nan")),
        lambda curve: curve[:-4] + struct.pack("<f", 1),
    ],
    ids=["short", "too many rows", "not a number", "rising"],
)
def test_an_impossible_curve_is_damage_to_the_graph(graph, tmp_path, spoil):
    path = tmp_path / "papers.nf"
    graph.save(path)
    assert "link" not in stages_of_opening(path, read_only=True, device="cpu")
    frames = forging.read(path)
    [curve] = [frame for frame in frames if frame.type == Type.RECALL]
    curve.payload = spoil(curve.payload)
    forging.write(path, frames)
    assert "link" in stages_of_opening(path, read_only=True, device="cpu")


@pytest.mark.parametrize("index", ["flat", "hnsw"])
def test_a_wrong_recall_is_refused(index):
    corpus = nf.Corpus(ROWS[:20], index=index, device="cpu")
    collection = nf.Collection(index=index, device="cpu")
    collection.add(range(20), ROWS[:20])
    for search in (corpus.search, collection.search, collection.snapshot().search):
        with refused("recall and ef are both given"):
            search(QUERIES[0], recall=0.9, ef=50)
        for recall in (0, 95, float("nan")):
            with refused("recall is .*above 0 and at most 1"):
                search(QUERIES[0], recall=recall)
        with refused("recall"):
            search(QUERIES[0], recall="high")
    with refused("recall is 95"):
        corpus.prepare(recall=95)

"""Graph indexes. The C++ suite has the rows and filters that are hard for them."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearfield as nf
from oracle import check_search
from support import DIM, METRICS, QUERIES, ROWS, normal, refused


@pytest.fixture(scope="module")
def graph(device):
    return nf.Corpus(ROWS, index="hnsw", device=device)


def test_settings_are_a_value_with_the_usual_defaults():
    assert repr(nf.Hnsw()) == "Hnsw(m=16, ef_construction=100, ef_search=None, seed=0)"
    settings = nf.Hnsw(m=np.int64(4), seed=2**64 - 1)
    assert (settings.m, settings.seed) == (4, 2**64 - 1)
    assert pickle.loads(pickle.dumps(settings)) == settings != nf.Hnsw()
    assert len({nf.Hnsw(), nf.Hnsw(), settings}) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("m", 1), ("m", 129), ("m", 2.0), ("ef_construction", 0), ("ef_search", -1), ("seed", -1)],
)
def test_a_wrong_setting_is_named(name, value):
    with refused(rf"\b{name}\b"):
        nf.Hnsw(**{name: value})


def test_a_corpus_knows_its_index(graph, corpus):
    assert (graph.index, graph.hnsw) == ("hnsw", nf.Hnsw())
    assert (corpus.index, corpus.hnsw) == ("flat", None)
    assert graph.with_index("flat").index == "flat"
    assert corpus.with_index(nf.Hnsw(m=5)).to("cpu").hnsw == nf.Hnsw(m=5)
    assert nf.Corpus.from_batches([ROWS, ROWS], index="hnsw", device=graph.device).index == "hnsw"
    assert nf.estimate_memory(1000, 8, index="hnsw").device > nf.estimate_memory(1000, 8).device


def test_the_plan_says_whether_a_search_was_exact(graph):
    walked = graph.search(QUERIES, method="walk").plan
    assert (walked.method, walked.exact) == ("walk", False)
    found = graph.search(QUERIES, exact=True)
    assert (found.plan.method, found.plan.exact) == ("scan", True)
    check_search(found, ROWS, QUERIES)


def test_recall_is_the_share_of_the_exact_results(device):
    rows, queries = normal(2000, DIM), normal(100, DIM, seed=5)
    corpus = nf.Corpus(rows, index=nf.Hnsw(m=4, ef_construction=8), device=device)
    found = corpus.search(queries, ef=10, method="walk").rows
    exact = corpus.search(queries, exact=True).rows
    share = (found[:, :, None] == exact[:, None, :]).any(axis=2).mean()
    assert 0.1 < share < 0.9
    assert corpus.recall(queries, ef=10, method="walk") == pytest.approx(share)
    assert corpus.recall(ef=10, method="walk") < corpus.recall(ef=200, method="walk")


@given(data=st.data(), metric=st.sampled_from(METRICS), m=st.integers(2, 6))
def test_a_walk_as_wide_as_the_corpus_is_exact_however_it_grew(device, data, metric, m):
    """So no row is ever out of reach, although few distinct values make for many copies."""
    sizes = data.draw(st.lists(st.integers(0, 40), min_size=1, max_size=5))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    first, *rest = (random.integers(1, 4, (size, 3)).astype(np.float32) for size in sizes)
    corpus = nf.Corpus(first, metric=metric, index=nf.Hnsw(m, ef_construction=m), device=device)
    for batch in rest:
        corpus = corpus.appended(batch)
    allow = random.random(len(corpus)) < 0.7
    found = corpus.search(QUERIES[:, :3], 20, allow=allow, ef=200, method="walk")
    exact = corpus.search(QUERIES[:, :3], 20, allow=allow, exact=True)
    np.testing.assert_array_equal(found.rows, exact.rows)
    np.testing.assert_array_equal(found.scores, exact.scores)


def test_building_reports_both_stages(device):
    reports = []
    nf.Corpus(ROWS, index="hnsw", device=device, progress=lambda *report: reports.append(report))
    assert reports[0][0] == "store"
    assert reports[-1] == ("link", len(ROWS), len(ROWS))


def test_a_graph_can_be_prepared(graph):
    with graph.prepare(batch=len(QUERIES), k=3) as prepared:
        found = prepared.submit(QUERIES).result()
    np.testing.assert_array_equal(found.rows, graph.search(QUERIES, 3).rows)

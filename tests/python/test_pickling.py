"""Corpora and results survive pickle, copy.deepcopy and a trip to another process."""

import copy
import multiprocessing
import operator
import pickle
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearfield as nf
from support import DIM, METRICS, QUERIES, ROWS, normal, refused

MANY = normal(3_000, DIM, seed=4)
SPARSE_GRAPH = nf.Hnsw(m=4, ef_construction=8, ef_search=7, seed=3)


def pickled(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


def assert_same_results(found, expected):
    assert type(found) is type(expected)
    extra = "counts" if isinstance(found, nf.Neighbors) else "offsets"
    for name in ("rows", "scores", "status", extra):
        assert isinstance(getattr(found, name), np.ndarray)
        assert_array_equal(getattr(found, name), np.asarray(getattr(expected, name)), strict=True)


def assert_same_corpus(restored, corpus):
    settings = operator.attrgetter("dim", "metric", "storage", "quantized", "hnsw", "device")
    assert (len(restored), *settings(restored)) == (len(corpus), *settings(corpus))
    rows = np.arange(len(corpus))
    assert restored.gather(rows).tobytes() == corpus.gather(rows).tobytes()
    # With so little effort, what a search finds depends on every link and every code.
    options = {"ef": 3, "method": "walk" if corpus.hnsw else None}
    queries = normal(100, DIM, seed=5)
    assert_same_results(
        restored.search(queries, 3, **options), corpus.search(queries, 3, **options)
    )


@pytest.mark.parametrize("index", ["flat", SPARSE_GRAPH])
@pytest.mark.parametrize("rows", [0, 50, len(MANY)])
def test_a_corpus_comes_back_whole(device, any_storage, index, rows):
    corpus = nf.Corpus(MANY[:rows], storage=any_storage, index=index, device=device)
    restored = pickled(corpus)
    assert_same_corpus(restored, corpus)
    assert_same_corpus(restored.appended(ROWS), corpus.appended(ROWS))


@pytest.mark.parametrize("kind", ["int8", "pq", "bit"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("originals", ["host", "device", None])
def test_codes_come_back_with_or_without_their_originals(device, kind, metric, originals):
    if device.startswith("vulkan") and kind != "int8":
        pytest.skip("Vulkan has only int8 codes")
    storage = nf.Quantized(kind, originals)
    corpus = nf.Corpus(MANY, metric=metric, storage=storage, device=device).appended(ROWS)
    assert_same_corpus(pickled(corpus), corpus)


def test_rows_that_await_linking_still_do(device):
    corpus = nf.Corpus(MANY, index=SPARSE_GRAPH, device=device).appended(ROWS[:9])
    assert_same_corpus(pickled(corpus), corpus)


@pytest.mark.parametrize("index", ["flat", SPARSE_GRAPH])
def test_a_corpus_on_several_devices_comes_back_on_them(device, index):
    corpus = nf.Corpus(MANY, index=index, device=[device, "cpu", device])
    assert_same_corpus(pickled(corpus), corpus)


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_adopted_corpus_comes_back_with_rows_of_its_own(duplicate, dtype):
    rows = (7 * ROWS).astype(dtype)
    corpus = nf.Corpus.adopt([rows[:100], rows[100::2]])
    restored = duplicate(corpus)
    assert_same_corpus(restored, corpus)
    assert restored.memory().adopted == 0


def test_a_bad_row_that_was_adopted_unchecked_is_refused():
    with refused("row 1", row=1):
        pickle.dumps(nf.Corpus.adopt(np.float32([[1], [np.nan]]), validate=False))


def test_a_shallow_copy_shares_the_rows():
    corpus = nf.Corpus(ROWS, device="cpu")
    assert np.shares_memory(copy.copy(corpus).shards()[0].vectors, corpus.shards()[0].vectors)


def test_auto_stays_auto_and_a_named_device_stays_named(monkeypatch):
    auto = nf.Corpus(ROWS)
    named = nf.Corpus(ROWS, device="cpu")
    chosen = [auto, auto.appended(ROWS), auto.with_index("hnsw"), named.to("auto"), pickled(auto)]
    pickles = [pickle.dumps(corpus) for corpus in (*chosen, named, auto.to("cpu"))]
    monkeypatch.setenv("NEARFIELD_DEVICE", "cpu,cpu")
    assert [pickle.loads(one).device for one in pickles] == ["cpu,cpu"] * 5 + ["cpu"] * 2


@pytest.mark.parametrize("missing", ["cuda:99", "hip:99", "vulkan:99", "cpu,cuda:99"])
def test_a_corpus_whose_device_is_missing_comes_back_on_auto(missing, monkeypatch):
    corpus = nf.Corpus(MANY, index=SPARSE_GRAPH, device="cpu")
    restore, (saved, *_) = corpus.__reduce__()
    monkeypatch.setenv("NEARFIELD_DEVICE", "cpu")
    restored = restore(saved, missing)
    assert_same_corpus(restored, corpus)
    monkeypatch.setenv("NEARFIELD_DEVICE", "cpu,cpu")
    assert pickled(restored).device == "cpu,cpu"


def test_pickling_leaves_no_file_even_if_the_pickle_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    whole = pickle.dumps(nf.Corpus(ROWS, device="cpu"))
    assert len(pickle.loads(whole)) == len(ROWS)
    with pytest.raises(nf.StorageError, match="damaged"):
        pickle.loads(whole.replace(ROWS[5, :2].tobytes(), bytes(8)))
    assert list(tmp_path.iterdir()) == []


RESULTS = {
    "batch": lambda corpus, **options: corpus.search(QUERIES, 5, allow=[1, 2], **options),
    "one_query": lambda corpus, **options: corpus.search(QUERIES[0], 5, **options),
    "no_queries": lambda corpus, **options: corpus.search(QUERIES[:0], 5, **options),
    "three_axes": lambda corpus, **options: corpus.neighbors(2, rows=[[0, 1], [2, 3]], **options),
    "matches": lambda corpus, **options: corpus.within(QUERIES, 0.3, **options),
    "no_matches": lambda corpus, **options: corpus.within(QUERIES, 2, **options),
}


@pytest.mark.parametrize("find", RESULTS.values(), ids=RESULTS)
@pytest.mark.parametrize("output", ["host", "device"])
def test_results_come_back_on_the_host(corpus, find, output):
    found = find(corpus, output=output)
    for restored in (pickled(found, 2), pickled(found, 5), copy.deepcopy(found)):
        assert_same_results(restored, found)
        assert restored.plan == found.plan


def test_a_copy_of_results_can_be_refilled_without_touching_the_original(corpus):
    found = corpus.search(QUERIES, 5)
    out = copy.deepcopy(found)
    assert corpus.search(QUERIES[::-1], 5, out=out) is out
    assert_array_equal(out.rows, found.rows[::-1])


def test_a_device_array_comes_back_as_a_numpy_array(gpu_corpus):
    restored = pickled(gpu_corpus.gather([3, 1], output="device"))
    assert isinstance(restored, np.ndarray)
    assert_array_equal(restored, ROWS[[3, 1]], strict=True)


def test_a_spawned_process_takes_a_corpus_and_returns_results(corpus):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        found = pool.submit(operator.methodcaller("search", QUERIES, 5), corpus)
        matches = pool.submit(operator.methodcaller("within", QUERIES, 0.3), corpus)
        assert_same_results(found.result(), corpus.search(QUERIES, 5))
        assert_same_results(matches.result(), corpus.within(QUERIES, 0.3))

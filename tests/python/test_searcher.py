"""Searcher, and its profiling."""

import pickle

import pytest

import nearfield as nf
from oracle import check_search
from support import QUERIES, ROWS, refused


def test_a_searcher_outlives_its_corpus(device):
    searcher = nf.Corpus(ROWS, device=device).searcher()
    check_search(searcher.search(QUERIES, 5), ROWS, QUERIES)
    assert repr(searcher).startswith("<Searcher on stream")


def test_a_warm_searcher_s_workspace_does_not_grow(corpus):
    searcher = corpus.searcher()
    out = searcher.search(-QUERIES, 5)
    warm = searcher.memory()
    for _ in range(3):
        assert searcher.search(QUERIES, 5, out=out) is out
    assert searcher.memory() == warm
    check_search(out, ROWS, QUERIES)


def test_a_scan_config_is_a_value():
    config = nf.ScanConfig(256, load_width=8)
    assert repr(config) == "ScanConfig(block_size=256, rows_per_warp=0, load_width=8)"
    assert config != nf.ScanConfig()
    assert {pickle.loads(pickle.dumps(config))} == {config}
    with pytest.raises(AttributeError):
        config.block_size = 128


def test_a_config_changes_no_result(corpus):
    config = nf.ScanConfig(block_size=128, rows_per_warp=2, load_width=8)
    searcher = corpus.searcher(config=config)
    assert searcher.config == config
    check_search(searcher.search(QUERIES[0], 5), ROWS, QUERIES[0])
    with refused("block_size"):
        corpus.searcher(config=nf.ScanConfig(block_size=100))


def test_measure_reports_times_and_kernels(corpus):
    measured = corpus.searcher().measure(QUERIES[0], 5, repeats=2)
    assert min(measured.search_seconds, measured.scan_seconds, measured.read_seconds) > 0
    assert measured.bytes >= ROWS.nbytes
    assert bool(measured.kernels) == (corpus.device != "cpu")
    for kernel in measured.kernels:
        assert kernel.name
        assert min(kernel.launches, kernel.block_size) > 0
        if not corpus.device.startswith("vulkan"):  # Which does not tell.
            assert kernel.registers > 0
            assert 0 < kernel.occupancy <= 1


def test_tune_keeps_the_fastest_config(corpus):
    searcher = corpus.searcher()
    trials = searcher.tune(5)
    assert trials == sorted(trials, key=lambda trial: trial.seconds)
    assert searcher.config == trials[0].config
    check_search(searcher.search(QUERIES[0], 5), ROWS, QUERIES[0])

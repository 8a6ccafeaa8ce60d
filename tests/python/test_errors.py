"""The exceptions, and the refusal of wrong arguments."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nearfield as nf
from oracle import check_search
from support import QUERIES, ROWS, refused, run_script


@pytest.mark.parametrize(
    ("kind", "builtin"),
    [
        (nf.InvalidArgument, ValueError),
        (nf.OutOfMemory, MemoryError),
        (nf.Timeout, TimeoutError),
        (nf.StorageError, OSError),
        (nf.Busy, Exception),
        (nf.DeviceError, Exception),
    ],
)
def test_errors_are_builtin_errors_too_and_pickle(kind, builtin):
    error = kind("a message")
    assert isinstance(error, nf.Error)
    assert isinstance(error, builtin)
    assert error.row is None
    error.row = 7
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.row) == (kind, "a message", 7)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("k", 0),
        ("k", -1),
        ("k", 2.0),
        ("k", "3"),
        ("k", True),
        ("k", None),
        ("threshold", "0.5"),
        ("threshold", np.nan),
        ("ef", -1),
        ("exact", "no"),
        ("method", "guess"),
        ("method", "walk"),
        ("output", "numpy"),
        ("out", np.empty((7, 10))),
        ("stream", "default"),
        ("stream", -1),
        ("stream", 2**64),
        ("timeout", -1),
        ("timeout", "1s"),
    ],
)
def test_a_wrong_search_argument_is_named(corpus, name, value):
    with refused(rf"\b{name}\b"):
        corpus.search(QUERIES, **{name: value})


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("metric", "l2", "euclidean"),
        ("metric", None, "string"),
        ("storage", "float16", "f16"),
        ("index", "ivf", "flat"),
        ("device", ["cpu", 0], "string"),
        ("device", 0, "string"),
        ("device", "gpu", "cpu"),
        ("progress", "yes", "function"),
    ],
)
def test_a_wrong_corpus_option_is_named_with_a_hint(name, value, hint):
    with refused(f"{name}.*{hint}"):
        nf.Corpus(ROWS, **{"device": "cpu", name: value})


def test_other_wrong_arguments_are_named(corpus):
    for name, call in {
        "queries": lambda: corpus.search(QUERIES[None]),
        "batches": lambda: nf.Corpus.from_batches(3),
        "batch": lambda: nf.Corpus.from_batches([]),
        "threshold": lambda: corpus.within(QUERIES, None),
        "config": lambda: corpus.searcher(config={"block_size": 128}),
        "block_size": lambda: nf.ScanConfig(block_size=2**32 + 128),
        "workers": lambda: corpus.prepare(workers=0),
        "rows": lambda: nf.estimate_memory(1e6, 128),
        "threads": lambda: nf.configure(threads=-1),
    }.items():
        with refused(name):
            call()


@pytest.mark.parametrize(
    "stream",
    [
        0,
        np.uint64(1),
        SimpleNamespace(cuda_stream=0),
        SimpleNamespace(ptr=0),
        SimpleNamespace(__cuda_stream__=lambda: (0, 0)),
    ],
)
def test_a_stream_is_a_handle_or_an_object_that_has_one(corpus, stream):
    check_search(corpus.search(QUERIES, stream=stream), ROWS, QUERIES)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_running_out_of_memory_leaves_the_corpus_usable():
    script = """
        import resource
        corpus = nf.Corpus(np.eye(4), device="cpu")
        resource.setrlimit(resource.RLIMIT_AS, (2**34, 2**34))
        for options in ({"k": 2**31 - 1}, {"exclude": range(2**40)}):
            try:
                corpus.search(np.ones(4), **options)
            except nf.OutOfMemory:
                print(*corpus.search([0, 0, 1, 0], 1).rows)
    """
    # CUDA's driver would take all of that address space by itself.
    assert run_script(script, CUDA_VISIBLE_DEVICES="") == ["2", "2"]

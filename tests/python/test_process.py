"""Threads, signals, fork and exit."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import nearfield as nf
from oracle import check_search
from support import QUERIES, ROWS, normal, run_script


@pytest.fixture(scope="module")
def large(device):
    return nf.Corpus(normal(200_000, 64), device=device)


# Enough queries to keep any device busy for seconds, in no memory at all.
ENDLESS = np.broadcast_to(np.ones(64, np.float32), (4_000_000, 64))


def test_many_threads_may_search_beside_one_that_appends(corpus):
    def work(turn):
        if turn % 8 == 0:
            return corpus.appended(-ROWS[:turn]).search(QUERIES, 5, allow=range(len(ROWS)))
        return corpus.search(QUERIES, 5)

    with ThreadPoolExecutor(16) as threads:
        for found in threads.map(work, range(64)):
            check_search(found, ROWS, QUERIES)


def test_a_timeout_stops_a_long_call(large):
    with pytest.raises(nf.Timeout):
        large.search(ENDLESS, 1, timeout=0.02)
    with pytest.raises(nf.Timeout):
        nf.Corpus(ENDLESS, device=large.device, timeout=0)
    assert large.search(ENDLESS[0], 1, timeout=600).counts == [1]


@contextmanager
def ctrl_c_soon(handler):
    """Send SIGINT from another thread, which can run only if the GIL is released."""
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_a_long_call(large):
    searcher, interrupted = large.searcher(), []

    def handler(*_):
        # A searcher is busy only during its call, so this also shows when the handler ran.
        with pytest.raises(nf.Busy, match="in use"):
            searcher.search(ENDLESS[0], 1)
        interrupted.append(True)
        raise KeyboardInterrupt

    with ctrl_c_soon(handler), pytest.raises(KeyboardInterrupt):
        searcher.search(ENDLESS, 1)
    assert interrupted
    assert searcher.search(ENDLESS[0], 1).counts == [1]


def test_ctrl_c_stops_clustering(large):
    with ctrl_c_soon(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        nf.kmeans(ENDLESS, 1000, device=large.device)
    corpus = nf.Corpus(np.arange(2_000_000)[:, None], metric="euclidean", device=large.device)
    with ctrl_c_soon(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        corpus.duplicates(0)


def test_configure_limits_the_threads():
    def cpu():
        return next(device for device in nf.devices() if device.id == "cpu")

    nf.configure(threads=1)
    try:
        nf.configure()
        assert cpu().max_threads == 1
        check_search(nf.Corpus(ROWS, device="cpu").search(QUERIES), ROWS, QUERIES)
    finally:
        nf.configure(threads=0)
    assert cpu().max_threads == cpu().compute_units


FORKING = """
        import os
        rows = np.random.default_rng(0).standard_normal((20_000, 64))

        def in_child(work):
            if os.fork() == 0:
                print(work(), flush=True)
                raise SystemExit
            assert os.wait()[1] == 0

        def refusal(call):
            try:
                call()
            except nf.Error as error:
                return type(error).__name__ if "fork" in str(error) else error
"""


def test_a_child_may_use_a_device_that_its_parent_has_not(device):
    script = f"""{FORKING}
        in_child(lambda: nf.Corpus(rows, device="{device}").search(rows[:99], 1).rows[42, 0])
    """
    assert run_script(script) == ["42"]


def test_a_child_may_use_the_cpu_after_its_parent():
    script = f"""{FORKING}
        corpus = nf.Corpus(rows, device="cpu")
        prepared = corpus.prepare(workers=2)
        corpus.search(rows[:99])
        in_child(lambda: corpus.search(rows[:99], 1).rows[42, 0])
        in_child(lambda: corpus.prepare().submit(rows[43]).result().rows[0])
        in_child(lambda: refusal(lambda: prepared.submit(rows[0])))
        print(prepared.submit(rows[44]).result().rows[0])
    """
    assert run_script(script) == ["42", "43", "DeviceError", "44"]


def test_an_inherited_gpu_corpus_raises(gpu):
    script = f"""{FORKING}
        corpus = nf.Corpus(rows, device="{gpu}")
        in_child(lambda: refusal(lambda: corpus.search(rows[0])))
        print(corpus.search(rows[44], 1).rows[0])
    """
    assert run_script(script) == ["DeviceError", "44"]


def test_the_interpreter_exits_cleanly_with_work_in_flight(device):
    printed = run_script(f"""
        import threading
        rows = np.random.default_rng(0).standard_normal((5_000, 64), dtype=np.float32)
        corpus = nf.Corpus(rows, device="{device}")
        kept = nf.Corpus.adopt(rows), corpus.shards(), corpus.search(rows[0], output="device")
        started = threading.Barrier(3)

        def search_for_ever(queries):
            started.wait()
            while True:
                corpus.search(queries)

        for queries in (rows[0], rows):
            threading.Thread(target=search_for_ever, args=(queries,), daemon=True).start()
        started.wait()
        prepared = corpus.prepare(workers=2)
        for _ in range(10):
            prepared.submit(rows[:64]).add_done_callback(lambda _: print("done ", end=""))
    """)
    assert printed == ["done"] * 10

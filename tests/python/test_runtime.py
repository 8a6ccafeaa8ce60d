"""Settings, statistics, lists of devices, and what "auto" does with a real GPU."""

import logging
import math
from contextlib import suppress

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import nearfield as nf
from oracle import check_search
from support import QUERIES, ROWS, normal, refused, run_python


@pytest.fixture(autouse=True)
def usual_settings():
    nf.reset_stats()
    yield
    nf.configure(memory_limit=0, gpu_threshold="auto", statistics=True)


def of_device(records, device):
    (record,) = (record for record in records if record.device == device)
    return record


def test_stats_count_calls_until_they_are_turned_off_or_reset(corpus):
    nf.reset_stats()
    corpus.search(QUERIES)
    nf.configure(statistics=False)
    corpus.search(QUERIES)
    calls = of_device(nf.stats().calls, corpus.device)
    assert (calls.operation, calls.calls, calls.items) == ("search", 1, len(QUERIES))
    assert calls.p50 == pytest.approx(calls.seconds, rel=0.07)
    assert of_device(nf.stats().memory, corpus.device).rows >= ROWS.nbytes
    nf.reset_stats()
    assert nf.stats().calls == []


def test_prometheus_reads_the_text(corpus):
    corpus.search(QUERIES)
    stats = nf.stats()
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(stats.prometheus())
        for sample in family.samples
    }
    (calls,) = (calls for calls in stats.calls if calls.operation == "search")
    assert values["nearfield_call_seconds", "search", corpus.device, "0.99"] == calls.p99
    assert values["nearfield_call_seconds_count", "search", corpus.device] == 1
    assert values["nearfield_items_total", "search", corpus.device] == len(QUERIES)
    held = of_device(stats.memory, corpus.device)
    assert values["nearfield_memory_bytes", corpus.device, "rows"] == held.rows


def test_the_threshold_can_be_read_and_overridden():
    nf.configure(gpu_threshold=1e6)
    assert nf.gpu_threshold() == 1e6
    nf.configure(gpu_threshold="auto")
    assert math.isinf(nf.gpu_threshold()) == (nf.devices()[0].id == "cpu")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("memory_limit", -1),
        ("memory_limit", "1GB"),
        ("gpu_threshold", -1),
        ("gpu_threshold", math.nan),
        ("gpu_threshold", "cpu"),
        ("statistics", "no"),
    ],
)
def test_a_bad_setting_is_refused(name, value):
    with refused(name):
        nf.configure(**{name: value})


def test_a_list_of_devices_divides_a_corpus_and_a_collection(device, tmp_path):
    corpus = nf.Corpus(ROWS, device=[device, "cpu"])
    assert corpus.device == corpus.search(QUERIES).plan.device == f"{device},cpu"
    assert [shard.rows for shard in corpus.shards()] == [range(150), range(150, 300)]
    check_search(corpus.search(QUERIES, 5), ROWS, QUERIES)
    check_search(corpus.to((device, device, device)).search(QUERIES, 5), ROWS, QUERIES)
    with nf.Collection(tmp_path / "c.nf", device=corpus.device) as collection:
        collection.add(range(300), ROWS, [{"odd": n % 2} for n in range(300)])
        assert collection.search(ROWS[299], 1, where={"odd": 1})[0].id == "299"
    for bad in ([], [0], ["cpu", "auto"]):
        with refused("device"):
            nf.Corpus(ROWS, device=bad)


def test_a_measurement_gives_advice(corpus):
    measured = corpus.searcher().measure(QUERIES, repeats=1, timeout=600)
    assert measured.bottleneck in ("memory", "compute", "launch")
    assert measured.bandwidth == pytest.approx(ROWS.nbytes / measured.scan_seconds)
    assert "Try" in measured.advice


def test_a_budget_sends_rows_to_the_host_and_says_so(gpu, caplog):
    nf.trim()
    held = of_device(nf.stats().memory, gpu).total
    rows = normal(200_000, 64)
    corpus = nf.Corpus(rows)
    with caplog.at_level(logging.INFO, logger="nearfield"):
        nf.configure(memory_limit=held + rows.nbytes // 4)
    assert "to the host" in caplog.text
    check_search(corpus.search(rows[:3], 5), rows, rows[:3])
    with pytest.raises(nf.OutOfMemory, match="memory_limit"):
        corpus.to(gpu)


def test_auto_answers_on_a_gpu_that_is_really_full(gpu, torch):
    rows = normal(300_000, 256)
    earlier, named = nf.Corpus(rows), nf.Corpus(ROWS, device=gpu)
    nf.trim()
    ballast = []
    for power in range(36, 19, -1):
        with suppress(torch.OutOfMemoryError):
            while True:
                ballast.append(torch.empty(2**power, dtype=torch.uint8, device=gpu))
    try:
        queries = rows[:2000]
        assert np.array_equal(earlier.search(queries, 1).rows[:, 0], range(2000))
        later = nf.Corpus(rows)
        assert np.array_equal(later.search(queries, 1).rows[:, 0], range(2000))
        assert later.memory().host > 0
        with pytest.raises(nf.OutOfMemory):
            nf.Corpus(np.broadcast_to(rows[0], (4_000_000, 256)), device=gpu)
    finally:
        ballast.clear()
        torch.cuda.empty_cache()
    check_search(named.search(QUERIES, 5), ROWS, QUERIES)
    assert of_device(nf.stats().routing, gpu).failures == 0


def test_auto_outlives_a_context_that_another_library_loses(cupy, tmp_path):
    script = """if True:
        import sys, cupy, numpy as np, nearfield as nf
        rows = np.random.default_rng(0).standard_normal((70_000, 1024), dtype=np.float32)
        nf.configure(gpu_threshold=0)
        small, large, filed = nf.Corpus(rows[:100]), nf.Corpus(rows), nf.Collection(sys.argv[1])
        filed.add(range(len(rows)), rows)
        try:
            cupy.RawKernel('extern "C" __global__ void f() { __trap(); }', "f")((1,), (1,), ())
            cupy.cuda.runtime.deviceSynchronize()
        except cupy.cuda.runtime.CUDARuntimeError:
            print(small.search(rows[7], 1).rows[0], filed.search(rows[69_999], 1)[0].id)
        filed.upsert("new", -rows[:1])
        print(filed.search(-rows[0], 1)[0].id, nf.Corpus(rows[:9]).device)
        try:
            large.search(rows[0])
        except nf.DeviceError as error:
            print("no copy" in str(error))
    """
    result = run_python("-c", script, tmp_path / "c.nf")
    assert result.stdout.split() == ["7", "69999", "new", "cpu", "True"], result.stderr
    assert "so the CPU takes over" in result.stderr

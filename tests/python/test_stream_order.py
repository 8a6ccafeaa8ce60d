"""Device work is ordered by DLPack's handshake or by stream=, and the host does not wait.

A stream is held up by a slow kernel, so that work which fails to wait for it sees the wrong data.
Each scenario is first rehearsed with other queries, since loading a kernel or growing a pool
may synchronise the device, which would hide a missing dependency.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearfield as nf
from oracle import best_rows
from support import DIM, QUERIES, ROWS, normal

K = 5
EXPECTED = best_rows(ROWS, QUERIES, K)
DECOYS = normal(*QUERIES.shape, seed=3)
DELAY_CYCLES = 100_000_000  # About a twentieth of a second.


@pytest.fixture
def delayed(torch, upload):
    """Runs scenario(queries, stall), where stall() holds up the current or the given stream."""

    def play(scenario, values, cycles):
        def stall(stream=None):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(cycles)

        queries = upload(values)
        torch.cuda.synchronize()
        result = scenario(queries, stall)
        torch.cuda.synchronize()
        return result

    def run(scenario, cycles=DELAY_CYCLES):
        # A short stall makes the rehearsal hold as many buffers at once as the real run will.
        for _ in range(2):
            play(scenario, DECOYS, DELAY_CYCLES // 10)
        return play(scenario, QUERIES, cycles)

    return run


@pytest.fixture(params=["default", "side"])
def stream(request, torch):
    return torch.cuda.Stream() if request.param == "side" else torch.cuda.default_stream()


@pytest.fixture(params=["corpus", "searcher"])
def search(request, gpu_corpus):
    return (gpu_corpus.searcher() if request.param == "searcher" else gpu_corpus).search


def late_copy(tensor, stall):
    """A copy that holds zeros until the current stream has passed a stall."""
    copy = tensor.new_zeros(tensor.shape)
    stall()
    return copy.copy_(tensor)


def test_a_search_waits_for_its_producer(torch, delayed, stream, search):
    def scenario(queries, stall):
        with torch.cuda.stream(stream):
            return torch.from_dlpack(search(late_copy(queries, stall), K).rows).clone()

    assert_array_equal(delayed(scenario).cpu(), EXPECTED)


def test_host_output_waits_for_the_producer(torch, delayed, stream, search):
    def scenario(queries, stall):
        with torch.cuda.stream(stream):
            return search(late_copy(queries, stall), K, output="host").rows

    assert_array_equal(delayed(scenario), EXPECTED)


def test_a_search_waits_for_the_producer_of_its_filter(torch, delayed, upload, stream, search):
    exclude = upload(EXPECTED)

    def scenario(_, stall):
        with torch.cuda.stream(stream):
            return search(QUERIES, K, exclude=late_copy(exclude, stall)).to_host().rows

    assert_array_equal(delayed(scenario), best_rows(ROWS, QUERIES, 2 * K)[:, K:])


def test_a_consumer_waits_for_the_search(torch, delayed, stream, search):
    worker = torch.cuda.Stream()

    def scenario(queries, stall):
        stall(worker)
        found = search(queries, K, stream=worker)
        with torch.cuda.stream(stream):
            return torch.from_dlpack(found.rows).clone()

    assert_array_equal(delayed(scenario).cpu(), EXPECTED)


@pytest.mark.parametrize("is_ordered", [True, False])
def test_an_exported_copy_waits_for_the_search(torch, delayed, search, is_ordered):
    worker, consumer = torch.cuda.Stream(), torch.cuda.Stream()

    def scenario(queries, stall):
        stall(worker)
        rows = search(queries, K, stream=worker).rows
        capsule = rows.__dlpack__(copy=True, stream=consumer.cuda_stream if is_ordered else -1)
        with torch.cuda.stream(consumer):
            return torch.from_dlpack(capsule).clone()

    assert_array_equal(delayed(scenario).cpu(), EXPECTED)


def test_the_cuda_array_interface_is_safe_on_any_stream(torch, delayed, upload, gpu, search):
    worker, consumer, decoys = torch.cuda.Stream(), torch.cuda.Stream(), upload(DECOYS)

    def scenario(queries, stall):
        stall(worker)
        found = search(queries, K, stream=worker)
        with torch.cuda.stream(consumer):
            view = torch.as_tensor(found.rows, device=gpu)
            early, late = view.clone(), late_copy(view, stall)
        search(decoys, K, out=found, stream=worker)
        return early, late

    for rows in delayed(scenario):
        assert_array_equal(rows.cpu(), EXPECTED)


def test_queries_may_be_overwritten_right_after_the_call(torch, delayed, stream, gpu_corpus):
    searcher = gpu_corpus.searcher()

    def scenario(queries, stall):
        first, second = queries.clone(), queries.clone()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            stall(torch.cuda.default_stream())
            of_corpus = gpu_corpus.search(first, K)
            first.neg_()
            stall(torch.cuda.ExternalStream(searcher.stream))
            stall(torch.cuda.ExternalStream(searcher.stream))
            of_searcher = searcher.search(second, K)
            second.neg_()
        return of_corpus, of_searcher

    for found in delayed(scenario):
        assert_array_equal(found.rows.to_host(), EXPECTED)


def test_out_may_be_read_right_after_the_call(torch, delayed, upload, stream, gpu_corpus):
    rows = upload(EXPECTED)

    def scenario(_, stall):
        out = upload(np.zeros((*EXPECTED.shape, DIM), np.float32))
        torch.cuda.synchronize()
        stall(torch.cuda.default_stream())
        with torch.cuda.stream(stream):
            gpu_corpus.gather(rows, out=out)
            return out.clone()

    assert_array_equal(delayed(scenario).cpu(), ROWS[EXPECTED])


def test_cupy_may_overwrite_queries_right_after_the_call(torch, cupy, delayed, gpu_corpus):
    side = cupy.cuda.Stream(non_blocking=True)

    def scenario(queries, stall):
        with side:
            source = cupy.from_dlpack(queries)
            stall(torch.cuda.default_stream())
            found = gpu_corpus.search(source, K)
            source.data.memset_async(0, source.nbytes, side)
        return found

    assert_array_equal(delayed(scenario).rows.to_host(), EXPECTED)


def test_results_fed_back_on_another_stream_are_waited_for(torch, delayed, gpu_corpus):
    first, second = torch.cuda.Stream(), torch.cuda.Stream()

    def scenario(queries, stall):
        stall(first)
        found = gpu_corpus.search(queries, K, stream=first)
        return gpu_corpus.gather(found.rows, stream=second).to_host()

    assert_array_equal(delayed(scenario), ROWS[EXPECTED])


def test_stream_argument_orders_without_a_handshake(torch, delayed, upload, gpu_corpus):
    side = torch.cuda.Stream()
    out = upload(np.zeros((len(QUERIES), len(ROWS)), np.float32))

    def scenario(queries, stall):
        with torch.cuda.stream(side):
            late = late_copy(queries, stall)
        gpu_corpus.scores(late, out=out, stream=side.cuda_stream)
        with torch.cuda.stream(side):
            return out.clone()

    assert_array_equal(np.argsort(-delayed(scenario).cpu().numpy())[:, :K], EXPECTED)


def test_out_is_written_after_its_earlier_writer(torch, delayed, upload, gpu_corpus):
    side, rows = torch.cuda.Stream(), upload(EXPECTED)
    out = upload(np.zeros((*EXPECTED.shape, DIM), np.float32))

    def scenario(_, stall):
        with torch.cuda.stream(side):
            stall()
            out.fill_(-1)
            return torch.from_dlpack(gpu_corpus.gather(rows, out=out)).clone()

    assert_array_equal(delayed(scenario).cpu(), ROWS[EXPECTED])


def test_reused_results_are_read_before_they_are_overwritten(
    torch, delayed, upload, stream, search
):
    decoys = upload(DECOYS)
    out = search(decoys, K)

    def scenario(queries, stall):
        with torch.cuda.stream(stream):
            rows = torch.from_dlpack(search(queries, K, out=out).rows)
            copy = late_copy(rows, stall)
            assert search(decoys, K, out=out) is out
            return copy

    assert_array_equal(delayed(scenario).cpu(), EXPECTED)
    assert_array_equal(out.rows.to_host(), best_rows(ROWS, DECOYS, K))


def test_queries_may_be_freed_right_after_the_call(torch, delayed, gpu_corpus):
    worker = torch.cuda.Stream()

    def scenario(queries, stall):
        stall(worker)
        found = gpu_corpus.search(queries.clone(), K, stream=worker)
        # PyTorch would hand the clone's memory to one of these at once, if it had it back.
        squatters = [torch.full_like(queries, float("nan")) for _ in range(8)]
        return found, squatters

    found, _ = delayed(scenario)
    assert_array_equal(found.rows.to_host(), EXPECTED)


def test_results_may_be_dropped_while_a_consumer_still_reads(torch, delayed, upload, search):
    consumer, decoys = torch.cuda.Stream(), upload(DECOYS)

    def scenario(queries, stall):
        found = search(queries, K)
        with torch.cuda.stream(consumer):
            copy = late_copy(torch.from_dlpack(found.rows), stall)
        del found
        squatters = [search(decoys, K) for _ in range(8)]
        return copy, squatters

    copy, _ = delayed(scenario)
    assert_array_equal(copy.cpu(), EXPECTED)


def test_a_row_set_changes_in_the_order_of_the_calls(torch, delayed, upload, gpu_corpus):
    side, seen, best = torch.cuda.Stream(), gpu_corpus.row_set(), upload(EXPECTED[0])

    def scenario(queries, stall):
        seen.clear()
        stall(side)
        seen.add(best, stream=side)
        return gpu_corpus.search(queries[0], K, exclude=seen)

    assert_array_equal(delayed(scenario).rows.to_host(), best_rows(ROWS, QUERIES, 2 * K)[0, K:])


@pytest.mark.parametrize(
    "build",
    [
        nf.Corpus,
        nf.Corpus.adopt,
        lambda rows: nf.Corpus.adopt(rows, validate=False),
        lambda rows: nf.Corpus.from_batches([rows[:3], rows[3:]]),
    ],
    ids=["copied", "adopted", "unvalidated", "batches"],
)
def test_a_corpus_waits_for_the_producer_of_its_rows(torch, delayed, stream, build):
    def scenario(rows, stall):
        with torch.cuda.stream(stream):
            return build(late_copy(rows, stall)).search(ROWS[:9], 3).rows

    assert_array_equal(delayed(scenario), best_rows(QUERIES, ROWS[:9], 3))


def test_prepared_waits_for_the_producer(torch, delayed, stream, gpu_corpus):
    with gpu_corpus.prepare(batch=len(QUERIES), k=K, workers=2) as prepared:

        def scenario(queries, stall):
            with torch.cuda.stream(stream):
                return prepared.submit(late_copy(queries, stall)).result().to_host().rows

        assert_array_equal(delayed(scenario), EXPECTED)


def test_the_host_does_not_wait(torch, delayed, stream, search, gpu_corpus):
    seen = gpu_corpus.row_set()

    def scenario(queries, stall):
        with torch.cuda.stream(stream):
            stall()
            stall_passed = stream.record_event()
            waited = []

            def step(name, result=None):
                if stall_passed.query():
                    waited.append(name)
                return result

            found = step("search", search(queries, K))
            step("search with out", search(queries, K, out=found))
            rows = step("export", torch.from_dlpack(found.rows))
            step("clear", seen.clear())
            step("add", seen.add(rows))
            step("search with a set", search(queries, K, exclude=seen))
            step("search with lists", search(queries, K, exclude=rows))
            step("gather", gpu_corpus.gather(rows))
            scores = step("scores", gpu_corpus.scores(queries))
            step("topk", nf.topk(scores, K))
            del found, rows, scores
            step("dropping results")
            return waited

    assert delayed(scenario, cycles=5 * DELAY_CYCLES) == []


@pytest.mark.parametrize("explicit", [False, True], ids=["handshake", "stream_argument"])
@pytest.mark.parametrize("side", [False, True], ids=["default", "side"])
def test_cupy_streams_are_ordered(torch, cupy, delayed, search, side, explicit):
    stream = cupy.cuda.Stream(non_blocking=True) if side else cupy.cuda.Stream.null
    in_torch = torch.cuda.ExternalStream(stream.ptr) if side else torch.cuda.default_stream()

    def scenario(queries, stall):
        with stream:
            source = cupy.from_dlpack(queries)
            late = cupy.zeros(source.shape, source.dtype)
            stall(in_torch)
            late.data.copy_from_device_async(source.data, source.nbytes, stream)
            found = search(late, K, stream=stream if explicit else None)
            return cupy.from_dlpack(found.rows).get(stream=stream)

    assert_array_equal(delayed(scenario), EXPECTED)


def test_a_searcher_runs_on_the_stream_that_it_is_given(torch, gpu_corpus):
    side = torch.cuda.Stream()
    assert gpu_corpus.searcher(stream=side).stream == side.cuda_stream
    assert gpu_corpus.searcher(stream=torch.cuda.default_stream()).stream == 0
    assert gpu_corpus.searcher().stream != 0

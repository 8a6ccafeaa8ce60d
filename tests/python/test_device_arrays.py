"""Arrays of PyTorch, CuPy and JAX on a GPU, as input and as results."""

import ctypes
import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearfield as nf
from oracle import TOLERANCE, best_rows, check_search, mask_of, scores_of
from support import DIM, METRICS, QUERIES, ROWS, normal, refused


def download(tensor):
    return tensor.detach().float().cpu().numpy()


LAYOUTS = {
    "contiguous": lambda tensor: tensor,
    "transposed": lambda tensor: tensor.t().contiguous().t(),
    "every_other_row": lambda tensor: tensor[::2],
    "every_other_column": lambda tensor: tensor.repeat(1, 2)[:, ::2],
    "misaligned": lambda tensor: tensor.repeat(1, 2)[:, 1 : DIM + 1],
    "broadcast": lambda tensor: tensor[:1].expand(5, DIM),
    "float16": lambda tensor: tensor.half(),
    "bfloat16": lambda tensor: tensor.bfloat16(),
    "float64": lambda tensor: tensor.double(),
    "int32": lambda tensor: (9 * tensor).int(),
    "requires_grad": lambda tensor: 2 * tensor.requires_grad_(),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_torch_tensors_serve_as_rows_and_queries(upload, gpu, layout):
    rows, queries = layout(upload(ROWS)), layout(upload(QUERIES))
    corpus = nf.Corpus(rows)
    assert corpus.device == gpu
    assert_array_equal(corpus.gather(range(len(corpus))), download(rows))
    check_search(corpus.search(queries, 5), download(rows), download(queries))


def test_torch_tensors_on_the_host_give_numpy_results(torch, gpu_corpus):
    tensor = torch.tensor(QUERIES.copy())
    for queries in (tensor, tensor.pin_memory(), tensor.bfloat16()):
        found = gpu_corpus.search(queries, 5)
        assert isinstance(found.rows, np.ndarray)
        check_search(found, ROWS, download(queries))


@pytest.mark.parametrize("step", [1, 2, -1])
def test_cupy_arrays_go_in_and_come_out(cupy, gpu, step):
    corpus = nf.Corpus(cupy.asarray(ROWS.copy())[::step], device=gpu)
    found = corpus.search(cupy.asarray(QUERIES.copy())[::step], 5)
    assert_array_equal(
        cupy.from_dlpack(found.rows).get(), best_rows(ROWS[::step], QUERIES[::step], 5)
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_arrays_go_in_and_come_out(gpu_corpus, dtype):
    jax = pytest.importorskip("jax")
    queries = jax.device_put(QUERIES.astype(getattr(jax.numpy, dtype)))
    found = gpu_corpus.search(queries, 5)
    check_search(found, ROWS, np.asarray(queries).astype(np.float32))
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    assert isinstance(found.scores, nf.DeviceArray)
    assert_array_equal(np.asarray(jax.numpy.from_dlpack(found.scores)), found.scores.to_host())


def test_results_describe_themselves_and_copy_to_numpy(gpu_corpus, gpu):
    found = gpu_corpus.search(QUERIES, 5, output="device")
    expected = best_rows(ROWS, QUERIES, 5)
    assert (found.rows.shape, found.rows.dtype, found.rows.device) == ((7, 5), np.int64, gpu)
    assert (found.counts.shape, found.status.shape) == ((7,), (7,))
    assert repr(found.scores) == f"DeviceArray(shape=(7, 5), dtype=float32, device='{gpu}')"
    assert found.rows.__dlpack_device__() == (2, int(gpu.partition(":")[2]))
    assert_array_equal(found.rows.to_host(), expected)
    assert_array_equal(np.asarray(found.rows), expected)
    assert_array_equal(found.to_host().rows, expected)
    assert gpu_corpus.search(QUERIES[0], 5, output="device").rows.shape == (5,)


def test_export_follows_the_dlpack_protocol(gpu_corpus):
    rows = gpu_corpus.search(QUERIES, 5, output="device").rows
    assert '"dltensor"' in repr(rows.__dlpack__())
    assert '"dltensor"' in repr(rows.__dlpack__(stream=-1, max_version=(0, 8), copy=False))
    assert '"dltensor_versioned"' in repr(rows.__dlpack__(stream=1, max_version=(1, 0)))
    for options in ({"dl_device": (7, 0)}, {"dl_device": (1, 0), "copy": False}):
        with pytest.raises(BufferError):
            rows.__dlpack__(**options)
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        assert_array_equal(np.from_dlpack(rows, device="cpu"), rows.to_host())


READ_ONLY, IS_COPIED = 1, 2


def flags_of(array, **options):
    """Those of DLManagedTensorVersioned, which follow its version, context and deleter."""
    capsule = array.__dlpack__(max_version=(1, 0), **options)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value


def test_an_export_says_whether_it_is_a_copy(gpu_corpus):
    vectors = gpu_corpus.shards()[0].vectors
    own = vectors.__dlpack_device__()
    assert flags_of(vectors) == flags_of(vectors, copy=False, dl_device=own) == READ_ONLY
    assert flags_of(vectors, copy=True) == flags_of(vectors, copy=True, dl_device=own) == IS_COPIED
    assert flags_of(vectors, dl_device=(1, 0)) == IS_COPIED
    assert flags_of(vectors, dl_device=(1, 0), copy=True) == IS_COPIED


@pytest.mark.parametrize("stream", [None, -1, 1, 2])
def test_an_exported_copy_shares_nothing(torch, gpu, stream):
    rows = normal(50, 13).astype(np.float16)
    corpus = nf.Corpus(rows, metric="dot", storage="f16", device=gpu)
    found = corpus.search(rows, 5, output="device")
    empty = corpus.search(rows[:0], 5, output="device")
    for array in (found.rows, found.scores, found.status, corpus.shards()[0].vectors, empty.rows):
        before = array.to_host()
        copy = torch.from_dlpack(array.__dlpack__(copy=True, stream=stream))
        torch.cuda.synchronize()
        assert str(copy.device) == gpu
        assert_array_equal(copy.cpu().numpy(), before, strict=True)
        copy.fill_(7)
        torch.cuda.synchronize()
        assert_array_equal(array.to_host(), before)


def test_cupy_can_ask_for_a_copy(cupy, gpu_corpus):
    rows = gpu_corpus.search(QUERIES, 5, output="device").rows
    copy = cupy.from_dlpack(rows, copy=True)
    assert copy.data.ptr != cupy.from_dlpack(rows).data.ptr
    assert_array_equal(copy.get(), rows.to_host())


def test_results_follow_the_cuda_array_interface(torch, gpu, gpu_corpus):
    rows = gpu_corpus.search(QUERIES, 5, output="device").rows
    assert rows.__cuda_array_interface__ == {
        "version": 3,
        "shape": (7, 5),
        "strides": None,
        "typestr": "<i8",
        "data": (torch.from_dlpack(rows).data_ptr(), False),
        "stream": None,
    }
    empty = gpu_corpus.search(QUERIES[:0], 5, output="device").scores
    assert empty.__cuda_array_interface__["data"] == (0, False)
    (shard,) = nf.Corpus(normal(50, 13), storage="f16", device=gpu).shards()
    interface = shard.vectors.__cuda_array_interface__
    assert (interface["typestr"], interface["strides"]) == ("<f2", (shard.stride, 2))
    assert interface["data"][1] is True


@pytest.mark.parametrize(
    ("library", "view_of", "to_host"),
    [
        ("cupy", "asarray", "get"),
        ("torch", "as_tensor", "cpu"),
        ("numba.cuda", "as_cuda_array", "copy_to_host"),
    ],
)
def test_a_view_through_the_cuda_array_interface_outlives_its_results(
    gpu, gpu_corpus, library, view_of, to_host
):
    module = pytest.importorskip(library)
    rows = gpu_corpus.search(QUERIES, 5, output="device").rows
    view = getattr(module, view_of)(rows, **({"device": gpu} if library == "torch" else {}))
    assert view.__cuda_array_interface__["data"] == rows.__cuda_array_interface__["data"]
    del rows
    gc.collect()
    for _ in range(8):
        gpu_corpus.search(QUERIES[::-1], 5, output="device").to_host()
    assert_array_equal(getattr(view, to_host)(), best_rows(ROWS, QUERIES, 5))


def test_exported_results_outlive_their_corpus(torch, upload):
    rows = torch.from_dlpack(nf.Corpus(upload(ROWS)).search(upload(QUERIES), 5).rows)
    gc.collect()
    nf.trim()
    assert_array_equal(rows.cpu(), best_rows(ROWS, QUERIES, 5))


def test_results_feed_straight_back(gpu_corpus):
    first = gpu_corpus.search(QUERIES, 5, output="device")
    expected = best_rows(ROWS, QUERIES, 10)
    assert_array_equal(gpu_corpus.gather(first.rows).to_host(), ROWS[expected[:, :5]])
    second = gpu_corpus.search(QUERIES, 5, exclude=first.rows, output="host")
    assert_array_equal(second.rows, expected[:, 5:])
    ranked = nf.topk(gpu_corpus.scores(QUERIES, output="device"), 10)
    assert_array_equal(ranked.rows.to_host(), expected)


def test_output_host_brings_results_to_numpy(gpu_corpus, upload):
    found = gpu_corpus.search(upload(QUERIES), 5, output="host")
    assert isinstance(found.rows, np.ndarray)
    check_search(found, ROWS, QUERIES)


def test_an_empty_batch_gives_empty_results(gpu_corpus, upload):
    found = gpu_corpus.search(upload(QUERIES)[:0], 5)
    assert found.rows.shape == found.to_host().rows.shape == (0, 5)


def test_bad_queries_get_a_status_and_spoil_no_other(gpu_corpus, upload):
    queries = QUERIES.copy()
    queries[1, 3], queries[2, 0], queries[4] = np.nan, np.inf, 0
    found = gpu_corpus.search(upload(queries), 5).to_host()
    assert_array_equal(found.status, [0, 1, 1, 0, 1, 0, 0])
    assert_array_equal(found.counts, [5, 0, 0, 5, 0, 5, 5])
    good = found.status == 0
    assert_array_equal(found.rows[good], best_rows(ROWS, QUERIES[good], 5))
    assert_array_equal(found.rows[~good], -1)


def test_a_bad_row_number_gets_a_status(gpu_corpus, upload):
    exclude = upload([[0, -1], [1, len(ROWS)], [2, 3]])
    found = gpu_corpus.search(upload(QUERIES[:3]), 5, exclude=exclude).to_host()
    assert_array_equal(found.status, [0, 2, 0])
    assert_array_equal(found.counts, [5, 0, 5])


def test_bad_rows_on_the_device_are_named(upload):
    rows = ROWS.copy()
    rows[17, 2] = np.nan
    with refused("row 17", row=17):
        nf.Corpus(upload(rows))
    with refused("row 17", row=17):
        nf.Corpus.adopt(upload(rows))
    with refused("complex"):
        nf.Corpus(upload(ROWS.astype(np.complex64)))


def test_filters_may_be_on_the_device(gpu_corpus, upload):
    mask = np.arange(len(ROWS)) % 3 == 0
    lists = best_rows(ROWS, QUERIES, 4)
    for rows, eligible in [
        (mask, mask),
        (np.flatnonzero(mask).astype(np.int32), mask),
        (lists, mask_of(lists, len(ROWS))),
    ]:
        for queries in (QUERIES, upload(QUERIES)):
            allowed = gpu_corpus.search(queries, 5, allow=upload(rows))
            check_search(allowed, ROWS, QUERIES, eligible=eligible)
            excluded = gpu_corpus.search(queries, 5, exclude=upload(rows))
            check_search(excluded, ROWS, QUERIES, eligible=~eligible)


def test_a_row_set_takes_device_results(gpu_corpus, upload):
    query, seen = upload(QUERIES[0]), gpu_corpus.row_set()
    pages = []
    for _ in range(3):
        pages.append(gpu_corpus.search(query, 4, exclude=seen).rows)
        seen.add(pages[-1])
    rows = np.concatenate([page.to_host() for page in pages])
    assert_array_equal(rows, best_rows(ROWS, QUERIES[0], 12)[0])


def test_gather_and_scores_fill_a_tensor(torch, gpu_corpus, upload):
    rows = np.array([[3, -1], [0, 299]])
    out = upload(np.full((2, 2, DIM), np.nan, np.float32))
    result = torch.from_dlpack(gpu_corpus.gather(upload(rows), out=out))
    assert result.data_ptr() == out.data_ptr()
    assert_array_equal(download(out), np.where(rows[..., None] < 0, 0, ROWS[rows]))

    out = upload(np.full((len(QUERIES), len(ROWS)), np.nan, np.float32))
    gpu_corpus.scores(upload(QUERIES), out=out)
    assert_allclose(download(out), scores_of(ROWS, QUERIES), **TOLERANCE)
    with refused("contiguous"):
        gpu_corpus.scores(upload(QUERIES), out=out.t().contiguous().t())


def test_an_earlier_device_array_can_be_refilled(gpu_corpus):
    out = gpu_corpus.gather([1, 2], output="device")
    assert gpu_corpus.gather([5, 6], output="device", out=out) is out
    assert_array_equal(out.to_host(), ROWS[5:7])


def test_within_and_neighbors_stay_on_the_device(gpu_corpus, upload):
    matches, expected = gpu_corpus.within(upload(QUERIES), 0.3), gpu_corpus.within(QUERIES, 0.3)
    assert_array_equal(matches.offsets.to_host(), expected.offsets)
    assert_array_equal(matches.rows.to_host(), expected.rows)
    found = gpu_corpus.neighbors(5, rows=upload([8, 2]))
    assert_array_equal(found.rows.to_host(), best_rows(ROWS, ROWS[[8, 2]], 6)[:, 1:])


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("k", [1, 10, 1024])
def test_topk_reads_a_strided_tensor(upload, k, largest):
    scores = normal(3, 40_000)
    found = nf.topk(upload(scores)[:, 1:], k, largest=largest)
    expected = np.argsort(-scores[:, 1:] if largest else scores[:, 1:], kind="stable")[:, :k]
    assert_array_equal(found.rows.to_host(), expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_adopt_copies_nothing(torch, upload, gpu, dtype, metric):
    rows = ROWS.astype(dtype)
    parts = [upload(rows[:100]), upload(rows[100:])]
    corpus = nf.Corpus.adopt(parts, metric=metric)
    assert corpus.device == gpu
    assert torch.from_dlpack(corpus.shards()[0].vectors).data_ptr() == parts[0].data_ptr()
    check_search(corpus.search(upload(QUERIES), 5), rows, QUERIES, metric)


def test_adopt_keeps_a_tensor_for_as_long_as_it_needs_it(torch, upload):
    def allocated():
        gc.collect()
        nf.trim()
        return torch.cuda.memory_allocated()

    before = allocated()
    corpus = nf.Corpus.adopt(upload(ROWS))
    assert allocated() >= before + ROWS.nbytes
    check_search(corpus.search(QUERIES, 5), ROWS, QUERIES)
    del corpus
    assert allocated() == before


def test_shards_are_strided_views_that_keep_the_storage_alive(torch, gpu):
    rows = normal(50, 13).astype(np.float16)
    (shard,) = nf.Corpus(rows, metric="dot", storage="f16", device=gpu).shards()
    vectors, norms = torch.from_dlpack(shard.vectors), torch.from_dlpack(shard.norms)
    assert vectors.stride() == (shard.stride // 2, 1)
    del shard
    nf.trim()
    assert_array_equal(download(vectors), rows)
    assert_allclose(download(norms), np.linalg.norm(rows.astype(np.float64), axis=1), **TOLERANCE)


def test_batches_and_appended_rows_may_be_on_the_device(upload):
    corpus = nf.Corpus.from_batches(upload(part) for part in np.split(ROWS[:200], 4))
    check_search(corpus.appended(upload(ROWS[200:])).search(QUERIES, 5), ROWS, QUERIES)

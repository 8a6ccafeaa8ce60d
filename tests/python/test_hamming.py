"""The Hamming metric from Python. The C++ suite has the searches' hard cases."""

import pickle

import numpy as np
import pytest

import nearfield as nf

BITS = np.random.default_rng(0).integers(2, size=(600, 72), dtype=np.uint8)
ROWS = np.packbits(BITS, axis=1)
IDS = [str(row) for row in range(len(ROWS))]


def nearest(query, k, rows=slice(None)):
    distances = (BITS[rows] != BITS[query]).sum(axis=1)
    order = np.argsort(distances, kind="stable")[:k]
    return np.arange(len(BITS))[rows][order].tolist(), distances[order].tolist()


def test_a_corpus_counts_bits_and_gives_them_back(device):
    if device.startswith("vulkan"):
        pytest.skip("Vulkan has no Hamming metric")
    corpus = nf.Corpus.from_batches([ROWS[:100], ROWS[100:500]], metric="hamming", device=device)
    corpus = pickle.loads(pickle.dumps(corpus.appended(ROWS[500:].tolist())))
    assert (corpus.dim, corpus.storage, corpus.quantized) == (72, "bit", None)
    found = corpus.search(ROWS[7], 5, exact=True)
    assert (found.rows.tolist(), found.scores.tolist()) == nearest(7, 5)
    assert corpus.searcher().search(ROWS[7].tolist(), 5).rows.tolist() == nearest(7, 5)[0]
    with corpus.prepare(k=5) as pool:
        assert pool.submit(ROWS[7]).result().rows.tolist() == nearest(7, 5)[0]
    assert corpus.neighbors(4, rows=[7]).rows.tolist() == [nearest(7, 5)[0][1:]]
    gathered = corpus.gather([[3, 599]])
    assert gathered.dtype == np.uint8
    assert np.array_equal(gathered, ROWS[[[3, 599]]])


def test_the_memory_estimate_is_what_a_corpus_takes():
    corpus = nf.Corpus(ROWS, metric="hamming", device="cpu")
    assert nf.estimate_memory(len(ROWS), 72, metric="hamming").device == corpus.memory().host


@pytest.mark.parametrize("index", ["flat", "hnsw"])
@pytest.mark.parametrize("mmap", [False, True])
def test_a_collection_keeps_its_bits_through_writes_compaction_and_reopening(tmp_path, index, mmap):
    path, odd = tmp_path / "bits.nf", slice(101, None, 2)
    with nf.Collection(path, metric="hamming", index=index, device="cpu", mmap=mmap) as collection:
        collection.add(IDS[:300], ROWS[:300], [{"odd": row % 2} for row in range(300)])
        collection.add(IDS[300:], ROWS[300:].tolist(), [{"odd": row % 2} for row in range(300)])
        collection.delete(IDS[:100])
        collection.compact()
    with nf.Collection(path, dim=72, device="cpu", mmap=mmap) as collection:
        info = collection.info()
        assert (info.dim, info.metric, info.storage, info.quantized) == (72, "hamming", "bit", None)
        hits = collection.search(ROWS[8], 6, where={"odd": 1}, with_vectors=True, exact=True)
        assert ([int(hit.id) for hit in hits], [hit.score for hit in hits]) == nearest(8, 6, odd)
        for record in (hits[0], *collection.get(["123"]), next(iter(collection.records()))):
            assert record.vector.dtype == np.uint8
            assert np.array_equal(record.vector, ROWS[int(record.id)])


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda corpus: corpus.search(BITS[0]), "72 bits packed into 9 bytes"),
        (lambda corpus: corpus.search(ROWS[0].astype(np.int8)), "0 to 255"),
        (lambda corpus: corpus.gather([0], normalize=True), "normalize"),
        (lambda corpus: corpus.gather([0], out=np.empty((1, 9), np.float32)), "out"),
        (lambda corpus: corpus.save_hnswlib("unwritten.bin"), "no hamming metric"),
        (lambda corpus: corpus.shards(), "f32 or f16"),
        (lambda _: nf.Corpus(BITS > 0, metric="hamming"), "packbits"),
        (lambda _: nf.Corpus(ROWS / 3, metric="hamming"), "packbits"),
        (lambda _: nf.Corpus(ROWS, metric="hamming", storage="int8"), "leave the storage unset"),
        (lambda _: nf.Corpus(ROWS, metric="hamming", storage=nf.Quantized("bit")), "storage unset"),
        (lambda _: nf.Corpus(ROWS, metric="hamming", sketch=True), "f32 or f16"),
        (lambda _: nf.Corpus(np.zeros((1, 8193), np.uint8), metric="hamming"), "limit of 65536"),
        (lambda _: nf.Corpus.adopt(ROWS, metric="hamming"), "adopt cannot"),
        (lambda _: nf.Collection(dim=100, metric="hamming"), "use 104"),
        (lambda _: nf.Collection(dim=72, metric="hamming").add(["a"], BITS[:1]), "9 bytes"),
    ],
)
def test_what_makes_no_sense_is_refused(call, says):
    with pytest.raises(nf.InvalidArgument, match=says):
        call(nf.Corpus(ROWS[:20], metric="hamming", index="hnsw", device="cpu"))

"""With mmap, vectors stay in the file's pages, and every result is the same as without."""

import pickle

import numpy as np
import pytest

import forging
import nearfield as nf
from background import CHEAP_GRAPH, walked
from forging import Type
from support import normal, refused, run_script

STORAGES = ["f32", "f16", "int8", "pq", "bit", nf.Quantized("int8", None)]
WIDE = normal(2000, 512)


def same(one, other):
    return np.array_equal(one.rows, other.rows) and np.array_equal(one.scores, other.scores)


def results(collection, queries):
    quantized = collection.info().quantized
    found = [
        collection.search(queries, method="scan"),
        collection.search(queries[:1], exact=not quantized or quantized.originals is not None),
    ]
    scans = [[(hit.id, hit.score) for hit in hits] for batch in found for hits in batch]
    return scans, list(collection.records())


@pytest.mark.parametrize(("dim", "metric"), [(33, "cosine"), (131, "euclidean"), (128, "dot")])
@pytest.mark.parametrize("storage", STORAGES, ids=str)
def test_results_are_the_same_after_small_and_large_commits(tmp_path, storage, dim, metric):
    rows, queries = normal(3700, dim), normal(20, dim, seed=1)
    path, settings = tmp_path / "mapped.nf", {"metric": metric, "storage": storage, "device": "cpu"}
    writer = nf.Collection(path, mmap=True, **settings)
    follower = nf.Collection(path, device="cpu", read_only=True, follow=True, mmap=True)
    plain = nf.Collection(**settings)
    for part in np.split(np.arange(len(rows)), [2200, 2201, 2230, 3500, 3503]):
        for collection in (writer, plain):
            collection.add(part, rows[part])
        assert len(follower) == len(plain)
    expected = results(plain, queries)
    assert results(writer, queries) == expected
    assert results(follower, queries) == expected

    with nf.Collection(path, device="cpu", read_only=True, mmap=True) as reader:
        assert results(reader, queries) == expected

    writer.set_index(CHEAP_GRAPH)
    opened = [nf.Collection(path, device="cpu", read_only=True, mmap=on) for on in (True, False)]
    assert walked(opened[0], queries) == walked(opened[1], queries) == walked(writer, queries)
    assert results(opened[0], queries) == results(opened[1], queries)
    mapped, copied = (nf.Corpus.load(path, device="cpu", mmap=on) for on in (True, False))
    assert same(mapped.search(queries, method="scan"), copied.search(queries, method="scan"))


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "wide.nf"
    with nf.Collection(path, metric="euclidean", device="cpu") as collection:
        collection.add(range(len(WIDE)), WIDE)
    return path


def held(collection):
    info = collection.info()
    return info.host_bytes + info.device_bytes


@pytest.mark.parametrize("storage", ["f32", "int8"])
def test_a_writer_and_a_follower_hold_little_memory(tmp_path, storage):
    path, rows = tmp_path / "wide.nf", normal(9000, 512)
    with (
        nf.Collection(path, storage=storage, device="cpu", mmap=True) as writer,
        nf.Collection(path, device="cpu", read_only=True, follow=True, mmap=True) as follower,
    ):
        for step in (
            lambda: writer.add(range(8500), rows[:8500]),
            lambda: writer.add(range(8500, 9000), rows[8500:]),
            lambda: (writer.delete(range(100)), writer.compact()),
        ):
            step()
            assert max(held(writer), held(follower)) < rows.nbytes / 8
    assert held(nf.Collection(path, device="cpu", read_only=True)) > 0.98 * rows.nbytes


def test_a_compaction_maps_the_vectors_beside_a_field_with_a_provisional_codebook(path):
    few = nf.Dense(metric="euclidean", storage="int8", index=CHEAP_GRAPH)
    with nf.Collection(path, fields={"few": few}, device="cpu", mmap=True) as collection:
        collection.update(range(50), vectors={"few": WIDE[:50, :8]})
        collection.delete(range(10))
        collection.compact()
        assert held(collection) < WIDE.nbytes / 4
        assert collection.search(WIDE[20, :8], 1, field="few")[0].id == "20"
    assert nf.Collection.check(path) == len(WIDE) - 10


def test_a_file_is_mapped_by_default_if_the_data_limit_has_no_room_for_it(tmp_path):
    path, rows = tmp_path / "large.nf", np.tile(WIDE, (16, 1))
    nf.Corpus(rows, device="cpu").save(path)
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, ({2 * rows.nbytes},) * 2)
        nf.configure(threads=1)
        print(nf.Collection({str(path)!r}, device="cpu", read_only=True).info().host_bytes)
    """
    (host_bytes,) = run_script(script, OPENBLAS_NUM_THREADS=1)
    assert int(host_bytes) < rows.nbytes / 8


def test_a_loaded_corpus_holds_little_memory(path):
    script = f"""
        for mmap in (True, False):
            corpus = nf.Corpus.load({str(path)!r}, device="cpu", mmap=mmap)
            print(sum(memory.total for memory in nf.stats().memory))
    """
    mapped, copied = map(int, run_script(script))
    assert copied - mapped > 0.7 * WIDE.nbytes


@pytest.mark.parametrize("storage", ["f32", "int8"])
def test_a_mapped_corpus_is_a_corpus_like_any_other(tmp_path, device, storage):
    path, queries = tmp_path / "corpus.nf", WIDE[:9]
    nf.Corpus(WIDE[:1500], storage=storage, index=CHEAP_GRAPH, device="cpu").save(path)
    corpora = [nf.Corpus.load(path, device="cpu", mmap=on) for on in (True, False)]

    def saved_over_its_file(corpus):
        corpus.save(path)
        return nf.Corpus.load(path, device="cpu", mmap=True)

    for make in (
        lambda corpus: corpus.to(device),
        lambda corpus: corpus.appended(WIDE[1500:1501]).appended(WIDE[1501:]),
        lambda corpus: pickle.loads(pickle.dumps(corpus)),
        saved_over_its_file,
        lambda corpus: corpus,
    ):
        mapped, copied = map(make, corpora)
        np.testing.assert_array_equal(mapped.gather(range(len(mapped))), WIDE[: len(mapped)])
        for method in ("scan", "walk"):
            assert same(*(one.search(queries, method=method) for one in (mapped, copied)))


def test_mapped_rows_outlive_a_compaction_and_a_clear_by_another_process(path):
    options = {"device": "cpu", "mmap": True}
    writer, reader = nf.Collection(path, **options), nf.Collection(path, read_only=True, **options)
    follower = nf.Collection(path, read_only=True, follow=True, **options)
    corpus, snapshot = nf.Corpus.load(path, **options), follower.snapshot()
    other = f"other = nf.Collection({str(path)!r}, device='cpu')\n"
    run_script(other + "other.delete(range(100)); other.compact()")
    for collection in (writer, follower):
        assert (len(collection), collection.search(WIDE[150], 1)[0].id) == (1900, "150")
        assert held(collection) < WIDE.nbytes / 4
    run_script(other + "other.clear()")
    assert (len(writer), len(follower), reader.search(WIDE[7], 1)[0].id) == (0, 0, "7")
    follower.close()
    path.unlink()
    assert snapshot.search(WIDE[7], 1).rows[0] == corpus.search(WIDE[7], 1).rows[0] == 7


@pytest.mark.parametrize("place", [0, WIDE.nbytes // 2, WIDE.nbytes - 1])
def test_a_flipped_byte_is_refused(path, place):
    forging.flip(path, forging.last(forging.read(path), Type.VECTORS).offset + place)
    for call in (nf.Collection, nf.Corpus.load):
        with pytest.raises(nf.StorageError, match=r"damaged.*checksum"):
            call(path, device="cpu", mmap=True)


def test_a_value_that_no_write_takes_is_refused_despite_its_sum(path):
    forging.forge(path, Type.VECTORS, WIDE[1500, :2].tobytes(), np.full(2, np.nan, "f").tobytes())
    with pytest.raises(nf.StorageError, match=r"damaged.*NaN"):
        nf.Collection(path, device="cpu", mmap=True)


def test_mapping_needs_a_file():
    with refused("mmap needs a path"):
        nf.Collection(mmap=True)

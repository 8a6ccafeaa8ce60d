"""Compressed storage from Python, and its files. The C++ suite has the searches."""

import pickle
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import forging
import nearfield as nf
from forging import Type
from support import DATA, DIM, QUERIES, ROWS, normal, refused

ENOUGH = 8192


def waves(count):
    """The rows of the files of format 2."""
    return np.sin(np.outer(np.arange(1, count + 1), np.arange(1, 11) ** 0.5)) + 3


def test_settings_are_values():
    settings = nf.Quantized("pq", originals=None, subspaces=6)
    assert repr(settings) == "Quantized(kind='pq', originals=None, subspaces=6)"
    assert pickle.loads(pickle.dumps(settings)) == settings != nf.Quantized("pq")
    assert nf.Corpus(ROWS, storage=settings, device="cpu").quantized == settings
    usual = nf.Corpus(ROWS, storage="pq", device="cpu")
    assert (usual.storage, usual.quantized) == ("pq", nf.Quantized("pq", "host", DIM // 4))
    assert nf.Corpus(ROWS, device="cpu").quantized is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["f16"], 'kind is "f16".*"int8", "pq", "bit"'),
        (["int4"], "int4"),
        ([8], "kind is 8"),
        (["int8", "disk"], '"host", "device" or None'),
        (["bit", "host", 4], "subspaces"),
        (["pq", "host", 0], "subspaces is 0"),
        (["pq", "host", 2**40], "limit"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    with refused(message):
        nf.Quantized(*arguments)


@pytest.mark.parametrize("index", ["flat", "hnsw"])
def test_the_default_keeps_the_rows_and_finds_the_best(device, index):
    corpus = nf.Corpus(ROWS, storage="int8", index=index, device=device)
    assert_array_equal(corpus.gather(range(len(ROWS))), ROWS)
    found, exact = corpus.search(QUERIES), corpus.search(QUERIES, exact=True)
    assert (found.plan.exact, exact.plan.exact) == (False, True)
    assert "originals" in found.plan.reason
    assert_array_equal(found.rows, exact.rows)
    assert_array_equal(found.scores, exact.scores)
    assert corpus.recall() > 0.99
    assert corpus.searcher().measure(QUERIES, repeats=1).bytes == ROWS.size
    with corpus.prepare(batch=len(QUERIES)) as prepared:
        assert_array_equal(prepared.submit(QUERIES).result().rows, exact.rows)


@pytest.mark.parametrize("originals", ["host", "device", None])
def test_device_arrays_go_in_and_come_out(gpu, upload, originals):
    rows = normal(ENOUGH, DIM)
    corpus = nf.Corpus(upload(rows), storage=nf.Quantized("int8", originals), device=gpu)
    found = corpus.search(upload(rows[:5]), 1)
    assert isinstance(found.rows, nf.DeviceArray)
    assert_array_equal(np.asarray(found.rows)[:, 0], range(5))
    gathered = corpus.gather(found.rows, normalize=True)
    assert isinstance(gathered, nf.DeviceArray)
    unit = rows[:5] / np.linalg.norm(rows[:5], axis=1, keepdims=True)
    assert_allclose(np.asarray(gathered)[:, 0], unit, atol=0.01)


def test_batches_without_originals_are_not_kept():
    rows = normal(3 * ENOUGH, 128)
    storage = nf.Quantized("bit", originals=None)
    corpus = nf.Corpus.from_batches(np.split(rows, 6), storage=storage, device="cpu")
    memory, estimate = corpus.memory(), nf.estimate_memory(*rows.shape, storage=storage)
    assert memory.host - memory.unused < rows.nbytes / 16
    assert (estimate.device < rows.nbytes / 16, estimate.host) == (True, 0)
    assert_array_equal(corpus.search(rows[::1000], 1).rows[:, 0], range(0, len(rows), 1000))
    with refused("needs the originals"):
        corpus.recall()


def test_a_files_settings_come_from_it_and_must_agree(tmp_path):
    path, settings = tmp_path / "papers.nf", nf.Quantized("pq", "device", 5)
    with nf.Collection(path, storage=settings, device="cpu") as papers:
        with refused("subspaces is 5.*only 4"):
            papers.add("a", [1, 2, 3, 4])
        papers.add(range(len(ROWS)), ROWS)
    for storage in (None, "pq", nf.Quantized("pq", "device"), settings):
        with nf.Collection(path, storage=storage, device="cpu") as papers:
            assert papers.info().quantized == settings
    for storage, message in [
        ("f16", "storage is f16.*pq"),
        (nf.Quantized("pq"), "originals is host.*device"),
        (nf.Quantized("pq", "device", 6), "subspaces is 6.*5"),
    ]:
        with refused(message):
            nf.Collection(path, storage=storage, device="cpu")


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        (nf.Quantized("int8", "device"), 0.002),
        (nf.Quantized("pq", None, 4), 0.21),
        (nf.Quantized("bit", None), 0.5),
    ],
)
def test_a_file_of_format_2_opens_whole(tmp_path, settings, tolerance):
    """It is what a compaction left of 8,192 records."""
    path = shutil.copy(DATA / f"format-2-{settings.kind}.nf", tmp_path)
    rows = waves(40)
    for read_only in (True, False):
        with nf.Collection(path, device="cpu", read_only=read_only) as collection:
            assert collection.info().quantized == settings
            records = list(collection.records())
            assert [(one.id, one.metadata) for one in records] == [
                (str(n), {"n": n}) for n in range(40)
            ]
            assert_allclose([one.vector for one in records], rows, atol=tolerance)
            found = collection.search(rows, 1, method="walk")
            assert [hits[0].id for hits in found] == [one.id for one in records]
    assert nf.Collection.check(path) == 40


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM codebook",
        "DROP TABLE codebook",
        "UPDATE codebook SET data = zeroblob(length(data))",
        "UPDATE header SET data = substr(data, 1, 56)",
    ],
)
def test_a_damaged_codebook_is_an_error(tmp_path, sql):
    path = shutil.copy(DATA / "format-2-pq.nf", tmp_path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)
    for call in (nf.Collection, nf.Corpus.load, nf.Collection.check):
        with pytest.raises(nf.StorageError, match="damaged"):
            call(path)


@pytest.mark.parametrize("kind", [Type.CODEBOOK, Type.CODES, Type.FACTORS])
def test_damaged_codes_are_an_error(tmp_path, kind):
    flipped, shortened = (shutil.copy(DATA / "format-3-pq.nf", tmp_path / name) for name in "ab")
    forging.damage(flipped, kind)
    payload = forging.last(forging.read(shortened), kind).payload
    forging.forge(shortened, kind, payload, payload[:-16])
    for path in (flipped, shortened):
        for call in (nf.Collection, nf.Corpus.load, nf.Collection.check):
            with pytest.raises(nf.StorageError, match="damaged"):
                call(path)


@pytest.mark.parametrize("storage", ["f32", "f16", "int8"])
def test_every_storage_is_saved_in_format_3(tmp_path, storage):
    nf.Corpus(ROWS, storage=storage, device="cpu").save(tmp_path / "saved.nf")
    assert forging.identity(tmp_path / "saved.nf")[0] == 3

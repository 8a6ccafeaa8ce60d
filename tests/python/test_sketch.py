"""The `sketch` option. The C++ suite has the searches' hard cases."""

import pickle

import numpy as np
import pytest

import nearfield as nf

ENOUGH = 16_384


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).standard_normal((ENOUGH, 64), dtype=np.float32)


def has_sketch(corpus):
    return corpus.memory().sketch > 0


def test_enough_rows_get_a_sketch_by_default_and_the_option_overrides_that(rows):
    assert has_sketch(nf.Corpus(rows, device="cpu"))
    assert not has_sketch(nf.Corpus(rows, device="cpu", sketch=False))
    assert not has_sketch(nf.Corpus(rows[:100], device="cpu"))
    assert has_sketch(nf.Corpus.from_batches([rows[:50], rows[50:100]], device="cpu", sketch=True))
    assert not has_sketch(nf.Corpus.adopt(rows))


@pytest.mark.parametrize(("storage", "most"), [("f32", 0.30), ("f16", 0.55)])
def test_a_default_sketch_stays_within_its_share_at_any_dimension(storage, most):
    def size(dim, **options):
        return nf.estimate_memory(10**7, dim, storage=storage, **options).device

    shares = {dim: size(dim) / size(dim, sketch=False) - 1 for dim in range(1, 1600)}
    assert max(shares.values()) <= most + 0.001  # Allocations are rounded up.
    assert all(shares[dim] > 0 for dim in (128, 384, 768, 1536))


@pytest.mark.parametrize("sketch", [None, True, False])
def test_the_choice_goes_with_a_corpus(rows, sketch):
    corpus = nf.Corpus(rows[:100], device="cpu", sketch=sketch)
    copies = [
        corpus.appended(rows[:5]),
        corpus.with_index("hnsw"),
        pickle.loads(pickle.dumps(corpus)),
    ]
    assert [(copy.sketch, has_sketch(copy)) for copy in copies] == [(sketch, bool(sketch))] * 3


def test_a_loaded_graph_gives_the_results_that_it_gave(rows, tmp_path):
    batches = np.array_split(rows[:3000], 7)
    corpus = nf.Corpus.from_batches(batches, index="hnsw", device="cpu", sketch=True)
    corpus.save(tmp_path / "rows.nf")
    walk = {"ef": 12, "method": "walk"}
    expected = corpus.search(rows[-50:], **walk).rows
    for mmap in (False, True):
        loaded = nf.Corpus.load(tmp_path / "rows.nf", device="cpu", mmap=mmap, sketch=True)
        assert np.array_equal(loaded.search(rows[-50:], **walk).rows, expected)


def test_a_collection_keeps_its_sketch_through_writes_and_compaction(rows, tmp_path):
    ids = [str(row) for row in range(2000)]
    with (
        nf.Collection(tmp_path / "with.nf", device="cpu", sketch=True) as sketched,
        nf.Collection(tmp_path / "without.nf", device="cpu", sketch=False) as plain,
    ):
        for change in (
            lambda records: records.upsert(ids, rows[:2000]),
            lambda records: records.upsert(ids[:300], rows[2000:2300]),
            lambda records: records.compact(),
        ):
            change(sketched)
            change(plain)
            assert sketched.search(rows[1990:2010]) == plain.search(rows[1990:2010])
            assert sketched.info().host_bytes > plain.info().host_bytes + 2000 * 64


def test_a_sketch_of_codes_is_refused(rows, tmp_path):
    with pytest.raises(nf.InvalidArgument, match="f32 or f16"):
        nf.Corpus(rows[:10], storage="int8", sketch=True)
    with pytest.raises(nf.InvalidArgument, match="f32 or f16"):
        nf.Collection(tmp_path / "codes.nf", storage="bit", sketch=True)
    with pytest.raises(nf.InvalidArgument, match="sketch"):
        nf.Corpus(rows[:10], sketch="yes")
    assert not list(tmp_path.iterdir())

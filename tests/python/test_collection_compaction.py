"""Compaction runs beside writes, loses none of them, and keeps the graph's recall."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import forging
import nearfield as nf
from background import CHEAP_GRAPH, eventually, upsert_in_steps
from support import DIM, normal, run_script

# Whole numbers, which every storage with originals gives back exactly.
ROWS = np.round(normal(1000, DIM) * 50)


def write_randomly(collection, model, seed):
    """Makes the same writes to the collection, if there is one, and to a dict of its records."""
    random = np.random.default_rng(seed)
    for turn in range(12):
        ids = [str(n) for n in random.choice(1200, random.choice([1, 20]), replace=False)]
        known = [name for name in ids if name in model]
        if turn % 3 == 0:
            vectors = random.integers(1, 99, (len(ids), 24)).tolist()
            call = "upsert", ids, vectors, [{"seed": seed}] * len(ids)
            for name, vector in zip(ids, vectors, strict=True):
                model.pop(name, None)
                model[name] = vector, {"seed": seed}
        elif turn % 3 == 1:
            call = "update", known, {"turn": turn}
            model.update({one: (model[one][0], model[one][1] | {"turn": turn}) for one in known})
        else:
            call = "delete", ids
            for name in known:
                del model[name]
        if collection is not None:
            getattr(collection, call[0])(*call[1:])


def filled(path, **options):
    """A collection with tombstones, and its model."""
    collection = nf.Collection(path, metric="euclidean", index=CHEAP_GRAPH, **options)
    collection.add(range(1000), ROWS)
    collection.delete(range(0, 1000, 20))
    return collection, {str(n): (ROWS[n].tolist(), {}) for n in range(1000) if n % 20}


def compact_around(collection, write):
    """Calls `write(seed)` on another thread at the start of each stage of a compaction."""
    stages = []

    def pause(stage, *_counts):
        if stage not in stages:
            stages.append(stage)
            thread.submit(write, len(stages)).result(120)

    with ThreadPoolExecutor(1) as thread:
        collection.compact(progress=pause)
    assert stages


def check(collection, model):
    assert list(collection.records()) == [nf.Record(name, *rest) for name, rest in model.items()]
    assert collection.count({"turn": {"$exists": True}}) == sum(
        "turn" in metadata for _, metadata in model.values()
    )
    last = list(model)[-1]
    assert collection.search(model[last][0], 1, ef=1000, method="walk")[0].id == last


@pytest.mark.parametrize("place", ["memory", "file", "mapped"])
def test_writes_during_a_compaction_survive(tmp_path, device, any_storage, place):
    path = None if place == "memory" else tmp_path / "papers.nf"
    collection, model = filled(path, storage=any_storage, device=device, mmap=place == "mapped")
    with collection:
        compact_around(collection, lambda seed: write_randomly(collection, model, seed))
        check(collection, model)
    if path:
        assert nf.Collection.check(path) == len(model)
        check(nf.Collection(path, device=device, read_only=True), model)


@pytest.mark.parametrize("mmap", [False, True])
def test_the_writes_of_another_process_during_a_compaction_survive(tmp_path, mmap):
    path = tmp_path / "papers.nf"
    collection, model = filled(path, device="cpu", mmap=mmap)

    def write(seed):
        run_script(
            f"{inspect.getsource(write_randomly)}\n"
            f"with nf.Collection({str(path)!r}, device='cpu') as other:\n"
            "    model = {one.id: (one.vector, one.metadata) for one in other.records()}\n"
            f"    write_randomly(other, model, {seed})"
        )
        write_randomly(None, model, seed)

    with collection:
        compact_around(collection, write)
        check(collection, model)
    assert (nf.Collection.check(path), list(tmp_path.iterdir())) == (len(model), [path])


def test_a_clear_during_a_compaction_is_not_undone(tmp_path):
    collection, _ = filled(tmp_path / "papers.nf", device="cpu")
    with collection:
        compact_around(collection, lambda _seed: collection.clear())
        assert len(collection) == 0
    assert nf.Collection.check(tmp_path / "papers.nf") == 0


def test_writes_with_a_short_timeout_still_lead_to_compactions(tmp_path):
    path = tmp_path / "papers.nf"
    collection, _ = filled(path, device="cpu")
    with collection:
        for first in list(range(0, 1000, 50)) * 3:
            # On a busy machine a write may miss its time, and then gets more.
            for timeout in 0.005 * 2.0 ** np.arange(16):
                try:
                    collection.upsert(range(first, first + 50), ROWS[:50] + first, timeout=timeout)
                    break
                except nf.Timeout:
                    continue
        eventually(lambda: collection.info().deleted <= 250)
        assert (len(collection), forging.identity(path)[2] > 0) == (1000, True)


def test_a_write_that_deletes_much_compacts_before_it_returns(tmp_path):
    collection, _ = filled(tmp_path / "papers.nf", device="cpu")
    with collection:
        collection.delete(range(500))
        assert collection.info().deleted == 0


def recall(collection):
    queries = normal(300, DIM, seed=99)
    truth = collection.search(queries, exact=True)
    found = collection.search(queries, ef=40, method="walk")
    pairs = zip(truth, found, strict=True)
    return np.mean([hit.score <= best[-1].score for best, hits in pairs for hit in hits])


def check_recall_is_that_of_a_fresh_graph(collection, device):
    collection.compact()  # Walks through tombstones and unlinked rows would hide a poor graph.
    fresh = nf.Collection(metric="euclidean", index="hnsw", device=device)
    records = list(collection.records())
    fresh.add([record.id for record in records], [record.vector for record in records])
    assert recall(collection) > recall(fresh) - 0.02


@pytest.mark.parametrize("are_identical", [False, True])
def test_replacing_every_record_five_times_keeps_the_recall(device, are_identical):
    collection = nf.Collection(metric="euclidean", index="hnsw", device=device)
    collection.add(range(3000), normal(3000, DIM))
    for turn in range(1, 6):
        vectors = normal(3000, DIM, seed=0 if are_identical else turn)
        for first in range(0, 3000, 600):
            upsert_in_steps(collection, range(first, first + 600), vectors[first:][:600], 200)
            collection.compact()
    check_recall_is_that_of_a_fresh_graph(collection, device)


def test_deleting_a_fifth_five_times_keeps_the_recall(device):
    collection = nf.Collection(metric="euclidean", index="hnsw", device=device)
    collection.add(range(9000), normal(9000, DIM))
    ids = np.random.default_rng(0).permutation(9000)
    for _ in range(5):
        deleted, ids = np.split(ids, [len(ids) // 5])
        collection.delete(deleted)
        collection.compact()
    check_recall_is_that_of_a_fresh_graph(collection, device)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("kind", ["int8", "pq", "bit"])
def test_codes_without_originals_survive_a_write_during_a_compaction(tmp_path, kind, mmap):
    path, rows, storage = (
        tmp_path / "codes.nf",
        normal(9000, 16),
        nf.Quantized(kind, originals=None),
    )
    with (
        nf.Collection(path, storage=storage, mmap=mmap, device="cpu") as collection,
        ThreadPoolExecutor(1) as other_thread,
    ):
        collection.add(range(9000), rows)
        collection.delete([0])
        expected = list(collection.records())

        def write(*_):
            if "new" not in collection:
                other_thread.submit(collection.add, "new", rows[1]).result()

        collection.compact(progress=write)
        assert list(collection.records()) == [*expected, nf.Record("new", expected[0].vector, {})]
    assert nf.Collection.check(path) == 9000

"""Updates change metadata in place, by ids or by filter."""

import numpy as np
import pytest

import forging
import nearfield as nf
from support import ROWS, refused, stages_of_opening


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=nf.Hnsw(4, 16), device="cpu") as collection:
        collection.add(range(300), ROWS, [{"group": n % 10} for n in range(300)])
    return path


def test_an_update_takes_ids_a_filter_or_both(path):
    with nf.Collection(path) as papers:
        assert papers.update([1, 2, 1], {"a": 1}) == 2
        assert papers.update(where={"group": 3}, metadata={"a": 2}) == 30
        assert papers.update([3, 4, 13], [{"a": 3}, {"a": 4}, {"a": 13}], where={"a": 2}) == 2
        assert [one.metadata.get("a") for one in papers.get([3, 4, 13, 23])] == [3, None, 13, 2]
        assert (papers.update([], {"a": 5}), papers.update(where={"a": 6}, metadata={})) == (0, 0)
        assert papers.update(where={}, remove_keys=["a"]) == 300
        assert papers.count({"a": {"$exists": True}}) == 0


def test_an_update_that_could_be_misread_is_refused(path):
    with nf.Collection(path) as papers:
        with refused("ids or where"):
            papers.update(metadata={"a": 1})
        with refused("where="):
            papers.update({"group": 1}, {"a": 1})
        with refused("one dict"):
            papers.update(where={"group": 1}, metadata=[{"a": 1}] * 30)
        with refused(r"\$near"):
            papers.update(where={"group": {"$near": 1}}, metadata={"a": 1})
        assert papers.count({"a": 1}) == 0


def test_an_update_touches_no_vector_and_no_graph(path):
    before, stages = path.read_bytes(), set()
    with nf.Collection(path) as papers:
        where = {"group": {"$lt": 3}}
        papers.update(where=where, metadata={"a": 1}, progress=lambda name, *_: stages.add(name))
        assert (papers.info().deleted, "link" in stages) == (0, False)
    added = [frame.type for frame in forging.read(path) if frame.offset > len(before)]
    assert added == [forging.Type.UPDATES, forging.Type.COMMIT]


def test_an_updated_record_keeps_its_place_among_ties():
    collection = nf.Collection(device="cpu")
    collection.add(["a", "b"], [[1, 0], [1, 0]])
    collection.update("a", {"n": 1})
    assert [hit.id for hit in collection.search([1, 0])] == ["a", "b"]


def test_old_metadata_does_not_pile_up_in_the_file(path):
    with nf.Collection(path) as papers:
        papers.update(where={}, metadata={"text": "x" * 1000})
        size = path.stat().st_size
        for turn in range(20):
            papers.update(where={}, metadata={"text": "x" * 1000, "turn": turn})
            papers.settle()
            assert path.stat().st_size < 4 * size
    assert stages_of_opening(path) == {"store"}
    assert nf.Collection(path).count({"turn": 19}) == 300


def test_filters_on_hundreds_of_keys_see_updates():
    collection = nf.Collection(device="cpu")
    collection.add(range(300), ROWS, [{f"k{n}": 0} for n in range(300)])
    for value in (1, 2):
        for n in range(300):
            assert collection.update(where={f"k{n}": value - 1}, metadata={f"k{n}": value}) == 1


@pytest.mark.parametrize("storage", ["f32", "int8"])
def test_updates_among_other_writes_agree_with_a_model(tmp_path, device, storage):
    path, random = tmp_path / "model.nf", np.random.default_rng(0)
    writers = [nf.Collection(path, storage=storage, device=device) for _ in range(2)]
    follower = nf.Collection(path, device=device, read_only=True, follow=True)
    model, views = {}, []

    def matching(held, key, value):
        return [name for name, metadata in held.items() if metadata.get(key) == value]

    for _ in range(200):
        writer, luck = writers[random.integers(2)], random.random()
        ids = [str(n) for n in random.choice(120, random.integers(1, 30), replace=False)]
        key, changed, removed = map(str, random.choice(list("abc"), 3))
        value, new = int(random.integers(3)), [0, 1, 2, "text"][random.integers(4)]
        if luck < 0.25 or not model:
            writer.upsert(ids, ROWS[: len(ids)], [{key: value}] * len(ids))
            model = {name: model[name] for name in model if name not in ids}
            model |= {name: {key: value} for name in ids}
        elif luck < 0.35:
            writer.delete(ids)
            model = {name: model[name] for name in model if name not in ids}
        elif luck < 0.9:
            ids = None if luck < 0.55 else [name for name in ids if name in model]
            where = {key: value} if luck < 0.7 else None
            taken = set(matching(model, key, value) if where else model)
            taken &= set(model if ids is None else ids)
            count = writer.update(ids, {changed: new}, where=where, remove_keys=[removed])
            assert count == len(taken)
            for name in taken:
                kept = {key: old for key, old in model[name].items() if key != removed}
                model[name] = kept | {changed: new}
        elif luck < 0.93:
            writer.compact()
        else:
            views.append((writer.snapshot(), writer.records(), dict(model)))
            writers.pop(0).close()
            writers.append(nf.Collection(path, device=device))
        for collection in (*writers, follower):
            records = collection.records(with_vectors=False)
            assert [(one.id, one.metadata) for one in records] == list(model.items())
            hits = collection.search(ROWS[0], 120, where={key: value})
            assert {hit.id: hit.metadata for hit in hits} == {
                name: model[name] for name in matching(model, key, value)
            }
    assert views
    for snapshot, records, held in views:
        assert [(one.id, one.metadata) for one in records] == list(held.items())
        for key in "abc":
            found = snapshot.ids(snapshot.search(ROWS[0], 120, where={key: 1}).rows)
            assert set(found) - {None} == set(matching(held, key, 1))
    assert nf.Collection.check(path) == len(model)

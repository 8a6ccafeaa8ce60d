"""A collection's arguments and results. The C++ suite holds it to a model."""

import pickle
import time
from types import MappingProxyType

import numpy as np
import pytest

import nearfield as nf
from background import eventually
from support import DIM, QUERIES, ROWS, refused


@pytest.fixture
def papers(device):
    collection = nf.Collection(device=device)
    collection.add(range(len(ROWS)), ROWS, [{"year": 2000 + row % 25} for row in range(len(ROWS))])
    return collection


def ids_of(hits):
    return [hit.id for hit in hits]


def test_hits_are_those_of_a_corpus(papers, corpus):
    expected = corpus.search(QUERIES, 5, allow=np.arange(len(ROWS)) % 25 >= 20)
    batch = papers.search(QUERIES, 5, where={"year": {"$gte": 2020}}, with_vectors=True)
    assert [[int(hit.id) for hit in hits] for hits in batch] == expected.rows.tolist()
    assert [[hit.score for hit in hits] for hits in batch] == expected.scores.tolist()
    best = expected.rows[0, 0]
    assert batch[0][0] == nf.Hit(
        str(best), expected.scores[0, 0], {"year": 2000 + best % 25}, ROWS[best]
    )
    copies = pickle.loads(pickle.dumps(batch))
    assert (copies, copies[0].plan) == (batch, batch[0].plan)
    assert batch[0][0] != batch[0][1]


def test_one_query_gives_hits_with_a_plan(papers, device):
    hits = papers.search(ROWS[3], 2, threshold=0.99)
    assert isinstance(hits, nf.Hits)
    assert (ids_of(hits), hits[0].vector, hits.plan.device) == (["3"], None, device)
    assert len(papers.search(ROWS[3], 10**12)) == len(papers)


def test_where_and_exclude_may_have_an_entry_for_each_query(papers):
    def firsts(**options):
        return [hits[0].id for hits in papers.search(ROWS[:2], 1, **options)]

    assert firsts(where=[None, {"year": 2001}]) == ["0", "1"]
    assert firsts(exclude=[None, ["0"]]) == firsts(exclude=[[1], {"0"}]) == ["0", "1"]
    assert not {"0", "1"} & set(firsts(exclude=["1", 0]))
    with refused("1 entries, but there are 2"):
        firsts(where=[{}])


def test_a_new_collection_searches_as_empty(device):
    collection = nf.Collection(device=device)
    collection.add([], [])
    assert (collection.search([1, 2]), collection.search(QUERIES[:2])) == ([], [[], []])
    assert collection.snapshot().search([1, 2], 2).rows.tolist() == [-1, -1]
    assert (len(collection), collection.get(["a"]), collection.info().dim) == (0, [None], None)


def test_an_id_that_comes_back_is_one_record_the_newest(papers):
    assert papers.delete([7, 7, "unknown"]) == 1
    assert 7 not in papers
    papers.add("7", ROWS[0], {"again": True})
    papers.upsert([8, 8], ROWS[:2], [{"n": 1}, {"n": 2}])
    assert papers.get(["8", "unknown", 7]) == [
        nf.Record("8", ROWS[1], {"n": 2}),
        None,
        nf.Record("7", ROWS[0], {"again": True}),
    ]
    assert (len(papers), "7" in papers, None in papers) == (len(ROWS), True, False)


def test_update_merges_the_outermost_keys(papers):
    papers.update([1, 2, 1], [{"a": {"x": 1}, "é\n": 1.0}, None, {"a": {"y": 2**64 - 1}}])
    papers.update([1, 2], {"b": []}, remove_keys=["year", "absent"])
    first, second = papers.get([1, 2])
    assert repr(first.metadata) == repr({"a": {"y": 2**64 - 1}, "é\n": 1.0, "b": []})
    assert second == nf.Record("2", ROWS[2], {"b": []})
    with refused("no record has", row=1):
        papers.update([1, "unknown"], {"c": 1})
    assert papers.count({"c": 1}) == 0


def test_replace_where_and_delete_take_filters(papers):
    papers.upsert([3, "new"], ROWS[:2], [{"year": 2003}] * 2, replace_where={"year": 2003})
    assert [record.id for record in papers.records({"year": 2003})] == ["3", "new"]
    assert papers.delete([3, 4], where={"year": 2003}) == 1
    assert papers.delete(where={"year": 2004}) == 12
    assert papers.delete([]) == 0
    for where in (None, {}, {"$and": [{}]}, {"$or": [{"year": 1}, {}]}):
        with refused("clear"):
            papers.delete(where=where)
    papers.clear()
    assert (len(papers), papers.info().dim) == (0, DIM)


def test_arguments_that_would_be_misread_are_refused(papers):
    with refused("where="):
        papers.delete({"1": 2000})
    with refused("each has its place"):
        papers.add({"p", "q"}, ROWS[:2])
    with refused("2 ids, but metadata for 1"):
        papers.upsert([1, 2], ROWS[:2], {"year": [2020, 2021]})


def test_a_write_with_no_time_to_compact_goes_through(papers, caplog):
    def dawdle(*_report):
        time.sleep(2.05)

    papers.set_index("hnsw")
    assert papers.delete(range(200), progress=dawdle, timeout=4) == 200
    eventually(lambda: "compaction was put off" in caplog.text)
    eventually(lambda: papers.info().deleted == 0)
    assert len(papers) == 100


def test_a_callback_may_close_the_collection_but_not_write(papers):
    def reenter(*_report):
        with pytest.raises(nf.Busy, match="within"):
            papers.delete([1])
        papers.close()

    papers.add("new", ROWS[0], progress=reenter)
    assert repr(papers) == "<closed Collection>"


def test_a_snapshot_gives_arrays_and_their_ids(papers):
    papers.delete([0])
    snapshot = papers.snapshot()
    found = snapshot.search(ROWS[:2], 13, where={"year": 2000})
    assert found.counts.tolist() == [11, 11]
    ids = snapshot.ids(found.rows)
    assert ids[1] == [*ids_of(papers.search(ROWS[1], 13, where={"year": 2000})), None, None]
    assert (snapshot.ids([5, -1]), len(snapshot)) == (["5", None], len(ROWS) - 1)


def test_no_limit_shows_at_100_000_ids(tmp_path):
    ids = [f"id {number}" for number in range(100_000)]
    with nf.Collection(tmp_path / "many.nf", device="cpu") as collection:
        collection.add(ids, np.ones((len(ids), 2)), [{"name": name} for name in ids])
        assert [record.id for record in collection.get(ids, with_vectors=False)] == ids
        assert collection.count({"name": {"$in": ids[1:]}}) == len(ids) - 1
        assert collection.delete(ids) == len(ids)


def test_columns_of_other_libraries_are_taken():
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    table = pandas.DataFrame({"n": [1, 2], "at": pandas.to_datetime(["2024-01-01", "2024-01-02"])})
    collection = nf.Collection(device="cpu")
    collection.add(pandas.Series(["a", "b"], index=[5, 6]), ROWS[:2], table)
    collection.add(arrow.array(["c"]), ROWS[:1], arrow.table({"n": [3]}))
    values = {"n": np.int8(4), "f": np.float32(0.5), "v": np.eye(1), "s": {"y", "x"}, "b": np.True_}
    collection.add(np.array([9]), ROWS[:1], [MappingProxyType(values)])
    assert [record.metadata for record in collection.get(["b", "c", 9])] == [
        {"n": 2, "at": "2024-01-02T00:00:00.000000Z"},
        {"n": 3},
        {"n": 4, "f": 0.5, "v": [[1.0]], "s": ["x", "y"], "b": True},
    ]
    collection.add("d", ROWS[0], {"at": pandas.NaT})
    assert collection.get("d")[0].metadata == {}


def cyclic():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("name", "metadata", "message"),
    [
        (1.5, {}, "string or an integer"),
        (True, {}, "string or an integer"),
        (b"x", {}, "string or an integer"),
        ("\ud800", {}, "Unicode"),
        ("é" * 513, {}, "1024"),
        ("b", [], "not a JSON object"),
        ("b", {"k": float("inf")}, "infinity"),
        ("b", {"k": 2**64}, "64 bits"),
        ("b", {"k": -(2**63) - 1}, "64 bits"),
        ("b", {"k": b"x"}, "not a JSON value"),
        ("b", {"k": "\ud800"}, "surrogate"),
        ("b", {2: "x"}, "not a string"),
        ("b", {"k": "x" * 2**20}, "limit"),
        ("b", cyclic(), "32"),
    ],
)
def test_a_bad_id_or_object_is_named_by_its_row(name, metadata, message):
    collection = nf.Collection(device="cpu")
    with refused(message, row=1):
        collection.upsert(["a", name], ROWS[:2], [{}, metadata])
    assert len(collection) == 0


def test_info_and_closing(papers, device):
    papers.set_index(nf.Hnsw(m=4))
    papers.delete([1])
    info = papers.info()
    assert (info.records, info.deleted, info.index, info.hnsw) == (299, 1, "hnsw", nf.Hnsw(m=4))
    assert (info.path, info.device, info.file_bytes) == (None, device, 0)
    assert info.device_bytes + info.host_bytes > ROWS.nbytes
    assert "records=299" in repr(papers)
    papers.close()
    papers.close()
    assert repr(papers) == "<closed Collection>"
    with refused("closed"):
        papers.get([1])

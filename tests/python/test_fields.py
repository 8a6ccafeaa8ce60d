"""Declaring fields, and writing and reading their values."""

import copy
import pickle
import struct

import numpy as np
import pytest

import forging
import nearfield as nf
from background import CHEAP_GRAPH, Stages
from forging import Type
from nearfield._values import Partial
from support import DATA, normal, refused

FIELDS = {
    "bits": nf.Dense(16, metric="hamming"),
    "image": nf.Dense(4, metric="dot", index="hnsw"),
    "splade": nf.Sparse(idf=True),
    "title": nf.Text("title", language=None, k1=0.9, b=0.4),
    "tokens": nf.Multi(3, storage="f16"),
}
IMAGES, TOKENS = normal(3, 4), normal(3, 2, 3).astype(np.float16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.nf"


@pytest.fixture
def shop(path):
    """Record "a" has every field, "b" has some, and "c" only a title."""
    with nf.Collection(path, fields=FIELDS, device="cpu") as collection:
        vectors = {
            "": [[1, 2], None, None],
            "bits": [[255, 1], None, None],
            "image": [IMAGES[0], IMAGES[1], None],
            "splade": [{7: 0.5, 2**32 - 1: 2}, None, None],
            "tokens": [TOKENS[0], TOKENS[1, :1], None],
        }
        titles = [{"title": "red shoe"}, {}, {"title": "blue shoe"}]
        collection.add(["a", "b", "c"], vectors, titles)
        yield collection


def ids_of(hits):
    return [hit.id for hit in hits]


def test_a_record_has_the_fields_that_it_was_given(shop):
    a, b, c = shop.get(["a", "b", "c"])
    assert [set(record.vectors) for record in (b, c)] == [{"image", "tokens"}, set()]
    assert (a.vectors[""].tolist(), a.vector.tolist(), b.vector) == ([1, 2], [1, 2], None)
    assert (a.vectors["bits"].dtype, a.vectors["bits"].tolist()) == (np.uint8, [255, 1])
    assert a.vectors["splade"] == {7: 0.5, 2**32 - 1: 2}
    assert np.array_equal(b.vectors["tokens"], TOKENS[1, :1])
    assert shop.get("a", with_vectors=False)[0].vectors == {}
    assert a == pickle.loads(pickle.dumps(a)) == copy.deepcopy(a)
    assert b != nf.Record("b", None, {})


def test_the_fields_are_reported_as_they_were_declared(shop, path):
    assert shop.info().fields == {"": nf.Dense(2), **FIELDS}
    assert nf.Collection(path, read_only=True).info().fields == shop.info().fields
    assert pickle.loads(pickle.dumps(FIELDS)) == FIELDS
    assert nf.Collection().info().fields == {"": nf.Dense()}
    assert nf.Collection(text="body").info().fields == {"text": nf.Text("body")}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"fields": {"image": nf.Dense(5, metric="dot")}}, 'dim is 5.* has 4.*"image"'),
        ({"fields": {"image": nf.Dense(4)}}, "metric is cosine.* has dot"),
        ({"fields": {"image": nf.Sparse()}}, "kind is Sparse.* has Dense"),
        ({"fields": {"bits": nf.Dense(metric="hamming", index="hnsw")}}, "set_index"),
        ({"fields": {"splade": nf.Sparse()}}, "idf is False"),
        ({"fields": {"tokens": nf.Multi(3)}}, "storage is f32"),
        ({"fields": {"title": nf.Text("title")}}, 'language is "english".* has None'),
        ({"fields": {"": nf.Dense(3)}}, "dim is 3"),
        ({"fields": {"": nf.Dense(2)}, "dim": 2}, "belong in its Dense"),
        ({"fields": {"": nf.Sparse()}}, "always Dense"),
        ({"fields": {"new": nf.Sparse(), "tokens": nf.Multi(9)}}, "dim is 9"),
        ({"fields": {"new": nf.Sparse()}, "read_only": True}, 'no field "new".*for writing'),
        ({"fields": {"new": nf.Multi(storage="int8")}}, "f32 or f16"),
        ({"fields": {"new": nf.Multi(metric="hamming")}}, "cosine, dot or euclidean"),
        ({"fields": {"n" * 256: nf.Sparse()}}, "limit of 255"),
        ({"fields": {str(name): nf.Sparse() for name in range(59)}}, "limit of 64"),
        ({"fields": {"new": 4}}, "a Dense, a Sparse"),
        ({"fields": {"text": nf.Text("one")}, "text": "other"}, 'key is "other"'),
    ],
)
def test_fields_that_contradict_the_file_or_make_no_sense_are_refused(shop, path, options, says):
    before = path.read_bytes()
    with refused(says):
        nf.Collection(path, **options)
    assert path.read_bytes() == before


def test_opening_adds_the_fields_that_the_file_lacks(shop, path):
    wanted = {"image": nf.Dense(metric="dot"), "audio": nf.Dense()}
    with nf.Collection(path, fields=wanted, text="title") as again:
        assert ids_of(again.search(text="blue", field="text")) == ["c"]
        again.update("c", vectors={"audio": [1, 0, 0]})
    assert shop.info().fields["audio"] == nf.Dense(3)
    assert ids_of(shop.search([1, 1, 1], field="audio")) == ["c"]


@pytest.mark.parametrize(
    ("vectors", "says", "row"),
    [
        ({"imgae": IMAGES}, 'no field "imgae"; the collection has "", "bits", "image"', None),
        ({"title": ["x", "y", "z"]}, 'in the metadata, under "title"', None),
        ({"image": IMAGES[:2]}, '3 ids, but 2 vectors .*"image"', None),
        ({"image": [None, IMAGES[0], [1, np.nan, 1, 1]]}, 'row 2 has NaN.*"image"', 2),
        ({"image": [None, IMAGES[0], [1]]}, 'row 2 has dimension 1, not 4.*"image"', 2),
        ({"": [None, None, [0, 0]]}, "row 2 is all zeros", 2),
        ({"tokens": [None, TOKENS[0], [[1, 1, 1], [0, 0, 0]]]}, "row 2 .*number 1 is all zeros", 2),
        ({"tokens": [None, TOKENS[0], [[1, 1]]]}, "row 2 has dimension 2, not 3", 2),
        ({"tokens": [TOKENS[0], "text", None]}, "row 1 is not a matrix", 1),
        ({"tokens": [None, np.ones((65_537, 3)), None]}, "row 1 .* limit of 65536", 1),
        ({"splade": [None, {}, {-1: 1}]}, "row 2 has the index -1", 2),
        ({"splade": [{}, {2**32: 1}, {}]}, "row 1 has the index 4294967296", 1),
        ({"splade": [{"word": 1}, {}, {}]}, "row 0 has the index 'word'", 0),
        ({"splade": [None, {1: "x"}, {}]}, "row 1 has a weight that is not a number", 1),
        ({"splade": [None, {}, {1: np.inf}]}, 'row 2 .*"splade"', 2),
        ({"splade": IMAGES}, "SciPy sparse array", None),
        ({"image": IMAGES, "tokens": np.zeros((3, 1, 3))}, "row 0 .* all zeros", 0),
    ],
)
def test_a_bad_value_is_refused_by_its_row_and_field_and_nothing_changes(shop, vectors, says, row):
    before = list(shop.records())
    for write in (shop.upsert, lambda ids, values: shop.update(ids, {"n": 1}, vectors=values)):
        with refused(says, row):
            write(["a", "b", "c"], vectors)
    assert list(shop.records()) == before
    shop.upsert(["x", "y", "z"], {"image": IMAGES, "tokens": TOKENS})
    assert np.array_equal(shop.get("z")[0].vectors["tokens"], TOKENS[2])


def test_values_come_in_many_forms():
    shop = nf.Collection(fields={"splade": nf.Sparse(), "tokens": nf.Multi(metric="dot")})
    sparse = pytest.importorskip("scipy.sparse")
    repeats = sparse.coo_array(([1, 2, 4], ([0, 0, 1], [9, 9, 3])), shape=(2, 2**32))
    for splade, tokens in [
        (repeats, TOKENS[:2]),
        (sparse.csr_matrix(([1, 2, 4], [9, 9, 3], [0, 2, 3])), TOKENS[:2].tolist()),
        ([repeats.tocsr()[[0]], {np.int64(3): np.float16(4)}], (TOKENS[0], list(TOKENS[1]))),
    ]:
        shop.upsert(["x", "y"], {"splade": splade, "tokens": tokens})
        records = shop.get(["x", "y"])
        assert [record.vectors["splade"] for record in records] == [{9: 3}, {3: 4}]
        assert np.array_equal([record.vectors["tokens"] for record in records], TOKENS[:2])


def test_one_id_takes_one_value_of_each_kind(shop):
    shop.add("x", {"image": IMAGES[2], "splade": {3: 1}, "tokens": TOKENS[2]})
    shop.add("y", {"tokens": [np.empty((0, 3))], "image": None})
    shop.add([], {"tokens": [], "splade": [], "image": []})
    assert [set(one.vectors) for one in shop.get(["x", "y"])] == [
        {"image", "splade", "tokens"},
        set(),
    ]


def test_multi_vectors_may_be_on_the_gpu(gpu, upload):
    collection = nf.Collection(fields={"tokens": nf.Multi(storage="f16")}, device=gpu)
    collection.add(["a", "b", "c"], {"tokens": upload(TOKENS)})
    collection.add(["d", "e", "f"], {"tokens": [upload(TOKENS[0]), None, upload(TOKENS[2, :1])]})
    assert np.array_equal(collection.get("b")[0].vectors["tokens"], TOKENS[1])
    assert np.array_equal(collection.get("f")[0].vectors["tokens"], TOKENS[2, :1])


def test_an_update_moves_only_the_records_whose_fields_it_sets(shop):
    before = shop.get("a")[0].vectors
    vectors = {"image": [IMAGES[2], IMAGES[2]], "splade": [None, {1: 1}]}
    assert shop.update(["a", "c"], {"n": 1}, vectors=vectors, where={"title": "red shoe"}) == 1
    assert ids_of(shop.records()) == ["b", "c", "a"]
    del before["splade"]
    np.testing.assert_equal(shop.get("a")[0].vectors, before | {"image": IMAGES[2]})
    assert shop.get("a")[0].metadata == {"title": "red shoe", "n": 1}
    with refused("takes each id once", 1):
        shop.update(["a", "a"], vectors={"image": IMAGES[:2]})
    with refused("needs ids"):
        shop.update(where={}, vectors={"image": IMAGES})


@pytest.mark.parametrize("rows", [300, 4_200])
def test_an_update_keeps_compressed_vectors_bit_for_bit(device, rows):
    codes = nf.Dense(storage=nf.Quantized("int8", originals=None))
    collection = nf.Collection(fields={"codes": codes, "other": nf.Dense()}, device=device)
    ids = np.random.default_rng(0).permutation(rows)
    collection.add(range(rows), {"codes": normal(rows, 8)})
    before = [record.vectors["codes"] for record in collection.get(ids)]
    for part in np.array_split(np.tile(ids, 4_200 // rows), 20):
        collection.update(part, vectors={"other": normal(len(part), 2)})
    assert np.array_equal([record.vectors["codes"] for record in collection.get(ids)], before)


def test_an_update_of_records_that_lack_a_compressed_field_only_appends(tmp_path):
    path, codes = tmp_path / "a.nf", nf.Dense(storage=nf.Quantized("int8", originals=None))
    with nf.Collection(path, fields={"codes": codes}, device="cpu") as collection:
        collection.add(range(8191), {"codes": normal(8191, 8)})  # One short of enough to train on.
        collection.add(["other"], [[1, 2]])
        collection.settle()
        before = path.stat().st_ino
        collection.update(["other"], vectors=[[3, 4]])
        assert (path.stat().st_ino, collection.info().deleted) == (before, 1)


@pytest.mark.parametrize("name", ["", "image", "splade", "tokens", "title"])
def test_a_dropped_field_is_gone_and_its_name_is_free(shop, path, name):
    follower = nf.Collection(path, read_only=True, follow=True)
    shop.drop_field(name)
    assert name not in follower.info().fields
    shop.add_field(name, nf.Dense(metric="euclidean"))
    assert all(name not in record.vectors for record in follower.records())
    shop.update("b", vectors={name: [5]})
    assert ids_of(follower.search([1], field=name)) == ["b"]
    assert nf.Collection.check(path) == 3
    with refused('no field "other"'):
        shop.drop_field("other")


def test_a_compaction_erases_dropped_fields(shop, path):
    traces = [IMAGES[1].tobytes(), TOKENS[0, 0].tobytes(), b"splade"]
    assert all(trace in path.read_bytes() for trace in traces)
    shop.update(["b", "c"], vectors=[[3, 4], [5, 6]])
    for name in FIELDS:
        shop.drop_field(name)
    shop.compact()
    assert not any(trace in path.read_bytes() for trace in traces)
    # What is left is as a release without fields would have written it.
    assert all(frame.field == 0 and frame.type <= Type.RECALL for frame in forging.read(path))


def test_every_graph_is_linked_in_the_background_and_kept_in_the_file(path):
    fields = {"one": nf.Dense(index=CHEAP_GRAPH), "two": nf.Dense()}
    rows = normal(600, 6)
    with nf.Collection(path, fields=fields, device="cpu") as collection:
        collection.set_index(CHEAP_GRAPH, field="two")
        for first in range(0, 600, 20):
            part = rows[first : first + 20]
            collection.add(range(first, first + 20), {"one": part, "two": [None, *part[1:]]})
        collection.settle()
        assert collection.info().unlinked < 50
    assert {frame.field for frame in forging.read(path) if frame.type == Type.EDGES} == {1, 2}
    with nf.Collection(path, fields=fields, device="cpu", progress=(stages := Stages())) as again:
        assert "link" not in stages
        assert ids_of(again.search(rows[77], 1, field="two", method="walk")) == ["77"]
        assert "80" not in ids_of(again.search(rows[80], field="two", method="walk"))
    assert nf.Collection.check(path) == 600


def test_only_a_dense_field_has_an_index(shop):
    with refused('"tokens" is Multi, but this needs a Dense'):
        shop.set_index("hnsw", field="tokens")


def test_memory_is_counted_for_every_field_and_mapped_vectors_take_none(path):
    fields, tokens = {"tokens": nf.Multi(), "image": nf.Dense()}, normal(500, 8, 64)
    vectors = {"tokens": tokens, "image": tokens.reshape(500, -1)}
    with nf.Collection(fields=fields, device="cpu", sketch=False) as in_memory:
        in_memory.add(range(500), vectors)
        assert in_memory.info().host_bytes > 2 * tokens.nbytes
    with nf.Collection(path, fields=fields, device="cpu", mmap=True) as mapped:
        mapped.add(range(500), vectors)
        assert mapped.info().host_bytes < tokens.nbytes / 2
        mapped.delete(range(9))
        mapped.compact()
        assert mapped.info().host_bytes < tokens.nbytes / 2
        assert np.array_equal(mapped.get(499)[0].vectors["tokens"], tokens[499])


def test_a_corpus_is_loaded_from_the_unnamed_field_if_every_record_has_it(shop, path):
    with refused("for each record.*open it as a Collection"):
        nf.Corpus.load(path)
    shop.update(["b", "c"], vectors=[[3, 4], [5, 6]])
    assert nf.Corpus.load(path).gather([0, 1, 2]).tolist() == [[1, 2], [3, 4], [5, 6]]


def test_the_file_keeps_the_model_and_which_vectors_it_made(path, tmp_path):
    with nf.Collection(path, text="body", device="cpu") as docs:
        docs._set_model("tiny")
        docs._set_model("tiny", "abc")
        made = Partial([[1, 0], [0, 1]], records=[0, 1], embedded=[0])
        docs.add(["gone"], None)
        docs.add(["made", "own", "none"], {"": made})
        docs.delete("gone")
        docs.backup(tmp_path / "copy.nf")
        for name, revision in [("other", ""), ("tiny", "def")]:
            with refused("but the collection has"):
                docs._set_model(name, revision)
    with refused('model is "other".* has "tiny"'):
        nf.Collection(path, model="other")
    with nf.Collection(tmp_path / "copy.nf", device="cpu") as docs:
        assert (docs.info().model, docs.info().model_revision) == ("tiny", "abc")
        ids, everyone = ["made", "own", "none"], range(3)
        docs.update(ids, {"n": 1}, vectors={"": Partial([[2, 2]] * 3, everyone, embedded=everyone)})
        docs.compact()
        assert [record.vector.tolist() for record in docs.get(ids)] == [[2, 2], [0, 1], [2, 2]]
        assert (docs._have_own_vectors(ids), docs.count({"n": 1})) == ([False, True, False], 3)


def counts(*runs):
    return b"".join(struct.pack("<3I", *run) for run in runs)


@pytest.mark.parametrize(
    ("name", "kind", "payload"),
    [
        ("", Type.COUNTS, b""),
        ("", Type.COUNTS, counts((1, 3, 0))),
        ("", Type.COUNTS, counts((2, 1, 0), (1, 1, 0))),
        ("", Type.COUNTS, counts((1, 2**32 - 1, 0))),
        ("", Type.COUNTS, counts((1, 2, 0))[:-1]),
        ("image", Type.COUNTS, counts((0, 1, 2), (1, 2, 0))),
        ("tokens", Type.COUNTS, counts((0, 3, 2**16))),
        ("tokens", Type.VECTORS, b""),
        ("image", Type.SCHEMA, struct.pack("<IIQ", 2, 8, 4)),
        ("image", Type.SCHEMA, forging.word(11) + forging.text("bits")),
        ("", Type.EMBEDDED, forging.word(1)),
        ("", Type.EMBEDDED, forging.word(0) * 2),
        ("", Type.EMBEDDED, forging.word(3)),
        ("", Type.MODEL, forging.text("no revision")),
        ("", Type.DROP, b""),
    ],
)
def test_frames_that_contradict_each_other_are_damage(shop, path, name, kind, payload):
    shop.close()
    frames, field = forging.read(path), ["", *FIELDS].index(name)
    if found := [frame for frame in frames if (frame.type, frame.field) == (kind, field)]:
        found[-1].payload = payload
    else:
        frames.insert(-1, forging.Frame(kind, payload, field))
    forging.write(path, frames)
    for call in (nf.Collection, nf.Collection.check):
        with pytest.raises(nf.StorageError, match="is damaged"):
            call(path)


def test_a_flipped_byte_in_any_frame_is_found_and_the_commits_before_it_are_recovered(
    shop, path, tmp_path
):
    shop.close()
    start = path.stat().st_size
    with nf.Collection(path, device="cpu") as again:
        values = {"image": IMAGES[2], "splade": {1: 1}, "tokens": TOKENS[2], "bits": [1, 1]}
        again.add("d", values, {"title": "green"})
    written = [frame for frame in forging.read(path) if frame.offset > start and frame.payload]
    assert {frame.field for frame in written} >= {0, 1, 2, 3, 5}
    for frame in written:
        forging.flip(path, frame.offset)
        with pytest.raises(nf.StorageError, match="checksum is wrong"):
            nf.Collection.check(path)
        if frame.type not in (Type.GRAPH, Type.EDGES, Type.RECALL):
            assert nf.Collection._recover(path, tmp_path / "saved.nf") == 3
        forging.flip(path, frame.offset)


def test_a_released_file_with_every_kind_of_field_opens_whole():
    stored = DATA / "format-3-fields.nf"
    assert nf.Collection.check(stored) == 3
    with nf.Collection(stored, read_only=True) as collection:
        info = collection.info()
        assert info.fields == {"": nf.Dense(2), **FIELDS}
        assert (info.model, info.model_revision) == ("tiny", "abc")
        assert collection._have_own_vectors(["a", "c"]) == [True, False]
        a, b, c = collection.get(["a", "b", "c"])
        assert (a.vectors["splade"], a.vectors["bits"].tolist()) == ({7: 0.5, 9: 2}, [255, 1])
        assert b.vectors["tokens"].tolist() == [[1, 0, 0], [0, 1, 0]]
        assert (c.vectors["image"].tolist(), c.vector.tolist()) == ([0, 0, 0, 3], [0, 1])
        assert ids_of(collection.search(text="green", field="title")) == ["b"]
        assert ids_of(collection.search({9: 1}, field="splade")) == ["a"]

"""A collection's file, among other files. The C++ suite has the disk's faults."""

import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

import forging
import nearfield as nf
from forging import Type
from support import DATA, DIM, ROWS, refused, run_script, stages_of_opening


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, metric="dot", storage="f16", index="hnsw", device="cpu") as collection:
        collection.add(range(len(ROWS)), ROWS)
    return path


def waves(count):
    """The rows of the stored files of format 3."""
    return np.sin(np.outer(np.arange(1, count + 1), np.arange(1, 11) ** 0.5)).astype(np.float32)


@pytest.mark.parametrize(("name", "storage"), [("format-3.nf", "f32"), ("format-3-pq.nf", "pq")])
def test_a_file_of_format_3_opens_whole(tmp_path, name, storage):
    """Of its 60 records, 5 were deleted, 1 was replaced, and every tenth was updated."""
    path, rows = tmp_path / name, waves(61)
    shutil.copy(DATA / name, path)
    expected = [
        nf.Record(f"記録 {n}", rows[n], {"n": n, "tenth": True} if n % 10 == 0 else {"n": n})
        for n in range(5, 60)
        if n != 9
    ] + [nf.Record("記録 9", rows[60], {"big": 2**64 - 1})]
    for read_only in (True, False):
        with nf.Collection(path, device="cpu", read_only=read_only) as collection:
            info = collection.info()
            assert (info.metric, info.storage, info.deleted) == ("euclidean", storage, 6)
            assert info.hnsw == nf.Hnsw(m=3, ef_construction=20, ef_search=30, seed=2**63 + 5)
            assert list(collection.records()) == expected
            assert collection.count({"tenth": True}) == 5
            found = collection.search([one.vector for one in expected], 1, method="walk")
            assert [hits[0].id for hits in found] == [one.id for one in expected]
    assert (stages_of_opening(path, device="cpu"), nf.Collection.check(path)) == ({"store"}, 55)
    assert path.read_bytes() == (DATA / name).read_bytes()


@pytest.mark.parametrize("mmap", [False, True])
def test_a_file_of_format_3_with_large_frames_and_edges_opens_whole(mmap):
    path, rows = DATA / "format-3-edges.nf", waves(1600)
    assert stages_of_opening(path, device="cpu", read_only=True, mmap=mmap) == {"store"}
    with nf.Collection(path, device="cpu", read_only=True, mmap=mmap) as collection:
        assert collection.info().unlinked == 0
        assert list(collection.records()) == [nf.Record(str(n), rows[n], {}) for n in range(1600)]
        found = collection.search(rows[1400:], 1, method="walk", ef=400)
        assert [hits[0].id for hits in found] == [str(n) for n in range(1400, 1600)]
    assert nf.Collection.check(path) == 1600


def test_opening_reads_the_stored_codes_and_encodes_nothing(tmp_path):
    """The originals are the same in both files, so only their codes can make the results differ."""
    path = tmp_path / "codes.nf"
    nf.Corpus(ROWS, storage="pq", device="cpu").save(path)

    def found():
        return nf.Corpus.load(path, device="cpu").search(ROWS, 1, ef=1).rows[:, 0].tolist()

    before, codes = found(), forging.last(forging.read(path), Type.CODES).payload
    forging.forge(path, Type.CODES, codes, bytes(len(codes)))
    assert found() != before


@pytest.mark.parametrize(
    "name", ["a b.nf", 'it\'s "q";--.nf', "日本語😀", "file:x?mode=ro#%41", ":memory:"]
)
def test_any_text_can_be_a_path_or_an_id(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with nf.Collection(name, device="cpu") as collection:
        collection.add([name, "nul\0"], ROWS[:2], [{name: name}] * 2)
    assert [entry.name for entry in tmp_path.iterdir()] == [name]
    reader = nf.Collection(name, device="cpu", read_only=True)
    assert reader.get([name, "nul\0", "nul"]) == [
        nf.Record(name, ROWS[0], {name: name}),
        nf.Record("nul\0", ROWS[1], {name: name}),
        None,
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"dim": 3}, f"dim is 3, but .* has {DIM}"),
        ({"metric": "cosine"}, "cosine, but .* has dot"),
        ({"storage": "f32"}, "f32, but .* has f16"),
        ({"index": "flat"}, "flat, but .* has Hnsw.*set_index"),
        ({"index": nf.Hnsw(m=8)}, "m=8.*, but .* has .*m=16"),
    ],
)
def test_a_setting_that_contradicts_the_file_names_both(path, setting, message):
    before = path.read_bytes()
    with refused(message):
        nf.Collection(path, **setting)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_settings_are_kept_before_the_first_write(tmp_path):
    path = tmp_path / "new.nf"
    path.touch()
    nf.Collection(path, metric="dot", index=nf.Hnsw(m=5)).close()
    nf.Collection(path, dim=3, index="hnsw").close()
    info = nf.Collection(path, read_only=True).info()
    assert (info.dim, info.metric, info.hnsw.m, info.path) == (3, "dot", 5, path.resolve())


def test_a_reader_follows_copies_that_have_gone_separate_ways(path):
    live = shutil.copy(path, path.with_name("live"))
    reader = nf.Collection(live, read_only=True)
    for days in (["mon"], ["tue"], ["wed", "thu"], []):
        fork = shutil.copy(path, path.with_name("fork"))
        with nf.Collection(fork) as writer:
            for day in days:
                writer.add(day, ROWS[0])
        fork.replace(live)
        assert reader.refresh()
        assert [record.id for record in reader.records()][len(ROWS) :] == days


def test_a_graph_is_opened_as_saved_or_built_again_if_damaged(path):
    assert stages_of_opening(path) == {"store"}
    forging.damage(path, Type.GRAPH)
    assert stages_of_opening(path, read_only=True) == stages_of_opening(path) == {"store", "link"}
    assert stages_of_opening(path) == {"store"}


def with_format_4(path):
    forging.write(path, forging.read(path), (4, 1, 0))


def with_a_commit_of(frame):
    commit = [frame, forging.Frame(Type.COMMIT)]
    return lambda path: forging.write(path, forging.read(path) + commit)


def without(kind):
    return lambda path: forging.write(path, [one for one in forging.read(path) if one.type != kind])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_format_4, "has format 4.*newer"),
        (with_a_commit_of(forging.Frame(max(Type) + 1)), "newer"),
        (with_a_commit_of(forging.Frame(Type.VECTORS, field=64)), "newer"),
        (with_a_commit_of(forging.Frame(Type.SCHEMA, struct.pack("<IIQ", 1, 8, 1))), "newer"),
        (with_a_commit_of(forging.Frame(Type.SCHEMA, struct.pack("<IIQ", 3, 8, 3))), "newer"),
        (lambda path: forging.damage(path, Type.VECTORS), "damaged.*checksum"),
        (lambda path: forging.damage(path, Type.RECORDS), "damaged.*checksum"),
        (lambda path: forging.flip(path, 16), "damaged"),
        (lambda path: [forging.flip(path, slot) for slot in forging.SLOTS], "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-16]), "damaged.*short"),
        (without(Type.VECTORS), "damaged"),
        (without(Type.SCHEMA), "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for call in (nf.Collection, nf.Corpus.load, nf.Collection.check):
        with pytest.raises(nf.StorageError, match=f"papers.nf.* {message}"):
            call(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_what_is_no_collection_is_refused(tmp_path):
    text = tmp_path / "notes.txt"
    text.write_text("notes")
    for path, read_only, message in [
        (text, False, "not a nearfield file"),
        (tmp_path, False, "not a regular file"),
        (tmp_path / "missing", True, "No such file"),
        (tmp_path / "missing" / "folder", False, "No such file"),
    ]:
        with pytest.raises(nf.StorageError, match=message):
            nf.Collection(path, read_only=read_only)
    assert (list(tmp_path.iterdir()), text.read_text()) == ([text], "notes")


def test_a_write_to_a_file_that_was_removed_is_refused(path):
    with nf.Collection(path) as collection:
        path.unlink()
        with pytest.raises(nf.StorageError, match="removed"):
            collection.delete([1])
        collection.backup(path.with_name("rescued"))
    assert len(nf.Corpus.load(path.with_name("rescued"))) == len(ROWS)


def test_a_writer_whose_file_was_moved_or_replaced_writes_to_neither(path):
    moved, other = path.with_name("moved.nf"), path.with_name("other.nf")
    nf.Corpus(ROWS[:3], device="cpu").save(other)
    expected = other.read_bytes()
    with nf.Collection(path) as collection:
        collection.delete([0])
        path.rename(moved)
        with pytest.raises(nf.StorageError, match="moved"):
            collection.delete([1])
        other.rename(path)
        for call in (lambda: collection.delete([1]), collection.compact, collection.clear):
            with pytest.raises(nf.StorageError, match="replaced"):
                call()
    assert (path.read_bytes(), nf.Collection.check(moved)) == (expected, 299)


def test_clear_works_when_no_other_write_has_room(path):
    """A limit on the size of files stands in for a full disk."""
    script = f"""
        import resource
        collection = nf.Collection({str(path)!r}, device="cpu")
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        for call in (lambda: collection.delete([1]), collection.compact):
            try:
                call()
            except nf.StorageError as error:
                print(len(collection))
        collection.clear()
        collection.add("a", np.ones({DIM}))
    """
    assert run_script(script) == ["300", "300"]
    assert (nf.Collection.check(path), list(path.parent.iterdir())) == (1, [path])


def test_what_follows_the_last_whole_commit_is_ignored_and_then_overwritten(path):
    with path.open("ab") as file:
        file.write(b"garbage" * 999)
    assert nf.Collection.check(path) == 300
    nf.Collection(path).delete([1])
    assert (nf.Collection.check(path), b"garbage" in path.read_bytes()) == (299, False)


WRITER = """
import itertools, sys, numpy as np, nearfield as nf
collection = nf.Collection(sys.argv[1], metric="dot", index=nf.Hnsw(4, 8), device="cpu")
for version in itertools.count(int(sys.argv[2])):
    collection.upsert(range(60), np.full((60, 300), version), [{"version": version}] * 60)
    print(version, flush=True)
"""


def kill_a_writer(path, first_version, writes):
    """Returns the last version that it acknowledged."""
    command = [sys.executable, "-c", WRITER, path, str(first_version)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        lines = [writer.stdout.readline() for _ in range(writes)]
        writer.kill()
        return int("".join([*lines, writer.stdout.read()]).split()[-1])


def test_a_killed_writer_loses_nothing_that_it_acknowledged(tmp_path):
    path, version = tmp_path / "killed.nf", 0
    for writes in (1, 2, 3, 5, 8):
        acknowledged = kill_a_writer(path, version + 1, writes)
        with nf.Collection(path, read_only=writes % 2 == 0) as collection:
            version = collection.get([0])[0].metadata["version"]
            assert version - acknowledged in (0, 1)
            assert collection.count({"version": version}) == len(collection) == 60
            assert {hit.score for hit in collection.search(np.ones(300), 99)} == {300 * version}


def test_a_corpus_comes_back_from_its_file(corpus, tmp_path):
    corpus.save(tmp_path / "corpus.nf")
    loaded = nf.Corpus.load(tmp_path / "corpus.nf", device="cpu")
    np.testing.assert_array_equal(loaded.gather(range(len(ROWS))), ROWS)


def test_optional_frames_and_properties_of_a_newer_release_are_skipped(path):
    schema = forging.last(forging.read(path), Type.SCHEMA).payload
    forging.forge(path, Type.SCHEMA, schema, struct.pack("<II", 2**31, 3) + b"abc" + schema)
    with_a_commit_of(forging.Frame(2**31, b"a sketch", field=1))(path)
    with nf.Collection(path) as collection:
        assert (collection.info().storage, collection.delete([0])) == ("f16", 1)
    assert nf.Collection.check(path) == len(ROWS) - 1

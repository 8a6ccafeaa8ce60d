"""A collection's file, among other files and processes. The C++ suite has the disk's faults."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from support import DIM, ROWS, refused, run_script

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1.nf"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, metric="dot", storage="f16", index="hnsw", device="cpu") as collection:
        collection.add(range(len(ROWS)), ROWS)
    return path


def alter(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def stages_of_opening(path, **options):
    stages = set()
    with nf.Collection(path, progress=lambda stage, *_: stages.add(stage), **options) as collection:
        assert len(collection.search(ROWS[0, : collection.info().dim], method="walk")) == 10
    return stages


def test_a_file_of_format_1_opens_whole(tmp_path, device):
    """It has 60 rows, of which 5 were deleted and 1 replaced, and a graph of the first 59."""
    path = shutil.copy(FORMAT_1, tmp_path)
    expected = {
        f"記録 {n}": nf.Record(
            f"記録 {n}", [n, n % 7, -0.5], {"n": n, "tags": ["a", str(n % 3)], "big": 2**64 - 1}
        )
        for n in range(5, 59)
    }
    expected["記録 9"].metadata["n"] = None
    for read_only in (True, False, True):
        with nf.Collection(path, device=device, read_only=read_only) as collection:
            info = collection.info()
            assert (info.metric, info.storage, info.deleted) == ("euclidean", "f16", 6)
            assert info.hnsw == nf.Hnsw(m=3, ef_construction=20, ef_search=30, seed=2**63 + 5)
            assert {record.id: record for record in collection.records()} == expected
            hits = collection.search([0, 0, 0], 2, where={"tags": "0"}, method="walk")
            assert [hit.id for hit in hits] == ["記録 6", "記録 9"]
    assert stages_of_opening(shutil.copy(FORMAT_1, tmp_path)) == {"store"}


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


def test_one_writer_at_a_time_and_any_number_of_readers(path):
    link = path.with_name("link")
    link.symlink_to(path)
    with nf.Collection(path) as writer:
        reader = nf.Collection(link, read_only=True)
        for call in (lambda: nf.Collection(link), lambda: nf.Corpus(ROWS, device="cpu").save(path)):
            with pytest.raises(nf.Busy, match="writer"):
                call()
        writer.delete([1])
        script = f"""
            try:
                nf.Collection({str(path)!r})
            except nf.Busy:
                print(len(nf.Collection({str(path)!r}, read_only=True)))
        """
        assert run_script(script) == ["299"]
        assert (len(reader), reader.refresh(), len(reader), reader.refresh()) == (
            300,
            True,
            299,
            False,
        )
        with refused("read-only"):
            reader.delete([2])
        with refused("own file"):
            reader.backup(path)
    nf.Corpus(ROWS[:3], device="cpu").save(path)
    assert (reader.refresh(), len(reader)) == (True, 3)


def test_a_writer_that_copies_its_own_files_keeps_its_lock_and_its_log(path, tmp_path_factory):
    script = f"""
        try:
            nf.Collection({str(path)!r})
        except nf.Busy:
            print(len(nf.Collection({str(path)!r}, read_only=True)))
    """
    with nf.Collection(path) as writer:
        writer.delete([1])
        shutil.copytree(path.parent, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
        assert run_script(script) == ["299"]
        writer.delete([2])
        assert run_script(script) == ["298"]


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
    alter(path, "UPDATE graph SET data = zeroblob(length(data)) WHERE position > 0")
    assert stages_of_opening(path, read_only=True) == stages_of_opening(path) == {"store", "link"}
    assert stages_of_opening(path) == {"store"}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 3", "has format 3.*newer"),
        ("PRAGMA application_id = 0; PRAGMA journal_mode = WAL", "another program's"),
        ("UPDATE segments SET data = zeroblob(length(data))", "damaged.*checksum"),
        ("DELETE FROM segments", "damaged.*missing"),
        ("DROP TABLE segments", "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(path, sql, message):
    alter(path, sql)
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


def test_a_crashed_files_log_is_not_applied_to_the_next_file(tmp_path):
    path = tmp_path / "killed.nf"
    kill_a_writer(path, 1, 1)
    nf.Corpus(ROWS, device="cpu").save(path)
    assert len(nf.Corpus.load(path)) == len(ROWS)
    path.unlink()
    kill_a_writer(path, 1, 1)
    path.unlink()
    assert len(nf.Collection(path)) == 0


@pytest.mark.parametrize("rest", [b"", b"garbage" * 999])
def test_a_crashed_file_that_is_damaged_too_is_refused_and_can_be_restored(rest, tmp_path):
    path = tmp_path / "killed.nf"
    kill_a_writer(path, 1, 1)
    path.with_name("killed.nf-wal").write_bytes(b"garbage" * 99)
    path.write_bytes(rest)
    with pytest.raises(nf.StorageError):
        nf.Collection(path)
    nf.Corpus(ROWS, device="cpu").save(path)
    assert (len(nf.Corpus.load(path)), list(tmp_path.iterdir())) == (len(ROWS), [path])


def test_a_forked_child_opens_its_own(path):
    script = f"""
        import os
        path = {str(path)!r}
        parent, in_memory = nf.Collection(path, device="cpu"), nf.Collection(device="cpu")
        parent.delete([0])
        told, tell = os.pipe()
        if os.fork() == 0:
            try:
                len(parent)
            except nf.StorageError as error:
                print("fork" in str(error))
            in_memory.add("a", [1])
            del parent
            os.read(told, 1)
            with nf.Collection(path, device="cpu") as own:
                print(own.delete([0, 1, 2]), len(in_memory), flush=True)
            os._exit(0)
        parent.delete([1])
        parent.close()
        os.write(tell, b"x")
        os.wait()
        print(len(nf.Collection(path, device="cpu")))
    """
    assert run_script(script) == ["True", "1", "1", "297"]


def test_a_corpus_comes_back_from_its_file(corpus, tmp_path):
    corpus.save(tmp_path / "corpus.nf")
    loaded = nf.Corpus.load(tmp_path / "corpus.nf", device="cpu")
    np.testing.assert_array_equal(loaded.gather(range(len(ROWS))), ROWS)

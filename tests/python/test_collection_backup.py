"""Backing up, restoring and recovering a collection, and erasing what was deleted."""

import fcntl
import os
import sqlite3
import struct
from contextlib import closing

import pytest

import forging
import nearfield as nf
from command import contents, nearfield
from support import ROWS, stages_of_opening


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=nf.Hnsw(4, 16), metric="dot", device="cpu") as collection:
        ids = [f"id-{n:02}" for n in range(50)]
        collection.add(ids, ROWS[:50], [{"text": f"secret {n:02}"} for n in range(50)])
    return path


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy.nf"


def traces(path):
    """The records of which the file has the id, the first metadata or the vector."""
    data = path.read_bytes()
    parts = [(b"id-%02d" % n, b"secret %02d" % n, ROWS[n].tobytes()) for n in range(50)]
    return [n for n in range(50) if any(part in data for part in parts[n])]


def mode(path):
    return path.stat().st_mode & 0o777


def test_compacting_and_clearing_erase(path):
    with nf.Collection(path) as collection:
        collection.delete([f"id-{n:02}" for n in range(49)])
        assert len(traces(path)) == 50
        collection.compact()
        assert traces(path) == [49]
        collection.update("id-49", {"text": "public"})
        collection.compact()
        assert b"secret" not in path.read_bytes()
        collection.clear()
        assert (traces(path), list(path.parent.iterdir())) == ([], [path])


def test_a_backup_holds_only_live_records(path, copy):
    with nf.Collection(path) as collection:
        collection.backup(copy)
        assert stages_of_opening(copy, read_only=True) == {"store"}
        collection.delete(["id-00", "id-07"])
        collection.update("id-09", {"text": "public"})
        collection.backup(copy)
    assert traces(copy) == [n for n in range(1, 50) if n != 7]
    assert b"secret 09" not in copy.read_bytes()
    assert (contents(copy), nf.Collection.check(copy)) == (contents(path), 48)
    assert stages_of_opening(copy, read_only=True) == {"store"}
    assert forging.identity(copy)[1] != forging.identity(path)[1]
    nf.Collection.restore(copy, path)
    assert stages_of_opening(path, read_only=True) == {"store"}


def test_nothing_written_is_more_open_than_its_source_or_what_it_replaces(path, copy):
    path.chmod(0o600)
    with nf.Collection(path) as collection:
        collection.backup(copy)
        collection.delete("id-00")
        collection.compact()
        nf.Collection.restore(copy, copy.with_name("restored.nf"))
        nf.Collection._recover(path, copy.with_name("recovered.nf"))
        assert [mode(file) for file in path.parent.iterdir()] == [0o600] * 4
        path.chmod(0o644)
        collection.backup(copy)
        assert mode(copy) == 0o600
    nf.Corpus(ROWS, device="cpu").save(copy)
    nf.Collection.restore(path, copy)
    assert mode(copy) == 0o600


def test_backup_and_restore_leave_a_file_that_is_no_collection_alone(path):
    notes, database = path.with_name("notes.txt"), path.with_name("other.db")
    notes.write_text("notes")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE t (a)")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    for other in (notes, database):
        for call, arguments in [
            (nf.Collection(path, read_only=True).backup, [other]),
            (nf.Collection.restore, [path, other]),
            (nf.Collection.restore, [other, path]),
            (nf.Collection._recover, [path, other]),
        ]:
            with pytest.raises(nf.StorageError, match=other.name):
                call(*arguments)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_backup_onto_a_file_with_a_writer_is_refused(path, copy):
    with nf.Collection(copy) as writer:
        with pytest.raises(nf.Busy, match="writer"):
            nf.Collection(path).backup(copy)
        writer.add("a", [1])
    assert nf.Collection.check(copy) == 1


def test_restoring_continues_the_collection_and_leaves_the_backup_alone(path, copy):
    expected, (_, name, generation) = contents(path), forging.identity(path)
    with nf.Collection(path) as collection:
        collection.backup(copy)
        before = copy.read_bytes()
        collection.delete("id-00")
        nf.Collection.restore(copy, path)
        assert (len(collection), contents(path)) == (50, expected)
        collection.delete("id-01")
    assert forging.identity(path) == (3, name, generation + 1)
    assert (copy.read_bytes(), nf.Collection.check(path)) == (before, 49)


def test_a_restore_that_fails_changes_nothing(path, copy):
    def give_up(*_report):
        raise KeyboardInterrupt

    nf.Collection(path).backup(copy)
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        nf.Collection.restore(copy, path, progress=give_up)
    with nf.Collection(path, exclusive=True), pytest.raises(nf.Busy):
        nf.Collection.restore(copy, path)
    forging.damage(copy, forging.Type.VECTORS)
    with pytest.raises(nf.StorageError, match=r"copy\.nf.*damaged"):
        nf.Collection.restore(copy, path)
    assert (path.read_bytes(), set(path.parent.iterdir())) == (before, {path, copy})


@pytest.mark.parametrize("length", [0, 100, forging.FIRST_FRAME + 100])
def test_a_damaged_collection_can_be_restored(path, copy, length):
    nf.Collection(path).backup(copy)
    os.truncate(path, length)
    nf.Collection.restore(copy, path)
    assert contents(path) == contents(copy)


def test_no_call_needs_a_lock_on_the_folder(path, copy):
    """On NFS an exclusive lock needs a writable descriptor, which a folder cannot have."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        nf.Corpus(ROWS, device="cpu").save(copy, timeout=30)
        with nf.Collection(path, timeout=30) as collection:
            collection.delete("id-00", timeout=30)
            collection.backup(copy, timeout=30)
    finally:
        os.close(folder)
    assert nf.Collection.check(copy) == 49


def test_the_commands_back_up_and_restore_beside_a_writer(path, copy):
    with nf.Collection(path) as writer:
        assert "Copied 50 records" in nearfield("backup", path, copy).out
        writer.clear()
        assert "Restored" in nearfield("restore", copy, path).out
        assert len(writer) == 50
    for command in ("backup", "restore"):
        assert "missing.nf" in nearfield(command, path.with_name("missing.nf"), copy, status=1).err
    assert contents(copy) == contents(path)


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_recovering_saves_the_commits_before_the_damage(path, copy, is_cut_short):
    with nf.Collection(path) as collection:
        collection.delete("id-00")
        expected = contents(path)
        collection.add("damaged", ROWS[50])
        collection.delete("id-01")
    if is_cut_short:
        os.truncate(path, forging.last(forging.read(path), forging.Type.VECTORS).offset + 1)
    else:
        forging.damage(path, forging.Type.VECTORS)
    before = path.read_bytes()
    assert "damaged" in nearfield("check", path, status=1).err
    assert "Saved 49 records" in nearfield("check", path, "--recover", copy).out
    nearfield("check", path, "--recover", path, status=1)
    assert (contents(copy), nf.Collection.check(copy), path.read_bytes()) == (expected, 49, before)


def test_recovering_and_restoring_copy_no_deleted_record(path, copy):
    with nf.Collection(path) as collection:
        collection.delete("id-07")
    nearfield("check", path, "--recover", copy)
    assert traces(copy) == [n for n in range(50) if n != 7]
    nf.Collection.restore(path, copy)
    assert traces(copy) == [n for n in range(50) if n != 7]


def test_clearing_removes_the_draft_of_a_writer_that_crashed(path):
    with nf.Collection(path) as collection:
        drafts = set()
        collection.compact(progress=lambda *_: drafts.update(path.parent.glob(".nearfield-*")))
        drafts.pop().write_bytes(path.read_bytes())
        collection.clear()
        assert list(path.parent.iterdir()) == [path]


def test_the_draft_of_a_private_file_that_has_moved_is_private(path, copy):
    path.chmod(0o600)
    modes = set()
    with nf.Collection(path) as collection:
        path.rename(copy)
        with pytest.raises(nf.StorageError, match="moved"):
            collection.compact(progress=lambda *_: modes.update(map(mode, path.parent.iterdir())))
    assert (modes, list(path.parent.iterdir())) == ({0o600}, [copy])


def test_a_file_keeps_its_access_control_list(path, copy):
    """One other user may read and write. The mode then shows those rights as the group's."""
    name, anyone = "system.posix_acl_access", 2**32 - 1
    entries = [(1, 6, anyone), (2, 6, 1234), (4, 0, anyone), (16, 6, anyone), (32, 0, anyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, name, acl)
    except OSError:
        pytest.skip("this file system has no access control lists")
    with nf.Collection(path) as collection:
        collection.compact()
        collection.backup(copy)
        assert [os.getxattr(one, name) for one in (path, copy)] == [acl, acl]
        os.removexattr(copy, name)
        collection.backup(copy)
        assert (mode(copy), os.listxattr(copy).count(name)) == (0o600, 0)

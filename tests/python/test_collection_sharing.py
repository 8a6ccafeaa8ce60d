"""A collection's file among several writers, readers and processes."""

import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from support import DIM, ROWS, refused, run_script


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, metric="euclidean", index=nf.Hnsw(4, 16), device="cpu") as collection:
        collection.add(range(len(ROWS)), ROWS)
    return path


def test_every_call_of_a_writer_or_a_follower_sees_the_latest_commit(path, device):
    writer = nf.Collection(path, device=device)
    others = [
        nf.Collection(path, device=device),
        nf.Collection(path, device=device, read_only=True, follow=True),
    ]
    calls = [
        lambda one, name: name in one,
        lambda one, name: len(one) == len(writer),
        lambda one, name: one.get(name) != [None],
        lambda one, name: one.count({"name": name}) == 1,
        lambda one, name: one.search(ROWS[0], where={"name": name})[0].id == name,
        lambda one, name: list(one.records())[-1].id == name,
        lambda one, name: len(one.snapshot()) == len(writer),
        lambda one, name: one.info().records == len(writer),
    ]
    for number, call in enumerate(calls):
        name = f"new {number}"
        writer.add(name, -ROWS[number], {"name": name})
        assert [call(other, name) for other in others] == [True, True]
    with refused("exists|already", row=0):
        others[0].add(name, ROWS[0])


def test_writers_agree_on_a_dimension_that_the_first_write_sets(tmp_path):
    one, other = (nf.Collection(tmp_path / "new.nf", device="cpu") for _ in range(2))
    one.add("a", [1, 2])
    with pytest.raises(nf.InvalidArgument, match="dimension"):
        other.add("b", [1, 2, 3])
    other.set_index("hnsw")
    one.add("b", [2, 1])
    assert (one.info().index, other.search([2, 1], method="walk")[0].id) == ("hnsw", "b")


def test_a_reader_stays_at_its_commit_until_it_is_refreshed(path):
    link = path.with_name("link")
    link.symlink_to(path)
    reader = nf.Collection(link, read_only=True)
    with nf.Collection(link) as writer:
        with pytest.raises(nf.Busy, match="writer"):
            nf.Corpus(ROWS, device="cpu").save(path)
        writer.delete([1])
        writer.compact()
        assert link.is_symlink()
        assert len(reader) == 300
        assert (reader.refresh(), len(reader), reader.refresh()) == (True, 299, False)
        with refused("read-only"):
            reader.delete([2])
        with refused("own file"):
            reader.backup(path)
    nf.Corpus(ROWS[:3], device="cpu").save(path)
    assert (reader.refresh(), len(reader)) == (True, 3)


def test_an_exclusive_writer_keeps_out_writers_but_not_readers(path):
    script = f"""
        try:
            nf.Collection({str(path)!r})
        except nf.Busy:
            print(len(nf.Collection({str(path)!r}, read_only=True)))
    """
    with nf.Collection(path), pytest.raises(nf.Busy, match="writer"):
        nf.Collection(path, exclusive=True)
    with nf.Collection(path, exclusive=True) as writer:
        writer.delete([1])
        with pytest.raises(nf.Busy, match="writer"):
            nf.Collection(path)
        writer.compact()
        assert run_script(script) == ["299"]
    assert nf.Collection(path).delete([2]) == 1


def test_a_writer_that_reads_or_copies_its_own_file_keeps_its_lock(path, tmp_path_factory):
    script = f"""
        try:
            nf.Collection({str(path)!r})
        except nf.Busy:
            print(len(nf.Collection({str(path)!r}, read_only=True)))
    """
    with nf.Collection(path, exclusive=True) as writer:
        writer.delete([1])
        shutil.copytree(path.parent, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
        assert run_script(script) == ["299"]
        writer.delete([2])
        assert run_script(script) == ["298"]


@contextmanager
def write_in_progress(collection):
    """Another thread's write of the record "slow", which stands still until the block ends."""
    has_begun, may_end = threading.Event(), threading.Event()

    def stand_still(*_report):
        has_begun.set()
        assert may_end.wait(60)

    with ThreadPoolExecutor(1) as thread:
        write = thread.submit(collection.add, "slow", -ROWS[0], progress=stand_still)
        assert has_begun.wait(60)
        try:
            yield
        finally:
            may_end.set()
        write.result()


def test_a_write_waits_for_its_turn_up_to_its_timeout_and_reads_do_not_wait(path):
    one, other = (nf.Collection(path, device="cpu") for _ in range(2))
    follower = nf.Collection(path, device="cpu", read_only=True, follow=True)
    with ThreadPoolExecutor(1) as thread:
        with write_in_progress(one):
            with pytest.raises(nf.Timeout):
                other.delete([1], timeout=0.05)
            waiting = thread.submit(other.delete, ["slow", 2])
            assert [len(collection) for collection in (one, other, follower)] == [300] * 3
            assert len(nf.Collection(path, read_only=True)) == 300
        assert waiting.result() == 2
    assert (len(follower), 1 in follower) == (299, True)


def test_threads_with_a_collection_each_take_turns(path):
    def write(writer):
        with nf.Collection(path, device="cpu") as collection:
            for number in range(15):
                collection.add(f"{writer} {number}", ROWS[number] + writer + 1)
                collection.update(0, {str(writer): number})
            collection.compact()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert nf.Collection.check(path) == 360
    assert nf.Collection(path).get(0)[0].metadata == dict.fromkeys("0123", 14)


def test_others_follow_a_compaction_a_clear_and_a_restore(path):
    backup = path.with_name("backup.nf")
    one, other = (nf.Collection(path, device="cpu") for _ in range(2))
    follower = nf.Collection(path, device="cpu", read_only=True, follow=True)
    snapshot = follower.snapshot()
    one.backup(backup)
    one.delete(range(10))
    one.compact()
    other.add("new", -ROWS[0])
    assert (len(follower), follower.info().deleted, "new" in one) == (291, 0, True)
    other.clear()
    assert (len(follower), len(one)) == (0, 0)
    nf.Collection.restore(backup, path)
    assert (len(follower), one.delete([1]), other.delete([1, 2])) == (300, 1, 1)
    assert follower.search(ROWS[3], 1, method="walk")[0].id == "3"
    assert (len(follower), snapshot.ids([1])) == (298, ["1"])


def test_read_only_collections_work_after_fork(path):
    script = f"""
        import os
        path = {str(path)!r}
        writer = nf.Collection(path, device="cpu")
        reader = nf.Collection(path, device="cpu", read_only=True)
        follower = nf.Collection(path, device="cpu", read_only=True, follow=True)
        (told, tell), (heard, answer) = os.pipe(), os.pipe()
        if os.fork() == 0:
            for _ in range(2):
                os.read(told, 1)
                found = follower.search(reader.get(9)[0].vector, 1)[0].id
                print(found, len(follower), len(reader), reader.refresh(), len(reader), flush=True)
                os.write(answer, b"x")
            os._exit(0)
        os.close(answer)
        for step in (lambda: writer.delete([1]), lambda: (writer.delete([2]), writer.compact())):
            step()
            os.write(tell, b"x")
            os.read(heard, 1)
        os.wait()
        print(len(follower), len(reader))
    """
    assert " ".join(run_script(script)) == "9 299 300 True 299 9 298 299 True 298 298 300"


def test_a_forked_child_opens_its_own_writer_and_holds_no_lock_of_its_parent(path):
    script = f"""
        import os
        path = {str(path)!r}
        parent = nf.Collection(path, device="cpu", exclusive=True)
        in_memory = nf.Collection(device="cpu")
        parent.delete([0])
        told, tell = os.pipe()
        if os.fork() == 0:
            try:
                len(parent)
            except nf.StorageError as error:
                print("fork" in str(error))
            in_memory.add("a", [1])
            os.read(told, 1)
            with nf.Collection(path, device="cpu") as own:
                del parent
                print(own.delete([0, 1, 2]), len(in_memory), flush=True)
            os._exit(0)
        parent.delete([1])
        parent.close()
        os.write(tell, b"x")
        os.wait()
        print(len(nf.Collection(path, device="cpu")))
    """
    assert run_script(script) == ["True", "1", "1", "297"]


def test_a_reader_needs_no_write_access_and_locks_no_writer_out(path):
    """Root may write anything, so under root the reader becomes another user."""
    with tempfile.TemporaryDirectory() as folder:
        shared = Path(shutil.copy(path, folder))
        script = f"""
            import os
            nf.Collection(device="cpu").add("a", [1])  # Imports all that it needs while it may.
            if os.geteuid() == 0:
                os.seteuid(65534)
            reader = nf.Collection({str(shared)!r}, device="cpu", read_only=True, follow=True)
            print(os.access({str(shared)!r}, os.W_OK, effective_ids=True), len(reader))
        """
        with nf.Collection(shared, device="cpu") as writer:
            writer.delete([1])
            shared.chmod(0o444)
            shared.parent.chmod(0o555)
            assert run_script(script) == ["False", "299"]
            shared.parent.chmod(0o700)
            shared.chmod(0o644)
            assert writer.delete([2]) == 1
        reader = nf.Collection(shared, read_only=True, follow=True)
        assert (nf.Collection(shared, exclusive=True).delete([3]), len(reader)) == (1, 297)


# Write n of writer w replaces w's group of records, in one commit, with ids that depend on n.
WRITER = """
import itertools, sys, numpy as np, nearfield as nf
path, writer, first = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
collection = nf.Collection(path, metric="euclidean", index=nf.Hnsw(4, 8), device="cpu")
for n in itertools.count(first):
    ids = [f"{writer}:{(n + i) % 16}" for i in range(12)]
    vectors = np.array([[writer, n, i] * 8 for i in range(12)])
    metadata = [{"writer": writer, "n": n}] * 12
    collection.upsert(ids, vectors, metadata, replace_where={"writer": writer})
    print(n, flush=True)
    if n % 3 == 0:
        collection.update(where={"writer": writer}, metadata={"seen": n})
    if n % 7 == 0:
        collection.compact()
"""


def start_a_writer(path, writer, first):
    command = [sys.executable, "-c", WRITER, path, str(writer), str(first)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def latest_writes(collection):
    """Each writer's last write, whose records must all be there, and none of its earlier ones."""
    groups = {}
    for record in collection.records():
        groups.setdefault(record.metadata["writer"], []).append(record)
    for writer, records in groups.items():
        n, metadata = records[0].metadata["n"], records[0].metadata
        assert metadata.get("seen", n) == n
        assert records == [
            nf.Record(f"{writer}:{(n + i) % 16}", [writer, n, i] * 8, metadata) for i in range(12)
        ]
    return {writer: records[0].metadata["n"] for writer, records in groups.items()}


def test_four_writers_that_are_killed_in_turn_lose_nothing_that_they_acknowledged(tmp_path):
    path, random = tmp_path / "killed.nf", np.random.default_rng(0)
    with ExitStack() as stack:

        def start(writer, first):
            process = stack.enter_context(start_a_writer(path, writer, first))
            stack.callback(process.kill)
            return process

        processes = [start(writer, 0) for writer in range(4)]
        for turn in range(12):
            writer = turn % 4
            process = processes[writer]
            lines = [process.stdout.readline() for _ in range(random.integers(1, 9))]
            process.kill()
            assert process.wait() == -signal.SIGKILL
            acknowledged = int("".join([*lines, process.stdout.read()]).split()[-1])
            with nf.Collection(path, device="cpu", read_only=turn % 2 == 0) as collection:
                found = latest_writes(collection)[writer]
            assert found - acknowledged in (0, 1)
            if turn < 8:
                processes[writer] = start(writer, acknowledged + 2)
    with nf.Collection(path, device="cpu") as collection:
        assert len(collection.search(np.ones(DIM), 99, method="walk")) == 48
        collection.compact()
    assert (nf.Collection.check(path), list(tmp_path.iterdir())) == (48, [path])


def test_a_plain_copy_during_writes_and_compactions_is_a_whole_commit(tmp_path):
    """A copy that learns the size first, as shutil's may, can be refused as cut short instead."""
    path, copy = tmp_path / "live.nf", tmp_path / "copy.nf"
    with start_a_writer(path, 0, 0) as process:
        try:
            for _ in range(60):
                acknowledged = int(process.stdout.readline())
                with path.open("rb") as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target, 4096)
                assert nf.Collection.check(copy) == 12
                with nf.Collection(copy, device="cpu", read_only=True) as collection:
                    assert latest_writes(collection)[0] >= acknowledged
        finally:
            process.kill()


def terminate_after_adding(path, records):
    script = f"""
import os, signal, numpy as np, nearfield as nf
collection = nf.Collection({str(path)!r}, device="cpu")
for first in range(1000, 1000 + {records}, 100):
    collection.add(range(first, first + 100), np.ones((100, {DIM})))
collection.delete(range(50))
os.kill(os.getpid(), signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGTERM


def test_the_file_of_a_terminated_writer_holds_everything(tmp_path):
    path = tmp_path / "papers.nf"
    terminate_after_adding(path, 2000)
    assert list(tmp_path.iterdir()) == [path]
    assert nf.Collection.check(shutil.copy(path, tmp_path / "copy.nf")) == 2000


def test_a_backup_that_is_moved_over_a_terminated_writers_file_is_whole(path):
    backup = path.with_name("backup.nf")
    nf.Collection(path, read_only=True).backup(backup)
    terminate_after_adding(path, 100)
    backup.replace(path)
    assert [record.id for record in nf.Collection(path).records()] == list(map(str, range(300)))


def test_an_idle_writer_still_counts_after_another_has_compacted(path):
    with nf.Collection(path, device="cpu") as idle:
        with nf.Collection(path, device="cpu") as other:
            other.compact()
        with pytest.raises(nf.Busy):
            nf.Collection(path, exclusive=True)
        with pytest.raises(nf.Busy):
            nf.Collection().backup(path)
        assert idle.delete([0]) == 1
    assert len(nf.Collection(path, exclusive=True)) == len(ROWS) - 1


def test_a_follower_works_in_a_child_that_was_forked_during_a_refresh(path):
    script = f"""
        import os, threading
        follower = nf.Collection({str(path)!r}, device="cpu", read_only=True, follow=True)
        nf.Collection({str(path)!r}, device="cpu").add("new", np.ones({DIM}))
        loading, forked = threading.Event(), threading.Event()
        pause = lambda *_: (loading.set(), forked.wait())
        thread = threading.Thread(target=follower.refresh, kwargs=dict(progress=pause))
        thread.start()
        loading.wait()
        if os.fork() == 0:
            print(len(follower), follower.search(np.ones({DIM}), 1)[0].id, flush=True)
            os._exit(0)
        os.wait()
        forked.set()
        thread.join()
    """
    assert run_script(script) == [str(len(ROWS) + 1), "new"]

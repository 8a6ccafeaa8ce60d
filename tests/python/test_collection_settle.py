"""Collection.settle does the background work that is due, or says why it cannot be done."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import pytest

import nearfield as nf
from background import CHEAP_GRAPH, Stages, is_settled, upsert_in_steps
from command import nearfield
from support import DIM, normal, refused, run_script

ROWS = normal(1000, DIM)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=CHEAP_GRAPH, device="cpu") as collection:
        collection.add(range(1000), ROWS)
    return path


class StopError(Exception):
    pass


@contextmanager
def stuck_compaction(path):
    """Another writer's compaction, which stands still until the block ends, and then fails."""
    has_begun, may_end = Event(), Event()

    def stand_still(*_report):
        has_begun.set()
        may_end.wait(120)
        raise StopError

    def compact():
        with pytest.raises(StopError):
            other.compact(progress=stand_still)

    with nf.Collection(path, device="cpu") as other:
        thread = Thread(target=compact)
        thread.start()
        try:
            assert has_begun.wait(120)
            yield
        finally:
            may_end.set()
            thread.join()


@pytest.mark.parametrize("has_file", [False, True])
def test_nothing_is_due_afterwards(tmp_path, device, has_file):
    path, stages = tmp_path / "papers.nf" if has_file else None, Stages()
    with nf.Collection(path, index=CHEAP_GRAPH, device=device) as collection:
        collection.settle()
        for _ in range(2):
            upsert_in_steps(collection, range(1000), ROWS, 50)
        collection.settle()
        before = collection.info()
        assert (before.records, is_settled(before)) == (1000, True)
        collection.settle(progress=stages)
        after = collection.info()
        assert stages == set()
        assert (after.deleted, after.unlinked) == (before.deleted, before.unlinked)
        assert after.file_bytes == before.file_bytes


def test_it_waits_for_another_writers_work_up_to_its_timeout(path):
    with nf.Collection(path, device="cpu") as collection:
        with stuck_compaction(path):
            upsert_in_steps(collection, range(400), ROWS[:400], 50)
            with pytest.raises(nf.Timeout):
                collection.settle(timeout=0.05)
            assert collection.info().deleted == 400
        collection.settle()
        assert collection.info().deleted == 0


def test_a_reader_settles_without_touching_the_file(path):
    with nf.Collection(path) as writer:
        writer.delete(range(50))
    before = path.read_bytes()
    with nf.Collection(path, read_only=True) as reader:
        reader.settle()
        assert reader.info().deleted == 50
    assert path.read_bytes() == before


def test_it_is_refused_in_the_callback_of_a_write_and_after_closing(path):
    with nf.Collection(path) as collection:
        with pytest.raises(nf.Busy, match="callback"):
            collection.add("new", ROWS[0], progress=lambda *_: collection.settle())
        collection.settle()
        assert len(collection) == 1000
    with refused("closed"):
        collection.settle()


def test_it_raises_while_the_folder_is_not_writable_and_then_reports_its_progress(path):
    """Root may write anything, so under root the writer becomes another user.

    A failure leaves the work to `settle` for a second. If the background is first, it is redone.
    """
    with tempfile.TemporaryDirectory() as folder:
        shared = Path(shutil.copy(path, folder))
        shared.chmod(0o666)
        script = f"""
            import logging, os
            logging.disable()
            folder, user, stages = {folder!r}, os.geteuid(), []
            collection = nf.Collection({str(shared)!r}, device="cpu")
            collection.upsert(0, np.ones({DIM}))  # Imports all that it needs while it may.
            vectors = [record.vector for record in collection.get(range(400))]
            for _ in range(5):
                os.chmod(folder, 0o555)
                os.seteuid(user or 65534)
                for first in range(0, 400, 50):
                    collection.upsert(range(first, first + 50), vectors[first : first + 50])
                try:
                    collection.settle()
                except nf.StorageError as error:
                    cause = str(error)
                deleted = collection.info().deleted
                os.seteuid(user)
                os.chmod(folder, 0o700)
                collection.settle(progress=lambda stage, *_: stages.append(stage))
                if stages:
                    break
            print("Permission denied" in cause, deleted >= 400, bool(stages))
            print(collection.info().deleted, len(collection))
        """
        assert run_script(script) == ["True", "True", "True", "0", "1000"]


def test_import_leaves_a_settled_file(path, small_batches):
    rows = path.with_name("rows.jsonl")
    lines = [f'{{"id": {n}, "vector": {ROWS[n].tolist()}}}\n' for n in range(260)]
    rows.write_text("".join(lines))
    nearfield("import", path, rows)
    assert is_settled(nf.Collection(path, read_only=True).info())
    assert set(path.parent.iterdir()) == {path, rows}


def test_the_compact_command_leaves_a_settled_file(path):
    with nf.Collection(path) as collection:
        collection.upsert(range(20), ROWS[:20])
    assert nearfield("info", path, "--json").objects[0]["unlinked"] == 20
    assert "20, awaiting linking" in nearfield("info", path).out
    nearfield("compact", path)
    info = nf.Collection(path, read_only=True).info()
    assert (info.deleted, is_settled(info)) == (0, True)

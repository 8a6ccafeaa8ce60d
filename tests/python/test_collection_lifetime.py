"""Processes that exit, fork or are killed while a collection works in the background."""

import signal
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from background import CHEAP_GRAPH, is_settled
from support import DIM, normal, run_python, run_script


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=CHEAP_GRAPH, device="cpu") as collection:
        collection.add(range(2000), normal(2000, DIM))
    return path


def while_compacting(path, ending):
    """A script that replaces records until it sees a background compaction's new file."""
    return f"""
import itertools, os, signal, sys, numpy as np, nearfield as nf
path, random = {str(path)!r}, np.random.default_rng(0)
collection = nf.Collection(path, device="cpu")
for first in itertools.cycle(range(0, 2000, 20)):
    collection.upsert(range(first, first + 20), random.normal(size=(20, {DIM})))
    if len(os.listdir(os.path.dirname(path))) > 1:
        break
{ending}
"""


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("sys.exit(3)", 3), ("collection.close()", 0), ("del collection", 0)],
)
def test_a_process_exits_cleanly_during_a_compaction(path, ending, status):
    result = run_python("-c", while_compacting(path, ending))
    assert (result.returncode, result.stderr) == (status, "")
    assert (nf.Collection.check(path), list(path.parent.iterdir())) == (2000, [path])


def test_a_process_exits_cleanly_with_a_collection_that_is_never_freed(path):
    leak = "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(collection))"
    assert run_python("-c", while_compacting(path, leak)).returncode == 0
    assert (nf.Collection.check(path), list(path.parent.iterdir())) == (2000, [path])


def test_the_next_writer_removes_the_file_of_a_killed_compaction(path):
    script = while_compacting(path, "os.kill(os.getpid(), signal.SIGKILL)")
    for _ in range(10):  # The compaction may end just before the signal.
        assert run_python("-c", script).returncode == -signal.SIGKILL
        if len(list(path.parent.iterdir())) > 1:
            break
    assert (nf.Collection.check(path), len(list(path.parent.iterdir()))) == (2000, 2)
    nf.Collection(path, device="cpu").close()
    assert (nf.Collection.check(path), list(path.parent.iterdir())) == (2000, [path])


def test_a_child_that_is_forked_during_a_compaction_holds_up_no_work(path):
    ending = f"""
told, tell = os.pipe()
if os.fork() == 0:
    os.read(told, 1)
    with nf.Collection(path, device="cpu") as own:
        for first in range(0, 1000, 50):
            own.upsert(range(first, first + 50), random.normal(size=(50, {DIM})))
        own.settle()
    sys.exit()
collection.compact()
os.write(tell, b"x")
print(os.wait()[1])
collection.settle()
"""
    assert run_script(while_compacting(path, ending)) == ["0"]
    assert (nf.Collection.check(path), list(path.parent.iterdir())) == (2000, [path])
    assert is_settled(nf.Collection(path, read_only=True).info())


def test_a_forked_child_does_the_background_work_of_its_own_copy_in_memory():
    script = f"""
        import os
        random = np.random.default_rng(0)
        collection = nf.Collection(index=nf.Hnsw(8, 32), device="cpu")
        collection.add(range(2000), random.normal(size=(2000, {DIM})))
        for first in range(0, 2000, 200):
            collection.upsert(range(first, first + 200), random.normal(size=(200, {DIM})))
            if os.fork() == 0:
                collection.upsert(range(200), random.normal(size=(200, {DIM})))
                collection.settle()
                info = collection.info()
                os._exit(info.records != 2000 or info.deleted > 500 or info.unlinked > 50)
            print(os.wait()[1])
    """
    assert run_script(script) == ["0"] * 10


@pytest.mark.parametrize("closes", [True, False])
def test_a_series_of_short_lived_processes_keeps_up_with_the_work(path, closes):
    """Each replaces a tenth of the records. One that does not close gets nothing else done."""
    script = f"""
        import os, sys
        sys.path.append({str(Path(__file__).parent)!r})
        import forging
        path, random = {str(path)!r}, np.random.default_rng(0)
        for first in list(range(0, 2000, 200)) * 3:
            vectors = random.normal(size=(200, {DIM}))
            if os.fork() == 0:
                collection = nf.Collection(path, device="cpu")
                collection.upsert(range(first, first + 200), vectors)
                if {closes}:
                    collection.close()
                os._exit(0)
            assert os.wait()[1] == 0
            with nf.Collection(path, device="cpu", read_only=True) as reader:
                info = reader.info()
            of_graph = (forging.Type.GRAPH, forging.Type.EDGES)
            *_, graph = (one for one in forging.read(path) if one.type in of_graph)
            linked = int.from_bytes(graph.payload[:4], "little")
            print(info.records, info.deleted, 2000 + info.deleted - linked, info.file_bytes)
    """
    size = path.stat().st_size
    figures = np.array(run_script(script), int).reshape(-1, 4)
    records, deleted, unlinked, file_bytes = figures.T
    assert set(records) == {2000}
    assert deleted.max() <= 1200
    assert unlinked.max() <= (200 if closes else 1200)
    assert file_bytes.max() < size + 2 * 2**20

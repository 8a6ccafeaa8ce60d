"""A full disk, and a file that cannot be replaced, as real mounts in a private namespace."""

import shutil
import subprocess
import sys
import textwrap

import pytest

import nearfield as nf
from support import normal

PRELUDE = """
import logging, os, numpy as np, nearfield as nf
logging.disable()
def failure(call):
    try:
        call()
    except nf.StorageError as error:
        return str(error)
    raise AssertionError("it did not fail")
"""


def run_mounted(mount, source):
    """Runs code, which must end cleanly, after `mount` with these arguments."""
    command = ["unshare", "-rm", "sh", "-c", 'mount "$1" "$2" "$3" "$4" && shift 4 && "$@"', "sh"]
    command += mount

    def run(*program):
        return subprocess.run(
            [*command, *program], capture_output=True, text=True, timeout=300, check=False
        )

    if not shutil.which("unshare") or run("true").returncode != 0:
        pytest.skip("`unshare -rm` cannot mount here")
    result = run(sys.executable, "-c", PRELUDE + textwrap.dedent(source))
    assert (result.returncode, result.stderr) == (0, "")


def test_clear_works_on_a_full_disk(tmp_path):
    script = f"""
        os.chdir({str(tmp_path)!r})
        rows = np.random.default_rng(0).normal(size=(3000, 128))
        collection = nf.Collection("full.nf", device="cpu")
        collection.add(range(3000), rows)
        for call in (lambda: collection.add(range(3000, 6000), rows), collection.compact):
            assert "MiB of free space" in failure(call)
        with open("filler", "wb", buffering=0) as filler:
            while os.statvfs(".").f_bavail:
                filler.write(bytes(4096))
        assert len(collection) == nf.Collection.check("full.nf") == 3000
        collection.clear()
        collection.add(range(1000), rows[:1000])
        assert nf.Collection.check("full.nf") == 1000
        assert sorted(os.listdir()) == ["filler", "full.nf"]
    """
    run_mounted(["-ttmpfs", "-osize=2m", "small", tmp_path], script)


def test_a_file_that_cannot_be_replaced_takes_writes_but_does_not_settle(tmp_path):
    path, mounted = tmp_path / "papers.nf", tmp_path / "mounted.nf"
    nf.Corpus(normal(1000, 8), device="cpu").save(path)
    mounted.touch()
    script = f"""
        with nf.Collection({str(mounted)!r}, device="cpu") as collection:
            assert collection.delete(range(600)) == 600
            for call in (collection.settle, collection.compact, collection.clear):
                assert "renames" in failure(call)
            collection.add("new", np.ones(8))
            assert collection.info().deleted == 600
    """
    run_mounted(["-n", "--bind", path, mounted], script)
    assert (nf.Collection.check(path), set(tmp_path.iterdir())) == (401, {path, mounted})

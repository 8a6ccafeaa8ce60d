"""Files whose sizes or contents take a reader off its usual path."""

import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import xxhash

import nearfield as nf
from support import DIM, ROWS, normal, refused
from test_collection_check import forge


def word(number):
    return struct.pack("<I", number)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=nf.Hnsw(m=2, ef_construction=4), device="cpu") as collection:
        collection.add([f"id{n:02}" for n in range(30)], ROWS[:30])
        collection.delete(["id07"])
    return path


def test_vectors_keep_their_order_across_small_and_large_writes(tmp_path):
    rows = normal(200, 2048)
    with nf.Collection(tmp_path / "mixed.nf", device="cpu") as collection:
        for part in np.split(np.arange(200), [30, 60, 90, 100, 190]):
            collection.add(part.tolist(), rows[part])
    with nf.Collection(tmp_path / "mixed.nf", device="cpu") as collection:
        np.testing.assert_array_equal([one.vector for one in collection.get(range(200))], rows)


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("segments", word(4) + b"id01", word(10**6) + b"id01", "shorter than it says"),
        ("segments", ROWS[3].tobytes(), b"", "segment at row 0 has the wrong size"),
        ("deletions", word(7), word(30), "deletions do not agree"),
    ],
)
def test_sizes_that_disagree_are_damage_despite_their_sums(path, table, old, new, message):
    forge(path, table, old, new)
    with pytest.raises(nf.StorageError, match=f"damaged.*{message}"):
        nf.Collection(path, read_only=True)


@pytest.mark.parametrize("description", [word(10) + word(2), word(31) + word(2), b""])
def test_a_graph_unlike_its_description_is_built_again(path, description):
    with closing(sqlite3.connect(path)) as database:
        (header,) = database.execute("SELECT data FROM header").fetchone()
    forge(path, "graph", word(30) + word(2), description)
    with closing(sqlite3.connect(path)) as database, database:
        # A graph is no part of the history, which `forge` has changed.
        checksum = int.from_bytes(xxhash.xxh3_64(header).digest(), "big", signed=True)
        database.execute("UPDATE header SET checksum = ?, data = ?", (checksum, header))
    with pytest.raises(nf.StorageError, match="records are whole, but its graph is not"):
        nf.Collection.check(path)
    with nf.Collection(path, read_only=True, device="cpu") as collection:
        assert len(collection.search(ROWS[0], 30, method="walk")) == 29


@pytest.mark.parametrize(
    ("offset", "patch", "message"),
    [(52, word(30), "entry point"), (96 + 20, struct.pack("<f", np.nan), "row 0 .*NaN")],
)
def test_an_hnswlib_file_with_impossible_contents_is_named(tmp_path, offset, patch, message):
    path = tmp_path / "index.bin"
    nf.Corpus(ROWS[:30], metric="dot", index=nf.Hnsw(m=2), device="cpu").save_hnswlib(path)
    data = bytearray(path.read_bytes())
    data[offset : offset + len(patch)] = patch
    path.write_bytes(data)
    with pytest.raises(nf.StorageError, match=rf"index\.bin.*{message}"):
        nf.Corpus.load_hnswlib(path, dim=DIM, metric="dot", device="cpu")


def test_a_file_without_its_header_is_damaged(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM header")
    with pytest.raises(nf.StorageError, match="header is missing"):
        nf.Collection(path)


def test_a_collection_without_a_dimension_is_no_corpus(tmp_path):
    nf.Collection(tmp_path / "new.nf").close()
    with refused("no dimension yet"):
        nf.Corpus.load(tmp_path / "new.nf")


def test_a_path_that_leads_nowhere_is_refused(tmp_path):
    with refused("path is empty"):
        nf.Collection("")
    with refused("path"):
        nf.Corpus.load(3)
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(nf.StorageError, match=r"cannot open.*symbolic links"):
        nf.Collection(tmp_path / "loop" / "papers.nf")

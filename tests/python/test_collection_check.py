"""Collection.check finds damage that opening mends, passes over or does not look for."""

import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest
import xxhash

import nearfield as nf
from support import ROWS

PAGE = 16_384


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index="hnsw", device="cpu") as collection:
        collection.add([f"id{n:03}" for n in range(len(ROWS))], ROWS, [{"k": "ab"}] * len(ROWS))
        collection.delete(["id005", "id007"])
    return path


def forge(path, table, old, new):
    """Changes a table's first chunk, and makes the checksums agree, as a faulty writer would."""

    def checksum(data, seed):
        return int.from_bytes(xxhash.xxh3_64(data, seed).digest(), "big", signed=True)

    with closing(sqlite3.connect(path)) as database, database:
        (header,) = database.execute("SELECT data FROM header").fetchone()
        lineage, history = struct.unpack_from("<QQ", header)
        before, data = database.execute(f"SELECT checksum, data FROM {table}").fetchone()
        assert old in data
        data = data.replace(old, new, 1)
        after = checksum(data, lineage)
        header = struct.pack("<QQ", lineage, (history - before + after) % 2**64) + header[16:]
        for name, values in ((table, (after, data)), ("header", (checksum(header, 0), header))):
            database.execute(f"UPDATE {name} SET checksum = ?, data = ? WHERE position = 0", values)


def test_a_sound_file_is_counted_and_left_alone(path):
    before, stages = path.read_bytes(), []
    assert nf.Collection.check(path, progress=lambda stage, *_: stages.append(stage)) == 298
    assert stages
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_file_is_checked_as_of_its_writers_last_commit(path):
    with nf.Collection(path) as writer:
        writer.add("new", ROWS[0])
        assert nf.Collection.check(path) == 299


def test_empty_and_earlier_files_are_sound(tmp_path):
    nf.Collection(tmp_path / "empty.nf", index="hnsw").close()
    assert nf.Collection.check(tmp_path / "empty.nf") == 0
    earlier = shutil.copy(Path(__file__).parents[1] / "data" / "format-1.nf", tmp_path)
    assert nf.Collection.check(earlier) == 54


def test_a_missing_file_is_not_made(tmp_path):
    with pytest.raises(nf.StorageError, match="No such file"):
        nf.Collection.check(tmp_path / "missing.nf")
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_graph_is_reported_until_it_is_mended(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE graph SET data = zeroblob(length(data)) WHERE position > 0")
    with pytest.raises(nf.StorageError, match="records are whole, but its graph is not"):
        nf.Collection.check(path)
    with nf.Collection(path) as collection:
        collection.compact()
    assert nf.Collection.check(path) == 298


def test_damage_to_sqlites_own_pages_is_found(path):
    data = bytearray(path.read_bytes())
    data[PAGE : PAGE + 40] = b"\5" * 40  # The map of the pages' parents, which no read uses.
    path.write_bytes(data)
    assert len(nf.Collection(path, read_only=True)) == 298
    with pytest.raises(nf.StorageError, match=r"damaged.*SQLite"):
        nf.Collection.check(path)


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("segments", b"id001", b"id002", "id"),
        ("segments", b"id001", b"id\xff01", "UTF-8"),
        ("segments", b'{"k":"ab"}', b'{"k":"ab" ', "metadata"),
        ("segments", ROWS[3, :1].tobytes(), struct.pack("<f", float("nan")), "NaN"),
        ("deletions", struct.pack("<I", 7), struct.pack("<I", 5), "delet"),
    ],
)
def test_contents_that_break_the_rules_are_found_despite_their_sums(path, table, old, new, message):
    forge(path, table, old, new)
    with pytest.raises(nf.StorageError, match=f"damaged.*{message}"):
        nf.Collection.check(path)


def test_a_forgery_that_keeps_the_rules_is_sound(path):
    """So the sums are made as the format's page says, and are not what the test above finds."""
    forge(path, "segments", b"id001", b"other")
    assert nf.Collection.check(path) == 298

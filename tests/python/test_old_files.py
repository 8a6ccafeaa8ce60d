"""Files of formats 1 and 2: reading them, finding their damage, and migrating them."""

import fcntl
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest
import xxhash

import forging
import nearfield as nf
from forging import word
from support import DATA, ROWS, stages_of_opening

OLD_FILES = ["1", "1-values", "2-int8", "2-pq", "2-bit"]
PAGE = 16_384


@pytest.fixture
def path(tmp_path):
    """It has 60 rows, of which 5 were deleted and 1 replaced, and a graph of the first 59."""
    return Path(shutil.copy(DATA / "format-1.nf", tmp_path / "papers.nf"))


@pytest.fixture(params=OLD_FILES)
def any_path(request, tmp_path):
    return Path(shutil.copy(DATA / f"format-{request.param}.nf", tmp_path / "papers.nf"))


def checksum(data, seed=0):
    return int.from_bytes(xxhash.xxh3_64(data, seed % 2**64).digest(), "big", signed=True)


def alter(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def header_of(database):
    return bytearray(database.execute("SELECT data FROM header").fetchone()[0])


def write_header(database, header, added_to_history):
    (history,) = struct.unpack_from("<Q", header, 8)
    struct.pack_into("<Q", header, 8, (history + added_to_history) % 2**64)
    database.execute("UPDATE header SET checksum = ?, data = ?", (checksum(header), header))


def forge(path, table, old, new):
    """Changes a table's first chunk, and makes the checksums agree, as a faulty writer would."""
    with closing(sqlite3.connect(path)) as database, database:
        header = header_of(database)
        before, data = database.execute(f"SELECT checksum, data FROM {table}").fetchone()
        assert old in data
        data = data.replace(old, new, 1)
        after = checksum(data, *struct.unpack_from("<Q", header))
        sql = f"UPDATE {table} SET checksum = ?, data = ? WHERE position = 0"
        database.execute(sql, (after, data))
        write_header(database, header, 0 if table == "graph" else after - before)


def crash_after_deleting_the_last_row(path):
    """Leaves the files of a writer that was killed: the deletion is only in the write-ahead log."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            header = header_of(database)
            lineage, _, rows, deletions = struct.unpack_from("<QQII", header)
            chunk = word(rows - 1)
            added = checksum(chunk, lineage + deletions)
            database.execute("INSERT INTO deletions VALUES (?, ?, ?)", (deletions, added, chunk))
            struct.pack_into("<I", header, 20, deletions + 1)
            write_header(database, header, added)
        left = {file: file.read_bytes() for file in path.parent.iterdir()}
    for file, data in left.items():
        file.write_bytes(data)
    Path(f"{path}-lock").touch()
    assert Path(f"{path}-wal").stat().st_size


def contents(path):
    with nf.Collection(path, read_only=True, device="cpu") as collection:
        info = collection.info()
        settings = info.dim, info.metric, info.storage, info.hnsw, info.quantized
        return settings, list(collection.records())


def test_a_file_of_format_1_opens_whole(path, device):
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
    assert stages_of_opening(path) == {"store"}
    assert nf.Collection.check(path) == 54


def test_an_ef_search_of_50_is_read_as_none(path):
    with closing(sqlite3.connect(path)) as database, database:
        header = header_of(database).replace(word(20) + word(30), word(20) + word(50))
        write_header(database, header, 0)
    as_it_was_made = nf.Hnsw(m=3, ef_construction=20, ef_search=50, seed=2**63 + 5)
    with nf.Collection(path, index=as_it_was_made, device="cpu") as collection:
        assert collection.info().hnsw == nf.Hnsw(m=3, ef_construction=20, seed=2**63 + 5)


def test_opening_leaves_an_old_file_as_it_is(any_path):
    before = any_path.read_bytes()
    for read_only in (True, False):
        with nf.Collection(any_path, read_only=read_only, device="cpu") as collection:
            assert len(collection) == nf.Collection.check(any_path)
    assert (any_path.read_bytes(), list(any_path.parent.iterdir())) == (before, [any_path])


@pytest.mark.parametrize("has_crashed", [False, True])
def test_the_first_write_migrates_everything(any_path, has_crashed):
    settings, records = contents(any_path)
    if has_crashed:
        crash_after_deleting_the_last_row(any_path)
        records.pop()
        assert contents(any_path) == (settings, records)
    any_path.chmod(0o640)
    with nf.Collection(any_path, device="cpu") as collection:
        collection.update(records[0].id, {"migrated": True})
        assert list(any_path.parent.iterdir()) == [any_path]
    records[0].metadata["migrated"] = True
    assert (forging.identity(any_path)[0], any_path.stat().st_mode & 0o777) == (3, 0o640)
    assert contents(any_path) == (settings, records)
    assert nf.Collection.check(any_path) == len(records)


def test_a_file_is_not_migrated_under_an_old_writer(any_path):
    before, (_, records) = any_path.read_bytes(), contents(any_path)
    with Path(f"{any_path}-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert contents(any_path)[1] == records
        with pytest.raises(nf.Busy):
            nf.Collection(any_path, device="cpu").delete(records[0].id)
        with pytest.raises(nf.Busy):
            nf.Corpus(ROWS, device="cpu").save(any_path)
        assert any_path.read_bytes() == before
    assert nf.Collection(any_path, device="cpu").delete(records[0].id) == 1
    assert list(any_path.parent.iterdir()) == [any_path]


def test_a_migration_keeps_what_an_old_writer_committed_after_the_opening(path):
    with nf.Collection(path, device="cpu") as collection:
        crash_after_deleting_the_last_row(path)
        collection.delete("記録 5")
        assert (len(collection), "記録 9" in collection) == (52, False)
    assert nf.Collection.check(path) == 52


def test_open_collections_go_along_with_a_migration(path):
    one, other = (nf.Collection(path, device="cpu") for _ in range(2))
    reader = nf.Collection(path, device="cpu", read_only=True)
    follower = nf.Collection(path, device="cpu", read_only=True, follow=True)
    assert (one.delete("記録 5"), other.delete(["記録 5", "記録 6"])) == (1, 1)
    assert (len(one), len(follower), len(reader)) == (52, 52, 54)
    assert (reader.refresh(), len(reader)) == (True, 52)


def test_an_old_file_can_be_backed_up_and_restored(any_path):
    expected, copy = contents(any_path), any_path.with_name("copy.nf")
    nf.Collection(any_path, read_only=True, device="cpu").backup(copy)
    nf.Collection.restore(any_path, any_path.with_name("restored.nf"))
    nf.Collection.restore(copy, any_path)
    assert [contents(file) for file in any_path.parent.iterdir()] == [expected] * 3


def test_a_crashed_files_log_is_not_applied_to_the_next_file(path):
    crash_after_deleting_the_last_row(path)
    nf.Corpus(ROWS, device="cpu").save(path)
    assert (len(nf.Corpus.load(path)), list(path.parent.iterdir())) == (len(ROWS), [path])
    shutil.copy(DATA / "format-1.nf", path)
    crash_after_deleting_the_last_row(path)
    path.unlink()
    assert len(nf.Collection(path)) == 0


def test_a_crashed_file_whose_log_is_damaged_too_is_refused_and_can_be_replaced(path):
    crash_after_deleting_the_last_row(path)
    Path(f"{path}-wal").write_bytes(b"garbage" * 99)
    path.write_bytes(path.read_bytes()[:PAGE])
    with pytest.raises(nf.StorageError):
        nf.Collection(path)
    nf.Corpus(ROWS, device="cpu").save(path)
    assert (len(nf.Corpus.load(path)), list(path.parent.iterdir())) == (len(ROWS), [path])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 3", "has format 3.*newer"),
        ("PRAGMA application_id = 0; PRAGMA journal_mode = WAL", "another program's"),
        ("UPDATE segments SET data = zeroblob(length(data))", "damaged.*checksum"),
        ("DELETE FROM segments", "damaged.*missing"),
        ("DROP TABLE segments", "damaged"),
        ("DELETE FROM header", "damaged.*header is missing"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(path, sql, message):
    alter(path, sql)
    before = path.read_bytes()
    for call in (nf.Collection, nf.Corpus.load, nf.Collection.check):
        with pytest.raises(nf.StorageError, match=f"papers.nf.* {message}"):
            call(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_damaged_graph_is_built_again_and_reported_until_it_is_mended(path):
    alter(path, "UPDATE graph SET data = zeroblob(length(data)) WHERE position > 0")
    assert stages_of_opening(path, read_only=True) == {"store", "link"}
    with pytest.raises(nf.StorageError, match="records are whole, but its graph is not"):
        nf.Collection.check(path)
    with nf.Collection(path) as collection:
        collection.compact()
    assert nf.Collection.check(path) == 54


@pytest.mark.parametrize("description", [word(10) + word(3), word(61) + word(3), b""])
def test_a_graph_unlike_its_description_is_built_again(path, description):
    forge(path, "graph", word(59) + word(3), description)
    with pytest.raises(nf.StorageError, match="records are whole, but its graph is not"):
        nf.Collection.check(path)
    with nf.Collection(path, read_only=True, device="cpu") as collection:
        assert len(collection.search([0, 0, 0], 60, method="walk")) == 54


def test_damage_to_sqlites_own_pages_is_found(path):
    data = bytearray(path.read_bytes())
    data[PAGE : PAGE + 40] = b"\5" * 40  # The map of the pages' parents, which no read uses.
    path.write_bytes(data)
    assert len(nf.Collection(path, read_only=True)) == 54
    with pytest.raises(nf.StorageError, match=r"damaged.*SQLite"):
        nf.Collection.check(path)


ID, VECTOR = "記録 11".encode(), struct.pack("<3e", 11, 4, -0.5)


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("segments", ID, "記録 12".encode(), "id"),
        ("segments", ID, b"\xff" + ID[1:], "UTF-8"),
        ("segments", b'{"n":11,', b'["n":11,', "metadata"),
        ("segments", VECTOR, struct.pack("<3e", 11, float("nan"), 0), "NaN"),
        ("deletions", word(4), word(3), "delet"),
    ],
)
def test_contents_that_break_the_rules_are_found_despite_their_sums(path, table, old, new, message):
    forge(path, table, old, new)
    with pytest.raises(nf.StorageError, match=f"damaged.*{message}"):
        nf.Collection.check(path)


def test_a_forgery_that_keeps_the_rules_is_sound(path):
    """So the sums are made as the format's page says, and are not what the test above finds."""
    forge(path, "segments", ID, b"different")
    assert nf.Collection.check(path) == 54


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("segments", word(9) + ID, word(10**6) + ID, "shorter than it says"),
        ("segments", VECTOR, b"", "segment at row 0 has the wrong size"),
        ("deletions", word(4), word(60), "deletions do not agree"),
    ],
)
def test_sizes_that_disagree_are_damage_despite_their_sums(path, table, old, new, message):
    forge(path, table, old, new)
    with pytest.raises(nf.StorageError, match=f"damaged.*{message}"):
        nf.Collection(path, read_only=True)

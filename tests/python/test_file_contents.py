"""Files whose sizes or contents take a reader off its usual path."""

import struct

import numpy as np
import pytest

import forging
import nearfield as nf
from forging import Frame, Type, forge, text, word
from support import DIM, ROWS, normal, refused


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=nf.Hnsw(m=2, ef_construction=4), device="cpu") as collection:
        collection.add([f"id{n:02}" for n in range(30)], ROWS[:30])
        collection.delete(["id07"])
        collection.update("id09", {"n": 1})
    return path


def test_vectors_keep_their_order_across_small_and_large_writes(tmp_path):
    rows = normal(200, 2048)
    with nf.Collection(tmp_path / "mixed.nf", device="cpu") as collection:
        for part in np.split(np.arange(200), [30, 60, 90, 100, 190]):
            collection.add(part.tolist(), rows[part])
    with nf.Collection(tmp_path / "mixed.nf", device="cpu") as collection:
        np.testing.assert_array_equal([one.vector for one in collection.get(range(200))], rows)


def test_a_file_that_is_written_from_the_specification_opens(tmp_path):
    """The first vectors fill more than one checksum's part, and each row is padded."""
    path, rows = tmp_path / "forged.nf", normal(3000, 5)
    padded = np.pad(rows, [(0, 0), (0, 3)])
    records = [text(f"é{n}") + text(f'{{"n":{n}}}') for n in range(3000)]
    frames = [
        Frame(Type.SCHEMA, struct.pack("<IIQIIQ", 2, 8, 5, 3, 8, 1)),
        Frame(Type.RECORDS, b"".join(records[:2999])),
        Frame(Type.VECTORS, padded[:2999].tobytes()),
        Frame(Type.COMMIT),
        Frame(Type.VECTORS, padded[2999:].tobytes(), nonce=1),
        Frame(Type.RECORDS, records[2999], nonce=1),
        Frame(Type.TOMBSTONES, word(0), nonce=1),
        Frame(Type.UPDATES, word(1) + text('{"a":1}') + word(1) + text('{"b":2}'), nonce=1),
        Frame(Type.COMMIT, nonce=1),
    ]
    forging.write(path, frames)
    expected = [nf.Record(f"é{n}", rows[n], {"b": 2} if n == 1 else {"n": n}) for n in range(3000)]
    with nf.Collection(path, metric="dot", storage="f32", index="flat") as collection:
        assert list(collection.records()) == expected[1:]
        collection.delete("é2")
    assert nf.Collection.check(path) == 2998


def test_the_library_writes_the_bytes_that_the_specification_gives(path):
    with nf.Collection(path) as collection:
        collection.add(range(900), normal(900, DIM))
    forged = path.with_name("forged.nf")
    forging.write(forged, forging.read(path), forging.identity(path))
    ours, theirs = forged.read_bytes(), path.read_bytes()
    for part in (slice(forging.SLOTS[0]), slice(forging.FIRST_FRAME, None)):
        assert ours[part] == theirs[part]
    assert any(ours[slot : slot + 24] == theirs[slot : slot + 24] for slot in forging.SLOTS)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (Type.RECORDS, text("id01"), word(10**6) + b"id01"),
        (Type.VECTORS, ROWS[3].tobytes(), b""),
        (Type.VECTORS, ROWS[3, :1].tobytes(), b""),
        (Type.TOMBSTONES, word(7), word(30)),
        (Type.TOMBSTONES, word(7), b"\7"),
        (Type.UPDATES, word(9), word(30)),
        (Type.UPDATES, word(7), word(2**32 - 1)),
    ],
)
def test_sizes_that_disagree_are_damage_despite_their_sums(path, kind, old, new):
    forge(path, kind, old, new)
    with pytest.raises(nf.StorageError, match="damaged"):
        nf.Collection(path, read_only=True)


@pytest.mark.parametrize("description", [word(10) + word(2), word(31) + word(2), b""])
def test_a_graph_unlike_its_description_is_built_again(path, description):
    forge(path, Type.GRAPH, word(30) + word(2), description)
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

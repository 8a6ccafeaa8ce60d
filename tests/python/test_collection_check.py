"""Collection.check finds damage that opening mends, passes over or does not look for."""

import struct

import pytest

import forging
import nearfield as nf
from forging import Type, forge, word
from support import ROWS


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index="hnsw", device="cpu") as collection:
        collection.add([f"id{n:03}" for n in range(len(ROWS))], ROWS, [{"k": "ab"}] * len(ROWS))
        collection.delete(["id005", "id007"])
        collection.update("id009", {"k": "cd"})
    return path


def test_a_sound_file_is_counted_and_left_alone(path):
    before, stages = path.read_bytes(), []
    assert nf.Collection.check(path, progress=lambda stage, *_: stages.append(stage)) == 298
    assert stages
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_file_is_checked_as_of_its_writers_last_commit(path):
    with nf.Collection(path) as writer:
        writer.add("new", ROWS[0])
        assert nf.Collection.check(path) == 299


def test_an_empty_collection_is_sound(tmp_path):
    nf.Collection(tmp_path / "empty.nf", index="hnsw").close()
    assert nf.Collection.check(tmp_path / "empty.nf") == 0


def test_a_missing_file_is_not_made(tmp_path):
    with pytest.raises(nf.StorageError, match="No such file"):
        nf.Collection.check(tmp_path / "missing.nf")
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_graph_is_reported_until_it_is_mended(path):
    forging.damage(path, Type.GRAPH)
    with pytest.raises(nf.StorageError, match="records are whole, but its graph is not"):
        nf.Collection.check(path)
    with nf.Collection(path) as collection:
        collection.compact()
    assert nf.Collection.check(path) == 298


def test_damage_to_a_superseded_frame_is_found(path):
    schema_without_a_dimension = forging.read(path)[0]
    forging.flip(path, schema_without_a_dimension.offset)
    assert len(nf.Collection(path, read_only=True)) == 298
    with pytest.raises(nf.StorageError, match=r"damaged.*checksum"):
        nf.Collection.check(path)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        (Type.RECORDS, b"id001", b"id002", "id"),
        (Type.RECORDS, b"id001", b"id\xff01", "UTF-8"),
        (Type.RECORDS, b'{"k":"ab"}', b'{"k":"ab" ', "metadata"),
        (Type.UPDATES, b'{"k":"cd"}', b'{"k":"cd" ', "metadata"),
        (Type.VECTORS, ROWS[3, :1].tobytes(), struct.pack("<f", float("nan")), "NaN"),
        (Type.TOMBSTONES, word(7), word(5), "delet|tombstone"),
    ],
)
def test_contents_that_break_the_rules_are_found_despite_their_sums(path, kind, old, new, message):
    forge(path, kind, old, new)
    with pytest.raises(nf.StorageError, match=f"damaged.*({message})"):
        nf.Collection.check(path)


def test_a_forgery_that_keeps_the_rules_is_sound(path):
    """So the sums are made as the format's page says, and are not what the test above finds."""
    forge(path, Type.RECORDS, b"id001", b"other")
    assert nf.Collection.check(path) == 298

"""The values that an application keeps with a collection."""

import pytest

import forging
import nearfield as nf
from forging import Frame, Type, text

SOME = {"owner": "Åsa", "schema": {"keys": ["a", 1, 2.0, None], "strict": True}}


@pytest.fixture(params=[False, True], ids=["copied", "mapped"])
def collection(request, tmp_path):
    with nf.Collection(tmp_path / "c.nf", properties=SOME, mmap=request.param) as opened:
        opened.add(range(8), [[i, 1] for i in range(8)])
        yield opened


def in_file(path):
    with nf.Collection(path, read_only=True) as reader:
        return reader.properties()


def test_a_new_file_has_its_properties_in_its_first_commit(collection):
    types = [frame.type for frame in forging.read(collection.info().path)]
    assert types.count(Type.PROPERTIES) == 1
    assert types.index(Type.PROPERTIES) < types.index(Type.COMMIT)
    assert collection.properties() == SOME


def test_an_existing_file_keeps_its_own(collection):
    with nf.Collection(collection.info().path, properties={"owner": "Bo", "n": 1}) as other:
        assert other.properties() == SOME


def test_writers_and_followers_see_each_others_changes(collection):
    path = collection.info().path
    with nf.Collection(path) as other, nf.Collection(path, read_only=True, follow=True) as follower:
        collection.set_property("a", 1)
        other.set_property("owner", None)
        collection.set_property("schema", {})
        for one in (collection, other, follower):
            assert one.properties() == {"a": 1, "schema": {}}
        with pytest.raises(nf.InvalidArgument, match="read-only"):
            follower.set_property("a", 2)


@pytest.mark.parametrize("deleted", [[], [3]])
def test_they_survive_compaction_clear_backup_and_restore(collection, tmp_path, deleted):
    path, backup = collection.info().path, tmp_path / "backup.nf"
    collection.delete(deleted)
    collection.backup(backup)
    assert in_file(backup) == SOME
    for step in (collection.compact, collection.clear):
        step()
        assert collection.properties() == in_file(path) == SOME
    collection.set_property("owner", "Bo")
    nf.Collection.restore(backup, path)
    assert collection.properties() == in_file(path) == SOME


def test_a_compaction_keeps_a_property_that_is_set_meanwhile(collection):
    stages = []

    def progress(stage, _done, _total):
        stages.append(stage)
        collection.set_property("late", len(stages))

    collection.delete([3])
    collection.compact(progress=progress)
    expected = {**SOME, "late": len(stages)}
    assert collection.properties() == in_file(collection.info().path) == expected


def test_a_file_without_properties_has_no_such_frame(collection):
    path = collection.info().path
    for name in SOME:
        collection.set_property(name, None)
    assert in_file(path) == {}
    collection.compact()
    size = collection.info().file_bytes
    collection.set_property("unknown", None)
    assert collection.info().file_bytes == size
    assert Type.PROPERTIES not in [frame.type for frame in forging.read(path)]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("", 1, "from 1 to 256 bytes"),
        ("n" * 257, 1, "from 1 to 256 bytes"),
        ("large", "x" * (2**20 - 10), "limit of 1048576 bytes in all"),
        ("odd", object(), 'the property "odd" has an object'),
    ],
    ids=["empty", "long", "large", "odd"],
)
def test_a_bad_property_is_refused(tmp_path, name, value, message):
    collection = nf.Collection(properties=SOME)
    with pytest.raises(nf.InvalidArgument, match=message):
        collection.set_property(name, value)
    assert collection.properties() == SOME
    with pytest.raises(nf.InvalidArgument, match=message):
        nf.Collection(tmp_path / "new.nf", properties={**SOME, name: value})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "payload",
    [
        text("a"),
        text("a") + text("1")[:-1],
        text("") + text("1"),
        text("a") + text("{"),
        text("a") + text('1,"b":2'),
        text("a") + text("[" * 32 + "]" * 32),
        text("a") + text("1") + text("a") + text("2"),
    ],
)
def test_a_frame_that_breaks_the_rules_is_damage(tmp_path, payload):
    path = tmp_path / "c.nf"
    nf.Collection(path).close()
    frames = forging.read(path)
    forging.write(path, [*frames, Frame(Type.PROPERTIES, text("a") + text("[1]")), frames[-1]])
    assert in_file(path) == {"a": [1]}
    forging.write(path, [*frames, Frame(Type.PROPERTIES, payload), frames[-1]])
    with pytest.raises(nf.StorageError, match="is damaged"):
        in_file(path)

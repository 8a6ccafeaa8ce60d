"""The served folder: its names, its aliases, and what other processes do to its files."""

import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import nearfield as nf
from server.rest import DOT, Rest, point


def make_file(path, *ids):
    with nf.Collection(path, metric="dot", device="cpu") as collection:
        collection.upsert(list(ids), [[1, 0]] * len(ids))


def listed(server):
    return [one["name"] for one in server.http.get("/collections").json()["result"]["collections"]]


def change_aliases(server, *actions):
    return server.http.post("/collections/aliases", json={"actions": actions}).status_code


def alias(new, collection):
    return {"create_alias": {"alias_name": new, "collection_name": collection}}


@pytest.mark.parametrize(
    "bad",
    ["../up", "a/b", "a\\b", "c:d", ".hidden", "dot.", "NUL", "com1.x", "a\0", "a*", "x" * 241],
)
def test_a_name_that_is_not_a_plain_file_s_is_refused(server, bad):
    before = {*server.folder.parent.iterdir(), *server.folder.iterdir()}
    docs = Rest(server, quote(bad, safe=""))
    assert "cannot be a file's" in docs.error("PUT", "", {"vectors": DOT})
    assert docs.call("GET", "/exists") == {"exists": False}
    assert docs.call("DELETE") is False
    docs.error("GET", status=404)
    assert {*server.folder.parent.iterdir(), *server.folder.iterdir()} == before


@pytest.mark.parametrize("good", ["Größe 表", "a.b.nf", "console", "x" * 240])
def test_a_collection_is_the_file_of_its_name(server, good):
    Rest(server, quote(good)).create().upsert(point(1))
    assert good in listed(server)
    with nf.Collection(server.folder / f"{good}.nf", read_only=True, device="cpu") as collection:
        assert "1" in collection


def test_only_visible_collection_files_are_listed(server, name):
    for file in (f".{name}.nf", f"{name}.nf-wal", f"{name}.txt"):
        (server.folder / file).write_text("")
    (server.folder / f"{name}.nf").mkdir()
    assert not [one for one in listed(server) if name in one]


def test_a_name_is_taken_once(server, name):
    with ThreadPoolExecutor(4) as pool:
        responses = pool.map(lambda _: Rest(server, name).send("PUT", "", {}), range(4))
    assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]


def test_what_the_library_does_to_a_file_is_noticed(server, name, tmp_path):
    docs = Rest(server, name)
    docs.error("GET", status=404)
    make_file(docs.path, "1")
    assert docs.ids() == [1]

    with nf.Collection(docs.path, device="cpu") as collection:
        collection.upsert(["2", "3"], [[0, 1], [1, 1]])
        collection.delete(["1"])
        collection.compact()
        collection.add_field("words", nf.Sparse())
    assert docs.ids() == [2, 3]
    assert docs.call("GET")["config"]["params"]["sparse_vectors"] == {"words": {}}

    # An older copy of the same collection, and then another collection.
    shutil.copy(docs.path, tmp_path / "older.nf")
    docs.upsert(point(4))
    (tmp_path / "older.nf").replace(docs.path)
    docs.upsert(point(5))
    assert docs.ids() == [2, 3, 5]
    make_file(tmp_path / "other.nf", "8")
    (tmp_path / "other.nf").replace(docs.path)
    docs.upsert(point(9))
    assert docs.ids() == [8, 9]

    docs.path.unlink()
    docs.error("PUT", "/points", {"points": [point(1)]}, status=404)
    assert not docs.path.exists()


def test_a_damaged_file_stops_no_other(server, name):
    broken, whole = Rest(server, f"{name}-broken"), Rest(server, name).create()
    broken.path.write_bytes(whole.path.read_bytes()[:5000])
    assert broken.name in listed(server)
    assert f"{broken.name}.nf" in broken.error("GET", status=500)
    assert whole.ids() == []
    assert broken.call("DELETE") is True
    assert not broken.path.exists()


def test_a_read_only_server_follows_its_folder_and_writes_nothing(server, start_server, name):
    writer = Rest(server, name).create()
    follower = start_server("--read-only", folder=server.folder)
    reader = Rest(follower, name)
    assert reader.ids() == []
    writer.upsert(point(1))
    assert change_aliases(server, alias(f"{name}-alias", name)) == 200
    assert Rest(follower, f"{name}-alias").ids() == [1]

    before = writer.path.read_bytes(), set(server.folder.iterdir())
    reader.error("PUT", "/points", {"points": [point(2)]}, status=403)
    reader.error("POST", "/snapshots", status=403)
    reader.error("DELETE", status=403)
    Rest(follower, f"{name}-new").error("PUT", "", {}, status=403)
    assert change_aliases(follower) == 403
    assert (writer.path.read_bytes(), set(server.folder.iterdir())) == before

    writer.call("DELETE")
    reader.error("GET", status=404)


def test_a_drop_is_safe_while_requests_run(server, name):
    docs = Rest(server, name)

    def work(number):
        if number % 10 == 0:
            return docs.send("DELETE").status_code
        if number % 10 == 1:
            return docs.send("PUT", "", {"vectors": DOT}).status_code
        if number % 2:
            return docs.send("PUT", "/points", {"points": [point(number)]}).status_code
        return docs.send("POST", "/points/scroll", {}).status_code

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(200))) <= {200, 404, 409}
    docs.call("DELETE")
    assert not docs.path.exists()


def test_aliases_change_together_or_not_at_all(server, name):
    old, new = Rest(server, f"{name}-old").create(), Rest(server, f"{name}-new").create()
    old.upsert(point(1))
    new.upsert(point(2))
    live = Rest(server, name)
    assert change_aliases(server, alias(name, old.name)) == 200
    assert live.nearest([1, 0]) == [(1, 1)]

    swap = [{"delete_alias": {"alias_name": name}}, alias(name, new.name)]
    assert change_aliases(server, *swap, alias("lost", "missing")) == 404
    assert change_aliases(server, *swap, alias(old.name, new.name)) == 409
    assert change_aliases(server, *swap, alias("../up", new.name)) == 400
    assert live.nearest([1, 0]) == [(1, 1)]
    assert change_aliases(server, *swap) == 200
    assert live.nearest([1, 0]) == [(2, 1)]
    live.error("PUT", "", {}, status=409)

    rename = {"rename_alias": {"old_alias_name": name, "new_alias_name": f"{name}-2"}}
    assert change_aliases(server, rename) == 200
    assert change_aliases(server, rename) == 404
    expected = [{"alias_name": f"{name}-2", "collection_name": new.name}]
    assert new.call("GET", "/aliases")["aliases"] == expected

    new.call("DELETE")
    assert new.create().call("GET", "/aliases")["aliases"] == []


def test_what_was_acknowledged_outlasts_a_kill(start_server):
    first = start_server()
    docs = Rest(first, "docs").create(metadata={"owner": "search"})
    docs.upsert(point(1, colour="red"))
    docs.call("PUT", "/index", {"field_name": "colour", "field_schema": "keyword"})
    assert change_aliases(first, alias("live", "docs")) == 200
    Rest(first, "dropped").create().call("DELETE")
    before = docs.call("GET")
    first.process.kill()
    first.process.wait()

    second = start_server()
    assert listed(second) == ["docs"]
    assert Rest(second, "live").call("GET") == before


def test_a_snapshot_is_a_backup_that_can_be_recovered(server, name, tmp_path):
    docs = Rest(server, name).create(metadata={"owner": "search"})
    docs.upsert(point(1))
    snapshot = docs.call("POST", "/snapshots")
    checksum = snapshot.pop("checksum")
    assert docs.call("GET", "/snapshots") == [snapshot]
    route = f"/snapshots/{snapshot['name']}"
    (tmp_path / "copy.nf").write_bytes(docs.send("GET", route).content)
    assert nf.Collection.check(tmp_path / "copy.nf") == 1

    docs.upsert(point(2))
    recovery = {"location": f"{server.url}/collections/{name}{route}", "checksum": checksum}
    assert "SHA-256" in docs.error("PUT", "/snapshots/recover", recovery | {"checksum": "0" * 64})
    assert docs.ids() == [1, 2]
    docs.call("PUT", "/snapshots/recover", recovery)
    assert docs.ids() == [1]

    docs.call("DELETE")
    docs.call("PUT", "/snapshots/recover", {"location": snapshot["name"]})
    assert docs.call("GET")["config"]["metadata"] == {"owner": "search"}
    docs.call("DELETE", route)
    docs.error("GET", route, status=404)


def test_recovery_reads_no_other_file(server, name, tmp_path):
    docs = Rest(server, name).create()
    make_file(tmp_path / "outside.snapshot", "1")
    for location in ((tmp_path / "outside.snapshot").as_uri(), f"../../{name}.nf", ".."):
        assert "fetches no URL" in docs.error("PUT", "/snapshots/recover", {"location": location})
    docs.error("GET", "/snapshots/" + quote(f"../../{name}.nf", safe=""), status=404)


def test_an_upload_replaces_a_collection_only_if_it_is_whole(server, name, tmp_path):
    def upload(contents):
        return {"data": {"note": "first"}, "files": {"snapshot": ("any.snapshot", contents)}}

    # It is larger than the pieces in which a form is read.
    with nf.Collection(tmp_path / "large.nf", device="cpu") as collection:
        collection.upsert(["1", "2"], [[1, 0], [0, 1]], [{"text": "--" * 400_000}] * 2)
    whole = (tmp_path / "large.nf").read_bytes()
    archive = shutil.make_archive(tmp_path / "qdrant", "tar", tmp_path, "large.nf")

    docs = Rest(server, name).create()
    docs.upsert(point(7))
    with open(archive, "rb") as tar:  # noqa: PTH123
        assert "a Qdrant snapshot" in docs.error("POST", "/snapshots/upload", **upload(tar))
    assert "cannot be used" in docs.error("POST", "/snapshots/upload", **upload(whole[:50_000]))
    assert "not a snapshot" in docs.error("POST", "/snapshots/upload", **upload(b""))
    assert "multipart" in docs.error("POST", "/snapshots/upload", content=whole)
    assert "lacks the part" in docs.error("POST", "/snapshots/upload", files={"other": whole})
    assert docs.ids() == [7]

    for target in (docs, Rest(server, f"{name}-new")):
        target.call("POST", "/snapshots/upload", **upload(whole))
        assert target.ids() == [1, 2]
    assert not list(server.folder.glob(".nearfield-temporary-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_snapshots_keep_the_collection_s_permissions(server, name, mode):
    docs = Rest(server, name).create()
    docs.path.chmod(mode)
    snapshot = server.folder / "snapshots" / name / docs.call("POST", "/snapshots")["name"]
    docs.call("POST", "/snapshots/upload", files={"snapshot": snapshot.read_bytes()})
    assert [stat.S_IMODE(path.stat().st_mode) for path in (snapshot, docs.path)] == [mode, mode]

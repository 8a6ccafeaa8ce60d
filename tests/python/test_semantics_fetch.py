"""Downloads come from a server on loopback, and hold the tests' own data."""

import http.server
import io
import tarfile
from pathlib import Path

import pytest

import nearfield as nf
from command import nearfield
from linguistic import SOURCES, TREEBANK, semantics
from loopback import serving
from support import refused

PINNED = semantics._fetch._SOURCES
ADDRESSES = {name: f"/{source.address}" for name, source in PINNED.items()}


def archive(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
        for name in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, "../../outside.xml"
            tar.addfile(member)
    return packed.getvalue()


def lexicon(name):
    paths = SOURCES[name].iterdir()
    return archive({f"top/{PINNED[name].path}/{path.name}": path.read_bytes() for path in paths})


BODIES = {name: lexicon(name) for name in ("verbnet", "propbank")}
BODIES["treebank"] = TREEBANK.read_bytes()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        (name,) = (name for name, address in ADDRESSES.items() if self.path.endswith(address))
        self.server.requests.append(self.path)
        body = self.server.bodies[name]
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(body) + self.server.withheld.get(name, 0))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def server(monkeypatch, folder):
    with serving(Handler, monkeypatch) as server:
        server.bodies, server.withheld = dict(BODIES), {}
        monkeypatch.setattr(semantics._fetch, "_SITE", server.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield server


def test_train_uses_what_was_fetched(toy_model):
    assert "semantics train MODEL" in nearfield("semantics", "fetch").out
    nearfield("semantics", "train", "model")
    assert Path("model").read_bytes() == toy_model.read_bytes()


def test_nothing_is_downloaded_twice(server):
    stages = set()
    paths = semantics.fetch(progress=lambda stage, *_: stages.add(stage))
    assert semantics.fetch() == paths
    assert server.requests == list(ADDRESSES.values())
    assert stages == set(paths) == set(SOURCES)


def test_another_folder_and_a_mirror(server):
    printed = nearfield("semantics", "fetch", "data", "--mirror", f"{server.url}/mirror/").out
    assert "--verbnet=data/verbnet-" in printed
    assert server.requests == [f"/mirror{address}" for address in ADDRESSES.values()]
    assert not Path("cache").exists()
    with refused("mirror"):
        semantics.fetch(mirror="nowhere")


@pytest.mark.parametrize(
    ("name", "body", "withheld", "complaint"),
    [
        ("propbank", None, 0, "404"),
        ("propbank", b"", 0, "not a valid archive"),
        ("propbank", b"<html>Please sign in</html>", 0, "not a valid archive"),
        ("propbank", BODIES["propbank"][:-30], 0, "not a valid archive"),
        ("propbank", BODIES["propbank"][:-8] + bytes(8), 0, "not a valid archive"),
        ("propbank", BODIES["verbnet"], 0, "no XML files"),
        ("treebank", b"<html>Please sign in</html>", 0, "not CoNLL-U"),
        ("treebank", BODIES["treebank"], 100, "broke off"),
    ],
    ids=["absent", "empty", "page", "cut", "checksum", "other", "page_for_file", "cut_file"],
)
def test_a_failure_leaves_no_part_and_a_rerun_goes_on(server, name, body, withheld, complaint):
    server.bodies[name], server.withheld[name] = body, withheld
    with pytest.raises(nf.StorageError, match=complaint):
        semantics.fetch("data")
    done = list(ADDRESSES).index(name)
    assert len(list(Path("data").iterdir())) == done
    server.bodies, server.withheld, server.requests = BODIES, {}, []
    semantics.fetch("data")
    assert server.requests == list(ADDRESSES.values())[done:]


def test_only_plain_files_of_the_lexicon_are_unpacked(server, folder):
    names = ["top/frames/good.xml", "top/frames/../../../up.xml", f"{folder}/frames/absolute.xml"]
    files = dict.fromkeys([*names, "top/other/other.xml", "top/frames/run.sh"], b"<a/>")
    server.bodies["propbank"] = archive(files, links=["top/frames/link.xml"])
    paths = semantics.fetch("data")
    assert [path.name for path in paths["propbank"].iterdir()] == ["good.xml"]
    assert {path.parent for path in Path().rglob("*.xml")} == {paths["verbnet"], paths["propbank"]}


@pytest.mark.parametrize(
    "body",
    [bytes(30_000), archive({"top/verbnet3.4/a.xml": bytes(30_000)})],
    ids=["download", "unpacked"],
)
def test_far_too_much_is_refused(server, monkeypatch, body):
    monkeypatch.setattr(semantics._fetch, "_MAX_BYTES", 20_000)
    server.bodies["verbnet"] = body
    assert "far larger" in nearfield("semantics", "fetch", status=1).err

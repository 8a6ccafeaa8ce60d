"""The demo's data set. Downloads come from a server on loopback, and hold a stand-in."""

import gzip
import hashlib
import http.server

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearfield as nf
from loopback import serving
from nearfield import _fashion_mnist

ELEMENTS = np.arange(200, dtype=np.uint8).reshape(50, 4)
CONTENTS = b"a header" + ELEMENTS.tobytes()
PACKED = gzip.compress(CONTENTS)
NAMES = [file.name for file in _fashion_mnist._FILES]

DAMAGED = {
    "empty": b"",
    "truncated": PACKED[:-30],
    "flipped_byte": PACKED[:40] + bytes([PACKED[40] ^ 0xFF]) + PACKED[41:],
    "other_contents": gzip.compress(CONTENTS[::-1]),
    "too_long": gzip.compress(CONTENTS + b"!"),
    "login_page": b"<html>Please sign in</html>",
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    digest = hashlib.sha256(CONTENTS).hexdigest()
    files = [_fashion_mnist._File(name, 8, ELEMENTS.shape, digest) for name in NAMES]
    with serving(Handler, monkeypatch) as server:
        server.status, server.body = 200, PACKED
        monkeypatch.setattr(_fashion_mnist, "_FILES", files)
        monkeypatch.setattr(_fashion_mnist, "_URL", f"{server.url}/")
        monkeypatch.setattr(_fashion_mnist, "_DEBIAN_FOLDER", tmp_path / "debian")
        monkeypatch.setenv("NEARFIELD_DATA", str(tmp_path))
        yield server


def fill(folder, contents=PACKED):
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        (folder / name).write_bytes(contents)


def test_the_files_are_downloaded_once_into_the_cache(server, monkeypatch, tmp_path):
    monkeypatch.delenv("NEARFIELD_DATA")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for _ in range(2):
        assert_array_equal(_fashion_mnist.load().train_images, ELEMENTS)
    assert server.requests == [f"/{name}" for name in NAMES]
    assert {path.name for path in (tmp_path / "nearfield/fashion-mnist").iterdir()} == set(NAMES)


def test_debian_s_package_is_used_where_it_is_installed(server, monkeypatch, tmp_path):
    monkeypatch.delenv("NEARFIELD_DATA")
    fill(tmp_path / "debian")
    assert_array_equal(_fashion_mnist.load().test_labels, ELEMENTS)
    assert server.requests == []


def test_files_that_were_unpacked_are_read(server, tmp_path):
    fill(tmp_path, CONTENTS)
    (tmp_path / NAMES[0]).rename(tmp_path / NAMES[0].removesuffix(".gz"))
    assert_array_equal(_fashion_mnist.load().train_images, ELEMENTS)
    assert server.requests == []


@pytest.mark.parametrize("contents", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_named(tmp_path, contents):
    fill(tmp_path)
    (tmp_path / NAMES[2]).write_bytes(contents)
    with pytest.raises(nf.StorageError, match=f"{NAMES[2]} is damaged"):
        _fashion_mnist.load()


@pytest.mark.parametrize("body", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_download_is_not_kept(server, tmp_path, body):
    server.body = body
    with pytest.raises(nf.StorageError, match="cannot download"):
        _fashion_mnist.load()
    assert list(tmp_path.iterdir()) == []


def test_a_failed_download_says_what_to_do(server):
    server.status = 404
    with pytest.raises(nf.StorageError, match=r"404.*NEARFIELD_DATA"):
        _fashion_mnist.load()

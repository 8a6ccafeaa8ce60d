"""Downloads the public data that a model is trained on."""

import gzip
import http.client
import os
import re
import shutil
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nearfield._errors import StorageError, bad_argument
from nearfield._progress import progress_callback
from nearfield._signatures import explains_bad_calls

_Progress = Callable[[str, int, int], object]

_SITE = "https://github.com"
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 18
_MAX_BYTES = 1 << 30  # The limit on a download, and on its unpacked size.


@dataclass(frozen=True)
class _Source:
    """A CoNLL-U file, or a folder of XML files, at one commit of a repository."""

    repository: str
    commit: str
    path: str

    @property
    def is_file(self) -> bool:
        return self.path.endswith(".conllu")

    @property
    def address(self) -> str:
        if self.is_file:
            return f"{self.repository}/raw/{self.commit}/{self.path}"
        return f"{self.repository}/archive/{self.commit}.tar.gz"


_SOURCES = {
    "verbnet": _Source(
        "cu-clear/verbnet", "ae8e9cfdc2c0d3414b748763612f1a0a34194cc1", "verbnet3.4"
    ),
    "propbank": _Source(
        "propbank/propbank-frames", "c66e0ccf28b53f00051b187db83e937b5bee2e32", "frames"
    ),
    "treebank": _Source(
        "UniversalPropositions/UP-1.0",
        "60e2fb824e304c90cbee692aa3adadcf54f5c73f",
        "UP_English-EWT/en_ewt-up-train.conllu",
    ),
}


@explains_bad_calls
def fetch(
    folder: str | os.PathLike[str] | None = None,
    *,
    mirror: str | None = None,
    progress: bool | _Progress | None = None,
) -> dict[str, Path]:
    """Download VerbNet, PropBank's frames and the English training file of Universal Propositions.

    Returns their paths, by the names of `train`'s arguments. `folder` defaults to the user's cache,
    where `train` looks. `mirror` is a URL to use in place of https://github.com.

    Each download appears only once it is whole, and is not repeated, so after a StorageError
    another call resumes with the rest.
    """
    if mirror is not None and not re.match(r"https?://", str(mirror)):
        raise bad_argument("mirror", mirror, "a URL that starts with https:// or http://")
    report = progress_callback(progress) if progress else lambda *_: None
    paths = places(folder)
    for name, path in paths.items():
        if not path.exists():
            _install(name, (mirror or _SITE).rstrip("/"), path, report)
    return paths


def places(folder: str | os.PathLike[str] | None = None) -> dict[str, Path]:
    """The path of each download. Names include the commit, so releases never mix up their data."""
    if folder is None:
        cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(cache, "nearfield", "semantics")
    return {
        name: Path(folder, f"{name}-{source.commit[:7]}{'.conllu' * source.is_file}")
        for name, source in _SOURCES.items()
    }


def _install(name: str, site: str, path: Path, report: _Progress) -> None:
    source = _SOURCES[name]
    url = f"{site}/{source.address}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".nearfield-", dir=path.parent) as scratch:
            ready = Path(scratch, "download")
            _download(url, ready, lambda done, total: report(name, done, total))
            if source.is_file:
                _check_conllu(ready)
            else:
                ready = _unpack(ready, source.path)
            try:
                ready.replace(path)
            except OSError:
                if not path.is_dir():  # If it exists, another process finished first.
                    raise
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise StorageError(
            f"cannot download {url} into {path.parent}: {error}. Fetch again to go on, or give "
            f"`train` a {name} of your own"
        ) from error


def _download(url: str, path: Path, report: Callable[[int, int], object]) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(_CHUNK_BYTES):
            file.write(chunk)
            if file.tell() > _MAX_BYTES:
                raise ValueError("it is far larger than it should be")
            report(file.tell(), total)
        if file.tell() < total:
            raise ValueError(f"it broke off after {file.tell():,} of {total:,} bytes")


def _check_conllu(path: Path) -> None:
    with path.open("rb") as file:
        if not re.search(rb"^1(\t[^\t\n]*){10}", file.read(_CHUNK_BYTES), re.MULTILINE):
            raise ValueError("it is not CoNLL-U with roles")


def _unpack(archive: Path, inner: str) -> Path:
    """Unpacks the XML files of `inner` into a new folder, taking only plain files and names."""
    folder, size = archive.with_name("unpacked"), 0
    folder.mkdir()
    wanted = re.compile(rf"[^/]+/{re.escape(inner)}/([^/]+\.xml)")
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                found = wanted.fullmatch(member.name)
                if found and member.isfile() and (contents := members.extractfile(member)):
                    size += member.size
                    if size > _MAX_BYTES:
                        raise ValueError("it is far larger than it should be")
                    with (folder / found[1]).open("wb") as file:
                        shutil.copyfileobj(contents, file)
            while stream.read(_CHUNK_BYTES):  # The checksum is at the end.
                pass
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise ValueError(f"it is not a valid archive ({error})") from error
    if not size:
        raise ValueError(f"it has no XML files in {inner}")
    return folder

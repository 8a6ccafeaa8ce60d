"""Fashion-MNIST: 70,000 labelled pictures of clothes, 28 x 28 pixels each."""

import gzip
import hashlib
import http.client
import math
import os
import sys
import tempfile
import urllib.request
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from nearfield._errors import StorageError

CREDIT = "Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando (MIT licence)"
LABELS = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
SIDE = 28

_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class FashionMnist:
    train_images: NDArray[np.uint8]
    train_labels: NDArray[np.uint8]
    test_images: NDArray[np.uint8]
    test_labels: NDArray[np.uint8]


@dataclass(frozen=True)
class _File:
    """A gzipped IDX file: a header, then one byte an element."""

    name: str
    header_size: int
    shape: tuple[int, ...]
    sha256: str  # Of the uncompressed contents, since Debian recompresses the files.

    @property
    def size(self) -> int:
        return self.header_size + math.prod(self.shape)


_FILES = (
    _File(
        "train-images-idx3-ubyte.gz",
        16,
        (60_000, SIDE * SIDE),
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    ),
    _File(
        "train-labels-idx1-ubyte.gz",
        8,
        (60_000,),
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
    _File(
        "t10k-images-idx3-ubyte.gz",
        16,
        (10_000, SIDE * SIDE),
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    ),
    _File(
        "t10k-labels-idx1-ubyte.gz",
        8,
        (10_000,),
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
)


def load() -> FashionMnist:
    """Read the data set, downloading what is missing. Raises StorageError.

    It is kept in the folder NEARFIELD_DATA if that is set, else where Debian's package has put it,
    else in the user's cache.
    """
    folder = _folder()
    return FashionMnist(*(_load_file(file, folder) for file in _FILES))


def _folder() -> Path:
    if chosen := os.environ.get("NEARFIELD_DATA"):
        return Path(chosen).expanduser()
    if all((_DEBIAN_FOLDER / file.name).is_file() for file in _FILES):
        return _DEBIAN_FOLDER
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "nearfield", "fashion-mnist")


def _load_file(file: _File, folder: Path) -> NDArray[np.uint8]:
    path = folder / file.name
    # Also look for an unpacked file, as browsers and other libraries leave it.
    found = next((choice for choice in (path, path.with_suffix("")) if choice.exists()), None)
    if found is None:
        return _download(file, path)
    try:
        with found.open("rb") as stream:
            return _read(file, stream)
    except ValueError as error:
        raise StorageError(f"{found} is damaged ({error}); delete it to fetch it again") from error
    except OSError as error:
        raise StorageError(f"cannot read {found}: {error.strerror}") from error


def _download(file: _File, path: Path) -> NDArray[np.uint8]:
    """Downloads a file, which appears at `path` only once it is whole and checked."""
    url = _URL + file.name
    print(f"Downloading {url}", file=sys.stderr)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, file.name)
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                partial.write_bytes(response.read(2 * file.size + 1024))
            with partial.open("rb") as stream:
                array = _read(file, stream)
            partial.replace(path)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise StorageError(
            f"cannot download {url} into {path.parent}: {error}. Install the package "
            "dataset-fashion-mnist, or set NEARFIELD_DATA to a folder with the four files"
        ) from error
    return array


def _read(file: _File, stream: IO[bytes]) -> NDArray[np.uint8]:
    """Raises ValueError unless the stream holds the published contents, gzipped or not."""
    compressed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    try:
        contents = (gzip.GzipFile(fileobj=stream) if compressed else stream).read(file.size + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"it cannot be decompressed: {error}") from error
    if hashlib.sha256(contents).hexdigest() != file.sha256:
        raise ValueError("its checksum is wrong")
    return np.frombuffer(contents, np.uint8, offset=file.header_size).reshape(file.shape)

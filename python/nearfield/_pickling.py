"""A pickled corpus is the bytes of its saved file, the name of its device, and its `sketch`.

Pickles refer to `restore_corpus`, so it must keep its module, its name and its parameters.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nearfield._core import Corpus
from nearfield._errors import DeviceError


def reduce_corpus(
    corpus: Corpus, device: str, sketch: bool | None
) -> tuple[Callable[..., Corpus], tuple[bytes, str, bool | None]]:
    with _private_file() as path:
        corpus.save(path)
        return restore_corpus, (path.read_bytes(), device, sketch)


def restore_corpus(saved: bytes, device: str, sketch: bool | None = None) -> Corpus:
    with _private_file() as path:
        path.write_bytes(saved)
        try:
            return Corpus.load(path, device=device, mmap=False, sketch=sketch)
        except DeviceError:
            if device == "auto":
                raise
        return Corpus.load(path, device="auto", mmap=False, sketch=sketch)


@contextmanager
def _private_file() -> Iterator[Path]:
    with TemporaryDirectory(prefix="nearfield-") as folder:
        yield Path(folder, "corpus.nf")

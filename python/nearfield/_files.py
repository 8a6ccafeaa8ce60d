"""Names of files, their compression, and writing one so that a failure leaves the old one."""

import bz2
import gzip
import io
import lzma
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

from nearfield._errors import Error, InvalidArgument, StorageError

_Writer = TypeVar("_Writer")

RECORDS_SUFFIX = ".records.jsonl"
"""X.records.jsonl has the ids and metadata of an exported X.npy."""


def compression_of(path: Path) -> str:
    suffix = path.suffix.lower()
    return suffix if suffix in (".gz", ".bz2", ".xz", ".zst") else ""


def extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(compression_of(path))).suffix


def records_beside(path: Path) -> Path:
    return (path.with_suffix("") if compression_of(path) else path).with_suffix(RECORDS_SUFFIX)


def compressed(raw: IO[bytes], compression: str, mode: str = "rb") -> Any:
    """A context manager for a stream that unpacks, or packs, what passes through `raw`."""
    if compression == ".zst":
        import pyarrow as pa  # noqa: PLC0415 (commands that read no table start sooner)

        if mode == "rb":
            return io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
        return pa.CompressedOutputStream(raw, "zstd")
    modules: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
    return modules[compression].open(raw, mode) if compression else nullcontext(raw)


def by_extension(path: Path, writers: Mapping[str, _Writer]) -> _Writer:
    if extension_of(path) not in writers:
        raise InvalidArgument(f"{path}: its name must end in one of {' '.join(writers)}")
    return writers[extension_of(path)]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a stream whose bytes atomically replace `path` once they are all on the disk."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".nearfield-", dir=target.parent) as scratch:
            partial = Path(scratch, target.name)
            with partial.open("wb") as raw, compressed(raw, compression_of(path), "wb") as stream:
                yield stream
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
    except Error:
        raise
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error

"""Opens a file of vectors with the reader that its name calls for."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from nearfield._errors import Error, InvalidArgument, StorageError
from nearfield._files.batches import Batch, Options, Source, UnreadableError
from nearfield._files.csv_tables import read_csv
from nearfield._files.json_lines import read_json_lines
from nearfield._files.npy import read_npy, read_npz
from nearfield._files.parquet import read_parquet
from nearfield._files.streams import Input
from nearfield._files.tensors import read_hdf5, read_safetensors
from nearfield._files.vecs import read_bin, read_vecs
from nearfield._files.words import read_words

_READERS: dict[str, Callable[[Input, Options], Source]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    **dict.fromkeys((".csv", ".tsv"), read_csv),
    **dict.fromkeys((".txt", ".vec"), read_words),
    **dict.fromkeys((".hdf5", ".h5"), read_hdf5),
    ".safetensors": read_safetensors,
    ".fvecs": partial(read_vecs, "<f4"),
    ".ivecs": partial(read_vecs, "<i4"),
    ".bvecs": partial(read_vecs, "u1"),
    ".fbin": partial(read_bin, "<f4"),
    ".f16bin": partial(read_bin, "<f2"),
    ".ibin": partial(read_bin, "<i4"),
    ".u8bin": partial(read_bin, "u1"),
    ".i8bin": partial(read_bin, "i1"),
}


def extension_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_readable(path: Path) -> bool:
    """By its name."""
    return extension_of(path) in _READERS


def check_readable(path: Path) -> None:
    """What can be told without reading it."""
    with _naming(path):
        if path.is_dir():
            raise UnreadableError(f"it is a folder; name the files in it, as in {path / '*.csv'}")
        path.stat()
        if not is_readable(path):
            raise UnreadableError(
                f"its name must end in one of {' '.join(_READERS)}, with or without .gz"
            )


@contextmanager
def open_source(path: Path, options: Options) -> Iterator[Source]:
    """Every failure, here or in its batches, is an Error that names the file."""
    check_readable(path)
    with ExitStack() as stack:
        with _naming(path):
            source = _READERS[extension_of(path)](Input(path, stack), options)
            if not source.reading and (
                options.id_column or options.vector_column or options.columns
            ):
                raise UnreadableError("it is a bare matrix, without columns to name")
        source.batches = _read_ahead(
            path, source.batches, stack.enter_context(ThreadPoolExecutor(1))
        )
        yield source


def _read_ahead(
    path: Path, batches: Iterator[Batch], worker: ThreadPoolExecutor
) -> Iterator[Batch]:
    """The next batch is read while the caller works on this one."""
    coming = worker.submit(next, batches, None)
    while True:
        with _naming(path):
            batch = coming.result()
        if batch is None:
            return
        coming = worker.submit(next, batches, None)
        if len(batch):
            yield batch


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except UnreadableError as error:
        raise InvalidArgument(f"{path}: {error}") from None
    except Exception as error:  # Each library has its own errors for a damaged file, and many.
        cause = error.strerror if isinstance(error, OSError) and error.errno else None
        raise StorageError(f"{path} cannot be read: {cause or error}") from error

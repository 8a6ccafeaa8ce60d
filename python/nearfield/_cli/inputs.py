"""What the commands share in opening collections and reading files of vectors."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nearfield as nf
from nearfield._cli.output import progress
from nearfield._files.batches import Batch, Options, Source


def open_existing(path: Path, *, device: str = "cpu", read_only: bool = True) -> nf.Collection:
    if not path.exists():
        raise nf.StorageError(f"{path} does not exist; `nearfield import` makes a collection")
    if path.is_file() and not path.stat().st_size:  # Opened for writing, it would become one.
        raise nf.StorageError(f"{path} is empty, and not a collection")
    with progress() as bar:
        return nf.Collection(path, device=device, read_only=read_only, progress=bar)


def reading_options(options: Namespace, *, for_queries: bool = False) -> Options:
    return Options(
        id_column=options.id_column,
        vector_column=options.vector_column,
        columns=getattr(options, "columns", None),
        encoding=options.encoding,
        for_queries=for_queries,
    )


def cause_of(error: nf.Error) -> str:
    """Of an error that names a row, without that number: it counts within one call."""
    return re.sub(r"^(row|query) \d+ ", "", str(error))


def describe_fault(path: Path, source: Source, batch: Batch, index: int, cause: str) -> str:
    return f"{path}: {source.unit} {batch.places[index]:,} {cause}"


def check_dim(path: Path, batch: Batch, dim: int | None, owner: object) -> None:
    found = batch.vectors.shape[1]
    if dim is not None and found != dim and len(batch.faults) < len(batch):
        raise nf.InvalidArgument(f"{path} has dimension {found}, but {owner} has {dim}")


@contextmanager
def blaming_rows(path: Path, source: Source, batch: Batch) -> Iterator[None]:
    """Refuses a batch with a bad row, and gives an error in a call on it its place in the file."""
    if batch.faults:
        raise nf.InvalidArgument(describe_fault(path, source, batch, *min(batch.faults.items())))
    try:
        yield
    except nf.InvalidArgument as error:
        if error.row is None:
            raise
        message = describe_fault(path, source, batch, error.row, cause_of(error))
        raise nf.InvalidArgument(message) from None

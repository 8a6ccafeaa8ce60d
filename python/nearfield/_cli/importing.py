"""nearfield import: upserts files of vectors, a batch at a time."""

import shlex
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import current_thread, main_thread

import numpy as np

import nearfield as nf
from nearfield._cli.inputs import cause_of, check_dim, describe_fault, reading_options
from nearfield._cli.output import counted, progress, say, warn
from nearfield._files.batches import Batch, Source
from nearfield._files.reading import check_readable, is_readable, open_source
from nearfield._progress import Bar

_MOST_REPORTED = 20
_ROWS_PER_TRIAL = 128
_IDS_AT_ONCE = 1 << 16


class _BadRowError(nf.InvalidArgument):
    pass


def run(options: Namespace) -> None:
    if is_readable(options.file):
        options.parser.error(f"the collection comes first, and {options.file} is named as an input")
    for path in options.inputs:
        check_readable(path)
    job = _Import(options)
    try:
        for path in options.inputs:
            job.read(path)
    except (nf.Error, OSError, MemoryError) as error:
        hint = " --skip-bad leaves bad rows out." if isinstance(error, _BadRowError) else ""
        cause = str(error).removesuffix(".") or "out of memory"
        raise nf.Error(f"{cause}. {job.so_far()}{hint}") from error
    except KeyboardInterrupt:
        warn(f"interrupted. {job.so_far()}")
        raise
    else:
        job.summarize()
    finally:
        job.close()


class _Import:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._is_new = not options.file.exists()
        self._collection: nf.Collection | None = None
        self._next_number: int | None = None
        self._imported = self._added = self._skipped = 0
        self._reached = ""
        self._numbered: range | None = None

    def read(self, path: Path) -> None:
        with open_source(path, reading_options(self._options)) as source:
            collection = self._open(source)
            if source.reading:
                say(f"{path}: {source.reading}")
            with progress() as bar:
                for batch in source.batches:
                    check_dim(path, batch, collection.info().dim, self._options.file)
                    _check_guessed_ids(path, source, batch)
                    self._write(collection, path, source, batch, bar)
                    bar.show("import", int(100 * batch.done), f"{self._imported:,} records")

    def so_far(self) -> str:
        if not self._imported:
            return "Nothing was imported."
        numbers = self._numbered
        again = (
            f" Rows without ids got those from {numbers[0]} to {numbers[-1]}, "
            "and would be added a second time by another import."
            if numbers
            else ""
        )
        return f"Imported so far: {counted(self._imported, 'record')}, {self._reached}.{again}"

    def summarize(self) -> None:
        if self._skipped and not self._imported:
            raise nf.Error(f"no row is good, of {self._skipped:,}. Nothing was imported.")
        assert self._collection is not None
        info, self._is_new = self._collection.info(), False
        notes = [f"Imported {counted(self._imported, 'record')}"]
        if self._numbered:
            notes.append(f"numbered {self._numbered[0]} to {self._numbered[-1]}")
        if replaced := self._imported - self._added:
            notes.append(f"of which {replaced:,} replaced one with the same id")
        if self._skipped:
            notes.append(f"and skipped {counted(self._skipped, 'bad row')}")
        dim = f"{info.dim} dimensions, " if info.dim else ""
        say(
            f"{', '.join(notes)}. {self._options.file} has {info.records:,}: "
            f"{dim}{info.metric}, {info.storage}, {info.index}."
        )

    def close(self) -> None:
        if self._collection is None:
            return
        # A file that a failed import made would hold the next one to its settings.
        info = self._collection.info()
        self._collection.close()
        if self._is_new and not info.records and info.path:
            info.path.unlink(missing_ok=True)

    def _open(self, source: Source) -> nf.Collection:
        if self._collection is not None:
            return self._collection
        options = self._options
        stated = source.settings if self._is_new else {}
        metric, storage, index = (
            getattr(options, name) or stated.get(name) for name in ("metric", "storage", "index")
        )
        has_graph_settings = index == "hnsw" and stated.get("hnsw")
        if stated.get("quantized") and storage == stated.get("storage"):
            storage = nf.Quantized(str(storage), **stated["quantized"])
        try:
            with progress() as bar:
                self._collection = nf.Collection(
                    options.file,
                    metric=metric,
                    storage=storage,
                    index=nf.Hnsw(**stated["hnsw"]) if has_graph_settings else index,
                    device=options.device,
                    progress=bar,
                )
        except nf.InvalidArgument as error:
            command = f"run `nearfield index {shlex.quote(str(options.file))} {index}`"
            raise nf.InvalidArgument(str(error).replace("call set_index", command)) from None
        return self._collection

    def _write(
        self, collection: nf.Collection, path: Path, source: Source, batch: Batch, bar: Bar
    ) -> None:
        numbers = self._number(collection, batch)
        reached = f"up to {source.unit} {batch.places[-1]:,} of {path}"
        if not batch.faults:
            try:
                return self._upsert(collection, batch, numbers, reached)
            except nf.InvalidArgument as error:
                if error.row is None:
                    raise nf.InvalidArgument(f"{path}: {error}") from None
        bar.end_line()
        for index, cause in _find_faults(collection.info(), batch):
            fault = describe_fault(path, source, batch, index, cause)
            if not self._options.skip_bad:
                raise _BadRowError(fault)
            batch.faults[index] = cause
            self._skipped += 1
            if self._skipped <= _MOST_REPORTED + 1:
                warn(fault if self._skipped <= _MOST_REPORTED else "more bad rows are only counted")
        if good := [index for index in range(len(batch)) if index not in batch.faults]:
            self._upsert(collection, batch.take(good), numbers, reached)
        return None

    def _number(self, collection: nf.Collection, batch: Batch) -> range | None:
        """A bad row keeps its number, so that ids stay in step with the user's array."""
        if batch.ids is not None:
            self._next_number = None
            return None
        first = _next_number(collection) if self._next_number is None else self._next_number
        self._next_number = first + len(batch)
        batch.ids = list(map(str, range(first, self._next_number)))
        return range(first, self._next_number)

    def _upsert(
        self, collection: nf.Collection, batch: Batch, numbers: range | None, reached: str
    ) -> None:
        before = len(collection)
        with _deferring_interrupts():
            collection.upsert(batch.ids or [], batch.vectors, batch.metadata)
            self._imported += len(batch)
            self._added += len(collection) - before
            self._reached = reached
            if numbers:
                self._numbered = range((self._numbered or numbers).start, numbers.stop)


def _check_guessed_ids(path: Path, source: Source, batch: Batch) -> None:
    """Rows must not replace each other over a wrong guess. Only one batch is remembered."""
    if source.guessed_id is None:
        return
    seen = set()
    for index, name in enumerate(batch.ids or ()):
        if index in batch.faults:
            continue
        if name in seen:
            cause = (
                f"repeats {name!r} in {source.guessed_id}, which was taken for the ids. Number the "
                f"rows with --id-column '', or keep the last row of each id with --id-column "
                f"{shlex.quote(source.guessed_id)}"
            )
            raise nf.InvalidArgument(describe_fault(path, source, batch, index, cause))
        seen.add(name)


@contextmanager
def _deferring_interrupts() -> Iterator[None]:
    """So that what is said to be imported is what is. A second Ctrl-C does not wait."""
    usual = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or usual is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        was_interrupted = signal.signal(signal.SIGINT, usual) is usual
    if was_interrupted:
        raise KeyboardInterrupt


def _next_number(collection: nf.Collection) -> int:
    info, snapshot = collection.info(), collection.snapshot()
    rows, highest = info.records + info.deleted, -1
    for first in range(0, rows, _IDS_AT_ONCE):
        ids = snapshot.ids(np.arange(first, min(first + _IDS_AT_ONCE, rows)))
        numbers = [int(name) for name in ids if name and name.isascii() and name.isdigit()]
        highest = max([highest, *numbers])
    return highest + 1


def _find_faults(info: nf.CollectionInfo, batch: Batch) -> Iterator[tuple[int, str]]:
    """In order. The library names one bad row a call, so it is tried on a few rows at a time."""
    for first in range(0, len(batch), _ROWS_PER_TRIAL):
        rows = range(first, min(first + _ROWS_PER_TRIAL, len(batch)))
        faults = {index: batch.faults[index] for index in rows if index in batch.faults}
        trial = nf.Collection(
            metric=info.metric, storage=info.quantized or info.storage, device="cpu"
        )
        while good := [index for index in rows if index not in faults]:
            part = batch.take(good)
            try:
                trial.upsert(part.ids or [], part.vectors, part.metadata)
                break
            except nf.InvalidArgument as error:
                if error.row is None:
                    raise
                faults[good[error.row]] = cause_of(error)
        yield from sorted(faults.items())

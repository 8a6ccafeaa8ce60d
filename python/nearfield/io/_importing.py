"""Upserts a data set into a collection, a batch at a time."""

import json
import shlex
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import numpy as np

import nearfield as nf
from nearfield._metadata import plain
from nearfield._progress import Progress
from nearfield._settings import NAMED_SETTINGS
from nearfield.io._batch import BadRows, Batch, log
from nearfield.io._dataset import Dataset
from nearfield.io._threads import read_ahead

_DOUBTFUL_ROWS = 4
_HALF = np.finfo(np.float16)


@dataclass
class ImportResult:
    info: nf.CollectionInfo
    """The collection after the import."""
    imported: int = 0
    """The records that were written."""
    replaced: int = 0
    """Those of them whose id the collection, or an earlier row, had already."""
    skipped: int = 0
    """The bad rows, or the unreadable text files, that were left out."""
    numbered: range | None = None
    """The ids that rows without any were given."""
    changed_files: int = 0
    """The new and changed text files, whose passages were written."""
    unchanged_files: int = 0
    removed_files: int = 0
    """The text files that are gone, and whose passages were deleted."""


class Importer:
    def __init__(self, bad_rows: BadRows, *, has_models_vectors: bool) -> None:
        """`has_models_vectors`: whether the collection's model made any vectors in the input."""
        self._has_models_vectors = has_models_vectors
        self.result = ImportResult(nf.Collection(device="cpu").info())
        self.bad_rows = bad_rows
        self._next_number: int | None = None
        self._reached = ""
        self._given_numbers: list[int] = []
        """The ids in the input that a row without one must not get."""
        self._rows = 0
        self._doubtful: list[Batch] = []

    def see(self, batch: Batch) -> None:
        """Checks a batch of the first pass, and keeps a few of its zero, tiny or huge vectors.

        Whether those are refused depends on the collection, and is tried before any write.
        """
        self.bad_rows.check(batch)
        if batch.vectors.size and not self.bad_rows.skip:
            peaks = np.maximum(batch.vectors.max(axis=1), -batch.vectors.min(axis=1))
            are_usual = (peaks >= _HALF.smallest_normal) & (peaks <= _HALF.max)
            are_usual |= ~np.array(batch.has_vector or True)
            if rows := np.flatnonzero(~are_usual)[:_DOUBTFUL_ROWS].tolist():
                self._doubtful.append(batch.take(rows))

    def run(self, collection: nf.Collection, dataset: Dataset, progress: Progress) -> None:
        info = collection.info()
        dataset.check_dim(info.fields.get(""), info.path.name if info.path else "the collection")
        if dataset.guessed_ids and len(collection):
            _check_guessed_ids(collection, dataset)
        settings = info.metric, info.quantized or info.storage
        for batch in self._doubtful:
            self.bad_rows.without_refused(batch, *settings)
        if dataset.has_some_ids:
            self._given_numbers = [
                n for batch in dataset.batches() for n in _numbers(batch.ids or ())
            ]
        for stated in dataset.settings:
            _take_stated_fields(collection, stated)
        self._rows = dataset.rows
        dataset.report()
        done = 0
        for batch in read_ahead(dataset.batches()):
            self._write(collection, batch, settings)
            done += len(batch)
            progress("import", done, dataset.rows)
        self.result.info = collection.info()
        if self.result.skipped and not self.result.imported:
            raise nf.InvalidArgument(f"{dataset.name}: no row is good, of {self.result.skipped:,}")

    def settle(self, collection: nf.Collection, progress: Progress) -> None:
        """Finishes the work that closing would cancel. The records are safe even if that fails."""
        try:
            collection.settle(progress=progress)
        except (nf.StorageError, nf.OutOfMemory) as error:
            log.warning("linking or compaction was put off: %s", error)
        self.result.info = collection.info()

    def count(self, written: int, replaced: int, reached: str) -> None:
        self.result.imported += written
        self.result.replaced += replaced
        self._reached = reached

    def so_far(self) -> str:
        count, numbers = self.result.imported, self.result.numbered
        if not count:
            return "Nothing was imported."
        again = numbers and (
            f" Rows without ids got those from {numbers[0]} to {numbers[-1]}, "
            "and would be added a second time by another import."
        )
        return (
            f"Imported so far: {count:,} record{'s' * (count != 1)}, {self._reached}.{again or ''}"
        )

    def _write(self, collection: nf.Collection, batch: Batch, settings: tuple[str, Any]) -> None:
        numbers = self._number(collection, batch)
        if self._has_models_vectors and batch.embedded is None:
            batch.embedded = [True] * len(batch)
        if not batch.problems:
            try:
                return self._upsert(collection, batch, numbers, settings[0])
            except nf.InvalidArgument as error:
                if error.row is None:
                    raise nf.InvalidArgument(f"{batch.file}: {error}") from None
        batch = self.bad_rows.without_refused(batch, *settings)
        self.result.skipped = self.bad_rows.count
        return self._upsert(collection, batch, numbers, settings[0]) if len(batch) else None

    def _number(self, collection: nf.Collection, batch: Batch) -> range | None:
        """A bad row keeps its number, so that ids stay in step with the user's array."""
        if batch.ids is not None:
            self._next_number = None
            return None
        if (first := self._next_number) is None:
            ids = collection.to_arrow(keys=[], with_vectors=False)["id"]
            first = max(_numbers(map(str, ids)), default=-1) + 1
            if any(first <= number < first + self._rows for number in self._given_numbers):
                first = max(self._given_numbers) + 1
        self._next_number = first + len(batch)
        batch.ids = list(map(str, range(first, self._next_number)))
        return range(first, self._next_number)

    def _upsert(
        self, collection: nf.Collection, batch: Batch, numbers: range | None, metric: str
    ) -> None:
        result, ids = self.result, batch.ids or []
        if numbers:  # Another writer may have taken a number, and its record must not be replaced.
            write: Callable[..., None] = collection.add
            new = len(ids)
        else:
            found = zip(ids, collection.get(ids, with_vectors=False), strict=True)
            write, new = collection.upsert, len({name for name, old in found if old is None})
        with deferring_interrupts():
            write(ids, {"": batch.unnamed_field(metric), **batch.fields}, batch.metadata)
            reached = f"up to {batch.unit} {batch.places[-1]:,} of {batch.file}"
            self.count(len(batch), len(batch) - new, reached)
            if numbers:
                result.numbered = range((result.numbered or numbers).start, numbers.stop)


@contextmanager
def opened(
    path: Path, given: Mapping[str, Any], dataset: Dataset | None, progress: Progress
) -> Iterator[nf.Collection]:
    """A new collection takes the settings that are `given`, or else stated by the input.

    Other writers are kept out if ids are numbered or guessed, since that depends on the records
    that are there, and if the file is new, since a failure removes it.
    """
    is_new = not path.exists()
    stated = dataset.settings[0] if dataset and is_new else {}
    settings: dict[str, Any] = {name: given[name] or stated.get(name) for name in NAMED_SETTINGS}
    if settings["index"] == "hnsw" and stated.get("hnsw"):
        settings["index"] = nf.Hnsw(**stated["hnsw"])
    if settings["storage"] == stated.get("storage") and stated.get("quantized"):
        settings["storage"] = nf.Quantized(settings["storage"], **stated["quantized"])
    settings["exclusive"] = is_new or bool(dataset and not dataset.states_all_ids)
    settings["model"] = given["model"]
    if given["text"] and "text" in stated.get("fields", ()):
        settings["fields"] = {"text": stated["fields"]["text"]}
    settings["text"] = given["text"]
    with nf.Collection(path, device=given["device"], progress=progress, **settings) as collection:
        try:
            yield collection
        except BaseException:
            # A file that a failed import made would hold the next one to its settings.
            if is_new and not len(collection):
                path.unlink(missing_ok=True)
            raise


def _take_stated_fields(collection: nf.Collection, stated: Mapping[str, Any]) -> None:
    """An input's model is not passed as `model`, so it is trusted no more than a file's."""
    if "model" in stated:
        collection._set_model(stated["model"], stated.get("model_revision", ""))
    for name, field in stated.get("fields", {}).items():
        collection.add_field(name, field)


def _check_guessed_ids(collection: nf.Collection, dataset: Dataset) -> None:
    """A guessed id may replace a record only with the same vector, as when a file is read again."""
    for batch in dataset.batches():
        for index, old in enumerate(collection.get((batch.guessed_id and batch.ids) or [])):
            if old and index not in batch.problems and not _is_same_record(old, batch, index):
                column = shlex.quote(batch.guessed_id or "")
                problem = (
                    f"has {old.id!r} in {column}, which is the id of another record. Replace such "
                    f"records with --id-column {column}, or add the rows with --id-column ''"
                )
                raise nf.InvalidArgument(batch.describe(index, problem))


def _is_same_record(old: nf.Record, batch: Batch, index: int) -> bool:
    """A row without a vector must have the record's metadata instead."""
    if batch.has_vector and not batch.has_vector[index]:
        return bool(
            json.loads(json.dumps((batch.metadata or [])[index], default=plain)) == old.metadata
        )
    return old.vector is not None and _are_alike(old.vector, batch.vectors[index])


def _are_alike(stored: Any, given: Any) -> bool:
    """Allows for what storing may change: rounding to f16, and normalizing under cosine."""
    given = given.astype(np.float64)
    unit = given / (np.linalg.norm(given) or 1)
    return any(np.linalg.norm(stored - one) <= 1e-3 * np.linalg.norm(one) for one in (given, unit))


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Holds back Ctrl-C, so that a written batch is also counted. A second Ctrl-C acts at once."""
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


def _numbers(ids: Iterable[str | None]) -> Iterator[int]:
    return (int(one) for one in ids if one and one.isascii() and one.isdigit())

"""Imports a collection from a running Qdrant or Milvus.

All of it is read and checked, and waits in a temporary file, before the first write.
"""

import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import nearfield as nf
from nearfield._errors import cause_of
from nearfield._optional import require
from nearfield._progress import Progress
from nearfield.io._batch import BadRows, Batch, log
from nearfield.io._importing import Importer, deferring_interrupts, opened
from nearfield.io._qdrant import read_qdrant
from nearfield.io._remote import Address, Remote, Row, Spec

_ROWS_PER_WRITE = 16384
_BYTES_PER_WRITE = 64 << 20


def import_remote(
    importer: Importer,
    collection: nf.Collection | str | os.PathLike[str],
    url: str,
    settings: Mapping[str, Any],
    report: Progress,
) -> None:
    """`settings` has the caller's `metric`, `storage`, `index`, `text` and `device`."""
    address = Address.parse(url)
    with ExitStack() as stack:
        target = collection
        if not isinstance(target, nf.Collection):
            only_device = dict.fromkeys(settings) | {"device": settings["device"]}
            target = stack.enter_context(opened(Path(target), only_device, None, report))
        spool = stack.enter_context(TemporaryFile())
        with ExitStack() as connection:
            with address.reading():
                remote = connection.enter_context(_read(address, settings["metric"]))
            fields = _fields_for(target, remote.fields, settings)
            count = _download(address, remote, fields, importer.bad_rows, spool, report)
        if count != remote.count:
            log.warning(
                "the server counted %d records, but gave %d: it was written to meanwhile, or has "
                "several rows with one key",
                remote.count,
                count,
            )
        importer.result.skipped = importer.bad_rows.count
        if count and importer.result.skipped == count:
            raise nf.InvalidArgument(f"{url}: no record is good, of {count:,}")
        _prepare(target, fields, remote.properties)
        for rows in _spooled(spool):
            with deferring_interrupts():
                before = len(target)
                _upsert(target, rows)
                replaced = len(rows) - (len(target) - before)
                importer.count(len(rows), replaced, f"up to the id {rows[-1].id}")
            report("import", importer.result.imported, count - importer.result.skipped)
        importer.result.info = target.info()
        if target is not collection:
            importer.settle(target, report)


def _read(address: Address, metric: str | None) -> AbstractContextManager[Remote]:
    if address.kind == "qdrant":
        return read_qdrant(address, metric)
    require("pymilvus", "importing from Milvus")
    from nearfield.io._milvus import read_milvus  # noqa: PLC0415

    return read_milvus(address, metric)


def _fields_for(
    target: nf.Collection, theirs: Mapping[str, Spec], settings: Mapping[str, Any]
) -> dict[str, Spec]:
    """The fields to write to. Refuses one that the collection has with other settings."""
    fields, existing = dict(theirs), target.info().fields
    if settings["text"]:
        if "text" in fields:
            raise nf.InvalidArgument('--text makes the field "text", which the source has already')
        fields["text"] = nf.Text(settings["text"])
    for name, spec in fields.items():
        old = existing.get(name)
        if isinstance(old, nf.Dense) and not old.dim:
            old = None
        wanted = spec
        if isinstance(spec, nf.Dense):
            usual = old if isinstance(old, nf.Dense) else spec
            storage, index = settings["storage"] or usual.storage, settings["index"] or usual.index
            wanted = nf.Dense(spec.dim, spec.metric, storage, index)
        if old is not None:
            trial = nf.Collection(fields={name: old}, device="cpu")
            trial.add_field(name, wanted)
        fields[name] = wanted
    return fields


def _download(
    address: Address,
    remote: Remote,
    fields: Mapping[str, Spec],
    bad_rows: BadRows,
    spool: IO[bytes],
    report: Progress,
) -> int:
    """Saves the good rows, and returns how many there were, good or bad."""
    without_graphs = {
        name: nf.Dense(spec.dim, spec.metric, spec.storage) if isinstance(spec, nf.Dense) else spec
        for name, spec in fields.items()
        if not isinstance(spec, nf.Text)
    }
    trial, count = nf.Collection(fields=without_graphs, device="cpu"), 0
    while True:
        with address.reading():
            page = next(remote.pages, None)
        if page is None:
            return count
        batch = Batch({}, range(count, count + len(page)), file=address.url, unit="record")
        while good := batch.good():
            try:
                _upsert(trial, [page[at] for at in good])
                break
            except nf.InvalidArgument as error:
                if error.row is None:
                    raise
                at = good[error.row]
                batch.problems[at] = f"(id {page[at].id[:100]!r}) {cause_of(error)}"
                bad_rows.check(batch)
        trial.clear()
        bad_rows.without(batch)
        pickle.dump([page[at] for at in good], spool)
        count += len(page)
        report("read", count, max(count, remote.count))


def _prepare(target: nf.Collection, fields: Mapping[str, Spec], properties: dict[str, Any]) -> None:
    is_unused = not len(target) and not target.properties()
    for name in sorted(fields):
        target.add_field(name, fields[name])
    for name, value in properties.items() if is_unused else ():
        target.set_property(name, value)


def _spooled(spool: IO[bytes]) -> Iterator[list[Row]]:
    """Joins the pages into larger writes."""
    end = spool.tell()
    spool.seek(0)
    while (start := spool.tell()) < end:
        rows: list[Row] = []
        while spool.tell() < min(end, start + _BYTES_PER_WRITE) and len(rows) < _ROWS_PER_WRITE:
            rows += pickle.load(spool)
        if rows:
            yield rows


def _upsert(collection: nf.Collection, rows: list[Row]) -> None:
    names = {name for row in rows for name in row.vectors}
    vectors = {name: [row.vectors.get(name) for row in rows] for name in sorted(names)}
    collection.upsert([row.id for row in rows], vectors or None, [row.metadata for row in rows])

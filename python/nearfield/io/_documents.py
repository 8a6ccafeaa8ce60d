"""Keeps a collection's passages in step with text files, a few whole files in each write.

A passage has the id SOURCE#NUMBER, and its `source`, `line` and `digest` in its metadata. Only a
record that has such an id and a digest is ever replaced or deleted.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import nearfield as nf
from nearfield._progress import Progress
from nearfield.io._batch import log
from nearfield.io._document_files import MARKDOWN, DocumentFiles, read_text
from nearfield.io._importing import Importer
from nearfield.io._passages import split

_OWN_KEYS = ("source", "line", "digest")
_PASSAGES_PER_WRITE = 512
_LONGEST_SOURCE = 1000
"""In bytes. It leaves room in an id for the passage's number."""


@dataclass
class _Stored:
    """The passages that a collection has of one file."""

    ids: list[str] = field(default_factory=list)
    digests: set[str] = field(default_factory=set)


@dataclass
class _Change:
    """A file's new passages, by their ids."""

    source: str
    passages: dict[str, dict[str, Any]]


def import_documents(
    importer: Importer,
    collection: nf.Collection,
    files: DocumentFiles,
    encoding: str | None,
    progress: Progress,
) -> None:
    files.check()
    info, result = collection.info(), importer.result
    key = text_key_of(collection) or ""
    if key in _OWN_KEYS or "\\" in key:
        raise nf.InvalidArgument(f"passages cannot have their text in {key!r}: use --text body")
    fits = partial(collection._embedder.reads_whole, info)
    stored = _stored_passages(collection)
    home = info.path.resolve().parent if info.path else None

    def changes() -> Iterator[_Change]:
        for done, path in enumerate(files.found):
            progress("import", done, len(files.found))
            source = _source_of(path, home)
            try:
                if len(source.encode()) > _LONGEST_SOURCE:
                    raise ValueError("its path is too long for an id")
                text = read_text(path, encoding)
            except (OSError, ValueError) as error:
                log.warning("%s is skipped: %s", source, getattr(error, "strerror", None) or error)
                result.skipped += 1
                continue
            # With another key or model, the same text gives other records.
            digest = hashlib.sha256(f"{key}\0{info.model}\0{text}".encode()).hexdigest()[:32]
            if stored[source].digests == {digest}:
                result.unchanged_files += 1
            elif text.strip() or stored[source].ids:
                yield _split(source, text, digest, key, fits)

    for group in _in_groups(changes()):
        _replace(importer, collection, group, stored)

    gone = [source for source in stored if files.lacks(_path_of(source, home))]
    collection.delete([name for source in gone for name in stored[source].ids])
    result.removed_files = len(gone)
    result.info = collection.info()
    are_all_skipped = 0 < result.skipped == len(files.found)
    if are_all_skipped or not (len(collection) or result.changed_files or gone):
        raise nf.InvalidArgument(f"{files.name} has no .txt or .md file with text that can be read")


def text_key_of(collection: nf.Collection | str | os.PathLike[str]) -> str | None:
    """The key of the field "text", if the collection exists and has that."""
    if not isinstance(collection, nf.Collection):
        if not Path(collection).is_file() or not Path(collection).stat().st_size:
            return None
        with nf.Collection(collection, device="cpu", read_only=True, sketch=False) as found:
            return text_key_of(found)
    text = collection.info().fields.get("text")
    return text.key if isinstance(text, nf.Text) else None


def _stored_passages(collection: nf.Collection) -> dict[str, _Stored]:
    stored: dict[str, _Stored] = defaultdict(_Stored)
    for record in collection.records({"digest": {"$exists": True}}, with_vectors=False):
        source, _, number = record.id.rpartition("#")
        digest = record.metadata["digest"]
        if number.isdigit() and record.metadata.get("source") == source and isinstance(digest, str):
            stored[source].ids.append(record.id)
            stored[source].digests.add(digest)
    return stored


def _source_of(path: Path, home: Path | None) -> str:
    """A file's name, whatever the current folder is and however the caller spelt it.

    It is relative if the file is under the collection's own folder, so the two can move together.
    """
    name = path.relative_to(home) if home and path.is_relative_to(home) else path
    return os.fsencode(name.as_posix()).decode(errors="backslashreplace")


def _path_of(source: str, home: Path | None) -> Path:
    return home / source if home else Path(source)


def _split(source: str, text: str, digest: str, key: str, fits: Callable[[str], bool]) -> _Change:
    passages = split(text, is_markdown=source.lower().endswith(MARKDOWN), fits=fits)
    return _Change(
        source,
        {
            f"{source}#{number}": {
                key: one.text,
                "source": source,
                "line": one.line,
                "digest": digest,
            }
            for number, one in enumerate(passages)
        },
    )


def _in_groups(changes: Iterable[_Change]) -> Iterator[list[_Change]]:
    group, passages = [], 0
    for change in changes:
        group.append(change)
        passages += len(change.passages)
        if passages >= _PASSAGES_PER_WRITE:
            yield group
            group, passages = [], 0
    if group:
        yield group


def _replace(
    importer: Importer, collection: nf.Collection, group: list[_Change], stored: dict[str, _Stored]
) -> None:
    """Swaps the files' old passages for their new ones in one commit, however many each are."""
    passages = {name: one for change in group for name, one in change.passages.items()}
    old = {name for change in group for name in stored[change.source].ids}
    for other in filter(None, collection.get(passages.keys() - old, with_vectors=False)):
        raise nf.InvalidArgument(
            f"a passage needs the id {other.id!r}, but another record has it: delete that one"
        )
    stale = {"$id": {"$in": list(old - passages.keys())}}
    collection.upsert(list(passages), None, list(passages.values()), replace_where=stale)
    importer.result.changed_files += len(group)
    importer.count(len(passages), len(old & passages.keys()), f"up to {group[-1].source}")

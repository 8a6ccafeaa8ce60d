"""Reads files of embeddings, imports them into a collection, and exports one.

The logger `nearfield.io` says how the columns were read, and what was left out.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

import nearfield as nf
from nearfield._files import by_extension
from nearfield._progress import Progress, progress_callback
from nearfield._signatures import explains_bad_calls
from nearfield.io._arrow import record_batches
from nearfield.io._batch import BadRowError, BadRows, Batch, log
from nearfield.io._dataset import Dataset, Sources, inputs_of, names_of
from nearfield.io._document_files import DocumentFiles
from nearfield.io._documents import import_documents, text_key_of
from nearfield.io._exporting import WRITERS, write_records
from nearfield.io._importing import Importer, ImportResult, opened
from nearfield.io._moving import import_remote
from nearfield.io._remote import is_url
from nearfield.io._table import Options

__all__ = ["ImportResult", "export", "import_into", "read"]

_Path = str | os.PathLike[str]


@explains_bad_calls
def read(
    source: Sources,
    *,
    format: str | None = None,  # noqa: A002
    id_column: str | None = None,
    vector_column: str | None = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    metadata: _Path | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> Any:
    """Return a `pyarrow.RecordBatchReader` with `id`, if there are ids, `vector` and each key."""
    options = Options(format, id_column, vector_column, columns, types, metadata, encoding)

    def schema_and_batches() -> Iterator[Any]:
        with inputs_of(source, options) as files:
            bad_rows = BadRows(skip=skip_bad)
            dataset = Dataset(files, options, bad_rows.check)
            dataset.report()
            yield from record_batches(dataset, bad_rows)

    batches = schema_and_batches()
    return pa.RecordBatchReader.from_batches(next(batches), batches)


@explains_bad_calls
def import_into(
    collection: nf.Collection | _Path,
    sources: Sources,
    *,
    format: str | None = None,  # noqa: A002
    id_column: str | None = None,
    vector_column: str | None = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    metadata: _Path | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    text: str | None = None,
    model: str | None = None,
    metric: str | None = None,
    storage: str | nf.Quantized | None = None,
    index: str | nf.Hnsw | None = None,
    device: str = "auto",
    progress: Progress | bool | None = None,
) -> ImportResult:
    """Add or replace records. Given a path, it makes the collection if there is none.

    With a text field, .txt and .md files become passages, and only those that have changed since
    the last import are written. A source may also be a URL, such as qdrant://HOST:6333/NAME or
    milvus://HOST:19530/NAME. The message of any error ends by saying what was written.
    """
    settings = {"metric": metric, "storage": storage, "index": index, "text": text, "model": model}
    if isinstance(collection, nf.Collection) and any(settings.values()):
        raise nf.InvalidArgument(
            "metric, storage, index, text and model go with a path, not an open collection"
        )
    names = names_of(sources)
    table_options = format, id_column, vector_column, columns, types, metadata
    is_table = any(option is not None for option in table_options)
    is_remote = any(map(is_url, names))
    if is_remote and (len(names) > 1 or is_table or encoding or model):
        raise nf.InvalidArgument(
            "a server's URL goes alone, without other inputs, a model or the options for files"
        )
    documents = None if is_table or is_remote else DocumentFiles.among(names)
    is_text_stated = text is not None or model is not None
    is_open = isinstance(collection, nf.Collection)
    if text is None and not is_remote and (documents or model or is_open):
        text = text_key_of(collection) or (model and "text")
    settings |= {"text": text, "device": device}
    options = Options(*table_options, encoding, text, for_import=True)
    importer = Importer(BadRows(skip=skip_bad), has_models_vectors=model is not None)
    report, rows = _progress(progress), 0

    def visit(batch: Batch) -> None:
        nonlocal rows
        importer.see(batch)
        rows += len(batch)
        report("read", rows, 0)

    def with_outcome(error: Exception) -> str:
        return f"{str(error).removesuffix('.')}. {importer.so_far()}"

    try:
        if is_remote:
            import_remote(importer, collection, names[0], settings, report)
            return importer.result
        with ExitStack() as stack:
            dataset = None
            if not (documents and text):
                dataset = Dataset(stack.enter_context(inputs_of(names, options)), options, visit)
                if text and (is_text_stated or not dataset.dim):
                    dataset.check_text(text)
            target = collection
            if not isinstance(target, nf.Collection):
                target = stack.enter_context(opened(Path(target), settings, dataset, report))
            if dataset:
                importer.run(target, dataset, report)
            elif documents:
                import_documents(importer, target, documents, encoding, report)
            if target is not collection:
                importer.settle(target, report)
    except BadRowError as error:
        raise nf.InvalidArgument(
            f"{with_outcome(error)} --skip-bad leaves bad rows out."
        ) from error
    except nf.Error as error:
        raise type(error)(with_outcome(error)) from error
    except OSError as error:
        raise nf.StorageError(with_outcome(error)) from error
    except (KeyboardInterrupt, MemoryError):
        log.warning("interrupted. %s", importer.so_far())
        raise
    return importer.result


@explains_bad_calls
def export(
    collection: nf.Collection | _Path,
    path: _Path,
    *,
    where: Mapping[str, object] | None = None,
    progress: Progress | bool | None = None,
) -> int:
    """Write the records in the format that the path's extension names, and return how many.

    If it fails, what was at the path is as before.
    """
    path, report = Path(path), _progress(progress)
    write = by_extension(path, WRITERS)
    if not isinstance(collection, nf.Collection):
        with nf.Collection(collection, device="cpu", read_only=True) as found:
            return export(found, path, where=where, progress=report)
    return write_records(write, path, collection, where, report)


def _progress(progress: object) -> Progress:
    return progress_callback(progress) if progress else lambda *_: None

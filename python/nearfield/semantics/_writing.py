"""Writes analyses to a file, each while the next is being made."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from nearfield._files import by_extension, replacing
from nearfield._optional import require
from nearfield.semantics._analysis import Analysis
from nearfield.semantics._table import schema

T = TypeVar("T")

Batches = Iterable[Analysis]

_GROUP_ROWS = 1 << 16
_ENCODED_AT_ONCE = 1 << 14  # Values per write batch. The default of 1,024 is slower.
_REPETITIVE_COLUMNS = [
    *("lemma", "voice", "roleset", "frame", "classes.list.element"),
    *("arguments.list.element.role", "arguments.list.element.theta"),
    *("movements.list.element.kind", "movements.list.element.gap_relation"),
    "constructions.list.element.name",
]


def write_analyses(path: Path, batches: Batches) -> None:
    """Writes the format that the extension names. On failure, a file at `path` is unchanged."""
    write = writer_for(path)
    with replacing(path) as output:
        write(output, batches)


def writer_for(path: Path) -> Callable[[IO[bytes], Batches], None]:
    writers: dict[str, Callable[[IO[bytes], Batches], None]] = {
        ".jsonl": partial(_write_text, "jsonl"),
        ".conllu": partial(_write_text, "conllu"),
        ".parquet": _write_parquet,
    }
    return by_extension(path, writers)


def _write_behind(write: Callable[[T], object], parts: Iterable[T]) -> None:
    """At most two parts are held: one is written while the other is made."""
    with ThreadPoolExecutor(1) as thread:
        written = None
        for part in parts:
            if written:
                written.result()
            written = thread.submit(write, part)
        if written:
            written.result()


def _write_text(form: str, output: IO[bytes], batches: Batches) -> None:
    _write_behind(output.write, (batch._format(form) for batch in batches))


def _write_parquet(output: IO[bytes], batches: Batches) -> None:
    parquet = require("pyarrow.parquet", "writing Parquet")
    with parquet.ParquetWriter(
        output,
        schema(),
        use_dictionary=_REPETITIVE_COLUMNS,
        write_statistics=["sentence"],
        write_batch_size=_ENCODED_AT_ONCE,
    ) as writer:
        _write_behind(writer.write_table, _row_groups(batches))


def _row_groups(batches: Batches) -> Iterator[Any]:
    """Joins batches into large row groups, since the writer keeps metadata on each in memory."""
    pyarrow = require("pyarrow", "writing Parquet")
    tables = []
    for batch in batches:
        tables.append(batch.to_arrow())
        if sum(map(len, tables)) >= _GROUP_ROWS:
            yield pyarrow.concat_tables(tables)
            tables = []
    if tables:
        yield pyarrow.concat_tables(tables)

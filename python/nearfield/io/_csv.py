"""CSV, TSV and the text that PostgreSQL's COPY writes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearfield.io._cells import Quoted, unpadded
from nearfield.io._dialect import Dialect, find_dialect, is_header
from nearfield.io._inputs import Input, in_groups, look_ahead
from nearfield.io._records import QUOTE_MARK, Record, cells_of, split_records
from nearfield.io._table import (
    SAMPLE_ROWS,
    Chunk,
    Faults,
    Options,
    Table,
    UnreadableError,
    each,
    read_ahead,
)

EXPORT_HEADER = ["id", "vector", "metadata"]

_DIALECT_LINES = 2000
_TOTAL = re.compile(r"(Grand |GRAND )?(Totals?|TOTALS?|total|Sum|SUM):?(?<!^total)")
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_UNSAFE_ID = re.compile(r"^[-=+@'\s]|[\0-\x1f]")


def escape_id(name: str) -> str:
    """So that a spreadsheet shows an id as text, whatever it begins with."""
    if not _UNSAFE_ID.search(name):
        return name
    return "'" + re.sub(r"[\0-\x1f\\]", lambda found: f"\\x{ord(found[0]):02x}", name)


def _unescape_id(cell: str | None) -> str | None:
    name = re.sub(r"\\x([0-5][\da-f])", lambda found: chr(int(found[1], 16)), (cell or "")[1:])
    return name if escape_id(name) == cell else cell


def read_csv(file: Input, options: Options) -> Table:
    head, lines = look_ahead(file.lines(options.encoding), _DIALECT_LINES)
    if len(head) == 1 and not options.for_metadata and is_header(head[0][1]):
        return Table()
    dialect = find_dialect(head, file.format, options)
    names = dialect.names
    body = (
        record
        for record in split_records(lines, dialect.delimiter, has_quotes=not dialect.is_postgres)
        if record.line >= dialect.first_line and not _is_header_again(record, dialect)
    )
    first, records = look_ahead(
        body if options.id_column else _without_total(body, dialect), SAMPLE_ROWS
    )
    faults: Faults = {}
    rows = [row for row in each(lambda record: _row(record, dialect), first, faults) if row]
    if first and not rows:
        raise UnreadableError(f"line {first[0].line:,} {faults[0]}")

    def chunks(vector: list[str], _others: list[str]) -> Iterator[Chunk]:
        for group in read_ahead(in_groups(records)):
            chunk = Chunk({}, [record.line for record in group])
            chunk.columns = _parse(group, dialect, vector) or _parse_each(
                group, dialect, vector, chunk.faults
            )
            if names == EXPORT_HEADER:
                chunk.columns["id"] = list(map(_unescape_id, chunk.columns["id"]))
            yield chunk

    return Table(
        [(name, [_text_of(row[at], dialect) for row in rows]) for at, name in enumerate(names)],
        chunks,
        is_text=True,
        unit="line",
        has_names=bool(dialect.header_text),
        decimal_mark=dialect.decimal_mark,
        notes=["no header"] * (not dialect.header_text)
        + [f"a title on line {line:,}" for line in dialect.title_lines],
    )


def _is_header_again(record: Record, dialect: Dialect) -> bool:
    """As in files that were joined."""
    if record.text == dialect.header_text:
        return True
    last = dialect.names[-1]
    if not dialect.header_text or not record.text.endswith((f"{last}\n", f'{last}"\n')):
        return False
    return [_text_of(one, dialect) for one in cells_of(record, dialect.delimiter)] == dialect.names


def _without_total(records: Iterator[Record], dialect: Dialect) -> Iterator[Record]:
    """Marks the last row as bad if it is a spreadsheet's row of totals."""
    last = next(records, None)
    for record in records:
        yield last  # type: ignore[misc]
        last = record
    if last and _TOTAL.fullmatch(next(filter(None, cells_of(last, dialect.delimiter)), "")):
        last = last._replace(fault="is a row of totals; if it is a record, put its label in quotes")
    yield from [last] if last else []


def _parse(group: list[Record], dialect: Dialect, vector: list[str]) -> dict[str, Any] | None:
    """All the records at once. None if any is bad, or has a quoted or padded element."""
    if any(record.fault for record in group):
        return None
    types = dict.fromkeys(dialect.names, pa.string()) | dict.fromkeys(
        vector * (len(vector) > 1), pa.float32()
    )
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer("".join(record.text for record in group).encode()),
            pyarrow.csv.ReadOptions(column_names=dialect.names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                newlines_in_values=any(one.text.index("\n") < len(one.text) - 1 for one in group),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[], decimal_point=dialect.decimal_mark
            ),
        )
        columns = dict(zip(dialect.names, table.columns, strict=True))
        for name in columns.keys() - vector:
            columns[name] = [_text_of(cell, dialect) for cell in columns[name].to_numpy()]
        if len(vector) == 1:
            columns[vector[0]] = pc.ascii_ltrim(columns[vector[0]], QUOTE_MARK)
        return columns
    return None


def _parse_each(
    group: list[Record], dialect: Dialect, vector: list[str], faults: Faults
) -> dict[str, Any]:
    """A record at a time, which finds the bad ones."""
    has_commas = dialect.decimal_mark == "," and len(vector) > 1
    places = [dialect.names.index(name) for name in vector] if has_commas else []

    def parse(record: Record) -> list[str | None]:
        row = [_text_of(cell, dialect) for cell in _row(record, dialect)]
        for at in places:
            if "." in (cell := row[at] or ""):
                raise ValueError(f"has {cell!r} in its vector, but the file has decimal commas")
            row[at] = cell.replace(",", ".")
        return row

    rows = [row or [None] * len(dialect.names) for row in each(parse, group, faults)]
    return dict(zip(dialect.names, map(list, zip(*rows, strict=True)), strict=True))


def _row(record: Record, dialect: Dialect) -> list[str]:
    if record.fault:
        raise ValueError(record.fault)
    cells, width = cells_of(record, dialect.delimiter), len(dialect.names)
    if len(cells) >= width and not any(_text_of(cell, dialect) for cell in cells[width:]):
        return cells[:width]
    others = (
        f"the header on line {dialect.first_line - 1:,} has"
        if dialect.header_text
        else "others have"
    )
    hint = f"; a cell with {dialect.delimiter!r} in it needs quotes" if len(cells) > width else ""
    raise ValueError(
        f"has {len(cells):,} cell{'s' * (len(cells) != 1)}, but {others} {width:,}{hint}"
    )


def _text_of(cell: str, dialect: Dialect) -> str | None:
    """A cell in quotes is as written, and any other loses its padding."""
    if dialect.is_postgres and cell != r"\N":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell) or None
    if cell[:1] != QUOTE_MARK or dialect.is_padded:
        text = unpadded(cell.removeprefix(QUOTE_MARK))
        return text if text and text != r"\N" else None
    text = cell[1:]
    return (Quoted(text) if dialect.quotes_only_text else text) or None

"""CSV, TSV and the text that PostgreSQL's COPY writes."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from nearfield._core import _parse_vectors
from nearfield.io._batch import Batch, Problems, each
from nearfield.io._cells import Quoted, changes_as_number, unpadded
from nearfield.io._csv_dialect import Dialect, find_dialect, is_header
from nearfield.io._csv_rows import Row, split_rows, unquoted
from nearfield.io._inputs import Input, first_group, in_groups
from nearfield.io._table import SAMPLE_ROWS, Options, Table, UnreadableError
from nearfield.io._threads import map_ahead
from nearfield.io._vectors import Numbers

EXPORT_HEADER = ["id", "vector", "metadata"]

_DIALECT_LINES = 2000
_SAMPLE_CELLS = 20_000
_TOTAL = re.compile(r"(Grand |GRAND )?(Totals?|TOTALS?|total|Sum|SUM):?(?<!^total)")
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_PLAIN = re.compile(r'[^"\\\s]([^\\]*[^\\\s])?')
"""A cell that is its own text: it has no quotes, escapes or padding."""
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
    head = first_group(file.lines(options.encoding), _DIALECT_LINES)
    if len(head) == 1 and not options.for_metadata and is_header(head[0][1]):
        return Table()
    dialect = find_dialect(head, file.format, options)
    names = dialect.names
    body = partial(_body, file, options, dialect)

    count = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // len(names), 20))
    first = first_group((row for row in body() if row.text), count)
    problems: Problems = {}
    sample = list(filter(None, each(partial(_cells_of, dialect), first, problems)))
    if first and not sample:
        raise UnreadableError(f"line {first[0].line:,} {problems[0]}")

    def batches(vector: list[str], _others: list[str]) -> Iterator[Batch]:
        elements = [names.index(name) for name in vector] if len(vector) > 1 else []
        is_run = elements and elements == list(range(elements[0], elements[-1] + 1))
        rows = body((elements[0], len(names) - elements[-1] - 1) if is_run else None)
        return map_ahead(partial(_batch, dialect, vector, elements), in_groups(rows), 1)

    return Table(
        [(name, [_text_of(row[at], dialect) for row in sample]) for at, name in enumerate(names)],
        batches,
        is_text=True,
        unit="line",
        has_names=bool(dialect.header),
        decimal_mark=dialect.decimal_mark,
        notes=["no header"] * (not dialect.header)
        + [f"a title on line {line:,}" for line in dialect.title_lines],
    )


def _body(
    file: Input, options: Options, dialect: Dialect, around: tuple[int, int] | None = None
) -> Iterator[Row]:
    """The rows below the header, without the copies of it that joined files have."""

    def bare(text: str) -> str:
        return text.replace('"', "").replace(" ", "")

    header, last = bare(dialect.header), None
    lines = file.lines(options.encoding)
    for row in split_rows(
        lines, dialect.delimiter, has_quotes=not dialect.is_postgres, around=around
    ):
        is_header_again = header.startswith(bare(row.text[:16])) and bare(row.text) == header != ""
        is_wanted = options.keeps_every_row or (row.text and not is_header_again)
        if is_wanted and row.line >= dialect.first_line:
            if last:
                yield last
            last = row
    label = last.text.lstrip(dialect.delimiter).partition(dialect.delimiter)[0] if last else ""
    if last and not options.id_column and _TOTAL.fullmatch(label):
        problem = "is a row of totals; if it is a record, put its label in quotes"
        last = Row(last.line, last.text, [], problem)
    if last:
        yield last


def _batch(dialect: Dialect, vector: list[str], elements: list[int], rows: list[Row]) -> Batch:
    """`elements` are the positions of the vector's columns, if it has one for each element."""
    others = sorted(set(range(len(dialect.names))).difference(elements))

    def split(row: Row) -> list[str]:
        """The cells of the other columns, and then the vector."""
        if row.numbers:
            numbers, first = row.numbers.split(dialect.delimiter), elements[0]
            if len(numbers) == len(elements):
                return [*row.cells, _numbers(numbers, dialect)]
            row = row._replace(cells=[*row.cells[:first], *numbers, *row.cells[first:]])
        cells = _cells_of(dialect, row)
        if not elements:
            return cells
        numbers = [_text_of(cells[at], dialect) or "" for at in elements]
        return [*(cells[at] for at in others), _numbers(numbers, dialect)]

    batch = Batch({}, [row.line for row in rows], vectors=_matrix(rows, dialect, len(elements)))
    table = [row.cells for row in rows]
    if batch.vectors is None:
        table = [cells or [""] * (len(others) + 1) for cells in each(split, rows, batch.problems)]
        batch.vectors = [cells[-1] for cells in table] if elements else None
    for index, at in enumerate(others):
        read = _text_of if dialect.names[at] in vector else _metadata_text_of
        texts = (cells[index] for cells in table)
        batch.columns[dialect.names[at]] = [
            text if _PLAIN.fullmatch(text) else read(text, dialect) for text in texts
        ]
    if dialect.names == EXPORT_HEADER and "id" in batch.columns:
        batch.columns["id"] = list(map(_unescape_id, batch.columns["id"]))
    return batch


def _matrix(rows: list[Row], dialect: Dialect, dim: int) -> Any:
    """The vectors of a wide table, if every row has just the right numbers. Otherwise None."""
    texts = [row.numbers for row in rows]
    if (dialect.delimiter, dialect.decimal_mark) != (",", "."):
        if any({".": ",", ",": "."}[dialect.decimal_mark] in text for text in texts):
            return None
        texts = [text.replace(",", ".").replace(dialect.delimiter, ",") for text in texts]
    matrix = _parse_vectors(texts)
    return matrix if matrix is not None and matrix.shape[1] == dim and "," in texts[0] else None


def _cells_of(dialect: Dialect, row: Row) -> list[str]:
    """One for each column."""
    if row.problem:
        raise ValueError(row.problem)
    cells, width = row.cells or [""] * len(dialect.names), len(dialect.names)
    if len(cells) == width:
        return cells
    if len(cells) > width and not any(_text_of(cell, dialect) for cell in cells[width:]):
        return cells[:width]
    others = (
        f"the header on line {dialect.first_line - 1:,} has" if dialect.header else "others have"
    )
    hint = f"; a cell with {dialect.delimiter!r} in it needs quotes" if len(cells) > width else ""
    raise ValueError(
        f"has {len(cells):,} cell{'s' * (len(cells) != 1)}, but {others} {width:,}{hint}"
    )


def _numbers(cells: list[str], dialect: Dialect) -> Numbers:
    if dialect.decimal_mark == ",":
        if odd := [cell for cell in cells if "." in cell]:
            raise ValueError(f"has {odd[0]!r} in its vector, but the file has decimal commas")
        cells = [cell.replace(",", ".") for cell in cells]
    return Numbers(",".join(cells))


def _text_of(cell: str, dialect: Dialect) -> str | None:
    """A cell in quotes is as written, and any other loses its padding. None if it is missing."""
    if dialect.is_postgres and cell != r"\N":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell) or None
    if cell[:1] != '"' or dialect.is_padded:
        text = unpadded(unquoted(cell))
        return text if text and text != r"\N" else None
    text = unquoted(cell)
    return (Quoted(text) if dialect.quotes_only_text else text) or None


def _metadata_text_of(cell: str, dialect: Dialect) -> str | None:
    """Where numbers are quoted too, "1.10" may be text, and must not become 1.1."""
    text = _text_of(cell, dialect)
    if not text or cell[0] != '"' or (dialect.delimiter in text and dialect.quotes_only_if_needed):
        return text
    return Quoted(text) if changes_as_number(text, dialect.decimal_mark) else text

"""CSV and TSV."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nearfield._files import cells, columns
from nearfield._files.batches import SAMPLE_ROWS, Batch, Options, Source, UnreadableError
from nearfield._files.csv_dialect import Dialect, find_dialect
from nearfield._files.csv_records import Record, split_records
from nearfield._files.streams import Input, in_groups, look_ahead

_TYPED_ROWS = 2000
# 007 and +49 are not written as numbers are, so they are codes.
_INTEGER = re.compile(r"-?(0|[1-9]\d*)", re.ASCII)
_FLOAT = re.compile(r"-?(0|[1-9]\d*|(?=\.\d))(\.\d*)?(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_MISSING = re.compile("(?i:na|#?n/a|nan|null)|None")
_BOOLEANS = {"true": True, "false": False}
_SWAP_MARKS = str.maketrans(",.", ".,")

_Parser = Callable[[str], object]
"""Returns the text itself if that is not of its type."""


def read_csv(file: Input, options: Options) -> Source:
    head, lines = look_ahead(file.lines(options.encoding), _TYPED_ROWS)
    dialect = find_dialect(head, options)
    names = _names(dialect)
    header_cells = dialect.header and dialect.header.cells
    body = (
        _with_width(record, len(names), dialect)
        for record in split_records(lines, dialect.delimiter)
        if record.line >= dialect.first_line and record.cells != header_cells
    )
    first, records = look_ahead(body, _TYPED_ROWS)
    rows = [record.cells for record in first if not record.fault]
    if not rows:
        raise UnreadableError(f"line {first[0].line:,} {first[0].fault}")

    parse_number = _parse_comma_number if dialect.decimal_mark == "," else _parse_number
    sample = [
        columns.Column(
            name, [parse_number(row[at]) if row[at] else None for row in rows[:SAMPLE_ROWS]]
        )
        for at, name in enumerate(names)
    ]
    layout = columns.choose(sample, options, has_names=dialect.header is not None)
    places = {name: at for at, name in enumerate(names)}
    vector_places = [places[column.name] for column in layout.vector]
    parsers = {
        column.name: _choose_parser([row[places[column.name]] for row in rows], parse_number)
        for column in layout.metadata
    }

    def vector_in(row: list[str]) -> object:
        if not layout.is_spread:
            return row[vector_places[0]]
        elements = [row[at] for at in vector_places]
        return _with_points(elements) if dialect.decimal_mark == "," else elements

    def batches() -> Iterator[Batch]:
        stacker = cells.Stacker()
        for group in in_groups(records):
            faults = {index: record.fault for index, record in enumerate(group) if record.fault}
            rows = [record.cells for record in group]
            vectors = stacker.stack(cells.each(vector_in, rows, faults, None), faults)
            ids = None
            if layout.id:
                ids = cells.to_ids([row[places[layout.id.name]] for row in rows], faults)
            others = {
                name: [parse(cell) if (cell := row[places[name]]) else None for row in rows]
                for name, parse in parsers.items()
            }
            metadata = cells.zip_metadata(others, faults)
            yield Batch(vectors, [row.line for row in group], file.done(), ids, metadata, faults)

    notes = [layout.describe()] if dialect.header else ["no header", layout.describe()]
    notes += [
        f"{name} is text, as line {odd.line:,} has {odd.cells[places[name]]!r}"
        for name, parse in parsers.items()
        if parse is str and (odd := _odd_one_among_numbers(first, places[name], parse_number))
    ]
    return Source(batches(), "line", "; ".join(notes), guessed_id=layout.guessed_id)


def _names(dialect: Dialect) -> list[str]:
    if dialect.header is None:
        return [str(number + 1) for number in range(dialect.width)]
    names = list(dialect.header.cells)
    names[0] = names[0].removeprefix("# ")  # As np.savetxt writes a header.
    while len(names) > dialect.width and not names[-1]:
        names.pop()
    return [name or f"Unnamed: {at}" for at, name in enumerate(names)]


def _with_width(record: Record, width: int, dialect: Dialect) -> Record:
    count = len(record.cells)
    if not record.fault and count >= width and not any(record.cells[width:]):
        return record
    others = f"the header on line {dialect.header.line:,} has" if dialect.header else "others have"
    hint = f"; a cell with {dialect.delimiter!r} in it needs quotes" if count > width else ""
    fault = record.fault or f"has {count:,} cell{'s' * (count != 1)}, but {others} {width:,}{hint}"
    return record._replace(cells=[""] * width, fault=fault)


def _with_points(elements: list[str]) -> list[str]:
    joined = "\n".join(elements)
    if "." in joined:
        cell = next(element for element in elements if "." in element)
        raise ValueError(f"has {cell!r} in its vector, but the file has decimal commas")
    return joined.replace(",", ".").split("\n")


def _parse_number(text: str) -> object:
    if _INTEGER.fullmatch(text):
        return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else text
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None if _MISSING.fullmatch(text) else text


def _parse_comma_number(text: str) -> object:
    value = _parse_number(text.translate(_SWAP_MARKS))
    return text if isinstance(value, str) else value


def _parse_boolean(text: str) -> object:
    return None if _MISSING.fullmatch(text) else _BOOLEANS.get(text.casefold(), text)


def _parse_structure(text: str) -> Any:
    try:
        return cells.parse_json(text) if text.startswith(("[", "{")) else text
    except ValueError:
        return text


def _choose_parser(sample: Sequence[str], parse_number: _Parser) -> _Parser:
    """A column is text unless all of its first cells are of one other type."""
    for parse in (parse_number, _parse_boolean, _parse_structure):
        values = [parse(text) for text in sample if text]
        has_text = any(isinstance(value, str) for value in values)
        if not has_text and any(value is not None for value in values):
            return parse
    return str


def _odd_one_among_numbers(records: Sequence[Record], at: int, parse: _Parser) -> Record | None:
    """It is worth a word, since a filter for numbers finds nothing in a column of text."""
    filled = [record for record in records if record.cells[at]]
    odd = [record for record in filled if isinstance(parse(record.cells[at]), str)]
    return odd[0] if 0 < 2 * len(odd) <= len(filled) else None

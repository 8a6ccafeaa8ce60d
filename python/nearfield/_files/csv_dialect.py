"""Tells from its first lines how a CSV file was written: delimiter, header and decimal mark."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from nearfield._files import cells
from nearfield._files.batches import Options, UnreadableError
from nearfield._files.columns import ID_NAMES, VECTOR_NAMES
from nearfield._files.csv_records import Record, split_records
from nearfield._files.streams import Line

_DELIMITERS = "\t;,|"  # Among equals, the first: commas are also decimal marks.
_RECORDS = 40
_FRACTIONS = {
    mark: re.compile(rf"[-+]?\d*[{mark}]\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE) for mark in ".,"
}
_VECTOR_WITH_DECIMAL_COMMAS = re.compile(r"(?=.*;)(?=.*\d,\d)[-+\de,;\[\]() ]+", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    header: Record | None
    first_line: int
    """Titles and the header come before it."""
    width: int
    """How many cells most rows have."""
    decimal_mark: str


def find_dialect(head: Sequence[Line], options: Options) -> Dialect:
    names = {*ID_NAMES, *VECTOR_NAMES}
    names |= {name.casefold() for name in (options.id_column, options.vector_column) if name}
    guesses = [guess for mark in _DELIMITERS if (guess := _guess(head, mark, names))]
    if guesses:
        return max(guesses, key=lambda guess: guess[0])[1]
    for record in split_records(head, ","):
        if record.fault:
            raise UnreadableError(f"line {record.line:,} {record.fault}")
    raise UnreadableError("its first lines have no row of numbers" if head else "it is empty")


def _guess(
    head: Sequence[Line], delimiter: str, names: set[str]
) -> tuple[tuple[bool, bool, float], Dialect] | None:
    """The reading under one delimiter, after a measure of how well it fits."""
    records = list(islice(split_records(head, delimiter), _RECORDS))
    weights = list(map(_count_numbers, records))
    if not any(weights):
        return None
    for index in range(len(records) - 1):
        if _numbers_its_columns(records[index], records[index + 1]):
            weights[index] = 0
    usual = statistics.median(filter(None, weights))
    start = next(index for index, weight in enumerate(weights) if 2 * weight > usual)
    body = records[start:]
    width, fitting = Counter(len(record.cells) for record in body).most_common(1)[0]

    def promise(record: Record) -> tuple[bool, bool, int]:
        is_named = any(cell.casefold() in names for cell in record.cells)
        return is_named, len(record.cells) == width, _count_filled(record)

    # A title has one cell, and anything else above the rows is a header or a bad row.
    above = [
        (record, weight)
        for record, weight in zip(records[:start], weights, strict=False)
        if _count_filled(record) != 1 or width == 1 or promise(record)[0]
    ]
    headers = [record for record, weight in above if not weight and not record.fault]
    header = max(headers, key=promise, default=None)
    first_line = header.line + 1 if header else (above[0][0] if above else body[0]).line
    header_fits = header is not None and _count_filled(header) <= width <= len(header.cells) + 1
    score = (width > 1 and header_fits, width > 1, fitting / len(body))
    return score, Dialect(delimiter, header, first_line, width, _decimal_mark(body, delimiter))


def _count_filled(record: Record) -> int:
    return sum(map(bool, record.cells))


def _count_numbers(record: Record) -> int:
    return sum(cells.each(lambda cell: len(cells.to_vector(cell)), record.cells, {}, 0))


def _numbers_its_columns(record: Record, below: Record) -> bool:
    """Whether it is a header such as 0,1,2, which pandas writes for a matrix."""
    numbers = list(filter(cells.is_number, record.cells))
    words = {cell.casefold() for cell in record.cells} - {"", *numbers}
    counts_from = [str(number) for number in range(len(numbers) + 1)]
    if len(numbers) > 8:
        return numbers in (counts_from[:-1], counts_from[1:])
    if len(numbers) < 2 or numbers != counts_from[:-1]:
        return False
    has_fractions = any(
        mark.fullmatch(cell) for mark in _FRACTIONS.values() for cell in below.cells
    )
    return bool(words & set(ID_NAMES)) or (has_fractions and (len(numbers) > 2 or not words))


def _decimal_mark(body: Sequence[Record], delimiter: str) -> str:
    def columns_with(mark: str) -> Counter[int]:
        return Counter(
            index
            for record in body
            for index, cell in enumerate(record.cells)
            if _FRACTIONS[mark].fullmatch(cell)
            and not (_MAYBE_THOUSANDS.fullmatch(cell) and (mark, delimiter) != (",", ";"))
        )

    if any(_VECTOR_WITH_DECIMAL_COMMAS.fullmatch(cell) for row in body for cell in row.cells):
        return ","
    commas, points = columns_with(","), columns_with(".")
    is_a_pair = delimiter == "," and len(commas) == 1  # "3,4" in quotes is a vector.
    return "," if commas.total() > points.total() and not is_a_pair else "."

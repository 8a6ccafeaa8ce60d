"""Tells from its first lines how a CSV file was written: delimiter, header, quotes and decimals."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from nearfield.io._batch import each
from nearfield.io._csv_rows import split_rows, unquoted
from nearfield.io._inputs import Line
from nearfield.io._layout import ID_NAMES, VECTOR_NAMES
from nearfield.io._table import Options, UnreadableError
from nearfield.io._vectors import is_number, to_vector

_Row = list[str]

_DELIMITERS = "\t;,|"  # In order of preference: commas may also be decimal marks.
_ROWS = 40
_LABEL_NAMES = ("label", "labels", "name", "text", "title", "word", "token")
_FRACTIONS = {
    mark: re.compile(rf"[-+]?\d*[{mark}]\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE) for mark in ".,"
}
_VECTOR_WITH_DECIMAL_COMMAS = re.compile(r"(?=.*;)(?=.*\d,\d)[-+\de,;\[\]() ]+", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]
    header: str
    """The text of the header, or "" if there is none."""
    first_line: int
    """The first line below the titles and the header."""
    title_lines: list[int]
    decimal_mark: str
    quotes_only_if_needed: bool
    """Whether only cells with a delimiter, a quotation mark or a line break are quoted."""
    quotes_only_text: bool
    """Whether text is quoted and numbers are not."""
    is_padded: bool
    """Whether even quoted cells have spaces around their text."""
    is_postgres: bool
    """COPY's text format, which has backslashes in place of quotes."""


def find_dialect(head: Sequence[Line], extension: str, options: Options) -> Dialect:
    is_tsv = extension == ".copy" or (options.for_metadata and extension != ".csv")
    guesses = [_guess(head, mark, extension, options) for mark in ("\t" if is_tsv else _DELIMITERS)]
    if found := list(filter(None, guesses)):
        return max(found, key=lambda guess: guess[0])[1]
    for row in split_rows(iter(head), ",", has_quotes=True):
        if row.problem:
            raise UnreadableError(f"line {row.line:,} {row.problem}")
    raise UnreadableError("its first lines have no row of numbers" if head else "it is empty")


def is_header(line: str) -> bool:
    """Whether a lone line names a column of vectors, as the export of no records does."""
    return not re.search(r"\d", line) and not set(VECTOR_NAMES).isdisjoint(re.split(r"\W", line))


def _guess(
    head: Sequence[Line], delimiter: str, extension: str, options: Options
) -> tuple[tuple[bool, bool, float], Dialect] | None:
    """Returns a score of how well the delimiter fits, and the dialect that it gives."""
    is_postgres = delimiter == "\t" and (extension == ".copy" or _is_from_postgres(head))
    split = split_rows(iter(head), delimiter, has_quotes=not is_postgres)
    found = list(islice((row for row in split if row.text), _ROWS))
    written = [row.cells for row in found]
    rows = [[unquoted(cell).strip() for cell in row] for row in written]
    known = {*ID_NAMES, *VECTOR_NAMES, *(_LABEL_NAMES if options.for_metadata else ())}
    known |= {name.casefold() for name in (options.id_column, options.vector_column) if name}
    known |= {options.text.casefold()} if options.text else set()
    weights = (
        _label_weights(rows, known, extension, is_postgres=is_postgres)
        if options.for_metadata or options.text
        else _vector_weights(rows)
    )
    if not any(weights):
        return None
    usual = statistics.median(filter(None, weights))
    start = next(at for at, weight in enumerate(weights) if 2 * weight > usual)
    width, fitting = Counter(map(len, rows[start:])).most_common(1)[0]

    def likeness_to_header(at: int) -> tuple[bool, bool, int]:
        is_named = any(cell.casefold() in known for cell in rows[at])
        return is_named, len(rows[at]) == width, _filled(rows[at])

    # A title has one cell, and anything else above the data is a header or a bad row.
    above = [
        at
        for at in range(start)
        if _filled(rows[at]) != 1 or width == 1 or likeness_to_header(at)[0]
    ]
    top = max(
        (at for at in above if rows[at] and not weights[at]), key=likeness_to_header, default=-1
    )
    header = rows[top] if top >= 0 else []
    titles = [row.line for row in found[: top if header else [*above, start][0]]]
    needless_quotes = re.compile(f'"[^{delimiter}"\n]*"')
    has_needless_quotes = any(map(needless_quotes.fullmatch, chain(*written[max(top, 0) :])))
    dialect = Dialect(
        delimiter,
        _names(header, width) if header or width > 1 or not options.for_metadata else ["label"],
        found[top].text if header else "",
        found[top].line + 1 if header else max(titles, default=0) + 1,
        titles,
        _decimal_mark(rows[start:], delimiter),
        quotes_only_if_needed=not has_needless_quotes,
        quotes_only_text=has_needless_quotes
        and any(map(_is_number_or_boolean, chain(*written[start:]))),
        is_padded=bool(header) and any(unquoted(cell)[-1:].isspace() for cell in written[top]),
        is_postgres=is_postgres,
    )
    header_fits = bool(header) and _filled(header) <= width <= len(header) + 1
    return (width > 1 and header_fits, width > 1, fitting / len(rows[start:])), dialect


def _vector_weights(rows: list[_Row]) -> list[int]:
    """How many numbers each row has. Titles and headers have few or none."""
    weights = [sum(len(one) for one in each(to_vector, row, {}) if one is not None) for row in rows]
    for at in range(len(rows) - 1):
        weights[at] *= not _numbers_its_columns(rows[at], rows[at + 1])
    return weights


def _label_weights(
    rows: list[_Row], known: set[str], extension: str, *, is_postgres: bool
) -> list[int]:
    """For a table without vectors: 0 for its titles and its header, and 1 for the other rows."""
    width = statistics.mode(map(len, rows or [[]]))
    full = (
        at for at, row in enumerate(rows) if len(row) == width and (width == 1 or _filled(row) > 1)
    )
    top = next(full, 0)
    # TensorBoard's projector has a header unless there is only one column.
    is_named = width > 1 or extension == ".csv" or (width == 1 and rows[top][0].casefold() in known)
    start = top + (is_named and not is_postgres)
    return [int(at >= start) for at in range(len(rows))]


def _is_from_postgres(head: Sequence[Line]) -> bool:
    """Whether it has a null, or a column of booleans, as COPY writes them."""
    text = "\n".join(line for _, line in head)
    if "\t" not in text or set(re.findall(r"\\(.)", text)) - set("Nbfnrtv\\"):
        return False
    rows = [line.split("\t") for _, line in head]
    columns = list(map(set, zip(*rows, strict=False)))
    has_quotes = any(cell.startswith('"') for cell in rows[0]) or any(
        all(cell[:1] == '"' == cell[-1:] for cell in column)
        for column in zip(*rows[1:], strict=False)
    )
    is_table = len(set(map(len, rows))) == 1 and not has_quotes
    return is_table and any(r"\N" in column or column == {"t", "f"} for column in columns)


def _names(header: _Row, width: int) -> list[str]:
    if not header:
        return [str(number + 1) for number in range(width)]
    names = [header[0].removeprefix("# "), *header[1:]]  # As np.savetxt writes a header.
    while len(names) > width and not names[-1]:
        names.pop()
    return [name or f"Unnamed: {at}" for at, name in enumerate(names)]


def _is_number_or_boolean(cell: str) -> bool:
    return is_number(cell.replace(",", ".")) or cell.casefold() in ("true", "false")


def _filled(row: _Row) -> int:
    return sum(map(bool, row))


def _numbers_its_columns(row: _Row, below: _Row) -> bool:
    """Whether it is a header such as 0,1,2, which pandas writes for a matrix."""
    numbers = list(filter(is_number, row))
    words = {cell.casefold() for cell in row} - {"", *numbers}
    counts_from = [str(number) for number in range(len(numbers) + 1)]
    if len(numbers) > 8:
        return numbers in (counts_from[:-1], counts_from[1:])
    if len(numbers) < 2 or numbers != counts_from[:-1]:
        return False
    has_fractions = any(mark.fullmatch(cell) for mark in _FRACTIONS.values() for cell in below)
    return bool(words & set(ID_NAMES)) or (has_fractions and (len(numbers) > 2 or not words))


def _decimal_mark(body: Sequence[_Row], delimiter: str) -> str:
    def columns_with(mark: str) -> Counter[int]:
        return Counter(
            index
            for row in body
            for index, cell in enumerate(row)
            if _FRACTIONS[mark].fullmatch(cell)
            and not (_MAYBE_THOUSANDS.fullmatch(cell) and (mark, delimiter) != (",", ";"))
        )

    if any(map(_VECTOR_WITH_DECIMAL_COMMAS.fullmatch, chain(*body))):
        return ","
    commas, points = columns_with(","), columns_with(".")
    is_a_pair = delimiter == "," and len(commas) == 1  # "3,4" in quotes is a vector.
    return "," if commas.total() > points.total() and not is_a_pair else "."

"""Splits the lines of a CSV file into rows of cells.

CSV libraries tell neither which cells were quoted nor on which line a row begins, and one stray
quotation mark costs them the rest of the file. Here it costs one line.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from nearfield.io._inputs import LONGEST_LINE, Line, check_decoded

_OPEN_CELL = r'"[^"]*(?:""[^"]*)*'


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    """As written, so a quoted cell begins with its quotation mark. An empty or bad row has none."""
    problem: str = ""
    numbers: str = ""
    """The vector's cells with their delimiters, if they were left out of `cells`."""


def unquoted(cell: str) -> str:
    if cell[:1] != '"':
        return cell
    text = cell[1:-1]
    return text.replace('""', '"') if '"' in text else text


def split_rows(
    lines: Iterator[Line],
    delimiter: str,
    *,
    has_quotes: bool,
    around: tuple[int, int] | None = None,
) -> Iterator[Row]:
    """Given how many cells come before and after a vector's, it leaves the rest in `numbers`."""
    put_back = deque[Line]()
    mark = re.escape(delimiter)
    # A cell that begins with a quotation mark: closed, still open at the end, or else malformed.
    quoted = re.compile(
        rf'{mark}[ \xa0]*(?:({_OPEN_CELL}")[ \xa0]*(?={mark}|\Z)|({_OPEN_CELL})\Z|")'
    )
    filled = re.compile(rf'[^{mark}"\s]')
    any_cell, (before, after) = f'({_OPEN_CELL}"|[^{mark}"]*)', around or (0, 0)
    wide = re.compile(mark.join([any_cell] * before + ["(.+)"] + [any_cell] * after), re.DOTALL)

    def next_line() -> Line | None:
        return put_back.popleft() if put_back else next(lines, None)

    def split_quoted(text: str, taken: list[Line]) -> tuple[str, list[str]] | None:
        """Takes further lines while a cell is open. None if the quotes make no sense."""
        while (parts := quoted.split(delimiter + text))[-2:-1] not in ([], [None]):
            while len(text) < LONGEST_LINE and (line := next_line()):
                taken.append(line)
                text += "\n" + line[1]
                if '"' in line[1].replace('""', ""):
                    break
            else:
                return None
        cells = parts[0].split(delimiter)[1:]
        for cell, following in zip(parts[1::3], parts[3::3], strict=True):
            cells += [cell, *following.split(delimiter)[1:]]
        # Two stray quotation marks in a TSV file must not make one row of several whole ones.
        tabs = {one.count("\t") for one in text.split("\n")} if taken and delimiter == "\t" else ()
        return None if None in cells or tabs == {len(cells) - 1} != {0} else (text, cells)

    def split(number: int, text: str) -> Row:
        if around and (found := wide.fullmatch(text)):
            cells = list(found.groups())
            if '"' not in (numbers := cells.pop(before)):
                return Row(number, text, cells, "", numbers)
        taken: list[Line] = []
        if not has_quotes or '"' not in text:
            return Row(number, text, text.split(delimiter))
        if whole := split_quoted(text, taken):
            return Row(number, *whole)
        put_back.extendleft(reversed(taken))
        if delimiter != "\t":
            return Row(number, text, [], "has a quotation mark that is not closed, or not doubled")
        # Many programs write TSV with no quoting at all.
        cells = text.replace('"', '""').split("\t")
        return Row(number, text, [f'"{cell}"' if '"' in cell else cell for cell in cells])

    while line := next_line():
        row = split(*line)
        try:
            check_decoded(row.text)
        except ValueError as error:
            row = Row(row.line, row.text, [], str(error))
        yield row if row.problem or filled.search(row.text) else Row(row.line, "", [])

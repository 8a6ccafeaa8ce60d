"""Splits the lines of a CSV file into rows of cells.

CSV libraries tell neither which cells were quoted nor on which line a row begins, and one stray
quotation mark costs them the rest of the file. Here it costs one line.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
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
    """The vector's cells with their delimiters, if a `shortcut` left them out of `cells`."""


Shortcut = Callable[[int, str], Row | None]


def unquoted(cell: str) -> str:
    if cell[:1] != '"':
        return cell
    text = cell[1:-1]
    return text.replace('""', '"') if '"' in text else text


def keeping_together(delimiter: str, before: int, count: int, after: int) -> Shortcut:
    """Splits an ordinary line without making a string of each of the `count` cells of a vector."""
    mark = re.escape(delimiter)
    cell = f'({_OPEN_CELL}"|[^{mark}"]*)'
    pattern = re.compile(mark.join([cell] * before + ["(.*)"] + [cell] * after), re.DOTALL)

    def split(number: int, text: str) -> Row | None:
        if not (found := pattern.fullmatch(text)):
            return None
        cells = list(found.groups())
        numbers = cells.pop(before)
        is_ordinary = '"' not in numbers and numbers.count(delimiter) == count - 1
        return Row(number, text, cells, "", numbers) if is_ordinary else None

    return split


def split_rows(
    lines: Iterator[Line], delimiter: str, *, has_quotes: bool, shortcut: Shortcut | None = None
) -> Iterator[Row]:
    put_back = deque[Line]()
    mark = re.escape(delimiter)
    # A cell that begins with a quotation mark: closed, still open at the end, or else malformed.
    quoted = re.compile(
        rf'{mark}[ \xa0]*(?:({_OPEN_CELL}")[ \xa0]*(?={mark}|\Z)|({_OPEN_CELL})\Z|")'
    )
    filled = re.compile(rf'[^{mark}"\s]')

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
        row = (shortcut and shortcut(*line)) or split(*line)
        try:
            check_decoded(row.text)
        except ValueError as error:
            row = Row(row.line, row.text, [], str(error))
        yield row if row.problem or filled.search(row.text) else Row(row.line, "", [])

"""Joins the lines of a CSV file into records, which tells where each is and which cells are quoted.

A record with bad quotes costs only its first line. CSV libraries tell none of this.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nearfield.io._inputs import LONGEST_LINE, Line, check_decoded

QUOTE_MARK = "\x01"
"""What a record's quoted cells begin with."""

_QUOTED = r'[^"]*(?:""[^"]*)*'


class Record(NamedTuple):
    line: int
    text: str
    """Well-formed CSV, which ends in a line break."""
    fault: str = ""


def cells_of(record: Record, delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    return next(csv.reader([record.text.replace("\0", " ")], delimiter=delimiter), [])


def split_records(
    lines: Iterable[Line], delimiter: str, *, has_quotes: bool = True
) -> Iterator[Record]:
    """Records without a filled cell are left out."""
    lines, returned = iter(lines), deque[Line]()
    mark = re.escape(delimiter)
    # A cell that begins with a quotation mark: closed, still open at the end, or else malformed.
    quoted = re.compile(rf'{mark}[ \xa0]*"(?:({_QUOTED})"[ \xa0]*(?={mark}|\n\Z)|({_QUOTED})\Z|)')
    filled = re.compile(rf'[^{mark}{QUOTE_MARK}"\s]')

    def next_line() -> Line | None:
        return returned.popleft() if returned else next(lines, None)

    def marked(text: str, taken: list[Line]) -> str | None:
        """Takes further lines while a cell is open. None if the quotes make no sense."""
        while (parts := quoted.split(delimiter + text))[-2:-1] not in ([], [None]):
            while len(text) < LONGEST_LINE and (line := next_line()):
                taken.append(line)
                text += _ended(line[1])
                if '"' in line[1].replace('""', ""):
                    break
            else:
                return None
        # Two stray quotation marks in a TSV file must not make one record of several rows.
        tabs = {row.count("\t") for row in text.splitlines()} if taken and delimiter == "\t" else ()
        if None in parts[1::3] or (
            len(tabs) == 1
            and tabs == {"".join(parts[::3]).count("\t") + len(parts) // 3 - 1} != {0}
        ):
            return None
        opening = f'{delimiter}"{QUOTE_MARK}'
        pieces = [parts[0][1:]]
        for cell, rest in zip(parts[1::3], parts[3::3], strict=True):
            pieces += [opening, cell, '"', rest]
        return "".join(pieces).removeprefix(delimiter * (not parts[0]))

    while line := next_line():
        number, text, taken = line[0], _ended(line[1]), list[Line]()
        try:
            if '"' in text and has_quotes and (whole := marked(text, taken)) is not None:
                text = whole
            elif '"' in text:
                returned.extendleft(reversed(taken))
                if delimiter != "\t":
                    raise ValueError("has a quotation mark that is not closed, or not doubled")
                # Many programs write TSV with no quoting at all.
                cells = text[:-1].replace('"', '""').split("\t")
                text = "\t".join(f'"{cell}"' if '"' in cell else cell for cell in cells) + "\n"
            check_decoded(text)
        except UnicodeError:
            raise
        except ValueError as error:
            yield Record(number, "", str(error))
        else:
            if filled.search(text):
                yield Record(number, text)


def _ended(line: str) -> str:
    return line if line.endswith("\n") else line + "\n"

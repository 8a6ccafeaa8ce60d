"""Splits lines into cells, so that a record with bad quotes costs only its first line."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nearfield._files.streams import Line, check_decoded

_LONGEST_CELL = 1 << 23


class Record(NamedTuple):
    line: int
    text: str
    cells: list[str]
    fault: str = ""


class _Feed:
    """Lines that can be taken again."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.taken: list[Line] = []
        self._returned: deque[Line] = deque()
        self._lines = iter(lines)

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        return self.taken[-1][1]

    def rewind(self) -> None:
        self._returned.extendleft(reversed(self.taken))
        self.taken.clear()


def _are_whole_rows(lines: list[Line], width: int) -> bool:
    """Whether two stray quotation marks in a TSV file have made one record of several."""
    return len(lines) > 1 and width > 1 and all(text.count("\t") == width - 1 for _, text in lines)


def split_records(lines: Iterable[Line], delimiter: str) -> Iterator[Record]:
    """Cells lose their padding, and records without a filled cell are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    feed = _Feed(lines)
    padding = re.compile(f'(?<=")[ \u00a0]+(?={re.escape(delimiter)}|$)')
    reader, unpadding_reader = (
        csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
        for texts in (feed, map(lambda text: padding.sub("", text), feed))  # noqa: C417
    )

    def next_cells() -> list[str] | None:
        for attempt in (reader, unpadding_reader):
            try:
                cells = next(attempt, None)
                if not (cells and delimiter == "\t" and _are_whole_rows(feed.taken, len(cells))):
                    return cells
            except csv.Error:
                pass
            feed.rewind()
        text = next(feed)
        if delimiter == "\t":  # Many programs write TSV with no quoting at all.
            return text.split(delimiter)
        raise ValueError("has a quotation mark that is not closed, or not doubled")

    while True:
        feed.taken.clear()
        try:
            cells = next_cells()
            if cells is None:
                return
            text = "".join(text for _, text in feed.taken)
            check_decoded(text)
        except ValueError as error:
            if isinstance(error, UnicodeError):
                raise
            yield Record(*feed.taken[0], [], str(error))
            continue
        cells = list(map(str.strip, cells))
        if any(cells):
            yield Record(feed.taken[0][0], text, cells)

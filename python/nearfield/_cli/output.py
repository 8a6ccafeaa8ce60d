"""All that the commands print.

Control characters in users' text are escaped, so they cannot move the cursor or reverse a line.
"""

import json
import logging
import re
import shutil
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from nearfield._progress import Bar

# Controls, line and paragraph separators, bidirectional overrides and undecoded bytes.
_HARMFUL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = "  "
_NARROWEST = 20
_TABLE_ROWS = 1000


def harmless(text: str) -> str:
    return _HARMFUL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    print(harmless(text))


def warn(text: str) -> None:
    sys.stdout.flush()
    print(f"nearfield: {harmless(text)}", file=sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def in_units(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def say_fields(fields: Mapping[str, object], indent: str = "") -> None:
    for name, value in fields.items():
        if value not in (None, ""):
            say(f"{indent}{name:<14} {value}")


def say_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()
) -> None:
    """`right` names the columns of numbers. On a terminal, the last column is cut to fit."""
    rows, widths = iter(rows), [0] * len(header)
    page = [header, *islice(rows, _TABLE_ROWS)]
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    while page:
        page = [list(map(harmless, row)) for row in page]
        widths = [max(width, *(_width(row[at]) for row in page)) for at, width in enumerate(widths)]
        room = max(screen - sum(widths[:-1]) - len(_GAP) * (len(widths) - 1), _NARROWEST)
        for row in page:
            cells = []
            for name, cell, width in zip(
                header, (*row[:-1], _cut(row[-1], room)), widths, strict=True
            ):
                padding = " " * (width - _width(cell))
                cells.append(padding + cell if name in right else cell + padding)
            print(_GAP.join(cells).rstrip(" "))
        page = list(islice(rows, _TABLE_ROWS))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (one for one in text if unicodedata.category(one) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in spacing)


def _cut(text: str, room: int) -> str:
    if _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) > room - 3:
        text = text[:-1]
    return text + "..."


class _FleetingBar(Bar):
    """Drawn only on a terminal, and wiped when it ends."""

    def draw(self, stage: str, line: str) -> None:
        if sys.stderr.isatty():
            super().draw("", line[: shutil.get_terminal_size().columns - 1] + "\x1b[K")

    def end_line(self) -> None:
        if self.line:
            self.line = ""
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Bar]:
    bar = _FleetingBar()
    try:
        yield bar
    finally:
        bar.end_line()


@contextmanager
def showing_log(bar: Bar) -> Iterator[None]:
    """Prints nearfield.io's log: notes on standard output, and warnings on standard error."""

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            bar.end_line()
            (warn if record.levelno >= logging.WARNING else say)(record.getMessage())

    log, printer = logging.getLogger("nearfield.io"), Printer()
    level, propagates = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(printer)
    try:
        yield
    finally:
        log.removeHandler(printer)
        log.setLevel(level)
        log.propagate = propagates

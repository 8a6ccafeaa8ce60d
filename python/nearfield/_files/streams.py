"""Opens files that may be gzipped, as bytes or as lines."""

import codecs
import gzip
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar, cast

from nearfield._files.batches import UnreadableError, batch_rows

Line = tuple[int, str]
"""Its number and its text."""

_Item = TypeVar("_Item", bound=tuple[object, ...])

_LONGEST_LINE = 1 << 24
_BATCH_CHARACTERS = 1 << 23
_UNDECODED = re.compile("[\udc80-\udcff]")
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}


class Input:
    """An open file. What its readers open besides is closed with it, through `stack`."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.stack = stack
        self._raw = stack.enter_context(path.open("rb"))
        self._size = os.fstat(self._raw.fileno()).st_size
        # Browsers unpack a file and leave its name as it was.
        self._is_packed = path.suffix.lower() == ".gz" and self._raw.peek(2)[:2] == b"\x1f\x8b"
        unpacked = gzip.GzipFile(fileobj=self._raw) if self._is_packed else self._raw
        self.stream = cast(io.BufferedReader, unpacked)

    def done(self) -> float:
        return min(self._raw.tell() / self._size, 1) if self._size else 0

    def reopen(self) -> IO[bytes]:
        """Another stream, from the start, which the caller closes."""
        return cast(IO[bytes], (gzip.open if self._is_packed else open)(self.path, "rb"))

    def unpacked_path(self) -> Path:
        """For the formats that are not read from front to back."""
        return self.spool(self.stream) if self._is_packed else self.path

    def spool(self, stream: IO[bytes]) -> Path:
        """Copy the rest of a stream to a temporary file."""
        copy = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "unpacked")
        with copy.open("wb") as output:
            shutil.copyfileobj(stream, output)
        return copy

    def lines(self, encoding: str | None) -> Iterator[Line]:
        """Bytes that are not text are left for `check_decoded` to find."""
        start = self.stream.peek(4)
        marked = (name for name, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
        text = io.TextIOWrapper(self.stream, next(marked, encoding or "utf-8"), "surrogateescape")
        self.stack.enter_context(text)
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise UnreadableError(f"line {number:,} has over {_LONGEST_LINE:,} characters")
            if number == 1 and "\0" in line:
                raise UnreadableError(
                    "line 1 has zero bytes, so this is not UTF-8 text; if it is UTF-16 without a "
                    "byte-order mark, pass --encoding utf-16-le"
                )
            yield number, line.lstrip("\ufeff")  # Files that were joined have a mark each.


def check_decoded(text: str) -> None:
    """Raises ValueError, with the cause of a bad row."""
    if not text.isascii() and (found := _UNDECODED.search(text)):
        raise ValueError(
            f"has the byte 0x{ord(found[0]) & 0xFF:02X}, which is not text in the encoding used; "
            "name the file's encoding, as in --encoding cp1252"
        )


def in_groups(items: Iterable[_Item], most: int | None = None) -> Iterator[list[_Item]]:
    """Lines, or tuples that begin as they do, in lists that take little memory."""
    group, characters, most = [], 0, most or batch_rows(1)
    for item in items:
        group.append(item)
        characters += len(cast(str, item[1]))
        if len(group) == most or characters >= _BATCH_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def look_ahead(items: Iterator[_Item], most: int) -> tuple[list[_Item], Iterator[_Item]]:
    """The first such list, and all the items again."""
    head = next(in_groups(items, most), [])
    return head, chain(head, items)

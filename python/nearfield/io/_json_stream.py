"""Takes JSON values from a stream, one at a time, with the standard library's decoder."""

import json
import json.scanner
import pickle
import re
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from nearfield.io._cells import storable
from nearfield.io._inputs import check_decoded, scratch_file
from nearfield.io._table import SAMPLE_ROWS, UnreadableError
from nearfield.io._vectors import Numbers

Member = tuple[Any, Any]
"""A key of an object, or an index of a list, and its value."""

READ_AT_ONCE = 1 << 22
_SHORTEST_UNPARSED = 200
_NEAR_END = 10
"""So few characters before the end of the buffer, a number or a keyword may be cut off."""
_NUMBER = re.compile(r"\s*-?\d")
_NOT_SPACE = re.compile(r"\S")


class Decoder(json.JSONDecoder):
    """Keeps a long list of numbers as text, which is then converted several times as fast."""

    def __init__(self) -> None:
        super().__init__()
        parse_array: Callable[..., tuple[Any, int]] = vars(self)["parse_array"]

        def skip_numbers(place: tuple[str, int], scan: object) -> tuple[Any, int]:
            text, start = place
            end = text.find("]", start) if _NUMBER.match(text, start) else start
            if end - start >= _SHORTEST_UNPARSED:
                inside = text[start:end]
                if '"' not in inside and "[" not in inside and "{" not in inside:
                    return Numbers(inside), end + 1
            return parse_array(place, scan)

        self.parse_array = skip_numbers
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]


class Spooled:
    """A large object or list, whose members are kept on disk."""

    def __init__(self, members: Iterator[Member], path: Path, *, is_object: bool) -> None:
        self._path, self.length, self.key_hash = path, 0, 0
        self.head: Any = {} if is_object else []
        """The first members, as an ordinary dict or list."""
        with path.open("wb") as file:
            while part := list(islice(members, SAMPLE_ROWS)):
                self.head = self.head or (dict(part) if is_object else [one for _, one in part])
                self.length += len(part)
                self.key_hash += sum(hash(key) for key, _ in part)
                pickle.dump(part, file)

    def __iter__(self) -> Iterator[Member]:
        offset = 0
        for _ in range(0, self.length, SAMPLE_ROWS):
            with self._path.open("rb") as file:  # Thousands of columns may be read side by side.
                file.seek(offset)
                part, offset = pickle.load(file), file.tell()
            yield from part


def head_of(value: Any) -> Any:
    return value.head if isinstance(value, Spooled) else value


def members_of(value: Any) -> Iterator[Member]:
    if isinstance(value, (Spooled, dict)):
        return iter(value.items() if isinstance(value, dict) else value)
    return enumerate(storable(value) if isinstance(value, Numbers) else value)


def loaded(value: Any) -> Any:
    """The value with all of it in memory."""
    if not isinstance(value, Spooled):
        return value
    members = {key: loaded(one) for key, one in value}
    return members if isinstance(value.head, dict) else list(members.values())


class Values:
    def __init__(self, text: IO[str]) -> None:
        self._text, self._decoder = text, Decoder()
        self._buffer, self._at, self._lines_before = "", 0, 0

    def _read_more(self) -> bool:
        more = self._text.read(max(READ_AT_ONCE, 2 * (len(self._buffer) - self._at)))
        try:
            check_decoded(more)
        except ValueError as error:
            raise UnreadableError(f"it {error}") from None
        if more:
            # Finding is many times as quick as counting, and a document is often one line.
            self._lines_before += self._buffer.count("\n", self._buffer.find("\n"), self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def refuse(self, problem: str) -> UnreadableError:
        line = self._lines_before + self._buffer.count("\n", 0, self._at) + 1
        near = self._buffer[self._at : self._at + 20]
        return UnreadableError(f"line {line:,} is not JSON: {problem}, at {near!r}")

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _take(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def next(self, scratch: Path | None = None) -> Any:
        """Given a `scratch` folder, a large object or list comes back as `Spooled`."""
        opening = self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
                if end + _NEAR_END < len(self._buffer) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:  # noqa: PERF203
                is_near_end = error.pos + _NEAR_END > len(self._buffer)
                is_cut = is_near_end or error.msg.startswith("Unterminated")
                is_large = len(self._buffer) - self._at >= READ_AT_ONCE
                if is_cut and is_large and scratch and opening in ("[", "{"):
                    break
                if not is_cut or not self._read_more():
                    self._at = error.pos
                    raise self.refuse(error.msg) from None
        return Spooled(self.members(scratch), scratch_file(scratch), is_object=opening == "{")

    def members(self, scratch: Path | None = None) -> Iterator[Member]:
        """Reads the object or list that comes next, a member at a time."""
        is_object = self._take("{") or not self._take("[")
        closing, kind = ("}", "object") if is_object else ("]", "list")
        for index in count() if self.peek() != closing else ():
            key = self.next() if is_object else index
            if is_object and not (isinstance(key, str) and self._take(":")):
                raise self.refuse("a key and a colon should come here")
            yield key, self.next(scratch)
            if not self._take(","):
                break
        if not self._take(closing):
            raise self.refuse(f"the {kind} is not closed")

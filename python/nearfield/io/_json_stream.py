"""Takes JSON values from a stream, one at a time, with the standard library's decoder."""

import json
import json.scanner
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from nearfield.io._cells import Unparsed
from nearfield.io._inputs import check_decoded
from nearfield.io._table import UnreadableError

READ_AT_ONCE = 1 << 22
_SHORTEST_UNPARSED = 200
_NUMBER = re.compile(r"\s*-?\d")
_SPACE = re.compile(r"\s*")


class Decoder(json.JSONDecoder):
    """Keeps a long list of numbers as text, which Arrow converts several times as fast."""

    def __init__(self) -> None:
        super().__init__()
        parse_array: Callable[..., tuple[Any, int]] = vars(self)["parse_array"]

        def skip_numbers(place: tuple[str, int], scan: object) -> tuple[Any, int]:
            text, start = place
            end = text.find("]", start) if _NUMBER.match(text, start) else start
            if end - start >= _SHORTEST_UNPARSED:
                inside = text[start:end]
                if '"' not in inside and "[" not in inside and "{" not in inside:
                    return Unparsed(inside), end + 1
            return parse_array(place, scan)

        self.parse_array = skip_numbers
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]


class Values:
    """It holds little more than the longest value."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._decoder = text, Decoder()
        self._held, self._at, self._lines_before = "", 0, 0

    def _read_more(self) -> bool:
        more = self._text.read(max(READ_AT_ONCE, 2 * (len(self._held) - self._at)))
        try:
            check_decoded(more)
        except ValueError as error:
            raise UnreadableError(f"it {error}") from None
        if more:
            # Finding is many times as quick as counting, and a document is often one line.
            self._lines_before += self._held.count("\n", self._held.find("\n"), self._at)
            self._held, self._at = self._held[self._at :] + more, 0
        return bool(more)

    def _refuse(self, cause: str, at: int) -> UnreadableError:
        line = self._lines_before + self._held.count("\n", 0, at) + 1
        return UnreadableError(
            f"line {line:,} is not JSON: {cause}, at {self._held[at : at + 20]!r}"
        )

    def at_end(self) -> bool:
        while (at := _SPACE.match(self._held, self._at).end()) == len(self._held):  # type: ignore[union-attr]
            if not self._read_more():
                return True
        self._at = at
        return False

    def take(self, character: str) -> bool:
        is_next = not self.at_end() and self._held[self._at] == character
        self._at += is_next
        return is_next

    def expect_end(self) -> None:
        if not self.at_end():
            raise self._refuse("there is more after the list", self._at)

    def next(self) -> Any:
        self.at_end()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._held, self._at)
                if end < len(self._held) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:  # noqa: PERF203
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._held) - 10
                if not is_cut or not self._read_more():
                    raise self._refuse(error.msg, error.pos) from None

    def rest_of_list(self) -> Iterator[Any]:
        while self.take(","):
            yield self.next()
        if not self.take("]"):
            raise self._refuse("the list is not closed", self._at)

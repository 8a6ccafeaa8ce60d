"""Splits a filter expression into tokens, and reads its numbers and strings."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from nearfield.milvus._status import Refusal

_TOKEN = re.compile(
    r"""
      (?P<space>\s+)
    | (?P<float>(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)
    | (?P<integer>\d\w*)
    | (?P<string>"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')
    | (?P<name>[A-Za-z_]\w*|\$meta)
    | (?P<symbol>\*\*|<<|>>|[<>=!]=|=~|!~|&&|\|\||[-+*/%<>!()\[\]{},&|^~=])
    | (?P<other>.)
    """,
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{3}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True))
_KEYWORDS = {"and", "or", "not", "in", "like", "exists", "is", "null"}
_SYNONYMS = {"&&": "and", "||": "or", "!": "not"}


class Token(NamedTuple):
    kind: str
    """"constant", "name", "end", or else the symbol or the keyword itself."""
    value: Any
    position: int


def bad_expression(problem: str, position: int) -> Refusal:
    return Refusal(f"cannot parse expression: {problem}, at character {position + 1}")


def tokens_of(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "space":
            try:
                kind, value = _read(match.lastgroup, match[0])
            except ValueError:
                problem = "is never closed" if match[0] in "\"'" else "is not valid"
                raise bad_expression(f"{match[0][:40]!r} {problem}", match.start()) from None
            yield Token(kind, value, match.start())
    yield Token("end", None, len(text))


def _read(group: str | None, text: str) -> tuple[str, object]:
    match group:
        case "symbol":
            return _SYNONYMS.get(text, text), text
        case "name" if text.lower() in ("true", "false"):
            return "constant", text.lower() == "true"
        case "name":
            return text.lower() if text.lower() in _KEYWORDS else "name", text
        case "string":
            return "constant", _unescape(text[1:-1])
        case "float":
            return "constant", float(text)
        case "integer" if len(text) <= 66:
            return "constant", int(text, 8 if text[0] == "0" and text.isdigit() else 0)
    raise ValueError(text)


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    # UTF-16 joins the halves of a character that JSON writes as two escapes.
    return _ESCAPE.sub(_character, text).encode("utf-16", "surrogatepass").decode("utf-16")


def _character(escape: re.Match[str]) -> str:
    """An unknown escape keeps its backslash, which `like` needs before % and _."""
    code = escape[1]
    if len(code) == 1:
        return _ESCAPED.get(code, escape[0])
    number = int(code, 8) if code.isdigit() else int(code[1:], 16)
    return chr(min(number, 0x110000))  # chr refuses that with a ValueError.

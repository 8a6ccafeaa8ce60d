"""Turns cells into ids and metadata, and finds the one type that suits all of a column's cells.

A function of one cell raises ValueError with the problem of a bad row, such as "has no id".
"""

import json
import math
import re
import reprlib
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from nearfield._metadata import plain, plain_id
from nearfield.io._vectors import Numbers, is_empty

FLOATS = (float, np.floating)
TYPES = ("text", "int", "float", "bool", "json")
TAKEN_APART = ("_source", "metadata")
POSTGRES_TYPES = {"letter": "bool", "numbers": "json", "texts": "json"}
"""The types of what PostgreSQL writes as t, {1,2} and {a,b}."""

# 007 and +49 are codes, such as postcodes, and not numbers.
_INTEGER = re.compile(r"-?(0|[1-9]\d*)", re.ASCII)
_FLOAT = re.compile(r"-?(0|[1-9]\d*|(?=\.\d))(\.\d*)?(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_MISSING = re.compile("(?i:na|#?n/a|nan|null)|None")
_BOOLEANS = {"true": True, "false": False}
_POSTGRES_BOOLEANS = {"t": True, "f": False}
_STATED_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_SWAP_MARKS = str.maketrans(",.", ".,")
_POSTGRES_ELEMENT = r""""(?:[^"\\]|\\.)*"|(?!')[^",{}\s]+"""
_POSTGRES_ARRAY = re.compile(rf"\{{(({_POSTGRES_ELEMENT})(,({_POSTGRES_ELEMENT}))*)?\}}", re.DOTALL)


class Quoted(str):
    """A cell whose quotes mark it as text. It is never taken for a number, a boolean or "NA"."""

    __slots__ = ()


class Padded(str):
    """A cell without the spaces that were around it."""

    written: str


def unpadded(cell: str) -> str:
    if (text := cell.strip()) == cell:
        return cell
    padded = Padded(text)
    padded.written = cell
    return padded


def as_written(cell: object) -> object:
    return cell.written if isinstance(cell, Padded) else cell


def parse_json(text: str, decoder: json.JSONDecoder = json.JSONDecoder()) -> Any:  # noqa: B008
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON: {error.msg} (character {error.pos + 1:,})") from None
    except (RecursionError, ValueError):
        raise ValueError("has JSON that is too deep, or a number that is too long") from None


def storable(cell: Any) -> Any:
    """A duration becomes its seconds, and bytes their text. Other bytes raise UnicodeError."""
    if isinstance(cell, dict):
        return {key: storable(value) for key, value in cell.items()}
    if isinstance(cell, (list, tuple)):
        return list(map(storable, cell))
    if isinstance(cell, (timedelta, np.timedelta64)):
        return float(
            cell / (timedelta(seconds=1) if isinstance(cell, timedelta) else np.timedelta64(1, "s"))
        )
    if isinstance(cell, Numbers):
        return parse_json(f"[{cell}]")
    if isinstance(cell, bytes) and b"\0" in cell:
        raise UnicodeError
    return cell.decode() if isinstance(cell, bytes) else cell


def to_id(cell: object) -> str:
    if is_empty(cell) or cell == "":
        raise ValueError("has no id")
    value = plain_id(cell)
    if isinstance(value, FLOATS) and float(value).is_integer() and abs(float(value)) < 2**53:
        value = int(value)  # One missing id makes pandas turn the others into floats.
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError(f"has the id {reprlib.repr(cell)}, which is neither text nor an integer")
    return str(value)


def take_apart(metadata: dict[str, Any]) -> None:
    """Moves up the keys of an object in "metadata", as exports have it, or in "_source".

    A key stays within the object if a column of its name has another value, so both are kept.
    """
    for column in TAKEN_APART:
        inner = metadata.get(column)
        inner = _parse_structure(inner) if isinstance(inner, str) else inner
        if not isinstance(inner, dict):
            continue
        del metadata[column]
        inner = {key: one for key, one in inner.items() if one is None or not is_empty(one)}
        clashes = [
            key for key in inner if key in metadata and plain(metadata[key]) != plain(inner[key])
        ]
        # An export's id is metadata only if the user asked for other ids, and then gives way.
        if clashes and (column, *metadata) != ("metadata", "id"):
            metadata[column] = {key: inner.pop(key) for key in [*clashes, column] if key in inner}
        metadata |= inner


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def parse_number(text: str, decimal_mark: str = ".") -> object:
    """This and the other parsers return the text itself if it is not of their type."""
    spelt = text.translate(_SWAP_MARKS) if decimal_mark == "," else text
    if _INTEGER.fullmatch(spelt):
        return int(spelt) if len(spelt) <= 20 and -(2**63) <= int(spelt) < 2**64 else text
    if _FLOAT.fullmatch(spelt) and math.isfinite(number := float(spelt)):
        return number
    return None if is_missing(text) else text


def changes_as_number(text: str, decimal_mark: str) -> bool:
    """Whether it is a number that would be printed otherwise, as 1.10 and 1e5 would."""
    number = parse_number(text, decimal_mark)
    return isinstance(number, (int, float)) and str(number).replace(".", decimal_mark) != text


def of_partition(text: str) -> str:
    """The value in a folder's name. A program printed it, so 1.10 was text and not a number."""
    return text if str(parse_number(text)) == text else Quoted(text)


def _parse_boolean(text: str) -> object:
    return None if is_missing(text) else _BOOLEANS.get(text.casefold(), text)


def _parse_structure(text: str) -> object:
    with suppress(ValueError):
        return parse_json(text) if text.startswith(("[", "{")) else text
    return text


def _parse_postgres_array(parse: Callable[[str], object], text: str) -> object:
    if not _POSTGRES_ARRAY.fullmatch(text):
        return text
    elements = [
        None if one == "NULL" else parse(re.sub(r'(?s)^"|"$|\\(.)', r"\1", one))
        for one in re.findall(_POSTGRES_ELEMENT, text, re.DOTALL)
    ]
    return text if parse is not str and str in map(type, elements) else elements


def parsers(decimal_mark: str) -> dict[str, Callable[[str], object]]:
    """The parser for each type that text may have. A column gets the first that fits it all."""
    return {
        "number": partial(parse_number, decimal_mark=decimal_mark),
        "bool": _parse_boolean,
        "json": _parse_structure,
        "letter": lambda text: _POSTGRES_BOOLEANS.get(text, text),
        "numbers": partial(_parse_postgres_array, parse_number),
        "texts": partial(_parse_postgres_array, str),
    }


def kind_of(cell: object) -> str:
    """The type of a cell of JSON or of a binary format."""
    value = plain(cell)
    if isinstance(value, (bool, str)):
        return "bool" if isinstance(value, bool) else "text"
    return "number" if isinstance(value, (int, float)) else "json"


def to_text(cell: object) -> str:
    value = plain(cell)
    return (
        str(value)
        if isinstance(value, str)
        else json.dumps(value, default=plain, ensure_ascii=False)
    )


def to_stated_type(name: str, kind: str, decimal_mark: str | None, cell: Any) -> object:
    if is_empty(cell):
        return None
    text = to_text(cell)
    if kind == "text":
        return text
    if is_missing(text := text.strip()):
        return None
    with suppress(ValueError, KeyError, OverflowError):
        if kind == "json":
            return parse_json(text) if isinstance(cell, str) else cell
        if kind == "bool":
            return _STATED_BOOLEANS[text.casefold()]
        text = text.translate(_SWAP_MARKS) if decimal_mark == "," else text
        return float(text) if kind == "float" else int(re.sub(r"\.0*$", "", text))
    raise ValueError(f"has {reprlib.repr(cell)} in {name}, whose type was stated as {kind}")

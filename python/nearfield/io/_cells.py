"""Turns cells into ids and metadata, and finds the one type that suits all of a column's cells.

A function of one cell raises ValueError with the cause of a bad row, such as "has no id".
"""

import json
import math
import re
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from nearfield._metadata import plain, plain_id
from nearfield.io._vectors import is_empty

FLOATS = (float, np.floating)
TYPES = ("text", "int", "float", "bool", "json")
TAKEN_APART = ("_source", "metadata")
POSTGRES_TYPES = {"letter": "bool", "numbers": "json", "texts": "json"}
"""The types that stand behind its ways of writing: t, {1,2} and {a,b}."""

# 007 and +49 are not written as numbers are, so they are codes.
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
    """A cell in quotes, of a file that quotes only text. It is no number, boolean or "NA"."""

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


class Unparsed(str):
    """The inside of a JSON list of numbers, kept as text because it is probably the vector."""

    __slots__ = ()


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
    if isinstance(cell, Unparsed):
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


def to_metadata(cells: Mapping[str, object]) -> dict[str, Any]:
    """An object in a column "metadata", as exports have it, or Elasticsearch's, is taken apart."""
    metadata = {name: cell for name, cell in cells.items() if cell is not None}
    for column in TAKEN_APART:
        inner = metadata.get(column)
        if isinstance(inner, str):
            inner = _parse_structure(inner)
        if isinstance(inner, dict):
            del metadata[column]
            inner = {key: one for key, one in inner.items() if one is None or not is_empty(one)}
            for name in inner.keys() & metadata.keys():
                if plain(inner[name]) != plain(metadata[name]):
                    raise ValueError(f"has one {name!r} as a column and another within {column}")
            metadata |= inner
    return metadata


def parse_number(text: str, decimal_mark: str = ".") -> object:
    """This and the other parsers return the text itself if it is not of their type."""
    spelt = text.translate(_SWAP_MARKS) if decimal_mark == "," else text
    if _INTEGER.fullmatch(spelt):
        return int(spelt) if len(spelt) <= 20 and -(2**63) <= int(spelt) < 2**64 else text
    if _FLOAT.fullmatch(spelt) and math.isfinite(number := float(spelt)):
        return number
    return None if _MISSING.fullmatch(text) else text


def of_partition(text: str) -> str:
    """A program wrote it, so 1.10 was text."""
    return text if str(parse_number(text)) == text else Quoted(text)


def _parse_boolean(text: str) -> object:
    return None if _MISSING.fullmatch(text) else _BOOLEANS.get(text.casefold(), text)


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
    """For text without a type, by the type that each finds. Of those that fit, the first counts."""
    return {
        "number": partial(parse_number, decimal_mark=decimal_mark),
        "bool": _parse_boolean,
        "json": _parse_structure,
        "letter": lambda text: _POSTGRES_BOOLEANS.get(text, text),
        "numbers": partial(_parse_postgres_array, parse_number),
        "texts": partial(_parse_postgres_array, str),
    }


def fits(kind: str, parse: Callable[[str], object], text: str) -> bool:
    is_barred = isinstance(text, Quoted) and kind != "json"
    return not is_barred and not isinstance(parse(text), str)


def kind_of(cell: object) -> str:
    """The type of a cell that has one."""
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
    if _MISSING.fullmatch(text := text.strip()):
        return None
    with suppress(ValueError, KeyError, OverflowError):
        if kind == "json":
            return parse_json(text) if isinstance(cell, str) else cell
        if kind == "bool":
            return _STATED_BOOLEANS[text.casefold()]
        text = text.translate(_SWAP_MARKS) if decimal_mark == "," else text
        return float(text) if kind == "float" else int(re.sub(r"\.0*$", "", text))
    raise ValueError(f"has {reprlib.repr(cell)} in {name}, whose type was stated as {kind}")

"""Turns the cells of any table into ids, vectors and metadata.

A function of one cell raises ValueError with the cause of a bad row, such as "has no id".
"""

import json
import math
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from nearfield._files.batches import Array, Faults, Metadata
from nearfield._metadata import NARROW_FLOATS, plain, plain_id

FLOATS = (float, *NARROW_FLOATS)

_Cell = TypeVar("_Cell")
_Value = TypeVar("_Value")

# As JSON, PostgreSQL, Python, NumPy and PyTorch print a vector.
_BRACKETED = re.compile(r"(?:(?:array|tensor)\()?[\[({]+([^\])}]*)[\])}]+(?:, *\w+=[^)]*\))?")
_NUMPY_SCALAR = re.compile(r"np\.\w{1,9}\(([^()]*)\)")
_SPACED_WITH_DECIMAL_COMMAS = re.compile(r"[^\s,.]+(,\d[^\s,.]*)?(\s+[^\s,.]+(,\d[^\s,.]*)?)+")


def each(
    convert: Callable[[_Cell], _Value], cells: Iterable[_Cell], faults: Faults, otherwise: _Value
) -> list[_Value]:
    """Convert every cell, noting the first fault of each row."""
    values = []
    for index, cell in enumerate(cells):
        try:
            values.append(convert(cell))
        except ValueError as error:  # noqa: PERF203
            faults.setdefault(index, str(error))
            values.append(otherwise)
    return values


def is_empty(cell: object) -> bool:
    """pandas writes NaN for a missing value."""
    return cell is None or (isinstance(cell, FLOATS) and math.isnan(cell))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON: {error.msg} (character {error.pos + 1:,})") from None
    except (RecursionError, ValueError):
        raise ValueError("has JSON that is too deep, or a number that is too long") from None


def to_id(cell: object) -> str:
    if is_empty(cell) or cell == "":
        raise ValueError("has no id")
    value = plain_id(_decoded(cell, "id"))
    if isinstance(value, FLOATS) and value.is_integer() and abs(float(value)) < 2**53:
        value = int(value)  # One missing id makes pandas turn the others into floats.
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError(f"has the id {reprlib.repr(cell)}, which is neither text nor an integer")
    return str(value)


def to_ids(cells: Sequence[Any], faults: Faults) -> list[str]:
    if set(map(type, cells)) <= {str, int} and "" not in cells:
        return list(map(str, cells))
    return each(to_id, cells, faults, "")


def _elements(text: str) -> list[str]:
    text = _NUMPY_SCALAR.sub(r"\1", text.strip())
    if bracketed := _BRACKETED.fullmatch(text):
        text = bracketed[1].strip()
    for separator in ";|":
        if separator in text:
            return text.replace(",", ".").split(separator)
    if "," not in text:
        return text.split()
    if _SPACED_WITH_DECIMAL_COMMAS.fullmatch(text):
        return text.replace(",", ".").split()
    return text.removesuffix(",").split(",")


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (OverflowError, TypeError, ValueError):
        return False
    return True


def to_vector(cell: object) -> Array:
    """From a list of numbers or of their texts, or from one text."""
    elements = _elements(cell) if isinstance(cell, str) else cell
    if is_empty(elements) or elements == []:
        raise ValueError("has no vector")
    if not isinstance(elements, (list, tuple)):
        raise ValueError(f"has {reprlib.repr(cell)} where a vector should be")
    try:
        return np.fromiter(map(float, elements), np.float64, len(elements))
    except (OverflowError, TypeError, ValueError):
        index, bad = next(pair for pair in enumerate(elements) if not is_number(pair[1]))
    place = f"as element {index + 1:,} of its vector"
    bad = bad.strip() if isinstance(bad, str) else bad
    if bad == "...":
        raise ValueError(f"has '...' {place}: it was shortened for printing when it was saved")
    if bad in (None, ""):
        raise ValueError(f"has nothing {place}")
    raise ValueError(f"has {reprlib.repr(bad)}, which is not a number, {place}")


class Stacker:
    """Makes the matrices of one file, whose dimension is the commonest in the first of them."""

    def __init__(self, dim: int = 0) -> None:
        self.dim = dim

    def stack(self, cells: Sequence[Any], faults: Faults) -> Array:
        vectors = each(to_vector, cells, faults, np.empty(0))
        good = [index for index in range(len(vectors)) if index not in faults]
        if good and not self.dim:
            self.dim = Counter(len(vectors[index]) for index in good).most_common(1)[0][0]
        matrix = np.zeros((len(vectors), self.dim))
        for index in good:
            if len(vectors[index]) == self.dim:
                matrix[index] = vectors[index]
            else:
                faults[index] = f"has dimension {len(vectors[index])}, but others have {self.dim}"
        return matrix


def _decoded(cell: object, name: str) -> object:
    """HDF5, NumPy and some writers of Parquet keep text as bytes."""
    if not isinstance(cell, bytes):
        return cell
    try:
        return cell.decode()
    except UnicodeDecodeError:
        raise ValueError(
            f"has bytes that are not text in {name!r}; --columns names the columns to keep"
        ) from None


def _object_in(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith("{"):
        try:
            return parse_json(cell)
        except ValueError:
            return cell
    return cell


def to_metadata(cells: Mapping[str, object]) -> Metadata:
    """An object in a column called "metadata", as exports have it, is taken apart."""
    metadata = {name: _decoded(cell, name) for name, cell in cells.items() if not is_empty(cell)}
    inner = _object_in(metadata.get("metadata"))
    if not isinstance(inner, dict):
        return metadata
    del metadata["metadata"]
    inner = {name: value for name, value in inner.items() if value is None or not is_empty(value)}
    for name in inner.keys() & metadata.keys():
        if plain(inner[name]) != plain(metadata[name]):
            raise ValueError(f"has one {name!r} as a column and another within its metadata")
    return metadata | inner


def _is_ready(name: str, column: Sequence[object]) -> bool:
    """Whether a collection takes the cells as they are."""
    return name != "metadata" and set(map(type, column)).isdisjoint({bytes, type(None)})


def zip_metadata(columns: Mapping[str, Sequence[object]], faults: Faults) -> list[Metadata] | None:
    if not columns:
        return None
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if all(_is_ready(name, column) for name, column in columns.items()):
        return rows
    return each(to_metadata, rows, faults, {})

"""Turns cells into vectors. For one cell, a ValueError has the problem of a bad row."""

import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa

from nearfield._core import _parse_vectors
from nearfield.io._batch import Problems, each
from nearfield.io._table import Array

NO_VECTOR = "has no vector"

# As JSON, PostgreSQL, Python, NumPy and PyTorch print a vector.
_BRACKETED = re.compile(r"(?:(?:array|tensor)\()?[\[({]+([^\])}]*)[\])}]+(?:, *\w+=[^)]*\))?")
_NUMPY_SCALAR = re.compile(r"np\.\w{1,9}\(([^()]*)\)")
_SPACED_WITH_DECIMAL_COMMAS = re.compile(r"[^\s,.]+(,\d[^\s,.]*)?(\s+[^\s,.]+(,\d[^\s,.]*)?)+")


class Numbers(str):
    """Numbers with commas between them, left as text so that many are converted at once."""

    __slots__ = ()


def is_empty(cell: object) -> bool:
    """pandas writes NaN for a missing value."""
    return cell is None or (isinstance(cell, (float, np.floating)) and bool(cell != cell))  # noqa: PLR0124


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (OverflowError, TypeError, ValueError):
        return False
    return True


def _elements(text: str) -> list[str]:
    if isinstance(text, Numbers):
        return text.split(",")
    text = _NUMPY_SCALAR.sub(r"\1", text.strip())
    if bracketed := _BRACKETED.fullmatch(text):
        text = bracketed[1].strip()
    for separator in ";|":
        if separator in text:
            return text.replace(",", ".").split(separator)
    if "," not in text or _SPACED_WITH_DECIMAL_COMMAS.fullmatch(text):
        return text.replace(",", ".").split()
    return text.removesuffix(",").split(",")


def is_batch_of_one(cell: object) -> bool:
    """Whether it is a vector within a list, as in [[1, 2]]."""
    return isinstance(cell, list) and len(cell) == 1 and not is_number(cell[0])


def to_vector(cell: Any) -> Array:
    """From a list of numbers or of their texts, or from one text."""
    if is_batch_of_one(cell):
        with suppress(ValueError):
            return to_vector(cell[0])
    elements = _elements(cell) if isinstance(cell, str) else cell
    if is_empty(elements) or elements == []:
        raise ValueError(NO_VECTOR)
    if not isinstance(elements, (list, tuple)):
        raise ValueError(f"has {reprlib.repr(cell)} where a vector should be")
    with suppress(OverflowError, TypeError, ValueError):
        return np.fromiter(map(float, elements), np.float64, len(elements))
    index, bad = next(pair for pair in enumerate(elements) if not is_number(pair[1]))
    place = f"as element {index + 1:,} of its vector"
    bad = bad.strip() if isinstance(bad, str) else bad
    if bad == "...":
        raise ValueError(f"has '...' {place}: it was shortened for printing when it was saved")
    if bad in (None, ""):
        raise ValueError(f"has nothing {place}")
    raise ValueError(f"has {reprlib.repr(bad)}, which is not a number, {place}")


def to_matrix(parts: Sequence[Any], dim: int, problems: Problems) -> Array:
    """From one column of vectors, or one of numbers for each element.

    Rows of another dimension than `dim` are bad. A `dim` of 0 stands for the commonest.
    """
    if (matrix := _at_once(parts)) is not None and dim in (0, matrix.shape[1]):
        return matrix
    lists = [part if isinstance(part, list) else part.to_pylist() for part in parts]
    vectors = each(to_vector, zip(*lists, strict=True) if len(lists) > 1 else lists[0], problems)
    good = {at: row for at, row in enumerate(vectors) if row is not None and at not in problems}
    if good and not dim:
        dim = Counter(map(len, good.values())).most_common(1)[0][0]
    matrix = np.zeros((len(vectors), dim))
    for index, vector in good.items():
        if len(vector) == dim:
            matrix[index] = vector
        else:
            problems[index] = f"has dimension {len(vector)}, but others have {dim}"
    return matrix


def _at_once(parts: Sequence[Any]) -> Array | None:
    """The matrix, without a step in Python for each cell. None if one is out of the ordinary."""
    column = getattr(parts[0], "storage", parts[0])
    if isinstance(column, np.ndarray):
        return column
    if len(parts) > 1:
        are_numbers = all(map(_are_numbers, parts))
        return np.stack([part.to_numpy() for part in parts]).T if are_numbers else None
    if isinstance(column, list) or str(column.type) in ("string", "large_string"):
        texts = column if isinstance(column, list) else column.to_pylist()
        return cast("Array | None", _parse_vectors(texts))
    if column.null_count or not hasattr(column, "value_lengths"):
        return None
    lengths, elements = column.value_lengths().to_numpy(), column.flatten()
    is_matrix = lengths[0] and (lengths == lengths[0]).all() and _are_numbers(elements)
    return elements.to_numpy().reshape(len(lengths), -1) if is_matrix else None


def _are_numbers(column: Any) -> bool:
    if not isinstance(column, (pa.Array, pa.ChunkedArray)) or column.null_count:
        return False
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def take_nested(cell: Any, keys: Sequence[str]) -> list[tuple[Any, Any]]:
    """The value at a path in an object, and a copy of the object without it.

    Where the path crosses a list of objects, there is such a pair for each of them.
    """
    if isinstance(cell, list) and cell and isinstance(cell[0], dict):
        return [(value, [rest]) for item in cell for value, rest in take_nested(item, keys)]
    if not isinstance(cell, dict) or (key := keys[0]) not in cell:
        return [(None, cell)]
    if len(keys) > 1:
        return [(value, cell | {key: rest}) for value, rest in take_nested(cell[key], keys[1:])]
    if key != "values" or cell.keys() != {"type", "size", "indices", "values"}:
        return [(cell[key], {other: one for other, one in cell.items() if other != key})]
    if is_empty(cell["indices"]):  # This is Spark ML's vector, which is dense or sparse.
        return [(cell["values"], {})]
    filled = dict(zip(cell["indices"], cell["values"], strict=True))
    return [([filled.get(index, 0.0) for index in range(cell["size"])], {})]

"""The Arrow table of an analysis, put together from the buffers that the library fills."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield._optional import require

_Buffers = Mapping[str, NDArray[Any]]


def _pyarrow() -> Any:
    return require("pyarrow", "an Arrow table")


@cache
def schema() -> Any:
    """The table's schema. No column is a dictionary, which not every reader takes inside a list."""
    pyarrow = _pyarrow()
    text, word = pyarrow.large_string(), pyarrow.int32()
    phrase = {"head": word, "first": word, "last": word, "text": text}

    def list_of(**fields: Any) -> Any:
        return pyarrow.large_list(pyarrow.struct(fields))

    return pyarrow.schema(
        {
            "sentence": pyarrow.int64(),
            "sentence_id": text,
            "word": word,
            "lemma": text,
            "voice": text,
            "roleset": text,
            "frame": text,
            "classes": pyarrow.large_list(text),
            "arguments": list_of(**phrase, role=text, theta=text),
            "movements": list_of(
                kind=text, **phrase, gap_head=word, gap_relation=text, gap_after=word
            ),
            "constructions": list_of(name=text, similarity=pyarrow.float32()),
        }
    )


def to_table(buffers: _Buffers) -> Any:
    columns = [_column(buffers, field.name, field.type) for field in schema()]
    return _pyarrow().Table.from_arrays(columns, schema=schema())


def _column(buffers: _Buffers, name: str, kind: Any) -> Any:
    pyarrow = _pyarrow()
    if pyarrow.types.is_large_list(kind):
        items = _column(buffers, f"{name}.name" if name == "classes" else name, kind.value_type)
        return pyarrow.LargeListArray.from_arrays(_numbers(buffers[f"{name}.offsets"]), items)
    if pyarrow.types.is_struct(kind):
        fields = [_column(buffers, f"{name}.{field.name}", field.type) for field in kind]
        return pyarrow.StructArray.from_arrays(fields, fields=list(kind))
    if pyarrow.types.is_large_string(kind):
        strings = _strings(buffers[f"{name}.offsets"], buffers[f"{name}.bytes"])
        indices = buffers.get(f"{name}.indices")
        return strings if indices is None else strings.take(_numbers(indices))
    return _numbers(buffers[name]).cast(kind)


def _numbers(values: NDArray[Any]) -> Any:
    """Wraps a NumPy array without pyarrow.array, which would import pandas."""
    pyarrow = _pyarrow()
    kind = pyarrow.from_numpy_dtype(values.dtype)
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])


def _strings(offsets: NDArray[Any], contents: NDArray[Any]) -> Any:
    """Wraps offsets and bytes as an array of strings, in which an empty string becomes null."""
    pyarrow = _pyarrow()
    validity = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    parts = [pyarrow.py_buffer(part) for part in (validity, offsets, contents)]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, parts)

"""Takes tables, columns and arrays apart into rows and values, and loses nothing on the way.

The libraries' own `tolist` would widen float32, drop nanoseconds, or turn integers into floats
beside a null. Here float32, float16 and datetime64 stay NumPy scalars, and a null cell becomes NaN.
This never imports pandas or Polars: a caller with one of their objects already has.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfield._errors import InvalidArgument
from nearfield._optional import require
from nearfield._times import time_of_day_text

_ARROW_PURPOSE = "reading Arrow data"
_PERIOD_EXTENSION = "pandas.period"


class Period:
    """A placeholder for a pandas Period in an Arrow or Polars column. Metadata refuses it.

    The column holds only a count of periods since 1970, which must not pass for a number.
    """


def values_of(value: Any) -> Any:
    """Return a table's rows as a list of dicts, or the values of a column or an array as a list.

    An array without dimensions gives its one value. Any other object gives NotImplemented.
    """
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    if _is_instance(value, "pandas", "DataFrame"):
        return _rows(value.columns, [_from_pandas(part) for _, part in value.items()], len(value))
    if _is_instance(value, "pandas", "Series", "Index"):
        return _from_pandas(value)
    if _is_instance(value, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(sys.modules["pandas"].Series(value))
    if _is_instance(value, "polars", "DataFrame"):
        return _rows(value.columns, map(_from_polars, value.get_columns()), len(value))
    if _is_instance(value, "polars", "Series"):
        return _from_polars(value)
    if _is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return _arrow_rows(value.schema, value.columns, len(value))
    if _is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(value)
    if is_arrow_scalar(value):
        return _from_arrow(sys.modules["pyarrow"].repeat(value, 1))[0]
    if hasattr(type(value), "__arrow_c_stream__"):
        return _from_arrow(require("pyarrow", _ARROW_PURPOSE).chunked_array(value))
    if hasattr(type(value), "__arrow_c_array__"):
        return _from_arrow(require("pyarrow", _ARROW_PURPOSE).array(value))
    if hasattr(type(value), "tolist") and hasattr(value, "dtype"):  # PyTorch, JAX and CuPy
        name = str(value.dtype).removeprefix("torch.")
        is_narrow = name in ("float32", "float16")
        return _from_numpy(np.array(value.tolist(), name)) if is_narrow else value.tolist()
    return NotImplemented


def is_arrow_scalar(value: object) -> bool:
    return _is_instance(value, "pyarrow", "Scalar")


def _is_instance(value: object, module: str, *names: str) -> bool:
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in names)


def _rows(names: Iterable[object], columns: Iterable[list[Any]], count: int) -> list[Any]:
    keys = list(names)
    for key, times in Counter(keys).items():
        if times > 1:
            raise InvalidArgument(f"the table has {times} columns called {key!r}; rename them")
    rows = zip(*columns, strict=True) if keys else repeat((), count)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _lists(elements: Iterable[Any], lengths: Iterable[int | None]) -> list[Any]:
    """Cut the elements into consecutive lists. A length of None is a null cell."""
    rest = iter(elements)
    return [math.nan if length is None else list(islice(rest, length)) for length in lengths]


def _maps(keys: list[Any], items: list[Any], *, has_text_keys: bool) -> list[Any]:
    """Pair each row's lists of keys and items: as an object, or as [key, item] lists."""
    join = dict if has_text_keys else list
    return [
        join(zip(row_keys, row_items, strict=True)) if isinstance(row_keys, list) else math.nan
        for row_keys, row_items in zip(keys, items, strict=True)
    ]


def _decoded(codes: Iterable[int | None], dictionary: list[Any]) -> list[Any]:
    return [math.nan if code is None or code < 0 else dictionary[code] for code in codes]


def _none_to_nan(values: Iterable[Any]) -> list[Any]:
    return [math.nan if value is None else value for value in values]


def _with_nulls(values: list[Any], is_null: Sequence[bool]) -> list[Any]:
    return [math.nan if null else value for value, null in zip(values, is_null, strict=True)]


def _times_of_day(nanoseconds: Iterable[int | None]) -> list[Any]:
    return [math.nan if count is None else time_of_day_text(count) for count in nanoseconds]


def _periods(is_null: Iterable[bool]) -> list[Any]:
    return [math.nan if null else Period() for null in is_null]


def _from_numpy(array: NDArray[Any]) -> Any:
    dtype = array.dtype
    if dtype.names and array.ndim == 1:
        return _rows(dtype.names, (_from_numpy(array[name]) for name in dtype.names), len(array))
    needs_scalars = dtype.kind in "Mm" or dtype.type in (np.float32, np.float16)
    if not needs_scalars and not hasattr(array, "mask"):
        return array.tolist()
    values = np.fromiter(np.asarray(array).flat, object, array.size).reshape(array.shape)
    if hasattr(array, "mask"):
        values[np.ma.getmaskarray(array)] = math.nan
    return values.tolist()


def _from_pandas(column: Any) -> list[Any]:
    dtype = column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(sys.modules["pyarrow"].array(column.array))
    if hasattr(dtype, "categories"):
        return _decoded(column.array.codes.tolist(), _from_pandas(dtype.categories))
    if isinstance(dtype, np.dtype):
        return _none_to_nan(_from_numpy(column.to_numpy()))
    return _with_nulls(list(column.array) if dtype.kind == "f" else column.tolist(), column.isna())


def _from_polars(column: Any) -> list[Any]:
    """Converts a Polars column without pyarrow, which Polars's users may not have."""
    kind = column.dtype.base_type().__name__  # By name, since not every release has every type.
    if kind == "Struct":
        fields = [_from_polars(column.struct.field(name)) for name in column.struct.fields]
        return _with_nulls(_rows(column.struct.fields, fields, len(column)), column.is_null())
    if kind == "List":
        lengths = column.list.len()
        return _lists(_from_polars(column.filter(lengths > 0).explode()), lengths.to_list())
    if kind == "Array":
        return _from_polars(column.arr.to_list())
    if kind == "Map":
        keys, items = _from_polars(column.map.keys()), _from_polars(column.map.values())
        return _maps(keys, items, has_text_keys=str(column.dtype.key) == "String")
    if kind == "Extension":
        is_period = column.dtype.ext_name() == _PERIOD_EXTENSION
        return _periods(column.is_null()) if is_period else _from_polars(column.ext.storage())
    if kind == "Time":
        return _times_of_day(column.to_physical().to_list())
    if kind in ("Float16", "Float32", "Date", "Datetime"):
        return list(_from_numpy(column.to_numpy()))
    return _none_to_nan(column.to_list())


def _arrow_rows(fields: Any, columns: Iterable[Any], count: int) -> list[Any]:
    return _rows((field.name for field in fields), map(values_of_field, fields, columns), count)


def values_of_field(field: Any, column: Any) -> list[Any]:
    """A column's values. Until pandas registers its extension types, only `field` names them."""
    if (field.metadata or {}).get(b"ARROW:extension:name") == _PERIOD_EXTENSION.encode():
        return _periods(column.is_null().to_pylist())
    return _from_arrow(column)


def _from_arrow(column: Any) -> list[Any]:
    pyarrow, kind = sys.modules["pyarrow"], column.type
    types = pyarrow.types
    if isinstance(column, pyarrow.ChunkedArray):
        return list(chain.from_iterable(map(_from_arrow, column.chunks)))
    if getattr(kind, "extension_name", None) == _PERIOD_EXTENSION:
        return _periods(column.is_null().to_pylist())
    if isinstance(column, pyarrow.ExtensionArray) and kind.storage_type.num_fields:
        return _from_arrow(column.storage)  # Such as a tensor. A UUID converts itself.
    if types.is_dictionary(kind):
        return _decoded(column.indices.to_pylist(), _from_arrow(column.dictionary))
    if types.is_run_end_encoded(kind):
        return _from_arrow(require("pyarrow.compute", _ARROW_PURPOSE).run_end_decode(column))
    if types.is_struct(kind):
        rows = _arrow_rows(kind, column.flatten(), len(column))
        return _with_nulls(rows, column.is_null().to_pylist())
    if types.is_map(kind):
        return _with_nulls(_from_arrow_map(column), column.is_null().to_pylist())
    if types.is_union(kind):
        return [values_of(cell.value) if cell.is_valid else math.nan for cell in column]
    if hasattr(column, "value_lengths"):
        return _lists(_from_arrow(column.flatten()), column.value_lengths().to_pylist())
    if types.is_time(kind):
        return _times_of_day(column.cast(pyarrow.time64("ns")).cast(pyarrow.int64()).to_pylist())
    if types.is_floating(kind) or types.is_timestamp(kind) or types.is_date(kind):
        return list(_from_numpy(column.to_numpy(zero_copy_only=False)))
    is_text = types.is_string(kind) or types.is_large_string(kind)
    if is_text or (types.is_integer(kind) and not column.null_count):
        values = column.to_numpy(zero_copy_only=False).tolist()  # Far quicker than to_pylist.
        return _none_to_nan(values) if column.null_count else list(values)
    return _none_to_nan(column.to_pylist())


def _from_arrow_map(column: Any) -> list[Any]:
    offsets = column.offsets.to_pylist()
    lengths = [end - start for start, end in pairwise(offsets)]
    entries = column.values[offsets[0] : offsets[-1]]
    keys, items = (_lists(_from_arrow(field), lengths) for field in entries.flatten())
    has_text_keys = str(column.type.key_type) in ("string", "large_string", "string_view")
    return _maps(keys, items, has_text_keys=has_text_keys)

"""Finds the records in a JSON object: a map from id to vector, or a list or a map in some key."""

from itertools import chain, islice
from typing import Any

from nearfield.io._cells import Unparsed, storable
from nearfield.io._layout import ID_NAMES, PANDAS_INDEX, VECTOR_NAMES
from nearfield.io._table import SAMPLE_ROWS, Table, UnreadableError, listed
from nearfield.io._vectors import is_number

_METADATA_KEYS = dict.fromkeys(("metadatas", "metadata_dict"), "metadata")
"""As Chroma and LlamaIndex call it."""
_MOST_IN_RECORD = 3
"""An object with more vectors than this, and few other members, maps ids to vectors."""


def is_vector(value: object) -> bool:
    """By a majority of its first elements, so that a bad vector is reported as one."""
    head = value[:8] if isinstance(value, list) else []
    numbers = sum(type(one) in (int, float) or _is_fraction(one) for one in head)
    return isinstance(value, Unparsed) or 2 * numbers >= len(head) > 0


def _is_fraction(text: object) -> bool:
    return isinstance(text, str) and "." in text and is_number(text)


def _has_vector(value: object) -> bool:
    members = list(value.values()) if isinstance(value, dict) else value
    return is_vector(value) or (isinstance(members, list) and any(map(_has_vector, members)))


def _find_records(value: object, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """The paths of the lists and maps whose members are vectors, or objects that have one."""
    if not isinstance(value, dict):
        return [path] if _has_vector(value) and not is_vector(value) else []
    inner = [found for key, one in value.items() for found in _find_records(one, (*path, key))]
    members = list(islice((one for one in value.values() if one is not None), SAMPLE_ROWS))
    vectors = sum(map(is_vector, members))
    is_map = 2 * vectors > len(members) > 1 and vectors >= min(len(members), _MOST_IN_RECORD + 1)
    if is_map and not inner and not _has_id_column(value):
        return [path]
    has_objects = len(members) > 1 and all(
        isinstance(one, dict) and _has_vector(one) for one in members
    )
    # Of a map of maps, the longer one has the records.
    return [path] if has_objects and (not inner or len(value) > len(members[0])) else inner


def _has_id_column(table: dict[str, Any]) -> bool:
    """A map of words may have the word "id" too."""
    columns = (storable(table[name]) for name in ID_NAMES if name in table)
    return any(isinstance(one, list) and float not in map(type, one) for one in columns)


def _rows_of(table: dict[str, Any]) -> list[Any]:
    """Of an object whose members may be columns; otherwise it is one record."""
    first, *others = map(_keys, table.values() or [None])
    are_alike = first and others and all(keys == first for keys in others)
    return _records(table, next(iter(table)), set(table)) if are_alike else [table]


def _of_pandas_split(whole: dict[str, Any]) -> dict[str, Any]:
    """The columns of what `to_json(orient="split")` writes."""
    cells = zip(*map(storable, whole["data"]), strict=True)
    columns = dict(zip(map(str, storable(whole["columns"])), map(list, cells), strict=False))
    return columns | ({PANDAS_INDEX[0]: whole["index"]} if "index" in whole else {})


def records_in(whole: dict[str, Any], wanted: str | None, table: Table) -> list[Any]:
    """`wanted` may name the key that has them. What is left out goes into the table's notes."""
    if whole.keys() - {"index"} == {"columns", "data"}:
        return _rows_of(_of_pandas_split(whole))
    found = _find_records(whole)
    is_map = found == [()] and len(whole) > _MOST_IN_RECORD
    if not is_map and any(is_vector(whole.get(name or "")) for name in (wanted, *VECTOR_NAMES)):
        return [whole]
    if named := [path for path in found if wanted in (".".join(path), *path[-1:])]:
        table.vector = ""
    paths = named or [path for path in found if path and path[-1] in VECTOR_NAMES] or found
    if not paths:
        # Without a column of ids, nothing tells its columns from its rows.
        return [whole] if whole.keys().isdisjoint(ID_NAMES) else _rows_of(whole)
    if len(paths) > 1:
        choices = " or ".join(map(".".join, paths[:3]))
        raise UnreadableError(f"the vectors could be in {choices}. Choose with --vector-column")
    parent, name = {"vector": whole}, "vector"
    for key in paths[0]:
        parent, name = parent[name], key

    # Lists of the same length, or maps with the same keys, are the columns of one table.
    columns = {key for key, one in parent.items() if _keys(one) == _keys(parent[name])}
    outer = dict.fromkeys(chain(whole if paths[0] else (), parent))
    if unused := [key for key in outer if key not in (*paths[0], *columns)]:
        table.notes.append(f"left out, as they are not of one record: {listed(unused)}")
    return _records(parent, name, columns)


def _records(parent: dict[str, Any], name: str, names: set[str]) -> list[Any]:
    """One for each member of the column `name`, with its cell of the other columns."""
    columns = {
        _METADATA_KEYS.get(key, key): storable(one) if isinstance(one, Unparsed) else one
        for key, one in parent.items()
        if key in names
    }
    members = columns.pop(_METADATA_KEYS.get(name, name))
    is_index = bool(columns) and all(str(key).isdigit() for key in _keys(members))

    def record(key: Any) -> dict[str, Any]:
        cells = {column: cells[key] for column, cells in columns.items()}
        cells |= members[key] if isinstance(members[key], dict) else {name: members[key]}
        label = PANDAS_INDEX[0] if is_index else "key" if "id" in cells else "id"
        return ({label: key} if isinstance(key, str) else {}) | cells

    return list(map(record, _keys(members)))


def _keys(value: object) -> Any:
    if isinstance(value, dict):
        return value.keys()
    if isinstance(value, Unparsed):
        return range(value.count(",") + 1)
    return range(len(value)) if isinstance(value, list) else None

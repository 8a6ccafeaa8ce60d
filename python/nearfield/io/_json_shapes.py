"""Finds the records in a JSON object: a map from id to vector, or a list or a map in some key.

Any object or list here may be `Spooled`, and is then judged by its first members.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from nearfield.io._cells import storable
from nearfield.io._json_stream import Spooled, head_of, loaded, members_of
from nearfield.io._layout import ID_NAMES, PANDAS_INDEX, VECTOR_NAMES
from nearfield.io._table import SAMPLE_ROWS, Options, Table, UnreadableError, listed
from nearfield.io._vectors import Numbers, is_number

_Records = Iterator[dict[str, Any]]

_METADATA_KEYS = dict.fromkeys(("metadatas", "metadata_dict"), "metadata")
"""Chroma's and LlamaIndex's names for the metadata."""
_MOST_IN_RECORD = 3
"""An object with more vectors than this, and few other members, maps ids to vectors."""


def is_vector(value: object) -> bool:
    """By a majority of its first elements, so that a bad vector is reported as one."""
    head = elements[:8] if isinstance(elements := head_of(value), list) else []
    numbers = sum(type(one) in (int, float) or _is_fraction(one) for one in head)
    return isinstance(value, Numbers) or 2 * numbers >= len(head) > 0


def _is_fraction(text: object) -> bool:
    return isinstance(text, str) and "." in text and is_number(text)


def _has_vector(value: object) -> bool:
    head = head_of(value)
    members = list(head.values()) if isinstance(head, dict) else head
    return is_vector(value) or (isinstance(members, list) and any(map(_has_vector, members)))


def _shape(value: object) -> tuple[int, int]:
    """Equal for lists of one length, and for objects with the same keys in any order."""
    if isinstance(value, Spooled):
        return value.length, value.key_hash
    if not isinstance(value, (dict, list, Numbers)):
        return -1, 0
    keys = [key for key, _ in members_of(value)]
    return len(keys), sum(map(hash, keys))


def _find_records(value: object, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """The paths of the lists and maps whose members are vectors, or objects that have one."""
    if not isinstance(head := head_of(value), dict):
        return [path] if _has_vector(value) and not is_vector(value) else []
    inner = [found for key, one in head.items() for found in _find_records(one, (*path, key))]
    members = list(islice((one for one in head.values() if one is not None), SAMPLE_ROWS))
    vectors = sum(map(is_vector, members))
    is_map = 2 * vectors > len(members) > 1 and vectors >= min(len(members), _MOST_IN_RECORD + 1)
    if is_map and not inner and not _has_id_column(head):
        return [path]
    has_objects = len(members) > 1 and all(
        isinstance(head_of(one), dict) and _has_vector(one) for one in members
    )
    # In a map of maps, the level with more members has the records.
    is_outer = has_objects and (not inner or _shape(value)[0] > _shape(members[0])[0])
    return [path] if is_outer else inner


def _find_texts(head: dict[str, Any], text: str) -> list[tuple[str, ...]]:
    """The keys whose values are lists of objects that have the key `text`."""
    lists = {key: items for key, one in head.items() if isinstance(items := head_of(one), list)}
    return [
        (key,)
        for key, items in lists.items()
        if any(isinstance(item := head_of(one), dict) and text in item for one in items)
    ]


def _has_id_column(table: dict[str, Any]) -> bool:
    """A map of words may have the word "id" too, but its vector has fractions."""
    columns = (storable(head_of(table[name])) for name in ID_NAMES if name in table)
    return any(isinstance(one, list) and float not in map(type, one) for one in columns)


def records_in(whole: Any, options: Options, table: Table) -> Callable[[], _Records]:
    """Returns a function that goes through the records. `vector_column` may name their key.

    What is left out goes into the table's notes.
    """
    head, wanted = head_of(whole), options.vector_column
    if head.keys() - {"index"} == {"columns", "data"}:
        return partial(_pandas_split, head)
    found = _find_records(whole)
    if options.text:
        found = _find_texts(head, options.text) or found
    is_map = found == [()] and len(head) > _MOST_IN_RECORD
    if not is_map and any(is_vector(head.get(name or "")) for name in (wanted, *VECTOR_NAMES)):
        return lambda: iter([loaded(whole)])
    if named := [path for path in found if wanted in (".".join(path), *path[-1:])]:
        table.vector = ""
    paths = named or [path for path in found if path and path[-1] in VECTOR_NAMES] or found
    if len(paths) > 1:
        choices = " or ".join(map(".".join, paths[:3]))
        raise UnreadableError(f"the vectors could be in {choices}. Choose with --vector-column")
    if not paths:
        # It may have a column for each element. Without ids, nothing tells those from rows.
        columns = dict(members_of(whole))
        shapes = set(map(_shape, columns.values()))
        is_table = len(columns) > 1 and len(shapes) == 1 and min(shapes)[0] > 0
        if is_table and not columns.keys().isdisjoint(ID_NAMES):
            return partial(_records, columns, next(iter(columns)))
        return lambda: iter([loaded(whole)])

    parent, name = {"vector": whole}, "vector"
    for key in paths[0]:
        parent, name = dict(members_of(parent[name])), key
    shape = _shape(parent[name])
    columns = {key: one for key, one in parent.items() if _shape(one) == shape}
    outer = dict.fromkeys(chain(head if paths[0] else (), parent))
    if unused := [key for key in outer if key not in (*paths[0], *columns)]:
        table.notes.append(f"left out, as they are beside the records: {listed(unused)}")
    return partial(_records, columns, name)


def _pandas_split(whole: dict[str, Any]) -> _Records:
    """What `to_json(orient="split")` writes."""
    names = [str(name) for _, name in members_of(whole["columns"])]
    labels = members_of(whole.get("index", []))
    for _, row in members_of(whole["data"]):
        cells = dict(zip(names, (loaded(cell) for _, cell in members_of(row)), strict=False))
        yield (cells | {PANDAS_INDEX[0]: next(labels)[1]}) if "index" in whole else cells


def _records(columns: dict[str, Any], name: str) -> _Records:
    """One for each member of the column `name`, with its cell of each other column."""
    others = {
        _METADATA_KEYS.get(key, key): _finder(column)
        for key, column in columns.items()
        if key != name
    }
    keys = (key for key, _ in members_of(columns[name]))
    is_index = bool(others) and all(str(key).isdigit() for key in islice(keys, SAMPLE_ROWS))
    for key, member in members_of(columns[name]):
        cells = {column: find(key) for column, find in others.items()}
        cells |= value if isinstance(value := loaded(member), dict) else {name: value}
        label = PANDAS_INDEX[0] if is_index else "key" if "id" in cells else "id"
        yield ({label: key} if isinstance(key, str) else {}) | cells


def _finder(column: Any) -> Callable[[Any], Any]:
    """Gives each member once, by its key. It holds only those that come before their turn."""
    members, early = members_of(column), dict[Any, Any]()

    def find(key: Any) -> Any:
        while key not in early:
            early.update([next(members)])
        return loaded(early.pop(key))

    return find

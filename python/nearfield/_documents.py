"""How a framework's documents are kept as records, and how filters on them are translated.

A record holds a document's metadata as it is, and its text under "text". To make room for that, the
document's own keys "text", "_text", "__text" and so on each get one more underscore.
"""

import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

from nearfield._core import Collection
from nearfield._signatures import keywords

TEXT = "text"
_DISPLACED = re.compile(f"_*{TEXT}")
_DISPLACED_OPERATOR = "$\0displaced"
# The start of a JSONPath, if its first key is displaced.
_BEFORE_DISPLACED = re.compile(rf"""\$(\.(?=_*{TEXT}([.\[]|\Z))|\[(["'])(?=_*{TEXT}\3))""")

STORE_OPTIONS = [
    "hybrid",
    *(name for name in keywords(Collection.__init__) if name not in ("text", "embed")),
]
RRF_CONSTANT = 10
"""The constant with which a collection's hybrid search fuses its two rankings."""


def open_collection(
    path: str | PathLike[str] | None, hybrid: bool, options: Mapping[str, Any]
) -> Collection:
    """Opens a store's collection, which indexes the documents' words if it is `hybrid`."""
    return Collection(path, text=TEXT if hybrid else None, **options)


def closeness(distance: float) -> float:
    """Maps a distance to a score from 0 to 1, for which higher is better."""
    return 1 / (1 + distance)


def join(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata of a document's record."""
    own = {f"_{key}" if _is_displaced(key) else key: value for key, value in metadata.items()}
    return {TEXT: text, **own}


def split(stored: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A record's text and its document's metadata. One written by other means may lack text."""
    text = stored.get(TEXT)
    own = {
        key[1:] if _is_displaced(key) else key: value
        for key, value in stored.items()
        if key != TEXT
    }
    return "" if text is None else str(text), own


def stored_filter(given: Any) -> Any:
    """Translates a filter on documents to one on their records. The collection validates it."""
    if isinstance(given, (list, tuple)):
        return [stored_filter(part) for part in given]
    if not isinstance(given, Mapping):
        return given
    where: dict[Any, Any] = {}
    for key, condition in given.items():
        if key in ("$and", "$or", "$not"):
            where[key] = stored_filter(condition)
        elif key == "$atLeast" and isinstance(condition, Mapping):
            where[key] = {name: stored_filter(part) for name, part in condition.items()}
        elif isinstance(key, str) and (start := _BEFORE_DISPLACED.match(key)):
            where[f"{start[0]}_{key[start.end() :]}"] = condition
        elif isinstance(key, str) and _is_displaced(key.partition(".")[0]):
            # "text.a" must reach "a" inside "_text", and a flat key "text.a" but not "_text.a".
            where.setdefault(_DISPLACED_OPERATOR, {})[key] = condition
        else:
            where[key] = condition
    return where


def _is_displaced(key: object) -> bool:
    return isinstance(key, str) and _DISPLACED.fullmatch(key) is not None

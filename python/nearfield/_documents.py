"""How a framework's documents are kept as records, and how filters on them are translated.

A record holds a document's metadata as it is, and its text under "text". To make room for that, the
document's own keys "text", "_text", "__text" and so on each get one more underscore.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_TEXT = "text"
_DISPLACED = re.compile(f"_*{_TEXT}")
_NEGATIONS = {"$ne": "$eq", "$nin": "$in"}


def join(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata of a document's record."""
    own = {f"_{key}" if _is_displaced(key) else key: value for key, value in metadata.items()}
    return {_TEXT: text, **own}


def split(stored: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A record's text and its own metadata. One that was written by other means may lack text."""
    text = stored.get(_TEXT)
    own = {
        key[1:] if _is_displaced(key) else key: value
        for key, value in stored.items()
        if key != _TEXT
    }
    return "" if text is None else str(text), own


def stored_filter(given: Any) -> Any:
    """A filter on documents as one on their records. The collection refuses a malformed one."""
    if isinstance(given, (list, tuple)):
        return [stored_filter(part) for part in given]
    if not isinstance(given, Mapping):
        return given
    where = {}
    dotted = []
    for key, condition in given.items():
        if key in ("$and", "$or", "$not"):
            where[key] = stored_filter(condition)
        elif _is_displaced(key):
            where[f"_{key}"] = condition
        elif isinstance(key, str) and _is_displaced(key.partition(".")[0]):
            dotted += _dotted_filters(key, condition)
        else:
            where[key] = condition
    return {"$and": [where, *dotted]} if dotted else where


def _dotted_filters(key: str, condition: Any) -> list[dict[str, Any]]:
    """Filters that must all hold, for a key such as "text.lang".

    That reaches a key "text.lang", which is stored as it is, and also "lang" inside "text", which
    is displaced. A comparison holds if it does in either place, and a negation if it does in both.
    """
    first, _, rest = key.partition(".")

    def in_either_place(test: Any) -> dict[str, Any]:
        nested = {f"_{first}": {"$exists": True}, f"_{key}": test}
        return {"$or": [{f"{first}\\.{rest}": test}, nested]}

    if not isinstance(condition, Mapping) or not condition:
        return [in_either_place(condition)]
    filters = []
    comparisons = {}
    for operator, operand in condition.items():
        if operator in _NEGATIONS:
            filters.append({"$not": in_either_place({_NEGATIONS[operator]: operand})})
        elif operator == "$exists" and (operand is False or operand is np.False_):
            filters.append({"$not": in_either_place({"$exists": True})})
        else:
            comparisons[operator] = operand
    return [*filters, in_either_place(comparisons)] if comparisons else filters


def _is_displaced(key: object) -> bool:
    return isinstance(key, str) and _DISPLACED.fullmatch(key) is not None

"""Translates LlamaIndex's filters to a Collection's `where`."""

import re
from collections.abc import Sequence
from typing import Any

from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)

from nearfield import _documents
from nearfield._errors import InvalidArgument, bad_argument

Where = dict[str, Any]

DOCUMENT_KEY = "ref_doc_id"
"""The key of a record's metadata that has the id of its node's document."""

_OPERATORS = {
    FilterOperator.EQ: "$eq",
    FilterOperator.NE: "$ne",
    FilterOperator.GT: "$gt",
    FilterOperator.GTE: "$gte",
    FilterOperator.LT: "$lt",
    FilterOperator.LTE: "$lte",
    FilterOperator.IN: "$in",
    FilterOperator.NIN: "$nin",
    FilterOperator.ANY: "$in",
    FilterOperator.TEXT_MATCH: "$contains",
}
_TAKE_LISTS = (FilterOperator.IN, FilterOperator.NIN, FilterOperator.ANY, FilterOperator.ALL)


def where_for(
    filters: MetadataFilters | None,
    node_ids: Sequence[str] | None = None,
    doc_ids: Sequence[str] | None = None,
) -> Where | None:
    """The filter for the nodes that meet all that is given, or None if that is no condition."""
    if filters is not None and not isinstance(filters, MetadataFilters):
        raise bad_argument("filters", filters, "a MetadataFilters")
    parts = [_documents.stored_filter(_group(filters))] if filters else []
    if node_ids is not None:
        parts.append({"$id": {"$in": node_ids}})
    if doc_ids is not None:  # As plain text, since two ids may spell the same date.
        parts.append({f"$.{DOCUMENT_KEY}.strings()": {"$in": doc_ids}})
    return _joined("$and", parts)


def _joined(operator: str, parts: Sequence[Where | None]) -> Where | None:
    """As in LlamaIndex, a group without filters is no condition."""
    given = [part for part in parts if part]
    if len(given) > 1:
        return {operator: given}
    return given[0] if given else None


def _group(group: MetadataFilters) -> Where | None:
    parts = [
        _group(part) if isinstance(part, MetadataFilters) else _test(part) for part in group.filters
    ]
    if group.condition in (None, FilterCondition.AND):
        return _joined("$and", parts)
    any_part = _joined("$or", parts)
    return {"$not": any_part} if any_part and group.condition == FilterCondition.NOT else any_part


def _test(test: MetadataFilter) -> Where:
    key = re.sub(r"^\$|\\", r"\\\g<0>", test.key)  # A key is never an operator or an escape.
    operator, value = test.operator, test.value
    values = value if isinstance(value, list) else [value]
    is_no_list = {"$not": {key: {"$size": {"$gte": 0}}}}
    if operator in _OPERATORS:
        return {key: {_OPERATORS[operator]: values if operator in _TAKE_LISTS else value}}
    if operator == FilterOperator.ALL:
        return {"$and": [{key: {"$eq": one}} for one in values] or [{key: {"$exists": True}}]}
    if operator == FilterOperator.CONTAINS:  # Python's `in`: an element of a list, or a substring.
        substring = [{key: {"$contains": value}, **is_no_list}] if isinstance(value, str) else []
        return {"$or": [{key: {"$eq": value}}, *substring]}
    if operator == FilterOperator.IS_EMPTY:
        is_blank = {key: {"$in": [None, ""]}, **is_no_list}
        return {"$or": [{key: {"$exists": False}}, {key: {"$size": 0}}, is_blank]}
    is_caseless = operator == FilterOperator.TEXT_MATCH_INSENSITIVE
    raise InvalidArgument(
        f'NearfieldVectorStore cannot filter "{test.key}" by FilterOperator.{operator.name}'
        + ("; store the value in lower case, and use TEXT_MATCH" if is_caseless else "")
    )

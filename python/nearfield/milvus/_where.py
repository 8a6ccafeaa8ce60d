"""Translates Milvus's filter expressions into the library's `where`.

Names become JSON paths and constants become operands, so no text of a user's becomes an operator.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from nearfield.milvus._expression import (
    ARITHMETIC,
    COMPARISONS,
    Constant,
    Name,
    Node,
    Operation,
    calculate,
    parse,
)
from nearfield.milvus._parameters import read_json
from nearfield.milvus._schema import Schema, key_of
from nearfield.milvus._status import Refusal, unsupported
from nearfield.milvus._subject import (
    ALWAYS,
    ID_NUMBER,
    NEVER,
    Subject,
    Where,
    all_of,
    any_of,
    kind_of,
)
from nearfield.milvus._view import View

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONTAINS = ("array_contains()", "json_contains()")
_CONTAINS_ALL = ("array_contains_all()", "json_contains_all()")
_CONTAINS_ANY = ("array_contains_any()", "json_contains_any()")
_TEXT_MATCHES = {"text_match()": "any", "phrase_match()": "phrase"}
_ENGLISH = {
    "stem": "english",
    "stop_words": re.findall(
        r"\w+",
        "a an and are as at be but by for if in into is it no not of on or such that the their "
        "then there these they this to was will with",
    ),
}
_LENGTHS = {"==": "$eq", "!=": "$ne", "<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"}
_MAX_DISTINCT_VALUES = 1 << 20

_USAGE = {
    **dict.fromkeys(("in", *_CONTAINS_ALL, *_CONTAINS_ANY), "a field and a list"),
    **dict.fromkeys(("like", *_TEXT_MATCHES), "a field and a string"),
    **dict.fromkeys(_CONTAINS, "a field and a value"),
    "exists": "a field",
}


def where_of(view: View, expression: str, templates: Mapping[str, Any]) -> Where:
    """Matches the records that meet the expression, and that the schema can show."""
    where = condition_of(view, expression, templates)
    is_list_of_ids = "$in" in where.get("$id", ())
    return where if is_list_of_ids else all_of(where, visible(view.schema))


def condition_of(view: View, expression: str, templates: Mapping[str, Any]) -> Where:
    """`templates` has a TemplateValue for each name."""
    if not expression.strip():
        return ALWAYS
    tree = parse(expression, {name: _template_value(one) for name, one in templates.items()})
    return _translate(view, tree, holds=True)


def visible(schema: Schema) -> Where:
    """Matches the records whose ids the primary key can hold."""
    return {ID_NUMBER: {"$lt": 2**63}} if schema.has_integer_ids else ALWAYS


def primary_key_of(schema: Schema) -> str:
    return ID_NUMBER if schema.has_integer_ids else "$id"


def _template_value(message: Any) -> Any:
    """Reads a TemplateValue, or a TemplateArrayValue."""
    if not (fields := message.ListFields()):
        return []
    member, value = fields[0][0].name, fields[0][1]
    if member == "array_val":
        return _template_value(value)
    if member == "array_data":
        return list(map(_template_value, value.data))
    if member == "json_data":
        return [read_json(text, "a value of filter_params") for text in value.data]
    return value.data[:] if member.endswith("_data") else value


def _translate(view: View, node: Node, *, holds: bool) -> Where:
    """Matches the records for which a condition is true or, without `holds`, false."""

    def subject(name: Name) -> Subject:
        return Subject.of(name, view.schema)

    match node:
        case Constant(bool(value)):
            return ALWAYS if value == holds else NEVER
        case Name():
            return subject(node).is_in([True], holds=holds)
        case Operation("not", (operand,)):
            return _translate(view, operand, holds=not holds)
        case Operation("and" | "or" as name, operands):
            join = all_of if (name == "and") == holds else any_of
            return join(*(_translate(view, operand, holds=holds) for operand in operands))
        case Operation(name, (left, right)) if name in COMPARISONS:
            return _comparison(view, name, left, right, holds=holds)
        case Operation("exists", (Name() as field,)):
            return subject(field).exists(holds=holds)
        case Operation("in", (Name() as field, Constant(list(values)))):
            return subject(field).is_in(values, holds=holds)
        case Operation("like", (Name() as field, Constant(str(pattern)))):
            text = subject(field)
            return text.test("string", {text.key("string"): {"$like": pattern}}, holds=holds)
        case Operation(name, (Name() as field, Constant(str(words)))) if name in _TEXT_MATCHES:
            text = subject(field)
            tokens = {_TEXT_MATCHES[name]: words, **(_ENGLISH if text.field.language else {})}
            return text.test("string", {text.key("string"): {"$tokens": tokens}}, holds=holds)
        case Operation(name, (Name() as field, Constant(value))) if name in _CONTAINS:
            return subject(field).contains([value], needs_all=False, holds=holds)
        case Operation(name, (Name() as field, Constant(list(values)))) if name in (
            _CONTAINS_ALL + _CONTAINS_ANY
        ):
            return subject(field).contains(values, needs_all=name in _CONTAINS_ALL, holds=holds)
        case Operation(name) if name in _USAGE:
            raise Refusal(f"cannot parse expression: {name} takes {_USAGE[name]}")
        case Operation(name) if name not in (*ARITHMETIC, "array_length()"):
            raise unsupported(f"the function {name} in an expression")
    raise Refusal("cannot parse expression: a value stands where a condition is needed")


def _comparison(view: View, name: str, left: Node, right: Node, *, holds: bool) -> Where:
    match left, right:
        case Constant(one), Constant(other):
            if kind_of(one) != kind_of(other) or kind_of(one) == "list":
                raise Refusal(f"cannot parse expression: {name} cannot compare these constants")
            return ALWAYS if COMPARISONS[name](one, other) == holds else NEVER
        case Constant(), _:
            return _comparison(view, _MIRRORED[name], right, left, holds=holds)
        case Name(), Constant(value):
            return Subject.of(left, view.schema).compare(name, value, holds=holds)
        case Operation(), Constant(value) if kind_of(value) == "number":
            return _number_comparison(view, name, left, value, holds=holds)
        case Operation(), Constant():
            raise Refusal("cannot parse expression: a calculation compares only with a number")
    raise unsupported("comparing a field with another field")


def _number_comparison(view: View, name: str, left: Node, value: float, *, holds: bool) -> Where:
    match left:
        case Operation("array_length()", (Name() as field,)):
            subject = Subject.of(field, view.schema)
            size = {key_of(*subject.steps): {"$size": {_LENGTHS[name]: value}}}
            return subject.test("list", size, holds=holds)
        case Operation("%", (Name() as field, Constant(int(divisor)))) if name in (
            "==",
            "!=",
        ) and isinstance(value, int):
            subject = Subject.of(field, view.schema)
            remainder = {subject.key("number"): {"$mod": [divisor, value]}}
            return subject.test("number", remainder, holds=holds == (name == "=="))
    # The library has no other arithmetic, so it is done here, once for each distinct value.
    field, function = _function_of(left)
    subject = Subject.of(field, view.schema)
    key, is_number = subject.key("number"), subject.is_a("number")
    distinct = view.collection.facets(key, is_number, limit=_MAX_DISTINCT_VALUES + 1)
    if len(distinct) > _MAX_DISTINCT_VALUES:
        raise unsupported(f"arithmetic on a field with over {_MAX_DISTINCT_VALUES:,} values")
    try:
        passing = [
            one
            for one, _ in distinct
            if COMPARISONS[name](function(subject.number(one)), value) == holds
        ]
    except (ArithmeticError, ValueError) as error:
        raise Refusal(f"the arithmetic on {subject.field} fails: {error}") from None
    return subject.test("number", {key: {"$in": passing}}, holds=True)


def _function_of(node: Node) -> tuple[Name, Callable[[float], float]]:
    """The one field in a calculation, and what the calculation makes of its value."""
    match node:
        case Name():
            return node, lambda value: value
        case Operation(name, (inner, Constant(constant))) if name in ARITHMETIC:
            field, function = _function_of(inner)
            return field, lambda value: calculate(name, function(value), constant)
        case Operation(name, (Constant(constant), inner)) if name in ARITHMETIC:
            field, function = _function_of(inner)
            return field, lambda value: calculate(name, constant, function(value))
        case Operation(name) if name in ARITHMETIC:
            raise unsupported("arithmetic on more than one field")
    raise unsupported(f"{node.name if isinstance(node, Operation) else node} inside a comparison")

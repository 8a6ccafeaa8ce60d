"""The tests of one value in an expression, as filters of the library.

Milvus's logic has three values. A test is unknown for a value that is missing, null or of another
type, and neither it nor its negation matches then. So each test takes `holds`: whether to match the
records for which it is true, or those for which it is false.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pymilvus.grpc_gen import schema_pb2 as types

from nearfield.milvus._expression import Name
from nearfield.milvus._field import PLAIN_TYPES, Field, shortest_decimals
from nearfield.milvus._schema import DYNAMIC, Schema, key_of
from nearfield.milvus._status import Refusal, unsupported

Where = dict[str, Any]

ALWAYS: Where = {}
NEVER: Where = {"$not": {}}
ID_NUMBER = "$idNumber"

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list"}
_STORED_TYPES = {"number": ["integer", "float"]}
_BOUNDS = {"<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FLOAT_MAX = 3.4028234e38
_MAX_LIST = 256


def all_of(*parts: Where) -> Where:
    return _joined("$and", parts, ALWAYS, NEVER)


def any_of(*parts: Where) -> Where:
    return _joined("$or", parts, NEVER, ALWAYS)


def negated(where: Where) -> Where:
    return NEVER if where == ALWAYS else where.get("$not", {"$not": where})


def _joined(name: str, parts: Sequence[Where], neutral: Where, decisive: Where) -> Where:
    """Flattens nested parts, since the library's filters nest only 32 deep."""
    if decisive in parts:
        return decisive
    flat = [one for part in parts if part != neutral for one in part.get(name, [part])]
    return {name: flat} if len(flat) > 1 else flat[0] if flat else neutral


@dataclass(frozen=True)
class Subject:
    """What a name in an expression stands for."""

    field: Field
    type: int
    """That of the value itself, which differs from the field's for an element of an array."""
    steps: tuple[str | int, ...]

    @classmethod
    def of(cls, name: Name, schema: Schema) -> "Subject":
        if schema.is_dynamic and name.field not in schema.fields:
            steps = name.steps if name.field == DYNAMIC else (name.field, *name.steps)
            if not steps:
                raise Refusal(f'{DYNAMIC} needs a key, as in {DYNAMIC}["color"]')
            return cls(Field(str(steps[0]), types.JSON), types.JSON, steps)
        field = schema.field(name.field)
        if field.is_vector:
            raise Refusal(f"an expression cannot test {field}")
        subject = cls(field, field.type, (field.name,))
        for step in name.steps:
            subject = subject._at(step)
        return subject

    def _at(self, step: str | int) -> "Subject":
        if self.type != types.JSON and not (self.type == types.Array and isinstance(step, int)):
            raise Refusal(f"{self.field} has no element [{step!r}]")
        inner = self.field.element_type or types.JSON
        return replace(self, type=inner, steps=(*self.steps, step))

    def key(self, kind: str) -> str:
        """The key that has the subject's values of one kind."""
        if self.field.is_primary:
            return ID_NUMBER if kind == "number" else "$id"
        return key_of(*self.steps) + (".strings()" if kind == "string" else "")

    def number(self, stored: float) -> float:
        """Another program may have stored an integer in a Float or Double field."""
        return float(stored) if PLAIN_TYPES.get(self.type) is float else stored

    def is_a(self, kind: str) -> Where:
        """Refuses a kind that the subject's declared type rules out."""
        own = "list" if self.type == types.Array else _KINDS.get(PLAIN_TYPES.get(self.type, dict))
        if own not in (None, kind):
            raise Refusal(f"cannot parse expression: {self.field} has no {kind} to compare")
        if self.field.is_primary:
            return ALWAYS
        return {f"{key_of(*self.steps)}.type()": {"$in": _STORED_TYPES.get(kind, [kind])}}

    def exists(self, *, holds: bool) -> Where:
        is_set = {f"{key_of(*self.steps)}.type()": {"$except": ["null"]}}
        where = ALWAYS if self.field.is_primary else is_set
        return where if holds else negated(where)

    def test(self, kind: str, where: Where, *, holds: bool) -> Where:
        """`where` is the test for values of that kind."""
        is_a = self.is_a(kind)
        if not holds:
            return all_of(is_a, negated(where))
        # The library would also look inside a list, which only JSON can have in place of a value.
        return all_of(is_a, where) if self.type == types.JSON or where == ALWAYS else where

    def compare(self, name: str, value: Any, *, holds: bool) -> Where:
        if name in ("==", "!="):
            return self.is_in([value], holds=holds == (name == "=="))
        kind = kind_of(value)
        if kind in ("boolean", "list"):
            raise Refusal(f"cannot parse expression: {name} takes a number or a string")
        bound = _BOUNDS[name if holds else _OPPOSITES[name]]
        return self.test(kind, {self.key(kind): {bound: self._stored([value])[0]}}, holds=True)

    def is_in(self, values: Sequence[Any], *, holds: bool) -> Where:
        if not values:
            return NEVER if holds else self.exists(holds=True)
        groups = _by_kind(values).items()
        return any_of(
            *(self.test(kind, self._equals(kind, some), holds=holds) for kind, some in groups)
        )

    def contains(self, values: Sequence[Any], *, needs_all: bool, holds: bool) -> Where:
        self.is_a("list")
        element, by_kind = self._at(0), _by_kind(values)
        if needs_all and len(values) > _MAX_LIST:
            raise unsupported(f"looking for all of more than {_MAX_LIST} values")
        if "list" in by_kind:
            raise unsupported("looking for a list inside a list")
        tests = []
        for kind, some in by_kind.items():
            element.is_a(kind)
            stored = element._stored(some)
            groups = [[one] for one in stored] if needs_all else [stored]
            tests += [{self.key(kind): {"$in": group}} for group in groups]
        return self.test("list", (all_of if needs_all else any_of)(*tests), holds=holds)

    def _equals(self, kind: str, values: list[Any]) -> Where:
        if kind == "list":
            self.is_a(kind)
            elements = [element for one in values for element in one]
            if len(values) + len(elements) > _MAX_LIST or list in map(type, elements):
                raise unsupported(f"comparing with nested lists, or over {_MAX_LIST} elements")
            return any_of(*map(self._equals_list, values))
        if self.field.is_primary and kind == "number":  # Ids are looked up, and not scanned.
            return {"$id": {"$in": [str(int(one)) for one in values if _is_int64(one)]}}
        return {self.key(kind): {"$in": self._stored(values)}}

    def _equals_list(self, elements: list[Any]) -> Where:
        each = (self._at(index).is_in([one], holds=True) for index, one in enumerate(elements))
        return all_of({key_of(*self.steps): {"$size": len(elements)}}, *each)

    def _stored(self, values: list[Any]) -> list[Any]:
        """Rounds numbers as a Float field does, so that 4.7 finds 4.7."""
        if self.type != types.Float or kind_of(values[0]) != "number":
            return values
        return shortest_decimals([min(max(one, -_FLOAT_MAX), _FLOAT_MAX) for one in values])


def kind_of(value: object) -> str:
    if type(value) not in _KINDS:
        raise Refusal("an expression takes only booleans, numbers, strings and lists as values")
    return _KINDS[type(value)]


def _by_kind(values: Sequence[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for value in values:
        groups.setdefault(kind_of(value), []).append(value)
    return groups


def _is_int64(value: float) -> bool:
    return -(2**63) <= value < 2**63 and value == int(value)

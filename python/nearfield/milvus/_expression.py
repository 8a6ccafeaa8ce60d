"""Parses Milvus's filter expressions into trees, and works out their constant arithmetic."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from nearfield.milvus._status import Refusal, unsupported
from nearfield.milvus._tokens import Token, bad_expression, tokens_of

MAX_LENGTH = 1 << 22
MAX_DEPTH = 100
MAX_OPERATIONS = 4096

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = ("+", "-", "*", "/", "%", "**")

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 9)
_PRECEDENCE = {
    "or": _OR,
    "and": _AND,
    **dict.fromkeys((*COMPARISONS, "in", "not", "like", "is"), _COMPARISON),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "**": _POWER,
}
_NOT_BUILT = ("&", "|", "^", "~", "<<", ">>", "=~", "!~")


@dataclass(frozen=True)
class Constant:
    value: Any
    """A boolean, a number, a string, or a list of constants' values."""


@dataclass(frozen=True)
class Name:
    field: str
    steps: tuple[str | int, ...] = ()
    """The keys and indexes in brackets after the field."""


@dataclass(frozen=True)
class Operation:
    name: str
    """An operator, or a function's name in lower case followed by "()"."""
    operands: tuple["Node", ...]


Node = Constant | Name | Operation


def parse(text: str, templates: Mapping[str, Any]) -> Node:
    """`templates` has the value of each {name}. A value is only ever a constant."""
    if len(text) > MAX_LENGTH:
        raise Refusal(f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    return _Parser(text, templates).parse()


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def calculate(name: str, left: float, right: float) -> float:
    """Integers divide towards zero, as in C. Raises ArithmeticError or ValueError."""
    are_integers = isinstance(left, int) and isinstance(right, int)
    if name == "**":
        return math.pow(left, right)
    if name == "/" and not are_integers:
        return left / right
    if name in "/%":
        remainder = abs(left) % abs(right) * (-1 if left < 0 else 1)
        return remainder if name == "%" else (left - remainder) // right
    return left + right if name == "+" else left - right if name == "-" else left * right


class _Parser:
    """Parses by precedence climbing."""

    def __init__(self, text: str, templates: Mapping[str, Any]) -> None:
        self._tokens = tokens_of(text)
        self._templates = templates
        self._token = next(self._tokens)
        self._depth = 0
        self._operations = 0

    def parse(self) -> Node:
        node = self._expression(_OR)
        if self._token.kind != "end":
            raise self._unexpected("an operator")
        return node

    def _take(self) -> Token:
        token, self._token = self._token, next(self._tokens, self._token)
        return token

    def _accept(self, kind: str) -> bool:
        return self._token.kind == kind and bool(self._take())

    def _expect(self, kind: str) -> Token:
        if self._token.kind != kind:
            raise self._unexpected("a name" if kind == "name" else repr(kind))
        return self._take()

    def _bad(self, problem: str) -> Refusal:
        return bad_expression(problem, self._token.position)

    def _unexpected(self, expected: str) -> Refusal:
        kind, value, _ = self._token
        if kind in _NOT_BUILT:
            return unsupported(f"the operator {kind} in an expression")
        found = "the end" if kind == "end" else repr(value)[:40]
        return self._bad(f"expected {expected}, but found {found}")

    def _operation(self, name: str, *operands: Node) -> Operation:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise self._bad(f"it has over {MAX_OPERATIONS:,} operations; use `in` for many values")
        return Operation(name, operands)

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._bad(f"it nests more than {MAX_DEPTH} deep")

    def _expression(self, least: int) -> Node:
        """Reads an operand, and the operators after it whose precedence is at least `least`."""
        depth = self._depth
        self._deepen()
        node = self._operand()
        while (precedence := _PRECEDENCE.get(self._token.kind, 0)) >= least:
            self._deepen()
            name = self._take().kind
            if precedence == _COMPARISON:
                node = self._comparison(name, node)
            elif precedence > _COMPARISON:
                node = self._arithmetic(name, node, self._expression(precedence + 1))
            else:
                operands = [node, self._expression(precedence + 1)]
                while self._accept(name):
                    operands.append(self._expression(precedence + 1))
                    self._operation(name)
                node = self._operation(name, *operands)
        self._depth = depth
        return node

    def _comparison(self, name: str, left: Node) -> Node:
        if name == "not":
            positive = "like" if self._accept("like") else self._expect("in").kind
            return self._operation("not", self._comparison(positive, left))
        if name == "is":
            is_negated = self._accept("not")
            self._expect("null")
            exists = self._operation("exists", left)
            return exists if is_negated else self._operation("not", exists)
        right = self._expression(_SUM)
        first = self._operation(name, left, right)
        if name[0] in "<>" and self._token.kind in (name[0], f"{name[0]}="):  # 1 < n < 4
            second = self._operation(self._take().kind, right, self._expression(_SUM))
            return self._operation("and", first, second)
        return first

    def _arithmetic(self, name: str, left: Node, right: Node) -> Node:
        if any(isinstance(one, Constant) and not is_number(one.value) for one in (left, right)):
            raise self._bad(f"{name} takes only numbers")
        if name in "/%" and right == Constant(0):
            raise self._bad("it divides by zero")
        if not (isinstance(left, Constant) and isinstance(right, Constant)):
            return self._operation(name, left, right)
        try:
            return self._constant(calculate(name, left.value, right.value))
        except (ArithmeticError, ValueError):
            raise self._bad(f"{left.value} {name} {right.value} has no finite value") from None

    def _constant(self, value: object) -> Constant:
        if isinstance(value, int) and abs(value) > 2**63:
            raise self._bad(f"{value} does not fit in 64 bits")
        if isinstance(value, float) and not math.isfinite(value):
            raise self._bad("a number is not finite")
        return Constant(value)

    def _operand(self) -> Node:
        if self._token.kind not in ("constant", "name", "not", "exists", *"+-([{"):
            raise self._unexpected("a field or a value")
        token = self._take()
        match token.kind:
            case "constant":
                return self._constant(token.value)
            case "name" if self._accept("("):
                return self._operation(f"{token.value.lower()}()", *self._list(")"))
            case "name":
                return Name(token.value, self._steps())
            case "not":
                return self._operation("not", self._expression(_NOT))
            case "exists":
                return self._operation("exists", self._expression(_SUM))
            case "(":
                node = self._expression(_OR)
                self._expect(")")
                return node
            case "[":
                return Constant([self._value(element) for element in self._list("]")])
            case "{":
                name = self._expect("name").value
                if name not in self._templates:
                    raise self._bad(f"filter_params has no value for {{{name}}}")
                self._expect("}")
                return self._constant(self._templates[name])
            case sign:
                return self._arithmetic(sign, Constant(0), self._expression(_SIGN))

    def _value(self, node: Node) -> Any:
        if not isinstance(node, Constant):
            raise self._bad("only constants can be in brackets")
        return node.value

    def _list(self, closing: str) -> list[Node]:
        nodes = []
        while not self._accept(closing):
            nodes.append(self._expression(_OR))
            if self._token.kind == "=":
                raise unsupported("a function's named options, such as minimum_should_match")
            if self._token.kind != closing:
                self._expect(",")
        return nodes

    def _steps(self) -> tuple[str | int, ...]:
        steps = []
        while self._accept("["):
            step = self._value(self._expression(_SUM))
            if not (isinstance(step, str) or (type(step) is int and 0 <= step < 2**31)):
                raise self._bad("a subscript is a string, or an integer from 0")
            self._expect("]")
            steps.append(step)
        return tuple(steps)

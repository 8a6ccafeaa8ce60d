"""Reads the options that Milvus passes as pairs of strings."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pymilvus.grpc_gen import common_pb2

from nearfield.milvus._status import Refusal, unsupported


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it has {name}")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def read_json(text: str | bytes, what: str) -> Any:
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode())
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{what} is not valid JSON: {error}") from None


def as_pairs(options: Mapping[str, object]) -> list[Any]:
    return [
        common_pb2.KeyValuePair(key=key, value=one if isinstance(one, str) else json.dumps(one))
        for key, one in options.items()
    ]


class Parameters(dict[str, Any]):
    """The pairs, together with the members of the JSON object that the pair "params" has."""

    def __init__(self, pairs: Iterable[Any]) -> None:
        given = {pair.key: pair.value for pair in pairs}
        inner = read_json(given.pop("params", "") or "{}", "params") or {}
        if not isinstance(inner, dict):
            raise Refusal("params must be a JSON object")
        super().__init__(
            {key: value for key, value in (inner | given).items() if value is not None}
        )

    def refuse(self, names: Collection[str]) -> None:
        for name in names:
            if self.get(name):
                raise unsupported(f"the option {name}")

    def integer(self, name: str, least: int, most: int, default: int | None = None) -> int:
        try:
            if least <= (value := int(str(self.get(name, default)))) <= most:
                return value
        except ValueError:
            pass
        raise self._bad(name, f"an integer from {least:,} to {most:,}")

    def number(self, name: str, default: float) -> float:
        try:
            if not math.isnan(value := float(str(self.get(name, default)))):
                return value
        except ValueError:
            pass
        raise self._bad(name, "a number")

    def flag(self, name: str, *, default: bool = False) -> bool:
        return str(self.get(name, default)).lower() == "true"

    def json(self, name: str, default: object) -> Any:
        value = self.get(name, default)
        return read_json(value, name) if isinstance(value, str) else value

    def _bad(self, name: str, expected: str) -> Refusal:
        given = repr(self[name])[:60] if name in self else "missing"
        return Refusal(f"{name} is {given}, but it must be {expected}")

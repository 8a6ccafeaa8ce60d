"""A collection on another program's server: its URL, its key, and what is read from it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import nearfield as nf

Spec = nf.Dense | nf.Sparse | nf.Multi | nf.Text

TIMEOUT_SECONDS = 120
"""For each request."""

_URL = re.compile(r"(qdrant|milvus)(\+\w+)?://")
_PORTS = {"qdrant": 6333, "milvus": 19530}
_KEY_VARIABLES = {"qdrant": "QDRANT_API_KEY", "milvus": "MILVUS_TOKEN"}
_NUMBERS_PER_PAGE = 1 << 18
_VECTORS_PER_MULTI_VECTOR = 128
"""Only a guess, for the size of a page."""


class Row(NamedTuple):
    id: str
    vectors: dict[str, Any]
    metadata: dict[str, Any]


@dataclass
class Remote:
    fields: dict[str, Spec]
    count: int
    """How many records the server said that it had."""
    pages: Iterator[list[Row]]
    properties: dict[str, Any] = field(default_factory=dict)
    """The settings with which `nearfield serve` shows the collection as its source did."""


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def page_size(fields: dict[str, Spec]) -> int:
    numbers = sum(
        (spec.dim or 0) * (_VECTORS_PER_MULTI_VECTOR if isinstance(spec, nf.Multi) else 1)
        for spec in fields.values()
        if isinstance(spec, (nf.Dense, nf.Multi))
    )
    return min(max(_NUMBERS_PER_PAGE // max(numbers, 1), 8), 1000)


def unknown_metric(metric: str, vector: str) -> nf.InvalidArgument:
    return nf.InvalidArgument(
        f"the vector {vector!r} has the metric {metric}, which nearfield lacks; "
        "choose another with --metric"
    )


@dataclass(frozen=True)
class Address:
    url: str
    kind: str
    """"qdrant" or "milvus"."""
    server: str
    """The URL that the server's own client takes."""
    database: str
    collection: str
    key: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """No error quotes the URL, which may have a password."""
        kind, _, transport = url.partition("://")[0].partition("+")
        variable = _KEY_VARIABLES[kind]
        if "@" in url or "?" in url or "#" in url:
            raise nf.InvalidArgument(f"the URL cannot have a key or options; set {variable}")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or _PORTS[kind]
            *databases, collection = map(unquote, parts.path.strip("/").split("/"))
        except ValueError:
            host, port, databases, collection = None, 0, [], ""
        is_too_deep = len(databases) > (kind == "milvus")
        if not host or not collection or is_too_deep or transport not in ("", "http", "https"):
            raise nf.InvalidArgument(
                f"the URL must be like {kind}://HOST:PORT/COLLECTION, or {kind}+https:// for TLS"
            )
        key = os.environ.get(variable, "").strip() or None
        if key and not (key.isascii() and key.isprintable()):
            raise nf.InvalidArgument(f"{variable} must be printable ASCII")
        server = f"{transport or 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        return cls(url, kind, server, "".join(databases), collection, key)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns any failure of the server's client into an Error that does not have the key."""
        try:
            yield
        except (MemoryError, nf.OutOfMemory):
            raise
        except Exception as error:
            cause = " ".join(str(error).split()) or type(error).__name__
            cause = cause.replace(self.key, "***") if self.key else cause
            if re.search("unauth|forbidden|permission|connection params", cause, re.IGNORECASE):
                cause = f"{cause[:300]}. The key comes from {_KEY_VARIABLES[self.kind]}"
            kind = nf.InvalidArgument if isinstance(error, nf.InvalidArgument) else nf.Error
            raise kind(f"{self.url}: {cause[:500]}") from None

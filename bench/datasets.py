"""Real rows and queries, for the cases whose results depend on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import photo_sift, text_set
from bench.accelerator import ROWS_PER_CHUNK
from bench.arrays import Array, to_numpy
from bench.context import Context
from bench.workload import ROW_SEED, short_count
from nearfield import _fashion_mnist

QUERIES = 10_000
ROWS_PER_CLUSTER = 1000


@dataclass(frozen=True)
class Dataset:
    title: str
    rows: int
    metric: str
    source: Callable[[Context, int, int], NDArray[Any]]
    """Given the numbers of queries and rows, returns the queries and then at least those rows."""

    def __str__(self) -> str:
        return f"{self.title} {short_count(self.rows)}"

    def load(self, context: Context) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The rows and the queries, on the host."""
        queries, rows = context.queries(QUERIES), context.rows(self.rows)
        vectors = context.keep(
            self, lambda: self.source(context, queries, rows)[: queries + rows].astype(np.float32)
        )
        return vectors[queries:], vectors[:queries]

    def load_on_device(self, context: Context) -> tuple[Array, Array]:
        """The rows and the queries as float32 on the accelerator, with no copy on the host."""
        accelerator = context.accelerator
        queries, rows = context.queries(QUERIES), context.rows(self.rows)

        def upload() -> Array:
            source = self.source(context, queries, rows)[: queries + rows]
            return accelerator.torch.asarray(source, device=accelerator.name).float()

        vectors = context.keep(("on the device", self), upload)
        return vectors[queries:], vectors[:queries]


def clustered(context: Context, count: int, dim: int) -> NDArray[np.float32]:
    """Rows around random centres, with most of their spread in a few directions, on the host."""
    accelerator, count = context.accelerator, context.rows(count)
    centres = accelerator.normal(max(1, count // ROWS_PER_CLUSTER), dim, ROW_SEED)
    spread = 1 / (1 + accelerator.torch.arange(dim, device=accelerator.name) / 8)
    rows = accelerator.normal(count, dim, ROW_SEED + 1).add_(
        centres[accelerator.permutation(count) % len(centres)]
    )
    return to_numpy(rows.mul_(spread))


def clustered_halves(context: Context, count: int, dim: int) -> Array:
    """Like `clustered`, but as f16 on the accelerator, and made in chunks so that many fit."""
    accelerator, torch = context.accelerator, context.accelerator.torch
    centres = accelerator.normal(max(1, count // ROWS_PER_CLUSTER), dim, ROW_SEED)
    spread = 1 / (1 + torch.arange(dim, device=accelerator.name) / 8)
    owners = accelerator.permutation(count) % len(centres)
    rows = torch.empty(count, dim, dtype=torch.float16, device=accelerator.name)
    for first in range(0, count, ROWS_PER_CHUNK):
        own = centres[owners[first : first + ROWS_PER_CHUNK]]
        noise = accelerator.normal(len(own), dim, ROW_SEED + 1 + first)
        rows[first : first + len(own)] = (own + noise) * spread
    return rows


def _fashion(_context: Context, queries: int, _rows: int) -> NDArray[Any]:
    data = _fashion_mnist.load()
    return np.concatenate([data.test_images[:queries], data.train_images])


def _photo_sift(context: Context, _queries: int, _rows: int) -> NDArray[Any]:
    settings = context.settings
    load = photo_sift.sample if settings.quick else photo_sift.load
    return load(settings.photos, settings.threads)


def _embedded(kind: text_set.Kind, context: Context, queries: int, rows: int) -> NDArray[Any]:
    return text_set.load(kind, queries, rows, context.settings.dictionaries, context.settings.model)


def _e5(context: Context, queries: int, rows: int) -> NDArray[Any]:
    return text_set.load_e5(queries + rows, context.settings.dictionaries)


FASHION_MNIST = Dataset("Fashion-MNIST", 60_000, "euclidean", _fashion)
PHOTO_SIFT = Dataset("Photo-SIFT", 10**6, "euclidean", _photo_sift)
TEXT = Dataset("Text", text_set.PASSAGE_ROWS, "cosine", partial(_embedded, "text"))
WIDE = Dataset("Wide", text_set.PASSAGE_ROWS, "cosine", partial(_embedded, "wide"))
TOKENS = Dataset("Tokens", text_set.TOKEN_ROWS, "cosine", partial(_embedded, "tokens"))
E5 = Dataset("e5", text_set.PASSAGE_ROWS, "cosine", _e5)

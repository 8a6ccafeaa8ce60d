"""Generated records, and files of them that are built once and copied for each case."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.case import Case
from bench.context import Context
from bench.groups.writes import BATCH, Batch, require_gpu_for_large_graph
from bench.recall import GroundTruth
from bench.results import Measured
from bench.workload import QUERY_SEED, ROW_SEED, short_count

INTRINSIC_DIM = 16
QUICK_RECORDS = 1_000
BASIS_SEED, WRITE_SEED = 100, 101


@dataclass(frozen=True)
class Shape:
    """A collection's size and settings."""

    records: int
    dim: int = 128
    storage: str = "f32"
    index: str = "flat"

    def case(self, title: str, run: Callable[[Context, "Shape"], Measured]) -> Case:
        """The case that calls `run` with this shape, or with a small one in a quick run."""

        def run_with_shape(context: Context) -> Measured:
            shape = replace(self, records=QUICK_RECORDS) if context.settings.quick else self
            if shape.index == "hnsw":
                require_gpu_for_large_graph(context, shape.records)
            # In a quick run, cases that differ only in size are the same, and so run once.
            return context.keep((run, shape), lambda: run(context, shape))

        return Case(f"{title} {short_count(self.records)}x{self.dim}", run_with_shape)


class Source:
    """A repeatable stream of records for one thread. The vectors have a low intrinsic dimension."""

    def __init__(self, shape: Shape, seed: int = WRITE_SEED) -> None:
        self._records = shape.records
        self._random = np.random.default_rng(seed)
        self._basis = np.random.default_rng(BASIS_SEED).standard_normal(
            (INTRINSIC_DIM, shape.dim), dtype=np.float32
        )

    def vectors(self, count: int) -> NDArray[np.float32]:
        weights = self._random.standard_normal((count, INTRINSIC_DIM), dtype=np.float32)
        # After `@`, BLAS's threads would go on spinning.
        vectors: NDArray[np.float32] = np.einsum("ij,jk", weights, self._basis)
        return vectors

    def replacements(self, count: int) -> Batch:
        """New vectors for `count` of the stored records, chosen at random."""
        numbers = self._random.choice(self._records, count, replace=False)
        return make_batch(numbers.tolist(), self.vectors(count))


def make_batch(numbers: Iterable[int], vectors: NDArray[np.float32]) -> Batch:
    ids = list(map(str, numbers))
    return Batch(ids, vectors, [{"lang": "en", "title": f"Paper {name}"} for name in ids])


def stored_rows(context: Context, shape: Shape) -> NDArray[np.float32]:
    """The vectors in `built_file`. A record's id is its row number."""
    key = ("rows", shape.records, shape.dim)
    return context.keep(key, lambda: Source(shape, ROW_SEED).vectors(shape.records))


def make_queries(context: Context, shape: Shape, count: int) -> NDArray[np.float32]:
    return Source(shape, QUERY_SEED).vectors(context.queries(count))


def ground_truth(context: Context, shape: Shape, queries: NDArray[np.float32]) -> GroundTruth:
    return GroundTruth(stored_rows(context, shape), queries, "cosine", place=lambda array: array)


def built_file(context: Context, shape: Shape) -> Path:
    """A closed collection with no background work left. Cases share it, and must not change it."""

    def build() -> Path:
        path, rows = context.new_path(), stored_rows(context, shape)
        with nf.Collection(path, storage=shape.storage, device=context.device_or_cpu) as collection:
            for first in range(0, len(rows), BATCH):
                part = rows[first : first + BATCH]
                collection.add(*make_batch(range(first, first + len(part)), part))
            collection.set_index(shape.index)
            collection.settle()
        return path

    return context.keep(shape, build)


@contextmanager
def open_copy(
    context: Context, shape: Shape, parent: Path | None = None
) -> Iterator[tuple[nf.Collection, Path]]:
    """Opens a copy of `built_file` for writing, in a temporary folder under `parent`."""
    with TemporaryDirectory(dir=parent) as folder:
        path = Path(shutil.copyfile(built_file(context, shape), Path(folder) / "copy.nf"))
        with path.open("rb") as file:
            os.fsync(file.fileno())  # Otherwise the first write would have to sync the whole copy.
        with nf.Collection(path, device=context.device_or_cpu) as collection:
            yield collection, path

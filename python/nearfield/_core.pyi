# Generated from python/bindings by `make stubs`. Do not edit.

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
import os
import pathlib
from pathlib import PurePath
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, final
from uuid import UUID

import numpy
import numpy.typing

import nearfield

_Id: TypeAlias = str | SupportsIndex | UUID | PurePath | Enum | Decimal
_Ids: TypeAlias = _Id | Iterable[_Id]

__version__: str

class _HitFields:
    group: Any
    _vectors: dict[str, Any] | None

@final
class DeviceArray:
    """An array on a GPU. Pass it to from_dlpack, or back to nearfield."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> numpy.dtype[Any]: ...
    @property
    def device(self) -> str: ...
    def to_host(self) -> numpy.typing.NDArray[Any]:
        """Wait for the array and copy it into a NumPy array."""

    def __array__(
        self, dtype: numpy.typing.DTypeLike | None = None, copy: bool | None = None
    ) -> numpy.typing.NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: object | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

@final
class DeviceInfo:
    """
    A device as it is now. A field is None if the device does not report it.
    """

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def total_memory(self) -> int | None: ...
    @property
    def free_memory(self) -> int | None: ...
    @property
    def driver(self) -> str | None: ...
    @property
    def architecture(self) -> str | None: ...
    @property
    def compute_units(self) -> int | None: ...
    @property
    def max_threads(self) -> int | None: ...
    @property
    def shared_memory(self) -> int | None: ...
    @property
    def pci_id(self) -> str | None: ...
    @property
    def features(self) -> list[str]: ...

@final
class BackendInfo:
    """Whether a back end can be used, and if not, why."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def built(self) -> bool: ...
    @property
    def available(self) -> bool: ...
    @property
    def reason(self) -> str: ...

@final
class Plan:
    """The device and the method that a search used, and why."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def exact(self) -> bool: ...
    @property
    def reason(self) -> str: ...

@final
class CorpusMemory:
    """The bytes that a corpus keeps alive."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...
    @property
    def unused(self) -> int: ...
    @property
    def adopted(self) -> int: ...
    @property
    def sketch(self) -> int: ...

@final
class MemoryEstimate:
    """The bytes that a corpus would need."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...
    @property
    def peak(self) -> int: ...

@final
class SearcherMemory:
    """The bytes of a searcher's workspace."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...

@final
class ScanConfig:
    """How a GPU's scan splits its work. 0 lets nearfield choose."""

    def __init__(
        self,
        block_size: SupportsIndex = 0,
        rows_per_warp: SupportsIndex = 0,
        load_width: SupportsIndex = 0,
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def block_size(self) -> int: ...
    @property
    def rows_per_warp(self) -> int: ...
    @property
    def load_width(self) -> int: ...

@final
class KernelReport:
    """What one GPU kernel used during a call."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def launches(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def block_size(self) -> int: ...
    @property
    def registers(self) -> int: ...
    @property
    def shared_memory(self) -> int: ...
    @property
    def spilled_bytes(self) -> int: ...
    @property
    def occupancy(self) -> float: ...

@final
class Measurement:
    """
    The timing of a search, and its bottleneck. Times include waiting for the device.
    """

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def search_seconds(self) -> float: ...
    @property
    def scan_seconds(self) -> float: ...
    @property
    def read_seconds(self) -> float: ...
    @property
    def bytes(self) -> int: ...
    @property
    def kernels(self) -> list[KernelReport]: ...
    @property
    def launch_seconds(self) -> float: ...
    @property
    def bandwidth(self) -> float: ...
    @property
    def bottleneck(self) -> str: ...
    @property
    def advice(self) -> str: ...

@final
class Trial:
    """The time of a scan under one ScanConfig."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def config(self) -> ScanConfig: ...
    @property
    def seconds(self) -> float: ...

@final
class Hnsw:
    """The settings of a graph index."""

    def __init__(
        self,
        m: SupportsIndex = 16,
        ef_construction: SupportsIndex = 100,
        ef_search: SupportsIndex | None = None,
        seed: SupportsIndex = 0,
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def m(self) -> int: ...
    @property
    def ef_construction(self) -> int: ...
    @property
    def ef_search(self) -> int | None: ...
    @property
    def seed(self) -> int: ...

@final
class Quantized:
    """The settings of quantized (compressed) storage."""

    def __init__(
        self, kind: str, originals: str | None = "host", subspaces: SupportsIndex | None = None
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def originals(self) -> str | None: ...
    @property
    def subspaces(self) -> int | None: ...

@final
class Dense:
    """A field with one vector for each record."""

    def __init__(
        self,
        dim: SupportsIndex | None = None,
        metric: str = "cosine",
        storage: str | Quantized = "f32",
        index: str | Hnsw = "flat",
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def dim(self) -> int | None: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str | Quantized: ...
    @property
    def index(self) -> str | Hnsw: ...

@final
class Multi:
    """A field with any number of vectors for each record, scored by MaxSim."""

    def __init__(
        self, dim: SupportsIndex | None = None, metric: str = "cosine", storage: str = "f32"
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def dim(self) -> int | None: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str: ...

@final
class Sparse:
    """A field with a sparse vector for each record, scored by dot product."""

    def __init__(self, idf: bool = False) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def idf(self) -> bool: ...

@final
class Text:
    """A field with the words of one key of the metadata, scored by BM25."""

    def __init__(
        self,
        key: str,
        language: str | None = "english",
        k1: SupportsFloat = 1.2,
        b: SupportsFloat = 0.75,
    ) -> None: ...
    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def key(self) -> str: ...
    @property
    def language(self) -> str | None: ...
    @property
    def k1(self) -> float: ...
    @property
    def b(self) -> float: ...

@final
class CollectionInfo:
    """A collection's settings, counts and sizes."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def path(self) -> pathlib.Path | None: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def records(self) -> int: ...
    @property
    def deleted(self) -> int:
        """Deleted and replaced records that await compaction."""

    @property
    def unlinked(self) -> int:
        """Rows that await linking into the graph."""

    @property
    def dim(self) -> int | None: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str: ...
    @property
    def index(self) -> str: ...
    @property
    def hnsw(self) -> Hnsw | None: ...
    @property
    def device(self) -> str: ...
    @property
    def device_bytes(self) -> int: ...
    @property
    def host_bytes(self) -> int: ...
    @property
    def file_bytes(self) -> int: ...
    @property
    def quantized(self) -> Quantized | None: ...
    @property
    def fields(self) -> dict[str, Dense | Sparse | Multi | Text]: ...
    @property
    def model(self) -> str | None: ...
    @property
    def model_revision(self) -> str | None: ...

@final
class ShardView:
    """Consecutive stored rows, read-only, for your own kernels."""

    @property
    def device(self) -> str: ...
    @property
    def first_row(self) -> int: ...
    @property
    def rows(self) -> range:
        """The range of row numbers."""

    @property
    def dtype(self) -> numpy.dtype[Any]: ...
    @property
    def stride(self) -> int:
        """Bytes from one row to the next."""

    @property
    def padding(self) -> int:
        """Bytes of zeros that follow each row and may be read."""

    @property
    def vectors(self) -> Any:
        """
        (rows, dim). Under cosine they need not have unit length: divide by norms.
        """

    @property
    def norms(self) -> Any:
        """
        float32, (rows,): the Euclidean length of each stored row, under every metric.
        """

@final
class Neighbors:
    """The best rows of each query, best first."""

    @property
    def rows(self) -> Any:
        """int64, (queries, k). Slots past a query's count hold -1."""

    @property
    def scores(self) -> Any:
        """
        float32, (queries, k). Slots past a query's count hold the worst score.
        """

    @property
    def counts(self) -> Any:
        """int64, (queries,). The number of rows that each query found."""

    @property
    def status(self) -> Any:
        """
        int32, (queries,). 0 is success. On a GPU, 1 marks a bad query and 2 a bad row number.
        """

    @property
    def plan(self) -> Plan:
        """The device and the method that were used, and why."""

    def _set_plan(self, device: str, method: str, exact: bool, reason: str) -> None: ...
    def to_host(self) -> Neighbors:
        """Wait for results on a GPU and copy them into NumPy arrays."""

@final
class Matches:
    """Query i has rows[offsets[i]:offsets[i + 1]], best first."""

    @property
    def offsets(self) -> Any: ...
    @property
    def rows(self) -> Any: ...
    @property
    def scores(self) -> Any: ...
    @property
    def status(self) -> Any: ...
    @property
    def plan(self) -> Plan: ...

def topk(
    scores: object,
    k: SupportsIndex,
    *,
    largest: bool = True,
    output: str | None = None,
    out: Neighbors | None = None,
    stream: object | None = None,
    timeout: float | None = None,
) -> Neighbors:
    """
    Select the k best columns of each row of a float32 matrix, on the matrix's device.
    """

def estimate_memory(
    rows: SupportsIndex,
    dim: SupportsIndex,
    *,
    metric: str = "cosine",
    storage: str | Quantized = "f32",
    index: str | Hnsw = "flat",
    sketch: bool | None = None,
) -> MemoryEstimate:
    """
    Estimate the bytes that a corpus of this shape needs, without using any device.
    """

def devices() -> list[DeviceInfo]:
    """List the usable devices, best first. The CPU is always among them."""

def backends() -> list[BackendInfo]:
    """List the back ends, with the reason for each that cannot be used."""

def _parse_vectors(cells: list[Any]) -> Any:
    """
    Return the matrix that a list of texts has, or None if any is out of the ordinary.
    """

@final
class CallStats:
    """The calls of one kind that one device answered."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def operation(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def calls(self) -> int: ...
    @property
    def errors(self) -> int: ...
    @property
    def items(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def throughput(self) -> float: ...
    @property
    def p50(self) -> float: ...
    @property
    def p90(self) -> float: ...
    @property
    def p99(self) -> float: ...

@final
class MemoryStats:
    """The bytes that nearfield holds on one device."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def rows(self) -> int: ...
    @property
    def graphs(self) -> int: ...
    @property
    def filters(self) -> int: ...
    @property
    def results(self) -> int: ...
    @property
    def scratch(self) -> int: ...
    @property
    def pooled(self) -> int: ...
    @property
    def total(self) -> int: ...
    @property
    def peak(self) -> int: ...
    @property
    def limit(self) -> int | None: ...
    @property
    def staging(self) -> int: ...
    @property
    def requests(self) -> int: ...
    @property
    def reused(self) -> int: ...

@final
class RoutingStats:
    """How device "auto" has used one GPU."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def to_gpu(self) -> int: ...
    @property
    def to_cpu(self) -> int: ...
    @property
    def streamed(self) -> int: ...
    @property
    def fallbacks(self) -> int: ...
    @property
    def failures(self) -> int: ...
    @property
    def spilled_bytes(self) -> int: ...
    @property
    def returned_bytes(self) -> int: ...
    @property
    def in_use(self) -> bool: ...

@final
class Stats:
    """What has happened in this process since reset_stats."""

    def __eq__(self, other: object) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def calls(self) -> list[CallStats]: ...
    @property
    def memory(self) -> list[MemoryStats]: ...
    @property
    def routing(self) -> list[RoutingStats]: ...
    def prometheus(self) -> str:
        """Return these statistics in Prometheus's text format."""

def configure(
    threads: SupportsIndex | None = None,
    memory_limit: SupportsIndex | None = None,
    *,
    gpu_threshold: SupportsFloat | str | None = None,
    statistics: bool | None = None,
) -> None:
    """
    Change the settings that are given, for the whole process. threads=0 means all cores, and memory_limit=0 means no limit.
    """

def gpu_threshold() -> float:
    """
    Return the work (rows x dimensions x queries) from which "auto" prefers the GPU.
    """

def stats() -> Stats:
    """Return statistics on calls, memory and routing."""

def reset_stats() -> None:
    """Zero the counts, and lower each peak to what is held now."""

def trim() -> None:
    """Wait for the GPUs, and release the buffers that are kept for reuse."""

@final
class Corpus:
    """An immutable set of vectors on a device, addressed by row number."""

    def __init__(
        self,
        vectors: object,
        *,
        metric: str = "cosine",
        storage: str | Quantized = "f32",
        index: str | Hnsw = "flat",
        device: str | list[str] | tuple[str, ...] = "auto",
        sketch: bool | None = None,
        stream: object | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Copy a (rows, dim) array to a device."""

    @staticmethod
    def from_batches(
        batches: Iterable[object],
        *,
        metric: str = "cosine",
        storage: str | Quantized = "f32",
        index: str | Hnsw = "flat",
        device: str | list[str] | tuple[str, ...] = "auto",
        sketch: bool | None = None,
        stream: object | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """Build a corpus from an iterable of arrays, holding one at a time."""

    @staticmethod
    def adopt(
        arrays: object,
        *,
        metric: str = "cosine",
        validate: bool = True,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """
        Wrap float32 or float16 arrays without copying them. They must not change.
        """

    @staticmethod
    def load(
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        device: str | list[str] | tuple[str, ...] = "auto",
        mmap: bool | None = None,
        sketch: bool | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """Read a file that Corpus.save or a Collection wrote."""

    def save(
        self,
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Save as a collection's file, with the row numbers as its ids."""

    @staticmethod
    def load_hnswlib(
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        dim: SupportsIndex,
        metric: str,
        device: str | list[str] | tuple[str, ...] = "auto",
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> tuple[Corpus, numpy.typing.NDArray[numpy.uint64]]:
        """Read an hnswlib index. Return a corpus and its rows' labels."""

    def save_hnswlib(
        self,
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Write an hnswlib index whose labels are the row numbers."""

    def appended(
        self,
        vectors: object,
        *,
        stream: object | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """Return a corpus with more rows, which shares this one's storage."""

    def with_index(
        self,
        index: str | Hnsw,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """Return a corpus with another index, which shares this one's storage."""

    def to(
        self,
        device: str | list[str] | tuple[str, ...],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Corpus:
        """Return the same stored rows, and the same graph, on another device."""

    def shards(self) -> list[ShardView]:
        """Return views of the storage, in row order."""

    def memory(self) -> CorpusMemory:
        """Return the bytes that this corpus keeps alive."""

    @property
    def dim(self) -> int: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str: ...
    @property
    def quantized(self) -> Quantized | None:
        """The quantization's settings; None for f32 and f16."""

    @property
    def index(self) -> str: ...
    @property
    def hnsw(self) -> Hnsw | None:
        """The graph's settings; None for a flat index."""

    @property
    def sketch(self) -> bool | None:
        """
        The `sketch` that it was made with. `memory()` tells whether it has one.
        """

    @property
    def device(self) -> str: ...
    def __len__(self) -> int: ...
    def search(
        self,
        queries: object,
        k: SupportsIndex = 10,
        *,
        allow: object | None = None,
        exclude: object | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Neighbors:
        """Find the k best rows for one query, or for each of a batch."""

    def neighbors(
        self,
        k: SupportsIndex = 10,
        *,
        rows: object | None = None,
        allow: object | None = None,
        exclude: object | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: object | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> Neighbors:
        """
        Find the k best neighbours of the corpus's own rows, excluding each row itself.
        """

    def within(
        self,
        queries: object,
        threshold: SupportsFloat,
        *,
        allow: object | None = None,
        exclude: object | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Matches:
        """Find every row that scores at least as well as the threshold."""

    def recall(
        self,
        queries: object | None = None,
        k: SupportsIndex = 10,
        *,
        allow: object | None = None,
        exclude: object | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> float:
        """
        Return the fraction of an exact search's results that this search finds.
        """

    def scores(
        self,
        queries: object,
        *,
        output: str | None = None,
        out: object | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Score every row for every query."""

    def gather(
        self,
        rows: object,
        *,
        normalize: bool = False,
        output: str | None = None,
        out: object | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Any:
        """
        Return the stored rows as float32, for row numbers in any shape. Row -1 gives zeros.
        """

    def searcher(self, stream: object | None = None, config: ScanConfig | None = None) -> Searcher:
        """Make a Searcher, with a stream of its own unless one is given."""

    def row_set(self) -> RowSet:
        """Make an empty RowSet that can hold this corpus's rows."""

    def prepare(
        self,
        batch: SupportsIndex = 64,
        k: SupportsIndex = 10,
        workers: SupportsIndex = 4,
        *,
        queue_size: SupportsIndex = 64,
        recall: SupportsFloat | None = None,
    ) -> nearfield.Prepared:
        """Start a pool of workers for searches of up to `batch` queries."""

    def duplicates(
        self,
        threshold: SupportsFloat,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> numpy.typing.NDArray[Any]:
        """
        Group the near-duplicates, and return the lowest row of each row's group.

        A group is connected by pairs that score at least as well as the threshold.
        """

@final
class Searcher:
    """A stream and a workspace, for one thread at a time."""

    def search(
        self,
        queries: object,
        k: SupportsIndex = 10,
        *,
        allow: object | None = None,
        exclude: object | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Neighbors:
        """
        Search as Corpus.search does, on this searcher's stream unless another is given.
        """

    def measure(
        self,
        queries: object,
        k: SupportsIndex = 10,
        *,
        repeats: SupportsIndex = 20,
        timeout: float | None = None,
    ) -> Measurement:
        """Time a search, report on its kernels and name its bottleneck."""

    def tune(self, k: SupportsIndex = 10, *, timeout: float | None = None) -> list[Trial]:
        """
        Time each ScanConfig and keep the fastest. Return the trials, fastest first.
        """

    def memory(self) -> SearcherMemory:
        """Return the bytes of the workspace."""

    @property
    def config(self) -> ScanConfig: ...
    @property
    def stream(self) -> int:
        """The stream's handle: 0 for the default stream, and on the CPU."""

@final
class RowSet:
    """
    A reusable set of row numbers on a corpus's device, for allow and exclude.
    """

    def add(self, rows: object, *, stream: object | None = None) -> None:
        """
        Add row numbers in any shape. -1 is ignored, so a search's rows can be passed as they are.
        """

    def remove(self, rows: object, *, stream: object | None = None) -> None:
        """Remove row numbers in any shape. -1 is ignored."""

    def clear(self, *, stream: object | None = None) -> None:
        """Remove every row."""

    @property
    def capacity(self) -> int:
        """One more than the highest row number that the set can hold."""

@final
class Submission:
    """A search that was queued in a Pool."""

    def take(self) -> Neighbors: ...

@final
class Pool:
    """The worker threads behind a Prepared."""

    def submit(self, queries: object, stream: object, pipe: int, ticket: int) -> Submission: ...
    def close(self) -> None: ...

@final
class Clusters:
    """The result of k-means."""

    @property
    def centroids(self) -> Any:
        """float32, (k, dim)."""

    @property
    def labels(self) -> Any:
        """int64, (rows,). Each row's nearest centroid."""

    @property
    def inertia(self) -> float:
        """
        The sum of the rows' squared distances to their centroids, or of 1 - cosine.
        """

def kmeans(
    vectors: object,
    k: SupportsIndex,
    *,
    metric: str = "euclidean",
    iterations: SupportsIndex = 20,
    seed: SupportsIndex = 0,
    device: str | list[str] | tuple[str, ...] = "auto",
    output: str | None = None,
    stream: object | None = None,
    progress: bool | Callable[[str, int, int], object] | None = None,
    timeout: float | None = None,
) -> Clusters:
    """Divide the rows into k clusters, none of them empty."""

@final
class Collection:
    """Records with ids, vectors and metadata, in memory or in one file."""

    def __init__(
        self,
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes] | None = None,
        *,
        dim: SupportsIndex | None = None,
        metric: str | None = None,
        storage: str | Quantized | None = None,
        index: str | Hnsw | None = None,
        fields: Mapping[str, Dense | Sparse | Multi | Text] | None = None,
        text: str | None = None,
        model: str | None = None,
        embed: Callable[[list[str]], object] | None = None,
        properties: Mapping[str, object] | None = None,
        device: str | list[str] | tuple[str, ...] = "auto",
        read_only: bool = False,
        follow: bool = False,
        exclusive: bool = False,
        mmap: bool | None = None,
        sketch: bool | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """
        Open or create a collection. Settings that are left out come from the file.

        `fields` names further ways to search the records, and adds any that the file lacks.
        `text` is a key of the metadata, and short for the field "text" with its words.
        `model` names a sentence-transformers model that makes vectors from that text, and
        `embed` is a function from a list of texts to vectors that does so in its place.
        `properties` are those of a new collection; an existing file keeps its own.
        With `follow`, a read-only collection sees each commit without a refresh. With
        `exclusive`, no other writer can open the file. With `mmap`, vectors stay in the
        file's pages, which processes share.
        """

    @staticmethod
    def check(
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> int:
        """Check a whole file for damage. Return its number of records."""

    @staticmethod
    def restore(
        backup: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """
        Replace the collection at `path` with a backup's contents, in one commit.
        """

    @staticmethod
    def _recover(
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        copy: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> int:
        """
        Save the whole commits before any damage to `copy`. Return its number of records.
        """

    def add(
        self,
        ids: _Ids,
        vectors: object,
        metadata: object | None = None,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add records. If any id exists already, raise and add nothing."""

    def upsert(
        self,
        ids: _Ids,
        vectors: object,
        metadata: object | None = None,
        *,
        replace_where: Mapping[str, object] | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """
        Add or replace records. Also delete any other records that match replace_where.
        """

    def update(
        self,
        ids: _Ids | None = None,
        metadata: object | None = None,
        *,
        vectors: object | None = None,
        where: Mapping[str, object] | None = None,
        remove_keys: Iterable[str] = (),
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> int:
        """
        Merge keys into the metadata of the records with these ids, or that match `where`.

        Given both, take only the records that meet both. Return how many were taken.
        `vectors` sets some fields of the records with these ids, and keeps the rest.
        """

    def delete(
        self,
        ids: _Ids | None = None,
        *,
        where: Mapping[str, object] | None = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> int:
        """
        Delete the records with these ids, or that match `where`, and return how many.

        Given both, delete only the records that meet both.
        """

    def set_index(
        self,
        index: str | Hnsw,
        *,
        field: str = "",
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """
        Change a Dense field's index, building a graph if the new index needs one.
        """

    def add_field(
        self,
        name: str,
        spec: Dense | Sparse | Multi | Text,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """
        Add a field. A Text field indexes the existing records, which lack any other kind.
        """

    def drop_field(self, name: str, *, timeout: float | None = None) -> None:
        """Remove a field and its values. compact() erases them from the file."""

    @property
    def _embedder(self) -> Any: ...
    def _set_model(self, name: str, revision: str = "") -> None:
        """Record the model's name and, if it is known, its revision."""

    def _have_own_vectors(self, ids: _Ids) -> list[bool]:
        """
        For each id, whether its record has a vector that the model did not make.
        """

    def refresh(
        self,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> bool:
        """Load the file's latest commit. Return whether anything changed."""

    def compact(
        self,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Erase deleted records and old metadata, and free their space."""

    def settle(
        self,
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Return when no linking or compaction is left to do in the background."""

    def backup(
        self,
        path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        *,
        progress: bool | Callable[[str, int, int], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Write the current records to another file."""

    def clear(self) -> None:
        """Delete every record."""

    def info(self) -> CollectionInfo:
        """Return the settings, the counts and the sizes."""

    def close(self) -> None:
        """Close the collection, and release its file."""

    def __enter__(self) -> Collection: ...
    def __exit__(self, *args: object) -> None: ...
    def get(self, ids: _Ids, *, with_vectors: bool = True) -> list[nearfield.Record | None]:
        """Return a Record for each id, or None for an id that does not exist."""

    def count(self, where: Mapping[str, object] | None = None) -> int:
        """Count the records that match."""

    def __len__(self) -> int: ...
    def __contains__(self, id: object) -> bool: ...
    def search(
        self,
        queries: object | None = None,
        k: SupportsIndex = 10,
        *,
        text: Iterable[str] | None = None,
        field: str | None = None,
        among: nearfield.Query
        | nearfield.Fusion
        | Sequence[nearfield.Query | nearfield.Fusion]
        | None = None,
        where: Mapping[str, object] | Sequence[Mapping[str, object] | None] | None = None,
        exclude: _Ids | Sequence[_Ids | None] | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        offset: SupportsIndex = 0,
        group_by: str | None = None,
        group_size: SupportsIndex = 1,
        diversity: SupportsFloat | None = None,
        with_vectors: bool = False,
        keys: Iterable[str] | None = None,
        output: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """
        Find the k best records for one query, or for each of a batch.

        `queries` is vectors for `field`, a Query or a Fusion. `text` finds keywords, and with
        vectors too, the two rankings are fused. `among` is a query whose results alone are
        ranked. `group_by` is a key: it gives the k best groups, with `group_size` hits each.
        `diversity`, from 0 to 1, prefers hits that are unlike those before them.

        `keys` names the metadata to return. With output="arrow", the result is a pyarrow.Table
        with a row for each hit: query, rank, id, score, and a column for each of `keys`.
        """

    def snapshot(self) -> Snapshot:
        """
        Return a read-only view of the collection as it is now, whose searches return arrays.
        """

    def records(
        self,
        where: Mapping[str, object] | None = None,
        *,
        order_by: str | None = None,
        descending: bool = False,
        offset: SupportsIndex = 0,
        limit: SupportsIndex | None = None,
        with_vectors: bool = True,
        timeout: float | None = None,
    ) -> _Records:
        """
        Iterate over the records that match, as they are now.

        They come in the order of the key `order_by`, or else as they were written. `offset`
        and `limit` take one page of them.
        """

    def facets(
        self,
        key: str,
        where: Mapping[str, object] | None = None,
        *,
        limit: SupportsIndex | None = None,
        timeout: float | None = None,
    ) -> list[tuple[Any, int]]:
        """
        Count the matching records that have each value of a key.

        Return (value, count) pairs, commonest first and then by value.
        """

    def to_arrow(
        self,
        where: Mapping[str, object] | None = None,
        *,
        keys: Iterable[str] | None = None,
        with_vectors: bool = True,
        timeout: float | None = None,
    ) -> Any:
        """
        Return the records that match as a pyarrow.Table.

        It has `id`, `vector`, and a column for each of `keys`, by default for every key.
        """

    def properties(self) -> dict[str, Any]:
        """
        Return the values that an application keeps with the collection, by name.
        """

    def set_property(self, name: str, value: object, *, timeout: float | None = None) -> None:
        """
        Keep a small value with the collection, converted as metadata is. None removes it.
        """

def _texts_under(key: str, metadata: Sequence[str]) -> list[str | None]: ...

@final
class _Records:
    """An iterator over the records, as they were when it was made."""

    def __iter__(self) -> _Records: ...
    def __next__(self) -> nearfield.Record: ...

@final
class Snapshot:
    """
    A read-only view of a collection at one commit. Its searches return row numbers.
    """

    def search(
        self,
        queries: object | None = None,
        k: SupportsIndex = 10,
        *,
        text: Iterable[str] | None = None,
        field: str | None = None,
        among: nearfield.Query
        | nearfield.Fusion
        | Sequence[nearfield.Query | nearfield.Fusion]
        | None = None,
        where: Mapping[str, object] | Sequence[Mapping[str, object] | None] | None = None,
        exclude: _Ids | Sequence[_Ids | None] | None = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        offset: SupportsIndex = 0,
        group_by: str | None = None,
        group_size: SupportsIndex = 1,
        diversity: SupportsFloat | None = None,
        keys: Iterable[str] | None = None,
        output: str | None = None,
        stream: object | None = None,
        timeout: float | None = None,
    ) -> Any:
        """
        Search the records, and return arrays as Corpus.search does.

        With output="arrow", return a table as Collection.search does.
        """

    def ids(self, rows: object) -> Any:
        """Return the ids of row numbers, as nested lists of the same shape."""

    def __len__(self) -> int: ...

def _ids_as_text(ids: object) -> list[str]: ...

@final
class _Server:
    """Answers Qdrant's REST API on threads of its own."""

    def __init__(
        self, folder: object, api_key: bytes, read_key: bytes, options: dict[str, object]
    ) -> None:
        """
        `options` may have any of C++'s ServerOptions. None stands for the default.
        """

    @property
    def url(self) -> str: ...
    def flush_log(self) -> None:
        """Pass what the server's threads have logged to `logging`."""

    def stop(self) -> None:
        """Answer the requests in progress, and close the collections."""

@final
class _Catalog:
    """The collections of a folder that is served."""

    def __init__(
        self,
        folder: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        device: str | list[str] | tuple[str, ...],
        read_only: bool,
    ) -> None: ...
    def names(self) -> list[str]: ...
    def contains(self, name: str) -> bool: ...
    def open(self, name: str) -> tuple[str, Collection, int] | None:
        """
        Return the collection's own name, the collection, and a number that changes with its
        fields and properties. Return None if nothing has that name or alias.
        """

    def create(
        self,
        name: str,
        fields: Mapping[str, Dense | Sparse | Multi | Text],
        properties: Mapping[str, object],
    ) -> None: ...
    def rename(self, name: str, new_name: str) -> None: ...
    def release(self, name: str) -> None: ...
    def drop(self, name: str) -> None: ...

def _redefine_field(
    collection: Collection,
    name: str,
    spec: Dense | Sparse | Multi | Text,
    properties: Mapping[str, object],
) -> None:
    """
    Replace a field, and set properties, in one write. Dense fields keep their vectors.
    """

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, final
from uuid import UUID

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nearfield._prepared import Prepared
from nearfield._records import Record

# Lists, NumPy, DLPack, Arrow and pandas have no type in common.
_Input: TypeAlias = object
# A NumPy array or a DeviceArray, depending on where the input was.
_Output: TypeAlias = Any
# A handle, or a stream object of PyTorch, CuPy or another library with __cuda_stream__.
_Stream: TypeAlias = object
_Device: TypeAlias = str | list[str] | tuple[str, ...]
_Progress: TypeAlias = bool | Callable[[str, int, int], object] | None
_Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
_Id: TypeAlias = str | SupportsIndex | UUID | PurePath | Enum | Decimal
_Ids: TypeAlias = _Id | Iterable[_Id]
_Object: TypeAlias = Mapping[str, object]
# A mapping, an iterable of them, a table of any library, or None.
_Metadata: TypeAlias = object
_Where: TypeAlias = _Object | Sequence[_Object | None] | None
_Exclude: TypeAlias = _Ids | Sequence[_Ids | None] | None
# Hits for a 1-D query, else a list of them.
_Found: TypeAlias = Any

__version__: str

@final
class Corpus:
    def __init__(
        self,
        vectors: _Input,
        *,
        metric: str = "cosine",
        storage: str | Quantized = "f32",
        index: str | Hnsw = "flat",
        device: _Device = "auto",
        stream: _Stream = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> None: ...
    @staticmethod
    def from_batches(
        batches: Iterable[_Input],
        *,
        metric: str = "cosine",
        storage: str | Quantized = "f32",
        index: str | Hnsw = "flat",
        device: _Device = "auto",
        stream: _Stream = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> Corpus: ...
    @staticmethod
    def adopt(
        arrays: _Input,
        *,
        metric: str = "cosine",
        validate: bool = True,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> Corpus: ...
    def search(
        self,
        queries: _Input,
        k: SupportsIndex = 10,
        *,
        allow: _Input = None,
        exclude: _Input = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> Neighbors: ...
    def neighbors(
        self,
        k: SupportsIndex = 10,
        *,
        rows: _Input = None,
        allow: _Input = None,
        exclude: _Input = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: _Stream = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> Neighbors: ...
    def within(
        self,
        queries: _Input,
        threshold: SupportsFloat,
        *,
        allow: _Input = None,
        exclude: _Input = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> Matches: ...
    def recall(
        self,
        queries: _Input = None,
        k: SupportsIndex = 10,
        *,
        allow: _Input = None,
        exclude: _Input = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> float: ...
    def scores(
        self,
        queries: _Input,
        *,
        output: str | None = None,
        out: _Input = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> _Output: ...
    def gather(
        self,
        rows: _Input,
        *,
        normalize: bool = False,
        output: str | None = None,
        out: _Input = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> _Output: ...
    def appended(
        self,
        vectors: _Input,
        *,
        stream: _Stream = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> Corpus: ...
    @staticmethod
    def load(
        path: _Path,
        *,
        device: _Device = "auto",
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> Corpus: ...
    def save(
        self, path: _Path, *, progress: _Progress = None, timeout: float | None = None
    ) -> None: ...
    @staticmethod
    def load_hnswlib(
        path: _Path,
        *,
        dim: SupportsIndex,
        metric: str,
        device: _Device = "auto",
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> tuple[Corpus, NDArray[np.uint64]]: ...
    def save_hnswlib(
        self, path: _Path, *, progress: _Progress = None, timeout: float | None = None
    ) -> None: ...
    def with_index(
        self, index: str | Hnsw, *, progress: _Progress = None, timeout: float | None = None
    ) -> Corpus: ...
    def to(
        self, device: _Device, *, progress: _Progress = None, timeout: float | None = None
    ) -> Corpus: ...
    def searcher(self, stream: _Stream = None, config: ScanConfig | None = None) -> Searcher: ...
    def prepare(
        self,
        batch: SupportsIndex = 64,
        k: SupportsIndex = 10,
        workers: SupportsIndex = 4,
        *,
        queue_size: SupportsIndex = 64,
    ) -> Prepared: ...
    def row_set(self) -> RowSet: ...
    def shards(self) -> list[ShardView]: ...
    def memory(self) -> CorpusMemory: ...
    def __len__(self) -> int: ...
    @property
    def dim(self) -> int: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str: ...
    @property
    def quantized(self) -> Quantized | None: ...
    @property
    def index(self) -> str: ...
    @property
    def hnsw(self) -> Hnsw | None: ...
    @property
    def device(self) -> str: ...

@final
class Collection:
    def __init__(
        self,
        path: _Path | None = None,
        *,
        dim: SupportsIndex | None = None,
        metric: str | None = None,
        storage: str | Quantized | None = None,
        index: str | Hnsw | None = None,
        device: _Device = "auto",
        read_only: bool = False,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> None: ...
    @staticmethod
    def check(path: _Path, *, progress: _Progress = None, timeout: float | None = None) -> int: ...
    def add(
        self,
        ids: _Ids,
        vectors: _Input,
        metadata: _Metadata = None,
        *,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> None: ...
    def upsert(
        self,
        ids: _Ids,
        vectors: _Input,
        metadata: _Metadata = None,
        *,
        replace_where: _Object | None = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> None: ...
    def update(
        self,
        ids: _Ids,
        metadata: _Metadata = None,
        *,
        remove_keys: Iterable[str] = (),
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> None: ...
    def delete(
        self,
        ids: _Ids | None = None,
        *,
        where: _Object | None = None,
        progress: _Progress = None,
        timeout: float | None = None,
    ) -> int: ...
    def get(self, ids: _Ids, *, with_vectors: bool = True) -> list[Record | None]: ...
    def search(
        self,
        queries: _Input,
        k: SupportsIndex = 10,
        *,
        where: _Where = None,
        exclude: _Exclude = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        with_vectors: bool = False,
        timeout: float | None = None,
    ) -> _Found: ...
    def count(self, where: _Object | None = None) -> int: ...
    def records(
        self, where: _Object | None = None, *, with_vectors: bool = True
    ) -> Iterator[Record]: ...
    def snapshot(self) -> Snapshot: ...
    def refresh(self, *, progress: _Progress = None, timeout: float | None = None) -> bool: ...
    def set_index(
        self, index: str | Hnsw, *, progress: _Progress = None, timeout: float | None = None
    ) -> None: ...
    def clear(self) -> None: ...
    def compact(self, *, progress: _Progress = None, timeout: float | None = None) -> None: ...
    def backup(
        self, path: _Path, *, progress: _Progress = None, timeout: float | None = None
    ) -> None: ...
    def info(self) -> CollectionInfo: ...
    def close(self) -> None: ...
    def __len__(self) -> int: ...
    def __contains__(self, id: object) -> bool: ...  # noqa: A002
    def __enter__(self) -> Collection: ...
    def __exit__(self, *args: object) -> None: ...

@final
class Snapshot:
    def search(
        self,
        queries: _Input,
        k: SupportsIndex = 10,
        *,
        where: _Object | None = None,
        exclude: _Exclude = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> Neighbors: ...
    def ids(self, rows: _Input) -> Any: ...
    def __len__(self) -> int: ...

@final
class CollectionInfo:
    @property
    def path(self) -> Path | None: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def records(self) -> int: ...
    @property
    def deleted(self) -> int: ...
    @property
    def dim(self) -> int | None: ...
    @property
    def metric(self) -> str: ...
    @property
    def storage(self) -> str: ...
    @property
    def quantized(self) -> Quantized | None: ...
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

@final
class Hnsw:
    def __init__(
        self,
        m: SupportsIndex = 16,
        ef_construction: SupportsIndex = 100,
        ef_search: SupportsIndex = 50,
        seed: SupportsIndex = 0,
    ) -> None: ...
    @property
    def m(self) -> int: ...
    @property
    def ef_construction(self) -> int: ...
    @property
    def ef_search(self) -> int: ...
    @property
    def seed(self) -> int: ...

@final
class Quantized:
    def __init__(
        self, kind: str, originals: str | None = "host", subspaces: SupportsIndex | None = None
    ) -> None: ...
    @property
    def kind(self) -> str: ...
    @property
    def originals(self) -> str | None: ...
    @property
    def subspaces(self) -> int | None: ...

@final
class Searcher:
    def search(
        self,
        queries: _Input,
        k: SupportsIndex = 10,
        *,
        allow: _Input = None,
        exclude: _Input = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        exact: bool = False,
        method: str | None = None,
        output: str | None = None,
        out: Neighbors | None = None,
        stream: _Stream = None,
        timeout: float | None = None,
    ) -> Neighbors: ...
    def measure(
        self,
        queries: _Input,
        k: SupportsIndex = 10,
        *,
        repeats: SupportsIndex = 20,
        timeout: float | None = None,
    ) -> Measurement: ...
    def tune(self, k: SupportsIndex = 10, *, timeout: float | None = None) -> list[Trial]: ...
    def memory(self) -> SearcherMemory: ...
    @property
    def config(self) -> ScanConfig: ...
    @property
    def stream(self) -> int: ...

@final
class RowSet:
    def add(self, rows: _Input, *, stream: _Stream = None) -> None: ...
    def remove(self, rows: _Input, *, stream: _Stream = None) -> None: ...
    def clear(self, *, stream: _Stream = None) -> None: ...
    @property
    def capacity(self) -> int: ...

@final
class Neighbors:
    def to_host(self) -> Neighbors: ...
    def _set_plan(self, device: str, method: str, exact: bool, reason: str) -> None: ...
    @property
    def rows(self) -> _Output: ...
    @property
    def scores(self) -> _Output: ...
    @property
    def counts(self) -> _Output: ...
    @property
    def status(self) -> _Output: ...
    @property
    def plan(self) -> Plan: ...

@final
class Matches:
    @property
    def offsets(self) -> _Output: ...
    @property
    def rows(self) -> _Output: ...
    @property
    def scores(self) -> _Output: ...
    @property
    def status(self) -> _Output: ...
    @property
    def plan(self) -> Plan: ...

@final
class Plan:
    @property
    def device(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def exact(self) -> bool: ...
    @property
    def reason(self) -> str: ...

@final
class DeviceArray:
    def to_host(self) -> NDArray[Any]: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: _Stream = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def device(self) -> str: ...

@final
class ShardView:
    @property
    def device(self) -> str: ...
    @property
    def first_row(self) -> int: ...
    @property
    def rows(self) -> range: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def stride(self) -> int: ...
    @property
    def padding(self) -> int: ...
    @property
    def vectors(self) -> _Output: ...
    @property
    def norms(self) -> _Output: ...

@final
class ScanConfig:
    def __init__(
        self,
        block_size: SupportsIndex = 0,
        rows_per_warp: SupportsIndex = 0,
        load_width: SupportsIndex = 0,
    ) -> None: ...
    @property
    def block_size(self) -> int: ...
    @property
    def rows_per_warp(self) -> int: ...
    @property
    def load_width(self) -> int: ...

@final
class Measurement:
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
class KernelReport:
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
class Trial:
    @property
    def config(self) -> ScanConfig: ...
    @property
    def seconds(self) -> float: ...

@final
class CorpusMemory:
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...
    @property
    def unused(self) -> int: ...
    @property
    def adopted(self) -> int: ...

@final
class CallStats:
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
    @property
    def calls(self) -> list[CallStats]: ...
    @property
    def memory(self) -> list[MemoryStats]: ...
    @property
    def routing(self) -> list[RoutingStats]: ...
    def prometheus(self) -> str: ...

@final
class MemoryEstimate:
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...
    @property
    def peak(self) -> int: ...

@final
class SearcherMemory:
    @property
    def device(self) -> int: ...
    @property
    def host(self) -> int: ...

@final
class DeviceInfo:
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
    @property
    def name(self) -> str: ...
    @property
    def built(self) -> bool: ...
    @property
    def available(self) -> bool: ...
    @property
    def reason(self) -> str: ...

@final
class Pool:
    def submit(self, queries: _Input, stream: _Stream, pipe: int, ticket: int) -> Submission: ...
    def close(self) -> None: ...

@final
class Submission:
    def take(self) -> Neighbors: ...

def _ids_as_text(ids: object) -> list[str]: ...
def topk(
    scores: _Input,
    k: SupportsIndex,
    *,
    largest: bool = True,
    output: str | None = None,
    out: Neighbors | None = None,
    stream: _Stream = None,
    timeout: float | None = None,
) -> Neighbors: ...
def estimate_memory(
    rows: SupportsIndex,
    dim: SupportsIndex,
    *,
    storage: str | Quantized = "f32",
    index: str | Hnsw = "flat",
) -> MemoryEstimate: ...
def devices() -> list[DeviceInfo]: ...
def backends() -> list[BackendInfo]: ...
def configure(
    threads: SupportsIndex | None = None,
    memory_limit: SupportsIndex | None = None,
    *,
    gpu_threshold: SupportsFloat | str | None = None,
    statistics: bool | None = None,
) -> None: ...
def gpu_threshold() -> float: ...
def stats() -> Stats: ...
def reset_stats() -> None: ...
def trim() -> None: ...

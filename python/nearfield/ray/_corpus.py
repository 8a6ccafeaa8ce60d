"""ShardedCorpus: starts the shards' actors, and sends each search to all of them."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, SupportsFloat, SupportsIndex

import numpy as np
import ray

from nearfield._core import Corpus, Neighbors
from nearfield._errors import DeviceError, Error, InvalidArgument, bad_argument
from nearfield._progress import progress_callback
from nearfield._signatures import check_keywords, explains_bad_calls, keywords
from nearfield.ray import _cluster, _source
from nearfield.ray._calls import Deadline, translated
from nearfield.ray._inputs import host_vectors, row_filter
from nearfield.ray._merge import merge
from nearfield.ray._shard import Recipe, Request, Shard

if TYPE_CHECKING:
    from typing_extensions import Self

_Actor: Any = ray.remote(Shard)
_ACTOR_OPTIONS = {
    # A shard is idle between searches. If it reserved a CPU, more shards than cores would never
    # start, and the tasks that recompute lost blocks might never run.
    "num_cpus": 0,
    "scheduling_strategy": "SPREAD",
    "max_concurrency": 4,
    "max_restarts": -1,
    "max_task_retries": 3,
}


class _Remote(NamedTuple):
    """A shard as the driver sees it. The recipe keeps its rows in the object store."""

    actor: Any
    recipe: Recipe


@explains_bad_calls
class ShardedCorpus:
    """An immutable set of vectors in `shards` equal runs of rows, each held by a Ray actor.

    `dataset_or_arrays` is a Ray Dataset with vectors in `column`, a (rows, dim) array, or a list or
    iterator of such arrays or of references to them. Rows are numbered in that order.
    `corpus_options` are those of Corpus. The actors live until `close()`, or until this is dropped.
    Thread-safe.
    """

    def __init__(
        self,
        dataset_or_arrays: Any,
        *,
        shards: SupportsIndex,
        column: str | None = None,
        **corpus_options: Any,
    ) -> None:
        known = [*keywords(ShardedCorpus.__init__), *keywords(Corpus.__init__)[1:]]
        check_keywords("ShardedCorpus()", corpus_options, known)
        count = _shard_count(shards)
        if column is not None and not isinstance(column, str):
            raise bad_argument("column", column, "a string")
        options = _checked_options(corpus_options)
        deadline = Deadline(options.pop("timeout", None))
        report = _reporter(options.pop("progress", None))

        _cluster.connect()
        self._session = _cluster.session()
        with translated("reading the rows"):
            source = _source.store(dataset_or_arrays, column, deadline)
        # An empty local corpus with the shards' settings, to check arguments without a remote call.
        self._model = _empty_corpus(source.dim, options)
        self._columns = source.dim  # Under Hamming, `dim` counts bits.
        self._rows = source.rows
        self._shards = _start(source, count, options)  # Empty once closed.
        try:
            self._shards = _built(self._shards, deadline, report)
        except BaseException:
            self.close()
            raise

    def search(
        self,
        queries: Any,
        k: SupportsIndex = 10,
        *,
        allow: Any = None,
        exclude: Any = None,
        threshold: SupportsFloat | None = None,
        ef: SupportsIndex | None = None,
        recall: SupportsFloat | None = None,
        exact: bool = False,
        method: str | None = None,
        timeout: float | None = None,
    ) -> Neighbors:
        """Like Corpus.search, with results on the host. Every shard answers, or the call raises.

        Waits for a lost actor to be restored, and raises DeviceError if that cannot be done.
        """
        shards = self._open_shards()
        queries = host_vectors(queries, "queries", self._columns)
        options: dict[str, Any] = {
            "threshold": threshold,
            "ef": ef,
            "recall": recall,
            "exact": exact,
            "method": method,
        }
        checked = self._model.search(queries, k, timeout=timeout, **options)
        deadline = Deadline(timeout)
        filters = {
            name: row_filter(given, name, len(self), len(checked.counts))
            for name, given in (("allow", allow), ("exclude", exclude))
            if given is not None
        }
        request = Request(queries, operator.index(k), filters, options)
        try:
            answers = _ask(shards, request, deadline)
        except Error:
            self._open_shards()  # If another thread called close(), raise that instead.
            raise
        return merge(answers, request.k, largest=self.metric in ("cosine", "dot"))

    def close(self) -> None:
        """Ends the actors and releases the rows. Searches then raise, including those under way."""
        shards, self._shards = self._shards, []
        if shards and _cluster.session() == self._session:
            for shard in shards:
                ray.kill(shard.actor)

    @property
    def dim(self) -> int:
        return self._model.dim

    @property
    def metric(self) -> str:
        return self._model.metric

    @property
    def storage(self) -> str:
        return self._model.storage

    @property
    def index(self) -> str:
        return self._model.index

    def __len__(self) -> int:
        return self._rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"ShardedCorpus(rows={len(self)}, dim={self.dim}, metric={self.metric!r}, "
            f"storage={self.storage!r}, index={self.index!r}, shards={len(self._shards)})"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ShardedCorpus cannot be pickled: it belongs to the process that made it")

    def _open_shards(self) -> list[_Remote]:
        """Raises if closed or disconnected, when a remote call would start a new cluster."""
        shards = self._shards
        if not shards:
            raise InvalidArgument("the sharded corpus is closed")
        if _cluster.session() != self._session:
            raise DeviceError("this process is not connected to the Ray cluster with the shards")
        return shards


def _start(source: _source.Source, shards: int, options: dict[str, Any]) -> list[_Remote]:
    runs = source.split(shards)
    share = _cluster.share(options["device"], len(runs))
    options = options | {"device": share.device}
    return [
        _Remote(
            _Actor.options(num_gpus=share.gpus, **_ACTOR_OPTIONS).remote(),
            Recipe(rows, source.dim, source.pieces(rows), options, share.threads),
        )
        for rows in runs
    ]


def _built(
    shards: list[_Remote], deadline: Deadline, report: Callable[[str, int, int], object]
) -> list[_Remote]:
    """Builds the shards in parallel, but waits in order, so an error names the first bad row."""
    calls = [actor.build.remote(recipe) for actor, recipe in shards]
    built: list[_Remote] = []
    report("shards", 0, len(shards))
    for (actor, recipe), call in zip(shards, calls, strict=True):
        with translated(f"shard {len(built)}"):
            built.append(_Remote(actor, replace(recipe, checksum=deadline.result(call))))
        report("shards", len(built), len(shards))
    return built


def _ask(shards: list[_Remote], request: Request, deadline: Deadline) -> list[Neighbors]:
    """One answer from each shard. One that was restarted is asked again, with its recipe."""
    timeout = deadline.remaining()
    with translated("sending the queries"):
        sent = ray.put(request)  # Once, however many shards there are.
    calls = {index: shard.actor.search.remote(sent, timeout) for index, shard in enumerate(shards)}
    answers: dict[int, Neighbors] = {}
    try:
        while calls:
            for index, call in list(calls.items()):
                with translated(f"shard {index}"):
                    answer = deadline.result(call)
                if answer is None:
                    actor, recipe = shards[index]
                    calls[index] = actor.search.remote(sent, deadline.remaining(), recipe)
                else:
                    answers[index] = answer
                    del calls[index]
    finally:
        if calls and ray.is_initialized():
            for call in calls.values():
                ray.cancel(call)  # Cancels a call that has not started.
    return [answers[index] for index in range(len(shards))]


def _shard_count(shards: Any) -> int:
    if isinstance(shards, bool) or not isinstance(shards, (int, np.integer)) or shards < 1:
        raise bad_argument("shards", shards, "an integer, at least 1")
    return int(shards)


def _checked_options(given: dict[str, Any]) -> dict[str, Any]:
    """Checks the options before any work is done, except the storage, which needs the dimension."""
    if given.get("stream") is not None:
        raise bad_argument("stream", given["stream"], "None, as the shards are in other processes")
    device = given.get("device", "auto")
    if device == "auto":
        device = os.environ.get("NEARFIELD_DEVICE") or device
    if not isinstance(device, str) or "," in device:
        raise bad_argument("device", device, "one name, as each shard has one device")
    _empty_corpus(1, given | {"storage": "f32", "progress": None})
    return given | {"device": device}


def _empty_corpus(dim: int, options: dict[str, Any]) -> Corpus:
    on_host: dict[str, Any] = options | {"device": "cpu"}
    return Corpus(np.empty((0, dim), np.float32), **on_host)


def _reporter(progress: object) -> Callable[[str, int, int], object]:
    if progress is None or progress is False:
        return lambda *_: None
    return progress_callback(progress)

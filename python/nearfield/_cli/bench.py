"""nearfield bench: recall against speed on the user's own vectors, and the setting to use."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

import nearfield as nf
from nearfield import _fashion_mnist
from nearfield._cli import pictures
from nearfield._cli.inputs import open_existing
from nearfield._cli.output import in_units, progress, say, say_json, say_table, showing_log, warn
from nearfield._cli.trials import Trial, Workload, choose
from nearfield._files import extension_of
from nearfield.io._batch import BadRows, Batch
from nearfield.io._dataset import inputs_of
from nearfield.io._source import READERS, Source
from nearfield.io._table import Array, Options, batch_rows

_MOST_QUERIES = 1000


def run(options: Namespace) -> None:
    devices = [device.id for device in nf.devices() if "software" not in device.features]
    if options.device:
        devices = [nf.Corpus([[1]], device=options.device).device]
    metric, rows, queries = _load(options)
    exact = nf.Corpus.from_batches(rows, metric=metric, device="cpu")
    work = Workload(exact, rows, queries, options.k, options.batch or len(queries))
    title = (
        f"{len(exact):,} rows of {exact.dim} dimensions, {metric}; "
        f"{len(queries):,} queries, {work.batch:,} in each call"
    )
    if not options.json:
        say(title)
        say()

    trials: list[Trial] = []
    for device in devices:
        for storage in ("f32", "f16"):
            trials.extend(_try(work, device, storage, options.recall))
    if not trials:
        raise nf.Error("every setting failed; see the warnings above")
    best = choose(trials, options.recall)

    is_drawn = pictures.draw(options.plot, (7, 4.5), partial(_plot, trials, best, title, work.k))
    if options.json:
        for trial in trials:
            say_json(asdict(trial) | {"metric": metric, "chosen": trial is best})
        return
    _tabulate(trials, best, work.k)
    say()
    if is_drawn:
        say(f"Plot: {options.plot}")
    _advise(best, metric, options.recall)


def _try(work: Workload, device: str, storage: str, wanted: float) -> Iterator[Trial]:
    try:
        with progress() as bar:
            yield from work.trials(device, storage, wanted, bar)
    except (nf.DeviceError, nf.InvalidArgument, nf.OutOfMemory) as error:
        warn(f"{storage} on {device} is left out: {error}")


def _load(options: Namespace) -> tuple[str, list[Array], Array]:
    """Returns the metric, the rows in batches, and the queries."""
    if options.input is None:
        data = _fashion_mnist.load()
        warn(f"no file was named, so this is {_fashion_mnist.CREDIT}")
        metric, rows = options.metric or "euclidean", [data.train_images[: options.rows]]
    else:
        metric, rows = _read(options.input, options, options.metric, options.rows)
    if options.queries:
        _, blocks = _read(options.queries, options, metric, _MOST_QUERIES, rows[0].shape[1])
        queries = np.concatenate(blocks)
    else:
        queries = _hold_out(rows)
    return metric, rows, np.ascontiguousarray(queries, np.float32)


def _read(
    path: Path, options: Namespace, metric: str | None, most: int | None, dim: int | None = None
) -> tuple[str, list[Array]]:
    """Returns the metric, and a file's vectors in batches. Pass `dim` to read queries."""
    reading = Options(
        options.format,
        options.id_column,
        options.vector_column,
        (),
        encoding=options.encoding,
        for_queries=dim is not None,
    )
    bad_rows, count = BadRows(skip=options.skip_bad), 0
    blocks: list[Array] = []
    with ExitStack() as stack:
        if path.is_file() and not options.format and extension_of(path) not in (*READERS, ".zip"):
            collection = stack.enter_context(open_existing(path))
            batches, stated = _batches_of(collection), collection.info().metric
        else:
            sources = [
                Source(file, reading) for file in stack.enter_context(inputs_of(path, reading))
            ]
            batches = chain.from_iterable(source.read() for source in sources)
            stated = sources[0].table.settings.get("metric", "cosine")
        metric = metric or stated
        bar = stack.enter_context(progress())
        stack.enter_context(showing_log(bar))
        for whole in batches:
            batch = whole.take(range(min(len(whole), most - count))) if most else whole
            if len(batch := bad_rows.without_refused(batch, metric, "f32")):
                if (dim := dim or batch.vectors.shape[1]) != batch.vectors.shape[1]:
                    raise nf.InvalidArgument(
                        f"{path} has dimension {batch.vectors.shape[1]}, but the rows have {dim}"
                    )
                blocks.append(np.array(batch.vectors, np.float32))
            count += len(batch)
            bar("read", count, 0)
            if count == most:
                break
    if not count:
        raise nf.InvalidArgument(f"{path} has no rows")
    return metric, blocks


def _batches_of(collection: nf.Collection) -> Iterator[Batch]:
    records = (record for record in collection.records() if record.vector is not None)
    rows, first = batch_rows(collection.info().dim or 1), 0
    while vectors := [record.vector for record in islice(records, rows)]:
        end = first + len(vectors)
        yield Batch({}, range(first, end), {}, np.array(vectors), str(collection.info().path))
        first = end


def _hold_out(blocks: list[Array]) -> Array:
    """Removes a random sample of the rows to be queries. Left in, each would just find itself."""
    total = sum(map(len, blocks))
    if total < 2:
        raise nf.InvalidArgument("one row is too few to take a query from; pass --queries")
    is_query = np.zeros(total, bool)
    count = min(_MOST_QUERIES, max(total // 10, 1))
    is_query[np.random.default_rng(0).choice(total, count, replace=False)] = True
    queries = []
    for at, taken in enumerate(np.split(is_query, np.cumsum(list(map(len, blocks)))[:-1])):
        queries.append(blocks[at][taken])
        blocks[at] = blocks[at][~taken]
    return np.concatenate(queries)


def _tabulate(trials: Sequence[Trial], best: Trial, k: int) -> None:
    numbers = ("ef", f"recall@{k}", "queries/s", "build", "memory")
    rows = [
        (
            trial.device,
            trial.storage,
            trial.index,
            str(trial.ef or ""),
            f"{trial.recall:.4f}",
            f"{trial.queries_per_second:,.0f}",
            f"{trial.build_seconds:.2f} s",
            in_units(trial.memory_bytes),
            "<- use this" if trial is best else "",
        )
        for trial in trials
    ]
    say_table(("device", "storage", "index", *numbers, ""), rows, right=numbers)


def _plot(trials: Sequence[Trial], best: Trial, title: str, k: int, figure: Any) -> None:
    axes = figure.subplots()
    for name, group in groupby(trials, lambda one: f"{one.device} {one.storage} {one.index}"):
        points = list(group)
        axes.semilogy(
            [trial.recall for trial in points],
            [trial.queries_per_second for trial in points],
            "o-" if points[0].ef else "s",
            label=name,
        )
    axes.semilogy(best.recall, best.queries_per_second, "ko", ms=14, mfc="none", label="use this")
    axes.set(xlabel=f"recall@{k}", ylabel="queries a second")
    axes.set_title(title, fontsize="medium")
    axes.grid(alpha=0.3, which="both")
    axes.legend()


def _advise(best: Trial, metric: str, wanted: float) -> None:
    say(
        f"For a recall of at least {wanted:g}, use {best.storage} and {best.index} on "
        f"{best.device}: recall {best.recall:.4f} at {best.queries_per_second:,.0f} "
        "queries a second."
    )
    settings = f"--metric {metric} --storage {best.storage} --index {best.index}"
    say(f"  nearfield import FILE.nf INPUT {settings}")
    beam = f" --ef {best.ef}" if best.ef else ""
    say(f"  nearfield search FILE.nf ... --device {best.device}{beam}")

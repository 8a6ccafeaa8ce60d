"""A collection whose records have all been replaced, again and again, against a fresh one."""

import numpy as np

import nearfield as nf
from bench.context import Context
from bench.groups.service.files import (
    WRITE_SEED,
    Shape,
    Source,
    ground_truth,
    make_batch,
    make_queries,
    open_copy,
    stored_rows,
)
from bench.recall import K
from bench.results import Bound, Measured
from bench.timing import time_once

PASSES = 5
BATCHES_PER_PASS = 100


def replace_every_record(context: Context, shape: Shape) -> Measured:
    """The last pass puts the first vectors back, so the collection at the start is the baseline."""
    rows, queries = stored_rows(context, shape), make_queries(context, shape, 1_000)
    truth, source = ground_truth(context, shape, queries), Source(shape)
    random, history = np.random.default_rng(WRITE_SEED), list[nf.CollectionInfo]()

    def recall(collection: nf.Collection) -> float:
        snapshot = collection.snapshot()
        found = snapshot.search(queries, K, method="walk").rows
        return truth.recall(np.array(snapshot.ids(found), dtype=np.int64))

    def age(collection: nf.Collection) -> None:
        for passes_left in reversed(range(PASSES)):
            order = random.permutation(shape.records)
            for numbers in np.array_split(order, 2 if context.settings.quick else BATCHES_PER_PASS):
                vectors = source.vectors(len(numbers)) if passes_left else rows[numbers]
                collection.upsert(*make_batch(numbers.tolist(), vectors))
                history.append(collection.info())
        collection.settle()

    with open_copy(context, shape) as (collection, _):
        fresh_recall, fresh = recall(collection), collection.info()
        _, timing = time_once(lambda: age(collection))
        aged_recall, aged = recall(collection), collection.info()
    return Measured(
        timing,
        bounds=[
            Bound("points of recall lost", 100 * (fresh_recall - aged_recall), 1),
            Bound("file over a fresh one", aged.file_bytes / fresh.file_bytes, 1.6),
            Bound("memory over a fresh one's", _memory(aged) / _memory(fresh), 1.6),
        ],
        notes=[
            f"recall {aged_recall:.4f}, fresh {fresh_recall:.4f}; "
            f"{aged.deleted:,} rows await compaction",
            f"while writing, the file reached "
            f"{max(one.file_bytes for one in history) / fresh.file_bytes:.2f} x, "
            f"and memory {max(map(_memory, history)) / _memory(fresh):.2f} x",
        ],
    )


def _memory(info: nf.CollectionInfo) -> int:
    return info.device_bytes + info.host_bytes

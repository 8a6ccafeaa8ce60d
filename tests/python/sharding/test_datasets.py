"""Building a ShardedCorpus from a Ray Dataset."""

import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

import nearfield as nf
import nearfield.ray
from sharding.shards import assert_holds, assert_same, build
from support import ROWS, refused

pytestmark = pytest.mark.filterwarnings("ignore:::ray")


def table(rows, **columns):
    return pa.table({"vector": pa.array(rows.tolist(), pa.list_(pa.float32())), **columns})


def test_a_dataset_keeps_its_order_and_stays_off_the_driver(tmp_path, monkeypatch):
    def first_block_last(batch):
        if batch["id"][0] == 0:
            end = time.monotonic() + 10  # Ray need not run the blocks side by side.
            while not (tmp_path / "last").exists() and time.monotonic() < end:
                time.sleep(0.05)
        elif batch["id"][-1] == 299:
            (tmp_path / "last").touch()
        return batch | {"vector": rows[batch["id"]]}

    rows = ROWS.copy()
    blocks = [pa.table({"id": ids}) for ids in np.array_split(np.arange(300), 3)]
    dataset = ray.data.from_arrow(blocks).map_batches(first_block_last, batch_size=None)

    got = []
    get = ray.get
    monkeypatch.setattr(ray, "get", lambda *a, **o: got.append(value := get(*a, **o)) or value)
    with build(dataset, 2, column="vector", index=nf.Hnsw(m=4), metric="dot") as corpus:
        assert got
        assert not any(isinstance(value, (pa.Table, pd.DataFrame, np.ndarray)) for value in got)
        assert_same(corpus, ROWS, k=300, exact=True)
    assert not dataset.context.execution_options.preserve_order
    assert not ray.data.DataContext.get_current().execution_options.preserve_order


def test_parquet_files_are_read_in_order(inline, tmp_path):
    for index, rows in enumerate(np.array_split(ROWS, 4)):
        pq.write_table(table(rows, year=[index] * len(rows)), tmp_path / f"{index}.parquet")
    assert_holds(build(ray.data.read_parquet(str(tmp_path)), column="vector"), ROWS)


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: ray.data.from_arrow([table(rows[:0]), table(rows[:170]), table(rows[170:])]),
        lambda rows: ray.data.from_numpy([rows[:170], rows[170:]]),
        lambda rows: ray.data.from_pandas(pd.DataFrame({"v": rows.tolist()}, range(300, 0, -1))),
    ],
)
def test_a_lone_column_needs_no_name(inline, form, monkeypatch):
    # Ray's own conversion of pandas columns fails with pandas 3.
    monkeypatch.setattr(
        ray.data.DataContext.get_current(), "enable_tensor_extension_casting", False
    )
    assert_holds(build(form(ROWS)), ROWS)


def test_a_bad_dataset_is_refused(inline):
    dataset = ray.data.from_arrow(table(ROWS, year=[0] * 300))
    for column in (None, "embedding"):
        with refused("one of the dataset's columns: vector, year"):
            build(dataset, column=column)
    with refused("the dataset has no rows"):
        build(ray.data.from_arrow(table(ROWS[:0])))
    with refused("row 300 has dimension 5", row=300):
        build(ray.data.from_arrow([table(ROWS), table(ROWS[:, :5])]), 2)
    with_null = pa.table({"vector": [ROWS[0].tolist(), None]})
    with refused("row 301 is null", row=301):
        build(ray.data.from_arrow([table(ROWS), with_null]))


def test_a_failing_dataset_raises_an_error_of_ours(inline):
    with pytest.raises(nf.Error, match=r"(?s)reading the rows failed.*ZeroDivisionError"):
        build(ray.data.from_numpy(ROWS).map_batches(lambda batch: 1 / 0))

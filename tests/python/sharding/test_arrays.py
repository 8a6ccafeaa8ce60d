"""Building a ShardedCorpus from arrays."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray

from nearfield.ray import _corpus
from sharding.shards import (
    assert_holds,
    assert_same,
    build,
    is_dead,
    wait_until,
)
from support import DIM, ROWS, Foreign, refused

pytestmark = pytest.mark.filterwarnings("ignore:::ray")


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        list,
        pd.DataFrame,
        lambda rows: Foreign(rows.copy()),
        lambda rows: pa.array(rows.tolist()),
        lambda rows: [rows[:0], rows[:7], rows[7:7], rows[7:250], rows[250:]],
        lambda rows: [rows[:7].tolist(), rows[7:].tolist()],
        lambda rows: iter(np.array_split(rows, 11)),
        lambda rows: [ray.put(rows[:120]), rows[120:130], ray.put(rows[130:])],
    ],
)
def test_arrays_come_in_any_form(inline, form):
    assert_holds(build(form(ROWS)), ROWS)


def test_shards_need_not_end_where_blocks_do(inline, monkeypatch):
    monkeypatch.setattr("nearfield.ray._source._BLOCK_BYTES", 4 * ROWS[0].nbytes)
    for rows, shards in itertools.product([1, 4, 9, 16], [1, 2, 4, 5, 20]):
        assert_holds(build(ROWS[:rows], shards), ROWS[:rows])


def test_a_corpus_without_rows_finds_nothing(inline):
    assert_same(build(ROWS[:0]), ROWS[:0], allow=[-1])


def test_progress_counts_shards(inline):
    calls = []
    build(ROWS, 2, progress=lambda *call: calls.append(call))
    assert calls == [("shards", done, 2) for done in range(3)]


@pytest.mark.parametrize(
    ("rows", "message", "row"),
    [
        ([ROWS, ROWS[:, :5]], "row 300 has dimension 5", 300),
        ([ROWS, [[1] * DIM, [1]]], "row 301 has dimension 1", 301),
        ([ROWS, ROWS[:3], 0 * ROWS], "row 303 is all zeros", 303),
        (ROWS[0], "must be 2-D", None),
        (ROWS[:, :0], "the dimension is 0", None),
        (iter([]), "the dimension is unknown", None),
        ("rows.npy", "must be an array", None),
    ],
)
def test_bad_rows_are_refused(inline, rows, message, row):
    with refused(message, row):
        build(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shards": 0}, "shards is 0"),
        ({"shards": 1.5}, "shards is 1.5"),
        ({"shards": True}, "shards is True"),
        ({"column": "vector"}, "unless the rows are a Ray Dataset"),
        ({"metric": "manhattan"}, "manhattan"),
        ({"storage": "f8"}, "f8"),
        ({"device": ["cpu", "cpu"]}, "each shard has one device"),
        ({"stream": 0}, "stream is 0"),
        ({"progress": 1}, "progress is 1"),
        ({"timeout": "long"}, "timeout is 'long'"),
    ],
)
def test_bad_options_are_refused(inline, options, message):
    with refused(message):
        build(ROWS, **options)


def test_a_failed_build_names_the_first_bad_row_and_leaves_no_actor(monkeypatch):
    started = []
    start = _corpus._start
    monkeypatch.setattr(_corpus, "_start", lambda *given: started.extend(start(*given)) or started)
    rows = ROWS.copy()
    rows[[170, 299]] = np.inf
    with refused("^row 170 has NaN or infinity", row=170):
        build(rows, 2)
    assert len(started) == 2
    wait_until(lambda: all(map(is_dead, started)))

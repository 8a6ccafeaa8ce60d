"""Small writes from several threads share a sync, and stay separate writes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import nearfield as nf
from background import CHEAP_GRAPH
from support import DIM, normal

THREADS, WRITES = 16, 40
ROWS = normal(THREADS * WRITES, DIM)


@pytest.mark.parametrize("index", ["flat", CHEAP_GRAPH])
def test_every_write_of_sixteen_threads_is_seen_at_once_and_survives(tmp_path, device, index):
    path = tmp_path / "papers.nf"

    def write(thread):
        for row in range(thread, len(ROWS), THREADS):
            collection.add(row, -ROWS[row])
            collection.upsert(row, ROWS[row], {"row": row})
            assert collection.get(row) == [nf.Record(str(row), ROWS[row], {"row": row})]

    with (
        nf.Collection(path, index=index, device=device) as collection,
        ThreadPoolExecutor(THREADS) as threads,
    ):
        list(threads.map(write, range(THREADS)))
    assert nf.Collection.check(path) == len(ROWS)
    assert nf.Collection(path, read_only=True).get(range(len(ROWS))) == [
        nf.Record(str(row), vector, {"row": row}) for row, vector in enumerate(ROWS)
    ]


def test_one_thread_wins_each_id_and_the_refusals_harm_no_other_write(tmp_path):
    path = tmp_path / "papers.nf"

    def wins(thread, name):
        try:
            collection.add(name, ROWS[thread], {"thread": thread})
        except nf.InvalidArgument:
            collection.update(name, {f"lost {thread}": True})
            return False
        return True

    def claim(thread):
        return [(name, thread) for name in range(WRITES) if wins(thread, name)]

    with nf.Collection(path, device="cpu") as collection, ThreadPoolExecutor(THREADS) as threads:
        winners = sorted(pair for won in threads.map(claim, range(THREADS)) for pair in won)
    records = nf.Collection(path, read_only=True).get(range(WRITES))
    assert [(int(record.id), record.metadata["thread"]) for record in records] == winners
    assert {len(record.metadata) for record in records} == {THREADS}

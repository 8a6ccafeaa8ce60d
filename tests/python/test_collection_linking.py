"""Small writes are linked in the background, by one writer for all who have the file open."""

import pytest

import forging
import nearfield as nf
from background import CHEAP_GRAPH, Stages, eventually, is_linked, upsert_in_steps, walked
from forging import Type
from support import DIM, normal, stages_of_opening

ROWS = normal(2400, DIM)
QUERIES = normal(40, DIM, seed=3)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "papers.nf"
    with nf.Collection(path, metric="euclidean", index=CHEAP_GRAPH, device="cpu") as collection:
        collection.add(range(2000), ROWS[:2000])
    return path


@pytest.mark.parametrize("has_file", [False, True])
def test_small_writes_are_found_at_once_and_linked_later(tmp_path, device, has_file):
    path, bulk, small = tmp_path / "papers.nf" if has_file else None, Stages(), Stages()
    with nf.Collection(path, metric="euclidean", index="hnsw", device=device) as collection:
        collection.add(range(2000), ROWS[:2000], progress=bulk)
        assert collection.info().unlinked == 0
        for row in range(2000, 2200):
            collection.add(row, ROWS[row], progress=small)
            assert collection.search(ROWS[row], 1, ef=200, method="walk")[0].id == str(row)
        assert ("link" in bulk, "link" in small) == (True, False)
        eventually(lambda: is_linked(collection.info()))


def test_a_flat_collection_has_no_unlinked_rows():
    collection = nf.Collection(device="cpu")
    collection.add(range(100), ROWS[:100])
    assert collection.info().unlinked == 0


@pytest.mark.parametrize("follow", [False, True])
def test_a_reader_takes_the_writers_edges(path, device, follow):
    stages = Stages()
    with (
        nf.Collection(path, device=device) as writer,
        nf.Collection(path, device=device, read_only=True, follow=follow) as reader,
    ):
        for first in range(2000, 2400, 100):
            upsert_in_steps(writer, range(first, first + 100), ROWS[first : first + 100], 10)
            writer.settle()
            reader.refresh(progress=stages)
            assert is_linked(reader.info())
            assert reader.info().unlinked == writer.info().unlinked
            assert walked(reader, QUERIES) == walked(writer, QUERIES)
    assert "link" not in stages


def test_two_writers_end_with_the_same_graph(path):
    with nf.Collection(path, device="cpu") as one, nf.Collection(path, device="cpu") as other:
        for first in range(2000, 2400, 10):
            (one if first % 20 else other).add(range(first, first + 10), ROWS[first : first + 10])
        for writer in (one, other, one):
            writer.settle()
        assert is_linked(one.info())
        assert walked(one, QUERIES) == walked(other, QUERIES)
    assert nf.Collection.check(path) == 2400


def test_closing_links_the_last_rows(path):
    with nf.Collection(path) as writer:
        writer.add(range(2000, 2200), ROWS[2000:2200])
    assert nf.Collection(path, read_only=True).info().unlinked == 0


def add_without_edges(path, rows):
    """Leaves the file as a writer does that is killed before it links."""
    with nf.Collection(path, device="cpu") as writer:
        writer.add(range(2000, 2000 + rows), ROWS[2000 : 2000 + rows])
    of_linking = (Type.EDGES, Type.RECALL)
    forging.write(path, [frame for frame in forging.read(path) if frame.type not in of_linking])


def test_opening_leaves_nine_percent_of_unlinked_rows_to_the_background(path):
    add_without_edges(path, 198)
    assert stages_of_opening(path, read_only=True) == {"store"}
    with nf.Collection(path, read_only=True) as reader:
        assert reader.info().unlinked == 198
        found = reader.search(ROWS[2000:2198], 1, ef=1, method="walk")
        assert [int(hits[0].id) for hits in found] == list(range(2000, 2198))
    stages = Stages()
    with nf.Collection(path, progress=stages) as writer:
        eventually(lambda: writer.info().unlinked == 0)
    assert (stages, nf.Collection(path, read_only=True).info().unlinked) == ({"store"}, 0)


def test_opening_links_a_graph_that_is_far_behind(path):
    add_without_edges(path, 400)
    assert stages_of_opening(path, read_only=True) == {"store", "link"}

"""Edges frames mean what docs/reference/file-format.md says, and bad ones are a damaged graph."""

import struct
from dataclasses import dataclass

import numpy as np
import pytest

import forging
import nearfield as nf
from background import walked
from forging import Frame, Type
from support import DIM, QUERIES, normal, stages_of_opening

ROWS = normal(1100, DIM)
M, NO_ROW = 4, 0xFFFFFFFF


@dataclass
class Patch:
    row: int
    layer: int
    first: int
    neighbors: list[int]


@dataclass
class Edges:
    description: list[int]
    """rows, m, upper_lists, layers, and the 16 entry rows."""
    old_rows: int
    starts: list[int]
    patches: list[Patch]

    @classmethod
    def parse(cls, payload):
        words = iter(np.frombuffer(payload, "<u4").tolist())

        def take(count):
            return [next(words) for _ in range(count)]

        description, (old_rows, count) = take(20), take(2)
        edges = cls(description, old_rows, take(description[0] - old_rows), [])
        for _ in range(count):
            row, bits = take(2)
            edges.patches.append(Patch(row, bits & 0xFF, bits >> 8 & 0xFFF, take(bits >> 20)))
        assert next(words, None) is None
        return edges

    def payload(self):
        words = [*self.description, self.old_rows, len(self.patches), *self.starts]
        for one in self.patches:
            words += [one.row, one.layer | one.first << 8 | len(one.neighbors) << 20]
            words += one.neighbors
        return struct.pack(f"<{len(words)}I", *words)

    def applied_to(self, graph):
        """Takes and returns the payload of a graph frame."""
        words = np.frombuffer(graph, "<u4")
        old_rows, _, old_lists = words[:3].tolist()
        rows, _, lists = self.description[:3]
        old = np.split(words[20:], np.cumsum([old_rows * 2 * M, old_lists * M]))
        base, upper = np.full((rows, 2 * M), NO_ROW), np.full((lists, M), NO_ROW)
        base[:old_rows], upper[:old_lists] = old[0].reshape(-1, 2 * M), old[1].reshape(-1, M)
        starts = [*old[2].tolist(), *self.starts]
        for one in self.patches:
            target = upper[starts[one.row] + one.layer - 1] if one.layer else base[one.row]
            target[one.first : one.first + len(one.neighbors)] = one.neighbors
        parts = [self.description, base.ravel(), upper.ravel(), starts]
        return np.concatenate(parts).astype("<u4").tobytes()


@pytest.fixture
def path(tmp_path):
    """A file with a graph of 1,000 rows, and two edges frames of 50 rows each."""
    path = tmp_path / "papers.nf"
    with nf.Collection(path, index=nf.Hnsw(M, 16), device="cpu") as collection:
        for part in np.split(np.arange(1100), [1000, 1050]):
            collection.add(part, ROWS[part])
            collection.settle()
    assert [frame.type for frame in forging.read(path)].count(Type.EDGES) == 2
    return path


def test_edges_frames_give_the_graph_that_the_specification_says(path):
    frames, folded = forging.read(path), path.with_name("folded.nf")
    graph = forging.last(frames, Type.GRAPH)
    for frame in frames:
        if frame.type == Type.EDGES:
            edges = Edges.parse(frame.payload)
            assert edges.payload() == frame.payload
            graph.payload = edges.applied_to(graph.payload)
    forging.write(folded, [frame for frame in frames if frame.type != Type.EDGES])
    assert nf.Collection.check(folded) == 1100
    ours, theirs = (nf.Collection(one, device="cpu", read_only=True) for one in (folded, path))
    assert ours.info().unlinked == theirs.info().unlinked == 0
    assert walked(ours, ROWS[::5]) == walked(theirs, ROWS[::5])


def with_description(place, value):
    return lambda edges: edges.description.__setitem__(place, value)


def with_patch(*fields):
    return lambda edges: edges.patches.append(Patch(*fields))


def without_edges_to_the_last_row(edges):
    for one in edges.patches:
        if 1099 in one.neighbors:
            one.first, one.neighbors = 0, [NO_ROW] * (M if one.layer else 2 * M)


FORGERIES = {
    "more rows than the file": with_description(0, 1101),
    "far more rows": with_description(0, 2**32 - 2),
    "another m": with_description(1, M + 1),
    "fewer upper lists": with_description(2, 0),
    "far more upper lists": with_description(2, 2**32 - 1),
    "too many layers": with_description(3, 17),
    "an entry that is no row": with_description(4, 1100),
    "another graph's successor": lambda edges: setattr(edges, "old_rows", 1049),
    "starts that descend": lambda edges: edges.starts.__setitem__(7, 0),
    "a patch of no row": with_patch(1100, 0, 0, [1]),
    "a patch above its row's level": with_patch(5, 15, 0, [1]),
    "a patch beyond its list": with_patch(5, 0, 2 * M - 1, [1, 2]),
    "an edge to no row": with_patch(5, 0, 0, [1100]),
    "an edge to itself": with_patch(5, 0, 0, [5]),
    "a repeated edge": with_patch(5, 0, 0, [6, 6]),
    "an edge after the padding": with_patch(5, 0, 0, [NO_ROW, 6]),
    "an unreachable row": without_edges_to_the_last_row,
}


def forge_edges(path, change):
    payload = forging.last(forging.read(path), Type.EDGES).payload
    edges = Edges.parse(payload)
    change(edges)
    forging.forge(path, Type.EDGES, payload, edges.payload())


def check_that_the_graph_is_rebuilt(path):
    with pytest.raises(nf.StorageError, match="graph"):
        nf.Collection.check(path)
    assert stages_of_opening(path, read_only=True, mmap=True) == {"store", "link"}
    assert stages_of_opening(path) == {"store", "link"}
    assert stages_of_opening(path) == {"store"}
    nf.Collection(path).compact()
    assert nf.Collection.check(path) == 1100


@pytest.mark.parametrize("forgery", FORGERIES)
def test_edges_that_break_the_rules_are_a_damaged_graph(path, forgery):
    forge_edges(path, FORGERIES[forgery])
    check_that_the_graph_is_rebuilt(path)


@pytest.mark.parametrize("size", [3, 88, -4])
def test_an_edges_frame_that_is_cut_short_is_a_damaged_graph(path, size):
    payload = forging.last(forging.read(path), Type.EDGES).payload
    forging.forge(path, Type.EDGES, payload, payload[:size])
    check_that_the_graph_is_rebuilt(path)


def test_a_flipped_byte_in_an_edges_frame_is_a_damaged_graph(path):
    forging.damage(path, Type.EDGES)
    check_that_the_graph_is_rebuilt(path)


def test_a_reader_that_meets_bad_edges_keeps_its_graph(path):
    frames, identity = forging.read(path), forging.identity(path)
    bad = Edges.parse(forging.last(frames, Type.EDGES).payload)
    bad.patches.append(Patch(5, 0, 0, [1100]))
    assert [frame.type for frame in frames[-2:]] == [Type.EDGES, Type.COMMIT]
    forging.write(path, frames[:-2], identity)
    with nf.Collection(path, device="cpu", read_only=True) as reader:
        before = walked(reader, QUERIES)
        commit = [Frame(Type.EDGES, bad.payload()), Frame(Type.COMMIT)]
        forging.write(path, frames[:-2] + commit, identity)
        reader.refresh()
        assert (reader.info().unlinked, walked(reader, QUERIES)) == (50, before)

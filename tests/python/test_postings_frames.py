"""Postings frames mean what docs/reference/file-format.md says, and bad ones are damage."""

import struct
from dataclasses import dataclass, replace

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

import forging
import nearfield as nf
from forging import Type

ARRAYS = {
    "terms": "<u8",
    "ends": "<u4",
    "rows": "<u4",
    "lengths": "<u4",
    "weights": "<f4",
    "documents": "<u2",
}


def term(text):
    return xxh3_64_intdigest(text.encode())


@dataclass
class Run:
    fingerprint: int
    terms: list[int]
    ends: list[int]
    rows: list[int]
    lengths: list[int]
    weights: list[float]
    documents: list[int]

    @classmethod
    def parse(cls, payload):
        fingerprint, documents, terms, postings = struct.unpack_from("<QIIQ", payload)
        arrays, offset = [], 24
        sizes = np.repeat([terms, documents, postings], 2)
        for dtype, size in zip(ARRAYS.values(), sizes, strict=True):
            arrays.append(np.frombuffer(payload, dtype, size, offset))
            offset += arrays[-1].nbytes
        assert offset == len(payload)
        return cls(fingerprint, *(array.tolist() for array in arrays))

    def payload(self):
        counts = len(self.rows), len(self.terms), len(self.weights)
        arrays = (np.array(getattr(self, name), dtype).tobytes() for name, dtype in ARRAYS.items())
        return struct.pack("<QIIQ", self.fingerprint, *counts) + b"".join(arrays)


@pytest.fixture
def path(tmp_path):
    with nf.Collection(tmp_path / "c.nf", text="body") as collection:
        metadata = [{"body": "the foxes and a fox"}, {}, {"body": "Fox, dog, dog"}]
        collection.add(list("abc"), None, metadata)
    return tmp_path / "c.nf"


def last_run(path):
    return Run.parse(forging.last(forging.read(path), Type.POSTINGS).payload)


def rewrite(path, **changes):
    old = last_run(path)
    forging.forge(path, Type.POSTINGS, old.payload(), replace(old, **changes).payload())


def found(path, text):
    with nf.Collection(path, read_only=True) as collection:
        return [hit.id for hit in collection.search(text=text)]


def test_a_frame_has_the_hashes_of_the_stems(path):
    run = last_run(path)
    postings = list(zip(run.documents, run.weights, strict=True))
    spans = zip(run.terms, [0, *run.ends], run.ends, strict=False)
    assert (run.rows, run.lengths) == ([0, 2], [2, 3])
    assert {own: postings[begin:end] for own, begin, end in spans} == {
        term("fox"): [(0, 2), (1, 1)],
        term("dog"): [(1, 2)],
    }


def test_opening_takes_the_terms_from_the_file_unless_another_analyzer_made_them(path):
    rewrite(path, terms=[term("cat")], ends=[1], documents=[0], weights=[1])
    assert (found(path, "cat"), found(path, "dog")) == (["a"], [])
    ours = last_run(path).fingerprint
    rewrite(path, fingerprint=ours ^ 1)
    assert (found(path, "cat"), found(path, "dog")) == ([], ["c"])
    with nf.Collection(path) as collection:
        collection.compact()
    assert last_run(path).fingerprint == ours
    assert found(path, "dog") == ["c"]


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": [0, 3]},
        {"rows": [2, 0]},
        {"rows": [], "lengths": []},
        {"lengths": [2]},
        {"terms": [5, 5]},
        {"ends": [0, 3]},
        {"ends": [1, 2]},
        {"ends": [1, 4]},
        {"documents": [0, 0, 0]},
        {"ends": [1, 3], "documents": [2, 0, 1]},
        {"weights": [1, 0.5, 1]},
        {"weights": [1, np.nan, 1]},
        {"weights": [1, np.inf, 1]},
    ],
    ids=str,
)
def test_a_frame_that_breaks_the_rules_is_damage(path, changes):
    rewrite(path, **changes)
    with pytest.raises(nf.StorageError, match="damaged"):
        found(path, "fox")


def test_a_count_too_large_for_the_file_is_damage(path):
    forging.forge(path, Type.POSTINGS, struct.pack("<IQ", 2, 3), struct.pack("<IQ", 2, 2**60))
    with pytest.raises(nf.StorageError, match="impossible size"):
        found(path, "fox")


@pytest.mark.parametrize("changes", [{"terms": [2**32]}, {"weights": [0]}, {"fingerprint": 1}])
def test_a_sparse_frame_has_only_what_a_write_takes(tmp_path, changes):
    with nf.Collection(tmp_path / "c.nf", fields={"s": nf.Sparse()}) as collection:
        collection.add(["a"], {"s": [{7: -1}]})
    assert last_run(tmp_path / "c.nf") == Run(0, [7], [1], [0], [0], [-1], [0])
    rewrite(tmp_path / "c.nf", **changes)
    with pytest.raises(nf.StorageError, match="damaged"):
        nf.Collection(tmp_path / "c.nf")


def test_a_small_write_appends_only_its_own_postings(path):
    with nf.Collection(path) as collection:
        for row in range(3, 40):
            collection.add([str(row)], None, [{"body": "fox"}])
            collection.update([str(row)], [{"other": row}])
    runs = [Run.parse(one.payload) for one in forging.read(path) if one.type == Type.POSTINGS]
    assert [run.rows for run in runs] == [[0, 2], *([row] for row in range(3, 40))]


@pytest.mark.parametrize("how", ["compact", "backup"])
def test_no_term_of_a_deleted_or_replaced_text_survives(path, how):
    with nf.Collection(path) as collection:
        collection.add(["d", "e", "f"], None, [{"body": w} for w in ("zebra", "yak", "wolf")])
        collection.delete(["d"])
        collection.update(["e"], [{"body": "newt"}])
        if how == "compact":
            collection.compact()
        else:
            collection.backup(path := path.with_name("copy.nf"))
    data = path.read_bytes()
    traces = {w: struct.pack("<Q", term(w)) in data for w in ("zebra", "yak", "wolf", "newt")}
    assert traces == {"zebra": False, "yak": False, "wolf": True, "newt": True}
    assert found(path, "zebra yak wolf newt") == ["e", "f"]

"""nearfield.io from Python, and the inputs that only a shell gives."""

import csv
import gzip
import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import nearfield as nf
from command import contents, nearfield
from nearfield import io
from support import refused

pytestmark = pytest.mark.usefixtures("small_batches", "folder")

ROWS = [{"id": f"r{n}", "vector": [n + 0.5, 1.0]} for n in range(6)]
LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)


@pytest.fixture(autouse=True)
def scratch(folder, monkeypatch):
    """No call leaves a temporary file."""
    (folder / "t.jsonl").write_text(LINES)
    (folder / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "scratch"))
    yield
    assert not list((folder / "scratch").iterdir())


def test_batches_have_one_schema_whatever_comes_late(folder):
    late = {"year": 2024.5, "tags": ["a"], "mixed": "x", "metadata": {"id": 1}}
    rows = [ROWS[0] | {"year": 1, "tags": [], "mixed": 1}, *ROWS[1:5], ROWS[5] | late]
    (folder / "t.json").write_text(json.dumps(rows))
    batches = list(io.read("t.json"))
    assert list(map(len, batches)) == [4, 2]
    table = pa.Table.from_batches(batches)
    assert table.schema.field("vector").type == pa.list_(pa.float32(), 2)
    assert table.to_pylist()[::5] == [
        ROWS[0] | {"year": 1, "tags": [], "mixed": "1", "metadata.id": None},
        ROWS[5] | {"year": 2024.5, "tags": ["a"], "mixed": '"x"', "metadata.id": 1},
    ]


def test_a_bare_matrix_gives_only_vectors():
    np.save("t.npy", np.eye(2))
    assert io.read("t.npy").read_all().to_pydict() == {"vector": [[1, 0], [0, 1]]}


def test_reading_refuses_or_skips_a_bad_row(folder, caplog):
    (folder / "t.jsonl").write_text(LINES + "oops\n")
    with refused("t.jsonl: line 7 is not JSON"):
        io.read("t.jsonl")
    assert io.read("t.jsonl", skip_bad=True).read_all().to_pylist() == ROWS
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_an_open_collection_is_imported_into_and_exported():
    collection, stages = nf.Collection(device="cpu"), []
    collection.add("r0", [9, 9])
    result = io.import_into(collection, ["t.jsonl"], progress=lambda *stage: stages.append(stage))
    assert (result.imported, result.replaced, result.skipped, result.info.records) == (6, 1, 0, 6)
    assert stages == [("read", 4, 0), ("read", 6, 0), ("import", 4, 6), ("import", 6, 6)]
    assert io.export(collection, "out.arrow") == 6
    assert io.read("out.arrow").read_all().to_pylist() == ROWS
    with refused("go with a path"):
        io.import_into(collection, "t.jsonl", metric="dot")


def test_a_path_is_opened_or_made_with_the_settings():
    assert io.import_into("c.nf", "t.jsonl", metric="dot", device="cpu").info.metric == "dot"
    assert io.export("c.nf", "out.csv", where={"missing": 1}) == 0


def test_errors_keep_their_class_and_say_what_was_written():
    with pytest.raises(nf.StorageError, match=r"none\.csv cannot be read.*Nothing was imported"):
        io.import_into("c.nf", "none.csv")
    with refused("sources is"):
        io.import_into("c.nf", [])
    with pytest.raises(TypeError, match="did you mean 'id_column'"):
        io.read("t.jsonl", id_col="id")


def test_a_glob_is_expanded_unless_a_file_has_that_name(folder):
    for name, row in zip(["p10.json", "p9.json", "p[9].json"], ROWS, strict=False):
        (folder / name).write_text(json.dumps([row]))
    assert io.read("p[0-9]*.json").read_all().to_pylist() == [ROWS[1], ROWS[0]]
    assert io.read("p[9].json").read_all().to_pylist() == [ROWS[2]]


@pytest.mark.parametrize(
    ("name", "kind", "data"),
    [("-", "jsonl", LINES.encode()), ("/dev/stdin", ".jsonl.gz", gzip.compress(LINES.encode()))],
    ids=["plain", "packed"],
)
def test_standard_input_and_pipes_are_read(name, kind, data):
    command = [sys.executable, "-m", "nearfield", "import", "c.nf", name, "--device=cpu"]
    assert (
        b"--format" in subprocess.run(command, input=data, capture_output=True, check=False).stderr
    )
    subprocess.run([*command, "--format", kind], input=data, check=True)
    assert contents("c.nf") == [(row["id"], row["vector"], {}) for row in ROWS]


def test_no_cell_of_an_exported_csv_file_is_a_formula(folder):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1", "plain"]
    with nf.Collection("c.nf", device="cpu") as collection:
        collection.add(texts, [[-1.5, 0.1]] * len(texts), [{text: text} for text in texts])
    nearfield("export", "c.nf", "out.csv")
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {cell[0] for row in list(csv.reader(file))[1:] for cell in row} == set("'p[{")
    nearfield("import", "copy.nf", "out.csv")
    assert contents("copy.nf") == contents("c.nf")


def test_an_import_shares_the_file_only_if_it_states_its_ids():
    Path("ids.jsonl").write_text('{"id": "a", "vector": [1, 0]}\n{"id": "b", "vector": [0, 1]}\n')
    np.save("plain.npy", np.eye(2))
    with nf.Collection("c.nf", device="cpu") as writer:
        writer.add("a", [1, 1])
        result = io.import_into("c.nf", "ids.jsonl")
        assert (result.imported, result.replaced, len(writer)) == (2, 1, 2)
        with pytest.raises(nf.Busy, match="Nothing was imported"):
            io.import_into("c.nf", "plain.npy")


def test_a_numbered_row_never_replaces_what_another_writer_has_just_added():
    np.save("plain.npy", np.ones((8, 2)))
    one, other = (nf.Collection("c.nf", device="cpu") for _ in range(2))

    def interfere(stage, *_counts):
        if stage == "import":
            other.upsert("5", [1, 0], {"owner": "other"})

    with pytest.raises(nf.InvalidArgument, match="so far: 4 records"):
        io.import_into(one, "plain.npy", progress=interfere)
    assert one.get("5")[0].metadata == {"owner": "other"}

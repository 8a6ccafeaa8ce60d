"""nearfield import and export: numbering, settings, failures half way, and the round trip."""

import os
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nearfield as nf
from command import Terminal, contents, imported, nearfield, refusal
from support import ROWS

pytestmark = pytest.mark.usefixtures("folder", "small_batches")

EXPORTS = [
    "out.parquet",
    "out.jsonl",
    "out.jsonl.gz",
    "out.npy",
    "out.arrow",
    "out.csv",
    "out.csv.zst",
]


def ids(path="c.nf"):
    return [name for name, _, _ in contents(path)]


def info(path="c.nf"):
    return nearfield("info", path, "--json").objects[0]


@pytest.fixture(autouse=True)
def three(folder):
    np.save("three.npy", ROWS[:3])


def test_rows_are_numbered_on_from_the_highest_number_across_inputs(device):
    printed = nearfield("import", "c.nf", "three.npy", "three.npy", "--device", device).out
    assert "Imported 6 records, numbered 0 to 5" in printed
    with nf.Collection("c.nf") as collection:
        collection.add(["41", "x99", "٩٩"], ROWS[:3])
    np.savez("named.npz", ids=[50], x=ROWS[:1])
    nearfield("import", "c.nf", "three.npy", "named.npz", "three.npy")
    assert ids()[9:] == ["42", "43", "44", "50", "51", "52", "53"]


def test_an_id_that_is_there_is_replaced_and_that_is_said():
    np.savez("named.npz", ids=[1, 9, 9], x=ROWS[3:6])
    nearfield("import", "c.nf", "three.npy")
    printed = nearfield("import", "c.nf", "named.npz").out
    assert "of which 2 replaced one with the same id. c.nf has 4" in printed
    assert contents("c.nf")[2:] == [("1", ROWS[3].tolist(), {}), ("9", ROWS[5].tolist(), {})]


def test_settings_come_from_the_options_and_then_from_the_collection():
    nearfield(
        "import", "c.nf", "three.npy", "--metric", "Dot", "--storage", "f16", "--index", "hnsw"
    )
    assert "24 dimensions, dot, f16, hnsw" in nearfield("import", "c.nf", "three.npy").out
    for option, message in [("--metric=cosine", "has dot"), ("--index=flat", "index c.nf flat")]:
        assert message in nearfield("import", "c.nf", "three.npy", option, status=1).err
    assert len(ids()) == 6


def test_a_failure_says_what_is_imported_and_keeps_it():
    rows = ROWS[:10].copy()
    rows[9, 2] = np.inf
    np.save("bad.npy", rows)
    message = nearfield("import", "c.nf", "three.npy", "bad.npy", status=1).err
    assert message.startswith("nearfield: bad.npy: row 9 ")
    assert "Imported so far: 11 records, up to row 7 of bad.npy" in message
    assert ids() == list(map(str, range(11)))


def test_skipped_rows_keep_their_numbers_and_only_the_first_are_listed():
    rows = ROWS[:60].copy()
    rows[::2] = 0
    np.save("bad.npy", rows)
    result = nearfield("import", "c.nf", "bad.npy", "--skip-bad")
    assert "skipped 30 bad rows" in result.out
    assert [line.split()[3] for line in result.err.splitlines()[:-1]] == list(
        map(str, range(0, 40, 2))
    )
    assert contents("c.nf") == [(str(n), ROWS[n].tolist(), {}) for n in range(1, 60, 2)]


def test_skipping_every_row_is_a_failure(folder):
    np.save("zeros.npy", np.zeros((3, 2)))
    assert "no row is good" in refusal(folder / "zeros.npy", "--skip-bad")


def test_another_dimension_is_no_bad_row_and_is_noticed_beforehand(folder):
    np.save("wide.npy", np.ones((2, 30)))
    message = nearfield("import", "c.nf", "three.npy", "wide.npy", "--skip-bad", status=1).err
    assert "wide.npy has dimension 30, but three.npy has 24. Nothing was imported" in message
    assert not (folder / "c.nf").exists()
    nearfield("import", "c.nf", "three.npy")
    message = nearfield("import", "c.nf", "wide.npy", "--skip-bad", status=1).err
    assert "wide.npy has dimension 30, but c.nf has 24. Nothing was imported" in message


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing.npy", "No such file"),
        ("empty", "has no file whose name"),
        ("sheet.xlsx", "must end in one of"),
    ],
)
def test_all_inputs_are_looked_for_before_any_is_imported(name, message, folder):
    (folder / "sheet.xlsx").touch()
    (folder / "empty").mkdir()
    assert message in nearfield("import", "c.nf", "three.npy", name, status=1).err
    assert not (folder / "c.nf").exists()


def test_an_input_is_never_taken_for_the_collection(folder):
    before = (folder / "three.npy").read_bytes()
    assert "comes first" in nearfield("import", "three.npy", "three.npy", status=2).err
    assert (folder / "three.npy").read_bytes() == before


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_ends_the_batch_and_says_how_far_it_came(monkeypatch):
    add = nf.Collection.add

    def interrupted(self, *arguments):
        if len(self):
            os.kill(os.getpid(), signal.SIGINT)
        add(self, *arguments)

    monkeypatch.setattr(nf.Collection, "add", interrupted)
    np.save("all.npy", ROWS)
    assert "Imported so far: 8 records" in nearfield("import", "c.nf", "all.npy", status=130).err
    assert len(ids()) == 8


def test_a_bar_is_drawn_only_on_a_terminal():
    assert nearfield("import", "c.nf", "three.npy").err == ""
    assert "100% of 3" in nearfield("import", "c.nf", "three.npy", stream=Terminal).err


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=5),
)
KEYS = st.sampled_from(["id", "vector", "metadata", "", "$a.b"]) | st.text(max_size=3)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)
VECTORS = st.lists(st.floats(-(2.0**40), 2.0**40, width=32), min_size=2, max_size=2)
RECORDS = st.dictionaries(
    st.sampled_from(["007", " a ", "NA", "1.0", "=1", "'=1", "'a", "Total", "\\N", "\r", "-\\x0d"])
    | st.text(min_size=1, max_size=4),
    st.tuples(VECTORS, st.dictionaries(KEYS, VALUES, max_size=3)),
    min_size=1,
    max_size=6,
)


@pytest.mark.parametrize("name", EXPORTS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(records=RECORDS)
def test_an_export_is_read_back_whole(name, folder, records):
    with nf.Collection("c.nf", metric="dot", device="cpu") as collection:
        collection.clear()
        collection.add(list(records), *map(list, zip(*records.values(), strict=True)))
    nearfield("export", "c.nf", name)
    assert repr(imported(folder / name, "--metric", "dot")) == repr(contents("c.nf"))


def test_parquet_keeps_the_settings_and_other_formats_name_them():
    graph = nf.Hnsw(m=5, ef_construction=30, ef_search=20, seed=2**63)
    with nf.Collection("c.nf", metric="euclidean", storage="f16", index=graph) as collection:
        collection.add(range(30), ROWS[:30])
    nearfield("export", "c.nf", "out.parquet")
    nearfield("import", "copy.nf", "out.parquet")
    assert contents("copy.nf") == contents("c.nf")
    assert info("copy.nf") | {"path": 0, "file_bytes": 0} == info() | {"path": 0, "file_bytes": 0}
    printed = nearfield("export", "c.nf", "out.npy").out
    assert "--metric=euclidean --storage=f16 --index=hnsw" in printed
    np.testing.assert_array_equal(np.load("out.npy"), ROWS[:30].astype(np.float16))


def test_compression_is_shown_and_survives_parquet():
    with nf.Collection("c.nf", storage=nf.Quantized("pq", "device", 3), device="cpu") as collection:
        collection.add(range(30), ROWS[:30])
    assert "pq (originals=device, subspaces=3)" in nearfield("info", "c.nf").out
    nearfield("export", "c.nf", "out.parquet")
    nearfield("import", "copy.nf", "out.parquet", "--device=cpu")
    assert info("copy.nf")["quantized"] == {"originals": "device", "subspaces": 3}
    nearfield("import", "other.nf", "out.parquet", "--storage=int8")
    assert info("other.nf")["quantized"] == {"originals": "host", "subspaces": None}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_takes_a_filter_and_may_be_empty(name, folder):
    nf.Collection("c.nf").close()
    nearfield("export", "c.nf", name)
    assert imported(folder / name) == []
    with nf.Collection("c.nf") as collection:
        collection.add(range(10), ROWS[:10], [{"odd": n % 2} for n in range(10)])
        collection.delete([3])
        nearfield("export", "c.nf", name, "--where", '{"odd": 1}')
    assert [record[0] for record in imported(folder / name)] == ["1", "5", "7", "9"]


@pytest.mark.parametrize("name", EXPORTS)
def test_a_failed_export_leaves_the_earlier_one(name, folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    nearfield("import", "c.nf", "three.npy")
    nearfield("export", "c.nf", name)
    nearfield("delete", "c.nf", 0)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    assert f"cannot write {name}: No space" in nearfield("export", "c.nf", name, status=1).err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_export_never_replaces_the_collection(folder):
    nearfield("import", "c.nf", "three.npy")
    (folder / "link.npy").symlink_to("c.nf")
    for name in ("c.nf", "link.npy"):
        nearfield("export", "c.nf", name, status=1)
    assert len(ids()) == 3


def test_records_that_belong_to_another_matrix_are_refused(folder):
    nearfield("import", "c.nf", "three.npy")
    nearfield("export", "c.nf", "out.npy")
    np.save("out.npy", ROWS[:4])
    assert "4 rows, but" in refusal(folder / "out.npy")

"""nearfield import and --queries read every format, whole, and in little memory."""

import gzip
import json
import pickle
import struct
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from command import contents, imported, nearfield, refusal
from support import run_script

pytestmark = pytest.mark.usefixtures("small_batches")

# Every element type holds these exactly.
VECTORS = np.random.default_rng(0).integers(1, 100, (10, 5)).astype(np.float32)
IDS = ["007", *(f"é{n}" for n in range(9))]
NUMBERED = [(str(n), vector, {}) for n, vector in enumerate(VECTORS.tolist())]


def vecs(element):
    def write(path, vectors):
        dim = struct.pack("<i", vectors.shape[1])
        path.write_bytes(b"".join(dim + row.tobytes() for row in vectors.astype(element)))

    return write


def bins(element):
    def write(path, vectors):
        path.write_bytes(struct.pack("<II", *vectors.shape) + vectors.astype(element).tobytes())

    return write


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_parquet(path, vectors):
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pq.write_table(pa.table({"embedding": column}), path, row_group_size=len(vectors))


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


WRITERS = {
    "npy": np.save,
    "columns.npy": lambda path, vectors: np.save(path, np.asfortranarray(vectors)),
    "big-endian.npy": lambda path, vectors: np.save(path, vectors.astype(">f8")),
    "npz": np.savez,
    "packed.npz": np.savez_compressed,
    "fvecs": vecs("<f4"),
    "ivecs": vecs("<i4"),
    "bvecs": vecs("u1"),
    "fbin": bins("<f4"),
    "f16bin": bins("<f2"),
    "ibin": bins("<i4"),
    "u8bin": bins("u1"),
    "i8bin": bins("i1"),
    "hdf5": lambda path, vectors: write_hdf5(path, **{"group/data": vectors}),
    "safetensors": lambda path, vectors: safetensors.numpy.save_file({"w": vectors}, path),
    "bf16.safetensors": lambda path, vectors: safetensors.numpy.save_file(
        {"w": vectors.astype(ml_dtypes.bfloat16)}, path
    ),
    "parquet": write_parquet,
    "spread.parquet": lambda path, vectors: (
        pd.DataFrame(vectors).rename(columns=str).to_parquet(path)
    ),
    "jsonl": lambda path, vectors: write_lines(path, vectors.tolist()),
    "json": lambda path, vectors: path.write_text(json.dumps(vectors.tolist())),
    "in-a-key.json": lambda path, vectors: path.write_text(json.dumps({"data": vectors.tolist()})),
    "feather": lambda path, vectors: pd.DataFrame({"v": list(vectors)}).to_feather(path),
    "csv": lambda path, vectors: np.savetxt(path, vectors, "%.1f", ","),
    "pandas.csv": lambda path, vectors: pd.DataFrame(vectors).to_csv(path),
    "tsv": lambda path, vectors: np.savetxt(path, vectors, delimiter="\t"),
    "txt": np.savetxt,
}


def write(folder, kind, vectors=VECTORS):
    path = folder / f"vectors.{kind}"
    WRITERS[kind](path, vectors)
    return path


def pack(path):
    packed = path.with_name(f"{path.name}.gz".upper())
    packed.write_bytes(gzip.compress(path.read_bytes()))
    return packed


@pytest.mark.parametrize("kind", WRITERS)
def test_a_matrix_is_read_plain_and_gzipped_as_rows_and_as_queries(kind, folder):
    path = write(folder, kind)
    assert imported(path) == imported(pack(path)) == NUMBERED
    found = nearfield("search", "imported.nf", "--queries", path, "-k", 1, "--json").objects
    assert [(hit["query"], hit["id"]) for hit in found] == [(n, str(n)) for n in range(10)]


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind[-3:] not in "csv tsv txt"])
def test_a_file_that_is_cut_short_is_named_and_no_row_is_made_up(kind, folder):
    path = write(folder, kind)
    path.write_bytes(path.read_bytes()[:-3])
    assert path.name in nearfield("import", "c.nf", path, status=1).err
    kept = contents("c.nf") if (folder / "c.nf").exists() else []
    assert kept == NUMBERED[: min(len(kept), 9)]


@pytest.mark.parametrize("kind", ["csv", "txt"])
def test_an_empty_text_file_is_called_empty(kind, folder):
    (folder / f"empty.{kind}").touch()
    assert "it is empty" in refusal(folder / f"empty.{kind}")


@pytest.mark.parametrize("kind", sorted({kind.rpartition(".")[2] for kind in WRITERS}))
def test_noise_is_refused_whatever_it_is_called(kind, folder):
    path = folder / f"noise.{kind}"
    path.write_bytes(np.random.default_rng(1).bytes(5000))
    assert "Nothing was imported" in refusal(path)


def test_a_gzip_stream_that_is_cut_short_is_no_shorter_file(folder):
    path = pack(write(folder, "csv"))
    path.write_bytes(path.read_bytes()[:-8])
    assert "cannot be read" in refusal(path)


YEARS = np.arange(2000, 2010)
RECORDS = [
    (name, vector, {"year": year})
    for name, vector, year in zip(IDS, VECTORS.tolist(), YEARS.tolist(), strict=True)
]
TABLE = pd.DataFrame({"id": IDS, "year": YEARS, "emb": VECTORS.tolist()})
TABLE_WRITERS = {
    "npz": lambda path: np.savez(path, x=VECTORS, ids=IDS, year=YEARS, other=np.ones(3)),
    "h5": lambda path: write_hdf5(path, x=VECTORS, ids=IDS, year=YEARS),
    "parquet": TABLE.to_parquet,
    "indexed.parquet": TABLE.set_index("id").to_parquet,
    "text.parquet": TABLE.astype({"emb": str}).to_parquet,
    "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "csv": TABLE.to_csv,
    "tsv": lambda path: TABLE.to_csv(path, sep="\t", index=False),
}


@pytest.mark.parametrize("kind", TABLE_WRITERS)
def test_ids_and_metadata_come_with_the_vectors(kind, folder):
    path = folder / f"table.{kind}"
    TABLE_WRITERS[kind](path)
    assert imported(path) == RECORDS
    found = nearfield("search", "imported.nf", "--queries", path, "-k", 1, "--json").objects
    assert [(hit["query"], hit["id"]) for hit in found] == [(name, name) for name in IDS]
    assert imported(path, "--id-column", "", "--columns", "") == NUMBERED


@pytest.mark.parametrize("header", [[], ["7 2"]], ids=["GloVe", "word2vec"])
def test_any_word_is_an_id(header, folder):
    words = ["the", ",", '"', "007", ". . .", "\u00a0", "nan"]
    write_lines(folder / "w.txt", [*header, *(f"{word} 0.5 -{n} " for n, word in enumerate(words))])
    assert imported(folder / "w.txt") == [(word, [0.5, -n], {}) for n, word in enumerate(words)]


def test_a_word2vec_file_must_have_the_words_that_it_claims(folder):
    write_lines(folder / "w.vec", ["3 2", "a 1 2", "b 3 4"])
    assert "line 4 is missing" in nearfield("import", "c.nf", "w.vec", status=1).err


def test_a_benchmarks_file_gives_its_rows_its_queries_and_its_metric(folder):
    with h5py.File("set.hdf5", "w") as file:
        file.update(train=VECTORS, test=VECTORS[[4, 2]], neighbors=[[4], [2]], distances=[[0], [0]])
        file.attrs["distance"] = "euclidean"
    assert imported(folder / "set.hdf5") == NUMBERED
    found = nearfield("search", "imported.nf", "--queries", "set.hdf5", "-k", 1, "--json").objects
    assert [(hit["id"], hit["score"]) for hit in found] == [("4", 0), ("2", 0)]


def test_parquets_types_become_json(folder):
    noon = datetime(2024, 3, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    table = {
        "vector": [[1.0], [2.0]],
        "single": pa.array([0.1, None], pa.float32()),
        "price": [Decimal("1.50"), Decimal(2)],
        "day": [date(2024, 3, 1), None],
        "time": pa.array([noon, None], pa.timestamp("ns", "+02:00")),
        "kind": pa.array(["a", None]).dictionary_encode(),
        "nested": [{"tags": ["x"]}, None],
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        "gap": [float("nan"), 1.0],
    }
    pq.write_table(pa.table(table), "t.parquet")
    assert [metadata for _, _, metadata in imported(folder / "t.parquet")] == [
        {
            "single": 0.1,
            "price": 1.5,
            "day": "2024-03-01T00:00:00.000000Z",
            "time": "2024-03-01T10:00:00.000000Z",
            "kind": "a",
            "nested": {"tags": ["x"]},
            "map": {"k": 1},
        },
        {"price": 2, "map": {}, "gap": 1.0},
    ]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (None, "has no vector"),
        ([1.0], "has dimension 1"),
        ([1.0, None], "has nothing as element 2"),
    ],
)
def test_a_bad_list_in_parquet_is_a_bad_row(cell, cause, folder):
    pq.write_table(pa.table({"vector": [[1.0, 2.0], cell, [3.0, 4.0]]}), "t.parquet")
    assert f"row 1 {cause}" in refusal(folder / "t.parquet")
    assert imported(folder / "t.parquet", "--skip-bad") == [("0", [1, 2], {}), ("2", [3, 4], {})]


def test_keys_that_come_late_in_json_lines_are_kept(folder):
    write_lines(folder / "t.jsonl", ['{"vec": [1]}'] * 300 + ['{"vec": [1], "late": true}'])
    assert imported(folder / "t.jsonl")[-1] == ("300", [1], {"late": True})


def test_several_matrices_are_listed(folder):
    np.savez("two.npz", image=VECTORS, text=VECTORS + 1)
    assert "could be in image or text" in refusal(folder / "two.npz")
    assert imported(folder / "two.npz", "--vector-column", "image", "--columns", "") == NUMBERED


def test_ids_of_another_length_are_not_passed_over(folder):
    np.savez("t.npz", x=VECTORS, ids=IDS[1:])
    assert "10 vectors, but ids has the shape (9,)" in refusal(folder / "t.npz")


def test_pickled_objects_are_never_loaded(folder, monkeypatch):
    np.savez("t.npz", x=VECTORS, ids=np.array(IDS, object))
    monkeypatch.delattr(pickle, "load")
    assert "not safe to load" in refusal(folder / "t.npz")


@pytest.mark.parametrize(
    ("kind", "module"),
    [("hdf5", "h5py"), ("safetensors", "safetensors")],
)
def test_a_missing_library_is_named_with_its_install_command(kind, module, folder, monkeypatch):
    path = write(folder, kind)
    monkeypatch.setitem(sys.modules, module, None)
    message = nearfield("import", "c.nf", path, status=1).err
    assert f"pip install {module.partition('.')[0]}" in message


READ_THROUGH = """
    import os
    from pathlib import Path

    # Arrow's own allocator reserves megabytes for each thread, whenever that first runs.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    from nearfield import io

    io._table._BATCH_ELEMENTS = io._inputs._BATCH_CHARACTERS = 1 << 16
    io._json.READ_AT_ONCE = io._json_stream.READ_AT_ONCE = 1 << 16
    for path in {paths}:
        print(sum(map(len, io.read(path))))
        print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.parametrize(
    "kind",
    [
        "npy",
        "columns.npy",
        "npz",
        "fvecs",
        "fbin",
        "hdf5",
        "safetensors",
        "parquet",
        "tsv",
        "txt",
        "jsonl",
        "json",
        "in-a-key.json",
    ],
)
def test_memory_does_not_grow_with_the_file(kind, folder):
    is_text = kind.endswith(("tsv", "txt", "jsonl", "json"))
    rows = 12_000 if is_text else 120_000
    vectors = np.random.default_rng(0).standard_normal((rows, 128), dtype=np.float32)
    small = write(folder, kind, vectors[: rows // 8]).rename(f"small.{kind}")
    if is_text:  # Far quicker than printing all the numbers.
        large = folder / f"large.{kind}"
        text = (small.read_bytes() * 8).replace(b']]}{"data": [[', b"],[")
        large.write_bytes(text.replace(b"]][[", b"],["))
    else:
        large = write(folder, kind, vectors)
    size = large.stat().st_size
    # The small file is read twice, so that memory reaches its steady size.
    printed = run_script(READ_THROUGH.format(paths=[*[str(small)] * 2, str(large)]))
    large.unlink()
    *_, small_peak, count, large_peak = map(int, printed)
    assert count == rows
    assert 1024 * (large_peak - small_peak) < size / 4


def test_an_index_that_pandas_saves_as_a_range_has_the_ids(folder):
    frame = pd.DataFrame({"vector": list(VECTORS)}, pd.RangeIndex(100, 120, 2, name="id"))
    frame.to_parquet("t.parquet")
    assert [name for name, _, _ in imported(folder / "t.parquet")] == list(map(str, frame.index))

    pq.write_table(pa.Table.from_pandas(frame).slice(1), "sliced.parquet")
    assert imported(folder / "sliced.parquet")[0][0] == "0"


def test_a_pickled_array_can_be_left_out(folder):
    np.savez("t.npz", x=VECTORS, texts=np.array(IDS, object))
    assert "not safe to load" in refusal(folder / "t.npz")
    assert imported(folder / "t.npz", "--columns", "") == NUMBERED


def test_a_matrix_of_other_things_than_numbers_is_named(folder):
    np.save("t.npy", VECTORS.astype(str))
    assert "must hold real numbers" in refusal(folder / "t.npy")


def test_options_apply_to_the_records_beside_a_matrix(folder):
    np.save("t.npy", VECTORS[:1])
    (folder / "t.records.jsonl").write_text('{"id": "a", "metadata": {"n": 1, "m": 2}}')
    assert imported(folder / "t.npy", "--columns", "n") == [("a", NUMBERED[0][1], {"n": 1})]
    message = nearfield("import", "c.nf", "t.npy", "--id-column", "n", status=1).err
    assert "t.records.jsonl: no column is called 'n'" in message

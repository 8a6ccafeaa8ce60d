"""Files as real programs write them give the records that those programs were given."""

import bz2
import json
import lzma
import struct
import zipfile
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import datasets
import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from command import contents, imported, nearfield, refusal

pytestmark = pytest.mark.usefixtures("small_batches", "folder")

DATA = Path(__file__).parents[1] / "data"
# Long enough for the quick path of JSON, and exact in every float type.
VECTORS = (np.random.default_rng(0).integers(-999, 999, (9, 48)) / 64).tolist()
IDS = ["007", *(f"é{n}" for n in range(8))]
METADATA = [
    {"title": f'"Line", {n}\nmore', "zip": f"0{n}", "ok": n % 2 == 0}
    | ({"year": n} if n > 5 else {})
    for n in range(9)
]
ROWS = [
    {"id": name, "year": None, **metadata, "embedding": vector}
    for name, vector, metadata in zip(IDS, VECTORS, METADATA, strict=True)
]
RECORDS = list(zip(IDS, VECTORS, METADATA, strict=True))
BARE = [(name, vector, {}) for name, vector in zip(IDS, VECTORS, strict=True)]


def by_duckdb(options):
    def write(path):
        connection = duckdb.connect()
        connection.register("given", pa.Table.from_pylist(ROWS))
        connection.execute(f"COPY given TO '{path}' ({options})")

    return write


def hugging_face():
    return datasets.Dataset.from_list(ROWS)


def printed(frame):
    return frame.with_columns(
        pl.col("embedding").map_elements(lambda one: str(one.to_list()), pl.String)
    )


PRODUCERS = {
    "pandas.csv": pd.DataFrame(ROWS).to_csv,
    "pandas.csv.zip": pd.DataFrame(ROWS).to_csv,
    "pandas.csv.bz2": pd.DataFrame(ROWS).to_csv,
    "pandas.csv.xz": pd.DataFrame(ROWS).to_csv,
    "pandas.feather": pd.DataFrame(ROWS).to_feather,
    "pandas.parquet": pd.DataFrame(ROWS).to_parquet,
    "pandas-columns.json": pd.DataFrame(ROWS).to_json,
    "pandas-records.json": lambda path: pd.DataFrame(ROWS).to_json(path, orient="records"),
    "pandas-index.json": lambda path: (
        pd.DataFrame(ROWS).set_index("id").to_json(path, orient="index")
    ),
    "pandas-table.json": lambda path: pd.DataFrame(ROWS).to_json(path, orient="table", index=False),
    "pandas-nan.json": lambda path: path.write_text(
        json.dumps(pd.DataFrame(ROWS).to_dict("records"), indent=2)
    ),
    "polars.csv": lambda path: printed(pl.DataFrame(ROWS)).write_csv(path),
    "polars.json": pl.DataFrame(ROWS).write_json,
    "polars.ndjson": pl.DataFrame(ROWS).write_ndjson,
    "polars.parquet": pl.DataFrame(ROWS).write_parquet,
    "polars.arrow": pl.DataFrame(ROWS).write_ipc,
    "polars.arrows": pl.DataFrame(ROWS).write_ipc_stream,
    "polars-partitioned": lambda path: pl.DataFrame(ROWS).write_parquet(path, partition_by="zip"),
    "duckdb.csv": by_duckdb("FORMAT csv"),
    "duckdb.csv.zst": by_duckdb("FORMAT csv"),
    "duckdb.jsonl": by_duckdb("FORMAT json"),
    "duckdb.json.gz": by_duckdb("FORMAT json, ARRAY true"),
    "duckdb.parquet": by_duckdb("FORMAT parquet"),
    "duckdb-partitioned": by_duckdb("FORMAT parquet, PARTITION_BY (ok, year)"),
    "datasets": lambda path: hugging_face().save_to_disk(path, num_shards=2),
    "datasets.jsonl": lambda path: hugging_face().to_json(path),
    "datasets.csv": lambda path: hugging_face().to_csv(path),
    "datasets.parquet": lambda path: hugging_face().to_parquet(path),
}


@pytest.mark.parametrize("name", PRODUCERS)
def test_every_producers_file_gives_the_same_records(name, folder):
    PRODUCERS[name](folder / name)
    assert sorted(imported(folder / name)) == RECORDS


def test_a_saved_data_set_keeps_its_splits_and_not_its_cache(folder):
    whole = hugging_face()
    datasets.DatasetDict(test=whole.select([0]), train=whole.select(range(1, 9))).save_to_disk("d")
    datasets.load_from_disk("d").map(lambda _: {"id": "cached"})
    assert imported(folder / "d") == [
        (name, vector, metadata | {"split": "train" if at else "test"})
        for at, (name, vector, metadata) in enumerate(RECORDS)
    ]


@pytest.mark.parametrize("name", ["postgresql.csv", "postgresql.tsv"])
def test_postgresqls_copy_keeps_its_booleans_lists_and_nulls(name, folder):
    (folder / name).write_bytes((DATA / name).read_bytes())
    first = {
        "title": 'Tab\there, "quoted"\nand C:\\new',
        "ok": True,
        "tags": ["gpu", "two words", 'say "hi"'],
        "marks": [1, 2],
        "price": 1.5,
        "seen": "2024-03-01 18:00:00+00",
        "extra": {"k": 'a"b'},
    }
    second = {"title": '"Crème"', "ok": False, "tags": [], "marks": [None, 3], "price": 20}
    assert imported(folder / name) == [
        ("a", [0.5, -1.25, 3], first),
        ("007", [np.float32(1e-5), 0, 1], second),
        ("c", [-2, 2.5, 1], {"extra": {}}),
    ]


def test_postgresqls_copy_needs_no_header(folder):
    (folder / "t.tsv").write_bytes((DATA / "postgresql-bare.tsv").read_bytes())
    assert imported(folder / "t.tsv")[1:] == [
        ("007", [np.float32(1e-5), 0, 1], {"2": False, "3": []}),
        ("c", [-2, 2.5, 1], {}),
    ]


def test_backslashes_in_another_tsv_file_stay(folder):
    (folder / "t.tsv").write_text("id\tpath\tvector\na\tC:\\new\t1 2\n")
    assert imported(folder / "t.tsv") == [("a", [1, 2], {"path": "C:\\new"})]


MAP = dict(zip(IDS, VECTORS, strict=True))
OBJECTS = [{"id": name, "embedding": vector} for name, vector in MAP.items()]
DOCUMENTS = {
    "a list": OBJECTS,
    "a map": MAP,
    "a list in a key": {"model": "m", "data": OBJECTS, "usage": {"tokens": 3}},
    "a list in the only key": {"data": OBJECTS},
    "a map in a key": {"dim": 48, "embeddings": MAP},
    "a map in the only key": {"words": MAP},
    "a map of objects": {name: {"vec": vector} for name, vector in MAP.items()},
    "parallel lists": {"ids": IDS, "embeddings": VECTORS, "model": "m"},
    "Elasticsearch": {
        "took": 3,
        "hits": {"hits": [{"_id": name, "_source": {"v": vector}} for name, vector in MAP.items()]},
    },
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", DOCUMENTS)
def test_a_json_document_may_have_any_usual_shape(shape, indent, folder, monkeypatch):
    monkeypatch.setattr("nearfield.io._json_stream.READ_AT_ONCE", 37)
    (folder / "t.json").write_text(json.dumps(DOCUMENTS[shape], indent=indent))
    assert imported(folder / "t.json") == BARE


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_a_json_object_that_is_kept_on_disk_loses_no_row(orient, folder, monkeypatch):
    monkeypatch.setattr("nearfield.io._json_stream.READ_AT_ONCE", 37)
    records = [(f"r{n}", [n + 0.5, 1], {"tags": ["x"] * (n % 9 or n)}) for n in range(450)]
    frame = pd.DataFrame(
        {"id": name, "embedding": vector, **metadata} for name, vector, metadata in records
    )
    document = json.loads(
        frame.set_index("id" if orient == "index" else frame.index).to_json(orient=orient)
    )
    if orient == "columns":
        document["tags"] = dict(reversed(document["tags"].items()))
    (folder / "t.json").write_text(json.dumps(document))
    assert imported(folder / "t.json") == records


def test_what_a_json_document_has_beside_its_records_is_named(folder):
    (folder / "t.json").write_text(json.dumps(DOCUMENTS["a list in a key"]))
    assert "beside the records: model, usage" in nearfield("import", "c.nf", "t.json").out


def test_two_lists_of_records_in_a_json_document_are_a_choice(folder):
    (folder / "t.json").write_text(json.dumps({"train": OBJECTS[:5], "test": OBJECTS[5:]}))
    assert "train or test" in refusal(folder / "t.json")
    assert imported(folder / "t.json", "--vector-column", "test") == BARE[5:]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "is not JSON"),
        (lambda text: text[:-1], "the list is not closed"),
        (lambda text: text + "[]", "there is more after the list"),
        (lambda text: text.replace('"é7",', '"é7"'), "line 428 is not JSON"),
        (lambda text: text.replace(str(VECTORS[8][5]), "oops"), "row 8 has 'oops'"),
    ],
)
def test_a_damaged_json_list_imports_nothing(damage, message, folder):
    text = json.dumps(OBJECTS, indent=1, ensure_ascii=False)
    (folder / "t.json").write_text(damage(text), encoding="utf-8")
    assert message in refusal(folder / "t.json")


def test_other_long_lists_in_json_stay_lists(folder):
    row = {"embedding": VECTORS[0], "tokens": list(range(99)), "deep": {"mixed": [1] * 99 + ["]"]}}
    (folder / "t.jsonl").write_text(json.dumps(row))
    assert imported(folder / "t.jsonl") == [("0", row.pop("embedding"), row)]


def test_openais_batch_output_has_its_custom_ids_and_names_a_failed_request(folder):
    def response(*vectors):
        return {"body": {"data": [{"embedding": vector} for vector in vectors], "model": "m"}}

    lines = [
        {"id": f"req{n}", "custom_id": name, "response": response(MAP[name])}
        for n, name in enumerate(IDS)
    ]
    lines[3]["response"] = None
    lines[4]["response"] = response(*VECTORS[:2])
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "line 4 has no vector" in refusal(folder / "t.jsonl")
    records = imported(folder / "t.jsonl", "--skip-bad")
    several = [(f"{IDS[4]}:{n}", VECTORS[n]) for n in range(2)]
    assert [one[:2] for one in records] == [one[:2] for one in BARE[:3] + several + BARE[5:]]


def test_each_vector_in_a_list_of_objects_is_a_record(folder):
    chunks = [{"key": name, "embedding": MAP[name]} for name in IDS[:3]]
    rows = [{"id": "a", "chunks": chunks[:2]}, {"id": "b", "chunks": chunks[2:]}]
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet")
    assert imported(folder / "t.parquet") == [
        (name, VECTORS[n], {"chunks": [{"key": IDS[n]}]})
        for n, name in enumerate(["a:0", "a:1", "b"])
    ]
    options = ("--id-column", "chunks.key", "--columns", "")
    assert imported(folder / "t.parquet", *options) == BARE[:3]


def test_dotted_paths_name_nested_columns(folder):
    rows = [
        {"doc": {"key": name, "image": vector[::-1], "text": vector, "n": 1}}
        for name, vector in MAP.items()
    ]
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet")
    assert "doc.image or doc.text" in refusal(folder / "t.parquet")
    options = ("--vector-column", "doc.text", "--id-column", "doc.key", "--columns", "doc.n")
    assert imported(folder / "t.parquet", *options) == [(*one[:2], {"doc.n": 1}) for one in BARE]


def test_spark_mls_vectors_may_be_dense_or_sparse(folder):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.5, 2.0, 3.0]}
    sparse = {"type": 0, "size": 3, "indices": [1], "values": [4.5]}
    (folder / "out").mkdir()
    pq.write_table(pa.table({"features": [dense, sparse]}), "out/part-0.snappy.parquet")
    for name in ("_SUCCESS", ".part-0.snappy.parquet.crc"):
        (folder / "out" / name).touch()
    assert imported(folder / "out") == [("0", [0.5, 2, 3], {}), ("1", [0, 4.5, 0], {})]


def test_a_column_that_json_cannot_hold_is_converted_or_left_out_with_a_warning(folder):
    table = {
        "vector": [[1.0]] * 6,
        "took": [timedelta(milliseconds=1500)] * 6,
        "cost": [{"net": [Decimal("1.25")]}] * 6,
        "image": [None] * 5 + [{"bytes": b"\x89PNG", "path": "a.png"}],
        "word": [b"text"] * 6,
    }
    pq.write_table(pa.table(table), "t.parquet")
    assert "neither text nor numbers: image" in nearfield("import", "c.nf", "t.parquet").err
    assert contents("c.nf")[5][2] == {"took": 1.5, "cost": {"net": [1.25]}, "word": "text"}


WORDS = ["the", "apollo 11", " ", "web 2.0", "é", "a", "b", "c"]


@pytest.mark.parametrize("header", ["", "8 48\n"])
def test_a_token_may_end_in_a_number_or_be_a_space(header, folder):
    lines = (
        f"{word} {' '.join(map(str, one))}\n" for word, one in zip(WORDS, VECTORS, strict=False)
    )
    (folder / "w.txt").write_text(header + "".join(lines), encoding="utf-8")
    assert imported(folder / "w.txt") == list(zip(WORDS, VECTORS, [{}] * 8, strict=False))


@pytest.mark.parametrize(
    ("first", "extra", "elements"),
    [
        ("a", "0.25", "0.5 1.5"),
        ("a", "1.5", "0.3 0.4"),
        ("a", "1.5", "0.31234 0.41234"),
        ("a", "7", "3 4"),
        ("new york", "1.5", "0.3 0.4"),
        ("new york", "1e-05", "0.31234 0.41234"),
    ],
)
def test_a_line_with_an_element_too_many_is_no_phrase(first, extra, elements, folder):
    words = [first, f"b {extra}", "c", "d"]
    (folder / "w.txt").write_text("".join(f"{word} {elements}\n" for word in words))
    assert "line 2 has dimension 3" in refusal(folder / "w.txt")


def test_a_phrase_that_ends_in_a_number_is_pointed_out(folder):
    (folder / "w.txt").write_text("a 0.5 1.5\nb 1 0.5 1.5\nc 1.5 2.5\nd 1.5 2.5\n")
    assert "line 2 is read as the phrase 'b 1'" in nearfield("import", "c.nf", "w.txt").err


@pytest.mark.parametrize("end", [b"\n", b""], ids=["word2vec", "gensim"])
def test_word2vecs_binary_files_are_read(end, folder):
    entries = [
        f"{name} ".encode() + np.float32(vector).tobytes() + end for name, vector in MAP.items()
    ]
    (folder / "w.bin").write_bytes(b"9 48\n" + b"".join(entries))
    assert imported(folder / "w.bin") == BARE
    (folder / "w.bin").write_bytes(b"9 48\n" + b"".join(entries)[:-9])
    assert "row 8 is missing" in refusal(folder / "w.bin")


def test_a_name_that_hides_the_format_needs_the_option(folder):
    path = folder / "base.1B.fbin.crop_nb_9"
    path.write_bytes(struct.pack("<II", 9, 48) + np.float32(VECTORS).tobytes())
    assert "--format" in refusal(path)
    assert [record[1] for record in imported(path, "--format", "fbin")] == VECTORS


def test_a_benchmarks_normalized_distance_is_cosine():
    with h5py.File("set.hdf5", "w") as file:
        file.update(train=VECTORS, test=VECTORS)
        file.attrs["distance"] = "normalized"
    assert "cosine" in nearfield("import", "c.nf", "set.hdf5").out


@pytest.mark.parametrize(("suffix", "pack"), [("bz2", bz2.compress), ("xz", lzma.compress)])
def test_a_packed_file_that_is_cut_short_imports_nothing(suffix, pack, folder):
    path = folder / f"t.json.{suffix}"
    path.write_bytes(pack(json.dumps(OBJECTS).encode())[:-20])
    assert "cannot be read" in refusal(path)


def test_an_archive_is_read_as_a_folder_in_natural_order(folder):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("parts/10.json", json.dumps(OBJECTS[4:]))
        archive.writestr("parts/9.json", json.dumps(OBJECTS[:4]))
        archive.writestr("__MACOSX/parts/._9.json", "junk")
        archive.writestr("README.md", "Hello")
    assert imported(folder / "t.zip") == BARE

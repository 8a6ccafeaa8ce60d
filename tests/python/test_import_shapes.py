"""Files that could be read in a wrong way are read in the right one, or are refused."""

import json

import numpy as np
import pandas as pd
import pytest

import nearfield as nf
from command import contents, imported, nearfield, refusal
from nearfield.io import import_into

pytestmark = pytest.mark.usefixtures("small_batches", "folder")

A, B = [0.5, 1.5], [2.5, 3.5]
TWO = [("a", A, {}), ("b", B, {})]
WIDE = pd.DataFrame({"id": [101, 102], "d0": [0.5, 2.5], "d1": [1.5, 3.5]})
NUMBERED = [("101", A, {}), ("102", B, {})]


@pytest.fixture
def save(folder):
    def write(name, content):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


DOCUMENTS = {
    "split": (WIDE.to_json(orient="split"), NUMBERED),
    "pandas' default": (WIDE.to_json(), NUMBERED),
    "lists": (WIDE.to_dict("list"), NUMBERED),
    "long lists": (
        {"ids": list(range(100, 200)), "n": list(range(100)), "embeddings": [A] * 100},
        [(str(100 + n), A, {"n": n}) for n in range(100)],
    ),
    "LlamaIndex": (
        {"embedding_dict": {"a": A, "b": B}, "ref_doc_id": {"a": "x", "b": "y"}},
        [("a", A, {"ref_doc_id": "x"}), ("b", B, {"ref_doc_id": "y"})],
    ),
    "Qdrant": ([{"id": name, "vector": {"dense": one}} for name, one, _ in TWO], TWO),
    "Ollama": ([{"id": name, "embeddings": [one]} for name, one, _ in TWO], TWO),
    "sorted hits": (
        [{"_id": "a", "_source": {"embedding": A}, "sort": [1.25]}],
        [("a", A, {"sort": [1.25]})],
    ),
    "one record": (
        {"id": "a", "vector": A, "metadata": {"boxes": [[0, 3], [4, 9]]}},
        [("a", A, {"boxes": [[0, 3], [4, 9]]})],
    ),
    "other values": (
        [{"id": "a", "x": 0.5, "y": 1.5, "o": {"values": [5.5, 6]}}],
        [("a", A, {"o": {"values": [5.5, 6]}})],
    ),
    "words": (
        dict.fromkeys(["id", "vector", "a", "b"], A),
        [(word, A, {}) for word in ["id", "vector", "a", "b"]],
    ),
    "numbers as text": ({"a": ["0.5", "1.5"], "b": ["2.5", "3.5"]}, TWO),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_records_of_a_json_document_are_found(name, save):
    document, records = DOCUMENTS[name]
    assert imported(save("a.json", document)) == records


@pytest.mark.parametrize("element", [None, "NA"])
def test_a_map_whose_first_vector_is_bad_is_still_a_map(element, save):
    path = save("a.json", {"z": [element, 1.5], "a": A, "b": B})
    assert "row 0 has" in refusal(path)
    assert imported(path, "--skip-bad") == TWO


def test_a_table_whose_rows_could_be_its_columns_is_not_guessed_at(save):
    assert "no vectors" in refusal(save("a.json", WIDE.set_index("id").to_json(orient="index")))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize("bad", ['{"id": "z", "vector": [1', '{"id":', "[\n{", "oops"])
@pytest.mark.parametrize("count", [1, 30])
def test_a_bad_first_line_can_be_skipped(name, bad, count, save):
    path = save(name, bad + '\n{"id": "a", "vector": [0.5, 1.5]}' * count)
    assert "line 1 is not JSON" in refusal(path)
    assert imported(path, "--skip-bad") == TWO[:1]


def test_a_column_whose_vectors_mostly_have_nan_is_found(save):
    rows = ['"[nan, 0.5]"', '"[0.5, nan]"', '"[0.5, 1.5]"']
    path = save("a.csv", "id,tokens,feat\n" + "".join(f'a,"[1, 2]",{row}\n' for row in rows))
    assert "line 2 " in refusal(path)
    assert imported(path, "--skip-bad") == [("a", A, {"tokens": [1, 2]})]


@pytest.mark.parametrize("column", ["_source", "metadata"])
def test_a_key_that_clashes_with_a_column_stays_within_its_object(column, save):
    path = save(
        "a.jsonl", {"id": "a", "vector": A, "n": 1, "k": 3, column: {"n": 2, "k": 3, "m": 4}}
    )
    assert imported(path) == [("a", A, {"n": 1, "k": 3, "m": 4, column: {"n": 2}})]


@pytest.mark.parametrize("name", ["out.npy", "out.parquet", "out.csv"])
def test_an_export_that_is_numbered_anew_keeps_the_id_in_its_metadata(name, folder):
    with nf.Collection("c.nf", device="cpu") as collection:
        collection.add(["a"], [A], [{"id": 7, "n": 1}])
    nearfield("export", "c.nf", name)
    assert imported(folder / name, "--id-column", "") == [("0", A, {"id": 7, "n": 1})]


TABLES = {
    "hashes": ("doc_id,vector\n12e7,0.5 1.5\nb,2.5 3.5", [("12e7", A, {}), ("b", B, {})]),
    "tokens": ("id,vector\nthe,0.5 1.5\n the,2.5 3.5", [("the", A, {}), (" the", B, {})]),
    "quoted rows": ('id,x,y\n"a","0.5","1.5"\n"b","2.5","3.5"', TWO),
    "header again": ('id,x,y\na,0.5,1.5\n"id","x","y"\nb,2.5,3.5', TWO),
    "Python's dict": ("id,v,m\na,0.5 1.5,{'p': 1}", [("a", A, {"m": "{'p': 1}"})]),
    "sum": ("id,op,v\na,SUM,0.5 1.5", [("a", A, {"op": "SUM"})]),
    "sum last": ("x,y,op\n0.5,1.5,SUM", [("0", A, {"op": "SUM"})]),
    "paths": (
        'id\tok\tp\tv\na\tt\tC:\\new\t"0.5 1.5"\nb\tf\t\t"2.5 3.5"',
        [("a", A, {"ok": True, "p": "C:\\new"}), ("b", B, {"ok": False})],
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_not_taken_for_another_kind(name, save):
    text, records = TABLES[name]
    assert imported(save("a.csv", text)) == records


def test_a_column_that_is_read_as_postgresql_means_it_is_named(save):
    path = save("a.csv", "id,sex,v\na,f,1 2")
    assert "sex is bool, as PostgreSQL has it" in nearfield("import", "c.nf", path).out


def test_a_comma_in_a_words_vector_makes_no_two_elements(save):
    assert "line 2 has '0,3'" in refusal(
        save("a.txt", "a 0.1 0.2 0.3\nb 0,3 4\nc 0.1 0.2 0.4\nd 0.1 0.2 0.5")
    )


def test_a_title_is_named(save):
    path = save("a.csv", "cat,,\na,0.5,1.5\nb,2.5,3.5")
    assert "a title on line 1" in nearfield("import", "c.nf", path).out


def test_no_file_of_a_folder_is_passed_over_in_silence(save, folder):
    save("d/meta.csv", "id,n\na,1\nb,2")
    save("d/README.txt", "Vectors")
    save("d/more.xlsx", "")
    np.save("d/vectors.npy", [A, B])
    assert "several formats: .csv .npy" in refusal(folder / "d")
    assert "not read: more.xlsx" in nearfield("import", "c.nf", "d", "--metadata", "d/meta.csv").err
    assert contents("c.nf") == [("a", A, {"n": 1}), ("b", B, {"n": 2})]


def test_a_glob_reads_each_file_once(save):
    save("d/e/a.csv", "v\n0.5 1.5")
    assert import_into("c.nf", "d/**").imported == 1


def test_partitions_keep_their_text_and_yield_to_a_files_own_column(save, folder):
    for name, version in [("a", "1.10"), ("b", "1.1")]:
        save(f"d/version={version}/n=5/0.jsonl", {"id": name, "n": 7, "vector": A})
    found = {name: metadata for name, _, metadata in imported(folder / "d")}
    assert found == {"a": {"version": "1.10", "n": 7}, "b": {"version": "1.1", "n": 7}}


def test_partitions_that_repeat_an_id_replace_nothing_unasked(save):
    for split in ("train", "test"):
        save(f"d/split={split}/0.jsonl", {"id": 0, "vector": A})
    with pytest.raises(nf.InvalidArgument, match="--id-column id"):
        import_into("c.nf", "d")
    assert import_into("c.nf", "d", id_column="id").replaced == 1


@pytest.mark.parametrize(
    ("first", "second", "ids"),
    [
        ("v\n1 2", "id,v\n0,3 4", ["1", "0"]),
        ("id,v\na,1 2", "doc_id,v\nb,3 4", ["a", "b"]),
        ("item_id,v\na,1 2", "doc_id,v\nb,3 4", ["a", "b"]),
        ("id,v\na,1 2", "doc_id,v\na,3 4", ["a", "0"]),
    ],
)
def test_no_file_replaces_the_rows_of_another_through_a_guess(first, second, ids, save):
    import_into("c.nf", [save("a.csv", first), save("b.csv", second)])
    assert [name for name, _, _ in contents("c.nf")] == ids


@pytest.mark.parametrize("vector", ["0 0", "1e99 0", "nan 1"])
def test_a_vector_that_the_collection_refuses_is_found_beforehand(vector, save):
    paths = [save("a.csv", "id,vector\na,1 2"), save("b.csv", f"id,vector\nb,1 2\nc,{vector}")]
    with pytest.raises(nf.InvalidArgument, match=r"b\.csv: line 3 .* Nothing was imported"):
        import_into("c.nf", paths)


def test_an_object_that_is_asked_for_keeps_its_keys(save):
    path = save("a.jsonl", {"id": "a", "vector": A, "_source": {"n": 1}, "n": 2})
    assert imported(path, "--columns", "_source") == [("a", A, {"n": 1})]


def test_ids_of_the_right_length_win_over_others(folder):
    np.savez("a.npz", id=["a", "b"], ids=[1, 2, 3], vectors=[A, B])
    assert imported(folder / "a.npz") == TWO


def test_the_id_can_be_metadata_too(save):
    assert imported(save("a.csv", "id,n,v\na,1,0.5 1.5"), "--columns", "id") == [
        ("a", A, {"id": "a"})
    ]


@pytest.mark.parametrize(
    "option",
    [{"id_column": 0}, {"columns": "n"}, {"types": "n=int"}, {"metadata": WIDE}, {"format": "xx"}],
    ids=lambda option: next(iter(option)),
)
def test_an_option_of_the_wrong_kind_is_named(option, save):
    with pytest.raises(nf.InvalidArgument, match=f"^{next(iter(option))}"):
        import_into("c.nf", save("a.csv", "id,n,v\na,1,1 2"), **option)

"""A guess about ids or types holds for all the input, and a table pairs with vectors by row."""

import csv

import numpy as np
import pandas as pd
import pytest

from command import contents, imported, nearfield, refusal

pytestmark = pytest.mark.usefixtures("small_batches", "folder")


def frame(count=6, **columns):
    return pd.DataFrame({**columns, "d0": np.arange(count) + 0.5, "d1": 1.5})


def column(name, path="c.nf"):
    return [metadata.get(name) for _, _, metadata in contents(path)]


def test_filtered_frames_with_their_old_index_replace_nothing():
    frame()[1:].to_csv("a.csv")
    frame()[2:].to_csv("b.csv")
    assert "Imported 9 records, numbered" in nearfield("import", "c.nf", "a.csv", "b.csv").out
    assert column("Unnamed: 0") == [1, 2, 3, 4, 5, 2, 3, 4, 5]


def test_an_index_with_a_late_gap_has_the_ids(folder):
    frame(300).drop(250).to_csv("a.csv")
    assert [record[0] for record in imported(folder / "a.csv")][249:251] == ["249", "251"]


def test_a_guessed_id_replaces_no_record_of_an_earlier_import_but_its_own():
    frame(doc_id=list("abcdef")).to_csv("a.csv")
    frame(doc_id=list("uvwxya")).to_csv("b.csv")
    for _ in range(2):
        assert "c.nf has 6" in nearfield("import", "c.nf", "a.csv", "--storage=f16").out
    before = contents("c.nf")
    message = nearfield("import", "c.nf", "b.csv", status=1).err
    assert "b.csv: line 7 has 'a' in doc_id, which is the id of another record" in message
    assert contents("c.nf") == before
    assert "c.nf has 11" in nearfield("import", "c.nf", "b.csv", "--id-column", "doc_id").out


def test_a_guess_that_fails_late_leaves_the_other(folder):
    frame(300, doc_id=[*range(299), 0], uuid=[f"u{n}" for n in range(300)]).to_csv("a.csv")
    assert imported(folder / "a.csv")[-1] == ("u299", [299.5, 1.5], {"doc_id": 0})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([None] * 2500 + [10.0], [None, 10]),
        ([1] * 2500 + ["1a"], ["1", "1a"]),
        (["NA"] * 2500 + [True], [None, True]),
        (["NA"] * 2500 + ["EU"], ["NA", "EU"]),
    ],
)
def test_a_type_comes_from_every_row(cells, expected, monkeypatch):
    monkeypatch.setattr("nearfield.io._table._BATCH_ROWS", 500)
    frame(len(cells), late=cells).to_csv("a.csv")
    nearfield("import", "c.nf", "a.csv")
    assert column("late")[::2500] == expected


@pytest.mark.parametrize("other", ["b.csv", "b.parquet"])
def test_files_that_disagree_on_a_type_get_text(other):
    frame(1, zip=["01234"], year=[None]).to_csv("a.csv")
    getattr(frame(1, zip=[99999], year=[2024]), f"to_{other[2:]}")(other)
    assert "zip is text, as the files disagree" in nearfield("import", "c.nf", "a.csv", other).out
    assert (column("zip"), column("year")) == (["01234", "99999"], [None, 2024])


def test_types_can_be_stated(folder):
    frame(2, zip=[10, 20], year=["007", "8.0"], w=[1, 2], ok=["yes", "0"], j=['"a"', "1"]).to_csv(
        "a.csv"
    )
    records = imported(folder / "a.csv", "--types", "zip=text,year=int,w=float,ok=bool,j=json")
    assert repr(records[0][2]) == repr({"zip": "10", "year": 7, "w": 1.0, "ok": True, "j": "a"})
    assert records[1][2] == {"zip": "20", "year": 8, "w": 2, "ok": False, "j": 1}
    assert "line 2 has 'yes' in ok" in refusal(folder / "a.csv", "--types", "ok=int")
    assert "no column is called 'zpi'" in refusal(folder / "a.csv", "--types", "zpi=text")
    assert "one of text, int" in nearfield("import", "c.nf", "a.csv", "--types=w=x", status=1).err


def test_quoted_text_is_as_written_in_a_file_that_quotes_only_text(folder):
    texts = {"version": ["1.10", "1e5"], "token": [" the", "NA"], "n": [1, 2]}
    frame(2, **texts).to_csv("a.csv", quoting=csv.QUOTE_NONNUMERIC)
    nearfield("import", "c.nf", "a.csv")
    assert {name: column(name) for name in texts} == texts


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("text", ["1.10", "1e5", "-0", ".5", "5.", "0.1000000000000000000001"])
def test_quoted_text_that_a_number_would_alter_stays_text(text, delimiter):
    table = frame(2, version=["2", text], n=["1.5", "20"])
    table.to_csv("a.csv", sep=delimiter, quoting=csv.QUOTE_ALL, index=False, float_format="%.3f")
    nearfield("import", "c.nf", "a.csv")
    assert contents("c.nf") == [
        ("0", [0.5, 1.5], {"version": "2", "n": 1.5}),
        ("1", [1.5, 1.5], {"version": text, "n": 20}),
    ]


def test_the_only_quoted_cell_is_not_altered_either(folder):
    (folder / "a.csv").write_text("version,v\n" + "2,1 2\n" * 50 + '"1.10",1 2\n')
    assert imported(folder / "a.csv")[-1][2] == {"version": "1.10"}


@pytest.mark.parametrize("total", ["Total,4,3", "TOTAL,,3", "Grand total,4,3"])
def test_a_last_row_of_totals_is_no_record(total, folder):
    (folder / "a.csv").write_text(f"name,x,y\nTotal,1.5,1\nb,2.5,2\n{total}\n")
    assert "line 4 is a row of totals" in refusal(folder / "a.csv")
    assert len(imported(folder / "a.csv", "--skip-bad")) == 2


VECTORS = np.arange(1, 13).reshape(6, 2)
TITLES = ["a, b", "c", "d", "e", "f", "c"]


@pytest.mark.parametrize("name", ["meta.csv", "meta.parquet", "meta.jsonl"])
def test_a_table_pairs_with_the_vectors_of_several_files(name):
    np.save("1.npy", VECTORS[:5])
    np.savetxt("2.tsv", VECTORS[5:] + 0.0, delimiter="\t")
    table = pd.DataFrame({"id": list("uvwxyz"), "title": TITLES, "n": range(6)})
    write = {"csv": table.to_csv, "parquet": table.to_parquet}.get(name[5:])
    write(name) if write else table.to_json(name, orient="records", lines=True)
    nearfield("import", "c.nf", "1.npy", "2.tsv", "--metadata", name)
    assert contents("c.nf") == [
        ("uvwxyz"[n], VECTORS[n].tolist(), {"title": TITLES[n], "n": n}) for n in range(6)
    ]


@pytest.mark.parametrize(
    ("lines", "key"),
    [(TITLES, "label"), (["word", *TITLES], "word"), (["w\tn", *(f"{t}\t1" for t in TITLES)], "w")],
)
def test_a_projectors_two_files_pair(lines, key, folder):
    np.savetxt("tensors.tsv", VECTORS + 0.5, delimiter="\t")
    (folder / "metadata.tsv").write_text("\n".join(lines))
    nearfield("import", "c.nf", "tensors.tsv", "--metadata", "metadata.tsv")
    assert column(key) == TITLES


@pytest.mark.parametrize("empty", [0, 3, 5])
@pytest.mark.parametrize(
    ("name", "header", "end"), [("m.tsv", "", ""), ("m.csv", "label,n\n", ",")]
)
def test_an_empty_label_keeps_its_place(empty, name, header, end, folder):
    np.save("v.npy", VECTORS)
    labels = [None if n == empty else label for n, label in enumerate("uvwxyz")]
    (folder / name).write_text(header + "".join(f"{label or ''}{end}\n" for label in labels))
    nearfield("import", "c.nf", "v.npy", "--metadata", name)
    assert column("label") == labels


def test_empty_lines_are_no_labels_where_there_are_enough_without_them(folder):
    np.save("v.npy", VECTORS)
    (folder / "m.tsv").write_text("\n\n".join(TITLES))
    nearfield("import", "c.nf", "v.npy", "--metadata", "m.tsv")
    assert column("label") == TITLES


def test_a_label_may_be_the_same_as_its_header(folder):
    np.save("v.npy", VECTORS[:3])
    (folder / "m.csv").write_text("title\na\ntitle\nb\n")
    nearfield("import", "c.nf", "v.npy", "--metadata", "m.csv")
    assert column("title") == ["a", "title", "b"]


def test_a_table_of_which_no_column_is_wanted_still_pairs(folder):
    np.save("v.npy", VECTORS)
    pd.DataFrame({"title": TITLES}).to_parquet("m.parquet")
    assert len(imported(folder / "v.npy", "--metadata", "m.parquet", "--columns", "")) == 6


def test_a_table_that_is_given_as_an_input_or_has_another_length_changes_nothing(folder):
    np.save("v.npy", VECTORS)
    pd.DataFrame({"title": TITLES[:5], "n": range(5)}).to_csv("meta.csv", index=False)
    assert "--metadata" in nearfield("import", "c.nf", "v.npy", "meta.csv", status=1).err
    assert "6 rows, but meta.csv has 5" in refusal(folder / "v.npy", "--metadata", "meta.csv")
    assert not (folder / "c.nf").exists()


def test_a_bad_row_of_the_table_costs_its_vector_and_no_other(folder):
    np.save("v.npy", VECTORS[:3])
    (folder / "meta.csv").write_text("id,n\na,1\n,2\nc,3\n")
    assert (
        "meta.csv: line 3 has no id"
        in nearfield("import", "c.nf", "v.npy", "--metadata", "meta.csv", status=1).err
    )
    assert imported(folder / "v.npy", "--metadata", "meta.csv", "--skip-bad") == [
        ("a", [1, 2], {"n": 1}),
        ("c", [5, 6], {"n": 3}),
    ]

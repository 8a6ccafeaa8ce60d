"""Importing text files and tables of text, searching them, and exporting fields."""

import os
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearfield as nf
from command import nearfield
from nearfield import io
from nearfield.io._passages import LONGEST, split

pytestmark = pytest.mark.usefixtures("folder")

MODEL = "someone/model"
SOUP = "Simmer the lentils with an onion until they are soft. " * 12 + "Add crème fraîche."
BREAD = "Knead the dough, let it rise overnight and bake it in a hot oven. " * 9 + "Let it cool."


@pytest.fixture
def notes():
    Path("notes/recipes").mkdir(parents=True)
    Path("notes/recipes/supper.md").write_text(f"# Supper\n\n{SOUP}\n\n{BREAD}\n", "utf-8")
    Path("notes/garden.TXT").write_text("Sow the lentils in spring.")
    return Path("notes")


def import_text(*arguments, **options):
    return nearfield("import", "docs.nf", *arguments, "--text", "body", **options)


def records(path="docs.nf"):
    with nf.Collection(path, read_only=True, device="cpu") as collection:
        return {record.id: record for record in collection.records()}


def bodies():
    return {name: record.metadata.get("body") for name, record in records().items()}


def passages(text, fits=lambda _: True):
    return [(one.line, one.text) for one in split(text, is_markdown=True, fits=fits)]


def test_headings_are_the_context_of_passages():
    text = (
        "---\ntitle: Front\n---\n# Shop #\n## C#\nOne\n```sh\n# No heading\n```\n"
        "## Empty\n\nOther\n=====\n\n#hashtag\n\n---\nEnd"
    )
    assert passages(text) == [
        (1, "---\ntitle: Front\n---"),
        (6, "Shop > C#\n\nOne\n```sh\n# No heading\n```"),
        (10, "Shop > Empty"),
        (15, "Other\n\n#hashtag\n\n---\nEnd"),
    ]


def test_passages_end_at_the_best_boundary():
    assert passages(f"{SOUP}\n\n{BREAD}") == [(1, SOUP), (3, BREAD)]
    assert {text[-1] for _, text in passages(f"{SOUP} {BREAD} " * 5)} == {"."}
    assert {text[-1] for _, text in passages("我们煮扁豆汤吧。" * 300)} == {"。"}
    assert {text[:3] for _, text in passages(f"| a | {SOUP[:430]}. |\n" * 9)} == {"| a"}
    assert [len(text) for _, text in passages("x" * 2500)] == [1000, 1000, 500]


@given(
    st.lists(
        st.sampled_from(["# ", "## ", "\n", "\n\n", "```", "===", ". ", " ", "x" * 150, None])
    ),
    st.integers(40, 2000),
)
def test_passages_fit_and_lose_no_word(pieces, limit):
    text = "".join(piece or f" w{at} " for at, piece in enumerate(pieces * 5))
    found = [one for _, one in passages(text, lambda one: len(one) <= limit)]
    assert max(map(len, found), default=0) <= min(limit, LONGEST)
    assert set(re.findall(r"w\d+", " ".join(found))) == set(re.findall(r"w\d+", text))


def test_a_second_import_redoes_only_what_changed(notes, stand_in, monkeypatch):
    assert "3 passages of 2 files" in import_text(notes, "--model", MODEL).out
    bread = records()["notes/recipes/supper.md#1"]
    assert (bread.metadata["line"], bread.metadata["body"]) == (5, f"Supper\n\n{BREAD}")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(notes)
        assert "0 files, 2 files unchanged" in nearfield("import", "../docs.nf", ".").out
    assert (len(stand_in.loads), len(stand_in.encoded)) == (1, 1)

    (notes / "recipes/supper.md").write_text("Toast.")
    assert "1 passage of 1 file, 1 file unchanged" in import_text(notes).out
    assert stand_in.encoded[1:] == [("document", ["Toast."])]
    assert list(bodies().values()) == ["Sow the lentils in spring.", "Toast."]

    (notes / "recipes/supper.md").write_text("\n")
    (notes / "garden.TXT").unlink()
    assert "0 passages of 1 file, 1 file removed" in import_text(notes).out
    assert bodies() == {}


def test_naming_a_model_later_embeds_the_files(notes, stand_in):
    assert "keywords only" in import_text(notes).out
    assert "3 passages of 2 files" in import_text(notes, "--model", MODEL).out
    assert all(record.vector is not None for record in records().values())


def test_an_import_touches_only_its_own_records_of_the_folders_named(notes):
    Path("notes2").mkdir()
    Path("notes2/garden.TXT").write_text("Weed.")
    import_text(notes, "notes2")
    mine = {"mine": {"source": "notes/garden.TXT", "digest": "x"}, "notes/new.md#0": {"body": "Hi"}}
    with nf.Collection("docs.nf") as docs:
        docs.add(list(mine), None, list(mine.values()))
    (notes / "garden.TXT").unlink()
    Path("notes2/garden.TXT").unlink()
    import_text(notes / "recipes", notes / "recipes/supper.md")
    assert len(bodies()) == 6
    import_text(notes)
    assert {name for name in bodies() if "supper" not in name} == {*mine, "notes2/garden.TXT#0"}

    (notes / "new.md").write_text("New")
    assert "another record has it" in import_text(notes, status=1).err
    assert bodies()["notes/new.md#0"] == "Hi"


def test_files_are_read_as_people_save_them(notes):
    saved = {f"{name}.txt": name for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")}
    for name, encoding in saved.items():
        (notes / name).write_bytes(f"\r\n{SOUP} \r\n \r\n{BREAD}".encode(encoding))
    (notes / "caf\udce9.md").write_text("Grind the beans.")
    for name in ("junk.txt", "._garden.TXT", "photo.jpg"):
        (notes / name).write_bytes(b"\x89PNG\0\1")
    (notes / "empty.md").touch()
    (notes / "folder.md").mkdir()
    (notes / "up").symlink_to("..")
    (notes / "loop.md").symlink_to("loop.md")
    os.mkfifo(notes / "pipe.txt")

    first = import_text(notes)
    assert "4 files skipped" in first.out
    for warning in ("photo.jpg", ": up", "junk.txt is skipped", "loop.md is", "--encoding cp1252"):
        assert warning in first.err
    assert "of 1 file, 6 files unchanged, 3 files" in import_text(notes, "--encoding=cp1252").out
    import_text(notes)  # A file that is skipped keeps its passages.
    found = bodies()
    for name in saved:
        assert [found[f"notes/{name}#{number}"] for number in range(2)] == [SOUP, BREAD]
    assert len(found) == 12


def test_mistakes_leave_no_collection(notes):
    Path("empty").mkdir()
    assert "no .txt or .md file" in import_text("empty", status=1).err
    assert "misspelt does not exist" in import_text(notes, "misspelt", status=1).err
    assert "--text body" in nearfield("import", "docs.nf", notes / "recipes", status=1).err
    assert "--text body" in nearfield("import", "docs.nf", notes / "garden.TXT", status=1).err
    assert "supper.md. To import prose" in nearfield("import", "docs.nf", notes, status=1).err
    assert "--text body" in nearfield("import", "docs.nf", notes, "--text=source", status=1).err
    assert not Path("docs.nf").exists()


def test_search_shows_passages_groups_and_facets(notes, stand_in):
    (notes / "odd.txt").write_text("Refunds \x1b[2J\u202e are paid", "utf-8")
    import_text(notes, "--model", MODEL)

    def search(*options):
        return nearfield("search", "docs.nf", "--text", *options)

    assert search("money", "-k", 1).out.splitlines() == [
        "1. notes/odd.txt:1  (score 0.0909)",
        r"    Refunds \x1b[2J\u202e are paid",
    ]
    assert search("money", "--field", "text").out == "No records.\n"
    grouped = search("lentils dough", "--field=text", "--group-by=source", "--json").objects
    assert sorted(hit["group"] for hit in grouped) == [
        "notes/garden.TXT",
        "notes/recipes/supper.md",
    ]
    similar = nearfield("search", "docs.nf", "--id", "notes/odd.txt#0", "--group-by", "source").out
    assert similar.split()[:3] == ["rank", "group", "id"]
    assert len(similar.splitlines()) == 3
    assert nearfield("facets", "docs.nf", "source", "--limit", 1, "--json").objects == [
        {"value": "notes/recipes/supper.md", "count": 2}
    ]
    info = nearfield("info", "docs.nf").out
    assert f"{MODEL} (revision {stand_in.LATEST})" in info
    assert "text: Text(key='body'" in info


def test_a_passage_is_wrapped_anew_for_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    Path("a.txt").write_text("Simmer the lentils with an onion\nuntil soft.\n- Salt\nPepper")
    import_text("a.txt")
    _, *lines = nearfield("search", "docs.nf", "--text=salt").out.split("\n    ")
    assert lines == ["Simmer the lentils with an", "onion until soft.", "- Salt", "Pepper\n"]


def test_vectors_without_text_go_into_a_collection_that_has_text():
    np.save("rows.npy", np.eye(3, dtype=np.float32))
    Path("rows.csv").write_text("id,vector\nx,[1 2 3]\n")
    Path("wrong.csv").write_text("id,bdy\ny,Hello\n")
    docs = nf.Collection(text="body", device="cpu")
    assert [io.import_into(docs, name).imported for name in ("rows.npy", "rows.csv")] == [3, 1]
    assert [len(record.vector) for record in docs.records()] == [3] * 4
    with pytest.raises(nf.InvalidArgument, match="no column is called 'body'"):
        io.import_into(docs, "wrong.csv")


@pytest.mark.parametrize("name", ["faq.csv", "faq.jsonl", "faq.json", "faq.parquet"])
def test_a_table_of_text_needs_no_vectors(name, stand_in):
    pandas = pytest.importorskip("pandas")
    rows = [
        {"doc_id": f"q{n}", "body": f"Is {n}, or not?", "x": n + 0.5, "y": 0.25} for n in (1, 2)
    ]
    table = pandas.DataFrame(rows)
    table.to_csv("faq.csv", index=False)
    table.to_json("faq.jsonl", orient="records", lines=True)
    table.to_json("faq.json", orient="table", index=False)
    table.to_parquet("faq.parquet")
    assert (
        "no column is called 'bdy'" in nearfield("import", "x.nf", name, "--text=bdy", status=1).err
    )
    import_text(name, "--model", MODEL)
    assert "2 replaced" in import_text(name).out
    found = records()
    assert [{"doc_id": one.id, **one.metadata} for one in found.values()] == rows
    assert [len(one.vector) for one in found.values()] == [384, 384]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["out.parquet", "out.arrow", "out.jsonl", "out.csv"])
def test_an_export_keeps_records_without_a_vector(name):
    with nf.Collection("source.nf", text="body", metric="dot") as source:
        source.add(range(7), [None] * 5 + [[1, 2], None], [{"body": f"t{n}"} for n in range(7)])
    advice = nearfield("export", "source.nf", name).out.partition("import it with")[2]
    nearfield("import", "docs.nf", name, *advice.split())
    assert records() == records("source.nf")
    assert "records without a vector" in nearfield("export", "source.nf", "x.npy", status=1).err


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_an_export_keeps_further_fields_or_is_refused(name):
    fields = {
        "a.b": nf.Dense(2, metric="dot", index=nf.Hnsw(m=8)),
        "bits": nf.Dense(16, metric="hamming"),
        "terms": nf.Sparse(idf=True),
        "tokens": nf.Multi(2, metric="dot"),
        "title": nf.Text("title", language=None),
    }
    values = {
        "a.b": [[1, 2], None],
        "bits": [None, np.array([1, 255], np.uint8)],
        "terms": [{2**32 - 1: 0.5}, None],
        "tokens": [None, [[1, 2], [3, 4], [5, 6]]],
    }
    with nf.Collection("source.nf", fields=fields) as source:
        source.add(["x", "y"], values, [{"title": "One"}, {}])
        io.export(source, name)
        assert io.import_into("docs.nf", name).info.fields == source.info().fields
    assert records() == records("source.nf")
    assert "cannot hold the fields 'a.b', " in nearfield("export", "docs.nf", "x.csv", status=1).err
    assert not Path("x.csv").exists()
    assert '"terms": {"4294967295": 0.5}' in nearfield("get", "docs.nf", "x", "--json").out
    assert "No records" in nearfield("search", "docs.nf", "--id=y", "--field=tokens").out
    assert " y " in nearfield("search", "docs.nf", "--vector=1,254", "--field=bits").out


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl", "out.csv", "out.npy"])
def test_packed_bits_are_exported_and_imported(name):
    with nf.Collection("source.nf", metric="hamming") as source:
        source.add(["x", "y"], np.array([[0, 0], [7, 255]], np.uint8))
    nearfield("export", "source.nf", name)
    for _ in range(2):
        nearfield("import", "docs.nf", name, "--metric", "hamming")
    assert records() == records("source.nf")


def test_an_export_keeps_the_model_but_cannot_make_it_trusted(stand_in):
    Path("mine").mkdir()
    with nf.Collection(text="body", model="mine") as source:
        source.add(["made", "own"], [None, np.ones(384)], [{"body": "a"}, {"body": "b"}])
        io.export(source, "out.parquet")
    assert io.import_into("docs.nf", "out.parquet").info.model == "mine"
    with nf.Collection("docs.nf") as docs:
        assert docs._have_own_vectors(["made", "own"]) == [False, True]

    table = pq.read_table("out.parquet")
    pq.write_table(
        table.set_column(1, "vector", pa.nulls(2, pa.list_(pa.float32()))), "bare.parquet"
    )
    assert "not in the local cache" in nearfield("import", "x.nf", "bare.parquet", status=1).err
    assert len(stand_in.loads) == 1

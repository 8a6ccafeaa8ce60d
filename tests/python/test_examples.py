"""The Python examples run. Those that take no input check their own results."""

import importlib.util
from pathlib import Path

import pytest

import nearfield as nf
from support import EMBEDDING_STAND_IN, run_python

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, device):
    result = run_python(EXAMPLES / name, NEARFIELD_DEVICE=device)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_similarity_walk_puts_the_film_in_order(device):
    assert f"on {device}" in run_example("similarity_walk.py", device)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_hard_negative_mining_learns_without_waiting_for_the_gpu(gpu):
    assert f"on {gpu}" in run_example("hard_negatives.py", gpu)


SOUP = "Simmer the lentils with an onion until they are soft. " * 2 + "Add crème fraîche."
BREAD = "Knead the dough, let it rise overnight and bake it in a hot oven. " * 2 + "Let it cool."


@pytest.fixture
def notes(folder):
    Path("notes/recipes").mkdir(parents=True)
    Path("notes/recipes/supper.md").write_bytes(f"# Supper\n\n{SOUP}\n\n{BREAD}\n".encode())
    Path("notes/garden.TXT").write_text("Sow the lentils in spring.")
    Path("notes/photo.jpg").write_text("lentils")
    return Path("notes")


def semantic_search(command, *arguments, status=0):
    script = EXAMPLES / "semantic_search.py"
    result = run_python(script, command, "notes.nf", *arguments, PYTHONPATH=EMBEDDING_STAND_IN)
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr


def passages():
    with nf.Collection("notes.nf", read_only=True) as collection:
        return {record.id: record.metadata["text"] for record in collection.records()}


def test_semantic_search_finds_the_passage_and_heeds_a_filter(notes):
    assert "embedded: 2, removed: 0. Passages: 3." in semantic_search("index", notes)
    assert "recipes/supper.md:5" in semantic_search("search", "knead dough", "-k", 1)
    assert "garden.TXT:1" in semantic_search("search", "sow lentils", "-k", 1)
    found = semantic_search("search", "sow lentils", "-k", 1, "--where", '{"folders": "recipes"}')
    assert "recipes/supper.md:1" in found


def test_semantic_search_embeds_only_what_changed(notes):
    semantic_search("index", notes)
    assert semantic_search("index", notes) == "Files embedded: 0, removed: 0. Passages: 3.\n"

    (notes / "recipes/supper.md").write_text(BREAD)
    assert "embedded: 1, removed: 0" in semantic_search("index", notes)
    assert passages() == {
        "garden.TXT#0": "Sow the lentils in spring.",
        "recipes/supper.md#0": BREAD,
    }

    (notes / "recipes/supper.md").write_text("\n")
    (notes / "garden.TXT").unlink()
    assert "embedded: 0, removed: 2" in semantic_search("index", notes)
    assert passages() == {}


def test_semantic_search_reads_files_however_they_were_saved(notes):
    encodings = ["utf-8", "utf-8-sig", "utf-16"]
    for encoding in encodings:
        (notes / f"{encoding}.txt").write_bytes(f"\r\n{SOUP} \r\n \r\n{BREAD}".encode(encoding))
    (notes / "long.txt").write_text(f"{BREAD} " * 20)
    semantic_search("index", notes)
    found = passages()
    for encoding in encodings:
        assert [found[f"{encoding}.txt#{number}"] for number in range(2)] == [SOUP, BREAD]
    pieces = [text for name, text in found.items() if name.startswith("long")]
    assert " ".join(pieces) == " ".join([BREAD] * 20)
    assert max(map(len, pieces)) <= 800


def test_semantic_search_keeps_to_one_model_and_survives_mistakes(notes):
    Path("model").mkdir()
    semantic_search("index", notes, "--model", "model")
    assert f"Loaded {Path('model').resolve()}" in semantic_search("search", "lentils")
    assert "not made with other" in semantic_search("index", notes, "--model", "other", status=1)
    assert "not a folder" in semantic_search("index", "misspelt", status=2)
    assert "$like" in semantic_search("search", "a", "--where", '{"line": {"$like": 1}}', status=1)
    assert len(passages()) == 3

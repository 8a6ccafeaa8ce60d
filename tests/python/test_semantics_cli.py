"""nearfield semantics train, analyze and evaluate."""

import gzip
import json
from pathlib import Path

import pytest

from command import nearfield
from linguistic import BROKEN, CYCLE, GAVE, HELLO, SLEPT, SOURCES, TREEBANK, conllu, plain
from support import run_python

OUTPUTS = ["out.jsonl", "out.conllu", "out.parquet"]


@pytest.fixture(autouse=True)
def inputs(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    Path("a.conllu").write_text(conllu(GAVE, HELLO))
    Path("b.conllu").write_text(conllu(SLEPT, BROKEN), encoding="utf-8")
    Path("bad.conllu").write_text(conllu(GAVE, CYCLE, BROKEN))


@pytest.fixture
def analyze(toy_model):
    return lambda *arguments, status=0: nearfield(
        "semantics", "analyze", toy_model, *arguments, "--device", "cpu", status=status
    )


def test_train_writes_the_model(toy_model):
    flags = [f"--{name}={path}" for name, path in SOURCES.items()]
    assert "Wrote model" in nearfield("semantics", "train", "model", *flags).out
    assert Path("model").read_bytes() == toy_model.read_bytes()


def test_train_without_data_points_to_fetch():
    assert "semantics fetch" in nearfield("semantics", "train", "model", status=1).err


def test_train_never_replaces_its_treebank():
    result = nearfield("semantics", "train", "a.conllu", "--treebank", "a.conllu", status=1)
    assert "would be lost" in result.err


def test_the_readable_view_has_roles_and_no_control_characters(analyze):
    Path("odd.conllu").write_text(conllu(GAVE).replace("book", "\x1b[2Jbook"))
    printed = analyze("odd.conllu").out
    assert all(word in printed for word in ("give.01", "ARG2", "Recipient", "ditransitive"))
    assert "\x1b" not in printed


def test_json_lines_have_what_python_has_and_numbers_run_on(analyze, analyzer):
    def rounded(text):
        return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-3))

    expected = plain(analyzer.analyze([GAVE, HELLO, SLEPT, BROKEN]))
    printed = analyze("a.conllu", "--json", "b.conllu").out
    assert list(map(rounded, printed.splitlines())) == expected
    assert "Wrote 4 sentences" in analyze("a.conllu", "b.conllu", "--output", "out.jsonl").out
    analyze("a.conllu", "b.conllu", "--output", "out.jsonl.gz")
    assert Path("out.jsonl").read_bytes() == printed.encode()
    assert gzip.decompress(Path("out.jsonl.gz").read_bytes()) == printed.encode()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_ascii_terminal_is_no_failure(toy_model, flags):
    command = ["-m", "nearfield", "semantics", "analyze", toy_model, "b.conllu", *flags]
    result = run_python(*command, PYTHONIOENCODING="ascii", NEARFIELD_DEVICE="cpu")
    assert (result.returncode, result.stderr) == (0, "")
    assert ("Zoë" if flags else r"Zo\xeb") in result.stdout


def test_conllu_has_the_layout_of_universal_propositions(analyze, analyzer):
    analyze("a.conllu", "--output", "out.conllu")
    rows = [line.split("\t") for line in Path("out.conllu").read_text().splitlines()]
    assert [row[10:] for row in rows[:5]] == [
        ["_", "ARG0"],
        ["give.01", "V"],
        ["_", "ARG2"],
        ["_", "_"],
        ["_", "ARG1"],
    ]
    assert "".join("\t".join(row[:10]) + "\n" for row in rows) == conllu(GAVE, HELLO)
    analyze(TREEBANK, "--output", "out.conllu")
    assert analyzer.evaluate("out.conllu")["roles"].f1 == 1


@pytest.mark.parametrize("group_rows", [1, 1000])
def test_parquet_has_the_table(analyze, analyzer, monkeypatch, group_rows):
    parquet = pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr("nearfield.semantics._writing._GROUP_ROWS", group_rows)
    analyze("a.conllu", "b.conllu", "--output", "out.parquet")
    expected = analyzer.analyze([GAVE, HELLO, SLEPT, BROKEN]).to_arrow()
    assert parquet.read_table("out.parquet").equals(expected)


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_empty_input_gives_an_empty_output(analyze, output):
    Path("empty.conllu").touch()
    assert "Wrote 0 sentences" in analyze("empty.conllu", "--output", output).out
    assert Path(output).exists()


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_bad_sentence_leaves_the_old_output(analyze, output):
    Path(output).write_text("old")
    before = set(Path().iterdir())
    message = analyze("a.conllu", "bad.conllu", "--output", output, status=1).err
    assert all(part in message for part in ("bad.conllu", "line ", "--skip-bad"))
    assert (Path(output).read_text(), set(Path().iterdir())) == ("old", before)


def test_bad_sentences_may_be_skipped(analyze):
    result = analyze("bad.conllu", "--skip-bad", "--output", "out.jsonl")
    assert "2 sentences to out.jsonl, and skipped 1" in result.out
    assert "bad.conllu" in result.err


def test_an_input_is_never_replaced(analyze):
    Path("link.conllu").symlink_to("a.conllu")
    for output in ("a.conllu", "link.conllu"):
        assert "would be lost" in analyze("a.conllu", "--output", output, status=1).err
    assert Path("a.conllu").read_text() == conllu(GAVE, HELLO)


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["absent.conllu"], 1, "absent.conllu does not exist"),
        (["."], 1, "nearfield: "),
        (["a.conllu", "--output", "out.csv"], 1, ".jsonl .conllu .parquet"),
        (["a.conllu", "--output", "absent/out.jsonl"], 1, "cannot write absent/out.jsonl"),
        (["a.conllu", "--output", "out.jsonl", "--json"], 2, "not allowed"),
        (["a.conllu", "--threshold", "2"], 2, "from 0 to 1"),
        (["a.conllu", "--unknown"], 2, "--unknown"),
        ([], 2, "INPUT"),
    ],
)
def test_a_mistake_is_explained(analyze, arguments, status, complaint):
    assert complaint in analyze(*arguments, status=status).err


def test_a_wrong_model_or_device_is_explained(toy_model):
    def complaint(*arguments):
        return nearfield("semantics", "analyze", *arguments, status=1).err

    assert "semantics train" in complaint("absent", "a.conllu")
    assert "b.conllu" in complaint("b.conllu", "a.conllu")
    assert "abacus" in complaint(toy_model, "a.conllu", "--device", "abacus")
    assert "COMMAND" in nearfield("semantics", status=2).err


def test_evaluate_prints_the_scores(toy_model, analyzer):
    command = ["semantics", "evaluate", toy_model, TREEBANK, "--device", "cpu"]
    scores = analyzer.evaluate(TREEBANK)
    assert nearfield(*command, "--parsed", TREEBANK, "--json").objects == plain([*scores.values()])
    assert f"{100 * scores['roles'].f1:.1f}" in nearfield(*command).out

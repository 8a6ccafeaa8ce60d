"""Training, the model's file, and its accuracy."""

import os
import shutil
from pathlib import Path

import pytest

import nearfield as nf
from linguistic import CYCLE, GAVE, SOURCES, TREEBANK, conllu, plain, semantics

pytestmark = pytest.mark.usefixtures("folder")


def test_training_is_repeatable_and_reports_progress(toy_model):
    stages = []
    semantics.train("again", **SOURCES, progress=lambda stage, *_: stages.append(stage))
    assert Path("again").read_bytes() == toy_model.read_bytes()
    assert stages


def test_a_model_has_learnt_its_treebank(analyzer):
    scores = analyzer.evaluate(TREEBANK)
    assert list(scores) == ["roles", "core_roles", "senses", "theta_roles", "theta_coverage"]
    assert scores["roles"].f1 > 0.9
    assert plain(analyzer.evaluate(TREEBANK, TREEBANK)["roles"]) == plain(scores["roles"])
    with pytest.raises(nf.InvalidArgument):
        analyzer.evaluate(TREEBANK, [GAVE])


def test_gold_labels_are_never_read_in_an_analysis(analyzer):
    lines = TREEBANK.read_text().split("\n")
    bare = "\n".join("\t".join(line.split("\t")[:10]) for line in lines)
    expected = plain(analyzer.analyze(semantics.Sentences.parse(bare)))
    assert plain(analyzer.analyze(TREEBANK)) == expected


def test_a_damaged_model_is_refused(toy_model):
    whole = toy_model.read_bytes()
    places = [0, 8, 12, 20, len(whole) // 2, len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for contents in (*(whole[:at] for at in places), *flipped, whole + b"!", TREEBANK.read_bytes()):
        Path("damaged.model").write_bytes(contents)
        with pytest.raises(nf.StorageError, match=r"damaged\.model"):
            semantics.Analyzer("damaged.model", device="cpu")


@pytest.mark.parametrize("lexicon", ["verbnet", "propbank"])
@pytest.mark.parametrize("contents", [b"", b"<frameset><predicate></frameset>", b"\xff\0\xfe"])
def test_a_malformed_lexicon_file_is_skipped_with_a_warning(toy_model, caplog, lexicon, contents):
    shutil.copytree(SOURCES[lexicon], "lexicon")
    Path("lexicon", "malformed.xml").write_bytes(contents)
    semantics.train("model", **SOURCES | {lexicon: "lexicon"})
    assert "malformed.xml" in caplog.text
    assert Path("model").read_bytes() == toy_model.read_bytes()


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("path", ["absent", "empty_folder", "empty_file"])
def test_a_failure_names_the_source_and_keeps_the_old_model(name, path):
    Path("empty_folder").mkdir()
    Path("empty_file").touch()
    Path("model").write_text("old")
    with pytest.raises(nf.Error, match=path):
        semantics.train("model", **SOURCES | {name: path})
    assert Path("model").read_text() == "old"
    assert len(list(Path().iterdir())) == 3


def test_a_malformed_training_sentence_may_be_skipped(toy_model):
    Path("bad.conllu").write_text(conllu(CYCLE) + TREEBANK.read_text())
    sources = SOURCES | {"treebank": "bad.conllu"}
    with pytest.raises(nf.InvalidArgument, match="line"):
        semantics.train("model", **sources)
    semantics.train("model", **sources, skip_bad=True)
    assert Path("model").read_bytes() == toy_model.read_bytes()


@pytest.fixture(scope="module")
def scores_on_dev(tmp_path_factory):
    if not (folder := os.environ.get("NEARFIELD_TEST_LINGUISTIC_DATA")):
        pytest.skip("NEARFIELD_TEST_LINGUISTIC_DATA names no folder")
    data, model = Path(folder), tmp_path_factory.mktemp("english") / "model"
    (train,), (dev,) = (data.glob(f"ewt-srl/*{split}.conllu") for split in ("train", "dev"))
    semantics.train(
        model, verbnet=data / "verbnet-3.4", propbank=data / "propbank-frames-3.4", treebank=train
    )
    return semantics.Analyzer(model, device="cpu").evaluate(dev)


@pytest.mark.parametrize(
    ("name", "figure", "least"),
    [
        ("roles", "f1", 0.86),
        ("core_roles", "f1", 0.90),
        ("senses", "recall", 0.85),
        ("theta_roles", "recall", 0.83),
        ("relative_clauses", "f1", 0.90),
        ("questions", "f1", 0.90),
        ("conditionals", "f1", 0.90),
        ("existentials", "f1", 0.90),
    ],
)
def test_the_scores_on_a_real_treebank(scores_on_dev, name, figure, least):
    assert getattr(scores_on_dev[name], figure) >= least

"""Input that could be misread in silence, and patterns that could be confused."""

import shutil

import pytest

import nearfield as nf
from linguistic import BROKEN, GAVE, SLEPT, SOURCES, TREEBANK, conllu, semantics, words

parse = semantics.Sentences.parse


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# sent_id = a\r" + conllu(GAVE).replace("\n", "\r"), "carriage return"),
        (conllu(GAVE).replace("VERB", "_"), "UPOS"),
        (conllu(GAVE).replace("iobj", "_"), "DEPREL"),
    ],
)
def test_a_tree_that_would_give_nothing_is_refused(text, message):
    with pytest.raises(nf.InvalidArgument, match=message):
        parse(text)


def test_files_with_byte_order_marks_may_be_joined(analyzer):
    text = "".join(f"\ufeff# sent_id = {name}  \n{conllu(GAVE)}" for name in "ab")
    assert [sentence.id for sentence in analyzer.analyze(parse(text))] == ["a", "b"]


def test_a_model_does_not_replace_its_treebank(tmp_path):
    path = shutil.copyfile(TREEBANK, tmp_path / "treebank.conllu")
    with pytest.raises(nf.InvalidArgument, match="is the treebank"):
        semantics.train(path, **SOURCES | {"treebank": path})
    assert path.read_bytes() == TREEBANK.read_bytes()


def test_a_treebank_needs_roles(tmp_path):
    path = tmp_path / "senses.conllu"
    lines = TREEBANK.read_text(encoding="utf-8").split("\n")
    path.write_text("\n".join("\t".join(line.split("\t")[:11]) for line in lines), encoding="utf-8")
    with pytest.raises(nf.InvalidArgument, match="has no roles"):
        semantics.train(tmp_path / "model", **SOURCES | {"treebank": path})


def test_an_evaluation_needs_labels_and_the_same_words(analyzer):
    with pytest.raises(nf.InvalidArgument, match="gold has no roles"):
        analyzer.evaluate([GAVE])
    with pytest.raises(nf.InvalidArgument, match="another word 5"):
        analyzer.evaluate([GAVE], parse(conllu(GAVE).replace("book", "pen")))


def test_common_prepositions_are_told_apart(analyzer):
    phrases = [
        words(f"I/I/PRON/2/nsubj sat/sit/VERB/0/root {one}/{one}/ADP/4/case it/it/PRON/2/obl")
        for one in ("on", "by", "of", "to", "for", "against", "at", "under", "with", "between")
    ]
    index = semantics.ClauseIndex()
    index.add(analyzer.analyze(phrases))
    for number, phrase in enumerate(phrases):
        best, second = index.search(analyzer.analyze([phrase]), 2)
        assert best.sentence == number
        assert second.similarity < 0.9


def test_a_passive_example_finds_only_passives(analyzer):
    active = words("She/she/PRON/2/nsubj broke/break/VERB/0/root/VBD it/it/PRON/2/obj")
    analysis = analyzer.with_construction("passive", [BROKEN]).analyze([BROKEN, active, SLEPT])
    assert [len(sentence.verbs[0].constructions) for sentence in analysis] == [1, 0, 0]

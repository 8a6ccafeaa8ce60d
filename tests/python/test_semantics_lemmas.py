"""Input without lemmas, on toy models. The words here are model-labelled."""

import shutil

import pytest

from linguistic import DATA, GAVE, SOURCES, TREEBANK, conllu, plain, semantics, words

REGULAR = {
    "hope": "hopes hoped hoping",
    "hop": "hops hopped hopping",
    "try": "tries tried trying",
    "die": "dies died dying",
    "push": "pushes pushed",
    "add": "added adding",
    "call": "called",
    "open": "opened",
    "decide": "decided",
    "use": "uses used",
    "pass": "pass passes passed",
    "need": "need needs needed",
}
# Spelling alone gives these a wrong lemma, such as "chang" or "boycot".
AMBIGUOUS = {
    "change": "changed changing",
    "boycott": "boycotted",
    "control": "controlled",
    "focus": "focuses focused",
    "panic": "panicked",
    "agree": "agreed",
    "untie": "unties untied",
    "ache": "aches",
    "quiz": "quizzes",
    "embed": "embed",
    "overtake": "overtook overtaken",
}
IRREGULAR = {
    "be": "am is Was WERE been being 's 're ’m",  # noqa: RUF001
    "have": "has had 've",
    "go": "goes went gone going",
    "bring": "bring brought bringing",
    "write": "wrote written",
    "shed": "shed",
}


@pytest.fixture(scope="module")
def wider_analyzer(tmp_path_factory):
    """Its lexicon also has the regular and the ambiguous verbs."""
    folder = tmp_path_factory.mktemp("lemmas")
    verbnet = shutil.copytree(DATA / "verbnet", folder / "verbnet")
    members = "".join(f'<MEMBER name="{lemma}"/>' for lemma in [*REGULAR, *AMBIGUOUS])
    path = verbnet / "quitting-907.xml"
    path.write_text(path.read_text().replace("<MEMBERS>", "<MEMBERS>" + members))
    semantics.train(folder / "model", **{**SOURCES, "verbnet": verbnet})
    return semantics.Analyzer(folder / "model", device="cpu")


def lemma_of(analyzer, form, **tags):
    return (
        analyzer.analyze([[semantics.Word(form, "", "VERB", 0, "root", **tags)]])[0].verbs[0].lemma
    )


def without_lemmas(path):
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").split("\n"))
    return "\n".join("\t".join([*row[:2], "_", *row[3:]] if row[1:] else row) for row in rows)


@pytest.mark.parametrize(("lemma", "forms"), (REGULAR | AMBIGUOUS | IRREGULAR).items())
def test_a_verb_gets_its_lemma(wider_analyzer, lemma, forms):
    assert {lemma_of(wider_analyzer, form) for form in forms.split()} == {lemma}


@pytest.mark.parametrize(("lemma", "forms"), REGULAR.items())
def test_a_regular_verb_needs_no_entry_in_the_lexicon(analyzer, lemma, forms):
    assert {lemma_of(analyzer, form) for form in forms.split()} == {lemma}


@pytest.mark.parametrize(("form", "past_of"), [("found", "find"), ("saw", "see"), ("lay", "lie")])
def test_tags_tell_a_past_form_from_another_verb(analyzer, form, past_of):
    for tags in ({}, {"xpos": "VBD"}, {"feats": "Tense=Past|VerbForm=Fin"}):
        assert lemma_of(analyzer, form, **tags) == past_of
    for tags in ({"xpos": "VB"}, {"xpos": "vbp"}, {"feats": "VerbForm=Inf"}):
        assert lemma_of(analyzer, form, **tags) == form


@pytest.mark.parametrize("form", ["s", "ed", "ied", "ing", "ying", "oes", "re", "'", "_", "été"])
def test_a_form_that_is_hardly_a_word_still_gets_a_lemma(analyzer, form):
    assert lemma_of(analyzer, form)


def test_a_given_lemma_is_kept_beside_missing_ones(analyzer):
    sentence = words("She//PRON/2/nsubj saw/saw/VERB/0/root/VBD slept//VERB/2/conj/VBD")
    assert [verb.lemma for verb in analyzer.analyze([sentence])[0].verbs] == ["saw", "sleep"]


@pytest.mark.parametrize(
    "text",
    [
        "She/she/PRON/3/nsubj 's/have/AUX/3/aux/VBZ broken/break/VERB/0/root/VBN it/it/PRON/3/obj",
        "It/it/PRON/3/nsubj 's/be/AUX/3/aux:pass/VBZ broken/break/VERB/0/root/VBN",
        "Had/have/AUX/3/aux I/I/PRON/3/nsubj slept/sleep/VERB/6/advcl I/I/PRON/6/nsubj "
        "'d/would/AUX/6/aux run/run/VERB/0/root",
        "He/he/PRON/4/nsubj is/be/AUX/4/cop n't/not/PART/4/advmod ill/ill/ADJ/0/root",
        "They/they/PRON/2/nsubj pushed/push/VERB/0/root their/their/PRON/4/nmod:poss "
        "ways/way/NOUN/2/obj/NNS into/into/ADP/6/case town/town/NOUN/2/obl",
    ],
)
def test_auxiliaries_clitics_and_plurals_are_analysed_as_with_lemmas(analyzer, text):
    bare = [word._replace(lemma="") for word in words(text)]
    assert plain(analyzer.analyze([bare])) == plain(analyzer.analyze([words(text)]))


@pytest.mark.parametrize("path", [TREEBANK, DATA / "suite.conllu"], ids=lambda path: path.name)
def test_a_file_without_lemmas_has_the_same_senses_and_constructions(analyzer, path):
    def summary(source):
        verbs = (verb for sentence in analyzer.analyze(source) for verb in sentence.verbs)
        return [(verb.roleset, plain(verb.constructions), plain(verb.movements)) for verb in verbs]

    assert summary(semantics.Sentences.parse(without_lemmas(path))) == summary(path)


def test_a_table_has_inferred_lemmas_in_every_row_of_a_long_file(analyzer):
    pytest.importorskip("pyarrow")
    bare = [word._replace(lemma="_") for word in GAVE]
    text = conllu(GAVE) * 3000 + conllu(bare) * 3000
    table = analyzer.analyze(semantics.Sentences.parse(text)).to_arrow()
    assert table["lemma"].to_pylist() == ["give"] * 6000
    assert table["roleset"].to_pylist() == ["give.01"] * 6000


def test_a_treebank_without_lemmas_trains_a_model_of_lemmas(analyzer, tmp_path):
    treebank = tmp_path / "bare.conllu"
    treebank.write_text(without_lemmas(TREEBANK), encoding="utf-8")
    semantics.train(tmp_path / "model", **{**SOURCES, "treebank": treebank})
    scores = semantics.Analyzer(tmp_path / "model", device="cpu").evaluate(TREEBANK)
    expected = analyzer.evaluate(TREEBANK)
    for name in ("senses", "roles"):
        assert scores[name].f1 == pytest.approx(expected[name].f1, abs=0.01)

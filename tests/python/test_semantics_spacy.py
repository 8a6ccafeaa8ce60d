"""The conversion of spaCy's trees, on stand-ins for its tokens. The trees are model-labelled."""

from types import SimpleNamespace

import pytest

from linguistic import plain, semantics
from support import refused

PARTS_OF_SPEECH = {  # By how a tag starts.
    "PROPN": "NNP",
    "NOUN": "NN",
    "PRON": ("PRP", "WP", "EX"),
    "VERB": "VB",
    "ADP": "IN",
    "ADJ": "JJ",
    "ADV": "RB",
    "PART": "TO",
    "CCONJ": "CC",
    "NUM": "CD",
    "SYM": "$",
    "SPACE": "_SP",
}
LEMMAS = {"is": "be", "was": "be", "gave": "give", "said": "say"}


class Doc(list):
    sents = ()


def doc(text):
    """From tokens such as "gave/VBD/0/ROOT", whose heads count from 1."""
    tokens = Doc()
    rows = [token.split("/") for token in text.split()]
    for place, (form, tag, _, relation) in enumerate(rows):
        lemma = LEMMAS.get(form, form)
        part = next(part for part, start in PARTS_OF_SPEECH.items() if tag.startswith(start))
        fields = {"lemma_": lemma, "pos_": "AUX" if lemma == "be" else part, "dep_": relation}
        fields |= {"is_space": tag == "_SP", "ent_type_": "PERSON" * (tag == "NNP")}
        tokens.append(SimpleNamespace(i=place, text=form, tag_=tag, morph="", **fields))
    for token, (_, _, head, _) in zip(tokens, rows, strict=True):
        token.head = tokens[int(head) - 1] if int(head) else token
    return tokens


def trees(tokens):
    sentences = semantics.from_spacy(tokens)
    return [" ".join(f"{word.head}/{word.deprel}" for word in one) for one in sentences]


CASES = {
    "preposition": (
        "sat/VBD/0/ROOT on/IN/1/prep top/NN/2/pobj of/IN/3/prep it/PRP/4/pobj",
        "0/root 3/case 1/obl 5/case 3/nmod",
    ),
    "two_prepositions": (
        "ran/VBD/0/ROOT out/IN/1/prep of/IN/2/prep town/NN/3/pobj",
        "0/root 4/case 4/case 1/obl",
    ),
    "fixed_preposition": (
        "left/VBD/0/ROOT because/IN/1/prep of/IN/2/pcomp rain/NN/2/pobj",
        "0/root 4/case 2/fixed 1/obl",
    ),
    "stranded_preposition": (
        "who/WP/4/pobj you/PRP/3/nsubj spoke/VBD/0/ROOT to/IN/3/prep",
        "3/obl 3/nsubj 0/root 1/case",
    ),
    "stranded_without_its_object": (
        "who/WP/3/pobj you/PRP/3/nsubj spoke/VBD/0/ROOT to/IN/3/prep",
        "3/obl 3/nsubj 0/root 1/case",
    ),
    "preposition_of_a_clause": (
        "left/VBD/0/ROOT after/IN/1/prep eating/VBG/2/pcomp",
        "0/root 3/mark 1/advcl",
    ),
    "copula": (
        "it/PRP/2/nsubj is/VBZ/0/ROOT not/RB/2/neg hot/JJ/2/acomp",
        "4/nsubj 4/cop 4/advmod 0/root",
    ),
    "copula_with_a_noun": (
        "she/PRP/2/nsubj was/VBD/0/ROOT mayor/NN/2/attr in/IN/2/prep spring/NN/4/pobj",
        "3/nsubj 3/cop 0/root 5/case 3/obl",
    ),
    "copula_with_a_place": (
        "she/PRP/2/nsubj is/VBZ/0/ROOT in/IN/2/prep town/NN/3/pobj",
        "4/nsubj 4/cop 4/case 0/root",
    ),
    "existential": ("there/EX/2/expl is/VBZ/0/ROOT tea/NN/2/attr", "2/expl 0/root 2/nsubj"),
    "extraposition": (
        "it/PRP/2/nsubj is/VBZ/0/ROOT hard/JJ/2/acomp to/TO/5/aux say/VB/2/xcomp",
        "3/expl 3/cop 0/root 5/mark 3/csubj",
    ),
    "coordination": (
        "tea/NN/0/ROOT milk/NN/1/conj and/CC/2/cc jam/NN/2/conj",
        "0/root 1/conj 4/cc 1/conj",
    ),
    "passive": (
        "it/PRP/3/nsubjpass was/VBD/3/auxpass seen/VBN/0/ROOT by/IN/3/agent us/PRP/4/pobj",
        "3/nsubj:pass 3/aux:pass 0/root 5/case 3/obl:agent",
    ),
    "relative_clause": (
        "man/NN/0/ROOT who/WP/3/nsubj left/VBD/1/relcl",
        "0/root 3/nsubj 1/acl:relcl",
    ),
    "dative": ("gave/VBD/0/ROOT him/PRP/1/dative tea/NN/1/dobj", "0/root 1/iobj 1/obj"),
    "dative_with_to": (
        "gave/VBD/0/ROOT tea/NN/1/dobj to/IN/1/dative him/PRP/3/pobj",
        "0/root 1/obj 4/case 1/obl",
    ),
    "predicate_of_the_object": (
        "painted/VBD/0/ROOT it/PRP/1/dobj red/JJ/1/oprd",
        "0/root 1/obj 1/xcomp",
    ),
    "raising_to_object": (
        "want/VBP/0/ROOT her/PRP/4/nsubj to/TO/4/aux go/VB/1/ccomp",
        "0/root 1/obj 4/mark 1/xcomp",
    ),
    "finite_complement": (
        "said/VBD/0/ROOT she/PRP/3/nsubj went/VBD/1/ccomp",
        "0/root 3/nsubj 1/ccomp",
    ),
    "run_on": (
        "it/PRP/2/nsubj rained/VBD/4/ccomp we/PRP/4/nsubj left/VBD/0/ROOT",
        "2/nsubj 0/root 4/nsubj 2/parataxis",
    ),
    "addressee": (
        "tell/VB/0/ROOT him/PRP/1/dobj to/TO/4/aux go/VB/1/xcomp",
        "0/root 1/iobj 4/mark 1/xcomp",
    ),
    "free_relative": (
        "take/VB/0/ROOT what/WP/4/dobj you/PRP/4/nsubj need/VBP/1/ccomp",
        "0/root 1/obj 4/nsubj 2/acl:relcl",
    ),
    "name": ("Ann/NNP/2/compound Lee/NNP/3/nsubj left/VBD/0/ROOT", "3/nsubj 1/flat 0/root"),
    "currency": ("paid/VBD/0/ROOT $/$/3/nmod 5/CD/1/dobj", "0/root 1/obj 2/nummod"),
    "whitespace": (
        "_/_SP/2/dep we/PRP/3/nsubj left/VBD/0/ROOT _/_SP/3/dep today/NN/4/npadvmod",
        "2/nsubj 0/root 2/obl:unmarked",
    ),
    "universal_already": (
        "saw/VBD/0/ROOT top/NN/1/obj of/IN/4/case it/PRP/2/nmod",
        "0/root 1/obj 4/case 2/nmod",
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_a_tree_is_converted(given, expected):
    assert trees(doc(given)) == [expected]


def test_a_doc_has_several_sentences_and_a_span_part_of_one():
    tokens = doc(
        "we/PRP/2/nsubj left/VBD/0/ROOT _/_SP/0/ROOT go/VB/0/ROOT to/IN/4/prep bed/NN/5/pobj"
    )
    assert trees(tokens) == ["2/nsubj 0/root", "0/root 3/case 1/obl"]
    assert trees(Doc(tokens[4:])) == ["2/case 0/root"]
    assert trees(Doc()) == []


def test_an_analyzer_takes_docs(analyzer):
    docs = [doc(given) for given, _ in CASES.values()]
    converted = [sentence for one in docs for sentence in semantics.from_spacy(one)]
    assert plain(analyzer.analyze(iter(docs))) == plain(analyzer.analyze(converted))
    assert plain(analyzer.analyze(docs[0])) == plain(analyzer.analyze(converted[:1]))


def test_what_is_not_parsed_is_refused():
    with refused("parser"):
        semantics.from_spacy(doc("go/VB/0/"))
    with refused("Doc or Span"):
        semantics.from_spacy("We left.")

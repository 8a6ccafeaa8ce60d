"""Movements and constructions, against a model-labelled suite written apart from the library."""

from dataclasses import dataclass, field

import pytest

from linguistic import DATA, semantics

SUITE = DATA / "suite.conllu"


@dataclass
class Case:
    """A sentence of the suite, and all that should be found in it."""

    id: str = ""
    text: str = ""
    movements: set = field(default_factory=set)  # Of (kind, verb, head, gap_head, gap_relation).
    constructions: set = field(default_factory=set)  # Of (name, verb).


def read_case(block):
    case = Case()
    for line in block.splitlines():
        key, _, value = line.partition(" = ")
        if key == "# sent_id":
            case.id = value
        elif key == "# text":
            case.text = value
        elif key == "# movement":
            kind, at = read_finding(value)
            words = int(at["verb"]), int(at["head"]), int(at["gap_head"])
            case.movements.add((kind, *words, at["gap_relation"]))
        elif key == "# construction":
            name, at = read_finding(value)
            case.constructions.add((name, int(at["verb"])))
    return case


def read_finding(value):
    name, *pairs = value.split()
    return name, dict(pair.split("=") for pair in pairs)


CASES = [read_case(block) for block in SUITE.read_text(encoding="utf-8").strip().split("\n\n")]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)


@pytest.fixture(scope="module")
def sentences(toy_model):
    """The suite by sent_id, as analysed by a model of the toy data."""
    analysis = semantics.Analyzer(toy_model, device="cpu").analyze(SUITE)
    return {sentence.id: sentence for sentence in analysis}


def test_every_sentence_is_analysed(sentences):
    assert list(sentences) == [case.id for case in CASES]


@each_case
def test_movements(sentences, case):
    found = {
        (movement.kind, verb.word, movement.head, movement.gap_head, movement.gap_relation)
        for verb in sentences[case.id].verbs
        for movement in verb.movements
    }
    assert found == case.movements, case.text


@each_case
def test_constructions(sentences, case):
    found = {
        (construction.name, verb.word)
        for verb in sentences[case.id].verbs
        for construction in verb.constructions
    }
    assert found == case.constructions, case.text

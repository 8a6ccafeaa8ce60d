"""Sentences from spaCy. This never imports spaCy: a caller with a Doc already has."""

from typing import Any

from nearfield._errors import InvalidArgument, bad_argument
from nearfield._signatures import explains_bad_calls
from nearfield.semantics._clearnlp import to_universal
from nearfield.semantics._tree import Node
from nearfield.semantics._word import Word

_ONLY_UNIVERSAL = {"obj", "iobj", "obl", "cop", "aux:pass", "acl:relcl", "nmod:poss", "flat"}


def is_spacy(value: object) -> bool:
    """Whether `value` is a spaCy Doc or Span."""
    return hasattr(type(value), "sents")


@explains_bad_calls
def from_spacy(doc: Any) -> list[list[Word]]:
    """The sentences of a spaCy Doc or Span, as Universal Dependencies trees.

    The trees of spaCy's English pipelines are converted; a text with labels that only UD has keeps
    its trees. Whitespace tokens are left out, so word numbers count the others. A Span that cuts
    through a sentence gives a sentence for each subtree in it.
    """
    if not is_spacy(doc):
        raise bad_argument("doc", doc, "a spaCy Doc or Span")
    tokens = {token.i: token for token in doc}
    nodes = {place: _node(token) for place, token in tokens.items() if not token.is_space}
    for place, node in nodes.items():
        head = tokens[place].head
        while head.is_space and head.head.i != head.i:
            head = head.head
        if head.i != place and head.i in nodes:
            node.attach(nodes[head.i])
    trees: dict[Node, list[Node]] = {}
    for node in nodes.values():
        trees.setdefault(node.root(), []).append(node)
    is_universal = any(node.relation in _ONLY_UNIVERSAL for node in nodes.values())
    for root, tree in trees.items():
        root.relation = "root"
        if not is_universal:
            to_universal(tree)
    return [_words(tree) for tree in trees.values()]


def _node(token: Any) -> Node:
    if not (token.dep_ and token.pos_ and token.lemma_):
        raise InvalidArgument(
            f"token {token.i} ({token.text!r}) lacks a head, a part of speech or a lemma: use a "
            "spaCy pipeline with its parser, tagger, attribute ruler and lemmatizer"
        )
    return Node(
        place=token.i,
        form=token.text,
        lemma=token.lemma_,
        upos=token.pos_,
        xpos=token.tag_,
        feats=str(token.morph),
        relation=token.dep_,
        entity=token.ent_type_,
    )


def _words(tree: list[Node]) -> list[Word]:
    numbers = {None: 0} | {node: number for number, node in enumerate(tree, 1)}
    return [
        Word(one.form, one.lemma, one.upos, numbers[one.head], one.relation, one.xpos, one.feats)
        for one in tree
    ]

"""Who did what to whom, in Universal Dependencies trees.

train("english.model", **fetch())
for sentence in Analyzer("english.model").analyze("corpus.conllu"):
    for verb in sentence.verbs:
        print(verb.roleset, [(argument.role, argument.text) for argument in verb.arguments])
"""

from nearfield.semantics._analysis import Analysis, ClauseIndex, Sentence
from nearfield.semantics._analyzer import Analyzer
from nearfield.semantics._fetch import fetch
from nearfield.semantics._native import (
    Argument,
    Construction,
    Movement,
    Score,
    Sentences,
    SimilarClause,
    Verb,
)
from nearfield.semantics._spacy import from_spacy
from nearfield.semantics._training import train
from nearfield.semantics._word import Word

__all__ = [
    "Analysis",
    "Analyzer",
    "Argument",
    "ClauseIndex",
    "Construction",
    "Movement",
    "Score",
    "Sentence",
    "Sentences",
    "SimilarClause",
    "Verb",
    "Word",
    "fetch",
    "from_spacy",
    "train",
]

for _class in (Analysis, Analyzer, ClauseIndex, Sentence, Word):
    _class.__module__ = __name__

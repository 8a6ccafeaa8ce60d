"""A word of a sentence in memory."""

from typing import NamedTuple

from nearfield._signatures import explains_bad_calls


@explains_bad_calls
class Word(NamedTuple):
    """A word, with the columns of CoNLL-U that the analyzer reads. Words are numbered from 1."""

    form: str
    lemma: str
    """If empty or "_", the lemma is inferred from the form."""
    upos: str
    head: int
    """0 for the root."""
    deprel: str
    xpos: str = ""
    """A Penn Treebank tag. Without one, `feats` is used instead."""
    feats: str = ""
    """As in "Tense=Past|VerbForm=Part"."""

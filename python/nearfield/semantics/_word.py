"""A word of a sentence in memory."""

from typing import NamedTuple

from nearfield._signatures import explains_bad_calls


@explains_bad_calls
class Word(NamedTuple):
    """The columns of CoNLL-U that are ever read. Words are numbered from 1."""

    form: str
    lemma: str
    """If it is empty or "_", it is inferred from the form."""
    upos: str
    head: int
    """0 for the root."""
    deprel: str
    xpos: str = ""
    """A Penn Treebank tag. Without one, `feats` stand in."""
    feats: str = ""
    """As in "Tense=Past|VerbForm=Part"."""

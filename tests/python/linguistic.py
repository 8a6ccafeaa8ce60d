"""What the tests of the linguistic library share. Importing it skips them in a build without it."""

from pathlib import Path

import pytest

semantics = pytest.importorskip("nearfield.semantics", exc_type=ImportError)

DATA = Path(__file__).parents[1] / "data" / "semantics"
TREEBANK = DATA / "treebank.conllu"
SOURCES = {"verbnet": DATA / "verbnet", "propbank": DATA / "propbank", "treebank": TREEBANK}


def words(text):
    """From words such as "gave/give/VERB/0/root/VBD"."""
    fields = (word.split("/") for word in text.split())
    return [semantics.Word(*one[:3], int(one[3]), *one[4:]) for one in fields]


def conllu(*sentences):
    """Each sentence takes a line for each word, and an empty one."""
    return "".join(
        "".join(
            f"{number}\t{one.form}\t{one.lemma}\t{one.upos}\t{one.xpos or '_'}\t"
            f"{one.feats or '_'}\t{one.head}\t{one.deprel}\t_\t_\n"
            for number, one in enumerate(sentence, 1)
        )
        + "\n"
        for sentence in sentences
    )


def plain(value):
    """A result as dicts and lists, which can be compared."""
    if isinstance(value, (list, semantics.Analysis)):
        return list(map(plain, value))
    if value is None or isinstance(value, (str, int, float)):
        return value
    return {name: plain(getattr(value, name)) for name in dir(value) if not name.startswith("_")}


GAVE = words(
    "She/she/PRON/2/nsubj/PRP gave/give/VERB/0/root/VBD him/he/PRON/2/iobj/PRP "
    "a/a/DET/5/det/DT book/book/NOUN/2/obj/NN"
)
BROKEN = words(
    "The/the/DET/2/det/DT vase/vase/NOUN/4/nsubj:pass/NN was/be/AUX/4/aux:pass/VBD "
    "broken/break/VERB/0/root/VBN"
)
SLEPT = words("Zoë/Zoë/PROPN/2/nsubj/NNP slept/sleep/VERB/0/root/VBD")
HELLO = words("Hello/hello/INTJ/0/root/UH")
CYCLE = words("a/a/NOUN/2/nmod b/b/NOUN/1/nmod c/c/VERB/0/root")

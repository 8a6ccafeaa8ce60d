"""The forms that sentences may come in."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, TypeAlias

from nearfield._errors import bad_argument
from nearfield.semantics._background import in_background
from nearfield.semantics._native import Reader, Sentences
from nearfield.semantics._spacy import from_spacy, is_spacy

FilePath: TypeAlias = str | PathLike[str]
Input: TypeAlias = FilePath | Sentences | Iterable[Any]


def to_sentences(source: Input, name: str, *, skip_bad: bool = False) -> Sentences:
    """Converts any form of input. `name` is the argument's name, for error messages."""
    if isinstance(source, Sentences):
        return source
    if isinstance(source, (str, PathLike)):
        if isinstance(source, str) and "\t" in source and "\n" in source:
            raise bad_argument(name, source, "a path; Sentences.parse reads CoNLL-U text")
        return Sentences.read(source, skip_bad=skip_bad)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise bad_argument(name, source, "a path, Sentences, lists of Word, or spaCy's Docs")
    sentences: list[Any] = []
    for item in [source] if is_spacy(source) else source:
        sentences += from_spacy(item) if is_spacy(item) else [item]
    try:
        return Sentences._of(sentences, skip_bad=skip_bad)
    except (LookupError, TypeError) as error:
        raise bad_argument(name, sentences, "sentences that are each a list of Word") from error


def read_ahead(reader: Reader) -> Iterator[Sentences]:
    """Each batch is read while the one before it is in use."""
    batch = reader.next()
    while batch is not None:
        following = in_background(reader.next)
        yield batch
        batch = following.result()

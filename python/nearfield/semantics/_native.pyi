from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Word: TypeAlias = tuple[str, str, str, int, str, str, str]
"""form, lemma, upos, head, deprel, xpos, feats"""

@final
class Sentences:
    @staticmethod
    def parse(conllu: str, *, skip_bad: bool = False) -> Sentences: ...
    @staticmethod
    def read(path: _Path, *, skip_bad: bool = False) -> Sentences: ...
    @staticmethod
    def _of(sentences: Sequence[Sequence[_Word]], *, skip_bad: bool = False) -> Sentences: ...
    def __len__(self) -> int: ...
    @property
    def skipped(self) -> list[str]: ...

@final
class Reader:
    def __init__(self, path: _Path, *, skip_bad: bool = False) -> None: ...
    def next(self) -> Sentences | None: ...

@final
class Argument:
    head: int
    first: int
    last: int
    text: str
    role: str
    theta: str | None

@final
class Movement:
    kind: str
    head: int
    first: int
    last: int
    text: str
    gap_head: int
    gap_relation: str
    gap_after: int

@final
class Construction:
    name: str
    similarity: float

@final
class Verb:
    word: int
    lemma: str
    voice: str
    roleset: str | None
    classes: list[str]
    frame: str | None
    arguments: list[Argument]
    movements: list[Movement]
    constructions: list[Construction]

@final
class Sentence:
    number: int
    id: str | None
    words: list[str]
    verbs: list[Verb]

@final
class Score:
    name: str
    gold: int
    found: int
    right: int
    precision: float
    recall: float
    f1: float

@final
class SimilarClause:
    sentence: int
    word: int
    similarity: float

@final
class Analysis:
    def __len__(self) -> int: ...
    def sentence(self, index: int) -> Sentence: ...
    @property
    def input(self) -> Sentences: ...
    @property
    def device(self) -> str: ...
    def format(self, form: str, first_number: int = 0, /) -> bytes:
        """As UTF-8. `form` is "jsonl", "conllu" or "text"."""
    def columns(self, first_number: int = 0) -> dict[str, NDArray[Any]]:
        """A row for each verb, as the buffers of Arrow arrays.

        Numbers are arrays: "sentence" (int64), "word" (int32). A list column has
        "NAME.offsets" (int64), and its items are the columns "NAME.FIELD". A column of strings has
        "NAME.offsets" (int64) and "NAME.bytes" (uint8), and an empty string stands for none. One
        with few values has "NAME.indices" (int32) too, into those strings.
        """

@final
class Analyzer:
    def __init__(self, model: _Path, *, device: str = "auto", threshold: float = 0.7) -> None: ...
    def analyze(self, sentences: Sentences, *, timeout: float | None = None) -> Analysis: ...
    def with_construction(self, name: str, examples: Sentences) -> Analyzer: ...
    @property
    def constructions(self) -> list[str]: ...
    def evaluate(self, gold: Sentences, parsed: Sentences | None = None) -> list[Score]: ...

@final
class ClauseIndex:
    def __init__(self) -> None: ...
    def add(self, analysis: Analysis) -> None: ...
    def __len__(self) -> int: ...
    def search(self, example: Analysis, k: int = 10, word: int = 0) -> list[SimilarClause]: ...

def train(
    model: _Path,
    *,
    verbnet: _Path,
    propbank: _Path,
    treebank: _Path,
    skip_bad: bool = False,
    progress: bool | Callable[[str, int, int], object] | None = None,
    timeout: float | None = None,
) -> None: ...

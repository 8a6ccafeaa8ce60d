"""What an Analyzer finds, and an index of it."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from nearfield._errors import bad_argument
from nearfield._signatures import explains_bad_calls
from nearfield.semantics import _native
from nearfield.semantics._native import SimilarClause, Verb
from nearfield.semantics._table import to_table


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence and its verbs."""

    number: int
    """The position, from 0, among the input's sentences that were not skipped."""
    id: str | None
    """The CoNLL-U sent_id."""
    words: list[str]
    verbs: list[Verb]


@explains_bad_calls
class Analysis(Sequence[Sentence]):
    """The analysed sentences, in order. Immutable; an Analyzer makes it."""

    def __init__(self, native: _native.Analysis, first_number: int = 0) -> None:
        self._native = native
        self._first_number = first_number

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def __getitem__(self, index: int) -> Sentence: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sentence]: ...
    def __getitem__(self, index: int | slice) -> Sentence | list[Sentence]:
        positions = range(len(self))
        if isinstance(index, slice):
            return list(map(self._sentence, positions[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no sentence {index} among {len(self)}")
        return self._sentence(positions[index])

    def __iter__(self) -> Iterator[Sentence]:
        return map(self._sentence, range(len(self)))

    def __repr__(self) -> str:
        return f"Analysis(sentences={len(self)}, device={self.device!r})"

    @property
    def skipped(self) -> list[str]:
        """A message for each malformed sentence that was left out."""
        return self._native.input.skipped

    @property
    def device(self) -> str:
        """The device that did the work."""
        return self._native.device

    def to_arrow(self) -> Any:
        """A pyarrow Table with a row for each verb. Its schema is always the same."""
        return to_table(self._native.columns(self._first_number))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Exports the table of `to_arrow`, for pandas, Polars, cuDF and others."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _format(self, form: str) -> bytes:
        return self._native.format(form, self._first_number)

    def _sentence(self, index: int) -> Sentence:
        found = self._native.sentence(index)
        return Sentence(self._first_number + index, found.id, found.words, found.verbs)


@explains_bad_calls
class ClauseIndex:
    """Finds the clauses of a corpus that are built like a given one. Thread-safe."""

    def __init__(self) -> None:
        self._native = _native.ClauseIndex()

    def __len__(self) -> int:
        """The number of clauses."""
        return len(self._native)

    def add(self, analysis: Analysis) -> None:
        """Adds an analysis's clauses, numbering its sentences after those already added."""
        self._native.add(_unwrap(analysis, "analysis"))

    def search(self, example: Analysis, k: int = 10, *, word: int = 0) -> list[SimilarClause]:
        """The k clauses most like an example clause, best first.

        The example is in the first sentence of `example`: the clause of the verb numbered `word`,
        or by default the main clause.
        """
        return self._native.search(_unwrap(example, "example"), k, word)


def _unwrap(analysis: object, name: str) -> _native.Analysis:
    if not isinstance(analysis, Analysis):
        raise bad_argument(name, analysis, "an Analysis, as Analyzer.analyze returns")
    return analysis._native

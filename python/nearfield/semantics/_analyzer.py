"""A model on a device."""

import copy
from collections.abc import Iterator

from nearfield._signatures import explains_bad_calls
from nearfield.semantics import _native
from nearfield.semantics._analysis import Analysis
from nearfield.semantics._inputs import FilePath, Input, read_ahead, to_sentences


@explains_bad_calls
class Analyzer:
    """Finds the roles, movements and constructions of verbs. Thread-safe.

    `model` is a file that `train` wrote; one that is unreadable or damaged raises StorageError.
    `threshold` is the least similarity at which a clause has a construction.
    """

    def __init__(self, model: FilePath, *, device: str = "auto", threshold: float = 0.7) -> None:
        self._native = _native.Analyzer(model, device=device, threshold=threshold)

    def analyze(
        self,
        conllu_path_or_sentences: Input,
        *,
        skip_bad: bool = False,
        timeout: float | None = None,
    ) -> Analysis:
        """Analyse a CoNLL-U file, Sentences, lists of Word, or one or more spaCy Docs or Spans.

        A malformed sentence raises InvalidArgument, whose `row` is its line in a file or its
        position in a list. With `skip_bad` it is left out, and listed in `Analysis.skipped`.
        `timeout` is in seconds, and starts when the input has been read.
        """
        sentences = to_sentences(conllu_path_or_sentences, "the input", skip_bad=skip_bad)
        return Analysis(self._native.analyze(sentences, timeout=timeout))

    def stream(
        self, path: FilePath, *, skip_bad: bool = False, timeout: float | None = None
    ) -> Iterator[Analysis]:
        """Analyse a CoNLL-U file or pipe of any size, some megabytes at a time.

        Sentence numbers run on from batch to batch. `timeout` is for each batch.
        """
        return self._stream(_native.Reader(path, skip_bad=skip_bad), 0, timeout)

    def _stream(
        self, reader: _native.Reader, first_number: int, timeout: float | None = None
    ) -> Iterator[Analysis]:
        for batch in read_ahead(reader):
            yield Analysis(self._native.analyze(batch, timeout=timeout), first_number)
            first_number += len(batch)

    def with_construction(self, name: str, examples: Input) -> "Analyzer":
        """An analyzer that also knows this construction, or more examples of it.

        The main clause of each example becomes a prototype. This analyzer is unchanged.
        """
        extended = copy.copy(self)
        extended._native = self._native.with_construction(name, to_sentences(examples, "examples"))
        return extended

    @property
    def constructions(self) -> list[str]:
        """The names of the constructions that this analyzer knows."""
        return self._native.constructions

    def evaluate(self, gold: Input, parsed: Input | None = None) -> dict[str, _native.Score]:
        """Score the analysis of `gold`, which has the layout of Universal Propositions.

        Given `parsed`, which must have the same words, it analyses those trees instead.

        Read `f1` for "roles" and "core_roles", and `recall` for "senses", "theta_roles" and
        "theta_coverage". "relative_clauses", "questions", "conditionals" and "existentials" measure
        agreement with the rule-made labels in MISC, if the file has any.
        """
        answers = to_sentences(gold, "gold")
        trees = None if parsed is None else to_sentences(parsed, "parsed")
        return {score.name: score for score in self._native.evaluate(answers, trees)}

"""nearfield semantics fetch, train, analyze and evaluate."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import nearfield as nf
from nearfield._cli.output import counted, in_units, progress, say, say_json, say_table, warn

try:
    from nearfield import semantics
except ImportError as _error:
    raise nf.Error(str(_error)) from None

from nearfield.semantics._fetch import places
from nearfield.semantics._native import Reader
from nearfield.semantics._writing import write_analyses, writer_for

_SHARES = ("senses", "theta_roles", "theta_coverage")  # Only recall is shown for these.
_AGREEMENTS = ("relative_clauses", "questions", "conditionals", "existentials")
_SCORE_FIELDS = ("name", "gold", "found", "right", "precision", "recall", "f1")


def fetch(options: Namespace) -> None:
    with progress() as bar:
        paths = semantics.fetch(options.folder, mirror=options.mirror, progress=bar)
    for name, path in paths.items():
        say(f"{name:<9} {path}")
    flags = [f"--{name}={path}" for name, path in paths.items() if options.folder]
    say(f"Make a model with: {shlex.join(['nearfield', 'semantics', 'train', 'MODEL', *flags])}")


def train(options: Namespace) -> None:
    _protect(options.model, [options.treebank or places()["treebank"]])
    with progress() as bar:
        semantics.train(
            options.model,
            verbnet=options.verbnet,
            propbank=options.propbank,
            treebank=options.treebank,
            skip_bad=options.skip_bad,
            progress=bar,
        )
    say(f"Wrote {options.model}, {in_units(options.model.stat().st_size)}.")


def analyze(options: Namespace) -> None:
    if options.output:
        writer_for(options.output)
        _protect(options.output, [options.model, *options.inputs])
    for path in options.inputs:  # Check them all now, not after hours on earlier inputs.
        if not path.exists():
            raise nf.StorageError(f"{path} does not exist")
    corpus = _Corpus(options)
    if not options.output:
        for batch in corpus:
            _show(batch._format("jsonl" if options.json else "text"), options.json)
        return
    write_analyses(options.output, corpus)
    skipped = f", and skipped {corpus.skipped:,}" if corpus.skipped else ""
    say(f"Wrote {counted(corpus.sentences, 'sentence')} to {options.output}{skipped}.")


def evaluate(options: Namespace) -> None:
    scores = _open(options).evaluate(options.gold, options.parsed)
    if options.json:
        for score in scores.values():
            say_json({field: getattr(score, field) for field in _SCORE_FIELDS})
        return
    header = ("score", "gold", "found", "right", "precision", "recall", "F1")
    say_table(header, map(_row, scores.values()), right=header[1:])
    if rule_made := [name for name in scores if name in _AGREEMENTS]:
        say(f"Agreement with rule-made labels, not accuracy: {', '.join(rule_made)}.")


def _row(score: semantics.Score) -> list[str]:
    precision, recall, f1 = (
        f"{100 * one:.1f}" for one in (score.precision, score.recall, score.f1)
    )
    figures = ["", recall, ""] if score.name in _SHARES else [precision, recall, f1]
    return [score.name, f"{score.gold:,}", f"{score.found:,}", f"{score.right:,}", *figures]


def _open(options: Namespace) -> semantics.Analyzer:
    if not options.model.exists():
        raise nf.StorageError(
            f"{options.model} does not exist; `nearfield semantics train` makes a model"
        )
    return semantics.Analyzer(options.model, device=options.device, threshold=options.threshold)


def _protect(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_dir():
        raise nf.InvalidArgument(f"{output} is a folder; name a file to write")
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise nf.InvalidArgument(f"{output} is also an input, and would be lost")


def _show(text: bytes, is_json: bool) -> None:
    if not is_json:
        for line in text.splitlines():
            say(line.decode(errors="backslashreplace"))
    elif hasattr(sys.stdout, "buffer"):  # JSON is UTF-8, whatever the locale.
        sys.stdout.buffer.write(text)
    else:
        sys.stdout.write(text.decode())


class _Corpus:
    """The analyses of all inputs, a batch at a time, and their totals."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._analyzer = _open(options)
        self.sentences = 0
        self.skipped = 0

    def __iter__(self) -> Iterator[semantics.Analysis]:
        with progress() as bar:
            for path in self._options.inputs:
                for batch in self._analyze(path):
                    for message in batch.skipped:
                        bar.end_line()
                        warn(f"skipped a sentence of {message}")
                    self.sentences += len(batch)
                    self.skipped += len(batch.skipped)
                    if self._options.output:
                        bar("sentences", self.sentences, 0)
                    yield batch

    def _analyze(self, path: Path) -> Iterator[semantics.Analysis]:
        reader = Reader(path, skip_bad=self._options.skip_bad)
        try:
            yield from self._analyzer._stream(reader, first_number=self.sentences)
        except nf.InvalidArgument as error:
            if error.row is None:
                raise
            raise nf.InvalidArgument(f"{error}. --skip-bad leaves bad sentences out.") from None

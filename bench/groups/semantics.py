"""The linguistic library. No time here includes syntactic parsing.

--linguistic-data names a folder with verbnet-3.4, propbank-frames-3.4, and in ewt-srl one
*train.conllu and one *dev.conllu in the layout of Universal Propositions.
"""

import importlib
import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from bench.arrays import require
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured, UnavailableError
from bench.timing import Timing, time_once

LEAST_SCORES = {
    ("roles", "f1"): 86,
    ("core_roles", "f1"): 90,
    ("senses", "recall"): 85,
    ("theta_roles", "recall"): 83,
    ("theta_coverage", "recall"): None,
    ("relative_clauses", "f1"): 90,
    ("questions", "f1"): 90,
    ("conditionals", "f1"): 90,
    ("existentials", "f1"): 90,
}
LARGE_BATCH = 200_000
ROUNDS = 3

# Runs the command, and prints its peak memory. getrusage would include the parent process's.
COMMAND = """
import sys
from nearfield._cli import main
status = main()
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(status)
"""


def _library() -> Any:
    try:
        return importlib.import_module("nearfield.semantics")
    except ImportError as error:
        raise UnavailableError(str(error)) from None


def _data(context: Context, pattern: str) -> Path:
    folder = context.settings.linguistic_data
    if folder is None:
        raise UnavailableError("there is no --linguistic-data")
    if not (found := sorted(folder.glob(pattern))):
        raise UnavailableError(f"{folder} has no {pattern}")
    return found[0]


def _treebank(context: Context, split: str) -> Path:
    return _data(context, f"ewt-srl/*{split}.conllu")


def _blocks(context: Context, split: str) -> list[str]:
    """The text of each sentence."""
    text = _treebank(context, split).read_text(encoding="utf-8")
    return [f"{block}\n\n" for block in text.strip("\n").split("\n\n")]


def _repeated(context: Context, count: int) -> Iterator[str]:
    return islice(cycle(_blocks(context, "train")), count)


def _trained(context: Context) -> tuple[Path, Timing]:
    def train() -> Path:
        model = context.new_path()
        _library().train(
            model,
            verbnet=_data(context, "verbnet-3.4"),
            propbank=_data(context, "propbank-frames-3.4"),
            treebank=_treebank(context, "train"),
        )
        return model

    return context.keep("model", lambda: time_once(train))


def _analyzer(context: Context, device: str) -> Any:
    return _library().Analyzer(_trained(context)[0], device=device)


def _within(timing: Timing, goal: str, seconds: float) -> Measured:
    return Measured(timing, comparisons=[Comparison(goal, Timing(seconds), max_time=1)])


def training(context: Context) -> Measured:
    model, timing = _trained(context)
    measured = _within(timing, "a minute", 60)
    measured.notes.append(f"the model has {model.stat().st_size / 1e6:.1f} MB")
    return measured


def accuracy(context: Context) -> Measured:
    analyzer = _analyzer(context, "cpu")
    scores, timing = time_once(lambda: analyzer.evaluate(_treebank(context, "dev")))
    measured = Measured(timing)
    for (name, figure), least in LEAST_SCORES.items():
        if name in scores:
            value = 100 * getattr(scores[name], figure)
            measured.bounds.append(Bound(f"{name} {figure}", value, at_least=least))
        else:
            measured.omissions.append(f"the file has no labels for {name}")
    return measured


def one_sentence(context: Context) -> Measured:
    """The mean over the sentences of dev, with a call for each."""
    analyzer = _analyzer(context, "cpu")
    singles = [_library().Sentences.parse(block) for block in _blocks(context, "dev")]

    def analyze_each() -> None:
        for single in singles:
            analyzer.analyze(single)

    passes = context.host_timer.time_alternately([analyze_each], 1 + context.queries(20))[0]
    return _within(Timing(passes.seconds / len(singles), repeats=passes.repeats), "20 µs", 20e-6)


def batch(count: int, goal: str, seconds: float) -> Case:
    """Times the analysis from parsed trees in host memory to results in host memory."""

    def run(context: Context) -> Measured:
        device = context.device_or_cpu
        if device == "cpu" and context.settings.device != "cpu":
            raise UnavailableError(f"no {context.settings.device} device")
        on_device, on_cpu = _analyzer(context, device), _analyzer(context, "cpu")
        sentences = _library().Sentences.parse("".join(_repeated(context, context.rows(count))))
        found, expected = on_device.analyze(sentences), on_cpu.analyze(sentences)
        expect(found.device.startswith(device), f"it fell back to {found.device}")
        expect(found.to_arrow().equals(expected.to_arrow()), "the results differ from the CPU's")
        del found, expected

        timer = context.host_timer
        measured = _within(timer.time(lambda: on_device.analyze(sentences)), goal, seconds)
        measured.compare("the CPU", lambda: timer.time(lambda: on_cpu.analyze(sentences)), None)
        rate = len(sentences) / measured.timing.seconds
        measured.details["sentences_per_second"] = rate
        measured.notes.append(f"{rate / 1e6:.2f}M sentences a second")
        return measured

    return Case(f"{count:,} sentences, host to host", run)


def file_to_parquet(context: Context) -> Measured:
    parquet = require("pyarrow.parquet")
    model, count = _trained(context)[0], context.rows(10**6)
    source, target = context.new_path(), context.new_path().with_suffix(".parquet")
    with source.open("w", encoding="utf-8") as file:
        file.writelines(_repeated(context, count))
    peaks = []

    def run() -> None:
        arguments = ["semantics", "analyze", str(model), str(source), "--output", str(target)]
        printed = subprocess.check_output([sys.executable, "-c", COMMAND, *arguments], text=True)
        expect(f"Wrote {count:,} sentences" in printed, "sentences are missing")
        peaks.append(int(printed.split()[-2]) * 1024)

    run()
    expected = next(_analyzer(context, "cpu").stream(source)).to_arrow()
    with parquet.ParquetFile(target) as written:
        found = written.read_row_group(0).slice(0, len(expected))
    expect(found.equals(expected), "the file differs from the CPU's results")

    measured = _within(context.host_timer.time_alternately([run], ROUNDS)[0], "10 s", 10)
    measured.bytes = source.stat().st_size
    measured.details["peak_bytes"] = max(peaks)
    measured.notes.append(
        f"{measured.bytes / 1e6:,.0f} MB to {target.stat().st_size / 1e6:,.0f} MB, "
        f"with at most {max(peaks) / 1e6:,.0f} MB of memory"
    )
    return measured


SEMANTICS = Group(
    "semantics",
    "the linguistic library, on trees that are parsed already",
    [
        Case("train", training),
        Case("accuracy on dev", accuracy),
        Case("one sentence on the CPU", one_sentence),
        batch(1_000, "0.5 ms", 0.5e-3),
        batch(LARGE_BATCH, "10M sentences a second", LARGE_BATCH / 10e6),
        Case("1M sentences from a file to Parquet", file_to_parquet),
    ],
)

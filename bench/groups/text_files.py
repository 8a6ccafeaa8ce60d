"""Imports of CSV and JSON, against pyarrow's own parse of the same rows and the upserts."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

import nearfield as nf
import nearfield.io
from bench.case import Case, Group
from bench.context import Context
from bench.groups.writes import DIM, Batch, make_batches
from bench.oracle import expect
from bench.results import Bound, Comparison, Measured
from bench.timing import Timing, time_once

ROWS = 200_000
ROUNDS = 3

_READ_THROUGH = """
import sys, nearfield.io
print(sum(map(len, nearfield.io.read(sys.argv[1]))))
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def _printed(batch: Batch) -> Iterator[tuple[dict[str, Any], str]]:
    """Each row's other columns, and its elements with commas between them."""
    elements = pa.FixedSizeListArray.from_arrays(batch.vectors.ravel(), DIM)
    numbers = pc.binary_join(elements.cast(pa.list_(pa.string())), ",").to_pylist()
    rows = (
        {"id": name, **metadata} for name, metadata in zip(batch.ids, batch.metadata, strict=True)
    )
    return zip(rows, numbers, strict=True)


def _lines(printed: list[tuple[dict[str, Any], str]], kind: str) -> Iterator[str]:
    if kind.endswith(".csv"):
        vector = ["embedding"] if kind == "cell.csv" else [f"d{at}" for at in range(DIM)]
        yield ",".join([*printed[0][0], *vector])
    for row, numbers in printed:
        if kind.endswith(".csv"):
            yield ",".join(
                [*map(str, row.values()), f'"[{numbers}]"' if kind == "cell.csv" else numbers]
            )
        else:
            yield f'{json.dumps(row)[:-1]}, "embedding": [{numbers}]}}'


def _save(context: Context, batches: list[Batch], kind: str, copies: int = 1) -> Path:
    path = context.new_path().with_suffix(Path(kind).suffix)
    printed = context.keep("printed rows", lambda: list(chain(*map(_printed, batches))))
    lines, is_array = _lines(printed, kind), kind == "array.json"
    header = next(lines) + "\n" if kind.endswith(".csv") else "[" * is_array
    separator = ", " if is_array else "\n"
    body = separator.join(lines).encode()
    with path.open("wb") as file:
        file.writelines([header.encode(), body, *[separator.encode(), body] * (copies - 1)])
        file.write(b"]" if is_array else b"\n")
    return path


def _parse_cells(path: Path) -> None:
    for cells in pyarrow.csv.read_csv(path)["embedding"].chunks:
        pc.split_pattern(pc.ascii_trim(cells, "[]"), ",").cast(pa.list_(pa.float32()))


def speed(kind: str, title: str, parse: Callable[[Path], object]) -> Case:
    """pyarrow reads no JSON array, so for that it gets the same rows as JSON Lines."""

    def run(context: Context) -> Measured:
        batches = context.keep("text rows", lambda: list(make_batches(context, ROWS)))
        source, target = _save(context, batches, kind), context.new_path()
        theirs = _save(context, batches, "lines.jsonl") if kind == "array.json" else source

        def run_import() -> None:
            target.unlink(missing_ok=True)
            nearfield.io.import_into(target, source, device="cpu")

        def upsert() -> None:
            target.unlink(missing_ok=True)
            with nf.Collection(target, device="cpu") as collection:
                for batch in batches:
                    collection.upsert(*batch)

        run_import()
        with nf.Collection(target, device="cpu", read_only=True) as found:
            (record,) = found.get(batches[-1].ids[-1:])
        assert record is not None
        expect(record.metadata == batches[-1].metadata[-1], "the metadata differs")
        expect(
            np.array_equal(np.asarray(record.vector), batches[-1].vectors[-1]), "a vector differs"
        )

        calls: list[Callable[[], object]] = [run_import, upsert, partial(parse, theirs)]
        ours, upserts, parsing = context.host_timer.time_alternately(calls, ROUNDS)
        size = source.stat().st_size
        for path in {source, theirs, target}:
            path.unlink()
        return Measured(
            ours,
            size,
            comparisons=[
                Comparison(
                    "upserts and the parse", Timing(upserts.seconds + parsing.seconds), max_time=1.5
                )
            ],
            notes=[f"upserts take {upserts.seconds:.1f} s, and the parse {parsing.seconds:.1f} s"],
        )

    return Case(f"import 200kx{DIM} from {title}", run)


def memory(kind: str, title: str) -> Case:
    """The peak of a process that reads a file and keeps nothing. The time is the larger file's."""

    def run(context: Context) -> Measured:
        batches = context.keep("text rows", lambda: list(make_batches(context, ROWS)))
        peaks = []
        for copies in (1, 10):
            path = _save(context, batches, kind, copies)
            command = [sys.executable, "-c", _READ_THROUGH, str(path)]
            printed, timing = time_once(partial(subprocess.check_output, command))
            path.unlink()
            rows, peak = map(int, printed.split())
            expect(rows == copies * context.rows(ROWS), "rows are missing")
            peaks.append(peak)
        return Measured(
            timing,
            bounds=[Bound("peak memory at 10 x the rows", peaks[1] / peaks[0], at_most=1.2)],
            notes=[f"{peaks[0] >> 10} and {peaks[1] >> 10} MiB"],
        )

    return Case(f"read 2Mx{DIM} from {title}", run)


_KINDS: list[tuple[str, str, Callable[[Path], object]]] = [
    ("wide.csv", "CSV, an element a column", pyarrow.csv.read_csv),
    ("cell.csv", "CSV, a vector a cell", _parse_cells),
    ("lines.jsonl", "JSON Lines", pyarrow.json.read_json),
    ("array.json", "one JSON array", pyarrow.json.read_json),
]

TEXT_FILES = Group(
    "text-files",
    "nearfield.io on CSV and JSON, with three keys of metadata",
    [*(speed(*kind) for kind in _KINDS), *(memory(kind, title) for kind, title, _ in _KINDS)],
)

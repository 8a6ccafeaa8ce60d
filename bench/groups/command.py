"""The command line, timed as a whole process."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import nearfield as nf
from bench.case import Case, Group
from bench.context import Context
from bench.groups.writes import DIM, Batch, make_batches
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.timing import Timing

ROUNDS = 3


def _run(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "nearfield", *arguments], check=True, capture_output=True)


def _save(batches: list[Batch], path: Path) -> None:
    """Writes Parquet with pyarrow's default settings, as most files are."""
    tables = (
        pa.Table.from_pylist(batch.metadata)
        .append_column("id", pa.array(batch.ids))
        .append_column("embedding", pa.FixedSizeListArray.from_arrays(batch.vectors.ravel(), DIM))
        for batch in batches
    )
    parquet.write_table(pa.concat_tables(tables), path)


def importing(context: Context) -> Measured:
    """Times `import` against upserts that get their inputs ready-made, and write a file too."""
    batches, device = list(make_batches(context, 10**6)), context.device_or_cpu
    source, target = context.new_path().with_suffix(".parquet"), context.new_path()
    _save(batches, source)

    def run_import() -> None:
        target.unlink(missing_ok=True)
        _run("import", target, source, "--device", device)

    def upsert() -> None:
        target.unlink(missing_ok=True)
        with nf.Collection(target, device=device) as collection:
            for batch in batches:
                collection.upsert(*batch)

    def read() -> None:
        for _ in parquet.ParquetFile(source).iter_batches(len(batches[0].ids)):
            pass

    run_import()
    with nf.Collection(target, device="cpu", read_only=True) as found:
        last = batches[-1]
        (record,), count = found.get(last.ids[-1:]), len(found)
    del found
    expect(count == sum(len(batch.ids) for batch in batches), "records are missing")
    assert record is not None
    expect(record.metadata == last.metadata[-1], "the metadata differs")
    expect(np.array_equal(np.asarray(record.vector), last.vectors[-1]), "a vector differs")

    ours, upserts, reading = context.host_timer.time_alternately([run_import, upsert, read], ROUNDS)
    both = Timing(upserts.seconds + reading.seconds)
    return Measured(
        ours,
        source.stat().st_size,
        comparisons=[Comparison("upserts and a read", both, max_time=1.5)],
        notes=[f"upserts take {upserts.seconds:.1f} s, and the read {reading.seconds:.1f} s"],
    )


def asking_for_help(context: Context) -> Measured:
    (timing,) = context.host_timer.time_alternately([lambda: _run("--help")], context.queries(21))
    return Measured(timing, comparisons=[Comparison("0.3 s", Timing(0.3), max_time=1)])


COMMAND = Group(
    "command",
    "the command line, from start to exit",
    [Case(f"import 1Mx{DIM} from Parquet", importing), Case("--help", asking_for_help)],
)

"""Results as lines of text."""

from bench.results import Comparison, Measured, Result
from bench.timing import Timing

MEMORY_BOUND_OPERATIONS_PER_BYTE = 100


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


def lines(result: Result) -> list[str]:
    """The case with its time, rate and verdict; then a line for each comparison and note."""
    measured = result.measured
    if measured is None:
        label = "FAILED" if result.verdict == "failed" else "skipped"
        return [f"  {result.name:48} {label}: {result.reason}"]
    labels = {"met": "met", "missed": "MISSED", "incomplete": "INCOMPLETE"}
    verdict = labels.get(result.verdict, "")
    time = duration(measured.timing.seconds)
    return [
        f"  {result.name:48} {time:>10} {_rate(measured):>14}  {verdict}".rstrip(),
        *(f"      {_comparison(other, measured.timing)}" for other in measured.comparisons),
        *(f"      {bound}" for bound in measured.bounds),
        *(f"      {note}" for note in measured.omissions + measured.notes),
    ]


def _rate(measured: Measured) -> str:
    """The rate that limits the call: TFLOP/s if it is compute-bound, else GB/s."""
    if (measured.operations or 0) > MEMORY_BOUND_OPERATIONS_PER_BYTE * (measured.bytes or 0):
        return f"{measured.teraflops:.3g} TFLOP/s"
    rate = measured.gigabytes_per_second
    return f"{rate:,.1f} GB/s" if rate else ""


def _comparison(other: Comparison, ours: Timing) -> str:
    speed = other.speed(ours)
    if other.max_time is not None:
        text = f"{1 / speed:.3f} x the time of {other.against}"
        target = f"at most {other.max_time:g}"
    else:
        text = f"{speed:.3f} x the speed of {other.against}"
        target = f"at least {other.min_speed:g}" if other.min_speed is not None else ""
    return f"{text:44} {duration(other.timing.seconds):>10} {target:>14}".rstrip()

"""Selection from a float32 matrix on the GPU."""

import nearfield as nf
from bench.arrays import Array, require
from bench.case import Case, Group
from bench.context import Context
from bench.oracle import expect
from bench.results import Comparison, Measured
from bench.workload import short_count


def _check(found: nf.Neighbors, scores: Array, k: int) -> None:
    """Checks against a stable sort, which breaks ties as topk must: by the lower column."""
    torch = require("torch")
    columns, values = torch.from_dlpack(found.rows), torch.from_dlpack(found.scores)
    expected = scores.sort(dim=1, descending=True, stable=True)
    expect(values.equal(expected.values[:, :k]), "the scores are not the k largest, in order")
    expect(columns.equal(expected.indices[:, :k]), "the columns are not those of the scores")


def against_pytorch(rows: int, columns: int, k: int, min_speed: float) -> Case:
    def run(context: Context) -> Measured:
        timer = context.device_timer
        scores = context.accelerator.normal(context.queries(rows), context.rows(columns), seed=0)
        _check(nf.topk(scores, k), scores, k)
        ours = timer.time(lambda: nf.topk(scores, k))
        peer = Comparison("torch.topk", timer.time(lambda: scores.topk(k)), min_speed=min_speed)
        return Measured(ours, bytes=scores.nbytes, comparisons=[peer])

    return Case(f"topk {rows}x{short_count(columns)} k={k}", run)


TOPK = Group(
    "topk",
    "the best k of each row of a matrix on the GPU",
    [
        against_pytorch(rows, columns, k, min_speed=4)
        for rows, columns in ((256, 10**6), (1, 10**7))
        for k in (10, 1024)
    ],
)

"""Checks of search results against float64 scores, which share no code with nearfield.

The scores are computed where the rows are, by NumPy or by PyTorch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearfield as nf
from bench.arrays import Array, library_of, to_numpy
from bench.results import WrongResultError

SAMPLED_QUERIES = 32
ELEMENTS_PER_CHUNK = 2**26
TOLERANCE = 2e-6
"""Allows for float32 rounding, but not for rounding a query to f16. Relative for scores above 1."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise WrongResultError(problem)


def check_search(found: nf.Neighbors, rows: Array, queries: Array, k: int, metric: str) -> None:
    """Raises WrongResultError unless `found` is the top k of the stored `rows`, near-ties aside.

    Every query's count and status are checked, and the lists of an even sample of the queries.
    """
    expect(not to_numpy(found.status).any(), "a query has a status other than 0")
    expect((to_numpy(found.counts) == k).all(), f"a query does not have {k} results")
    sample = np.unique(np.linspace(0, len(queries) - 1, SAMPLED_QUERIES).astype(int)).tolist()
    listed = to_numpy(found.rows, sample)
    expect(listed.shape == (len(sample), k), f"the results have {listed.shape[1:]} columns")
    expect(((listed >= 0) & (listed < len(rows))).all(), "a row number is out of range")

    sign = -1 if metric == "euclidean" else 1
    reported = sign * to_numpy(found.scores, sample).astype(np.float64)
    truth = _true_scores(rows, queries[sample], metric)
    truth *= sign
    library = library_of(truth)
    columns = listed if library is np else library.asarray(listed, device=truth.device)
    for position, query in enumerate(sample):
        scores = truth[position]
        of_listed = to_numpy(scores[columns[position]])
        scores[columns[position]] = -np.inf
        _check_list(query, listed[position], reported[position], of_listed, float(scores.max()))


def _check_list(
    query: int,
    rows: NDArray[Any],
    reported: NDArray[Any],
    true: NDArray[Any],
    best_left_out: float,
) -> None:
    """Checks one query's results. Higher scores are better."""
    tolerance = TOLERANCE * max(1.0, np.abs(true).max())
    error = np.abs(reported - true).max()
    gap = best_left_out - true.min()
    steps = np.diff(reported)
    expect(len(np.unique(rows)) == len(rows), f"query {query}: a row is listed twice")
    expect(error <= tolerance, f"query {query}: a score is off by {error:.2g}")
    expect(gap <= tolerance, f"query {query}: a row that is better by {gap:.2g} is missing")
    expect((steps <= 0).all(), f"query {query}: the results are not best first")
    expect((np.diff(rows)[steps == 0] > 0).all(), f"query {query}: a tie is not in row order")


def _true_scores(rows: Array, queries: Array, metric: str) -> Array:
    library = library_of(rows)
    queries = library.asarray(queries, dtype=library.float64)
    query_squares = (queries * queries).sum(1)[:, None]
    rows_per_chunk = ELEMENTS_PER_CHUNK // rows.shape[1]
    chunks = []
    for first in range(0, len(rows), rows_per_chunk):
        chunk = library.asarray(rows[first : first + rows_per_chunk], dtype=library.float64)
        row_squares = (chunk * chunk).sum(1)
        scores = queries @ chunk.T
        if metric == "cosine":
            scores /= library.sqrt(query_squares * row_squares)
        elif metric == "euclidean":
            scores = library.sqrt((query_squares + row_squares - 2 * scores).clip(min=0))
        chunks.append(scores)
    return library.concatenate(chunks, axis=1)

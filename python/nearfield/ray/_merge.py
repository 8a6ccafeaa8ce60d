"""Joins the shards' answers into one Neighbors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearfield._arrays import Array
from nearfield._core import Corpus, Neighbors, Plan, topk

_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Answer:
    """One shard's results, with row numbers of the whole corpus."""

    rows: Array
    scores: Array
    plan: Plan


def merge(answers: Sequence[Answer], k: int, *, largest: bool) -> Neighbors:
    """`answers` are in the order of their rows, so topk's lower column is the lower row."""
    rows = np.concatenate([answer.rows for answer in answers], axis=-1)
    scores = np.concatenate([answer.scores for answer in answers], axis=-1)
    # A score that overflowed is a result, but topk would take the worst infinity for a gap.
    keys = np.maximum(scores, -_LARGEST) if largest else np.minimum(scores, _LARGEST)
    keys[rows < 0] = np.nan
    best = topk(keys, k, largest=largest)

    columns = best.rows.copy()
    is_exact = all(answer.plan.exact for answer in answers)
    found = best if is_exact else _approximate(columns.shape)
    found.rows[...] = np.where(columns < 0, -1, np.take_along_axis(rows, columns, -1))
    found.scores[...] = np.where(columns < 0, best.scores, np.take_along_axis(scores, columns, -1))
    found.counts[...] = best.counts
    return found


def _approximate(shape: tuple[int, ...]) -> Neighbors:
    """Results to overwrite, whose plan is not exact. Only a search can give Neighbors a plan."""
    graph = Corpus([[1]], index="hnsw", device="cpu")
    return graph.search(np.ones((*shape[:-1], 1), np.float32), shape[-1], method="walk")

"""Joins the shards' answers into one Neighbors."""

from collections.abc import Sequence

import numpy as np

from nearfield._core import Neighbors, topk

_LARGEST = np.finfo(np.float32).max


def merge(answers: Sequence[Neighbors], k: int, *, largest: bool) -> Neighbors:
    """Merges the shards' top k. `answers` are in row order, with row numbers of the whole corpus.

    So among equal scores, topk's lower column is the lower row.
    """
    rows = np.concatenate([answer.rows for answer in answers], axis=-1)
    scores = np.concatenate([answer.scores for answer in answers], axis=-1)
    # A score that overflowed is a result, but topk would treat the worst infinity as absent.
    keys = np.maximum(scores, -_LARGEST) if largest else np.minimum(scores, _LARGEST)
    keys[rows < 0] = np.nan
    best = topk(keys, k, largest=largest)

    columns = best.rows.copy()
    best.rows[...] = np.where(columns < 0, -1, np.take_along_axis(rows, columns, -1))
    best.scores[...] = np.where(columns < 0, best.scores, np.take_along_axis(scores, columns, -1))

    plans = [answer.plan for answer in answers]
    least_exact = min(plans, key=lambda plan: (plan.exact, plan.method != "walk"))
    devices = ",".join(plan.device for plan in plans)
    best._set_plan(devices, least_exact.method, least_exact.exact, least_exact.reason)
    return best

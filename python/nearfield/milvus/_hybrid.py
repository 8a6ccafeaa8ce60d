"""HybridSearch, with Milvus's RRF and weighted rankers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from nearfield.milvus._expression import is_number
from nearfield.milvus._folder import Folder
from nearfield.milvus._output import Output, keys_of
from nearfield.milvus._parameters import Parameters
from nearfield.milvus._query import MAX_WINDOW
from nearfield.milvus._search import DISTANCES, Ranking, Search, search_results
from nearfield.milvus._status import Refusal, unsupported

_MAX_SEARCHES = 64

_Term = Callable[[int, int, float], float]
"""What a hit adds to its fused score, given its search's number, its rank from 1 and its score."""


def hybrid_search(folder: Folder, request: Any) -> Any:
    view = folder.loaded(request.collection_name)
    options = Parameters(request.rank_params)
    options.refuse(("group_by_field", "group_by_fields"))
    if not 0 < len(request.requests) <= _MAX_SEARCHES:
        raise Refusal(f"a hybrid search has from 1 to {_MAX_SEARCHES} requests")
    offset = options.integer("offset", 0, MAX_WINDOW, 0)
    limit = options.integer("limit", 1, MAX_WINDOW - offset)
    output = Output(view.schema, request.output_fields)
    searches = [Search(view, one, output) for one in request.requests]
    output.check_size(sum(search.most_hits for search in searches))
    if len({search.query_count for search in searches}) > 1:
        raise Refusal("the requests of a hybrid search must have the same number of queries")
    term, sign = _ranker(request.function_score, options, [search.metric for search in searches])

    def fuse(rankings: Sequence[Ranking]) -> Ranking:
        hits = {hit.id: hit for ranking in rankings for _, hit in ranking}
        scores = dict.fromkeys(hits, 0.0)
        for number, ranking in enumerate(rankings):
            for rank, (score, hit) in enumerate(ranking, 1):
                scores[hit.id] += term(number, rank, score)
        keys = dict(zip(hits, keys_of(view.schema, list(hits)), strict=True))
        order = sorted(hits, key=lambda one: (-sign * scores[one], keys[one]))
        return [(scores[one], hits[one]) for one in order[offset : offset + limit]]

    found = [search.run() for search in searches]
    return search_results(view, output, list(map(fuse, zip(*found, strict=True))), options)


def _ranker(function_score: Any, options: Parameters, metrics: list[str]) -> tuple[_Term, int]:
    """Returns the term, and 1 if a higher sum is better or else -1."""
    name, is_normalized = options.get("strategy", "rrf"), options.flag("norm_score", default=True)
    if len(function_score.functions) > 1:
        raise unsupported("more than one ranker")
    if function_score.functions:
        options = Parameters(function_score.functions[0].params)
        name, is_normalized = options.get("reranker"), options.flag("norm_score")
    if name == "rrf":
        options.refuse(["weights"])
        if not 0 < (k := options.number("k", 60)) < 16384:
            raise Refusal(f"the ranker's k is {k}, but it must be between 0 and 16,384")
        return lambda _, rank, __: 1 / (k + rank), 1
    if name != "weighted":
        raise unsupported(f"the ranker {name!r}", "use RRFRanker or WeightedRanker")
    weights = options.json("weights", None)
    has_all = isinstance(weights, list) and len(weights) == len(metrics)
    if not has_all or not all(is_number(weight) and 0 <= weight <= 1 for weight in weights):
        raise Refusal(f"the ranker needs {len(metrics)} weights from 0 to 1, one for each request")
    are_all_distances = all(metric in DISTANCES for metric in metrics)

    def weighted(number: int, _: int, score: float) -> float:
        metric = metrics[number]
        if is_normalized or (metric in DISTANCES and not are_all_distances):
            score = _normalized(score, metric)
        return float(weights[number] * score)

    return weighted, -1 if are_all_distances and not is_normalized else 1


def _normalized(score: float, metric: str) -> float:
    """Maps a score to a similarity from 0 to 1."""
    if metric == "COSINE":
        return (1 + score) / 2
    angle = math.atan(score) / math.pi
    return 0.5 + angle if metric == "IP" else 2 * angle if metric == "BM25" else 1 - 2 * angle

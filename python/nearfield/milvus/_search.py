"""Search, which also answers range searches and `search_iterator`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from pymilvus.grpc_gen import common_pb2
from pymilvus.grpc_gen import milvus_pb2 as messages
from pymilvus.grpc_gen import schema_pb2 as types

import nearfield as nf
from nearfield.milvus._clock import timestamps
from nearfield.milvus._field import DENSE_TYPES, PLAIN_TYPES, Field, type_name
from nearfield.milvus._folder import Folder
from nearfield.milvus._output import Output, write_column, write_ids
from nearfield.milvus._parameters import Parameters
from nearfield.milvus._query import MAX_WINDOW
from nearfield.milvus._schema import key_of, metric_of
from nearfield.milvus._status import Refusal, unsupported
from nearfield.milvus._subject import ALWAYS, Where, all_of
from nearfield.milvus._vectors import dense_rows, sparse_row, vector_bytes
from nearfield.milvus._view import View
from nearfield.milvus._where import condition_of, visible

DISTANCES = ("L2", "HAMMING")
"""The metrics for which a lower score is better."""

Ranking = list[tuple[float, nf.Hit]]
"""One query's hits, best first, each with the score that Milvus would give it."""

_MAX_QUERIES = 16384
_MAX_GROUP_SIZE = 1024
_NOT_BUILT = ("order_by_fields", "group_by_fields", "json_path", "json_type", "analyzer_name")


def search(folder: Folder, request: Any) -> Any:
    view = folder.loaded(request.collection_name)
    output = Output(view.schema, request.output_fields)
    wanted = Search(view, request, output)
    rankings = wanted.run()
    result = search_results(view, output, rankings, wanted.options)
    if group := wanted.group_field:
        values = [hit.group for ranking in rankings for _, hit in ranking]
        write_column(result.results.group_by_field_value, group, values)
    if wanted.is_iterator:
        wanted.write_cursor(result.results.search_iterator_v2_results, rankings[0])
    return result


def search_results(
    view: View, output: Output, rankings: Sequence[Ranking], options: Parameters
) -> Any:
    result = messages.SearchResults(collection_name=view.name, session_ts=timestamps(1)[0])
    scores = [score for ranking in rankings for score, _ in ranking]
    hits = [hit for ranking in rankings for _, hit in ranking]
    if (digits := options.integer("round_decimal", -1, 6, -1)) >= 0:
        scores = np.round(scores, digits).tolist()
    data = result.results
    data.topks.extend(map(len, rankings))
    data.num_queries, data.top_k = len(rankings), max(data.topks)
    data.scores.extend(scores)
    write_ids(data.ids, view.schema, [hit.id for hit in hits])
    output.write(data, hits)
    return result


class Search:
    """One SearchRequest, alone or as a part of a hybrid search."""

    def __init__(self, view: View, request: Any, output: Output) -> None:
        self.options = options = Parameters(request.search_params)
        options.refuse(_NOT_BUILT)
        self._view, self._output = view, output
        self._field = _vector_field(view, options.get("anns_field"))
        self._spec = view.spec_of(self._field)
        self.metric = metric_of(self._spec)
        if (metric := str(options.get("metric_type") or self.metric).upper()) != self.metric:
            raise Refusal(f"metric type not match: the index has {self.metric}, not {metric[:20]}")
        self._queries = _read_queries(request.placeholder_group, self._field, self.metric)
        self._where = condition_of(view, request.dsl, request.expr_template_values)
        self._offset = options.integer("offset", 0, MAX_WINDOW, 0)
        self._limit = options.integer("topk", 1, MAX_WINDOW - self._offset)
        self.group_field = _group_field(view, options.get("group_by_field"))
        self._group_size = options.integer("group_size", 1, _MAX_GROUP_SIZE, 1)
        self.query_count = len(self._queries)
        self.most_hits = self.query_count * self._limit * self._group_size
        output.check_size(self.most_hits)

        # A merit is a score for which higher is better. The range is from above worst to best.
        self._sign = sign = -1 if self.metric in DISTANCES else 1
        self._worst = sign * _float32(options.number("radius", -sign * math.inf))
        self._best = sign * _float32(options.number("range_filter", sign * math.inf))
        if self._best <= self._worst:
            side = "greater" if sign > 0 else "less"
            raise Refusal(f"range_filter must be {side} than radius, for {self.metric}")
        self.is_iterator = options.flag("search_iter_v2")
        self._has_range = self.is_iterator or "radius" in options or "range_filter" in options
        if self._has_range and self.group_field:
            raise Refusal("a range search or an iterator cannot have group_by_field")
        self._ties_seen = 0
        if self.is_iterator and self.query_count > 1:
            raise Refusal("an iterator takes only one query")
        if self.is_iterator and "search_iter_last_bound" in options:
            self._best = sign * _float32(options.number("search_iter_last_bound", 0))
            self._ties_seen = options.integer("search_iter_cursor", 0, 2**32, 2**32)

    def run(self) -> list[Ranking]:
        if self._has_range:
            return [self._in_range(self._queries[at : at + 1]) for at in range(self.query_count)]
        batch = self._find(self._queries, self._limit, self._where, offset=self._offset)
        return [list(zip(self._scores(hits).tolist(), hits, strict=True)) for hits in batch]

    def write_cursor(self, cursor: Any, page: Ranking) -> None:
        """The next page starts at the last score, after the hits with that score so far."""
        bound = page[-1][0] if page else self._sign * self._best
        earlier = self._ties_seen if self._sign * bound == self._best else 0
        cursor.token, cursor.last_bound = "nearfield", bound
        cursor.cursor = str(earlier + sum(score == bound for score, _ in page))

    def _in_range(self, query: Any) -> Ranking:
        """Searches deeper until enough hits are past the range's best end."""
        depth = wanted = self._offset + self._limit
        while True:
            is_deep = depth > wanted  # It may reach every record, so it reads no fields.
            (hits,) = self._find(query, depth, self._where, with_fields=not is_deep)
            scores = self._scores(hits)
            merits = self._sign * scores
            is_inside = (merits > self._worst) & (merits <= self._best)
            is_inside[np.flatnonzero(merits == self._best)[: self._ties_seen]] = False
            inside = np.flatnonzero(is_inside)
            if len(inside) >= wanted or len(hits) < depth or merits[-1] <= self._worst:
                page = [(float(scores[at]), hits[at]) for at in inside[self._offset : wanted]]
                return self._with_fields(query, page) if is_deep and page else page
            depth *= 4

    def _with_fields(self, query: Any, page: Ranking) -> Ranking:
        """Finds the hits again, but for any that a write has taken away meanwhile."""
        where = all_of(self._where, {"$id": {"$in": [hit.id for _, hit in page]}})
        whole = {hit.id: hit for hit in self._find(query, len(page), where)[0]}
        return [(score, whole[hit.id]) for score, hit in page if hit.id in whole]

    def _find(
        self, queries: Any, k: int, where: Where, *, offset: int = 0, with_fields: bool = True
    ) -> list[nf.Hits]:
        view, output = self._view, self._output
        arguments: dict[str, Any] = {
            "text" if self.metric == "BM25" else "queries": queries,
            "field": view.schema.stored_names[self._field.name],
            "k": k,
            "offset": offset,
            "exact": self.is_iterator,  # Or a deeper search could find hits for earlier pages.
            "with_vectors": with_fields and output.needs_vectors,
            "keys": None if with_fields and output.needs_metadata else [],
        }
        if group := self.group_field:
            is_text = group.type == types.VarChar and not group.is_nullable  # So never a date.
            arguments["group_by"] = key_of(group.name) + (".strings()" if is_text else "")
            arguments["group_size"] = self._group_size
        has_graph = isinstance(self._spec, nf.Dense) and self._spec.index != "flat"
        if "ef" in self.options and has_graph and not self.is_iterator:
            arguments["ef"] = self.options.integer("ef", 1, 2**31 - 1)
        batch = view.collection.search(where=None if where == ALWAYS else where, **arguments)
        if not all(view.schema.has_id(hit.id) for hits in batch for hit in hits):
            batch = view.collection.search(where=all_of(where, visible(view.schema)), **arguments)
        return batch  # type: ignore[no-any-return]

    def _scores(self, hits: nf.Hits) -> NDArray[np.float32]:
        """Milvus's L2 is squared, and its BM25 has a constant factor that Lucene's lacks."""
        scores = np.array([hit.score for hit in hits], np.float32)
        if isinstance(self._spec, nf.Text):
            scores *= self._spec.k1 + 1
        with np.errstate(over="ignore"):
            return np.square(scores) if self.metric == "L2" else scores


def _float32(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _vector_field(view: View, name: object) -> Field:
    names = list(view.schema.stored_names)
    if not name and len(names) == 1:
        name = names[0]
    if name not in names:
        raise Refusal(f"anns_field must name one of the vector fields, which are {names}")
    return view.schema.fields[str(name)]


def _group_field(view: View, name: object) -> Field | None:
    if not name:
        return None
    if view.schema.is_dynamic and str(name) not in view.schema.fields and "[" not in str(name):
        return Field(str(name), types.JSON)
    field = view.schema.field(str(name))
    if field.is_primary or field.type not in PLAIN_TYPES:
        raise unsupported(f"grouping by {field}")
    return field


def _read_queries(placeholder_group: bytes, field: Field, metric: str) -> Any:
    try:
        (given,) = common_pb2.PlaceholderGroup.FromString(placeholder_group).placeholders
    except (DecodeError, ValueError):
        raise Refusal("a search needs one group of queries") from None
    values, data_type = given.values[:], given.type  # A placeholder's type has DataType's number.
    if not 0 < len(values) <= _MAX_QUERIES:
        raise Refusal(f"a search has from 1 to {_MAX_QUERIES:,} queries, not {len(values):,}")
    is_packed = data_type == types.BinaryVector
    if metric == "BM25":
        if data_type == types.VarChar:
            return [value.decode(errors="replace") for value in values]
    elif data_type == field.type == types.SparseFloatVector:
        return list(map(sparse_row, values))
    elif field.dim and data_type in DENSE_TYPES and is_packed == (metric == "HAMMING"):
        size = vector_bytes(field, data_type)
        if any(len(value) != size for value in values):
            raise Refusal(f"vector dimension mismatch: {field} has dim {field.dim}")
        return dense_rows(b"".join(values), field, data_type)
    raise Refusal(f"{field}, under {metric}, takes no queries of the type {type_name(data_type)}")

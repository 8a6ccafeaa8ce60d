"""nearfield search, get, facets and delete."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, compress, islice
from typing import Any

import numpy as np

import nearfield as nf
from nearfield._cli.inputs import open_existing
from nearfield._cli.output import counted, progress, say, say_json, say_table
from nearfield._cli.passages import say_passages
from nearfield._errors import cause_of

_Answer = tuple[str | int, nf.Hits]

_HITS_AT_ONCE = 1 << 17
_SHOWN_ELEMENTS = 3
_SEARCH_OPTIONS = ("k", "text", "field", "where", "group_by", "group_size", "ef", "recall", "exact")


def search(options: Namespace) -> None:
    with open_existing(options.file, device=options.device, model=options.model) as collection:
        answers = (_answer_file if options.queries else _answer_one)(collection, options)
        fields = collection.info().fields
        if options.json:
            _say_json_hits(answers, options)
        elif options.text is not None and (key := _text_key(fields, options.field)):
            ((_, hits),) = answers
            say_passages(hits, key, is_grouped=options.group_by is not None)
        else:
            metric = getattr(_searched(fields, options.field), "metric", None)
            is_distance = metric in ("euclidean", "hamming")
            _say_hit_rows(answers, options, "distance" if is_distance else "score")


def _searched(fields: Mapping[str, object], name: str | None) -> object:
    """The field in which vectors are looked for: by default "", or else the only dense one."""
    dense = (field for field in fields.values() if isinstance(field, nf.Dense))
    is_named = name is not None and not isinstance(fields.get(name), nf.Text)
    return fields.get(name or "") if is_named else next(dense, None)


def _text_key(fields: Mapping[str, object], name: str | None) -> str | None:
    """The key of the text to show: that of the named field, of "text", or of any Text field."""
    candidates = (fields.get(name or ""), fields.get("text"), *fields.values())
    return next((field.key for field in candidates if isinstance(field, nf.Text)), None)


def _say_json_hits(answers: Iterable[_Answer], options: Namespace) -> None:
    for query, hits in answers:
        for hit in hits:
            group = {} if options.group_by is None else {"group": hit.group}
            score = _shortest(hit.score)
            say_json(
                {"query": query, **group, "id": hit.id, "score": score, "metadata": hit.metadata}
            )


def _say_hit_rows(answers: Iterable[_Answer], options: Namespace, score: str) -> None:
    header = ("query", "rank", "group", "id", score, "metadata")
    shown = (options.queries, True, options.group_by is not None, True, True, True)
    rows = (
        (
            str(query),
            str(rank),
            _as_text(hit.group),
            hit.id,
            f"{hit.score:.6g}",
            _in_brief(hit.metadata),
        )
        for query, hits in answers
        for rank, hit in enumerate(hits, 1)
    )
    _say_rows(
        tuple(compress(header, shown)),
        (tuple(compress(row, shown)) for row in rows),
        right={"rank", score},
    )


def _search_options(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _SEARCH_OPTIONS}


def _as_field_takes(vectors: Any, collection: nf.Collection, options: Namespace) -> Any:
    from nearfield.io._batch import as_metric_takes  # noqa: PLC0415

    field = _searched(collection.info().fields, options.field)
    return as_metric_takes(vectors, getattr(field, "metric", ""))


def _answer_one(collection: nf.Collection, options: Namespace) -> Iterator[_Answer]:
    if options.id is not None:
        (record,) = collection.get([options.id])
        if record is None:
            raise _unknown([options.id], options)
        fields = collection.info().fields
        searched = _searched(fields, options.field)
        vector = next(
            (one for name, one in record.vectors.items() if fields[name] is searched), None
        )
        if vector is None:
            raise nf.InvalidArgument(
                f"the record {record.id!r} has no vector to search with; `nearfield info` lists "
                "the fields that --field may name"
            )
        yield record.id, collection.search(vector, exclude=[record.id], **_search_options(options))
    elif options.vector is None:
        yield 0, collection.search(**_search_options(options))
    else:
        vector = _as_field_takes(options.vector, collection, options)
        try:
            yield 0, collection.search(vector, **_search_options(options))
        except nf.InvalidArgument as error:
            if error.row is None:
                raise
            raise nf.InvalidArgument(f"--vector {cause_of(error)}") from None


def _answer_file(collection: nf.Collection, options: Namespace) -> Iterator[_Answer]:
    # Imported late, so that other commands start sooner.
    from nearfield.io._batch import BadRows  # noqa: PLC0415
    from nearfield.io._dataset import Dataset, inputs_of  # noqa: PLC0415
    from nearfield.io._table import Options  # noqa: PLC0415

    reading = Options(
        options.format,
        options.id_column,
        options.vector_column,
        (),
        encoding=options.encoding,
        for_queries=True,
    )
    step = max(_HITS_AT_ONCE // max(min(options.k, len(collection)), 1), 1)
    bad_rows, done = BadRows(skip=False), 0
    with inputs_of(options.queries, reading) as files, progress() as bar:
        queries = Dataset(files, reading, bad_rows.check)
        queries.check_dim(_searched(collection.info().fields, options.field), str(options.file))
        for batch in map(bad_rows.without, queries.batches()):
            for first in range(0, len(batch), step):
                part = batch.take(range(first, min(first + step, len(batch))))
                bar("search", done, queries.rows)
                vectors = _as_field_takes(part.vectors, collection, options)
                try:
                    found = collection.search(vectors, **_search_options(options))
                except nf.InvalidArgument as error:
                    if error.row is None:
                        raise
                    raise nf.InvalidArgument(part.describe(error.row, cause_of(error))) from None
                bar.end_line()
                names: Iterable[str | int] = part.ids or range(done, done + len(part))
                yield from zip(names, found, strict=True)
                done += len(part)


def get(options: Namespace) -> None:
    with open_existing(options.file) as collection:
        records: Iterable[nf.Record] = collection.records(options.where)
        if options.ids:
            asked = [record for record in collection.get(options.ids) if record]
            if options.where is not None:
                known = {record.id for record in asked}
                matches = collection.records(options.where, with_vectors=False)
                known &= {record.id for record in matches if record.id in known}
                asked = [record for record in asked if record.id in known]
            records = asked
        if options.json:
            for record in records:
                vectors = {name: _shortest(one) for name, one in record.vectors.items()}
                members = {"id": record.id, "vector": vectors.pop("", None)}
                members |= {"vectors": vectors} if vectors else {}
                say_json(members | {"metadata": record.metadata})
        else:
            rows = ((one.id, _outline(one.vector), _in_brief(one.metadata)) for one in records)
            _say_rows(("id", "vector", "metadata"), rows)
        if missing := [name for name in options.ids if name not in collection]:
            raise _unknown(missing, options)


def facets(options: Namespace) -> None:
    with open_existing(options.file) as collection:
        counts = collection.facets(options.key, options.where, limit=options.limit)
    if options.json:
        for value, count in counts:
            say_json({"value": value, "count": count})
    else:
        rows = ((f"{count:,}", _as_text(value)) for value, count in counts)
        _say_rows(("count", options.key), rows, right={"count"} - {options.key})


def delete(options: Namespace) -> None:
    with open_existing(options.file, device=options.device, read_only=False) as collection:
        with progress() as bar:
            deleted = collection.delete(options.ids or None, where=options.where, progress=bar)
        say(f"Deleted {counted(deleted, 'record')}. {options.file} has {len(collection):,}.")


def _unknown(ids: list[str], options: Namespace) -> nf.Error:
    return nf.InvalidArgument(
        f"{options.file} has no record with the id {' or '.join(map(repr, ids))}"
    )


def _say_rows(
    header: tuple[str, ...], rows: Iterator[tuple[str, ...]], right: Iterable[str] = ()
) -> None:
    if first := list(islice(rows, 1)):
        say_table(header, chain(first, rows), set(right))
    else:
        say("No records.")


def _shortest(values: object) -> object:
    """Rounds float32 values to the shortest decimals that round-trip."""
    if isinstance(values, dict):
        return {index: _shortest(weight) for index, weight in values.items()}
    if isinstance(values, np.ndarray) and values.dtype == np.uint8:
        return values.tolist()
    return np.asarray(values, np.float32).astype(str).astype(np.float64).tolist()


def _outline(vector: Any) -> str:
    if vector is None:
        return ""
    shown = ", ".join(f"{element:.4g}" for element in vector[:_SHOWN_ELEMENTS])
    return f"[{shown}{', ...' * (len(vector) > _SHOWN_ELEMENTS)}]"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def _in_brief(metadata: dict[str, Any]) -> str:
    return json.dumps(metadata, ensure_ascii=False) if metadata else ""

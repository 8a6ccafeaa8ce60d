"""nearfield search, get and delete."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

import nearfield as nf
from nearfield._cli.inputs import open_existing
from nearfield._cli.output import counted, progress, say, say_json, say_table
from nearfield._errors import cause_of

_Answer = tuple[str | int, nf.Hits]

_HITS_AT_ONCE = 1 << 17
_SHOWN_ELEMENTS = 3


def search(options: Namespace) -> None:
    with open_existing(options.file, device=options.device) as collection:
        answers = _answer_file if options.queries else _answer_one
        results = (
            (query, rank, hit)
            for query, hits in answers(collection, options)
            for rank, hit in enumerate(hits, 1)
        )
        if options.json:
            for query, _, hit in results:
                score = _shortest(hit.score)
                say_json({"query": query, "id": hit.id, "score": score, "metadata": hit.metadata})
            return
        rows = (
            (str(query), str(rank), hit.id, f"{hit.score:.6g}", _in_brief(hit.metadata))
            for query, rank, hit in results
        )
        score = "distance" if collection.info().metric == "euclidean" else "score"
        first = 0 if options.queries else 1
        header = ("query", "rank", "id", score, "metadata")[first:]
        _say_rows(header, (row[first:] for row in rows), right={"rank", score})


def _search_options(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("k", "where", "ef", "recall", "exact")}


def _answer_one(collection: nf.Collection, options: Namespace) -> Iterator[_Answer]:
    if options.id is not None:
        (record,) = collection.get([options.id])
        if record is None:
            raise _unknown([options.id], options)
        yield (
            record.id,
            collection.search(record.vector, exclude=[record.id], **_search_options(options)),
        )
        return
    try:
        yield 0, collection.search(options.vector, **_search_options(options))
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
        queries.check_dim(collection.info().dim, str(options.file))
        for batch in map(bad_rows.without, queries.batches()):
            for first in range(0, len(batch), step):
                part = batch.take(range(first, min(first + step, len(batch))))
                bar("search", done, queries.rows)
                try:
                    found = collection.search(part.vectors, **_search_options(options))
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
                vector = _shortest(record.vector)
                say_json({"id": record.id, "vector": vector, "metadata": record.metadata})
        else:
            rows = ((one.id, _outline(one.vector), _in_brief(one.metadata)) for one in records)
            _say_rows(("id", "vector", "metadata"), rows)
        if missing := [name for name in options.ids if name not in collection]:
            raise _unknown(missing, options)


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
    return np.asarray(values, np.float32).astype(str).astype(np.float64).tolist()


def _outline(vector: Any) -> str:
    shown = ", ".join(f"{element:.4g}" for element in vector[:_SHOWN_ELEMENTS])
    return f"[{shown}{', ...' * (len(vector) > _SHOWN_ELEMENTS)}]"


def _in_brief(metadata: dict[str, Any]) -> str:
    return json.dumps(metadata, ensure_ascii=False) if metadata else ""

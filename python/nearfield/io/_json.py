"""JSON Lines, and JSON documents: a list of records, or an object that has them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from nearfield.io._cells import Unparsed, parse_json
from nearfield.io._inputs import Input, check_decoded
from nearfield.io._json_shapes import is_vector, records_in
from nearfield.io._json_stream import READ_AT_ONCE, Decoder, Values
from nearfield.io._table import (
    SAMPLE_ROWS,
    Chunk,
    Faults,
    Options,
    Table,
    UnreadableError,
    batch_rows,
    each,
)

_Record = dict[str, Any]
_Item = tuple[int, Any]
"""Where a record is, and its value or the ValueError that says why it has none."""


def read_json(file: Input, options: Options) -> Table:
    has_lines = _has_lines(file, options)
    table = Table(is_text=True, unit="line" if has_lines else "row")
    items = _lines(file, options) if has_lines else enumerate(_document(file, options, table))
    if options.for_metadata:
        items = ((at, {"label": one} if isinstance(one, str) else one) for at, one in items)
    head = list(islice(items, SAMPLE_ROWS))
    faults: Faults = {}
    sample = _columns(head, faults)
    if head and len(faults) == len(head):
        raise UnreadableError(f"{table.unit} {head[0][0]:,} {faults[0]}")
    widths = [
        one.count(",") if isinstance(one, Unparsed) else len(one)
        for one in chain(*sample.values())
        if isinstance(one, (Unparsed, list))
    ]

    def chunks(vector: list[str], _others: list[str]) -> Iterator[Chunk]:
        rest = chain(head, items)
        while group := list(islice(rest, batch_rows(2 * max(widths, default=1024)))):
            chunk = Chunk(
                {name: [None] * len(group) for name in vector}, [place for place, _ in group]
            )
            chunk.columns |= _columns(group, chunk.faults)
            yield chunk

    return replace(table, sample=list(sample.items()), chunks=chunks)


def _columns(items: list[_Item], faults: Faults) -> dict[str, Any]:
    records = [record or {} for record in each(_record, (value for _, value in items), faults)]
    return {key: [one.get(key) for one in records] for key in dict.fromkeys(chain(*records))}


def _record(value: object) -> _Record:
    if isinstance(value, ValueError):
        raise value
    if not isinstance(value, (dict, list, Unparsed)):
        raise ValueError("is neither an object nor a vector")
    return value if isinstance(value, dict) else {"vector": value}


def _has_lines(file: Input, options: Options) -> bool:
    """Whether it is JSON Lines, whatever its name says."""
    with file.text(options.encoding) as text:
        lines = iter(lambda: text.readline(READ_AT_ONCE), "")
        first, second = [*islice(filter(None, map(str.strip, lines)), 2), "", ""][:2]
    if not first.startswith(("[", "{")):
        return True
    if not second:
        return file.format != ".json" and not re.match(r"\[\s*[\[{]", first)
    head, after = each(lambda line: parse_json(line, Decoder()), [first, second], {})
    return head is not None or (file.format != ".json" and first[0] == "{" and type(after) is dict)


def _lines(file: Input, options: Options) -> Iterator[_Item]:
    decoder = Decoder()
    for number, line in file.lines(options.encoding):
        try:
            check_decoded(line)
            if not line.isspace():
                yield number, parse_json(line, decoder)
        except ValueError as error:  # noqa: PERF203
            yield number, error


def _document(file: Input, options: Options, table: Table) -> Iterator[Any]:
    """A list is read an item at a time, and an object as a whole."""
    with file.text(options.encoding) as text:
        values = Values(text)
        if values.take("["):
            first = [] if values.take("]") else [values.next()]
            items = chain(first, values.rest_of_list() if first else [])
            yield from (
                [list(items)] if is_vector(first) and not isinstance(first[0], Unparsed) else items
            )
            values.expect_end()
            return
        whole = values.next()
        if values.at_end():
            yield from records_in(whole, options.vector_column, table)
            return
        yield whole  # Objects one after another, as jq prints them.
        while not values.at_end():
            yield values.next()

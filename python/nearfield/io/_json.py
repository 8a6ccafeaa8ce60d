"""JSON Lines, and JSON documents: a list of records, or an object that has them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

from nearfield.io._batch import Batch, each
from nearfield.io._cells import parse_json
from nearfield.io._inputs import Input, check_decoded
from nearfield.io._json_shapes import is_vector, records_in
from nearfield.io._json_stream import READ_AT_ONCE, Decoder, Values
from nearfield.io._table import SAMPLE_ROWS, Options, Table, UnreadableError, batch_rows
from nearfield.io._vectors import Numbers

_Item = tuple[int, Any]
"""Where a record is, and its value or the ValueError that says why it has none."""

_FIRST_LINES = 20


def read_json(file: Input, options: Options) -> Table:
    has_lines = _has_lines(file, options)
    table = Table(is_text=True, unit="line" if has_lines else "row")
    items = partial(_lines, file, options) if has_lines else _document(file, options, table)
    head = _batch(list(islice(items(), SAMPLE_ROWS)), options)
    if head and not head.good():
        raise UnreadableError(f"{table.unit} {head.places[0]:,} {head.problems[0]}")
    widths = [
        one.count(",") if isinstance(one, Numbers) else len(one)
        for one in chain(*head.columns.values())
        if isinstance(one, (Numbers, list))
    ]
    rows = batch_rows(2 * max(widths, default=1024))

    def batches(_vector: list[str], _others: list[str]) -> Iterator[Batch]:
        rest = items()
        while group := list(islice(rest, rows)):
            yield _batch(group, options)

    return replace(table, sample=list(head.columns.items()), batches=batches)


def _batch(items: list[_Item], options: Options) -> Batch:
    def to_record(item: _Item) -> dict[str, Any]:
        _, value = item
        if isinstance(value, dict):
            return value
        if isinstance(value, str) and options.for_metadata:
            return {"label": value}
        if isinstance(value, (list, Numbers)):
            return {"vector": value}
        if isinstance(value, ValueError):
            raise value
        raise ValueError("is neither an object nor a vector")

    batch = Batch({}, [place for place, _ in items])
    records = [record or {} for record in each(to_record, items, batch.problems)]
    for key in dict.fromkeys(chain(*records)):
        batch.columns[key] = [record.get(key) for record in records]
    return batch


def _has_lines(file: Input, options: Options) -> bool:
    """Whether it is JSON Lines, whatever its name says and even if its first lines are bad."""
    with file.text(options.encoding) as text:
        start = text.read(READ_AT_ONCE)
    lines = [found[0] for found in islice(re.finditer(r"\S.*", start), _FIRST_LINES)]
    is_all = len(lines) < _FIRST_LINES and len(start) < READ_AT_ONCE
    if not lines or not lines[0].startswith(("[", "{")):
        return True
    if len(lines) == 1:
        return is_all and file.format != ".json" and not re.match(r"\[\s*[\[{]", lines[0])
    values = each(partial(parse_json, decoder=Decoder()), lines, {})
    are_whole = [isinstance(value, (dict, list, Numbers)) for value in values]
    if are_whole[0] or (file.format != ".json" and lines[0][0] == "{" and are_whole[1]):
        return True
    # In a document, a comma or a closing bracket follows each inner value.
    return (is_all and are_whole[-1]) or any(map(all, pairwise(are_whole)))


def _lines(file: Input, options: Options) -> Iterator[_Item]:
    decoder = Decoder()
    for number, line in file.lines(options.encoding):
        try:
            check_decoded(line)
            if line and not line.isspace():
                yield number, parse_json(line, decoder)
        except ValueError as error:  # noqa: PERF203
            yield number, error


def _document(file: Input, options: Options, table: Table) -> Callable[[], Iterator[_Item]]:
    """Returns a function that goes through the records. Its notes go into `table`."""
    with file.text(options.encoding) as text:
        values = Values(text)
        if values.peek() == "{":
            whole = values.next(file.scratch)
            if not values.peek():
                records = records_in(whole, options, table)
                return lambda: enumerate(records())
    return lambda: enumerate(_sequence(file, options))


def _sequence(file: Input, options: Options) -> Iterator[Any]:
    """The items of a list, or objects that follow one another, as jq prints them."""
    with file.text(options.encoding) as text:
        values = Values(text)
        if values.peek() == "[":
            items = (item for _, item in values.members())
            first = list(islice(items, 1))
            is_one_vector = is_vector(first) and not isinstance(first[0], Numbers)
            yield from [[*first, *items]] if is_one_vector else chain(first, items)
            if values.peek():
                raise values.refuse("there is more after the list")
        while values.peek():
            yield values.next()

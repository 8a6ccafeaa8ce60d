"""JSON Lines: an object or a bare vector on each line."""

from collections.abc import Iterator
from typing import Any

from nearfield._files import cells, columns
from nearfield._files.batches import SAMPLE_ROWS, Batch, Faults, Options, Source, UnreadableError
from nearfield._files.streams import Input, Line, check_decoded, in_groups, look_ahead

_Object = dict[str, Any]


def read_json_lines(file: Input, options: Options) -> Source:
    filled = (line for line in file.lines(options.encoding) if line[1].strip())
    head, lines = look_ahead(filled, SAMPLE_ROWS)
    if not head:
        return Source(iter([]))
    faults: Faults = {}
    objects = [found for found in cells.each(_parse, head, faults, None) if found is not None]
    if not objects or (0 in faults and head[0][1].lstrip().startswith(("[", "{\n"))):
        raise UnreadableError(
            f"line {head[0][0]:,} {faults[0]}. JSON Lines has one object on each line; "
            "jq -c '.[]' makes that of a JSON array"
        )
    names = dict.fromkeys(name for found in objects for name in found)
    unseen = [name for name in options.columns or () if name not in names]
    names |= dict.fromkeys(unseen)  # A rare key may first come later.
    sample = [columns.Column(name, [found.get(name) for found in objects]) for name in names]
    layout = columns.choose(sample, options)
    passed_over = names.keys() - {column.name for column in layout.metadata}
    takes_new_keys = options.columns is None and not options.for_queries

    def metadata_of(found: _Object) -> _Object:
        kept = (name for name in found if takes_new_keys or name in names)
        return cells.to_metadata({name: found[name] for name in kept if name not in passed_over})

    def batches() -> Iterator[Batch]:
        stacker = cells.Stacker()
        for group in in_groups(lines):
            faults: Faults = {}
            objects = cells.each(_parse, group, faults, _Object())
            vectors = stacker.stack([_vector_in(found, layout) for found in objects], faults)
            ids = None
            if layout.id:
                ids = cells.to_ids([row.get(layout.id.name) for row in objects], faults)
            metadata = cells.each(metadata_of, objects, faults, _Object())
            yield Batch(
                vectors, [number for number, _ in group], file.done(), ids, metadata, faults
            )

    notes = [f"no line up to {head[-1][0]:,} has the key {name!r}" for name in unseen]
    reading = "; ".join([layout.describe(), *notes])
    return Source(batches(), "line", reading, guessed_id=layout.guessed_id)


def _parse(line: Line) -> _Object:
    check_decoded(line[1])
    value = cells.parse_json(line[1])
    if isinstance(value, list) and value and cells.is_number(value[0]):
        return {"vector": value}
    if not isinstance(value, dict):
        raise ValueError("is neither an object nor a vector")
    return value


def _vector_in(found: _Object, layout: columns.Layout) -> object:
    elements = [found.get(column.name) for column in layout.vector]
    return elements if layout.is_spread else elements[0]

"""GloVe and word2vec text, a word and its numbers on each line, and numbers without a word."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

import numpy as np

from nearfield._files import cells
from nearfield._files.batches import SAMPLE_ROWS, Batch, Faults, Options, Source, UnreadableError
from nearfield._files.streams import Input, Line, check_decoded, in_groups, look_ahead

_COUNTS = re.compile(r"[ \t]*(\d{1,12})[ \t]+(\d{1,6})\s*", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


def _tokens(line: str) -> list[str]:
    """Other spaces than these are words in their own right."""
    return list(filter(None, line.rstrip("\n").replace("\t", " ").split(" ")))


def _count_numbers(tokens: list[str]) -> int:
    """At the end, and after the word, which may be a number too."""
    return len(list(takewhile(cells.is_number, reversed(tokens[1:]))))


def _has_delimiters(tokens: list[str]) -> bool:
    """In "0.1, 0.2, 0.3", all but the last number would pass for a word with spaces in it."""
    return any(token.endswith((",", ";")) and cells.is_number(token[:-1]) for token in tokens)


def read_words(file: Input, options: Options) -> Source:
    first, filled = look_ahead(
        (line for line in file.lines(options.encoding) if line[1].strip(" \t\n")), 1
    )
    if not first:
        raise UnreadableError("it is empty")
    untitled = dropwhile(lambda line: not any(map(cells.is_number, _tokens(line[1]))), filled)
    head, lines = look_ahead(untitled, SAMPLE_ROWS)
    rows = [_tokens(text) for _, text in head]
    dims = Counter(map(_count_numbers, rows[1:] or rows))
    dim = dims.most_common(1)[0][0] if dims else 0

    counts = _COUNTS.fullmatch(head[0][1]) if head else None
    if counts and (int(counts[2]) == dim or dim > 1):
        total, dim, has_words, lines = int(counts[1]), int(counts[2]), True, islice(lines, 1, None)
    elif dim and 2 * sum(map(_has_delimiters, rows)) <= len(rows):
        total, has_words = 0, _begin_with_words(rows, options)
    else:
        raise UnreadableError(
            "its lines are not a word and numbers, with spaces between them; "
            "a table needs a name that ends in .csv or .tsv"
        )

    def split(line: Line) -> tuple[str, list[str]]:
        check_decoded(line[1])
        tokens = _tokens(line[1])
        # GloVe has words with spaces in them, such as ". . .".
        is_phrase = len(tokens) > dim + 1 and not any(map(cells.is_number, tokens[1:-dim]))
        start = (len(tokens) - dim if is_phrase else 1) if has_words else 0
        return " ".join(tokens[:start]), tokens[start:]

    def batches() -> Iterator[Batch]:
        stacker = cells.Stacker(dim + (not has_words))
        count, last_line = 0, head[0][0]
        for group in in_groups(lines):
            faults: Faults = {}
            pairs = cells.each(split, group, faults, ("", list[str]()))
            vectors = stacker.stack([elements for _, elements in pairs], faults)
            ids = [word for word, _ in pairs] if has_words and options.id_column != "" else None
            yield Batch(vectors, [number for number, _ in group], file.done(), ids, None, faults)
            count, last_line = count + len(group), group[-1][0]
        if count < total:
            cause = f"is missing: the file claims {total:,} words, and ends after {count:,}"
            yield Batch(np.zeros((1, dim)), [last_line + 1], 1, faults={0: cause})

    reading = "ids from the first word of each line" if has_words else "every number is an element"
    return Source(batches(), "line", reading)


def _begin_with_words(rows: list[list[str]], options: Options) -> bool:
    firsts = [tokens[0] for tokens in rows]
    if options.id_column or 2 * sum(map(cells.is_number, firsts)) <= len(firsts):
        return True
    if options.id_column == "" or 2 * sum(map(_is_fraction, firsts)) > len(firsts):
        return False
    if len(set(firsts)) == len(firsts) and all(any(map(_is_fraction, row[1:])) for row in rows):
        return True
    raise UnreadableError(
        "each line begins with a number. Pass --id-column 1 if that is its id, "
        "or --id-column '' if it is part of the vector"
    )


def _is_fraction(token: str) -> bool:
    return _FRACTION.fullmatch(token) is not None

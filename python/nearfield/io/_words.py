"""GloVe's and word2vec's files, a word and its numbers on each line, and numbers without a word."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, islice, takewhile

import numpy as np

from nearfield.io._inputs import Input, Line, check_decoded, in_groups, look_ahead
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
from nearfield.io._vectors import is_number

_COUNTS = re.compile(r"[ \t]*(\d{1,12})[ \t]+(\d{1,6})\s*", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_ELEMENT = re.compile(r"-[\d.].*|\d*\.\d{3}.*|0\.\d+", re.ASCII)
"""A number that belongs to a vector, and not to a phrase such as "apollo 11" or "web 2.0"."""
_LONGEST_WORD = 4096


def _tokens(line: str) -> list[str]:
    """Other spaces than these are words in their own right."""
    return list(filter(None, line.rstrip("\n").replace("\t", " ").split(" ")))


def _missing(place: int, count: int, total: int) -> Iterator[Chunk]:
    if count < total:
        cause = f"is missing: the file claims {total:,} words, and ends after {count:,}"
        yield Chunk({"word": [None], "vector": [None]}, [place], {0: cause})


def read_words(file: Input, options: Options) -> Table:
    first, filled = look_ahead(
        (line for line in file.lines(options.encoding) if line[1].strip(" \t\n")), 1
    )
    if not first:
        raise UnreadableError("it is empty")
    head, lines = look_ahead(
        dropwhile(lambda line: not any(map(is_number, _tokens(line[1]))), filled), SAMPLE_ROWS
    )
    rows = [_tokens(text) for _, text in head]
    # The numbers at the end, and after the word, which may be a number too.
    dims = Counter(len(list(takewhile(is_number, reversed(row[1:])))) for row in rows[1:] or rows)
    dim = dims.most_common(1)[0][0] if dims else 0
    # In "0.1, 0.2, 0.3", all but the last number would pass for a word with spaces in it.
    delimited = sum(any(one[-1] in ",;" and is_number(one[:-1]) for one in row) for row in rows)

    counts = _COUNTS.fullmatch(head[0][1]) if head else None
    if counts and (int(counts[2]) == dim or dim > 1):
        total, dim, word, lines = int(counts[1]), int(counts[2]), "word", islice(lines, 1, None)
    elif dim and 2 * delimited <= len(rows):
        total, word = 0, _name_of_first(rows, options)
    else:
        raise UnreadableError(
            "its lines are not a word and numbers, with spaces between them; "
            "a table needs a name that ends in .csv or .tsv, or --format"
        )

    def split(line: Line) -> tuple[str, list[str]]:
        check_decoded(line[1])
        tokens = _tokens(line[1])
        if word and len(tokens) == dim and line[1][0] == " " and is_number(tokens[0]):
            return " ", tokens
        extra = tokens[1:-dim]
        is_phrase = not any(map(is_number, extra)) or (
            not any(map(_ELEMENT.fullmatch, extra)) and any(map(_FRACTION.fullmatch, tokens[-dim:]))
        )
        start = (1 + len(extra) * is_phrase) if word else 0
        if "," in line[1] and (odd := [one for one in tokens[start:] if "," in one]):
            raise ValueError(f"has {odd[0]!r}, which is not a number, in its vector")
        return " ".join(tokens[:start]), tokens[start:]

    def chunks(_vector: list[str], _others: list[str]) -> Iterator[Chunk]:
        count, last_line = 0, head[0][0]
        for group in in_groups(lines):
            faults: Faults = {}
            words, vectors = zip(
                *(pair or ("", []) for pair in each(split, group, faults)), strict=True
            )
            columns = {"vector": list(map(",".join, vectors))} | (
                {word: list(words)} if word else {}
            )
            yield Chunk(columns, [number for number, _ in group], faults)
            count, last_line = count + len(group), group[-1][0]
        yield from _missing(last_line + 1, count, total)

    table = Table([("vector", [[0.0] * (dim + (not word))])], chunks, is_text=True, unit="line")
    table.sample += [(word, [])] if word else []
    stated = word if word == "word" else None
    return replace(table, vector="vector", id=stated, has_names=bool(stated))


def _name_of_first(rows: list[list[str]], options: Options) -> str:
    """Of the column that the first token of each line makes: "" if it is an element."""
    firsts = [tokens[0] for tokens in rows]
    if options.id_column or 2 * sum(map(is_number, firsts)) <= len(firsts):
        return "word"
    if options.id_column == "" or 2 * sum(bool(_FRACTION.fullmatch(one)) for one in firsts) > len(
        firsts
    ):
        return ""
    if len(set(firsts)) == len(firsts) and all(
        any(map(_FRACTION.fullmatch, row[1:])) for row in rows
    ):
        return "1"
    raise UnreadableError(
        "each line begins with a number. Pass --id-column 1 if that is its id, "
        "or --id-column '' if it is part of the vector"
    )


def read_binary_words(file: Input, options: Options) -> Table:
    """word2vec's .bin: a line with the two counts, and then each word, a space and its floats."""
    with file.open() as stream:
        counts = _COUNTS.fullmatch(stream.readline(32).decode("latin-1"))
    if not counts or not int(counts[2]):
        raise UnreadableError(
            "it does not begin with word2vec's two counts; name its format with --format"
        )
    total, dim = int(counts[1]), int(counts[2])
    entry = re.compile(rb"\n?( ?[^ ]{0,%d}) (.{%d})" % (_LONGEST_WORD, 4 * dim), re.DOTALL)

    def chunks(_vector: list[str], _others: list[str]) -> Iterator[Chunk]:
        count, held = 0, b""
        with file.open() as stream:
            stream.readline()
            while more := stream.read(batch_rows(dim) * 4 * dim):
                held, at, found = held + more, 0, []
                while match := entry.match(held, at):
                    found.append(match)
                    at = match.end()
                if count + len(found) > total or len(held) - at > _LONGEST_WORD + 4 * dim + 2:
                    raise UnreadableError(f"it does not hold {total:,} words of {dim:,} floats")
                words = [
                    one[1].decode(options.encoding or "utf-8", "surrogateescape") for one in found
                ]
                vectors = np.frombuffer(b"".join(one[2] for one in found), "<f4").reshape(-1, dim)
                chunk = Chunk({"word": words, "vector": vectors}, range(count, count + len(found)))
                each(check_decoded, words, chunk.faults)
                yield chunk
                count, held = count + len(found), held[at:]
        yield from _missing(count, count, total)

    return Table(
        [("vector", [[0.0] * dim]), ("word", [])], chunks, is_text=True, vector="vector", id="word"
    )

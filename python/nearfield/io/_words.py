"""GloVe's and word2vec's files, a word and its numbers on each line, and numbers without a word."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile
from typing import Any

import numpy as np

from nearfield.io._batch import Batch, each, log
from nearfield.io._inputs import Input, Line, check_decoded, first_group, in_groups
from nearfield.io._table import SAMPLE_ROWS, Options, Table, UnreadableError, batch_rows
from nearfield.io._vectors import Numbers, is_number

_COUNTS = re.compile(r"[ \t]*(\d{1,12})[ \t]+(\d{1,6})\s*", re.ASCII)
_FRACTION = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_ELEMENT = re.compile(r"-[\d.].*|\d*\.\d{3}.*|0\.\d+|\de-\d+", re.ASCII)
"""A number that never ends a phrase, as those in "apollo 11" and "web 2.0" do."""
_LONGEST_WORD = 4096


def _tokens(line: str) -> list[str]:
    """Splits at spaces and tabs only: a no-break space, for one, may be a word."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _missing(place: int, count: int, total: int) -> Iterator[Batch]:
    if count < total:
        cause = f"is missing: the file claims {total:,} words, and ends after {count:,}"
        yield Batch({"word": [None], "vector": [None]}, [place], {0: cause})


def read_words(file: Input, options: Options) -> Table:
    def lines() -> Iterator[Line]:
        """Without empty lines, and without a title."""
        filled = (line for line in file.lines(options.encoding) if line[1].strip(" \t"))
        return dropwhile(lambda line: not any(map(is_number, _tokens(line[1]))), filled)

    if not any(text.strip(" \t") for _, text in file.lines(options.encoding)):
        raise UnreadableError("it is empty")
    head = first_group(lines(), SAMPLE_ROWS)
    rows = [_tokens(text) for _, text in head]
    # The numbers at the end, and after the word, which may be a number too.
    dims = Counter(len(list(takewhile(is_number, reversed(row[1:])))) for row in rows[1:] or rows)
    dim = dims.most_common(1)[0][0] if dims else 0
    # In "0.1, 0.2, 0.3", all but the last number would pass for a word with spaces in it.
    delimited = sum(any(one[-1] in ",;" and is_number(one[:-1]) for one in row) for row in rows)

    counts = _COUNTS.fullmatch(head[0][1]) if head else None
    if counts and (int(counts[2]) == dim or dim > 1):
        total, dim, word, first = int(counts[1]), int(counts[2]), "word", 1
    elif dim and 2 * delimited <= len(rows):
        total, word, first = 0, _name_of_first(rows, options), 0
    else:
        raise UnreadableError(
            "its lines are not a word and numbers, with spaces between them; "
            "a table needs a name that ends in .csv or .tsv, or --format; "
            "prose needs --text body"
        )

    def batches(_vector: list[str], _others: list[str]) -> Iterator[Batch]:
        splitter, count, last_line = _Splitter(dim, has_words=bool(word)), 0, head[0][0]
        for group in in_groups(islice(lines(), first, None)):
            batch = Batch({}, [number for number, _ in group])
            pairs = [pair or ("", "") for pair in each(splitter.split, group, batch.problems)]
            batch.vectors = [vector for _, vector in pairs]
            batch.columns = {word: [name for name, _ in pairs]} if word else {}
            yield batch
            count, last_line = count + len(group), group[-1][0]
        yield from _missing(last_line + 1, count, total)
        if doubt := splitter.first_doubt:
            log.warning(
                "%s: line %s is read as the phrase %r, and so are any like it", file.name, *doubt
            )

    sample: list[Any] = [("vector", [[0.0] * (dim + (not word))]), *[(word, [])] * bool(word)]
    stated = word if word == "word" else None
    return Table(
        sample,
        batches,
        is_text=True,
        unit="line",
        vector="vector",
        id=stated,
        has_names=bool(stated),
    )


class _Splitter:
    """Tells a phrase that ends in a number from a word whose vector has an element too many."""

    def __init__(self, dim: int, *, has_words: bool) -> None:
        self._dim, self._has_words, self._has_phrases = dim, has_words, False
        self.first_doubt: tuple[int, str] | None = None
        """The first line whose phrase ends in a number, and that phrase."""

    def split(self, line: Line) -> tuple[str, Numbers]:
        number, text = line
        check_decoded(text)
        tokens, start = _tokens(text), int(self._has_words)
        if start and len(tokens) == self._dim and text[0] == " " and is_number(tokens[0]):
            tokens.insert(0, " ")
        if (
            start
            and (extra := tokens[1 : -self._dim])
            and self._is_phrase(extra, tokens[-self._dim :])
        ):
            start, self._has_phrases = 1 + len(extra), True
            if is_number(extra[-1]):
                self.first_doubt = self.first_doubt or (number, " ".join(tokens[:start]))
        if "," in text and (odd := [one for one in tokens[start:] if "," in one]):
            raise ValueError(f"has {odd[0]!r}, which is not a number, in its vector")
        return " ".join(tokens[:start]), Numbers(",".join(tokens[start:]))

    def _is_phrase(self, extra: list[str], elements: list[str]) -> bool:
        """A number in a phrase must have fewer decimals than three in four elements have.

        A fraction must also come after some other phrase, as most files have none.
        """
        usual = sorted(map(_decimals, elements))[len(elements) // 4]
        most = usual if self._has_phrases else min(usual, 1)
        return all(
            _decimals(one) < most and not _ELEMENT.fullmatch(one)
            for one in filter(is_number, extra)
        )


def _decimals(number: str) -> int:
    return len(number.partition(".")[2])


def _name_of_first(rows: list[list[str]], options: Options) -> str:
    """Names the column of each line's first token: "word", "1" for a number, "" for an element."""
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

    def batches(_vector: list[str], _others: list[str]) -> Iterator[Batch]:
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
                batch = Batch({"word": words, "vector": vectors}, range(count, count + len(found)))
                each(check_decoded, words, batch.problems)
                yield batch
                count, held = count + len(found), held[at:]
        yield from _missing(count, count, total)

    return Table(
        [("vector", [[0.0] * dim]), ("word", [])], batches, is_text=True, vector="vector", id="word"
    )

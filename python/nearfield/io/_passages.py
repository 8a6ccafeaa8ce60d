"""Splits a text into passages that are short enough to embed, and to read as a search's result."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

LONGEST = 1000
"""The most characters in a passage, with its headings."""

_HEADINGS_SHARE = 4
"""A passage's headings take at most a quarter of it."""
_FRONT_MATTER = re.compile(r"---\n.*?\n(---|\.\.\.)$", re.DOTALL | re.MULTILINE)
_FENCE = re.compile(r" *(`{3,}(?!.*`)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*")
_SENTENCE_END = r"[.!?][\"'\u201d\u2019)]?\s|[\u3002\uff01\uff1f]"
_BOUNDARIES = tuple(map(re.compile, (r"\n[^\S\n]*\n", r"\|\n", _SENTENCE_END, "\n", r"\s")))
"""Where to cut, best first: after a paragraph, a table's row, a sentence, a line or a word."""
_VISIBLE = re.compile(r"\S")


@dataclass(frozen=True)
class Passage:
    text: str
    """The headings above it, on a line of their own, and then its part of the file."""
    line: int
    """Where that part begins, counting from 1."""


@dataclass
class _Section:
    headings: list[tuple[int, str]]
    """The level and the title of each heading above it, outermost first."""
    first_line: int
    lines: list[str]


def split(text: str, *, is_markdown: bool, fits: Callable[[str], bool]) -> Iterator[Passage]:
    """`fits` says whether the model reads all of a text. No passage spans two sections."""

    def is_short(context: str) -> bool:
        return len(context) * _HEADINGS_SHARE <= LONGEST and fits(context * _HEADINGS_SHARE)

    sections = _sections(text, is_short) if is_markdown else [_Section([], 1, [text])]
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        titles = [title for _, title in section.headings]
        while titles and not is_short(_context(titles)):
            del titles[0]
        body = "\n".join(section.lines)
        is_parent = following and following.headings[:-1] == section.headings
        if body.strip():
            yield from _cut(body, section.first_line, _context(titles), fits)
        elif titles and not is_parent:  # Or its heading would be in no passage.
            yield Passage(_context(titles).rstrip(), section.first_line - 1)


def _context(titles: list[str]) -> str:
    return f"{' > '.join(titles)}\n\n" if titles else ""


def _sections(text: str, is_short: Callable[[str], bool]) -> list[_Section]:
    """Divides Markdown at its headings. One that is too long to repeat stays ordinary text."""
    front_matter = _FRONT_MATTER.match(text)
    plain_lines = front_matter[0].count("\n") + 1 if front_matter else 0
    sections, fence = [_Section([], 1, [])], ""
    for number, line in enumerate(text.split("\n"), 1):
        section, heading = sections[-1], None
        if fence:
            fence = (
                "" if line.strip().startswith(fence) and not line.strip(f"{fence} \t") else fence
            )
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif number > plain_lines:
            heading = _heading(line, section.lines)
        if not heading or not is_short(_context([heading[1]])):
            section.lines.append(line)
            continue
        if _UNDERLINE.fullmatch(line):
            section.lines.pop()
        outer = [one for one in section.headings if one[0] < heading[0]]
        sections.append(_Section([*outer, heading], number + 1, []))
    return sections


def _heading(line: str, above: list[str]) -> tuple[int, str] | None:
    """The level and the title, if the line is a heading or underlines one."""
    if found := _HASHES.fullmatch(line.rstrip()):
        bare = found[2].rstrip("#")
        return len(found[1]), bare.rstrip() if bare[-1:].isspace() else found[2]
    is_below_lone_line = above and above[-1].strip() and not "".join(above[-2:-1]).strip()
    if is_below_lone_line and _UNDERLINE.fullmatch(line):
        return 1 if "=" in line else 2, above[-1].strip()
    return None


def _cut(body: str, line: int, context: str, fits: Callable[[str], bool]) -> Iterator[Passage]:
    start = end = 0
    while visible := _VISIBLE.search(body, end):
        line += body.count("\n", start, visible.start())
        start, room = visible.start(), LONGEST - len(context)
        while True:
            end = _boundary(body, start, room)
            text = context + body[start:end].rstrip()
            if end - start == 1 or fits(text):
                break
            room = (end - start) * 3 // 4
        yield Passage(text, line)


def _boundary(body: str, start: int, room: int) -> int:
    """The best place to end a passage that leaves it between a quarter and all of `room` long."""
    if start + room >= len(body):
        return len(body)
    for boundary in _BOUNDARIES:
        if found := list(boundary.finditer(body, start + room // 4, start + room)):
            return found[-1].end()
    return start + room

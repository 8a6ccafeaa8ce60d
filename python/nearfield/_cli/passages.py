"""Shows the hits of a search for text as passages to read."""

import json
import re
import shutil
import textwrap
from collections.abc import Sequence
from typing import Any

import nearfield as nf
from nearfield._cli.output import harmless, say
from nearfield._core import _texts_under

_INDENT = "    "
_WIDEST = 100
_MOST_CHARACTERS = 1200
"""It shows all of an imported passage, but not of a whole book that is one record."""


def say_passages(hits: Sequence[nf.Hit], key: str, *, is_grouped: bool) -> None:
    if not hits:
        say("No records.")
    texts = _texts_under(key, [json.dumps(hit.metadata) for hit in hits])
    width = max(min(shutil.get_terminal_size().columns, _WIDEST) - len(_INDENT), 20)
    for rank, (hit, text) in enumerate(zip(hits, texts, strict=True), 1):
        name, others = _name_and_other_keys(hit, key)
        notes = [f"score {hit.score:.3g}"]
        if is_grouped and hit.group != hit.metadata.get("source"):
            notes.append(f"group {json.dumps(hit.group, ensure_ascii=False)}")
        if rank > 1:
            say()
        say(f"{rank}. {name}  ({', '.join(notes)})")
        lines = _lines(_cut(text or ""), width)
        lines += [_cut(json.dumps(others, ensure_ascii=False))] if others else []
        for line in lines:
            for part in textwrap.wrap(harmless(line), width):
                say(_INDENT + part)


def _name_and_other_keys(hit: nf.Hit, key: str) -> tuple[str, dict[str, Any]]:
    """A passage of a file goes by FILE:LINE, which editors open, and any other record by its id."""
    others = {name: value for name, value in hit.metadata.items() if name != key}
    if not others.keys() >= {"source", "line", "digest"}:
        return hit.id, others
    del others["digest"]
    return f"{others.pop('source')}:{others.pop('line')}", others


def _lines(text: str, width: int) -> list[str]:
    """Joins prose that was wrapped for a wider page, which would otherwise come out ragged."""
    text = text.replace("\r\n", "\n").expandtabs(4)
    return re.sub(rf"(?m)^(.{{{width + 1},}})\n(?=[^\W\d])", r"\1 ", text).split("\n")


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} ..."

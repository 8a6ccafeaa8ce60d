"""Text, Wide, Tokens and e5: real embeddings of English passages.

The passages are the paragraphs of the Collaborative International Dictionary of English and the
definitions and examples of WordNet, from Debian's dict-gcide and wordnet-base packages.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bench.cache import cached, cached_together
from bench.embedding import count_word_pieces, embed
from bench.results import UnavailableError

Kind = Literal["text", "wide", "tokens"]

DEFAULT_FOLDER = Path("/usr/share")
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
E5_MODEL = "intfloat/e5-small-v2"
E5_PROMPT = "query: "
"""The prefix that e5 expects for symmetric tasks, where texts are compared with each other."""
FEWEST_WORDS = 4
PASSAGE_ROWS = 380_000
TOKEN_ROWS = 5_000_000
"""The word pieces that are kept from PASSAGE_ROWS passages. Smaller sets keep the proportion."""
MARKUP = re.compile(r"\[[^\]]*\]|\\[^\\]*\\|[{}]")
"""Sources and etymologies, pronunciations, and the braces around references."""


def load(kind: Kind, queries: int, rows: int, folder: Path, model: str) -> NDArray[np.float16]:
    """Returns the queries and then at least `rows` rows. The three kinds are cached together."""
    passage_rows = -(-rows * PASSAGE_ROWS // TOKEN_ROWS) if kind == "tokens" else rows
    count = queries + passage_rows
    suffix = f"{Path(model).name}-{count}"

    def make() -> dict[str, NDArray[np.float16]]:
        token_rows = passage_rows * TOKEN_ROWS // PASSAGE_ROWS
        sets = embed(passages(folder)[:count], model, queries, token_rows)
        return {f"{name}-{suffix}": vectors for name, vectors in sets.items()}

    return cached_together(f"{kind}-{suffix}", make)


def token_counts(queries: int, rows: int, folder: Path, model: str) -> NDArray[np.int64]:
    """How many of the first `rows` rows of Tokens belong to each passage, in their order."""
    count = queries - (-rows * PASSAGE_ROWS // TOKEN_ROWS)

    def make() -> NDArray[np.int64]:
        return count_word_pieces(passages(folder)[queries:count], model)

    ends = np.minimum(cached(f"token-counts-{Path(model).name}-{count}", make).cumsum(), rows)
    return np.diff(np.unique(ends), prepend=0)


def load_e5(count: int, folder: Path) -> NDArray[np.float16]:
    """Returns e5's embeddings of the first passages. They are cached."""

    def make() -> NDArray[np.float16]:
        texts = [E5_PROMPT + text for text in passages(folder)[:count]]
        return embed(texts, E5_MODEL, queries=0, token_rows=0)["text"]

    return cached(f"text-{Path(E5_MODEL).name}-{count}", make)


def passages(folder: Path) -> list[str]:
    """Returns every passage once, shuffled."""
    try:
        texts = {" ".join(text.split()) for text in (*_gcide(folder), *_wordnet(folder))}
    except FileNotFoundError as error:
        hint = "install dict-gcide and wordnet-base or pass --dictionaries"
        raise UnavailableError(f"no {error.filename}: {hint}") from error
    kept = sorted(text for text in texts if text.count(" ") + 1 >= FEWEST_WORDS)
    return [kept[index] for index in np.random.default_rng(0).permutation(len(kept))]


def _gcide(folder: Path) -> Iterator[str]:
    text = gzip.decompress((folder / "dictd" / "gcide.dict.dz").read_bytes()).decode("latin-1")
    return (MARKUP.sub("", paragraph) for paragraph in text.split("\n\n"))


def _wordnet(folder: Path) -> Iterator[str]:
    for part in ("noun", "verb", "adj", "adv"):
        for line in (folder / "wordnet" / f"data.{part}").read_text("latin-1").splitlines():
            yield from line.partition(" | ")[2].replace('"', "").split(";")

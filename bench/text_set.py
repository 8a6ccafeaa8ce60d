"""Text: real sentence embeddings, 384 wide.

The passages are the paragraphs of the Collaborative International Dictionary of English and the
definitions and examples of WordNet, from Debian's dict-gcide and wordnet-base packages.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.arrays import require
from bench.cache import cached
from bench.results import UnavailableError

DEFAULT_FOLDER = Path("/usr/share")
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
E5_MODEL = "intfloat/e5-small-v2"
E5_PROMPT = "query: "
"""The prefix that e5 expects for symmetric tasks, where texts are compared with each other."""
FEWEST_WORDS = 4
MOST_TOKENS = 64
MARKUP = re.compile(r"\[[^\]]*\]|\\[^\\]*\\|[{}]")
"""Sources and etymologies, pronunciations, and the braces around references."""


def load(count: int, folder: Path, model: str, prompt: str = "") -> NDArray[np.float16]:
    """The embeddings of the first passages, which are distinct and shuffled. They are cached."""

    def embed() -> NDArray[np.float16]:
        texts = [prompt + text for text in passages(folder)[:count]]
        encoder = require("sentence_transformers").SentenceTransformer(model)
        encoder.max_seq_length = MOST_TOKENS
        return np.asarray(encoder.encode(texts, batch_size=128), dtype=np.float16)

    return cached(f"text-{Path(model).name}-{count}", embed)


def passages(folder: Path) -> list[str]:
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

"""Stands in for the package sentence_transformers, so that most tests need no PyTorch and no model.

Put this folder on PYTHONPATH, and set SENTENCE_TRANSFORMERS_HOME to a scratch folder. A text's
vector counts its words, so texts are alike if they share words. The one piece of meaning that it
knows is SYNONYMS. test_real_model.py tests the real package.
"""

import os
import re
import zlib
from pathlib import Path

import numpy as np

__version__ = "6.0.0"

DIM = 384  # As all-MiniLM-L6-v2.
SYNONYMS = {"money": "refunds"}  # The manual asks questions that share no word with their answers.
LATEST = "a" * 40

loads = []
"""The arguments of each model that was loaded."""
encoded = []
"""The prompt's name and the inputs of each call."""


def words_of(text):
    return [SYNONYMS.get(word, word) for word in re.findall(r"\w+|[^\w\s]", text.lower())]


def count_words(text):
    # The last dimension is always 1, so that no vector is zero.
    places = (zlib.crc32(word.encode()) % (DIM - 1) for word in words_of(text))
    return np.bincount([DIM - 1, *places]) * np.append(np.full(DIM - 1, 10), 1)


def download(name, revision):
    """Lays out what the hub's client leaves in its cache."""
    cache = Path(os.environ["SENTENCE_TRANSFORMERS_HOME"], f"models--{name.replace('/', '--')}")
    for folder in ("refs", f"snapshots/{revision or LATEST}"):
        (cache / folder).mkdir(parents=True, exist_ok=True)
    (cache / "snapshots" / (revision or LATEST) / "modules.json").touch()
    if not revision:
        (cache / "refs/main").write_text(LATEST)


class SentenceTransformer:
    max_seq_length = 256
    modalities = ("text",)

    def __init__(self, name, **options):
        self.prompts = {}
        loads.append({"name": name, **options})
        if not Path(name).is_dir():
            if options["local_files_only"] or name.count("/") != 1:
                raise OSError(f"there is no {name}")
            download(name, options["revision"])

    def preprocess(self, inputs, **_options):
        return {"input_ids": np.zeros(min(len(words_of(inputs[0])), self.max_seq_length))}

    def _encode(self, prompt_name, inputs):
        encoded.append((prompt_name, inputs))
        texts = [one["text"] if isinstance(one, dict) else one for one in inputs]
        return np.array(list(map(count_words, texts)), np.float32)

    def encode_query(self, inputs, **_options):
        return self._encode("query", inputs)

    def encode_document(self, inputs, **_options):
        return self._encode("document", inputs)

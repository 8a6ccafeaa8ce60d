"""Stands in for the package sentence_transformers, so that the tests need no PyTorch and no model.

Put this folder on PYTHONPATH. A text's vector counts its words, so texts are alike if they share
words. The one piece of meaning that it knows is SYNONYMS. nearfield itself is not replaced.
"""

import re
import sys
import zlib

import numpy as np

DIM = 384  # As all-MiniLM-L6-v2.
SYNONYMS = {"money": "refunds"}  # The tutorial asks a question that shares no word with its answer.


def count_words(text):
    words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())]
    # The last dimension is always 1, so that no vector is zero.
    return np.bincount([DIM - 1, *(zlib.crc32(word.encode()) % (DIM - 1) for word in words)])


class SentenceTransformer:
    def __init__(self, model):
        print("Loaded", model, file=sys.stderr)

    def encode(self, texts, show_progress_bar=False):
        if isinstance(texts, str):
            return count_words(texts)
        return np.array([count_words(text) for text in texts])

    encode_query = encode_document = encode

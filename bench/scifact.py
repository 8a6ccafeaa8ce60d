"""SciFact: 5,183 scientific abstracts, and 300 claims with the abstracts that bear on each.

The folder has BEIR's layout: corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv.
"""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.arrays import require
from bench.cache import cached
from bench.results import UnavailableError

K = 10


class SciFact:
    def __init__(self, folder: Path | None) -> None:
        if folder is None:
            raise UnavailableError("there is no --scifact")
        judgements = [*folder.glob("qrels.tsv"), *folder.glob("qrels/test.tsv")]
        if not judgements:
            raise UnavailableError(f"{folder} has no qrels.tsv or qrels/test.tsv")
        abstracts = _read_lines(folder / "corpus.jsonl")
        claims = {claim["_id"]: claim["text"] for claim in _read_lines(folder / "queries.jsonl")}
        rows = {abstract["_id"]: row for row, abstract in enumerate(abstracts)}
        relevant: dict[str, set[int]] = {}
        with judgements[0].open(encoding="utf-8") as lines:
            for judgement in csv.DictReader(lines, delimiter="\t"):
                relevant.setdefault(judgement["query-id"], set()).add(rows[judgement["corpus-id"]])
        self.texts = [f"{abstract['title']} {abstract['text']}" for abstract in abstracts]
        self.queries = [claims[number] for number in relevant]
        self._relevant = list(relevant.values())

    def embed(self, model: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Returns the vectors of the texts and of the queries. They are cached."""

        def make() -> NDArray[np.float32]:
            encoder = require("sentence_transformers").SentenceTransformer(model)
            return np.asarray(encoder.encode(self.texts + self.queries, normalize_embeddings=True))

        vectors = cached(f"scifact-{Path(model).name}", make)
        return vectors[: len(self.texts)], vectors[len(self.texts) :]

    def ndcg(
        self, found: Sequence[Sequence[int]], passes: Callable[[int], bool] = lambda _: True
    ) -> float:
        """The mean nDCG@10, over the queries that have a relevant row that passes."""
        gains = 1 / np.log2(np.arange(K) + 2)
        scores = []
        for rows, relevant in zip(found, self._relevant, strict=True):
            if reachable := sum(map(passes, relevant)):
                gain = sum(gains[rank] for rank, row in enumerate(rows[:K]) if row in relevant)
                scores.append(gain / gains[:reachable].sum())
        return float(np.mean(scores))


def _read_lines(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]

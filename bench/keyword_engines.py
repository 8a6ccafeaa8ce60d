"""Four engines of keyword search behind one interface. Each ranks by BM25, and stems English."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import nearfield as nf
from bench.arrays import require

K = 10
BATCH = 10_000


class Engine(Protocol):
    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        """Stores the texts on disk, and indexes them."""

    def search(self, words: str) -> list[int]:
        """The numbers of the best texts that have any of the words, which are plain letters."""


class Nearfield:
    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        self.collection = nf.Collection(path, text="text", device="cpu")
        for first in range(0, len(texts), BATCH):
            batch = texts[first : first + BATCH]
            ids = [str(first + number) for number in range(len(batch))]
            self.collection.add(ids, None, [{"text": text} for text in batch])

    def search(self, words: str) -> list[int]:
        return [int(hit.id) for hit in self.collection.search(text=words, k=K)]


class Fts5:
    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        self._database = sqlite3.connect(path)
        with self._database as database:
            database.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize='porter unicode61')")
            database.executemany("INSERT INTO t(rowid, text) VALUES (?, ?)", enumerate(texts))
            database.execute("INSERT INTO t(t) VALUES ('optimize')")
        self._database.execute("PRAGMA cache_size = -1000000")

    def search(self, words: str) -> list[int]:
        query = " OR ".join(f'"{word}"' for word in words.split())
        statement = "SELECT rowid FROM t WHERE t MATCH ? ORDER BY bm25(t) LIMIT ?"
        return [row for (row,) in self._database.execute(statement, (query, K))]


class LanceDb:
    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        rows = require("pyarrow").table({"id": range(len(texts)), "text": texts})
        self._table = require("lancedb").connect(path).create_table("texts", rows)
        self._table.create_index("text", config=require("lancedb.index").FTS())

    def search(self, words: str) -> list[int]:
        search = self._table.search(words, query_type="fts").limit(K).select(["id", "_score"])
        return list(search.to_arrow()["id"].to_pylist())


class Tantivy:
    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        tantivy = require("tantivy")
        schema = tantivy.SchemaBuilder()
        schema.add_unsigned_field("id", fast=True)
        schema.add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="freq")
        path.mkdir()
        self._index = tantivy.Index(schema.build(), str(path))
        writer = self._index.writer(heap_size=1_000_000_000, num_threads=1)
        for number, text in enumerate(texts):
            document = tantivy.Document(text=text)
            document.add_unsigned("id", number)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()

    def search(self, words: str) -> list[int]:
        hits = self._searcher.search(self._index.parse_query(words, ["text"]), K, count=False).hits
        return list(self._searcher.fast_field_values("id", [address for _, address in hits]))

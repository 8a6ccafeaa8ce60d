"""Searches a folder of text files by meaning.

    pip install sentence-transformers charset-normalizer
    python semantic_search.py index library.nf ~/notes
    python semantic_search.py search library.nf "how do I get my money back"
    python semantic_search.py search library.nf "a quick supper" --where '{"folders": "recipes"}'

Run `index` again after the files change: it embeds only those that did. A filter can name a
passage's `path`, its `folders` and its first `line`.
"""

import argparse
import functools
import hashlib
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

import nearfield as nf

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUFFIXES = {".md", ".rst", ".txt"}
SHORTEST, LONGEST = 100, 800  # Characters in a passage. The default model reads about 1,000.


@functools.cache
def load(model: str) -> Any:
    from sentence_transformers import SentenceTransformer  # noqa: PLC0415 (It takes seconds.)

    return SentenceTransformer(model)


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph and its first line's number. Long ones are cut, and short ones joined."""
    first, passage = 0, ""
    for number, line in enumerate(text.splitlines(), start=1):
        for piece in textwrap.wrap(" ".join(line.split()), LONGEST) or [""]:
            is_complete = len(passage + piece) > LONGEST if piece else len(passage) >= SHORTEST
            if is_complete:
                yield first, passage.rstrip()
                passage = ""
            if piece:
                first = first if passage else number
                passage += piece + " "
    if passage:
        yield first, passage.rstrip()


def read(folder: Path) -> Iterator[tuple[Path, list[tuple[int, str]]]]:
    """The passages of each text file that has any."""
    for file in sorted(folder.rglob("*")):
        name = Path(os.fsencode(file.relative_to(folder)).decode(errors="backslashreplace"))
        is_hidden = any(part.startswith(".") for part in name.parts)
        if file.suffix.lower() in SUFFIXES and file.is_file() and not is_hidden:
            text = charset_normalizer.from_path(file).best()
            if text is None:
                print(f"Skipped {file}, which is not text.", file=sys.stderr)
            elif passages := list(split(str(text))):
                yield name, passages


def model_of(collection: nf.Collection) -> str | None:
    """Vectors are comparable only if one model made them, so the records name theirs."""
    record = next(collection.records(with_vectors=False), None)
    return record.metadata.get("model") if record else None


def index(collection: nf.Collection, folder: Path, model: str | None) -> None:
    if model and Path(model).is_dir():
        model = str(Path(model).resolve())
    earlier = model_of(collection)
    model = model or earlier or DEFAULT_MODEL
    if len(collection) and model != earlier:
        sys.exit(f"The collection was not made with {model}: index into a new file.")

    records = collection.records(with_vectors=False)
    unseen = {record.metadata["path"]: record.metadata["digest"] for record in records}
    embedded = 0
    for file, passages in read(folder):
        path = file.as_posix()
        digest = hashlib.sha256(json.dumps(passages).encode()).hexdigest()
        if unseen.pop(path, None) == digest:
            continue
        shared = {"path": path, "folders": file.parent.parts, "digest": digest, "model": model}
        # One commit swaps the file's old passages for its new ones, however many each are.
        collection.upsert(
            [f"{path}#{number}" for number in range(len(passages))],
            load(model).encode_document([text for _, text in passages]),
            [{**shared, "line": line, "text": text} for line, text in passages],
            replace_where={"path": path},
        )
        embedded += 1
    collection.delete(where={"path": {"$in": list(unseen)}})
    print(f"Files embedded: {embedded}, removed: {len(unseen)}. Passages: {len(collection)}.")


def search(collection: nf.Collection, query: str, k: int, where: dict[str, Any] | None) -> None:
    model = model_of(collection) or sys.exit("The collection has no passages: run `index` first.")
    for hit in collection.search(load(model).encode_query(query), k, where=where):
        print("{:.3f}  {path}:{line}".format(hit.score, **hit.metadata))
        print(textwrap.indent(textwrap.fill(hit.metadata["text"], 90), " " * 7))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    indexing = commands.add_parser("index", help="bring a collection up to date with a folder")
    indexing.add_argument("collection")
    indexing.add_argument("folder", type=Path)
    indexing.add_argument("--model", help=f"on the hub or in a folder; at first {DEFAULT_MODEL}")
    searching = commands.add_parser("search", help="print the passages nearest to a query")
    searching.add_argument("collection")
    searching.add_argument("query")
    searching.add_argument("-k", type=int, default=5, help="how many")
    searching.add_argument("--where", type=json.loads, help="a filter, as JSON")
    options = parser.parse_args()

    if options.command == "search":
        with nf.Collection(options.collection, read_only=True) as collection:
            search(collection, options.query, options.k, options.where)
    elif options.folder.is_dir():
        with nf.Collection(options.collection) as collection:
            index(collection, options.folder, options.model)
    else:
        parser.error(f"{options.folder} is not a folder")


if __name__ == "__main__":
    try:
        main()
    except (nf.Error, OSError) as error:
        sys.exit(str(error))

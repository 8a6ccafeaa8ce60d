"""The commands and their options."""

import argparse
import codecs
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import nearfield as nf
from nearfield._cli.output import harmless

METRICS = ("cosine", "dot", "euclidean")
STORAGES = ("f32", "f16", "int8", "pq", "bit")
INDEXES = ("flat", "hnsw")

_EXAMPLE = """\
examples:
  nearfield import notes.nf ~/notes --text body --model sentence-transformers/all-MiniLM-L6-v2
  nearfield search notes.nf --text "how do refunds work" -k 3
  nearfield import papers.nf embeddings.parquet
  nearfield search papers.nf --id 42 -k 5 --where '{"year": {"$gte": 2020}}'"""
_FORMATS = (
    ".csv, .tsv, .json, .jsonl, .parquet, .arrow, .npy, .npz, .hdf5, .safetensors, .txt and .bin "
    "(GloVe, word2vec), .fvecs, .fbin and similar; also compressed, or a folder or glob of them; "
    "- is standard input; with --text, also .txt and .md files of prose, or a folder of them; "
    "or a server's collection, as qdrant://HOST:PORT/NAME or milvus://HOST:PORT/NAME"
)
_WITH_ROLES = "CoNLL-U with roles, in the layout of Universal Propositions"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A script that abbreviates an option would break when a similar one is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        super().error(harmless(message))


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Parses the command line. The result's `run` names the command's module and function."""
    parser, arguments = _make_parser(), _join_vector(arguments)
    options, left_over = parser.parse_known_args(arguments)
    if left_over:  # Ids or inputs may follow an option, which only a command's own parser allows.
        command_words = options.parser.prog.count(" ")
        options = options.parser.parse_intermixed_args(arguments[command_words:])
    if "ids" in options and not options.ids and options.where is None:
        options.parser.error("give ids, --where, or both")
    if options.run == "querying:search":
        if all(getattr(options, name) is None for name in ("text", "id", "vector", "queries")):
            options.parser.error("--text, --id, --vector or --queries is required")
        if options.text is not None and options.queries:
            options.parser.error("--text cannot go with --queries")
    if options.run == "querying:delete" and options.where == {}:
        options.parser.error("--where {} matches every record; to delete them all, remove the file")
    return options


def _join_vector(arguments: Sequence[str]) -> list[str]:
    """Joins `--vector -0.1,0.2` with "=", or argparse would take the value for an option."""
    joined: list[str] = []
    for argument in arguments:
        if joined[-1:] == ["--vector"] and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _make_parser() -> _Parser:
    parser = _Parser(
        prog="nearfield",
        description="Vector and keyword search on a GPU or a CPU, in one file.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"nearfield {nf.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: str, summary: str, *, has_file: bool = True) -> _Parser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run, parser=command)
        if has_file:
            command.add_argument("file", type=Path, metavar="FILE.nf", help="the collection")
        return command

    command = add("import", "importing:run", "add or replace records from files, Qdrant or Milvus")
    command.add_argument("inputs", type=_path_or_url, nargs="+", metavar="INPUT", help=_FORMATS)
    command.add_argument(
        "--text",
        metavar="KEY",
        help="make text searchable by keywords: a table's column, or the key for files' passages",
    )
    command.add_argument(
        "--model",
        metavar="NAME",
        help="embed that text with this sentence-transformers model, from the hub or a folder",
    )
    _add_reading(command)
    command.add_argument(
        "--columns",
        type=lambda text: [name for name in text.split(",") if name],
        metavar="C,...",
        help="keep only these columns as metadata; if they are numbers and no other column holds "
        "a vector, they become the vector's elements",
    )
    command.add_argument(
        "--types",
        type=_types,
        metavar="C=TYPE,...",
        help="set the types of columns: text, int, float, bool or json",
    )
    command.add_argument(
        "--metadata",
        type=Path,
        metavar="TABLE",
        help="a table of metadata, with a row for each vector in the same order",
    )
    _add_skip_bad(command)
    settings = {"metric": (*METRICS, "hamming"), "storage": STORAGES, "index": INDEXES}
    for name, choices in settings.items():
        _add_choice(command, f"--{name}", choices, f"for a new collection (default: {choices[0]})")
    _add_device(command)

    command = add("search", "querying:search", "find the best records for a text or a vector")
    command.add_argument(
        "--text", help="search for these words and, if the collection has a model, their meaning"
    )
    query = command.add_mutually_exclusive_group()
    query.add_argument("--id", help="search with this record's vector, leaving the record out")
    query.add_argument("--vector", type=_vector, help='search with this vector, as in "0.1,0.2"')
    query.add_argument(
        "--queries", type=Path, metavar="INPUT", help="search with each vector of a file"
    )
    _add_k(command)
    _add_where(command)
    command.add_argument(
        "--field",
        metavar="NAME",
        help="search only this field: 'text' for keywords alone, '' for meaning alone",
    )
    command.add_argument(
        "--group-by", metavar="KEY", help="find the best -k values of this key, such as source"
    )
    command.add_argument(
        "--group-size", type=_count, default=1, metavar="N", help="hits in a group (default: 1)"
    )
    command.add_argument(
        "--model", metavar="NAME", help="the collection's model, to download it or load its folder"
    )
    command.add_argument(
        "--ef",
        type=_count,
        metavar="N",
        help="the beam width: higher is slower, with better recall",
    )
    command.add_argument(
        "--recall",
        type=float,
        metavar="SHARE",
        help="instead of --ef: the share of the true nearest records to find, such as 0.99",
    )
    command.add_argument(
        "--exact", action="store_true", help="search exactly, even if there is a graph"
    )
    _add_reading(command)
    _add_device(command)
    _add_json(command)

    command = add("get", "querying:get", "show records")
    _add_selection(command)
    _add_json(command)

    command = add("facets", "querying:facets", "count the records that have each value of a key")
    command.add_argument("key", metavar="KEY", help="a key of the metadata, written as in a filter")
    _add_where(command)
    command.add_argument("--limit", type=_count, metavar="N", help="only the N commonest values")
    _add_json(command)

    command = add("delete", "querying:delete", "delete records")
    _add_selection(command)
    _add_device(command)

    command = add("export", "importing:export", "write the records to a file that import reads")
    command.add_argument(
        "output", type=Path, metavar="OUTPUT", help=".parquet, .arrow, .jsonl, .csv or .npy"
    )
    _add_where(command)

    _add_json(add("info", "upkeep:info", "show a collection's settings and size"))
    command = add("check", "upkeep:check", "verify all of a collection's file")
    command.add_argument(
        "--recover",
        type=Path,
        metavar="COPY.nf",
        help="save the commits before any damage to this file, instead of only reporting it",
    )

    command = add("backup", "upkeep:backup", "copy the current records to another file")
    command.add_argument("copy", type=Path, metavar="COPY.nf", help="the backup to write")

    command = add("restore", "upkeep:restore", "replace a collection with a backup", has_file=False)
    command.add_argument("copy", type=Path, metavar="COPY.nf", help="the backup to read")
    command.add_argument("file", type=Path, metavar="FILE.nf", help="the collection to replace")

    _add_device(add("compact", "upkeep:compact", "free the space of deleted records"))

    command = add("index", "upkeep:set_index", "change a collection's index")
    _add_choice(command, "index", INDEXES, "flat is exact; hnsw is an approximate graph")
    _add_device(command)

    summary = "serve a folder of collections to Qdrant's and Milvus's clients"
    _add_serving(add("serve", "serving:run", summary, has_file=False))

    command = add("bench", "bench:run", "find the best settings for your vectors", has_file=False)
    command.add_argument(
        "input",
        type=Path,
        nargs="?",
        metavar="INPUT",
        help="a collection, or any file that import reads (default: Fashion-MNIST)",
    )
    command.add_argument(
        "--queries", type=Path, metavar="INPUT", help="a file of queries (default: held-out rows)"
    )
    _add_k(command)
    _add_choice(command, "--metric", METRICS, "default: the file's, or cosine")
    command.add_argument(
        "--recall", type=_share, default=0.95, metavar="R", help="the target recall (default: 0.95)"
    )
    command.add_argument("--rows", type=_count, metavar="N", help="use only the first N rows")
    command.add_argument(
        "--batch", type=_count, metavar="N", help="queries in each call (default: all)"
    )
    _add_reading(command)
    _add_skip_bad(command)
    command.add_argument("--device", metavar="D", help="default: try every device")
    _add_picture(command, "--plot", "nearfield-bench.png")
    _add_json(command)

    command = add("demo", "demo:run", "show the whole product on Fashion-MNIST", has_file=False)
    _add_picture(command, "--picture", "nearfield-demo.png")

    _add_json(add("devices", "devices:run", "list the usable devices, best first", has_file=False))

    summary = "find who did what to whom in parsed sentences"
    _add_semantics(commands.add_parser("semantics", help=summary, description=summary))
    return parser


def _add_serving(command: _Parser) -> None:
    """The server checks these values, and has the defaults of those that are left out."""
    command.epilog = (
        "NEARFIELD_API_KEY sets a key that clients must give, and NEARFIELD_READ_KEY one that "
        "cannot write."
    )
    add = command.add_argument
    add("folder", type=Path, metavar="FOLDER", help="each collection is its file NAME.nf")
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: 127.0.0.1); any but loopback needs a key",
    )
    add("--port", type=int, help="of Qdrant's API (default: 6333); with 0, a free one")
    add("--milvus-port", type=int, metavar="PORT", help="also serve Milvus's API, usually on 19530")
    _add_device(command)
    add("--read-only", action="store_true", help="refuse every write")
    add("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this PEM certificate")
    add("--tls-key", type=Path, metavar="FILE", help="the certificate's private key")
    for name, kind, metavar, summary in (
        ("--max-body-mb", int, "N", "the largest body of a request (default: 32)"),
        ("--max-connections", int, "N", "default: 4096"),
        ("--io-threads", int, "N", "default: one for each core, up to 16"),
        ("--client-timeout", float, "SECONDS", "how long a client may stall (default: 30)"),
        ("--drain-timeout", float, "SECONDS", "how long requests go on after SIGTERM (default: 8)"),
    ):
        add(name, type=kind, metavar=metavar, help=summary)


def _add_semantics(parser: _Parser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, summary: str, *, has_model: bool = True) -> _Parser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=f"semantics:{name}", parser=command)
        if has_model:
            command.add_argument("model", type=Path, metavar="MODEL", help="the model's file")
        return command

    command = add("fetch", "download VerbNet, PropBank and a treebank", has_model=False)
    command.add_argument(
        "folder",
        type=Path,
        nargs="?",
        metavar="DIR",
        help="where to put the files (default: the cache, where train looks)",
    )
    command.add_argument(
        "--mirror", metavar="URL", help="download from here, not https://github.com"
    )

    command = add("train", "make a model, by default from what fetch has downloaded")
    command.add_argument("--verbnet", type=Path, metavar="DIR", help="VerbNet 3.4's XML files")
    command.add_argument("--propbank", type=Path, metavar="DIR", help="PropBank's frame files")
    command.add_argument("--treebank", type=Path, metavar="FILE", help=_WITH_ROLES)
    command.add_argument("--skip-bad", action="store_true", help="leave out bad sentences")

    command = add("analyze", "find the roles, movements and constructions of verbs")
    command.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="CoNLL-U")
    output = command.add_mutually_exclusive_group()
    output.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help=".jsonl, .conllu or .parquet (default: print a readable view)",
    )
    _add_json(output)
    command.add_argument("--skip-bad", action="store_true", help="report bad sentences, and go on")
    _add_threshold(command)
    _add_device(command)

    command = add("evaluate", "score a model against gold labels")
    command.add_argument("gold", type=Path, metavar="GOLD", help=_WITH_ROLES)
    command.add_argument(
        "--parsed", type=Path, metavar="FILE", help="analyse this parse of the same words instead"
    )
    _add_threshold(command)
    _add_device(command)
    _add_json(command)


def _add_threshold(command: _Parser) -> None:
    command.add_argument(
        "--threshold",
        type=_share,
        default=0.7,
        metavar="S",
        help="the minimum similarity to report a construction (default: 0.7)",
    )


def _add_reading(command: _Parser) -> None:
    group = command.add_argument_group("how to read an input file, if the defaults are wrong")
    group.add_argument("--format", metavar="EXTENSION", help="default: the file's extension")
    group.add_argument("--id-column", metavar="C", help="the column of ids; '' numbers the rows")
    group.add_argument(
        "--vector-column",
        metavar="C",
        help="the column or dotted path of the vectors, or their elements as A,B,C or FIRST:LAST",
    )
    group.add_argument("--encoding", type=_encoding, metavar="E", help="default: UTF-8")


def _add_skip_bad(command: _Parser) -> None:
    command.add_argument("--skip-bad", action="store_true", help="report bad rows, and go on")


def _add_choice(command: _Parser, name: str, choices: Sequence[str], summary: str) -> None:
    command.add_argument(name, type=str.lower, choices=choices, help=summary)


def _add_selection(command: _Parser) -> None:
    command.add_argument("ids", nargs="*", default=[], metavar="ID")
    _add_where(command)


def _add_where(command: _Parser) -> None:
    command.add_argument("--where", type=_filter, metavar="JSON", help="a filter on the metadata")


def _add_k(command: _Parser) -> None:
    command.add_argument(
        "-k", type=_count, default=10, metavar="N", help="results for each query (default: 10)"
    )


def _add_device(command: _Parser) -> None:
    command.add_argument(
        "--device", default="auto", metavar="D", help="default: NEARFIELD_DEVICE, or auto"
    )


def _add_json(command: argparse._ActionsContainer) -> None:
    command.add_argument("--json", action="store_true", help="print a JSON object on each line")


def _add_picture(command: _Parser, name: str, default: str) -> None:
    command.add_argument(
        name, type=_picture, default=default, metavar="FILE", help=f"default: {default}"
    )


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError("its name must end in .png, .svg or .pdf")
    return Path(text)


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.[0-9]+|1(\.0*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of an encoding") from None
    return codecs.lookup(text).name


def _path_or_url(text: str) -> Path | str:
    return text if "://" in text else Path(text)


def _types(text: str) -> dict[str, str]:
    pairs = [part.rpartition("=") for part in text.split(",")]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError("write it as in zip=text,year=int")
    return {name: kind.strip().lower() for name, _, kind in pairs}


def _vector(text: str) -> object:
    from nearfield.io._vectors import to_vector  # noqa: PLC0415

    try:
        return to_vector(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"it {error}") from None


def _filter(text: str) -> object:
    def without_repeats(members: list[tuple[str, object]]) -> dict[str, object]:
        if len(dict(members)) < len(members):
            raise argparse.ArgumentTypeError("it repeats a key, so a condition would be lost")
        return dict(members)

    try:
        value = json.loads(text, object_pairs_hook=without_repeats)
    except (RecursionError, ValueError) as error:
        cause = f"it is not JSON ({error})"
    else:
        if isinstance(value, dict):
            return value
        cause = "it is not an object"
    raise argparse.ArgumentTypeError(f"""{cause}; write it as in '{{"year": {{"$gte": 2020}}}}'""")

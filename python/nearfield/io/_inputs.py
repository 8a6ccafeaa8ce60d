"""Finds the files that the caller means, and opens them as bytes or as lines."""

import codecs
import glob
import io
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from nearfield._errors import Error, InvalidArgument, StorageError, bad_argument
from nearfield._files import RECORDS_SUFFIX, compressed, compression_of, extension_of
from nearfield.io._batch import log
from nearfield.io._table import Options, UnreadableError, batch_rows, listed

Line = tuple[int, str]
"""A line's number, and its text without the line break."""

_Item = TypeVar("_Item", bound=tuple[Any, ...])

LONGEST_LINE = 1 << 24
_BATCH_CHARACTERS = 1 << 24
_AS_DOCUMENTS = "To import prose in .txt and .md files, pass --text body"
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_DATA = re.compile(
    r"(^|/)(\.|__MACOSX/|(?i:readme|licen[cs]e)(\.\w+)?$|cache-\w+\.arrow$"
    rf"|(dataset_dict|dataset_infos?|state)\.json$)|{re.escape(RECORDS_SUFFIX)}$"
)
"""What people, macOS, Hugging Face and an export keep beside the data."""
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}


@dataclass
class Input:
    name: str
    """For messages."""
    path: Path
    format: str
    scratch: Path
    """A folder for temporary files."""
    is_in_folder: bool = False
    """Whether the caller named its folder."""

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that are kept in the names of folders, such as lang=en."""
        if not self.is_in_folder and self.format not in (".parquet", ".pq", ".arrow", ".feather"):
            return {}
        pairs = (unquote(part).partition("=") for part in Path(self.name).parent.parts)
        if (self.path.parent.parent / "dataset_dict.json").exists():  # Hugging Face's
            return {"split": self.path.parent.name}
        null = "__HIVE_DEFAULT_PARTITION__"
        return {key: None if text == null else text for key, mark, text in pairs if key and mark}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as raw:
            # Browsers unpack a file and leave its name as it was.
            is_unpacked = compression_of(self.path) == ".gz" and raw.peek()[:2] != b"\x1f\x8b"
            with compressed(raw, "" if is_unpacked else compression_of(self.path)) as stream:
                yield stream

    @cached_property
    def unpacked(self) -> Path:
        """A path without compression, for the formats that need random access."""
        if not compression_of(self.path):
            return self.path
        with self.open() as stream:
            return spool(stream, self.scratch)

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[IO[str]]:
        """Bytes that are not text are left for `check_decoded` to find."""
        with self.open() as stream:
            start = stream.read(4)
        marked = (name for name, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
        encoding = next(marked, encoding or "utf-8")
        if encoding == "utf-8" and b"\0" in start:
            raise UnreadableError("it is not UTF-8 text; for UTF-16, pass --encoding utf-16-le")
        with self.open() as stream, io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
            yield text

    def lines(self, encoding: str | None) -> Iterator[Line]:
        with self.text(encoding) as text:
            for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
                if len(line) == LONGEST_LINE:
                    raise UnreadableError(f"line {number:,} has over {LONGEST_LINE:,} characters")
                # Files that were joined have a byte-order mark each.
                yield number, line.removesuffix("\n").lstrip("\ufeff")


def find_inputs(
    source: str | os.PathLike[str], options: Options, formats: Collection[str], scratch: Path
) -> list[Input]:
    """Expands a glob, a folder or a zip archive, and copies a pipe to `scratch`."""
    name, path = os.fspath(source), Path(source)
    if not path.exists() and (matches := glob.glob(name, recursive=True)):  # noqa: PTH207
        matched = set(map(Path, matches))
        outermost = (one for one in matches if matched.isdisjoint(Path(one).parents))
        found = (find_inputs(one, options, formats, scratch) for one in _in_order(set(outermost)))
        return list(chain.from_iterable(found))
    stated = options.format and f".{options.format.lower().lstrip('.')}"
    if stated and extension_of(Path(f"x{stated}")) not in formats:
        raise bad_argument("format", options.format, f"one of {' '.join(formats)}")
    with naming(name):
        if name != "-" and path.suffix.lower() == ".zip":
            path = Path(mkdtemp(dir=scratch))
            with zipfile.ZipFile(name) as archive:
                archive.extractall(path)
        if name != "-" and path.is_dir():
            return [
                Input(
                    str(name / file.relative_to(path)),
                    file,
                    stated or extension_of(file),
                    scratch,
                    is_in_folder=True,
                )
                for file in _data_files(name, path, formats, stated, options)
            ]
        is_pipe = name == "-" or (path.stat() and not path.is_file())
        kind = extension_of(Path(f"x{stated}") if stated else path)
        if not stated and kind not in formats:
            raise UnreadableError(
                f"its name must end in one of {' '.join(formats)}; or name its format with "
                f"--format. {_AS_DOCUMENTS}"
            )
        if is_pipe:
            with path.open("rb") if name != "-" else sys.stdin.buffer as pipe:
                path = spool(pipe, scratch, stated or path.name)
    return [Input("standard input" if name == "-" else name, path, kind, scratch)]


def _data_files(
    name: str, folder: Path, formats: Collection[str], stated: str | None, options: Options
) -> list[Path]:
    """The files of a folder, which must have one format. Warns of others that may have data."""
    if (folder / "_delta_log").exists():
        raise UnreadableError("it is a Delta table, whose folder may hold deleted rows; export it")
    table = options.metadata and Path(options.metadata).resolve()
    files = {
        file: inner
        for file in map(Path, _in_order(map(str, folder.rglob("*"))))
        if file.is_file() and (options.for_metadata or file.resolve() != table)
        if not _NOT_DATA.search(inner := file.relative_to(folder).as_posix())
    }
    # Spark's unfinished output, for one, is in a folder whose name begins with an underscore.
    shown = [file for file, inner in files.items() if not re.search(r"(^|/)_[^/=]*(/|$)", inner)]
    found = [file for file in shown if extension_of(file) in ([stated] if stated else formats)]
    if not (found := found or (shown if stated else [])):
        raise UnreadableError(
            f"it has no file whose name ends in one of {' '.join(formats)}. {_AS_DOCUMENTS}"
        )
    if not stated and len(kinds := sorted(set(map(extension_of, found)))) > 1:
        raise UnreadableError(
            f"it has files of several formats: {' '.join(kinds)}. Choose with --format or a glob; "
            "a table that describes other vectors goes in --metadata"
        )
    if others := [files[file] for file in files.keys() - found if file.suffix]:
        is_prose = extension_of(found[0]) == ".txt" and any(one.endswith(".md") for one in others)
        hint = f". {_AS_DOCUMENTS}" if is_prose else ""
        log.warning("%s: these files are not read: %s%s", name, listed(sorted(others)), hint)
    return found


def _in_order(names: Iterable[str]) -> list[str]:
    """part-9 comes before part-10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda found: found[0].zfill(20), name))


def scratch_file(scratch: Path, name: str = "") -> Path:
    """A path that is not in use, and ends in `name`."""
    return Path(mkdtemp(dir=scratch), f"spool{name}")


def spool(stream: IO[bytes], scratch: Path, name: str = "") -> Path:
    copy = scratch_file(scratch, name)
    with copy.open("wb") as output:
        shutil.copyfileobj(stream, output)
    return copy


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns every failure into an Error that names the file."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except UnreadableError as error:
        raise InvalidArgument(f"{name}: {error}") from None
    except Exception as error:  # Each library has its own errors for a damaged file, and many.
        cause = error.strerror if isinstance(error, OSError) and error.errno else None
        raise StorageError(f"{name} cannot be read: {cause or error}") from error


def check_decoded(text: str) -> None:
    """Raises ValueError, with the problem of a bad row, if some bytes were not text."""
    if not text.isascii() and (found := _UNDECODED.search(text)):
        raise ValueError(
            f"has the byte 0x{ord(found[0]) & 0xFF:02X}, which is not text in the encoding used; "
            "name the file's encoding, as in --encoding cp1252"
        )


def in_groups(items: Iterable[_Item], most: int | None = None) -> Iterator[list[_Item]]:
    """Lists of bounded size. Each item is a tuple that begins with a line's number and text."""
    group, characters, most = [], 0, most or batch_rows(1)
    for item in items:
        group.append(item)
        characters += len(item[1])
        if len(group) == most or characters >= _BATCH_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def first_group(items: Iterable[_Item], most: int) -> list[_Item]:
    return next(in_groups(items, most), [])

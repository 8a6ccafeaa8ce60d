"""Finds the text and Markdown files that the caller means, and reads them."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from nearfield._errors import StorageError
from nearfield._files import extension_of
from nearfield.io._batch import log
from nearfield.io._inputs import Input, check_decoded
from nearfield.io._source import READERS
from nearfield.io._table import UnreadableError, listed

MARKDOWN = (".md", ".markdown")
EXTENSIONS = (".txt", *MARKDOWN)

_LARGEST = 1 << 28
"""In bytes. A file's passages are held in memory, and written at once."""
_ABOUT_THE_FOLDER = re.compile(r"(?i:readme|licen[cs]e)\.\w+")


class DocumentFiles:
    """The files that some names, folders and globs stand for. Hidden ones in a folder do not count.

    Paths are absolute, and their folders are not symbolic links.
    """

    def __init__(self, names: list[str]) -> None:
        self.name = names[0]
        self._folders: list[Path] = []
        self._unread: list[Path] = []
        """The folders within those that were not looked into."""
        self._missing: list[str] = []
        files = list(dict.fromkeys(file for name in names for file in self._expand(name)))
        self.found = [file for file in files if file.suffix.lower() in EXTENSIONS]
        self._others = [file for file in files if file.suffix.lower() not in EXTENSIONS]
        self._present = set(map(_printable, self.found))

    @classmethod
    def among(cls, names: list[str]) -> "DocumentFiles | None":
        """None if the names stand for tables, with at most a README or a licence beside them."""
        files = cls(names)
        if not all(_ABOUT_THE_FOLDER.fullmatch(file.name) for file in files.found):
            return files
        has_tables = any(extension_of(file) in READERS for file in files._others)
        return files if (files.found or files._folders) and not has_tables else None

    def check(self) -> None:
        """Refuses a name that stands for nothing, and warns of what is not read."""
        if self._missing:
            raise StorageError(f"{self._missing[0]} does not exist")
        if self._others:
            log.warning("not read, as they are not .txt or .md: %s", _listed(self._others))
        if self._unread:
            log.warning("not read, as they are links or closed folders: %s", _listed(self._unread))

    def lacks(self, path: Path) -> bool:
        """Whether one of the folders would have such a file, and does not."""
        return (
            path not in self._present
            and any(path.is_relative_to(_printable(folder)) for folder in self._folders)
            and not any(path.is_relative_to(_printable(folder)) for folder in self._unread)
            and not os.path.isfile(path)  # noqa: PTH113 (A hidden file may be imported by name.)
        )

    def _expand(self, name: str) -> Iterator[Path]:
        matches = [name] if os.path.lexists(name) else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        if not matches:
            self._missing.append(name)
        for path in map(Path, matches):
            if path.is_dir():
                yield from self._walk(path.resolve())
            else:
                yield path.parent.resolve() / path.name

    def _walk(self, top: Path) -> Iterator[Path]:
        self._folders.append(top)
        walk = os.walk(top, onerror=lambda error: self._unread.append(Path(error.filename or "")))
        for folder, inner, files in walk:
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            self._unread += filter(Path.is_symlink, (Path(folder, name) for name in inner))
            yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))


def _printable(path: Path) -> Path:
    return Path(os.fsencode(path).decode(errors="backslashreplace"))


def _listed(paths: list[Path]) -> str:
    return listed([path.name for path in paths])


def read_text(path: Path, encoding: str | None) -> str:
    """`encoding` is for a file that is not UTF-8, since a folder may have both kinds.

    Raises OSError or ValueError, with the reason to skip the file.
    """
    if path.stat().st_size > _LARGEST:
        raise ValueError(f"it has over {_LARGEST:,} bytes")
    if not path.is_file():
        raise ValueError("it is not a regular file")
    try:
        return _decode(path, None)
    except ValueError:
        if not encoding:
            raise
    return _decode(path, encoding)


def _decode(path: Path, encoding: str | None) -> str:
    try:
        with Input(path.name, path, ".txt", path.parent).text(encoding) as stream:
            text = stream.read()
    except UnreadableError as error:
        raise ValueError(str(error)) from None
    if "\0" in text:
        raise ValueError("it is not text")
    try:
        check_decoded(text)
    except ValueError as error:
        raise ValueError(f"it {error}") from None
    return text

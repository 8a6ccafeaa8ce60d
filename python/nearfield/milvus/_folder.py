"""The folder's collections, and which of them clients have released."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import nearfield as nf
from nearfield._core import _Catalog
from nearfield.milvus._schema import Spec
from nearfield.milvus._status import Code, Refusal
from nearfield.milvus._view import PROPERTY, Declaration, Settings, View, read_settings

_NEW_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Folder:
    """Thread-safe. The catalog keeps names inside the folder, and follows other programs."""

    def __init__(self, path: str | os.PathLike[str], device: str, *, read_only: bool) -> None:
        nf.Collection(device=device).close()  # So that a wrong device is refused at once.
        self.path = Path(path).resolve()
        self.is_read_only = read_only
        self.catalog = _Catalog(path, device, read_only)
        self._released: set[str] = set()
        self._settings: dict[str, tuple[int, Settings]] = {}
        self._turns: dict[str, threading.Lock] = {}

    def view(self, name: str) -> View:
        if (opened := self.catalog.open(name)) is None:
            message = f"collection not found[collection={name[:255]}]"
            raise Refusal(message, Code.COLLECTION_NOT_FOUND)
        name, collection, version = opened
        known = self._settings.get(name)
        if known is None or known[0] != version:
            known = self._settings[name] = version, read_settings(name, collection)
        return View(name, collection, *known[1])

    def loaded(self, name: str) -> View:
        if not self.is_loaded(view := self.view(name)):
            raise Refusal(f"collection not loaded[collection={name}]", Code.NOT_LOADED)
        return view

    @contextmanager
    def changing(self, name: str) -> Iterator[View]:
        """For a call that reads the declaration and then writes it. Such calls take turns."""
        with self._turns.setdefault(self.view(name).name, threading.Lock()):
            yield self.view(name)

    def is_loaded(self, view: View) -> bool:
        return view.name not in self._released and not view.unindexed()

    def load(self, view: View) -> None:
        self._released.discard(view.name)

    def release(self, view: View) -> None:
        self._released.add(view.name)
        self.catalog.release(view.name)

    def create(self, name: str, specs: Mapping[str, Spec], declaration: Declaration) -> None:
        _check_new_name(name)
        self.catalog.create(name, specs, {PROPERTY: asdict(declaration)})
        self._released.add(name)

    def rename(self, name: str, new_name: str) -> None:
        _check_new_name(new_name)
        self.catalog.rename(name, new_name)
        if name in self._released:
            self._released.add(new_name)
        self._forget(name)

    def drop(self, name: str) -> None:
        self.catalog.drop(name)
        self._forget(name)

    def close(self) -> None:
        for name in list(self._settings):
            self.catalog.release(name)

    def _forget(self, name: str) -> None:
        self._released.discard(name)
        self._settings.pop(name, None)


def _check_new_name(name: str) -> None:
    """Milvus allows fewer names than the catalog does."""
    if not _NEW_NAME.fullmatch(name):
        raise Refusal(
            f"Invalid collection name {name[:255]!r}: use letters, digits and underscores, "
            "and no digit first"
        )

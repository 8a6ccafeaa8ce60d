"""A collection's settings as JSON, which `nearfield info` shows and an export keeps."""

from collections.abc import Mapping
from typing import Any

from nearfield._core import CollectionInfo, Dense, Hnsw, Multi, Quantized, Sparse, Text

NAMED_SETTINGS = ("metric", "storage", "index")
_DETAILS = {
    "hnsw": ("m", "ef_construction", "ef_search", "seed"),
    "quantized": ("originals", "subspaces"),
}
_PROPERTIES: dict[type, tuple[str, ...]] = {
    Dense: ("dim", "metric", "storage", "index"),
    Multi: ("dim", "metric", "storage"),
    Sparse: ("idf",),
    Text: ("key", "language", "k1", "b"),
    Hnsw: _DETAILS["hnsw"],
    Quantized: ("kind", *_DETAILS["quantized"]),
}


def settings_of(info: CollectionInfo) -> dict[str, Any]:
    settings: dict[str, Any] = {name: getattr(info, name) for name in NAMED_SETTINGS} | {
        "hnsw": None
    }
    for group, names in _DETAILS.items():
        if details := getattr(info, group):
            settings[group] = {name: getattr(details, name) for name in names}
    fields = {name: _to_json(field) for name, field in info.fields.items() if name}
    return settings | {"fields": fields, "model": info.model, "model_revision": info.model_revision}


def stated_settings(stated: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a file states, without any that this release does not know."""
    names = (*NAMED_SETTINGS, "model", "model_revision")
    settings: dict[str, Any] = {name: str(stated[name]) for name in names if stated.get(name)}
    if "fields" in stated:
        settings["fields"] = {name: _from_json(one) for name, one in stated["fields"].items()}
    return settings | {
        group: {name: value for name, value in (stated.get(group) or {}).items() if name in names}
        for group, names in _DETAILS.items()
    }


def _to_json(setting: object) -> object:
    if (names := _PROPERTIES.get(type(setting))) is None:
        return setting
    properties = {name: _to_json(getattr(setting, name)) for name in names}
    return {"type": type(setting).__name__, **properties}


def _from_json(stated: object) -> object:
    if not isinstance(stated, Mapping):
        return stated
    for kind, names in _PROPERTIES.items():
        if kind.__name__ == stated.get("type"):
            return kind(**{name: _from_json(stated[name]) for name in names if name in stated})
    raise ValueError(f"it has a field of the unknown type {stated.get('type')!r}")

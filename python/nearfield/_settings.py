"""A collection's settings as JSON, which `nearfield info` shows and an export keeps."""

from collections.abc import Mapping
from typing import Any

from nearfield._core import CollectionInfo

NAMED_SETTINGS = ("metric", "storage", "index")
_DETAILS = {
    "hnsw": ("m", "ef_construction", "ef_search", "seed"),
    "quantized": ("originals", "subspaces"),
}


def settings_of(info: CollectionInfo) -> dict[str, Any]:
    settings: dict[str, Any] = {name: getattr(info, name) for name in NAMED_SETTINGS} | {
        "hnsw": None
    }
    for group, names in _DETAILS.items():
        if details := getattr(info, group):
            settings[group] = {name: getattr(details, name) for name in names}
    return settings


def stated_settings(stated: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a file states, without any that this release does not know."""
    return {name: str(stated[name]) for name in NAMED_SETTINGS if name in stated} | {
        group: {name: value for name, value in (stated.get(group) or {}).items() if name in names}
        for group, names in _DETAILS.items()
    }

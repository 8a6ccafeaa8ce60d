"""Turns a collection's text into vectors of the field "". The bindings call it, in embedding.cc."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nearfield import _sentence_model
from nearfield._core import Collection, CollectionInfo, Text, _texts_under
from nearfield._errors import InvalidArgument, Timeout, bad_argument, describe
from nearfield._progress import progress_callback
from nearfield._sentence_model import SentenceModel
from nearfield._values import Partial, joined, partial

_TEXTS_PER_STEP = 512
"""Between two steps, a write reports its progress, and other threads' queries get their turn."""


class Embedder:
    """One for each Collection. Metadata arrives as JSON, so that it has been converted already."""

    def __init__(self, function: Callable[[list[str]], Any] | None, name: str | None) -> None:
        """These are `embed` and `model`, as the caller gave them."""
        if function is not None and not callable(function):
            raise bad_argument("embed", function, "a function from a list of texts to vectors")
        self._function, self._callers_name = function, name
        self._loaded: tuple[tuple[str, str | None], SentenceModel] | None = None

    def unload(self) -> None:
        self._loaded = None

    def reads_whole(self, info: CollectionInfo, text: str) -> bool:
        """False if the model is known to cut off the end of such a document."""
        return self._function is not None or not info.model or self._model(info).reads_whole(text)

    def for_queries(self, info: CollectionInfo, texts: list[str]) -> Any:
        if self._function is not None:
            return self._call_function(texts)
        return self._model(info).embed(texts, is_query=True)

    def for_records(
        self, collection: Collection, vectors: Any, metadata: list[str], progress: Any, timeout: Any
    ) -> Any:
        """The `vectors` of an add or an upsert, with one for each record that has only text."""
        named = dict(vectors) if isinstance(vectors, Mapping) else {"": vectors}
        given = partial(named.get(""), len(metadata))
        if given is None or not given.removed:
            return vectors
        texts = _texts_under(_text_key(collection.info()), metadata)
        places = [place for place in given.removed if _has_words(texts[place])]
        if not places:
            return vectors
        made = self._documents(collection, [texts[at] for at in places], progress, timeout)
        return named | {"": _merged(given, Partial(made, places, embedded=places))}

    def changes_text(self, info: CollectionInfo, changes: list[str], removed: list[str]) -> bool:
        """Whether an update sets or removes a top-level key that may hold the text."""
        path = _text_key(info).replace("\\", "") + "."
        keys = {*removed, *(key for change in set(changes) for key in json.loads(change))}
        return any(path.startswith(key.replace("\\", "") + ".") for key in keys)

    def for_update(
        self,
        collection: Collection,
        vectors: Any,
        ids: list[str],
        changes: list[str],
        removed: list[str],
        progress: Any,
        timeout: Any,
    ) -> Any:
        """The `vectors` of an update, which keep the model's vectors in step with their text.

        A text that is set again is embedded even if it looks unchanged, because another writer may
        change it before this update commits.
        """
        if vectors is not None and (not isinstance(vectors, Mapping) or "" in vectors):
            return vectors
        info = collection.info()
        can_embed = self._function is not None or info.model is not None
        records = collection.get(ids, with_vectors=not can_embed)
        merged: dict[int, str] = {}
        for place, has_own in enumerate(collection._have_own_vectors(ids)):
            record, change = records[place], changes[place] if changes else "{}"
            is_ours = record and not has_own and (can_embed or record.vector is not None)
            if record and is_ours and self.changes_text(info, [change], removed):
                kept = {key: one for key, one in record.metadata.items() if key not in removed}
                merged[place] = json.dumps(kept | json.loads(change))
        if not merged:
            return vectors
        texts = dict(zip(merged, _texts_under(_text_key(info), list(merged.values())), strict=True))
        places = [place for place, text in texts.items() if _has_words(text)]
        if places and not can_embed:
            raise InvalidArgument(
                f"a function made the vector of {ids[places[0]]!r} from its text, so changing the "
                "text needs that function: open the collection with embed="
            )
        new_texts = [texts[place] for place in places]
        made = self._documents(collection, new_texts, progress, timeout) if places else None
        emptied = sorted(texts.keys() - set(places))
        return {**(vectors or {}), "": Partial(made, places, emptied, list(texts))}

    def _documents(
        self, collection: Collection, texts: list[Any], progress: Any, timeout: float | None
    ) -> Any:
        report = progress_callback(progress) if progress else lambda *_: None
        if self._function is not None:
            return self._call_function(texts)
        start, info = time.monotonic(), collection.info()
        model = self._model(info)
        steps = []
        for first in range(0, len(texts), _TEXTS_PER_STEP):
            if timeout is not None and time.monotonic() - start > timeout:
                raise Timeout(
                    f"the timeout passed after {first} of {len(texts)} texts were embedded"
                )
            report("embed", first, len(texts))
            steps.append(model.embed(texts[first : first + _TEXTS_PER_STEP], is_query=False))
        report("embed", len(texts), len(texts))
        if info.model and model.revision and not info.model_revision:
            collection._set_model(info.model, model.revision)
        return joined(steps, "vectors")

    def _call_function(self, texts: list[str]) -> Any:
        assert self._function is not None
        vectors = self._function(texts)
        if not hasattr(vectors, "__len__") or len(vectors) != len(texts):
            got = f"{len(vectors)} vectors" if hasattr(vectors, "__len__") else describe(vectors)
            raise InvalidArgument(f"embed returned {got} for {len(texts)} texts")
        return vectors

    def _model(self, info: CollectionInfo) -> SentenceModel:
        """A restore or another writer may change which model the collection has."""
        name, loaded = info.model or "", self._loaded
        if loaded is None or loaded[0] != (name, info.model_revision):
            is_callers = name == self._callers_name
            model = _sentence_model.load(
                name, info.model_revision or "", info.device, is_callers=is_callers
            )
            loaded = self._loaded = (name, info.model_revision), model
        return loaded[1]


def _text_key(info: CollectionInfo) -> str:
    field = info.fields.get("text")
    if not isinstance(field, Text):
        raise InvalidArgument(
            "there is no text to embed: name its key in the metadata, as in text='body'"
        )
    return field.key


def _has_words(text: str | None) -> bool:
    return bool(text and not text.isspace())


def _merged(given: Partial, made: Partial) -> Partial:
    """Merges the model's vectors with those that the caller listed for the other records."""
    if not given.records:
        return made
    rows: Sequence[Any] = made.values.cpu() if hasattr(made.values, "cpu") else made.values
    by_place = dict(zip(given.records, given.values, strict=True))
    by_place |= zip(made.records, rows, strict=True)
    places = sorted(by_place)
    embedded = sorted([*given.embedded, *made.embedded])
    return Partial([by_place[place] for place in places], places, embedded=embedded)

"""Finds, loads and runs a sentence-transformers model."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from nearfield._errors import Error
from nearfield._optional import require

_FIRST_SAFE_RELEASE = 6
"""Earlier releases of sentence-transformers run any code that a model's folder holds."""
_LONGEST_TEXT = 1 << 20
"""No model reads this many characters, and its tokenizer would be slow to find that out."""
_COMMIT = re.compile("[0-9a-f]{40}")

_loading = threading.Lock()
_loaded: WeakValueDictionary[tuple[str, str], "SentenceModel"] = WeakValueDictionary()
"""By folder and device, so that collections with the same model share one copy."""


class SentenceModel:
    """Thread-safe. `revision` is its commit on the hub, or "" if it came from a folder."""

    def __init__(self, transformer: Any, revision: str) -> None:
        self.revision = revision
        self._transformer = transformer
        self._running = threading.Lock()  # A tokenizer changes its own settings in each call.

    def embed(self, texts: list[str], *, is_query: bool) -> Any:
        """Return a tensor on the model's device, with a row for each text."""
        encode = self._transformer.encode_query if is_query else self._transformer.encode_document
        with self._running:
            return encode(self._inputs(texts), convert_to_tensor=True, show_progress_bar=False)

    def reads_whole(self, text: str) -> bool:
        """Whether a document is so short that the model does not cut off its end."""
        model, inputs = self._transformer, self._inputs([text])
        with self._running:
            tokens = model.preprocess(inputs, prompt=model.prompts.get("document"), task="document")
        return bool(tokens["input_ids"].shape[-1] < (model.max_seq_length or float("inf")))

    def _inputs(self, texts: list[str]) -> list[Any]:
        """Labels the texts for a model that also takes media, or it would fetch any that is a URL.

        Not every model that takes only text allows that label.
        """
        texts = [text[:_LONGEST_TEXT] for text in texts]
        takes_media = set(self._transformer.modalities) - {"text", "message"}
        return [{"text": text} for text in texts] if takes_media else texts


def load(name: str, revision: str, device: str, *, is_callers: bool) -> SentenceModel:
    """Load a model onto a collection's device, or onto the CPU if PyTorch cannot use that.

    Only a name that the caller gave may be a folder, or be downloaded. A name from a file is not
    trusted, so it is only looked up in the cache.
    """
    library = require("sentence_transformers", f"the model {name!r}")
    if int(library.__version__.partition(".")[0]) < _FIRST_SAFE_RELEASE:
        raise Error(
            f"the model {name!r} needs sentence-transformers {_FIRST_SAFE_RELEASE} or later: "
            "pip install --upgrade sentence-transformers"
        )
    if revision and not _COMMIT.fullmatch(revision):
        raise Error(f"the model {name!r} has the revision {revision!r}, which is not a commit")
    is_folder = is_callers and os.path.isdir(name)  # noqa: PTH112 (It never raises.)

    def find() -> Path | None:
        return Path(name).resolve() if is_folder else _in_cache(name, revision)

    device = _torch_device(device)
    with _loading:
        if model := _loaded.get((str(folder := find()), device)):
            return model
        if not folder and not is_callers:
            raise Error(
                f"the collection's model {name!r} is not in the local cache. To download it or to "
                "load its folder, name it with model= or --model; or pass a function as embed=; "
                "or search only the words, with field='text' or --field text"
            )
        try:
            transformer = library.SentenceTransformer(
                name if is_callers else str(folder),
                revision=revision or None,
                device=device,
                local_files_only=is_folder or not is_callers,
                trust_remote_code=False,
            )
        except Exception as error:  # Each of the libraries below it has errors of its own.
            where = "" if folder else " from the hub, and no folder has that name"
            raise Error(f"the model {name!r} cannot be loaded{where}: {error}") from error
        folder = find()
        model = SentenceModel(transformer, folder.name if folder and not is_folder else "")
        if folder:
            _loaded[str(folder), device] = model
        return model


def _in_cache(name: str, revision: str) -> Path | None:
    """The model's folder in the hub's cache, which is named after its commit."""
    hub = require("huggingface_hub", f"the model {name!r}")
    cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in ("modules.json", "config.json"):
            with suppress(ValueError):  # The name is a path, or something else that no model has.
                found = hub.try_to_load_from_cache(repository, file, cache, revision or None)
                if isinstance(found, str):
                    return Path(found).parent
    return None


def _torch_device(device: str) -> str:
    """PyTorch calls AMD's GPUs "cuda" too. Of several devices, the model takes the first."""
    backend, _, number = device.split(",", maxsplit=1)[0].partition(":")
    if backend not in ("cuda", "hip"):
        return "cpu"
    torch = require("torch", "sentence-transformers")
    is_usable = backend == ("hip" if torch.version.hip else "cuda") and torch.cuda.is_available()
    return f"cuda:{number}" if is_usable else "cpu"

"""Makes a model file."""

from collections.abc import Callable

from nearfield._errors import StorageError
from nearfield._signatures import explains_bad_calls
from nearfield.semantics import _native
from nearfield.semantics._fetch import places
from nearfield.semantics._inputs import FilePath


@explains_bad_calls
def train(
    model: FilePath,
    *,
    verbnet: FilePath | None = None,
    propbank: FilePath | None = None,
    treebank: FilePath | None = None,
    skip_bad: bool = False,
    progress: bool | Callable[[str, int, int], object] | None = None,
    timeout: float | None = None,
) -> None:
    """Write a model file. If that fails, a file that was at `model` is unchanged.

    `verbnet` and `propbank` are folders of XML files; a malformed file is skipped, with a warning
    in the log. `treebank` is CoNLL-U in the layout of Universal Propositions, and `skip_bad` leaves
    out its malformed sentences. Each path defaults to what `fetch` has put in the user's cache.
    """
    _native.train(
        model,
        verbnet=_fetched("verbnet") if verbnet is None else verbnet,
        propbank=_fetched("propbank") if propbank is None else propbank,
        treebank=_fetched("treebank") if treebank is None else treebank,
        skip_bad=skip_bad,
        progress=progress,
        timeout=timeout,
    )


def _fetched(name: str) -> FilePath:
    path = places()[name]
    if not path.exists():
        raise StorageError(
            f"no {name} was given, and there is none in {path.parent}: "
            "`nearfield semantics fetch` downloads it"
        )
    return path

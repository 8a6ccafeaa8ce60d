"""Says what is wrong with a call whose arguments do not fit, and which keyword was meant."""

import ast
import difflib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from inspect import Parameter
from typing import Any, TypeVar, cast

_Callable = TypeVar("_Callable", bound=Callable[..., Any])

_IMPLICIT = ("self", "cls", "_cls")  # `_cls` is a named tuple's.
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

# What other libraries call our parameters. If a function has two that match, the earlier one wins.
_SYNONYMS = {
    "where": "filter query_filter expr condition metadata_filter",
    "allow": "filter where mask include subset selector",
    "filter": "where query_filter expr metadata_filter",
    "replace_where": "where filter",
    "exclude": "deny skip ignore",
    "k": "top_k top_n top limit n n_results num_results n_neighbors count size",
    "queries": "query vector embedding query_vector query_embedding data x xq",
    "vectors": "embedding data rows values x xb",
    "arrays": "vectors embedding data",
    "batches": "vectors embedding data",
    "dataset_or_arrays": "vectors embedding data dataset arrays",
    "ids": "keys labels",
    "rows": "ids indices n count",
    "metadata": "payload meta attributes properties",
    "metadatas": "payload meta attributes properties",
    "texts": "documents docs",
    "embedding": "embedding_function embedder model",
    "with_vectors": "include include_vectors include_values include_embeddings return_vectors",
    "threshold": "score_threshold min_score max_distance radius cutoff",
    "ef": "ef_search hnsw_ef num_candidates nprobe",
    "ef_search": "ef hnsw_ef",
    "exact": "brute_force exhaustive",
    "metric": "distance distance_metric distance_strategy metric_type space similarity",
    "dim": "dimension d ndim size vector_size embedding_dim",
    "storage": "dtype quantization compression precision",
    "index": "index_type algorithm hnsw",
    "m": "connectivity max_connections",
    "seed": "random_seed random_state",
    "device": "gpu use_gpu backend",
    "path": "file filename persist_directory location uri",
    "model": "path file",
    "read_only": "mode",
    "progress": "verbose show_progress callback",
    "threads": "n_jobs num_threads workers",
    "workers": "n_jobs num_threads threads",
    "shards": "num_shards partitions",
    "upos": "pos",
    "deprel": "dep relation",
}


def explains_bad_calls(target: _Callable) -> _Callable:
    """Decorates a function, or a class for its constructor and its public methods.

    The bindings' own functions need no decorator: they call `check_bound_call`.
    """
    if not isinstance(target, type):
        return _explaining(target, target.__qualname__)
    for name, member in list(vars(target).items()):
        if name in ("__init__", "__new__"):
            constructor = _explaining(getattr(target, name), target.__name__)
            setattr(target, name, staticmethod(constructor) if name == "__new__" else constructor)
        elif not name.startswith("_") and isinstance(member, classmethod):
            setattr(target, name, classmethod(explains_bad_calls(member.__func__)))
        elif not name.startswith("_") and inspect.isfunction(member):
            setattr(target, name, explains_bad_calls(member))
    return cast("_Callable", target)


def check_bound_call(
    scope: Any, name: str, args: Sequence[object], kwargs: Mapping[str, object]
) -> None:
    """Raises TypeError unless the arguments fit the compiled function `name` of `scope`."""
    function = getattr(scope, name)
    label = scope.__name__ if name == "__init__" else function.__qualname__
    parameters = _parameters(function)
    if "self" in parameters and not (args and isinstance(args[0], scope)):
        raise TypeError(f"{label}() must be called on a {scope.__name__}, not on its class")
    _check_call(label, parameters, len(args), kwargs)


def keywords(function: Callable[..., Any]) -> list[str]:
    """The names by which a function, compiled or not, takes arguments."""
    return _keywords(_parameters(function))


def check_keywords(subject: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raises TypeError for the first keyword that is not known. `subject` names the call."""
    for keyword in given:
        if keyword not in known:
            if nearest := _nearest(keyword, known):
                advice = f"did you mean {nearest!r}?"
            else:
                advice = f"it takes {', '.join(dict.fromkeys(known)) or 'none'}"
            message = f"{subject} got an unexpected keyword argument {keyword!r}; {advice}"
            raise TypeError(message) from None


def _explaining(function: _Callable, label: str) -> _Callable:
    if inspect.iscoroutinefunction(function):
        return function  # A plain wrapper would hide that it is a coroutine function.

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError:
            _check_call(label, _parameters(function), len(args), kwargs)
            raise

    return cast("_Callable", call)


def _check_call(
    label: str, parameters: Mapping[str, Parameter], count: int, given: Collection[str]
) -> None:
    """`count` is the number of positional arguments, with `self`; `given` has the keywords."""
    kinds = {parameter.kind for parameter in parameters.values()}
    named = [one for one in parameters.values() if one.kind not in _VARIADIC]
    positional = [one.name for one in named if one.kind != Parameter.KEYWORD_ONLY]
    passed = positional[:count]
    missing = [
        one.name for one in named if one.default is one.empty and one.name not in (*passed, *given)
    ]
    # A function with **options checks those itself, unless one is a misspelt required argument.
    takes_any = Parameter.VAR_KEYWORD in kinds
    suspects = [name for name in given if not takes_any or _nearest(name, missing)]
    check_keywords(f"{label}()", suspects, _keywords(parameters))
    if count > len(positional) and Parameter.VAR_POSITIONAL not in kinds:
        shown = [name for name in positional if name not in _IMPLICIT]
        takes = f"at most {len(shown)} ({', '.join(shown)})" if shown else "none"
        got = count - len(positional) + len(shown)
        problem = f"got {got} positional argument{'s' * (got > 1)}, but it takes {takes}"
        if by_keyword := [one.name for one in named if one.kind == Parameter.KEYWORD_ONLY]:
            problem += f"; give these by keyword: {', '.join(by_keyword)}"
    elif repeated := [name for name in passed if name in given]:
        problem = f"got {repeated[0]!r} both by position and by keyword"
    elif missing:
        problem = (
            f"is missing the argument{'s' * (len(missing) > 1)} {', '.join(map(repr, missing))}"
        )
    else:
        return
    raise TypeError(f"{label}() {problem}") from None


def _keywords(parameters: Mapping[str, Parameter]) -> list[str]:
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return [name for name, one in parameters.items() if one.kind in kinds and name not in _IMPLICIT]


def _parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    overloads = getattr(function, "__nb_signature__", None)
    if overloads is None:
        return inspect.signature(function).parameters
    # nanobind gives the source text of a definition, with \0, \1 and so on for the defaults.
    source = re.sub(r"\\=?\d+", "...", overloads[0][0])
    arguments = cast("ast.FunctionDef", ast.parse(f"{source}: ...").body[0]).args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    described = [
        *((one, Parameter.POSITIONAL_OR_KEYWORD) for one in positional),
        *((one, Parameter.KEYWORD_ONLY) for one in arguments.kwonlyargs),
    ]
    return {
        one.arg: Parameter(one.arg, kind, default=default or Parameter.empty)
        for (one, kind), default in zip(described, defaults + arguments.kw_defaults, strict=True)
    }


def _nearest(keyword: str, known: Collection[str]) -> str | None:
    """The known name that is spelt most like `keyword`, or has a synonym that is."""
    meanings = {_plain(name): name for name in known}
    for name, synonyms in _SYNONYMS.items():
        if name in known:
            for synonym in synonyms.split():
                meanings.setdefault(_plain(synonym), name)
    matches = difflib.get_close_matches(_plain(keyword), meanings, n=1, cutoff=0.75)
    return meanings[matches[0]] if matches else None


def _plain(name: str) -> str:
    """Makes topK and top_k one word, and a plural its singular."""
    return name.lower().replace("_", "").removesuffix("s")

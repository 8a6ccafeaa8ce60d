"""A call whose arguments do not fit gets a TypeError that says what to write instead."""

import dataclasses
import functools
import inspect
import re
import types

import pytest

import nearfield as nf
from nearfield.ray import ShardedCorpus
from support import QUERIES, ROWS

CORPUS = nf.Corpus(ROWS, device="cpu")
COLLECTION = nf.Collection(device="cpu")


def fails_with(message):
    return pytest.raises(TypeError, match=f"^{re.escape(message)}$")


@pytest.mark.parametrize(
    ("function", "given", "meant"),
    [
        (COLLECTION.search, "filter", "where"),
        (COLLECTION.search, "filters", "where"),
        (COLLECTION.search, "query_filter", "where"),
        (COLLECTION.search, "top_k", "k"),
        (COLLECTION.search, "topK", "k"),
        (COLLECTION.search, "limit", "k"),
        (COLLECTION.search, "n_results", "k"),
        (COLLECTION.search, "query_embeddings", "queries"),
        (COLLECTION.search, "include_values", "with_vectors"),
        (COLLECTION.search, "treshold", "threshold"),
        (COLLECTION.count, "filter", "where"),
        (COLLECTION.delete, "filter", "where"),
        (COLLECTION.delete, "id", "ids"),
        (COLLECTION.add, "metadatas", "metadata"),
        (COLLECTION.add, "embeddings", "vectors"),
        (COLLECTION.upsert, "payloads", "metadata"),
        (COLLECTION.upsert, "where", "replace_where"),
        (CORPUS.search, "filter", "allow"),
        (CORPUS.search, "efSearch", "ef"),
        (CORPUS.searcher().search, "n_neighbors", "k"),
        (nf.Collection, "dimension", "dim"),
        (nf.Collection, "readonly", "read_only"),
        (nf.Corpus, "space", "metric"),
        (nf.Corpus.load, "filename", "path"),
        (nf.Hnsw, "M", "m"),
        (nf.Hnsw, "ef", "ef_search"),
        (nf.configure, "n_jobs", "threads"),
        (functools.partial(ShardedCorpus, ROWS, shards=2), "colum", "column"),
        (functools.partial(ShardedCorpus, ROWS, shards=2), "dtype", "storage"),
        (functools.partial(ShardedCorpus, ROWS), "num_shards", "shards"),
        (functools.partial(ShardedCorpus.search, None), "top_k", "k"),
    ],
)
def test_an_unknown_keyword_is_named_with_the_one_that_was_meant(function, given, meant):
    with pytest.raises(TypeError, match=rf"^[\w.]+\(\) .* '{given}'; did you mean '{meant}'\?$"):
        function(**{given: None})


def test_a_keyword_that_is_like_none_gets_the_list_of_them():
    unexpected = "got an unexpected keyword argument 'namespace'"
    with fails_with(f"Collection.get() {unexpected}; it takes ids, with_vectors"):
        COLLECTION.get(["a"], namespace="b")
    with fails_with(f"devices() {unexpected}; it takes none"):
        nf.devices(namespace="b")


def test_missing_surplus_and_repeated_arguments_are_named():
    with fails_with("Collection.add() is missing the arguments 'ids', 'vectors'"):
        COLLECTION.add()
    with fails_with("Corpus.load_hnswlib() is missing the argument 'metric'"):
        nf.Corpus.load_hnswlib("a.bin", dim=3)
    with fails_with("Corpus.search() got 'k' both by position and by keyword"):
        CORPUS.search(QUERIES, 3, k=3)
    with fails_with("Collection.clear() got 1 positional argument, but it takes none"):
        COLLECTION.clear("all")
    with fails_with(
        "Collection.get() got 2 positional arguments, but it takes at most 1 (ids); "
        "give these by keyword: with_vectors"
    ):
        COLLECTION.get(["a"], False)
    for arguments in ([], [QUERIES], [QUERIES, 3]):
        with fails_with("Corpus.search() must be called on a Corpus, not on its class"):
            nf.Corpus.search(*arguments)


def test_a_method_in_python_is_explained_in_the_same_words():
    with CORPUS.prepare() as prepared:
        with fails_with("Prepared.submit() is missing the argument 'queries'"):
            prepared.submit()
        with pytest.raises(TypeError, match=r"'query'; did you mean 'queries'\?"):
            prepared.submit(query=QUERIES)


def test_a_type_error_from_the_callers_own_code_is_left_as_it_is():
    def fail(*_):
        raise TypeError("mine")

    class Unreadable:
        __getattr__ = fail

    with fails_with("mine"):
        nf.Corpus(ROWS, progress=fail)
    with CORPUS.prepare() as prepared, fails_with("mine"):
        prepared.submit(Unreadable())


def public_callables(module):
    """Functions, constructors, and methods with an uninitialised object to call them on."""
    for value in (getattr(module, name) for name in module.__all__):
        if not isinstance(value, type):
            yield from filter(callable, [value])
        elif not dataclasses.is_dataclass(value):
            if value is ShardedCorpus:
                yield functools.partial(value, ROWS, shards=1)
            elif not isinstance(value.__init__, types.WrapperDescriptorType):
                yield value
            for name, member in vars(value).items():
                if not name.startswith("_") and callable(member):
                    is_static = not hasattr(member, "__get__")
                    yield member if is_static else functools.partial(member, value.__new__(value))


@pytest.mark.parametrize("name", ["nearfield", "nearfield.ray", "nearfield.semantics"])
def test_every_public_callable_names_an_unknown_keyword(name):
    functions = list(public_callables(pytest.importorskip(name, exc_type=ImportError)))
    assert len(functions) > 2
    for function in functions:
        with pytest.raises(TypeError, match=r"^[\w.]+\(\) got an unexpected .* 'zzz'; it takes"):
            function(zzz=1)


def test_a_word_names_an_unknown_column():
    semantics = pytest.importorskip("nearfield.semantics", exc_type=ImportError)
    with fails_with("Word() got an unexpected keyword argument 'pos'; did you mean 'upos'?"):
        semantics.Word("ran", "run", pos="VERB", head=0, deprel="root")


def test_help_still_shows_the_signature_and_the_docstring():
    assert nf.Collection.count.__doc__.startswith("count(self, where")
    assert nf.Collection.count.__doc__.count("Count the records that match.") == 1
    assert list(inspect.signature(nf.Prepared.submit).parameters) == ["self", "queries", "stream"]

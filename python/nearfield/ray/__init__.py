"""A corpus in shards, each held by a Ray actor.

with ShardedCorpus(dataset, shards=8, column="embedding", storage="f16") as corpus:
    found = corpus.search(queries, k=10)  # found.rows, found.scores
"""

try:
    import ray as _ray  # noqa: F401
except ModuleNotFoundError as _error:
    if _error.name != "ray":
        raise
    raise ModuleNotFoundError(
        "nearfield.ray needs Ray: pip install 'nearfield[ray]'", name="ray"
    ) from None

from nearfield.ray._corpus import ShardedCorpus

__all__ = ["ShardedCorpus"]

ShardedCorpus.__module__ = __name__

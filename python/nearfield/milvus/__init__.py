"""Serves a folder of collections to Milvus's clients, over gRPC.

with Server("folder", port=19530) as server:
    client = pymilvus.MilvusClient(f"http://127.0.0.1:{server.port}")
"""

try:
    import pymilvus as _pymilvus  # noqa: F401
except ModuleNotFoundError as _error:
    if _error.name != "pymilvus":
        raise
    raise ModuleNotFoundError(
        "nearfield.milvus needs pymilvus: pip install 'nearfield[milvus]'", name="pymilvus"
    ) from None

from nearfield.milvus._server import Server

__all__ = ["Server"]

Server.__module__ = __name__

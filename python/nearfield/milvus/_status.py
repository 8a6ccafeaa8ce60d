"""Errors, and the codes by which Milvus's clients know them."""

from enum import Enum
from typing import Any

from pymilvus.grpc_gen import common_pb2

import nearfield as nf


class Code(Enum):
    """Milvus's code, and the older code that it sends beside that."""

    NOT_READY = 1, common_pb2.NotReadyServe
    OUT_OF_MEMORY = 3, common_pb2.OutOfMemory
    INTERNAL = 5, common_pb2.UnexpectedError
    UNIMPLEMENTED = 10, common_pb2.UnexpectedError
    COLLECTION_NOT_FOUND = 100, common_pb2.CollectionNotExists
    NOT_LOADED = 101, common_pb2.UnexpectedError
    SCHEMA_MISMATCH = 109, common_pb2.SchemaMismatch
    INDEX_NOT_FOUND = 700, common_pb2.IndexNotExist
    DATABASE_NOT_FOUND = 800, common_pb2.UnexpectedError
    STORAGE = 1001, common_pb2.UnexpectedError
    INVALID = 1100, common_pb2.IllegalArgument


class Refusal(nf.InvalidArgument):
    """A refused call that has a code of its own."""

    def __init__(self, message: str, code: Code = Code.INVALID) -> None:
        super().__init__(message)
        self.code = code


_CODES = {
    nf.InvalidArgument: Code.INVALID,
    nf.OutOfMemory: Code.OUT_OF_MEMORY,
    nf.StorageError: Code.STORAGE,
    nf.Busy: Code.NOT_READY,
}
_MAX_REASON = 2000


def unsupported(what: str, advice: str = "") -> Refusal:
    message = f"nearfield does not support {what}"
    return Refusal(f"{message}; {advice}" if advice else message, Code.UNIMPLEMENTED)


def status_of(error: nf.Error) -> Any:
    found = error.code if isinstance(error, Refusal) else _CODES.get(type(error), Code.INTERNAL)
    code, older_code = found.value
    return common_pb2.Status(code=code, error_code=older_code, reason=str(error)[:_MAX_REASON])

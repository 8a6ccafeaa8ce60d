"""The gRPC server: who may call it, and its limits."""

import base64
import hashlib
import hmac
import ipaddress
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

import nearfield as nf
from nearfield.milvus._calls import CALLS, Access, Call
from nearfield.milvus._folder import Folder

MAX_MESSAGE_BYTES = 256 << 20
MAX_CALLS = 512
"""Those that are running or waiting. Any more are refused at once."""

_Path = str | os.PathLike[str]

_WORKERS = 32
_DRAIN_SECONDS = 8
_SERVICE = "/milvus.proto.milvus.MilvusService/"
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server would share the port, and take half the calls.
    ("grpc.server_handshake_timeout_ms", 10_000),
    # Milvus's clients ping idle connections, which gRPC would by default take for abuse.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
)

_log = logging.getLogger("nearfield.milvus")


class Server:
    """Serves the collections FOLDER/NAME.nf on threads of its own, until `stop`.

    Clients give `api_key` or `read_key` as their token, and the latter cannot write. Without a key,
    `host` must be a loopback address. `tls_cert` and `tls_key` are PEM files.
    """

    port: int

    def __init__(
        self,
        folder: _Path,
        *,
        host: str = "127.0.0.1",
        port: int = 19530,
        device: str = "auto",
        read_only: bool = False,
        api_key: str | None = None,
        read_key: str | None = None,
        tls_cert: _Path | None = None,
        tls_key: _Path | None = None,
    ) -> None:
        host = "127.0.0.1" if host == "localhost" else host
        if not _is_loopback(host) and not (api_key or read_key):
            raise nf.InvalidArgument(f"serving on {host} needs a key: set NEARFIELD_API_KEY")
        if api_key and api_key == read_key:
            raise nf.InvalidArgument("the read key must differ from the API key, or it could write")
        if not 0 <= port <= 65535:
            raise nf.InvalidArgument(f"port is {port}, but it must be from 0 to 65535")
        credentials = _credentials(tls_cert, tls_key)
        self._folder = Folder(folder, device, read_only=read_only)
        self._workers = ThreadPoolExecutor(_WORKERS, "nearfield-milvus")
        router = _Router(self._folder, api_key, read_key)
        options = [*_OPTIONS, ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
        self._server = grpc.server(self._workers, [router], None, options, MAX_CALLS)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            if credentials:
                self.port = self._server.add_secure_port(address, credentials)
            else:
                self.port = self._server.add_insecure_port(address)
        except RuntimeError:
            causes = "the port is in use" + (
                ", or the TLS files are not a pair" if credentials else ""
            )
            raise nf.Error(f"cannot listen on {address}: perhaps {causes}") from None
        self._server.start()

    def stop(self, timeout: float | None = None) -> None:
        """Refuses new calls, gives those in progress that long to end, and closes the files."""
        self._server.stop(_DRAIN_SECONDS if timeout is None else timeout).wait()
        self._workers.shutdown()
        self._folder.close()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False  # A name may stand for any address.


def _credentials(certificate: _Path | None, key: _Path | None) -> Any:
    if not (certificate or key):
        return None
    if not (certificate and key):
        raise nf.InvalidArgument("TLS needs both a certificate and its key")
    try:
        pair = Path(key).read_bytes(), Path(certificate).read_bytes()
    except OSError as error:
        raise nf.StorageError(f"cannot read {error.filename}: {error.strerror}") from None
    return grpc.ssl_server_credentials([pair])


def _digest(header: bytes) -> bytes:
    """Digests have one length, so comparing them does not reveal a key's."""
    return hashlib.sha256(header).digest()


def _refusing(code: Any, message: str) -> Any:
    """A handler that does not wait for the request's message."""
    return grpc.stream_unary_rpc_method_handler(lambda _, context: context.abort(code, message))


class _Router(grpc.GenericRpcHandler):  # type: ignore[misc]
    """Chooses each call's handler from its headers, before its message is read."""

    def __init__(self, folder: Folder, api_key: str | None, read_key: str | None) -> None:
        self._folder = folder
        self._keys = {
            access: _digest(base64.b64encode(os.fsencode(key)))
            for access, key in ((Access.READ, read_key), (Access.WRITE, api_key))
            if key
        }

    def service(self, details: Any) -> Any:
        headers = dict(details.invocation_metadata)
        name = details.method.removeprefix(_SERVICE)
        if (access := self._access_of(headers.get("authorization", ""))) is None:
            return _refusing(grpc.StatusCode.UNAUTHENTICATED, "give the server's key as the token")
        if (call := CALLS.get(name)) is None:
            message = f"nearfield does not support the call {name[:100]}"
            return _refusing(grpc.StatusCode.UNIMPLEMENTED, message)
        if call.access > access:
            return _refusing(grpc.StatusCode.PERMISSION_DENIED, f"a read key cannot call {name}")
        if call.access == Access.WRITE and self._folder.is_read_only:
            return _refusing(
                grpc.StatusCode.PERMISSION_DENIED, f"a read-only server refuses {name}"
            )
        database = headers.get("dbname", "")
        return grpc.unary_unary_rpc_method_handler(
            lambda message, _: self._answer(call, message, database)
        )

    def _access_of(self, header: str) -> Access | None:
        if not self._keys:
            return Access.WRITE
        given = _digest(header.encode())
        matches = [access for access, key in self._keys.items() if hmac.compare_digest(given, key)]
        return max(matches, default=None)

    def _answer(self, call: Call, message: bytes, database: str) -> bytes:
        # Clients send a call again if gRPC says that it failed, so every failure is an answer.
        try:
            response = call.answer(self._folder, message, database)
        except nf.StorageError as error:  # Clients need not learn where the folder is.
            reason = str(error).replace(f"{self._folder.path}{os.sep}", "")
            response = call.failure(nf.StorageError(reason))
        except nf.Error as error:
            response = call.failure(error)
        except Exception as error:
            _log.exception("%s failed", call.name)
            response = call.failure(nf.Error(f"{call.name} failed: {type(error).__name__}"))
        return response.SerializeToString()  # type: ignore[no-any-return]

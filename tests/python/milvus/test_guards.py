"""Keys, TLS, names, limits and stopping."""

import base64
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pytest
from pymilvus import MilvusClient, MilvusException
from pymilvus.grpc_gen import milvus_pb2 as messages
from pymilvus.grpc_gen import milvus_pb2_grpc

import nearfield as nf
from milvus.helpers import connect, create, refused, vector
from nearfield.milvus import Server, _calls, _server

Code = grpc.StatusCode
WRITES = [name for name, call in _calls.CALLS.items() if call.access == _calls.Access.WRITE]
VERBS = ("Create", "Drop", "Rename", "Truncate", "Alter", "Insert", "Upsert", "Delete")


def channel_to(port):
    return grpc.insecure_channel(f"127.0.0.1:{port}")


@contextmanager
def stub_for(port):
    with channel_to(port) as channel:
        yield milvus_pb2_grpc.MilvusServiceStub(channel)


def raw_call(channel, name):
    return channel.unary_unary(f"/milvus.proto.milvus.MilvusService/{name}")


def code_of(port, name, message=b"", headers=()):
    with channel_to(port) as channel:
        return raw_call(channel, name).future(message, metadata=headers).code()


def token(key):
    return [("authorization", base64.b64encode(key.encode()))]


def test_another_address_needs_a_key(tmp_path, monkeypatch):
    monkeypatch.delattr(grpc, "server")  # So that nothing can be bound.
    for host in ("0.0.0.0", "::"):
        with pytest.raises(nf.InvalidArgument, match="needs a key"):
            Server(tmp_path, host=host, api_key="")


def test_the_two_keys_must_differ(tmp_path):
    with pytest.raises(nf.InvalidArgument, match="must differ"):
        Server(tmp_path, port=0, api_key="same", read_key="same")


def test_a_write_without_values_is_refused_before_its_rows_are_made(client, port, name):
    create(client, name, {"v": vector()})
    with stub_for(port) as stub:
        result = stub.Upsert(messages.UpsertRequest(collection_name=name, num_rows=1 << 22))
    assert "at least one field" in result.status.reason


def test_a_port_is_not_shared(tmp_path, port):
    with pytest.raises(nf.Error, match="cannot listen"):
        Server(tmp_path, port=port)


def test_keys(tmp_path, caplog):
    assert [name for name in _calls.CALLS if name.startswith(VERBS)] == WRITES
    caplog.set_level("DEBUG", "nearfield")
    with Server(tmp_path, port=0, api_key="full-secret", read_key="read-secret") as server:
        for name in (*_calls.CALLS, "CreateRole"):
            assert code_of(server.port, name) == Code.UNAUTHENTICATED
        for wrong in ("", "full-secre", "full-secret2", "root:full-secret"):
            assert code_of(server.port, "Connect", headers=token(wrong)) == Code.UNAUTHENTICATED
        for name in (*WRITES, "ReleaseCollection"):
            assert (
                code_of(server.port, name, headers=token("read-secret")) == Code.PERMISSION_DENIED
            )
        with connect(server.port, token="full-secret") as writer:
            create(writer, "guarded", {"v": vector()}, {"v": "L2"})
            writer.insert("guarded", {"id": 1, "v": [1, 2]})
        with connect(server.port, token="read-secret") as reader:
            reader.load_collection("guarded")
            assert list(reader.get("guarded", 1)) == [{"id": 1, "v": [1, 2]}]
    assert "secret" not in caplog.text


def test_a_read_only_server_follows_the_files_and_writes_none(tmp_path):
    with (
        nf.Collection(tmp_path / "a.nf", dim=1) as file,
        Server(tmp_path, port=0, read_only=True) as server,
        connect(server.port) as client,
    ):
        assert {code_of(server.port, name) for name in WRITES} == {Code.PERMISSION_DENIED}
        for count in (1, 2):
            file.add(count, [1])
            assert client.get_collection_stats("a") == {"row_count": count}


@pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")
def test_tls(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    with pytest.raises(nf.InvalidArgument, match="both"):
        Server(tmp_path, port=0, tls_cert=certificate)
    with pytest.raises(nf.Error, match="TLS files"):
        Server(tmp_path, port=0, tls_cert=key, tls_key=key)
    with Server(tmp_path, port=0, tls_cert=certificate, tls_key=key) as server:
        url = f"https://127.0.0.1:{server.port}"
        with closing(MilvusClient(url, server_pem_path=str(certificate))) as client:
            assert client.list_collections() == []
        assert code_of(server.port, "Connect") == Code.UNAVAILABLE


def test_a_name_never_leaves_the_folder(tmp_path):
    nf.Collection(tmp_path / "outside.nf").close()
    with Server(tmp_path / "served", port=0) as server, connect(server.port) as client:
        create(client, "inside", {"v": vector()})
        for name in ("../outside", str(tmp_path / "outside"), "../new", "a\0b", "x" * 300):
            assert not client.has_collection(name)
            client.drop_collection(name)
            with refused("name"):
                create(client, name, {"v": vector()})
            with refused("name"):
                client.rename_collection("inside", name)
            with refused("not found"):
                client.rename_collection(name, "stolen")
    assert sorted(path.name for path in tmp_path.rglob("*.nf")) == ["inside.nf", "outside.nf"]


def test_another_database_is_refused(port):
    with connect(port, db_name="other") as client, pytest.raises(MilvusException, match="only the"):
        client.list_collections()


@pytest.mark.parametrize("message", [b"", b"\xff\xff"], ids=["empty", "malformed"])
def test_no_bad_message_is_an_internal_error(port, message, caplog):
    with channel_to(port) as channel:
        for name in _calls.CALLS:
            raw_call(channel, name)(message)
    assert [record for record in caplog.records if record.name.startswith("nearfield")] == []


def test_a_large_message_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_server, "MAX_MESSAGE_BYTES", 1000)
    with Server(tmp_path, port=0) as server:
        assert code_of(server.port, "Insert", bytes(1001)) == Code.RESOURCE_EXHAUSTED


def test_calls_past_the_limit_are_refused_and_stopping_drains(tmp_path, monkeypatch):
    entered, may_leave = threading.Event(), threading.Event()

    def held(_folder, _request):
        entered.set()
        may_leave.wait()
        return {"version": "held"}

    monkeypatch.setattr(_server, "MAX_CALLS", 1)
    monkeypatch.setitem(_calls.CALLS, "GetVersion", _calls.Call("GetVersion", 1, held))
    server = Server(tmp_path, port=0)
    with stub_for(server.port) as stub, ThreadPoolExecutor() as pool:
        try:
            waiting = stub.GetVersion.future(messages.GetVersionRequest())
            entered.wait()
            assert code_of(server.port, "Connect") == Code.RESOURCE_EXHAUSTED
            stopping = pool.submit(server.stop)
            while code_of(server.port, "Connect") == Code.RESOURCE_EXHAUSTED:
                pass
            assert not stopping.done()
        finally:
            may_leave.set()
        assert waiting.result().version == "held"

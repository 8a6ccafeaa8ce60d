"""The HTTP protocol, and the routes that are about the server itself."""

import gzip
import json
import os

import pytest

import nearfield as nf
from background import eventually
from server.serving import create, points
from server.wire import Wire, answer_to, head, request


def test_the_root_names_nearfield_and_a_version_that_the_client_accepts(server):
    qdrant = pytest.importorskip("qdrant_client.common.version_check")
    about = server.http.get("/").json()
    assert f"nearfield {nf.__version__}" in about["title"]
    assert qdrant.is_compatible("1.21.0", about["version"])


@pytest.mark.parametrize("path", ["/healthz", "/livez", "/readyz"])
def test_a_health_check_passes(server, path):
    assert server.http.get(path).status_code == 200


def test_metrics_count_requests_by_route_and_status(server, name):
    parser = pytest.importorskip("prometheus_client.parser")

    def samples():
        families = parser.text_string_to_metric_families(server.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def value(metric, **labels):
        labels |= {"method": "GET", "route": "/collections/{name}"}
        return sum(one.value for one in samples() if (one.name, one.labels) == (metric, labels))

    missing = value("nearfield_http_requests_total", status="404")
    for _ in range(3):
        server.http.get(f"/collections/{name}")
    assert value("nearfield_http_requests_total", status="404") == missing + 3
    timed = value("nearfield_http_request_seconds_count")
    assert timed == value("nearfield_http_request_seconds_bucket", le="+Inf") >= 3
    server.http.put(create(server, name), json=points(1)).raise_for_status()
    names = {sample.name for sample in samples()}
    assert "nearfield_http_connections" in names
    assert any(not one.startswith("nearfield_http") for one in names)  # The library's own.


def test_pipelined_requests_are_answered_in_order(server, name):
    path = create(server, name)
    writes = [request("PUT", path, points(number)) for number in range(3)]
    count = request("POST", f"{path}/count", {})
    checks = 3000  # More than the connection's buffer holds.
    with Wire(server, b"\r\n".join([*writes, count]) + head("GET", "/healthz") * checks) as wire:
        assert [wire.answer().status for _ in writes] == [200] * 3
        assert json.loads(wire.answer().body)["result"] == {"count": 3}
        assert {wire.answer().body for _ in range(checks)} == {b"healthz check passed"}


def test_a_chunked_body_may_be_split_anywhere(server, name):
    body = b'{"exact": true}'
    sent = head("POST", f"{create(server, name)}/count", transfer_encoding="chunked")
    sent += b"3;note=1\r\n%s\r\nc\r\n%s\r\n0\r\nTrailer: 1\r\n\r\n" % (body[:3], body[3:])
    with Wire(server) as wire, Wire(server) as other:
        for split in range(1, len(sent)):
            wire.send(sent[:split])
            other.send(head("GET", "/healthz"))  # Gives the server time to read the first part.
            other.answer()
            wire.send(sent[split:])
            assert wire.answer().status == 200, split


def test_a_client_that_expects_100_continue_gets_it_or_the_refusal(server, name):
    path = f"{create(server, name)}/count"
    with Wire(server, head("POST", path, expect="100-continue", content_length=2)) as wire:
        assert wire.answer().status == 100
        wire.send(b"{}")
        assert wire.answer().status == 200
        wire.send(head("POST", path, expect="100-continue", content_length=2**40))
        assert wire.answer().status == 413
        assert wire.is_closed()


def test_head_has_no_body_and_http_1_0_closes(server):
    with Wire(server, head("HEAD", "/healthz") + b"GET /livez/ HTTP/1.0\r\n\r\n") as wire:
        assert wire.answer(has_body=False).headers["content-length"] == "20"
        assert wire.answer().body == b"livez check passed"
        assert wire.is_closed()


@pytest.mark.parametrize(
    ("sent", "status", "words"),
    [
        (b"\x16\x03\x01\x02\x00", 400, "does not start with a method"),
        (b"GET / HTTP/1.1\nHost: localhost\n\n", 400, "CR LF"),
        (b"GET /a b HTTP/1.1\r\n\r\n", 400, "not valid HTTP"),
        (b"GET /\xff\xfe HTTP/1.1\r\n\r\n", 404, "no route /??"),
        (head("GET", "/collections/%ff"), 400, "UTF-8"),
        (head("GET", "/collections?x=%4"), 400, "%25"),
        (head("GET", "/", padding="x" * 40_000), 431, "32768 bytes"),
        (head("GET", "/" + "é" * 9000), 404, "éé..."),
        (head("POST", "/healthz"), 405, "takes GET, not POST"),
        (head("GET", "/healthz", content_length=10**6), 413, "limit"),
        (head("PUT", "/collections/x", content_length=-1), 400, "Content-Length"),
        (head("PUT", "/collections/x", transfer_encoding="gzip"), 400, "chunked"),
        (head("PUT", "/collections/x", transfer_encoding="chunked", content_length=1), 400, "HTTP"),
        (head("PUT", "/collections/x", transfer_encoding="chunked") + b"z\r\n", 400, "chunk"),
        (head("PUT", "/collections/x", transfer_encoding="chunked") + b"1" * 70_000, 400, "chunk"),
        (head("GET", "/cluster"), 400, "cluster"),
        (head("PUT", "/collections/x/shards"), 400, "shard keys"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_in_qdrants_envelope(server, sent, status, words):
    answer = answer_to(server, sent)
    assert answer.status == status
    assert words in answer.error


def test_a_compressed_body_is_refused_by_name(server, name):
    answer = server.http.put(
        f"/collections/{name}", content=gzip.compress(b"{}"), headers={"content-encoding": "gzip"}
    )
    assert answer.status_code == 415
    assert "gzip" in answer.json()["status"]["error"]


def test_a_grpc_client_is_told_to_use_rest(server):
    qdrant = pytest.importorskip("qdrant_client")
    grpc = pytest.importorskip("grpc")
    client = qdrant.QdrantClient(server.url, grpc_port=server.port, prefer_grpc=True)
    with pytest.raises(grpc.RpcError, match="does not support gRPC"):
        client.get_collections()
    client.close()


def test_an_error_does_not_show_where_the_folder_is(server, name):
    path = server.folder / f"{name}.nf"
    path.write_bytes(b"not a collection" * 1000)
    error = server.http.get(f"/collections/{name}").json()["status"]["error"]
    path.unlink()
    assert path.name in error
    assert server.folder.name not in error


def uploads(server):
    return list(server.folder.glob(".nearfield-upload-*"))


def test_a_snapshot_is_streamed_out_and_in_whatever_the_limit_on_bodies(start_server):
    server = start_server("--max-body-mb", 1)
    with nf.Collection(server.folder / "large.nf", device="cpu") as large:
        texts = [{"text": os.urandom(300_000).hex()} for _ in range(6)]
        large.add(range(6), [[number, 1] for number in range(6)], texts)
    snapshot = server.http.post("/collections/large/snapshots").json()["result"]
    content = server.http.get(f"/collections/large/snapshots/{snapshot['name']}").content
    assert len(content) == snapshot["size"] > 3 << 20

    for sent, status in ((content, 200), (content[::-1], 400)):
        answer = server.http.post("/collections/copy/snapshots/upload", files={"snapshot": sent})
        assert (answer.status_code, uploads(server)) == (status, [])
    assert server.http.get("/collections/copy/points/5").json()["result"]["payload"] == texts[5]


def test_an_upload_is_not_left_behind(start_server):
    server = start_server()
    start = head("POST", "/collections/x/snapshots/upload", content_length=2**40) + bytes(2 << 20)
    with Wire(server, start):
        eventually(lambda: uploads(server))
    eventually(lambda: not uploads(server))

    with Wire(server, start):
        eventually(lambda: uploads(server))
        start_server()
        assert uploads(server)  # Another server leaves one that is in progress.
        server.process.kill()
        server.process.wait()
    assert uploads(start_server()) == []

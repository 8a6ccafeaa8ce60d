"""Keys, origins, TLS and the options that a server refuses to start with."""

import json
import socket
import ssl
import subprocess

import httpx
import pytest

import nearfield as nf
from server.serving import COMMAND, Server, create, environment, points
from server.wire import Wire, answer_to, head

API_KEY, READ_KEY = "the-key-that-writes", "the-key-that-reads"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    with Server(folder, "--device", "cpu", api_key=API_KEY, read_key=READ_KEY) as server:
        create(server, "kept")
        yield server


def refusal(folder, *options, **keys):
    result = subprocess.run(
        [*COMMAND, folder, *map(str, options)],
        env=environment(**keys),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert result.returncode == 1
    assert not folder.exists()
    return result.stderr


@pytest.mark.parametrize(
    ("options", "keys", "words"),
    [
        (["--host", "0.0.0.0"], {"api_key": "", "read_key": ""}, "needs a key"),
        ([], {"api_key": "secret\n"}, "no space or line break"),
        ([], {"api_key": "secret", "read_key": "secret"}, "must differ"),
        (["--tls-cert", __file__], {}, "both"),
        (["--tls-cert", __file__, "--tls-key", __file__], {}, "not a usable PEM certificate"),
        (["--client-timeout", "nan"], {}, "more than 0 seconds"),
        ([], {}, "another program has it"),
    ],
)
def test_a_server_that_would_be_unsafe_or_useless_does_not_start(tmp_path, options, keys, words):
    # The port is taken, so nothing can listen on it even if a check is missing.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = refusal(tmp_path / "new", "--port", taken.getsockname()[1], *options, **keys)
    assert words in message
    assert "secret" not in message


def test_a_missing_device_is_refused_at_the_start(tmp_path):
    assert "cuda:99" in refusal(tmp_path / "new", "--port", 0, "--device", "cuda:99")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"api_key": ""}, 401),
        ({"api_key": API_KEY[:-1]}, 401),
        ({"api_key": API_KEY * 2}, 401),
        ({"api_key": API_KEY.upper()}, 401),
        ({"authorization": f"Basic {API_KEY}"}, 401),
        ({"api_key": API_KEY}, 200),
        ({"API_KEY": READ_KEY}, 200),
        ({"authorization": f"bearer {API_KEY}"}, 200),
    ],
)
def test_data_needs_a_key(keyed, headers, status):
    for path in ("/collections", "/metrics", "/dashboard/api/overview"):
        answer = answer_to(keyed, head("GET", path, **headers))
        assert answer.status == status
        assert b"the-key" not in answer.body.lower()
    assert "the-key" not in keyed.log().lower()


def test_health_checks_and_the_empty_dashboard_need_no_key(keyed):
    for path in ("/", "/healthz", "/livez", "/readyz", "/dashboard"):
        assert answer_to(keyed, head("GET", path)).status == 200


def test_the_key_is_checked_before_the_body_is_read(keyed):
    assert answer_to(keyed, head("PUT", "/collections/x", content_length=1000)).status == 401
    refused = keyed.http.put("/collections/x", content=bytes(8 << 20), headers={"api-key": "no"})
    assert refused.status_code == 401


WRITES = [
    ("PUT", "/collections/new"),
    ("PATCH", "/collections/kept"),
    ("DELETE", "/collections/kept"),
    ("POST", "/collections/aliases"),
    ("PUT", "/collections/kept/index"),
    ("POST", "/collections/kept/snapshots"),
    ("POST", "/collections/kept/snapshots/upload"),
    ("PUT", "/collections/kept/snapshots/recover"),
    ("PUT", "/collections/kept/points"),
    ("PUT", "/collections/kept/points/vectors"),
    ("POST", "/collections/kept/points/payload"),
    ("POST", "/collections/kept/points/delete"),
    ("POST", "/collections/kept/points/batch"),
]


def assert_only_reads(server, words, **headers):
    for method, path in WRITES:
        answer = answer_to(server, head(method, path, **headers))
        assert (answer.status, words in answer.error) == (403, True), path
    count = head("POST", "/collections/kept/points/count", content_length=2, **headers) + b"{}"
    assert answer_to(server, count).status == 200


def test_a_read_key_cannot_write(keyed):
    assert_only_reads(keyed, "read key", api_key=READ_KEY)


def test_a_read_only_server_cannot_write(start_server, tmp_path):
    nf.Collection(tmp_path / "kept.nf", dim=2, device="cpu").close()
    assert_only_reads(start_server("--read-only", folder=tmp_path), "read-only")
    assert [path.name for path in tmp_path.iterdir()] == ["kept.nf"]


def test_an_empty_api_key_lets_nobody_write(start_server):
    server = start_server(api_key="", read_key=READ_KEY)
    for headers in ({}, {"api_key": ""}, {"authorization": "Bearer "}):
        assert answer_to(server, head("DELETE", "/collections/x", **headers)).status == 401


# These names are only ever text in a header, sent to the test's own server.
@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:6333", 200),
        ("LocalHost", 200),
        ("app.localhost", 200),
        ("[::1]:6333", 200),
        ("rebound.example:6333", 403),
        ("localhost.rebound.example", 403),
        ("127.0.0.1.rebound.example", 403),
    ],
)
def test_other_host_names_need_a_key(server, keyed, host, status):
    assert answer_to(server, head("GET", "/collections", host=host)).status == status
    assert answer_to(keyed, head("GET", "/collections", host=host, api_key=API_KEY)).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:6333"}, 200),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "cross-site"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),
        # Behind a proxy that replaces Host.
        ({"origin": "https://db.example", "sec_fetch_site": "same-origin"}, 200),
        ({"origin": "http://db.example", "x_forwarded_host": "db.example"}, 200),
    ],
)
def test_a_page_of_another_origin_is_refused(server, keyed, headers, status):
    sent = head("GET", "/collections", host="localhost:6333", api_key=API_KEY, **headers)
    for answer in (answer_to(server, sent), answer_to(keyed, sent)):
        assert answer.status == status
        assert "access-control-allow-origin" not in answer.headers


def test_another_site_may_link_to_the_dashboard(server):
    assert answer_to(server, head("GET", "/dashboard", sec_fetch_site="cross-site")).status == 200


def test_tls(start_server, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    assert "private key" in refusal(
        tmp_path / "new", "--port", 0, "--tls-cert", certificate, "--tls-key", certificate
    )
    server = start_server("--tls-cert", certificate, "--tls-key", key, "--max-body-mb", 1)
    path, text = create(server, "kept"), "é" * 300_000
    trusting = ssl.create_default_context(cafile=certificate)
    with httpx.Client(base_url=server.url, verify=trusting, trust_env=False) as client:
        body = json.dumps(points(1, text=text), ensure_ascii=False)
        client.put(path, content=body).raise_for_status()
        assert client.get(f"{path}/1").json()["result"]["payload"] == {"text": text}
        assert client.put(path, content=bytes(4 << 20)).status_code == 413
    assert "https://" in answer_to(server, head("GET", "/collections")).error
    with Wire(server, b"\x16\x03"):  # A handshake that stalls must not keep the server running.
        assert server.stop() == 0

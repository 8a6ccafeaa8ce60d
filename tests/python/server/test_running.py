"""Limits, slow clients, stopping, crashes, and sharing files with the library."""

import itertools
import os
import random
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

import httpx
import pytest

import nearfield as nf
from background import eventually
from server.serving import create, metric, points
from server.wire import Wire, answer_to, head, request

MIB = 1 << 20


def test_large_bodies_are_limited_singly_and_together(start_server):
    server = start_server("--max-body-mb", 1)
    count = f"{create(server, 'kept')}/count"
    assert server.http.post(count, content=b"{}".ljust(MIB)).status_code == 200
    for content in (bytes(MIB + 1), bytes(20 * MIB), iter([bytes(MIB), b" "])):
        answer = server.http.post(count, content=content)
        assert answer.status_code == 413
        assert "--max-body-mb" in answer.text

    with ExitStack() as stalled:
        for _ in range(16):
            stalled.enter_context(Wire(server, head("POST", count, content_length=MIB)))
        eventually(lambda: metric(server, "nearfield_http_buffered_bytes") == 16 * MIB)
        refused = server.http.post(count, content=b"{}".ljust(MIB))
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert server.http.post(count, json={}).status_code == 200
    eventually(lambda: metric(server, "nearfield_http_buffered_bytes") == 0)


def test_past_the_limit_on_connections_only_health_checks_are_answered(start_server):
    server = start_server("--max-connections", 1)
    with Wire(server, head("GET", "/collections")) as first:
        assert first.answer().status == 200
        assert "--max-connections" in answer_to(server, head("GET", "/collections")).error
        assert answer_to(server, head("GET", "/healthz")).status == 200
    eventually(lambda: answer_to(server, head("GET", "/collections")).status == 200)


def test_slow_and_idle_clients_are_let_go(start_server):
    server = start_server("--client-timeout", 0.5)
    with (
        Wire(server) as silent,
        Wire(server, b"GET / HTTP/1.1\r\nHost: loc") as in_head,
        Wire(server, head("PUT", "/collections/x", content_length=10) + b"{") as in_body,
    ):
        assert silent.is_closed()
        for wire in (in_head, in_body):
            assert wire.answer().status == 408
            assert wire.is_closed()


def test_a_client_that_does_not_read_its_response_is_let_go(start_server):
    server = start_server("--client-timeout", 0.5)
    with nf.Collection(server.folder / "large.nf", device="cpu") as large:
        large.add(range(24), [[1, 1]] * 24, [{"text": "x" * 10**6}] * 24)
    scroll = request("POST", "/collections/large/points/scroll", {"limit": 24})
    with Wire(server, scroll) as wire:
        assert wire.socket.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        eventually(lambda: metric(server, "nearfield_http_buffered_bytes") == 0)
        answer = wire.answer()
    assert len(answer.body) < int(answer.headers["content-length"])


@contextmanager
def keeping_writers_waiting(path):
    """Has another writer stand still in the middle of a write."""
    is_writing, may_finish = threading.Event(), threading.Event()

    def stand_still(*_):
        is_writing.set()
        assert may_finish.wait(60)

    with nf.Collection(path, device="cpu") as other, ThreadPoolExecutor(1) as thread:
        write = thread.submit(other.add, "1000", [1, 1], progress=stand_still)
        assert is_writing.wait(60)
        try:
            yield
        finally:
            may_finish.set()
        write.result()


def start_write(server, path, number):
    """Returns a connection whose write the server has begun to read."""
    start, body = request("PUT", path, points(number), expect="100-continue").split(b"\r\n\r\n")
    wire = Wire(server, start + b"\r\n\r\n")
    assert wire.answer().status == 100
    wire.send(body)
    return wire


def test_waiting_writes_delay_no_read(server, name):
    path = create(server, name)
    with ExitStack() as wires:
        with keeping_writers_waiting(server.folder / f"{name}.nf"):
            writes = [wires.enter_context(start_write(server, path, one)) for one in range(50)]
            assert server.http.get("/healthz").status_code == 200
            assert server.http.post(f"{path}/count", json={}).json()["result"] == {"count": 0}
        assert [wire.answer().status for wire in writes] == [200] * 50


def test_a_write_outlives_its_client_and_a_read_does_not(start_server):
    server = start_server("--io-threads", 1)
    path = create(server, "kept")
    with Wire(server) as wire:
        with keeping_writers_waiting(server.folder / "kept.nf"):
            wire.send(request("PUT", path, points(1)) + request("POST", f"{path}/count", {}))
            wire.socket.shutdown(socket.SHUT_WR)
            for _ in range(2):  # After these, the one I/O thread has seen the end.
                server.http.get("/healthz")
        assert wire.answer().status == 200
        assert "has closed" in wire.answer().error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_requests_finish_and_closes_idle_connections(start_server, number):
    server = start_server("--drain-timeout", 60)
    path = create(server, "kept")
    with ExitStack() as wires:
        idle = wires.enter_context(Wire(server, head("GET", "/")))
        idle.answer()
        with keeping_writers_waiting(server.folder / "kept.nf"):
            write = wires.enter_context(start_write(server, path, 1))
            server.process.send_signal(number)
            assert idle.is_closed()
        answer = write.answer()
    assert (answer.status, answer.headers["connection"]) == (200, "close")
    assert server.process.wait(60) == 0
    with nf.Collection(server.folder / "kept.nf", device="cpu", exclusive=True) as kept:
        assert "1" in kept


def test_requests_are_interrupted_when_the_time_to_drain_is_up(start_server):
    server = start_server("--drain-timeout", 0.05)
    path = create(server, "kept")
    with (
        keeping_writers_waiting(server.folder / "kept.nf"),
        start_write(server, path, 1) as write,
        Wire(server, head("PUT", path, content_length=10)),
    ):
        server.http.get("/collections")  # By now the write has been read.
        assert server.stop() == 0
        assert "stopping" in write.answer().error


def test_a_recovery_is_interrupted_too(start_server):
    server = start_server("--drain-timeout", 0.05)
    create(server, "kept")
    path = "/collections/kept/snapshots"
    recovery = {"location": server.http.post(path).json()["result"]["name"]}
    with (
        keeping_writers_waiting(server.folder / "kept.nf"),
        Wire(server, request("PUT", f"{path}/recover", recovery)) as wire,
    ):
        server.http.get("/collections")  # By now the request has been read.
        assert server.stop() == 0
        assert "stopping" in wire.answer().error


def test_a_second_signal_of_either_kind_ends_the_server_at_once(start_server):
    server = start_server("--drain-timeout", 60)
    with Wire(server, head("GET", "/")) as idle:
        idle.answer()
        with Wire(server, head("PUT", "/collections/never", content_length=10)):
            server.http.get("/collections")  # By now that head has been read.
            server.process.send_signal(signal.SIGTERM)
            assert idle.is_closed()
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(60) == -signal.SIGINT


def test_the_library_and_the_server_write_one_file_at_once(server, name):
    path = create(server, name)

    def write_through_the_server():
        for number in range(0, 40, 2):
            server.http.put(path, json=points(number, by="server")).raise_for_status()
            assert str(number) in library

    with (
        nf.Collection(server.folder / f"{name}.nf", device="cpu") as library,
        ThreadPoolExecutor(1) as thread,
    ):
        served = thread.submit(write_through_the_server)
        for number in range(1, 40, 2):
            library.add(number, [number, 1], {"by": "library"})
            found = server.http.get(f"{path}/{number}").json()["result"]
            assert found["payload"] == {"by": "library"}
        served.result()
        assert len(library) == 40


class Writer:
    """Changes ten points of its own at random, and knows which changes were acknowledged."""

    def __init__(self, number):
        self.ids = range(10 * number, 10 * number + 10)
        self.random = random.Random(number)
        self.versions = itertools.count()
        self.acknowledged = {}  # The version in each point's payload.
        self.in_flight = {}  # The same, if the last request took effect.
        self.writes = 0

    def next_request(self):
        ids, version = self.random.sample(self.ids, 3), next(self.versions)
        kind = self.random.choice(["upsert", "upsert", "payload", "delete"])
        self.in_flight = {one: old for one, old in self.acknowledged.items() if one not in ids}
        if kind == "delete":
            return "POST", "/delete", {"points": ids}
        self.in_flight |= dict.fromkeys(ids, version)
        if kind == "payload" and set(ids) <= set(self.acknowledged):
            return "POST", "/payload", {"points": ids, "payload": {"version": version}}
        return "PUT", "", points(*ids, version=version)

    def run(self, server, path):
        """Goes on until the server is killed."""
        while True:
            method, action, body = self.next_request()
            try:
                # Qdrant's default is not to wait, but an answer always means a durable write.
                server.http.request(method, path + action, json=body).raise_for_status()
                self.acknowledged = self.in_flight
                self.writes += 1
                server.http.post(f"{path}/query", json={"query": [1, 0]}).raise_for_status()
            except httpx.TransportError:
                return

    def check(self, versions):
        found = {one: versions[one] for one in self.ids if one in versions}
        assert found in (self.acknowledged, self.in_flight)
        self.acknowledged = found


def test_no_acknowledged_write_is_lost_to_kill_9(start_server):
    """NEARFIELD_TEST_KILLS sets the number of rounds."""
    writers, chance = [Writer(number) for number in range(4)], random.Random(0)
    server = start_server()
    path = create(server, "kept")
    for _ in range(int(os.environ.get("NEARFIELD_TEST_KILLS", "3"))):
        goal = sum(writer.writes for writer in writers) + chance.randrange(10, 80)
        with ThreadPoolExecutor(len(writers)) as threads:
            runs = [threads.submit(writer.run, server, path) for writer in writers]
            while sum(one.writes for one in writers) < goal and not wait(runs, timeout=0.002).done:
                pass
            server.process.kill()
        assert server.process.wait() == -signal.SIGKILL
        for run in runs:
            run.result()

        server = start_server()
        found = server.http.post(f"{path}/scroll", json={"limit": 100}).json()["result"]["points"]
        for writer in writers:
            writer.check({point["id"]: point["payload"]["version"] for point in found})
    server.stop()
    with nf.Collection(server.folder / "kept.nf", device="cpu", read_only=True) as kept:
        assert len(kept) == len(found)

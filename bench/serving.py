"""`nearfield serve` in a process of its own, and load on it from wrk, on the same machine."""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from bench.oracle import expect
from bench.results import UnavailableError

HOST = "127.0.0.1"
SCRIPT = Path(__file__).with_name("requests.lua")


@dataclass(frozen=True)
class Load:
    """What wrk saw. Times are in seconds."""

    requests: int
    seconds: float
    median: float
    p99: float
    errors: int


@dataclass(frozen=True)
class Route:
    """One route of a running server."""

    port: int
    path: str

    def results(self, bodies: Sequence[str]) -> Iterator[Any]:
        with closing(HTTPConnection(HOST, self.port)) as connection:
            for body in bodies:
                headers = {"Content-Type": "application/json"}
                connection.request("POST", self.path, body.encode(), headers)
                answer = json.load(connection.getresponse())
                expect(answer["status"] == "ok", f"the server answered {answer}")
                yield answer["result"]

    def load(self, bodies: Path, connections: int, threads: int, seconds: int) -> Load:
        """Each connection posts a line of `bodies` as soon as it has its last answer."""
        if shutil.which("wrk") is None:
            raise UnavailableError("wrk is not installed")
        options = [f"-c{connections}", f"-t{threads}", f"-d{seconds}", f"-s{SCRIPT}"]
        command = ["wrk", *options, f"http://{HOST}:{self.port}{self.path}", "--", str(bodies)]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        load = Load(**json.loads(output.splitlines()[-1]))
        expect(load.errors == 0, f"{load.errors} of {load.requests} requests failed")
        return load


@contextmanager
def serving(folder: Path, device: str) -> Iterator[int]:
    """Gives the port, once the server accepts connections."""
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    arguments = ["serve", str(folder), "--port", str(port), "--device", device]
    with subprocess.Popen([sys.executable, "-m", "nearfield", *arguments]) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.05)
            expect(server.poll() is None, "the server did not start")
            yield port
        finally:
            server.terminate()

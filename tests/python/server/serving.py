"""Starts servers on free ports of loopback.

The server is `python -m nearfield serve`, or the executable that NEARFIELD_TEST_SERVER names.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

EXECUTABLE = os.environ.get("NEARFIELD_TEST_SERVER")
COMMAND = [EXECUTABLE] if EXECUTABLE else [sys.executable, "-m", "nearfield", "serve"]


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.endswith("_KEY")}
    return kept | {f"NEARFIELD_{name.upper()}": value for name, value in variables.items()}


class Server:
    """A server's process. `http` is a client for it, which gives the `api_key` if there is one."""

    def __init__(self, folder, *options, command=COMMAND, **keys):
        self.folder = Path(folder)
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, str(folder), "--port", "0", *map(str, options)],
            env=environment(**keys),
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )
        announced = re.search(r"https?://\S+:(\d+)$", self.process.stdout.readline())
        assert announced, f"exit status {self.process.wait()}: {self.log()}"
        self.url, self.port = announced[0], int(announced[1])
        self.http = httpx.Client(
            base_url=self.url,
            headers={"api-key": keys["api_key"]} if keys.get("api_key") else {},
            timeout=60,
            trust_env=False,
            verify=False,  # Loading the system's certificates is slow.
        )

    def log(self):
        """What it has written to standard error."""
        self._errors.seek(0)
        return self._errors.read()

    def stop(self):
        """Sends SIGTERM, unless it has ended, and returns its exit status."""
        self.http.close()
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        has_ended = self.process.returncode is not None  # The test has waited for that.
        status, log = self.stop(), self.log()
        self.process.stdout.close()
        self._errors.close()
        assert has_ended or status == 0, f"exit status {status}: {log}"


def create(server, name, size=2):
    """Creates a collection, and returns the path of its points."""
    body = {"vectors": {"size": size, "distance": "Dot"}}
    server.http.put(f"/collections/{name}", json=body).raise_for_status()
    return f"/collections/{name}/points"


def points(*ids, **payload):
    return {"points": [{"id": one, "vector": [one, 1], "payload": payload} for one in ids]}


def metric(server, name):
    """The sum of a metric's samples, over all of its labels."""
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if re.match(rf"{name}\b", line))

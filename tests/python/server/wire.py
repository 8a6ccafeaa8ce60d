"""HTTP by hand, for what client libraries will not send."""

import http.client
import json
import socket
from dataclasses import dataclass


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def error(self):
        return json.loads(self.body)["status"]["error"]


def head(method, target, **headers):
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([f"{method} {target} HTTP/1.1", *lines, "", ""]).encode()


def request(method, target, body, **headers):
    text = json.dumps(body).encode()
    return head(method, target, content_length=len(text), **headers) + text


class Wire:
    """A connection to a test's own server."""

    def __init__(self, server, sent=b""):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")
        self.send(sent)

    def send(self, data):
        self.socket.sendall(data)

    def answer(self, *, has_body=True):
        status = int(self._input.readline().split()[1])
        headers = http.client.parse_headers(self._input)
        size = int(headers.get("content-length", 0)) if has_body else 0
        return Answer(status, headers, self._input.read(size))

    def is_closed(self):
        """Waits for the next byte, or for the end."""
        return self._input.read(1) == b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._input.close()
        self.socket.close()


def answer_to(server, data):
    with Wire(server, data) as wire:
        return wire.answer()

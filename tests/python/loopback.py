"""A web server on loopback, for the tests of downloads."""

import http.server
import threading
from contextlib import contextmanager


@contextmanager
def serving(handler, monkeypatch):
    """The server has its `url`, and a list of `requests` for the handler to fill."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(handler, "log_message", lambda *_: None)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()

import itertools
import os
from contextlib import ExitStack, closing

import pytest

from server.serving import Server

os.environ["no_proxy"] = "*"
DEVICE = os.environ.get("NEARFIELD_TEST_DEVICES", "cpu").split(",")[-1].strip()
NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The server that tests share, with its `url`, `port`, `folder` and a client, `http`."""
    with Server(tmp_path_factory.mktemp("served"), "--device", DEVICE) as shared:
        yield shared


@pytest.fixture(scope="session")
def client(server):
    """Qdrant's client for the shared server."""
    with closing(pytest.importorskip("qdrant_client").QdrantClient(server.url, timeout=60)) as ours:
        yield ours


@pytest.fixture
def name():
    """A name for a collection, which no other test has."""
    return f"collection-{next(NUMBERS)}"


@pytest.fixture
def start_server(tmp_path):
    """Starts a server for one test: `start_server("--read-only", folder=..., api_key=...)`."""
    with ExitStack() as servers:

        def start(*options, folder=tmp_path / "served", **settings):
            return servers.enter_context(Server(folder, "--device", DEVICE, *options, **settings))

        yield start

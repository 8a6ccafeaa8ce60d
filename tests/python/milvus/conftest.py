import itertools
import os

import pytest

pytest.importorskip("pymilvus")

from milvus.helpers import connect
from nearfield.milvus import Server

os.environ["no_proxy"] = "*"
DEVICE = os.environ.get("NEARFIELD_TEST_DEVICES", "cpu").split(",")[0].strip()
NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The folder of the server that tests share."""
    return tmp_path_factory.mktemp("milvus")


@pytest.fixture(scope="session")
def port(served):
    with Server(served, port=0, device=DEVICE) as server:
        yield server.port


@pytest.fixture(scope="session")
def client(port):
    with connect(port) as ours:
        yield ours


@pytest.fixture(scope="session")
def lite_port(tmp_path_factory):
    lite = pytest.importorskip("milvus_lite.adapter.grpc.server")
    folder = str(tmp_path_factory.mktemp("lite"))
    server, database, bound = lite.start_server_in_thread(folder, host="127.0.0.1", port=0)
    yield bound
    server.stop(0).wait()
    database.close()


@pytest.fixture(scope="session")
def lite(lite_port):
    """A client of Milvus Lite."""
    with connect(lite_port) as theirs:
        yield theirs


@pytest.fixture
def name():
    """A name for a collection, which no other test has."""
    return f"collection_{next(NUMBERS)}"

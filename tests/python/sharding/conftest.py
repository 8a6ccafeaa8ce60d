"""One cluster, and one corpus on it, for all the tests here."""

import pytest
import ray

from manual import ray_on_loopback
from nearfield.ray import _corpus
from sharding.shards import TIED, Inline, build


@pytest.fixture(scope="package", autouse=True)
def cluster(tmp_path_factory):
    """Its GPU is only a number to Ray."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ray_on_loopback(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # Read on import.
        ray.init(
            address="local",
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            num_cpus=2,
            num_gpus=1,
            resources={"TPU": 0},
            log_to_driver=False,
        )
    yield
    ray.shutdown()


@pytest.fixture
def inline(monkeypatch):
    """For what does not depend on where a shard runs."""
    monkeypatch.setattr(_corpus, "_Actor", Inline())
    monkeypatch.setattr("nearfield.ray._shard.configure", lambda threads: None)
    monkeypatch.setattr(ray, "kill", lambda actor: None)
    monkeypatch.setattr(ray, "cancel", lambda call: None)


@pytest.fixture(scope="package")
def sharded(cluster):
    with build(TIED) as corpus:
        yield corpus

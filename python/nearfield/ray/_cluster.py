"""Finds or starts the Ray cluster, and says what each shard gets of it."""

import logging
import math
import os
import site
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import ray

from nearfield._errors import DeviceError

# Keeping Ray on loopback relies on its internals. Add a release only after tracing its system calls
# in a network namespace.
_CHECKED_RELEASES = ("2.54", "2.61")
_LOCAL_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_GPU_PARTS = 10_000  # Ray counts a resource in this many parts.

_starting = threading.Lock()


def connect() -> None:
    """Uses this process's cluster, else the one that RAY_ADDRESS names, else starts one."""
    with _starting:
        if ray.is_initialized():
            return
        address = os.environ.get("RAY_ADDRESS") or "local"
        try:
            if address == "local":
                _start_local()
            else:
                ray.init(address=address)
        except (OSError, RuntimeError, ValueError) as error:
            raise DeviceError(f'the Ray cluster "{address}" cannot be used: {error}') from error


def session() -> object:
    """Equal between two calls if the actors that were made at the first can be reached."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return os.getpid(), context.get_node_id(), context.get_job_id()


class Share(NamedTuple):
    """What each shard gets."""

    device: str
    gpus: float
    threads: int


def share(device: str, shards: int) -> Share:
    """A whole GPU if enough are free, else the largest part of one that every shard can have."""
    cluster: Any = ray  # Its functions for resources have no types.
    resources = cluster.cluster_resources()
    threads = max(1, math.ceil(resources.get("CPU", 0) / shards))
    if device == "cpu" or not resources.get("GPU"):
        return Share(device, 0, threads)
    if free := int(cluster.available_resources().get("GPU", 0)):
        return Share(device, _GPU_PARTS // math.ceil(shards / free) / _GPU_PARTS, threads)
    if device != "auto":
        raise DeviceError(f'device is "{device}", but every GPU of the Ray cluster is reserved')
    logging.getLogger("nearfield").warning("no GPU of the Ray cluster is free: shards use the CPU")
    return Share("cpu", 0, threads)


def _start_local() -> None:
    if ".".join(ray.__version__.split(".")[:2]) not in _CHECKED_RELEASES:
        raise DeviceError(
            f"nearfield can keep a cluster of Ray {' or '.join(_CHECKED_RELEASES)} on loopback, "
            f"but this is Ray {ray.__version__}; call ray.init() first, with settings of your own"
        )
    with (
        _environment(**_LOCAL_ENVIRONMENT),
        # Ray read this from the environment when it was imported.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        _without_cloud_detection(),
    ):
        ray.init(
            address="local",
            include_dashboard=False,
            resources={"TPU": 0},  # Ray would ask the cloud about any that it found.
            _node_ip_address="127.0.0.1",
        )


@contextmanager
def _without_cloud_detection() -> Iterator[None]:
    """Ray's API server asks the clouds' metadata addresses where it is, even with statistics off,
    unless its home has a cluster's configuration. So it alone gets such a home: the workers need
    the user's, for packages and credentials.
    """
    from ray._private.node import Node  # noqa: PLC0415 (Only checked releases are sure to have it.)

    start: Any = Node.start_api_server

    def start_in_own_home(node: Any, **options: Any) -> None:
        home = Path(node.get_session_dir_path())
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        (home / ".ray").symlink_to(Path.home() / ".ray")  # Has the cluster's token, if it uses one.
        with _environment(HOME=str(home), PYTHONUSERBASE=site.getuserbase()):
            start(node, **options)

    with patch.object(Node, "start_api_server", start_in_own_home):
        yield


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    """Unlike patch.dict, this never empties the environment under other threads."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)

"""Starts a Ray cluster that stays on loopback, for a process that has none.

This is the only part of nearfield that relies on Ray's internals, or cares about its version.
"""

import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from nearfield._errors import DeviceError

# Add a release only after tracing its system calls in a network namespace.
_CHECKED_RELEASES = ("2.54", "2.61")
_LOCAL_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def start() -> None:
    if ".".join(ray.__version__.split(".")[:2]) not in _CHECKED_RELEASES:
        raise DeviceError(
            "there is no Ray cluster, and nearfield starts one only if it can keep it on loopback: "
            f"with Ray {' or '.join(_CHECKED_RELEASES)}, but this is Ray {ray.__version__}; "
            "call ray.init() first, or set RAY_ADDRESS to the address of a cluster"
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
            resources={"TPU": 0},  # Ray would query a cloud metadata address for any TPU it found.
            _node_ip_address="127.0.0.1",
        )


@contextmanager
def _without_cloud_detection() -> Iterator[None]:
    """Keeps Ray's API server from querying the clouds' metadata addresses.

    The server does so even with statistics off, unless its home folder has a cluster's
    configuration. So it alone gets such a home: the workers need the user's, for packages and
    credentials.
    """
    from ray._private.node import Node  # noqa: PLC0415 (Only checked releases are sure to have it.)

    start_api_server: Any = Node.start_api_server

    def start_in_own_home(node: Any, **options: Any) -> None:
        home = Path(node.get_session_dir_path())
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        (home / ".ray").symlink_to(Path.home() / ".ray")  # Has the cluster's token, if it uses one.
        with _environment(HOME=str(home), PYTHONUSERBASE=site.getuserbase()):
            start_api_server(node, **options)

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

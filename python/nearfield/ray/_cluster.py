"""Finds or starts the Ray cluster, and divides its resources among the shards."""

import logging
import math
import os
import threading
from typing import Any, NamedTuple

import ray

from nearfield._errors import DeviceError
from nearfield.ray import _local_cluster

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
                _local_cluster.start()
            else:
                ray.init(address=address)
        except (OSError, RuntimeError, ValueError) as error:
            raise DeviceError(f'the Ray cluster "{address}" cannot be used: {error}') from error


def session() -> object:
    """Identifies this process's connection to Ray. Its actors are reachable while it is equal."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return os.getpid(), context.get_node_id(), context.get_job_id()


class Share(NamedTuple):
    """The resources that each shard gets."""

    device: str
    gpus: float
    threads: int


def share(device: str, shards: int) -> Share:
    """Gives each shard a whole GPU if enough are free, else the largest equal fraction of one."""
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

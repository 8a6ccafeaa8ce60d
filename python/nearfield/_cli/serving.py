"""nearfield serve."""

import importlib
import logging
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack

from nearfield import Error, _core
from nearfield._cli.output import say
from nearfield._optional import require


def run(options: Namespace) -> None:
    if not hasattr(_core, "_Server"):
        raise Error("this copy of nearfield was built without its server: NEARFIELD_SERVER is off")
    if options.milvus_port is not None:
        require("pymilvus", "--milvus-port")
    api_key, read_key = (os.environ.get(f"NEARFIELD_{name}_KEY", "") for name in ("API", "READ"))
    logging.basicConfig(format="nearfield: %(message)s")
    logging.getLogger("nearfield").setLevel(logging.INFO)
    signals = _catch_stop_signals()

    with ExitStack() as running:
        server = _core._Server(
            options.folder, os.fsencode(api_key), os.fsencode(read_key), vars(options)
        )
        running.callback(server.flush_log)
        running.callback(server.stop)
        lines = [f"Serving {options.folder} with Qdrant's API at {server.url}"]
        if options.milvus_port is not None:
            milvus = importlib.import_module("nearfield.milvus").Server(
                options.folder,
                host=options.host,
                port=options.milvus_port,
                device=options.device,
                read_only=options.read_only,
                api_key=api_key or None,
                read_key=read_key or None,
                tls_cert=options.tls_cert,
                tls_key=options.tls_key,
            )
            running.callback(milvus.stop, options.drain_timeout)
            lines.append(f"Milvus's API is at {server.url.rpartition(':')[0]}:{milvus.port}")
        for line in (*lines, f"The dashboard is at {server.url}/dashboard"):
            say(line)
        sys.stdout.flush()
        while not signals:
            time.sleep(0.05)
            server.flush_log()


def _catch_stop_signals() -> list[int]:
    """Returns a list that gets SIGINT and SIGTERM. A second signal ends the process at once."""
    caught: list[int] = []

    def catch(number: int, _: object) -> None:
        caught.append(number)
        handle_with(signal.SIG_DFL)

    def handle_with(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    handle_with(catch)
    return caught

"""Handles Ctrl-C while the nearfield command imports the package, before `main` can catch it.

Importing this module installs a signal handler, and `finish` removes it. Programs other than the
command are left alone.
"""

import os
import signal
import sys
from contextlib import suppress


def _is_command() -> bool:
    """Whether this process is the command: its script or, after -m, its module is "nearfield"."""
    started = sys.orig_argv[-len(sys.argv) :]
    return bool(started) and started[0].rpartition(os.sep)[2] == "nearfield"


def _leave(*_: object) -> None:
    """Exits at once: a loading extension module would turn an exception into an ImportError."""
    os._exit(128 + signal.SIGINT)


def finish() -> None:
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    with suppress(ValueError):  # Only the main thread may set a handler.
        signal.signal(signal.SIGINT, _leave)

"""Ctrl-C while the nearfield command loads the package, which is before `main` can catch it.

Importing this module starts the watch, and `finish` ends it. Other programs are left alone.
"""

import os
import signal
import sys
from contextlib import suppress


def _is_command() -> bool:
    """What precedes the arguments is the script's path, or the module's name after -m."""
    started = sys.orig_argv[-len(sys.argv) :]
    return bool(started) and started[0].rpartition(os.sep)[2] == "nearfield"


def _leave(*_: object) -> None:
    """An extension module that is being loaded would turn an exception into an ImportError."""
    os._exit(128 + signal.SIGINT)


def finish() -> None:
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    with suppress(ValueError):  # Only the main thread may.
        signal.signal(signal.SIGINT, _leave)

"""The nearfield command. Its exit status is 0, 1 for a failure or 2 for wrong usage."""

import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

import nearfield as nf
from nearfield._cli.arguments import parse
from nearfield._cli.output import warn


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(sys.argv[1:] if arguments is None else arguments)
    # A command's module is imported only now, so that --help is quick.
    module, function = options.run.split(":")
    try:
        getattr(importlib.import_module(f"{__name__}.{module}"), function)(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (nf.Error, OSError, MemoryError) as error:
        warn(str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0

"""The nearfield command. Its exit status is 0, 1 for a failure or 2 for wrong usage."""

import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

import nearfield as nf


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _prepare_streams()
        return _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        _drop_unwritable_output()


def _run(arguments: Sequence[str]) -> int:
    # Modules are imported only now, so that Ctrl-C is caught, and --help is quick.
    from nearfield._cli.arguments import parse  # noqa: PLC0415
    from nearfield._cli.output import warn  # noqa: PLC0415

    options = parse(arguments)
    module, function = options.run.split(":")
    try:
        getattr(importlib.import_module(f"{__name__}.{module}"), function)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has gone, as `head` does.
        return 1
    except (nf.Error, OSError, MemoryError) as error:
        _drop_unwritable_output()
        warn(str(error) or "out of memory")
        return 1
    return 0


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The stream was closed, as by `>&-`.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            setattr(sys, name, os.fdopen(nowhere, "w", errors="backslashreplace", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.stderr.isatty():  # Loading a model draws progress bars too.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _drop_unwritable_output() -> None:
    """Discards output that cannot be written, or Python would flush it at exit and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

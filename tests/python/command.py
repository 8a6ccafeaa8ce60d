"""Runs the nearfield command in this process, and reads what it made."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

import nearfield as nf
from nearfield import _cli


class Result(NamedTuple):
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def nearfield(*arguments, status=0, stream=io.StringIO):
    out, err = stream(), stream()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            exit_status = _cli.main(list(map(str, arguments)))
        except SystemExit as error:
            exit_status = error.code
    if exit_status != status:
        pytest.fail(f"{arguments} exited with {exit_status}:\n{out.getvalue()}{err.getvalue()}")
    return Result(out.getvalue(), err.getvalue())


def contents(path):
    """The ids, vectors and metadata of a collection, in the order of their writing."""
    with nf.Collection(path, device="cpu", read_only=True) as collection:
        return [(one.id, one.vector.tolist(), one.metadata) for one in collection.records()]


def imported(path, *options):
    """The contents of a new collection with only this file in it."""
    collection = path.with_name("imported.nf")
    collection.unlink(missing_ok=True)
    nearfield("import", collection, path, *options)
    return contents(collection)


def refusal(path, *options):
    """The message of an import that must fail and leave nothing behind."""
    before = set(path.parent.iterdir())
    message = nearfield("import", path.with_name("refused.nf"), path, *options, status=1).err
    if set(path.parent.iterdir()) != before or path.name not in message:
        pytest.fail(f"a file was left behind, or {path.name} is not named: {message}")
    return message

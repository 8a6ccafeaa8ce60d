"""Data and helpers that the tests share."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf

METRICS = ["cosine", "dot", "euclidean"]
DIM = 24
DATA = Path(__file__).parents[1] / "data"
EMBEDDING_STAND_IN = Path(__file__).parent / "embedding_stand_in"


def normal(*shape, seed=0):
    """Random float32 values, read-only so that no test can spoil them for another."""
    values = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    values.flags.writeable = False
    return values


ROWS = normal(300, DIM, seed=1)
QUERIES = normal(7, DIM, seed=2)


@contextmanager
def refused(match, row=None):
    with pytest.raises(nf.InvalidArgument, match=match) as caught:
        yield
    if caught.value.row != row:
        pytest.fail(f"{caught.value!r} has row {caught.value.row}, not {row}")


def stages_of_opening(path, **options):
    """The stages that opening a file with a graph reports. "link" means that it built some."""
    stages = set()
    with nf.Collection(path, progress=lambda stage, *_: stages.add(stage), **options) as collection:
        assert len(collection.search(ROWS[0, : collection.info().dim], method="walk")) == 10
    return stages


class Foreign:
    """An array of another library, which offers DLPack and nothing else."""

    def __init__(self, array, device_type=1):
        self.array = array
        self.device_type = device_type

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def run_python(*arguments, typed="", **environment):
    """Run an interpreter to its end. The timeout only turns a hang into a failure."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        input=typed,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def run_script(source, **environment):
    """Run code, with np and nf imported, that must end cleanly. Returns the words it printed."""
    script = "import numpy as np\nimport nearfield as nf\n" + textwrap.dedent(source)
    result = run_python("-W", "ignore::DeprecationWarning", "-c", script, **environment)
    if result.returncode != 0 or result.stderr:
        pytest.fail(f"exit status {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout.split()

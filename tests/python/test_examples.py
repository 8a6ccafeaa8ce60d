"""The Python examples run. Those that take no input check their own results."""

import importlib.util
from pathlib import Path

import pytest

from support import run_python

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, device):
    result = run_python(EXAMPLES / name, NEARFIELD_DEVICE=device)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_similarity_walk_puts_the_film_in_order(device):
    assert f"on {device}" in run_example("similarity_walk.py", device)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_hard_negative_mining_learns_without_waiting_for_the_gpu(gpu):
    assert f"on {gpu}" in run_example("hard_negatives.py", gpu)

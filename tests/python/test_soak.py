"""A few seconds of the soak, so that it keeps working. `make soak` is the real thing."""

import subprocess
import sys
from pathlib import Path


def test_concurrent_writers_and_readers_stay_true_to_the_model(device):
    command = [sys.executable, "-m", "soak", "--rounds=2", "--seconds=1", f"--device={device}"]
    run = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    assert "true to the model" in run.stdout

"""The pictures that commands draw. Without matplotlib a command does all the rest."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nearfield as nf
from nearfield._cli.output import warn
from nearfield._optional import require


def draw(path: Path, inches: tuple[float, float], fill: Callable[[Any], None]) -> bool:
    """Saves the matplotlib Figure that `fill` draws. On failure, warns and returns False."""
    try:
        figure = require("matplotlib.figure", "drawing").Figure(inches, layout="constrained")
        fill(figure)
        figure.savefig(path, dpi=120)
    except (nf.Error, OSError) as error:
        warn(f"{path} was not written: {error}")
        return False
    return True

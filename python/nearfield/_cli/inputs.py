"""What the commands share in opening collections."""

from pathlib import Path

import nearfield as nf
from nearfield._cli.output import progress


def open_existing(
    path: Path, *, device: str = "cpu", read_only: bool = True, model: str | None = None
) -> nf.Collection:
    if not path.exists():
        raise nf.StorageError(f"{path} does not exist; `nearfield import` makes a collection")
    if path.is_file() and not path.stat().st_size:  # A writer would turn it into a collection.
        raise nf.StorageError(f"{path} is empty, and not a collection")
    with progress() as bar:
        return nf.Collection(path, device=device, read_only=read_only, model=model, progress=bar)

"""nearfield devices."""

from argparse import Namespace

import nearfield as nf
from nearfield._cli.output import say, say_fields, say_json


def run(options: Namespace) -> None:
    missing = [backend for backend in nf.backends() if not backend.available]
    if options.json:
        for record in (*nf.devices(), *missing):
            say_json({name: getattr(record, name) for name in dir(record) if name[0] != "_"})
        return
    for device in nf.devices():
        say(f"{device.id}: {device.name}")
        details = {
            "memory": _memory(device),
            "architecture": device.architecture,
            "compute units": device.compute_units,
            "driver": device.driver,
            "PCI id": device.pci_id,
            "features": " ".join(device.features),
        }
        say_fields(details, indent="  ")
    for backend in missing:
        say(f"{backend.name} is not available: {backend.reason}")


def _memory(device: nf.DeviceInfo) -> str:
    sizes = {"in all": device.total_memory, "free": device.free_memory}
    return ", ".join(
        f"{size / 2**30:.1f} GiB {name}" for name, size in sizes.items() if size is not None
    )

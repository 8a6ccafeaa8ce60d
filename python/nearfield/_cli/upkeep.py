"""nearfield info, check, backup, restore, compact and index: commands for a whole collection."""

from argparse import Namespace

import nearfield as nf
from nearfield._cli.inputs import open_existing
from nearfield._cli.output import counted, in_units, progress, say, say_fields, say_json
from nearfield._settings import NAMED_SETTINGS, settings_of


def info(options: Namespace) -> None:
    with open_existing(options.file) as collection:
        found = collection.info()
    counts = {"records": found.records, "deleted": found.deleted, "unlinked": found.unlinked}
    fields = {"path": str(found.path), **counts, "dim": found.dim, **settings_of(found)}
    if options.json:
        say_json(fields | {"file_bytes": found.file_bytes})
        return
    del fields["fields"], fields["model"], fields["model_revision"]
    for field, details in (("index", "hnsw"), ("storage", "quantized")):
        if stated := fields.pop(details, None):
            fields[field] += f" ({', '.join(f'{name}={value}' for name, value in stated.items())})"
    fields["records"] = f"{found.records:,}"
    fields["deleted"] = f"{found.deleted:,}, awaiting compaction" if found.deleted else None
    fields["unlinked"] = f"{found.unlinked:,}, awaiting linking" if found.unlinked else None
    if "" not in found.fields:
        fields |= dict.fromkeys(NAMED_SETTINGS)
    revision = f" (revision {found.model_revision})" if found.model_revision else ""
    say_fields(fields | {"model": found.model and found.model + revision})
    for name, spec in found.fields.items():
        say_fields({"field": name and f"{name}: {spec!r}"})
    say_fields({"size": in_units(found.file_bytes)})


def check(options: Namespace) -> None:
    if options.recover:
        _recover(options)
        return
    with progress() as bar:
        records = nf.Collection.check(options.file, progress=bar)
    say(f"{options.file} is sound, and has {counted(records, 'record')}.")


def _recover(options: Namespace) -> None:
    with progress() as bar:
        records = nf.Collection._recover(options.file, options.recover, progress=bar)
    say(
        f"Saved {counted(records, 'record')} to {options.recover}: "
        f"{options.file} as of its last commit before any damage."
    )


def backup(options: Namespace) -> None:
    with open_existing(options.file) as collection, progress() as bar:
        collection.backup(options.copy, progress=bar)
        records = len(collection)
    say(f"Copied {counted(records, 'record')} to {options.copy}.")


def restore(options: Namespace) -> None:
    with progress() as bar:
        nf.Collection.restore(options.copy, options.file, progress=bar)
    say(f"Restored {options.file} from {options.copy}.")


def compact(options: Namespace) -> None:
    with open_existing(options.file, device=options.device, read_only=False) as collection:
        before = collection.info()
        with progress() as bar:
            collection.compact(progress=bar)
            collection.settle(progress=bar)
    say(
        f"Removed {counted(before.deleted, 'deleted row')}. {options.file} went from "
        f"{in_units(before.file_bytes)} to {in_units(options.file.stat().st_size)}."
    )


def set_index(options: Namespace) -> None:
    with open_existing(options.file, device=options.device, read_only=False) as collection:
        if collection.info().index != options.index:
            with progress() as bar:
                collection.set_index(options.index, progress=bar)
    say(f"{options.file} has the index {options.index}.")

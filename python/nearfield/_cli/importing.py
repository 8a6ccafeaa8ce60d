"""nearfield import and export."""

import shlex
from argparse import Namespace

import nearfield as nf
import nearfield.io
from nearfield._cli.inputs import open_existing
from nearfield._cli.output import counted, progress, say, showing_log
from nearfield._files import extension_of, records_beside
from nearfield._settings import NAMED_SETTINGS
from nearfield.io._source import READERS

_OPTIONS = (
    "format",
    "id_column",
    "vector_column",
    "columns",
    "types",
    "metadata",
    "encoding",
    "skip_bad",
    "text",
    "model",
    *NAMED_SETTINGS,
    "device",
)


def run(options: Namespace) -> None:
    if extension_of(options.file) in READERS:
        options.parser.error(f"the collection comes first, but {options.file} looks like an input")
    given = {name: getattr(options, name) for name in _OPTIONS}
    try:
        with progress() as bar, showing_log(bar):
            result = nearfield.io.import_into(options.file, options.inputs, progress=bar, **given)
    except nf.InvalidArgument as error:
        command = f"run `nearfield index {shlex.quote(str(options.file))} {options.index}`"
        raise nf.InvalidArgument(str(error).replace("call set_index", command)) from None
    info = result.info
    is_prose = result.changed_files or result.unchanged_files or result.removed_files
    dim = f"{info.dim} dimensions, " if info.dim else ""
    settings = f"{dim}{info.metric}, {info.storage}, {info.index}"
    if not info.dim and "text" in info.fields:
        settings = "keywords only"
    notes = _of_files(result) if is_prose else _of_rows(result)
    say(f"{', '.join(notes)}. {options.file} has {info.records:,}: {settings}.")


def _of_files(result: nearfield.io.ImportResult) -> list[str]:
    written = f"{counted(result.imported, 'passage')} of {counted(result.changed_files, 'file')}"
    others = {
        "unchanged": result.unchanged_files,
        "removed": result.removed_files,
        "skipped": result.skipped,
    }
    return [
        f"Imported {written}",
        *(f"{counted(count, 'file')} {state}" for state, count in others.items() if count),
    ]


def _of_rows(result: nearfield.io.ImportResult) -> list[str]:
    notes = [f"Imported {counted(result.imported, 'record')}"]
    if result.numbered:
        notes.append(f"numbered {result.numbered[0]} to {result.numbered[-1]}")
    if result.replaced:
        notes.append(f"of which {result.replaced:,} replaced one with the same id")
    if result.skipped:
        notes.append(f"and skipped {counted(result.skipped, 'bad row')}")
    return notes


def export(options: Namespace) -> None:
    output, kind = options.output, extension_of(options.output)
    with open_existing(options.file) as collection, progress() as bar:
        count = nearfield.io.export(collection, output, where=options.where, progress=bar)
        found, usual = collection.info(), nf.Collection(device="cpu").info()
    beside = f" and {records_beside(output)}" if kind == ".npy" else ""
    say(f"Exported {counted(count, 'record')} to {output}{beside}.")
    flags = [
        f"--{name}={getattr(found, name)}"
        for name in NAMED_SETTINGS
        if getattr(found, name) != getattr(usual, name)
    ]
    texts = {name: field for name, field in found.fields.items() if isinstance(field, nf.Text)}
    if "text" in texts:
        flags.append(f"--text={texts['text'].key}")
    if found.model:
        flags.append(f"--model={found.model}")
    if kind not in (".csv", ".jsonl", ".npy"):
        return
    if flags:
        say(f"This format does not store settings: import it with {shlex.join(flags)}")
    for name, field in texts.items():
        if (name, field) != ("text", nf.Text(field.key)):
            say(f"This format does not store the field {name!r}: make it again as {field!r}")

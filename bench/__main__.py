"""Checks and times nearfield against its peers and the machine's limits."""

import argparse
import faulthandler
import os
import sys
from pathlib import Path

from bench import photo_sift, text_set
from bench.context import Context, Settings
from bench.groups import GROUPS
from bench.machine import describe_machine, usable_cores
from bench.report import Report
from bench.runner import run_group


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="groups:\n" + "\n".join(f"  {group.name:10}{group.title}" for group in GROUPS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="the groups to run (default: all)")
    add("--only", action="append", metavar="TEXT", help="cases with this in the name; repeatable")
    add("--list", action="store_true", help="name the cases and run nothing")
    add("--quick", action="store_true", help="tiny shapes, to try the benchmark itself")
    add("--profile", action="store_true", help="show Searcher.measure for each search")
    add("--device", default="cuda", help="where the GPU groups run (default: %(default)s)")
    add("--threads", type=int, default=usable_cores(), help="CPU threads, for every contestant")
    add("--photos", type=Path, default=photo_sift.DEFAULT_FOLDER, help="Photo-SIFT's photographs")
    add(
        "--dictionaries",
        type=Path,
        default=text_set.DEFAULT_FOLDER,
        help="the folder of dictd/ and wordnet/",
    )
    add(
        "--model",
        default=text_set.DEFAULT_MODEL,
        help="embeds Text, Wide, Tokens and SciFact: a name or folder",
    )
    add("--linguistic-data", type=Path, metavar="DIR", help="the lexicons' and treebank's folder")
    add("--scifact", type=Path, metavar="DIR", help="SciFact's folder, in BEIR's layout")
    add(
        "--programs",
        type=Path,
        default=Path("build/release/bench"),
        help="the built C++ benchmarks",
    )
    add("--output", type=Path, default=Path("build/bench"), help="a folder, or a .json file")
    arguments = parser.parse_args()
    known = [group.name for group in GROUPS]
    for name in arguments.groups:
        if name not in known:
            parser.error(f"there is no group {name!r}; choose from {', '.join(known)}")
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def main() -> int:
    """Returns 1 if a case failed. A missed target does not count: targets name their hardware."""
    arguments = parse_arguments()
    groups = [
        group.matching(arguments.only or [""])
        for group in GROUPS
        if not arguments.groups or group.name in arguments.groups
    ]
    groups = [group for group in groups if group.cases]
    if not groups:
        print("no case matches; --list names them", file=sys.stderr)
        return 2
    if arguments.list:
        print("\n".join(f"{group.name:10}{case.name}" for group in groups for case in group.cases))
        return 0

    faulthandler.enable()
    # OpenMP reads this once, as PyTorch or FAISS loads. FAISS is several times slower without it.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # LanceDB would log two warnings for each hybrid query, which slows it.
    os.environ.setdefault("LANCEDB_LOG", "error")
    settings = Settings(
        device=arguments.device,
        threads=arguments.threads,
        quick=arguments.quick,
        profile=arguments.profile,
        photos=arguments.photos,
        dictionaries=arguments.dictionaries,
        model=arguments.model,
        programs=arguments.programs,
        linguistic_data=arguments.linguistic_data,
        scifact=arguments.scifact,
    )
    context = Context(settings)
    report = Report(arguments.output, settings, describe_machine())
    for group in groups:
        run_group(group, context, report)
    report.finish()
    return 1 if report.has_failures else 0


if __name__ == "__main__":
    sys.exit(main())

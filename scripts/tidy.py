"""Runs clang-tidy on the project's C++ and CUDA sources, or on those that are named.

Without names, it checks the sources in their unity batches, which is ten times as quick.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "lint"
SOURCE_FOLDERS = ("bench", "examples", "python", "semantics", "src", "tests")

# clang declares this load for only some of the types that CUDA has it for.
MISSING_LOAD = "template <class T> __device__ T __ldcg(const T*);\n"
CUDA_PRELUDE = BUILD / "cuda_prelude.h"


def configure(folder: Path, parts: list[str], *given: str) -> list[dict[str, str]]:
    options = [*given, *(f"-DNEARFIELD_BUILD_{part}=ON" for part in parts)]
    cmake = ["cmake", "-S", str(ROOT), "-B", str(folder), "-G", "Ninja", "--log-level=WARNING"]
    subprocess.run(cmake + options, check=True)
    return list(json.loads((folder / "compile_commands.json").read_text()))


def compile_commands(in_batches: bool) -> dict[Path, list[str]]:
    """Configure every part of the project, and return one command for each source or batch."""
    common = ("-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON", f"-DNEARFIELD_UNITY_BUILD={in_batches}")
    python = f"-DPython_EXECUTABLE={sys.executable}"
    entries = [
        *configure(BUILD, ["BENCH", "EXAMPLES", "PYTHON", "TESTS"], python, *common),
        *configure(
            BUILD / "emulator", ["EMULATOR", "FUZZERS", "TESTS"], "-DNEARFIELD_CUDA=OFF", *common
        ),
        *configure(BUILD / "hip", [], "-DNEARFIELD_HIP=ON", *common),
    ]
    CUDA_PRELUDE.write_text(MISSING_LOAD)

    commands: dict[Path, list[str]] = {}
    checked: set[Path] = set()
    for entry in entries:  # The first command wins: it compiles the kernels for a real GPU.
        if sources := our_sources(Path(entry["file"])) - checked:
            commands[Path(entry["file"])] = shlex.split(entry["command"])
            checked |= sources
    return commands


def our_sources(file: Path) -> set[Path]:
    """The project's own sources in a unity batch, or in a file that is compiled alone."""
    is_batch = file.parent.name == "Unity"
    sources = map(Path, re.findall('#include "(.+)"', file.read_text())) if is_batch else [file]
    folders = [ROOT / folder for folder in SOURCE_FOLDERS]
    return {source for source in sources if any(map(source.is_relative_to, folders))}


def is_nvcc(command: list[str]) -> bool:
    return Path(command[0]).name == "nvcc"


def clang_flags(command: list[str]) -> list[str]:
    """The flags that decide what a source means, in a form that clang takes."""
    flags = ["-std=c++20"]
    for previous, flag in itertools.pairwise(command):
        if previous in ("-isystem", "-include"):
            flags += [previous, flag]
        elif flag.startswith(("-D", "-I")) and flag != "-DNDEBUG":
            flags.append(flag)
    if not is_nvcc(command):
        return ["-xc++", *flags]

    flags.append("-D__CUDA_ARCH_LIST__=900")  # Only nvcc defines it.
    flags += ["-include", str(CUDA_PRELUDE), f"--cuda-path={cuda_toolkit()}"]
    flags += ["-isystem", f"{cuda_toolkit()}/include/cccl"]  # nvcc looks there by itself.
    return ["-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version", *flags]


def cuda_toolkit() -> str:
    """Where CMake found the toolkit. nvcc itself may be a link or a wrapper elsewhere."""
    found = next(BUILD.glob("CMakeFiles/*/CMakeCUDACompiler.cmake")).read_text()
    return found.partition('CMAKE_CUDA_COMPILER_TOOLKIT_ROOT "')[2].partition('"')[0]


def check(source: Path, command: list[str]) -> bool:
    # Older clang-tidy also walks the system's headers, which takes five times as long.
    tidy = ["clang-tidy-22", "--quiet", str(source), "--", *clang_flags(command)]
    result = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    commands = {
        source: command
        for source, command in compile_commands(in_batches=not options.paths).items()
        if any(source.is_relative_to(path.resolve()) for path in options.paths or [ROOT])
    }
    if not commands:
        parser.error("the build compiles no source in those paths")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(check, commands, commands.values()))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} sources and batches are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

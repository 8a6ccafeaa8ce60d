"""Measures which lines of the C++ code the tests run, and fails if a goal is missed."""

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "coverage"
RESULTS = BUILD / "results"
FOLDERS = ("include", "python/bindings", "semantics", "src")

LEAST_PERCENT = 95

# Every line of these must run. A name stands for a source and its header.
PATHS = {
    "search": {
        "src/index/arrays": "results",
        "src/index/filter": "bitmap eligibility",
        "src/index/placement": "failover",
        "src/index/search": "merger planner query search segment_search sharded_search",
        "src/backends/cpu": "prefiltered_scan row_batch scan scan_queries scanner shortlists",
        "src/backends/cpu/kernels": "codes-inl direct-inl product-inl",
        "src/backends/cpu/graph": "beam ranker visited walk walker",
        "src/backends/gpu": "scan",
        "src/backends/gpu/batch": "batch_scan epilogue expand prefilter refine settle",
        "src/backends/gpu/kernels": "direct_scan rounds scoring selector sort",
        "src/backends/gpu/graph": "beam ranker visited walk walk_plan walker",
        "src/collection/filter": "filter",
    },
    "write": {
        "src/collection/engine": "backlog collection engine maintenance",
        "src/collection/state": "compaction edits state state_file",
        "src/collection/records": "metadata record_store",
        "src/index/build": "segment_builder",
        "src/store": "database draft",
        "src/store/legacy": "sqlite tables writer_lock",
    },
}

# These need a GPU to run and its toolkit to compile. Their host code counts as not covered.
GPU_ONLY = [
    f"src/backends/gpu/{folder}" for folder in ("batch/hopper", "platform/cuda", "platform/hip")
]

TESTS = "cpp/nearfield_tests"
EMULATED = "emulator/nearfield_emulator_tests"
# Each is a program, the tests that it runs, and its NEARFIELD_TEST_ variables.
CPP_RUNS: list[tuple[str, str, dict[str, str]]] = [
    (TESTS, "*", {"DEVICES": "cpu", "SMALL": "1"}),
    (TESTS, "*/cpu", {"DEVICES": "cpu", "SMALL": "1", "CPU_TARGET": "WORST"}),
    (TESTS, "Inputs.*:Large.ALongScan*:Order.*:Planner.*:Precision.*", {"DEVICES": "cpu"}),
    (TESTS, "*/vulkan", {"DEVICES": "vulkan", "SMALL": "1"}),
    (TESTS, "*/vulkan_cramped", {"DEVICES": "vulkan-cramped", "SMALL": "1"}),
    (TESTS, "Operations.*", {"DEVICES": "vulkan", "SMALL": "1", "VALIDATE": "1"}),
    (f"{EMULATED}_32", "*", {"DEVICES": "emulator,emulator-cramped"}),
    (f"{EMULATED}_64", "Codes*:Order.*", {"DEVICES": "emulator"}),  # It has no tensor cores.
    ("fuzz/nearfield_replay", "*", {}),
]
# Their subject is Python code, or they take long and add no line.
SKIPPED_PYTHON_TESTS = (
    "sharding test_cli* test_docs* test_examples* test_fashion_mnist* test_import* "
    "test_langchain* test_llama_index* test_ray* test_sklearn* test_soak*"
)

Lines = dict[int, bool]
"""Whether each line of code in a file ran."""


def run(*command: str | Path, **environment: str) -> None:
    subprocess.run(command, cwd=ROOT, env=os.environ | environment, check=True)


def build(jobs: int) -> None:
    parts = ("BUILD_EMULATOR", "BUILD_PYTHON", "BUILD_TESTS", "SEMANTICS", "VULKAN")
    options = {f"NEARFIELD_{part}": "ON" for part in parts} | {
        "NEARFIELD_CUDA": "OFF",
        "CMAKE_BUILD_TYPE": "Coverage",
        "CMAKE_CXX_COMPILER": "g++",
        "CMAKE_PROJECT_INCLUDE": str(ROOT / "cmake" / "Coverage.cmake"),
        "Python_EXECUTABLE": sys.executable,
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    run("cmake", "-B", BUILD, "-G", "Ninja", "--log-level=WARNING", *definitions)
    programs = sorted({Path(program).name for program, _, _ in CPP_RUNS})
    run("cmake", "--build", BUILD, f"-j{jobs}", "--target", "nearfield_python", *programs)

    # The notes of objects that only earlier builds had would count as code that never ran.
    commands = (BUILD / "compile_commands.json").read_text()
    for notes in BUILD.rglob("*.gcno"):
        if f"{notes.relative_to(BUILD).with_suffix('.o')} " not in commands:
            notes.unlink()


def instrumented_python() -> Path:
    """An interpreter with this one's packages, but with the nearfield that was just built."""
    folder = BUILD / "venv"
    venv.create(folder, clear=True, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    # A folder that is added in this way comes last, and its editable installs do not take effect.
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    install = ("--install", BUILD, "--component", "python", "--prefix", packages)
    run("cmake", *install, CMAKE_INSTALL_MODE="ABS_SYMLINK")
    return folder / "bin" / "python"


def run_tests() -> None:
    for counters in BUILD.rglob("*.gcda"):
        counters.unlink()
    shutil.rmtree(RESULTS, ignore_errors=True)
    for program, tests, variables in CPP_RUNS:
        run(
            BUILD / "tests" / program,
            "--gtest_brief=1",
            f"--gtest_filter={tests}",
            f"--gtest_output=json:{RESULTS}/",
            **{f"NEARFIELD_TEST_{name}": value for name, value in variables.items()},
        )
    skipped = [f"--ignore-glob=tests/python/{name}" for name in SKIPPED_PYTHON_TESTS.split()]
    run(instrumented_python(), "-m", "pytest", "-qrf", *skipped, NEARFIELD_TEST_DEVICES="cpu")


def source_of(path: Path) -> list[str]:
    return (ROOT / path).read_text().splitlines()


def measure() -> dict[Path, Lines]:
    """A line of a template or a header has run if it has in any instance.

    This reads gcov's JSON. Its text, which gcovr reads before GCC 14, leaves out the lambdas of
    templates.
    """
    files: dict[Path, Lines] = {}
    for notes in BUILD.rglob("*.gcno"):
        gcov = ["gcov", "--json-format", "--stdout", str(notes)]
        output = subprocess.run(gcov, cwd=BUILD, capture_output=True, check=True).stdout
        for file in json.loads(output)["files"]:
            path = (BUILD / file["file"]).resolve()
            if any(path.is_relative_to(ROOT / folder) for folder in FOLDERS):
                lines = files.setdefault(path.relative_to(ROOT), {})
                for line in file["lines"]:
                    number = line["line_number"]
                    lines[number] = lines.get(number, False) or line["count"] > 0
    # A lone brace is no code, though it may hold the destructors for an exception.
    return {
        path: {number: lines[number] for number in lines.keys() & code_lines(path)}
        for path, lines in files.items()
    }


def code_lines(path: Path) -> set[int]:
    """Those with a word outside comments, directives and the names of namespaces."""
    is_code = re.compile(r"(?!\s*(#|namespace |\W*//)).*\w").match
    return {number for number, text in enumerate(source_of(path), 1) if is_code(text)}


def sources_in(folders: Iterable[str], *suffixes: str) -> list[Path]:
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in found if path.name.endswith(suffixes))


def missed(lines: Lines) -> str:
    """The lines that did not run, such as "3, 7-9"."""
    runs = itertools.groupby(sorted(lines), lines.__getitem__)
    gaps = [list(numbers) for has_run, numbers in runs if not has_run]
    return ", ".join(f"{gap[0]}-{gap[-1]}" if gap[1:] else str(gap[0]) for gap in gaps)


def print_row(name: str, files: Iterable[Lines]) -> float:
    """Returns the percentage."""
    flags = [has_run for lines in files for has_run in lines.values()]
    percent = 100 * sum(flags) / len(flags)
    print(f"{name:<34}{len(flags):>7,}{flags.count(False):>9,}{percent:>9.1f}%")
    return percent


def files_of_path(name: str, files: dict[Path, Lines]) -> list[Path]:
    found: list[Path] = []
    for folder, stems in PATHS[name].items():
        for stem in stems.split():
            matches = [path for path in files if path.with_suffix("") == Path(folder, stem)]
            if not matches:
                sys.exit(f"the {name} path names {folder}/{stem}, which was not measured")
            found += matches
    return found


def check_lines(files: dict[Path, Lines]) -> list[str]:
    print("\nLines that did not run:")
    for path, lines in sorted(files.items()):
        if gaps := missed(lines):
            print(f"  {path}: {gaps if any(lines.values()) else 'all'}")

    faults = []
    print(f"\n{'':<34}{'Lines':>7}{'Missed':>9}{'Covered':>10}")
    for folder in sorted({path.parent for path in files}):
        print_row(str(folder), (files[path] for path in files if path.parent == folder))
    print()
    for name in PATHS:
        paths = files_of_path(name, files)
        print_row(f"The {name} path", (files[path] for path in paths))
        faults += [
            f"on the {name} path, {path} misses {gaps}"
            for path in paths
            if (gaps := missed(files[path]))
        ]
    if print_row("All", files.values()) < LEAST_PERCENT:
        faults.append(f"fewer than {LEAST_PERCENT}% of all lines ran")
    return faults


def check_errors(files: dict[Path, Lines]) -> list[str]:
    """Each code must be thrown by a line that ran, and be seen by an EXPECT_ERROR that ran."""
    header = (ROOT / "include" / "nearfield" / "error.h").read_text()
    codes = re.findall(r"^ +(k\w+),", header, re.MULTILINE)
    covered = "\n".join(
        text
        for path, lines in files.items()
        for number, text in enumerate(source_of(path), 1)
        if lines.get(number)
    )
    thrown = re.findall(r"(?:fail|throw \w+)\(ErrorCode::(k\w+)", covered)
    results = "".join(path.read_text() for path in RESULTS.iterdir())

    faults = []
    print(f"\n{'':<22}{'Lines that threw it':>19}{'Tests that assert it':>23}")
    for value, code in enumerate(codes):
        tests = results.count(f'"asserts_error_{value}"')
        print(f"{code:<22}{thrown.count(code):>19}{tests:>23}")
        if code not in thrown or tests == 0:
            faults.append(f"{code} is not both thrown and asserted")
    return faults


def report(files: dict[Path, Lines]) -> list[str]:
    """Returns the goals that were missed."""
    kernels = sources_in(GPU_ONLY, ".cuh", "prefilter.cu")
    for path in sources_in(FOLDERS, ".cc", ".cu") + sources_in(GPU_ONLY, ".h"):
        if path not in files and path not in kernels:
            files[path] = dict.fromkeys(code_lines(path), False)  # More than gcov would count.
    faults = check_lines(files)

    print("\nNot counted, since they are neither host code nor on the emulator:")
    for path in kernels:
        print(f"  {path}: {len(source_of(path))} lines")
    shaders = sources_in(["src/backends/vulkan"], ".comp", ".glsl")
    print(f"  Vulkan's shaders: {sum(len(source_of(path)) for path in shaders):,} lines")
    return faults + check_errors(files)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--report-only", action="store_true", help="report on what has run in build/coverage so far"
    )
    options = parser.parse_args()

    try:
        if not options.report_only:
            build(options.jobs)
            run_tests()
        faults = report(measure())
    except subprocess.CalledProcessError as error:
        faults = [f"{' '.join(map(str, error.cmd[:3]))} failed"]
    print()
    for fault in faults or ["every goal is met"]:
        print(f"coverage: {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

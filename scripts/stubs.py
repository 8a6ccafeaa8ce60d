"""Generates the compiled module's type stubs from the installed bindings: run `make stubs`.

The stubs are committed, so that mypy and editors work in a checkout that has not been built.
tests/python/test_stubs.py fails if they differ from what this script generates.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PATTERNS = ROOT / "python" / "stubs.pattern"
HEADER = "# Generated from python/bindings by `make stubs`. Do not edit.\n\n"

# Every parameter lets None through to the bindings, which say better than nanobind what is wrong
# with it. So nanobind ends every parameter's type with "| None", though None is valid only where
# it is the default.
INVALID_NONE = re.compile(r" \| None(?=[,)]| = (?!None))")


def generate(module: str, stub: Path, *options: str) -> None:
    stubgen = [sys.executable, "-m", "nanobind.stubgen", "--quiet", "--include-private"]
    subprocess.run([*stubgen, *options, "-m", module, "-o", str(stub)], check=True)
    lines = [
        INVALID_NONE.sub("", line) if line.lstrip().startswith("def ") else line
        for line in stub.read_text().splitlines(keepends=True)
    ]
    stub.write_text(HEADER + "".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=ROOT / "python", help="where to write"
    )
    package = parser.parse_args().folder / "nearfield"
    generate("nearfield._core", package / "_core.pyi", f"--pattern-file={PATTERNS}")
    generate("nearfield._core._semantics", package / "semantics" / "_native.pyi")


if __name__ == "__main__":
    main()

"""Installs the wheel of dist/ in a fresh environment outside the checkout, and searches there."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_WHEEL_BYTES = 25_000_000
CARRIED_LIBRARIES = ("libhwy", "libpugixml", "libsimdjson", "libstemmer", "libutf8proc")
# Python may have loaded the system's too. The wheel's have a hash after the hyphen.
CARRIED_OPENSSL = ("libcrypto-", "libssl-")
NOTICES = (
    "highway",
    "nanobind",
    "openssl",
    "pugixml",
    "robin_map",
    "simdjson",
    "snowball",
    "utf8proc",
    "xxhash",
)
# The toolkit's libraries, but not the driver's, which a machine with a GPU does load.
TOOLKIT_LIBRARY = re.compile(r"lib(cu(?!da\.|dadebugger)|nv(rtc|JitLink|ToolsExt|tx)|nccl)")

# Runs in the fresh environment. Row i is the point (i, 1), so its neighbours are plain to see.
PROBE = """
import json
import numpy as np
import nearfield as nf
import nearfield.semantics

points = np.array([[i, 1] for i in range(10)], dtype=np.float32)
np.save("vectors.npy", points)
rows = nf.Corpus(points, metric="euclidean").search(points[:1], k=3).rows[0].tolist()
with nf.Collection("probe.nf", metric="euclidean") as collection:
    collection.upsert(list("abcdefghij"), points, [{"odd": i % 2} for i in range(10)])
    ids = [hit.id for hit in collection.search(points[0], k=3, where={"odd": 1})]

with open("/proc/self/maps") as maps:
    mapped = {line[line.index("/"):].strip() for line in maps if "/" in line}
built = [backend.name for backend in nf.backends() if backend.built]
print(json.dumps({"rows": rows, "ids": ids, "mapped": sorted(mapped), "built": built}))
"""


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"check_package: {complaint}")


@dataclass(frozen=True)
class Environment:
    """A virtual environment in a temporary folder, which is also where its programs run."""

    folder: Path

    @property
    def programs(self) -> Path:
        return self.folder / "venv" / "bin"

    def install(self, requirement: str) -> None:
        """Install as a user would: with their settings and compilers, but none of our tools."""
        path = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(ROOT)]
        variables = {**os.environ, "PATH": os.pathsep.join(path), "PYTHONPATH": ""}
        pip = [str(self.programs / "pip"), "install", "--quiet", "--disable-pip-version-check"]
        # A wheel that pip has cached would say nothing about this build.
        fresh = [] if requirement.endswith(".whl") else ["--no-cache-dir"]
        result = subprocess.run(
            [*pip, *fresh, requirement], cwd=self.folder, env=variables, check=False
        )
        require(result.returncode == 0, f"pip could not install {requirement}")

    def run(self, program: str, *arguments: str) -> str:
        """Return a program's output. It sees no compiler, toolkit or library path."""
        result = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            env={"HOME": str(self.folder), "PATH": str(self.programs)},
            capture_output=True,
            text=True,
            check=False,
        )
        require(result.returncode == 0, f"{program} {arguments[0]} failed:\n{result.stderr}")
        return result.stdout


@contextmanager
def fresh_environment() -> Iterator[Environment]:
    with tempfile.TemporaryDirectory(prefix="nearfield-") as name:
        folder = Path(name).resolve()
        require(not folder.is_relative_to(ROOT), "TMPDIR must be outside the checkout")
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        yield Environment(folder)


def check_libraries(mapped: list[Path], environment: Environment, self_contained: bool) -> None:
    def require_origin(stem: str, inside: bool) -> None:
        copies = [path for path in mapped if path.name.startswith(stem)]
        origin = "the installed package" if inside else "the system"
        require(
            copies and all(path.is_relative_to(environment.folder) == inside for path in copies),
            f"{stem} must be loaded from {origin}, but is loaded from {list(map(str, copies))}",
        )

    require_origin("_core.", inside=True)
    require_origin("libsqlite3", inside=False)
    if self_contained:
        for stem in (*CARRIED_LIBRARIES, *CARRIED_OPENSSL):
            require_origin(stem, inside=True)
    for path in mapped:
        require(not TOOLKIT_LIBRARY.match(path.name), f"{path} of the CUDA toolkit is loaded")
        require(not path.is_relative_to(ROOT), f"{path} of the checkout is loaded")


def check_command(environment: Environment) -> None:
    environment.run("nearfield", "import", "x.nf", "vectors.npy")
    output = environment.run("nearfield", "search", "x.nf", "--id", "0", "-k", "3", "--json")
    ids = [str(json.loads(line)["id"]) for line in output.splitlines()]
    require(ids == ["1", "2", "3"], f"`nearfield search` should find 1, 2 and 3:\n{output}")


def check_install(requirement: str, *, self_contained: bool = False) -> list[str]:
    """Install and search. Return the names of the back ends that the installed copy has."""
    start = time.monotonic()
    with fresh_environment() as environment:
        environment.install(requirement)
        found = json.loads(environment.run("python", "-c", PROBE))
        require(found["rows"] == [0, 1, 2], f"a corpus found the wrong rows: {found['rows']}")
        require(found["ids"] == ["b", "d", "f"], f"a filter found the wrong ids: {found['ids']}")
        check_libraries([Path(path) for path in found["mapped"]], environment, self_contained)
        check_command(environment)
    built: list[str] = found["built"]
    seconds = time.monotonic() - start
    print(f"{requirement}: installed and searched in {seconds:.0f} s; built for {', '.join(built)}")
    return built


def check_wheel(wheel: Path) -> None:
    size = wheel.stat().st_size
    require(size <= MAX_WHEEL_BYTES, f"{wheel.name} has {size:,} bytes, over {MAX_WHEEL_BYTES:,}")

    with zipfile.ZipFile(wheel) as archive:
        names = [Path(name) for name in archive.namelist()]
    package = ROOT / "python"
    expected = [
        *(str(path.relative_to(package)) for path in package.glob("nearfield/**/*.py")),
        "nearfield/_core.pyi",
        "nearfield/py.typed",
        "nearfield/semantics/_native.pyi",
        "licenses/LICENSE",
        "licenses/NOTICE",
        *(f"licenses/third-party/{name}.txt" for name in NOTICES),
    ]
    missing = [file for file in expected if not any(name.match(file) for name in names)]
    require(not missing, f"{wheel.name} lacks {', '.join(missing)}")

    built = check_install(str(wheel), self_contained=True)
    require("vulkan" in built or not shutil.which("glslc"), "the wheel has no Vulkan back end")
    cuda_is_default = shutil.which("nvcc") and "NEARFIELD_CUDA" not in os.getenv("CMAKE_ARGS", "")
    require(
        "cuda" in built or not cuda_is_default,
        "nvcc is here, but the wheel has no CUDA back end: run `make clean` and build again",
    )


def check_sdist_contents(sdist: Path) -> None:
    """In a git checkout, the sdist must have every tracked file but git's and CI's own."""
    if not (ROOT / ".git").exists():
        return
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    tracked = {name for name in listing.split("\0") if (ROOT / name).is_file()}
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    missing = sorted(name for name in tracked - packed if not name.startswith((".ci/", ".git")))
    require(not missing, f"{sdist.name} lacks {', '.join(missing)}: see sdist.include")


def built_package(pattern: str) -> Path:
    found = list((ROOT / "dist").glob(pattern))
    require(len(found) == 1, f"dist/ must hold exactly one {pattern}: run `make wheel`")
    return found[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sdist", action="store_true", help="also compile and try the sdist")
    parser.add_argument("--git", action="store_true", help="also the last commit, by its git URL")
    options = parser.parse_args()

    sdist = built_package("nearfield-*.tar.gz")
    check_sdist_contents(sdist)
    check_wheel(built_package("nearfield-*.whl"))
    if options.sdist:
        check_install(str(sdist))
    if options.git:
        check_install(f"git+{ROOT.as_uri()}")


if __name__ == "__main__":
    main()

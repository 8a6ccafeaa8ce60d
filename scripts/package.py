"""Builds the sdist and a self-contained wheel in dist/."""

import argparse
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"

# Two copies of SQLite in one process break each other's file locks, so the wheel shares the
# system's with Python's sqlite3 module. The libraries that it does carry get names of their own,
# so its OpenSSL never takes the place of Python's, which may be another version.
SYSTEM_LIBRARY = "libsqlite3.so.0"


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def opening_comment(header: Path) -> str:
    comment, end, _ = header.read_text().partition("*/")
    return f"{comment}{end}\n"


def nanobind_file(name: str) -> Path:
    files = importlib.metadata.files("nanobind") or []
    return next(Path(file.locate()) for file in files if file.match(name))


def third_party_notices() -> dict[str, str]:
    """The notices of the code that the wheel carries, from the packages that it is built with."""
    try:
        return {
            "highway": Path("/usr/share/doc/libhwy-dev/copyright").read_text(),
            "openssl": Path("/usr/share/doc/libssl-dev/copyright").read_text(),
            "pugixml": Path("/usr/share/doc/libpugixml-dev/copyright").read_text(),
            "simdjson": Path("/usr/share/doc/libsimdjson-dev/copyright").read_text(),
            "snowball": Path("/usr/share/doc/libstemmer-dev/copyright").read_text(),
            "utf8proc": Path("/usr/share/doc/libutf8proc-dev/copyright").read_text(),
            "xxhash": opening_comment(Path("/usr/include/xxhash.h")),
            "nanobind": nanobind_file("*.dist-info/licenses/LICENSE").read_text(),
            "robin_map": opening_comment(nanobind_file("tsl/robin_map.h")),
        }
    except FileNotFoundError as error:
        sys.exit(
            f"package: the wheel must carry the notice in {error.filename}, which is missing. "
            "Build it on Debian or Ubuntu; `pip wheel .` makes one for this machine alone."
        )


def add_notices(wheel: Path, notices: dict[str, str], scratch: Path) -> None:
    """Write the wheel to dist/ with the notices among its licences."""
    run_module("wheel", "unpack", "--dest", scratch, wheel)
    (licences,) = scratch.glob("*/*.dist-info/licenses")
    folder = licences / "third-party"
    folder.mkdir()
    for name, text in notices.items():
        (folder / f"{name}.txt").write_text(text)
    run_module("wheel", "pack", "--dest-dir", DIST, licences.parent.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, which is kept and reused")
    build = parser.parse_args().build.resolve()
    notices = third_party_notices()
    DIST.mkdir(exist_ok=True)
    for earlier in DIST.glob("nearfield-*"):
        earlier.unlink()

    with tempfile.TemporaryDirectory() as folder:
        built, repaired, unpacked = (Path(folder, step) for step in ("built", "repaired", "files"))
        settings = [
            "--no-isolation",  # The build's paths stay the same, so it is incremental.
            f"--config-setting=build-dir={build}",
            "--config-setting=cmake.define.NEARFIELD_GPUS=all",
        ]
        run_module("build", "--sdist", "--wheel", *settings, "--outdir", built, ROOT)
        (sdist,), (wheel,) = built.glob("*.tar.gz"), built.glob("*.whl")

        run_module("auditwheel", "repair", "--exclude", SYSTEM_LIBRARY, "-w", repaired, wheel)
        (wheel,) = repaired.glob("*.whl")
        add_notices(wheel, notices, unpacked)
        shutil.move(sdist, DIST)

    for package in sorted(DIST.glob("nearfield-*")):
        print(f"{package.relative_to(ROOT)}: {package.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()

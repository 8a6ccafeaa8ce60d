"""The examples in README.md and docs/ run and print what they show, and the links resolve."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import manual
from support import EMBEDDING_STAND_IN, run_python

pytestmark = pytest.mark.usefixtures("folder")

PAGES = manual.pages()
BLOCKS = [block for page in PAGES for block in manual.blocks(page)]
SCRIPTS = [block for block in BLOCKS if block.language in {"python", "console"}]
PROGRAMS = [block for block in BLOCKS if block.language == "cpp"]

TUTORIAL = manual.ROOT / "docs" / "tutorial.md"
BUILD = manual.ROOT / "build" / "release"
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(manual LANGUAGES CXX)
find_package(nearfield REQUIRED)
file(GLOB sources *.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE nearfield::nearfield
    $<TARGET_NAME_IF_EXISTS:nearfield::server>)
endforeach()
"""


def name_of(page):
    return page.relative_to(manual.ROOT).as_posix()


def for_each_page(pages):
    return pytest.mark.parametrize("page", sorted(set(pages)), ids=name_of)


def toy_downloads():
    """Lays out corpus.conllu, and a cache in which `fetch` finds nothing left to download."""
    from linguistic import SOURCES, TREEBANK, semantics  # noqa: PLC0415 (It may skip the test.)

    Path("corpus.conllu").symlink_to(TREEBANK)
    for name, place in semantics._fetch.places("nearfield-cache/nearfield/semantics").items():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(SOURCES[name])
    return {"XDG_CACHE_HOME": Path("nearfield-cache").resolve()}


def run_page(page, *options, device="cpu", **extra):
    # The last keeps LangChain from sending traces, whatever the developer's environment says.
    environment = {"PATH": PATH, "NEARFIELD_DEVICE": device, "LANGSMITH_TRACING_V2": "false"}
    environment |= {"PYTHONPATH": EMBEDDING_STAND_IN, "SENTENCE_TRANSFORMERS_HOME": "models"}
    if page.name == "ray.md":
        environment |= manual.ray_on_loopback(Path.cwd())
    if page.name == "semantics.md":
        environment |= toy_downloads()
    return run_python(manual.__file__, page, *options, **environment, **extra)


@for_each_page(
    block.page for block in SCRIPTS if "gpu" not in block.marks and block.page != TUTORIAL
)
def test_the_examples_run(page):
    result = run_page(page)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_tutorial_ends_with_a_search_of_a_folder():
    """A few files stand in for the reader's folder."""
    folder = Path("docs/guides")
    (folder / "garden").mkdir(parents=True)
    (folder / "garden/spring.md").write_bytes(b"# Spring\r\n\r\nSow lentils\r\nin April.\r\n")
    (folder / "supper.txt").write_text("Knead the dough.\n\n\n\nAdd crème fraîche.\n", "utf-8")
    (folder / "operations.md").write_text("# Running a collection\n## Backups\nBack up your data.")
    result = run_page(TUTORIAL, typed="when to sow lentils\n")
    assert result.returncode == 0, result.stdout + result.stderr
    prompt, _, hits = result.stdout.partition("\n")
    assert prompt.startswith("3 passages.")
    assert hits.startswith("docs/guides/garden/spring.md:3\nSpring\n\nSow lentils\nin April.\n")


@for_each_page(block.page for block in SCRIPTS if "gpu" in block.marks)
@pytest.mark.usefixtures("torch")
def test_the_examples_for_a_gpu_run(page, gpu):
    result = run_page(page, "--gpu", device=gpu)
    assert result.returncode == 0, result.stdout + result.stderr


def run_tool(*command):
    environment = os.environ | {"PATH": PATH, "NEARFIELD_DEVICE": "cpu"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        pytest.fail(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def target(block):
    return f"{block.page.stem}_{block.line}"


@pytest.fixture(scope="module")
def cpp_build(tmp_path_factory):
    """A project with a target for each program, which finds the installed library as users do."""
    if not (BUILD / "CMakeCache.txt").exists() or not shutil.which("cmake", path=PATH):
        pytest.skip("the C++ examples need CMake, and the build that `make test` makes")
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    for block in PROGRAMS:
        source = f'#line {block.line + 1} "{block.page}"\n{block.code}'
        (folder / f"{target(block)}.cc").write_text(source, encoding="utf-8")
    prefix, build = folder / "prefix", folder / "build"
    run_tool("cmake", "--install", BUILD, "--component", "development", "--prefix", prefix)
    run_tool("cmake", "-S", folder, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    return build


@pytest.mark.parametrize("block", PROGRAMS, ids=str)
def test_the_cpp_examples_run(block, cpp_build):
    run_tool("cmake", "--build", cpp_build, "--target", target(block))
    printed = run_tool(cpp_build / target(block))
    assert manual.matches(manual.shown_output(block.code, "//") or "...", printed), printed


def test_no_example_escapes_by_a_misspelt_fence():
    allowed = {(language,) for language in manual.RUN | manual.NOT_RUN}
    allowed |= {("python", "gpu"), ("console", "gpu")}
    assert [str(block) for block in BLOCKS if (block.language, *block.marks) not in allowed] == []
    assert [page.name for page in PAGES if "```" in manual.prose(page)] == []


@for_each_page([*PAGES, manual.ROOT / "CHANGELOG.md"])
def test_the_links_resolve(page):
    assert list(manual.broken_links(page)) == []


def linked_from(page):
    return {(page.parent / link.partition("#")[0]).resolve() for link in manual.links(page)}


def test_the_readme_leads_to_an_index_of_every_page():
    readme, *pages = PAGES
    assert manual.INDEX.resolve() in linked_from(readme)
    listed = linked_from(manual.INDEX) | {manual.INDEX.resolve()}
    assert [name_of(page) for page in pages if page.resolve() not in listed] == []


def fenced(language, *lines):
    return "\n".join([f"```{language}", *lines, "```\n"])


def test_blocks_share_their_names_and_their_folder(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        fenced("python", "word = 'shared'")
        + fenced("python", ">>> twice = word * 2", ">>> twice", "'shared...'")
        + fenced("python", "open('word', 'w').write(twice)")
        + fenced("console", "$ cat \\", "  word", "...shared", "$ cat >done <<END", "> 1", "> END")
        + fenced("console", "$ nearfield no-such-command", "...", "nearfield: error: ...")
        + fenced("python gpu", "1 / 0")
        + fenced("sh", "false")
    )
    result = run_page(page)
    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "done").read_text() == "1\n"


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        (fenced("python", "pass", "1 / 0"), 'page.md", line 3'),
        (fenced("python gpu", "1 / 0"), "ZeroDivisionError"),
        (fenced("python", ">>> 1 + 1", "3"), "page.md:1: the output differs"),
        (fenced("python", "print(1 + 1)", "# Output:", "# 3"), "It printed:\n2"),
        (fenced("console", "$ echo one", "two"), "printed:\none"),
        (fenced("console", "$ echo one"), "printed:\none"),
        (fenced("console", "$ false", "..."), "exited with 1"),
        (fenced("console", "echo one"), "must start with"),
    ],
)
def test_a_wrong_example_is_caught(block, complaint, tmp_path):
    (tmp_path / "page.md").write_text(block)
    result = run_page(tmp_path / "page.md", "--gpu")
    assert result.returncode == 1
    assert complaint in result.stderr


def test_a_broken_link_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        '# What `"auto"` does\n## Twice\n## Twice\n'
        "[good](#what-auto-does) [good](page.md#twice-1) `[code](none)` [far](https://localhost/)\n"
        '[bad](page.md#twice-2) ![bad](none.svg) <img src="none.png">\n'
        + fenced("sh", "# Comment", "[code](none)")
        + "[bad](#comment)\n"
    )
    assert list(manual.broken_links(page)) == [
        "page.md#twice-2",
        "none.svg",
        "none.png",
        "#comment",
    ]

"""Reads the pages of the manual. As a script, runs one page's Python and console examples.

    python manual.py PAGE [--gpu]

They run in order, in the current folder and in one namespace. The conventions are in
docs/internals/testing.md.
"""

import contextlib
import doctest
import io
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs" / "README.md"
RUN = {"python", "console", "cpp"}
NOT_RUN = {"sh", "cmake", "sql", "text"}

FENCE = re.compile(r"^( *)(`{3,})([^`\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
# A command goes on after a backslash, and on lines that start with the shell's second prompt.
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n(?:>(?: .*)?\n)*)", re.MULTILINE)
# The one way for an example to fail is to show the message of the command line.
COMPLAINT = re.compile(r"^nearfield[ a-z]*: ", re.MULTILINE)
LENIENCE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@dataclass(frozen=True)
class Block:
    page: Path
    line: int  # Of the opening fence.
    language: str
    marks: tuple[str, ...]
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        language, *marks = fence[3].split() or [""]
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(page, line, language, tuple(marks), textwrap.dedent(fence[4]))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The targets of links and images, in Markdown or HTML, other than those with a scheme."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    found = re.findall(r'(?:\]\(|^\[[^\]]+\]: +|\b(?:src|href)=")([^\s)"]+)', text, re.MULTILINE)
    return [target for target in found if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """The names that GitHub gives to the headings."""
    names = []
    for heading in re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        names.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
    return {
        f"{name}-{repeat}" if repeat else name
        for name in names
        for repeat in range(names.count(name))
    }


def broken_links(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def matches(shown, printed):
    return doctest.OutputChecker().check_output(shown, printed, LENIENCE)


def ray_on_loopback(home):
    """The environment in which a new Ray cluster contacts no other address, whoever starts it."""
    # Without this file Ray asks the clouds' metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        "HOME": str(home),
        "RAY_ADDRESS": "local",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def shown_output(code, comment):
    """What the comment lines after `Output:` show, or None. `comment` starts such a line."""
    _, shows_output, lines = code.partition(f"{comment} Output:\n")
    return re.sub(f"^{comment}", "", lines, flags=re.MULTILINE) if shows_output else None


def run_script(block, namespace):
    program = compile("\n" * block.line + block.code, block.page, "exec")
    shown = shown_output(block.code, "#")
    if shown is None:
        exec(program, namespace)
        return
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(program, namespace)
    if not matches(shown, printed.getvalue()):
        sys.exit(f"{block}: the page shows:\n{shown}It printed:\n{printed.getvalue()}")


def run_doctest(block, namespace):
    test = doctest.DocTestParser().get_doctest(
        block.code, namespace, str(block), str(block.page), block.line
    )
    runner = doctest.DocTestRunner(verbose=False, optionflags=LENIENCE)
    failures, _ = runner.run(test, clear_globs=False)
    namespace.update(test.globs)
    if failures:
        sys.exit(f"{block}: the output differs")


def run_console(block):
    before, *parts = COMMAND.split(block.code)
    if before.strip():
        sys.exit(f"{block}: a console block must start with `$ `")
    for command, shown in zip(parts[::2], parts[1::2], strict=True):
        result = subprocess.run(
            ["bash", "-c", re.sub(r"\n> ?", "\n", command)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        is_failure_hidden = result.returncode != 0 and not COMPLAINT.search(shown)
        if is_failure_hidden or not matches(shown, result.stdout):
            sys.exit(
                f"{block}: $ {command}The page shows:\n{shown}"
                f"It exited with {result.returncode}, and printed:\n{result.stdout}"
            )


def run(page, has_gpu):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if "gpu" in block.marks and not has_gpu:
            continue
        if block.language == "python" and block.code.startswith(">>>"):
            run_doctest(block, namespace)
        elif block.language == "python":
            run_script(block, namespace)
        elif block.language == "console":
            run_console(block)


if __name__ == "__main__":
    run(Path(sys.argv[1]), has_gpu="--gpu" in sys.argv[2:])

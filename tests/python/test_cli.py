"""The nearfield command, but for import and export."""

import json
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from command import Terminal, contents, nearfield
from nearfield import _fashion_mnist
from support import run_python, run_script

pytestmark = pytest.mark.usefixtures("folder")

PNG = b"\x89PNG"
HOSTILE = "\x1b]0;title\x07\r\n\u202e\x9b"


@pytest.fixture
def line(folder):
    """Record n is at (n, 0)."""
    with nf.Collection("line.nf", metric="euclidean", device="cpu") as collection:
        collection.add(range(10), [[n, 0] for n in range(10)], [{"odd": n % 2} for n in range(10)])
    return "line.nf"


def found_ids(*arguments):
    return "".join(one["id"] for one in nearfield(*arguments, "--json").objects)


def test_a_search_prints_an_object_for_each_result(line, device):
    found = nearfield("search", line, "--vector", "-0.1,0", "-k", 2, "--json", "--device", device)
    assert found.objects == [
        {"query": 0, "id": "0", "score": 0.1, "metadata": {"odd": 0}},
        {"query": 0, "id": "1", "score": 1.1, "metadata": {"odd": 1}},
    ]


def test_a_search_by_id_leaves_that_record_out(line):
    assert nearfield("search", line, "--id", 4, "-k", 2).out.splitlines() == [
        "rank  id  distance  metadata",
        '   1  3          1  {"odd": 1}',
        '   2  5          1  {"odd": 1}',
    ]
    assert found_ids("search", line, "--id", 4, "--where", '{"odd": 0}') == "2608"
    assert nearfield("search", line, "--id", 4, "--where", '{"odd": 2}').out == "No records.\n"


def test_a_bad_query_in_a_file_is_named_by_its_line(line):
    Path("q.csv").write_text("x,y\n1,2\n\n3,inf\n")
    assert "q.csv: line 4 " in nearfield("search", line, "--queries", "q.csv", status=1).err


def test_get_takes_ids_a_filter_or_both(line):
    record = {"id": "3", "vector": [3, 0], "metadata": {"odd": 1}}
    assert nearfield("get", line, 3, "--json").objects == [record]
    assert found_ids("get", line, 7, 2) == "72"
    assert found_ids("get", line, "--where", '{"odd": 1}') == "13579"
    assert found_ids("get", line, 7, 2, 1, "--where", '{"odd": 1}') == "71"
    assert found_ids("get", line, "--where", '{"odd": 1}', 7, 2) == "7"
    result = nearfield("get", line, 3, "x", status=1)
    assert ("[3, 0]" in result.out, "no record with the id 'x'" in result.err) == (True, True)


def test_delete_takes_the_same_and_never_everything_by_accident(line):
    nearfield("delete", line, status=2)
    assert "remove the file" in nearfield("delete", line, "--where", "{}", status=2).err
    assert "Deleted 1 record." in nearfield("delete", line, 0, "x").out
    assert "Deleted 1 record." in nearfield("delete", line, 1, 2, "--where", '{"odd": 1}').out
    assert "Deleted 4 records." in nearfield("delete", line, "--where", '{"odd": 0}').out
    assert [name for name, _, _ in contents(line)] == list("3579")


def test_info_follows_deleting_compacting_and_indexing(line):
    def info(*names):
        return [nearfield("info", line, "--json").objects[0][name] for name in names]

    nearfield("delete", line, 0)
    assert info("records", "deleted", "dim", "metric", "hnsw") == [9, 1, 2, "euclidean", None]
    assert "Removed 1 deleted row." in nearfield("compact", line).out
    nearfield("index", line, "hnsw")
    assert info("records", "deleted", "index") == [9, 0, "hnsw"]
    assert re.search(r"index +hnsw \(m=16,", nearfield("info", line).out)
    assert found_ids("search", line, "--id", 1, "-k", 3, "--ef", 20) == "234"


def test_check_tells_a_sound_file_from_a_damaged_one(line):
    assert nearfield("check", line).out == "line.nf is sound, and has 10 records.\n"
    Path(line).write_bytes(Path(line).read_bytes().replace(b'{"odd":1}', b'{"odd":2}', 1))
    assert 'line.nf" is damaged' in nearfield("check", line, status=1).err


COMMANDS = [
    ["search", "--id", 0],
    ["get", 0],
    ["export", "out.jsonl"],
    ["info"],
    ["check"],
    ["delete", 0],
    ["compact"],
    ["index", "hnsw"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_only_import_makes_a_collection(command, folder):
    assert "typo.nf" in nearfield(command[0], "typo.nf", *command[1:], status=1).err
    (folder / "empty.nf").touch()
    assert "empty.nf" in nearfield(command[0], "empty.nf", *command[1:], status=1).err
    assert [(path.name, path.stat().st_size) for path in folder.iterdir()] == [("empty.nf", 0)]


def test_commands_that_read_work_beside_an_exclusive_writer_and_the_others_say_so(line):
    with nf.Collection(line, exclusive=True):
        for name, *arguments in COMMANDS[:5]:
            nearfield(name, line, *arguments)
        for name, *arguments in COMMANDS[5:]:
            assert "writer" in nearfield(name, line, *arguments, status=1).err


def test_commands_write_beside_another_writer(line):
    with nf.Collection(line) as writer:
        writer.add("new", [9, 9])
        nearfield("delete", line, "new")
        nearfield("compact", line)
        nearfield("index", line, "hnsw")
        assert ("new" in writer, writer.info().deleted, writer.info().index) == (False, 0, "hnsw")


def test_users_text_cannot_steer_the_terminal():
    path = f"{HOSTILE}.nf"
    with nf.Collection(path) as collection:
        collection.add(HOSTILE, [1], [{HOSTILE: HOSTILE}])
    Path("t.jsonl").write_text(json.dumps({"vector": [1], HOSTILE: 1}))
    results = [
        nearfield("search", path, "--vector", 1),
        nearfield("get", path, HOSTILE, HOSTILE * 2, status=1),
        nearfield("get", path, HOSTILE, "--json"),
        nearfield("info", path),
        nearfield("import", path, "t.jsonl"),
        nearfield("info", path, HOSTILE, status=2),
    ]
    for result in results:
        assert "title" in result.out + result.err
        assert (result.out + result.err).replace("\n", "").isprintable()
    assert results[2].objects[0]["metadata"] == {HOSTILE: HOSTILE}


def test_a_table_lines_up_and_is_cut_only_on_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    with nf.Collection("c.nf") as collection:
        collection.add(["日本", "e\u0301"], [[1], [2]], [{"text": "long " * 20}, {"a": 1}])
    assert nearfield("get", "c.nf", "--where", "{}", stream=Terminal).out.splitlines() == [
        "id    vector  metadata",
        '日本  [1]     {"text": "long long lon...',
        'e\u0301     [2]     {"a": 1}',
    ]
    assert "long " * 20 in nearfield("get", "c.nf", "日本").out


def test_a_reader_that_leaves_early_causes_no_complaint(line):
    np.save("queries.npy", np.ones((5000, 2)))
    command = [sys.executable, "-m", "nearfield", "search", line, "--queries", "queries.npy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"query")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        ("delete line.nf 1 >&-", 0, ""),
        ("get line.nf 1 2>&-", 0, ""),
        ("--help >/dev/full", 0, ""),
        ("info line.nf >/dev/full", 1, "nearfield: [Errno 28] No space left on device\n"),
    ],
)
def test_an_output_that_is_closed_or_full_causes_no_traceback(line, command, status, complaint):
    shell = ["sh", "-c", f'"$0" -m nearfield {command}', sys.executable]
    result = subprocess.run(shell, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (status, complaint)


CTRL_C = "import signal; signal.raise_signal(signal.SIGINT)"


@pytest.fixture
def interruptible():
    """A shell's background jobs ignore SIGINT, and so would their children."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("module", ["numpy", "argparse"])
@pytest.mark.parametrize(
    "command", [["-m", "nearfield"], [Path(sysconfig.get_path("scripts"), "nearfield")]]
)
def test_ctrl_c_while_the_command_loads_causes_no_traceback(command, module, folder):
    Path(f"{module}.py").write_text(CTRL_C)
    result = run_python(*command, "devices", PYTHONPATH=folder)
    assert (result.returncode, result.stderr) == (130, "")


@pytest.mark.usefixtures("interruptible")
def test_other_programs_get_their_keyboard_interrupt():
    Path("nearfield").write_text(f"import nearfield; {CTRL_C}")
    assert run_python("nearfield").stderr.endswith("KeyboardInterrupt\n")
    Path("numpy.py").write_text(CTRL_C)
    assert "KeyboardInterrupt" in run_python("-c", "import nearfield", "nearfield").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "required"),
        (["--id", 1, "--vector", 1], 2, "not allowed"),
        (["--id", 1, "-k", 0], 2, "whole number of at least 1"),
        (["--id", 1, "--js"], 2, "unrecognized"),
        (["--vector", "1,x"], 2, "'x', which is not a number"),
        (["--id", 1, "--where", "{odd: 1}"], 2, "not JSON"),
        (["--id", 1, "--where", "null"], 2, "not an object"),
        (["--id", 1, "--where", '{"a": 1, "a": 2}'], 2, "repeats a key"),
        (["--id", 1, "--where", '{"a": {"$regex": 1}}'], 1, "$regex"),
        (["--id", "x"], 1, "no record with the id 'x'"),
        (["--id", "\udcff"], 1, "must be a Unicode string"),
        (["--vector", "1,2,3"], 1, "dimension 3"),
        (["--id", 1, "--device", "abacus"], 1, "abacus"),
    ],
)
def test_a_mistake_gets_a_message_and_its_status(line, arguments, status, message):
    result = nearfield("search", line, *arguments, status=status)
    assert (result.out, message in result.err) == ("", True)


@pytest.mark.parametrize("arguments", [[], ["serve"], ["demo", "--fast"]])
def test_wrong_usage_exits_with_2(arguments):
    assert nearfield(*arguments, status=2).err.startswith("usage: nearfield")


def test_help_loads_no_reader_and_no_command():
    loaded = run_script("""
        import sys
        from nearfield import _cli
        try:
            _cli.main(["--help"])
        except SystemExit:
            print(*sys.modules)
    """)
    assert "usage:" in loaded
    assert {"pyarrow", "matplotlib", "nearfield._files", "nearfield._cli.demo"}.isdisjoint(loaded)


def test_the_version_is_the_library_s():
    assert run_python("-m", "nearfield", "--version").stdout == f"nearfield {nf.__version__}\n"


def test_devices_lists_each_device_and_each_missing_back_end():
    output = nearfield("devices").out
    assert all(f"{device.id}: {device.name}" in output for device in nf.devices())
    assert all(backend.reason in output for backend in nf.backends())
    listed = nearfield("devices", "--json").objects
    missing = [backend.name for backend in nf.backends() if not backend.available]
    assert [one.get("id", one["name"]) for one in listed] == [d.id for d in nf.devices()] + missing


@pytest.mark.usefixtures("fashion_mnist")
def test_the_demo_shows_the_whole_product_on_real_data(device, monkeypatch, folder):
    monkeypatch.setenv("NEARFIELD_DEVICE", device)
    output = nearfield("demo").out
    assert f"60,000 pictures of 784 pixels on {device}" in output
    assert "Zalando" in output
    assert "Ankle boot" in output
    assert "2,000 of 2,000 neighbours" in output
    assert re.search(r"[\d,]+ queries a second", output)
    assert float(re.search(r"finds ([\d.]+)% of the exact", output)[1]) > 97
    assert re.search(r"\n *Ankle boot( +Sandal){4}\n", output)
    assert "59,997 records and their graph" in output
    assert [path.read_bytes()[:4] for path in folder.iterdir()] == [PNG]


def test_the_demo_fails_plainly_on_damaged_data(folder):
    for file in _fashion_mnist._FILES:
        (folder / file.name).write_text("not pictures")
    result = run_python("-m", "nearfield", "demo", NEARFIELD_DATA=folder)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"nearfield: .* is damaged .*\n", result.stderr)

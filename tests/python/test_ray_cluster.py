"""How nearfield.ray comes by a cluster."""

import json
import os
import re
from pathlib import Path

import pytest
import ray

import nearfield as nf
from manual import ROOT, ray_on_loopback
from nearfield.ray import ShardedCorpus, _cluster
from support import ROWS, run_python, run_script

REPORT = """
import json, os, pathlib
from nearfield.ray import ShardedCorpus
import ray
import psutil  # Ray brings it.

corpus = ShardedCorpus([[1, 0], [0, 1]], shards=1, device="cpu")
report = {"rows": corpus.search([0, 1], 2).rows.tolist(), "addresses": []}
for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
    try:
        for socket in getattr(process, "net_connections", process.connections)():
            report["addresses"] += [end.ip for end in (socket.laddr, socket.raddr) if end]
        if any(word.endswith("dashboard.py") for word in process.cmdline()):
            report["server"] = process.environ()
    except psutil.NoSuchProcess:
        pass
report["config"] = pathlib.Path(report["server"]["HOME"], "ray_bootstrap_config.yaml").read_text()
read_home = corpus._shards[0].actor.__ray_call__.remote(lambda _: os.environ["HOME"])
report["homes"] = [os.environ["HOME"], ray.get(read_home)]
print(json.dumps(report))
"""


def test_a_cluster_of_our_own_stays_on_loopback(tmp_path):
    # The environment would keep it there anyway, so that a failure contacts nothing either.
    result = run_python("-c", REPORT, **ray_on_loopback(tmp_path))
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["rows"] == [1, 0]
    assert {address.removeprefix("::ffff:") for address in report["addresses"]} == {"127.0.0.1"}
    assert report["server"]["HOME"] != str(tmp_path)
    assert report["config"] == "max_workers: 0\n"
    assert report["homes"] == [str(tmp_path)] * 2


@pytest.fixture
def starts(monkeypatch):
    """The arguments of ray.init and what it would have seen, without starting anything."""

    def init(**options):
        constants = ray._private.ray_constants
        calls.append((options, dict(os.environ), constants.ENABLE_RAY_CLUSTER))

    calls = []
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return calls


def test_a_cluster_of_our_own_ignores_the_environment_and_leaves_it_as_it_was(starts, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before = dict(os.environ)
    _cluster.connect()
    [(options, environment, is_reachable)] = starts
    assert (options["address"], options["_node_ip_address"]) == ("local", "127.0.0.1")
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"
    assert environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert not is_reachable
    assert os.environ == before


def test_the_cluster_that_the_environment_names_is_used(starts, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    _cluster.connect()
    assert [options for options, _, _ in starts] == [{"address": "127.0.0.1:6379"}]


def test_an_unchecked_release_is_not_started(starts, monkeypatch):
    monkeypatch.setattr(ray, "__version__", "2.5.4")
    with pytest.raises(
        nf.DeviceError, match=r"this is Ray 2\.5\.4; call ray\.init\(\) first, or set RAY_ADDRESS"
    ):
        ShardedCorpus(ROWS, shards=2)
    assert starts == []


@pytest.mark.parametrize("is_initialized", [False, True])
def test_a_cluster_of_the_users_may_be_of_any_release(starts, monkeypatch, is_initialized):
    monkeypatch.setattr(ray, "__version__", "9.0.0")
    monkeypatch.setattr(ray, "is_initialized", lambda: is_initialized)
    if not is_initialized:
        monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    _cluster.connect()
    expected = [] if is_initialized else [{"address": "127.0.0.1:6379"}]
    assert [options for options, _, _ in starts] == expected


def test_only_our_own_cluster_depends_on_the_internals_or_the_release_of_ray():
    internals = re.compile(r"ray\._|_internal|[(, ]_\w+=")
    sources = Path(_cluster.__file__).parent.glob("*.py")
    assert [
        path.name
        for path in sources
        if internals.search(path.read_text().replace("nearfield.ray.", ""))
    ] == ["_local_cluster.py"]
    assert 'ray = ["ray[data]"]' in (ROOT / "pyproject.toml").read_text()


def test_a_mistake_in_the_options_starts_nothing(starts):
    with pytest.raises(nf.InvalidArgument):
        ShardedCorpus(ROWS, shards=2, index="tree")
    with pytest.raises(TypeError, match="metrics"):
        ShardedCorpus(ROWS, shards=2, metrics="dot")
    assert starts == []


def test_ray_is_optional():
    words = run_script("""
        import sys
        assert "ray" not in sys.modules
        sys.modules["ray"] = None
        try:
            import nearfield.ray
        except ImportError as error:
            print(error)
    """)
    assert words[-3:] == ["pip", "install", "'nearfield[ray]'"]

"""nearfield bench. What it measures is checked, but no speed is."""

import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import nearfield as nf
from command import nearfield
from nearfield._cli.trials import Trial, choose
from support import normal

ROWS, QUERIES = normal(2000, 48), normal(50, 48, seed=1)


@pytest.fixture(autouse=True)
def files(folder, monkeypatch):
    monkeypatch.setattr("nearfield._cli.trials._SECONDS_PER_TRIAL", 0)
    np.save("rows.npy", ROWS)
    np.save("queries.npy", QUERIES)


def test_the_recall_is_that_of_the_setting_and_the_choice_has_enough(device):
    options = ["--queries", "queries.npy", "--metric", "dot", "--device", device, "--json"]
    trials = nearfield("bench", "rows.npy", *options).objects
    kinds = {(trial["device"], trial["storage"], trial["index"]) for trial in trials}
    assert kinds == {(device, one, other) for one in ("f32", "f16") for other in ("flat", "hnsw")}
    assert [trial["recall"] >= 0.95 for trial in trials if trial["chosen"]] == [True]

    flat, walk = trials[:2]
    graph = nf.Corpus(ROWS, metric="dot", index="hnsw", device=device)
    assert flat["recall"] == 1
    assert walk["recall"] < 0.9
    assert walk["recall"] == pytest.approx(graph.recall(QUERIES, ef=10, method="walk"), abs=0.05)


def test_it_ends_with_commands_that_run():
    *table, importing, searching = nearfield("bench", "rows.npy", "--rows", 500).out.splitlines()
    assert table[0].startswith("450 rows of 48 dimensions, cosine; 50 queries")
    assert sum("use this" in line for line in table) == 1
    assert Path("nearfield-bench.png").read_bytes().startswith(b"\x89PNG")
    nearfield(*shlex.split(importing.replace("INPUT", "rows.npy"))[1:])
    assert "rank" in nearfield(*shlex.split(searching.replace("...", "--id 0"))[1:]).out


def test_a_collection_gives_its_rows_and_its_metric_and_no_plot_is_no_failure(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    nearfield("import", "c.nf", "queries.npy", "--metric", "euclidean")
    result = nearfield("bench", "c.nf", "--batch", 1, "-k", 100)
    assert "45 rows of 48 dimensions, euclidean; 5 queries, 1 in each call" in result.out
    assert "pip install matplotlib" in result.err


def test_a_storage_that_cannot_hold_the_rows_is_left_out():
    np.save("large.npy", QUERIES * 1e6)
    result = nearfield("bench", "large.npy", "--metric", "dot", "--json")
    assert {trial["storage"] for trial in result.objects} == {"f32"}
    assert "f16 on cpu is left out" in result.err


def test_bad_input_is_named():
    np.save("narrow.npy", QUERIES[:, :3])
    np.save("zero.npy", [[1, 2], [0, 0]])
    assert "dimension 3" in nearfield("bench", "rows.npy", "--queries", "narrow.npy", status=1).err
    assert "zero.npy: row 1 " in nearfield("bench", "zero.npy", status=1).err
    assert "too few" in nearfield("bench", "rows.npy", "--rows", 1, status=1).err


def test_bad_rows_can_be_skipped():
    np.save("zero.npy", np.vstack([np.zeros((1, 4)), np.arange(1.0, 401).reshape(100, 4)]))
    result = nearfield("bench", "zero.npy", "--skip-bad")
    assert "zero.npy: row 0 " in result.err
    assert "90 rows of 4 dimensions" in result.out


@pytest.mark.usefixtures("fashion_mnist")
def test_without_a_file_it_takes_the_demos_data():
    assert "270 rows of 784 dimensions" in nearfield("bench", "--rows", 300).out


def test_exactness_is_given_up_only_for_a_real_gain():
    def trial(ef, recall, speed):
        return Trial("cpu", "f32", "hnsw" if ef else "flat", ef, recall, speed, 0, 0)

    trials = [trial(None, 1, 100), trial(10, 0.9, 500), trial(20, 0.96, 300), trial(40, 0.99, 110)]
    assert [choose(trials, wanted).ef for wanted in (0.5, 0.95, 0.99)] == [10, 20, None]

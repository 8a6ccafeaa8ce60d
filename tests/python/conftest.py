"""NEARFIELD_TEST_DEVICES lists the devices to test, such as "cpu,cuda". A missing one fails."""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import nearfield as nf
from nearfield import _fashion_mnist
from support import EMBEDDING_STAND_IN, ROWS, refused

DEVICES = [name.strip() for name in os.environ.get("NEARFIELD_TEST_DEVICES", "cpu").split(",")]
GPUS = [name for name in DEVICES if name.startswith("cuda")]
NO_GPU = pytest.param(
    None, marks=pytest.mark.skip(reason="NEARFIELD_TEST_DEVICES lists no CUDA GPU")
)

os.environ.pop("NEARFIELD_DEVICE", None)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of the GPU.
if not os.environ.get("NEARFIELD_TEST_DOWNLOADS"):
    os.environ["HF_HUB_OFFLINE"] = "1"  # Or `datasets` reports each format that it reads.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_report_header():
    return f"nearfield {nf.__version__} on: {', '.join(DEVICES)}"


def resolve(name):
    """The device's full id. Raises DeviceError if it is missing."""
    return nf.Corpus([[1]], device=name).device


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    return resolve(request.param)


@pytest.fixture(scope="session", params=GPUS or [NO_GPU])
def gpu(request):
    return resolve(request.param)


@pytest.fixture(params=["f32", "f16", "int8", "pq", "bit"])
def any_storage(request, device):
    """Each storage that the device has. It must refuse the others."""
    if device.startswith("vulkan") and request.param in ("pq", "bit"):
        with refused(f'no "{request.param}" storage'):
            nf.Corpus(ROWS, storage=request.param, device=device)
        pytest.skip("Vulkan has only int8 codes")
    return request.param


@pytest.fixture(scope="session")
def corpus(device):
    return nf.Corpus(ROWS, device=device)


@pytest.fixture(scope="session")
def torch(gpu):
    module = pytest.importorskip("torch")
    module.cuda.set_device(gpu)
    return module


@pytest.fixture(scope="session")
def cupy(gpu):
    module = pytest.importorskip("cupy")
    module.cuda.Device(int(gpu.partition(":")[2])).use()
    return module


@pytest.fixture(scope="session")
def gpu_corpus(gpu):
    return nf.Corpus(ROWS, device=gpu)


@pytest.fixture(scope="session")
def upload(torch, gpu):
    """Copies values into a PyTorch tensor on the GPU."""
    return lambda values: torch.tensor(np.array(values), device=gpu)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stand_in(folder, monkeypatch):
    """A fresh stand-in for sentence-transformers, with an empty cache of models."""
    name = "sentence_transformers"
    spec = importlib.util.spec_from_file_location(name, EMBEDDING_STAND_IN / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(folder / "cache"))
    return module


@pytest.fixture
def small_batches(monkeypatch):
    """Files are read and written four rows at a time."""
    monkeypatch.setattr("nearfield.io._table._BATCH_ROWS", 4)


@pytest.fixture
def fashion_mnist():
    """Skips rather than lets a command download."""
    where = _fashion_mnist._folder()
    if not all((where / file.name).exists() for file in _fashion_mnist._FILES):
        pytest.skip(f"Fashion-MNIST is not in {where}")


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """A model of the linguistic library, trained on the tests' own data."""
    semantics = pytest.importorskip("nearfield.semantics", exc_type=ImportError)
    data = Path(__file__).parents[1] / "data" / "semantics"
    path = tmp_path_factory.mktemp("semantics") / "toy.model"
    semantics.train(
        path,
        verbnet=data / "verbnet",
        propbank=data / "propbank",
        treebank=data / "treebank.conllu",
    )
    return path


@pytest.fixture(scope="session")
def analyzer(toy_model):
    return pytest.importorskip("nearfield.semantics").Analyzer(toy_model, device="cpu")

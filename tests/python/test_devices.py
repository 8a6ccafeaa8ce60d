"""Which devices there are, and which is chosen."""

import sys

import numpy as np
import pytest

import nearfield as nf
from support import ROWS, Foreign, run_script


def test_devices_lists_the_cpu_and_the_device_under_test(device):
    listed = {info.id: info for info in nf.devices()}
    assert "cpu" in listed
    if device.startswith("vulkan") and nf.devices()[0].backend in ("cuda", "hip"):
        device = nf.devices()[0].id  # A GPU is listed once.
    info = listed[device]
    assert info.name
    assert 0 < info.free_memory <= info.total_memory
    assert repr(info).startswith(f"DeviceInfo(id='{device}', name=")
    backends = {backend.name: backend for backend in nf.backends()}
    assert backends[info.backend].built
    assert backends[info.backend].available


def test_a_missing_device_raises():
    with pytest.raises(nf.DeviceError, match="cuda"):
        nf.Corpus(ROWS, device="cuda:99")


def test_without_a_gpu_auto_uses_the_cpu_and_can_say_why():
    script = """
        cuda = next(backend for backend in nf.backends() if backend.name == "cuda")
        print(nf.Corpus([[1]]).device, cuda.available, bool(cuda.reason))
        try:
            nf.Corpus([[1]], device="cuda")
        except nf.DeviceError as error:
            print(cuda.reason in str(error))
    """
    hidden = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1", "VK_ICD_FILENAMES": "none"}
    assert run_script(script, **hidden) == ["cpu", "False", "True", "True"]


@pytest.mark.parametrize("visible", ["", "-1", "99", "GPU-00000000"])
def test_a_hidden_gpu_is_not_taken_through_vulkan(gpu, visible):
    name = next(info.name for info in nf.devices() if info.id == gpu)
    script = f"""
        print(any(info.name == {name!r} for info in nf.devices()))
        plan = nf.Corpus([[1]]).search([1]).plan
        print(plan.device in [info.id for info in nf.devices()])
        print(plan.device != "cpu" or "CUDA_VISIBLE_DEVICES" in plan.reason)
    """
    assert run_script(script, CUDA_VISIBLE_DEVICES=visible) == ["False", "True", "True"]


def test_only_using_a_gpu_creates_a_context(gpu):
    script = f"""
        import ctypes
        driver = ctypes.CDLL("libcuda.so.1")

        def print_contexts():
            count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
            assert driver.cuDeviceGetCount(ctypes.byref(count)) == 0
            for ordinal in range(count.value):
                state = ctypes.byref(flags), ctypes.byref(active)
                assert driver.cuDevicePrimaryCtxGetState(ordinal, *state) == 0
                if active:
                    print(f"cuda:{{ordinal}}")

        nf.devices(), nf.backends(), nf.stats(), nf.trim()
        print_contexts()
        print("then")
        nf.Corpus([[1]], device="{gpu}").search([1])
        print_contexts()
    """
    assert run_script(script) == ["then", gpu]


def test_free_memory_is_known_before_a_gpu_is_used(gpu):
    script = f"""
        info = next(info for info in nf.devices() if info.id == "{gpu}")
        print(0 < info.free_memory <= info.total_memory)
    """
    assert run_script(script) == ["True"]


def test_cuda_and_auto_mean_the_gpu_that_pytorch_has_made_current(torch):
    for ordinal in range(torch.cuda.device_count()):
        with torch.cuda.device(ordinal):
            torch.zeros(1, device="cuda")
            assert nf.Corpus(ROWS, device="cuda").device == f"cuda:{ordinal}"
            assert nf.Corpus(ROWS).device == f"cuda:{ordinal}"
            assert torch.cuda.current_device() == ordinal


@pytest.fixture
def software_vulkan():
    software = [device.id for device in nf.devices() if "software" in device.features]
    if not software:
        pytest.skip("there is no software Vulkan driver")
    return software[0]


def test_a_software_driver_is_listed_last_and_used_only_by_name(software_vulkan):
    assert nf.devices()[-1].id == software_vulkan
    assert nf.Corpus(ROWS).device != software_vulkan
    corpus = nf.Corpus(ROWS, device=software_vulkan)
    found = corpus.search(ROWS[:3], 1, output="device")
    assert (found.rows.tolist(), found.plan.device) == ([[0], [1], [2]], software_vulkan)
    assert isinstance(corpus.shards()[0].vectors, np.ndarray)


@pytest.mark.usefixtures("software_vulkan")
def test_vulkan_says_when_it_has_no_driver():
    script = """
        print(next(backend for backend in nf.backends() if backend.name == "vulkan").reason)
    """
    assert " ".join(run_script(script, VK_ICD_FILENAMES="none")) == "no Vulkan driver is installed"


def test_a_forked_child_is_refused_vulkan_and_its_parent_goes_on(software_vulkan):
    script = f"""
        import os
        corpus = nf.Corpus([[1, 0], [0, 1]], device="{software_vulkan}")
        if os.fork() == 0:
            for call in (lambda: corpus.search([0, 1]), lambda: nf.Corpus([[1]], device="vulkan")):
                try:
                    call()
                except nf.DeviceError as error:
                    print("fork" in str(error), flush=True)
            del corpus
            print(nf.Corpus([[1]]).device, flush=True)
            os._exit(0)
        print(os.wait()[1], corpus.search([0, 1], 1).rows.item())
    """
    assert run_script(script) == ["True", "True", "cpu", "0", "1"]


@pytest.mark.parametrize(("device_type", "default_stream"), [(2, 1), (10, 0)], ids=["cuda", "rocm"])
def test_a_producer_is_told_the_default_stream_by_its_vendors_number(device_type, default_stream):
    class Producer(Foreign):
        def __dlpack__(self, stream, **options):
            told.append(stream)
            return super().__dlpack__(**options)

    told = []
    nf.Corpus(Producer(ROWS, device_type), device="cpu")
    assert told == [default_stream]


def test_the_environment_chooses_the_default_device():
    assert run_script("print(nf.Corpus([[1]]).device)", NEARFIELD_DEVICE="cpu") == ["cpu"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_importing_loads_no_driver_and_no_optional_package():
    printed = run_script("""
        import pathlib, sys
        nf.estimate_memory(1000, 128)
        print("libcuda" in pathlib.Path("/proc/self/maps").read_text())
        print(*{"asyncio", "cupy", "pandas", "pyarrow", "torch"} & set(sys.modules))
    """)
    assert printed == ["False"]

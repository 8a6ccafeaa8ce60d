"""The consumer's side of DLPack's handshake, and the stream objects of other libraries."""

import sys
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any

from nearfield._errors import InvalidArgument, bad_argument

_CUDA = 2
_ROCM = 10
_CUDA_MANAGED = 13
_CUDA_DEFAULT_STREAM = 1


def capsule(array: Any, name: str, stream: int) -> object:
    """Ask an array for its capsule. On a GPU, that orders `stream` after the array's producer."""
    if getattr(array, "requires_grad", False):
        array = array.detach()
    try:
        kind = array.__dlpack_device__()[0]
        if kind == _ROCM and stream == _CUDA_DEFAULT_STREAM:
            stream = 0  # DLPack's number for ROCm's default stream.
        options = {"stream": stream} if kind in (_CUDA, _CUDA_MANAGED, _ROCM) else {}
        with _its_gpu(array):
            try:
                return array.__dlpack__(max_version=(1, 0), **options)
            except TypeError:  # A producer from before DLPack 1.0.
                return array.__dlpack__(**options)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgument(f"{name} cannot be read through DLPack: {error}") from error


def _its_gpu(array: Any) -> AbstractContextManager[object]:
    """Selects a PyTorch tensor's GPU: PyTorch exports it only while that GPU is current."""
    if getattr(array, "is_cuda", False) and (torch := sys.modules.get("torch")):
        selected: AbstractContextManager[object] = torch.cuda.device_of(array)
        return selected
    return nullcontext()


def current_stream(array: Any) -> int | None:
    """The handle of the stream on which a GPU array's library would next write to it.

    DLPack has no way to ask, so this returns None except for PyTorch and CuPy. JAX never writes in
    place.
    """
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return int(cupy.cuda.get_current_stream(array.device.id).ptr)
    return None


def stream_handle(stream: Any) -> int:
    """The cudaStream_t or hipStream_t of a stream object, or a handle itself."""
    if hasattr(stream, "__cuda_stream__"):
        # A method, but an attribute in the protocol's first draft.
        protocol = stream.__cuda_stream__
        _, handle = protocol() if callable(protocol) else protocol
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))  # PyTorch, CuPy
    if not isinstance(handle, Integral) or isinstance(handle, bool) or int(handle) >> 64:
        raise bad_argument("stream", stream, "a CUDA stream, or its handle")
    return int(handle)

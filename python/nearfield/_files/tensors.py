"""HDF5 and safetensors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from nearfield._files import arrays
from nearfield._files.arrays import StoredArray
from nearfield._files.batches import Array, Options, Source
from nearfield._files.streams import Input
from nearfield._optional import require

_ANN_BENCHMARKS_METRICS = {"angular": "cosine", "ip": "dot"}


def read_hdf5(file: Input, options: Options) -> Source:
    h5py = require("h5py", "reading HDF5")
    root = file.stack.enter_context(h5py.File(file.unpacked_path(), "r"))
    stored: dict[str, StoredArray] = {}

    def visit(name: str, member: Any) -> None:
        if isinstance(member, h5py.Dataset) and member.shape:
            stored[name] = StoredArray.sliced(member.shape, member.__getitem__)

    root.visititems(visit)
    if not {"train", "test"} <= stored.keys():
        return arrays.read_arrays(stored, options)

    # The layout of ann-benchmarks, whose other arrays are the right answers.
    name = options.vector_column or ("test" if options.for_queries else "train")
    source = arrays.read_arrays({name: stored[name]} if name in stored else stored, options)
    distance = root.attrs.get("distance")
    distance = distance.decode() if isinstance(distance, bytes) else distance
    if isinstance(distance, str):
        source.settings["metric"] = _ANN_BENCHMARKS_METRICS.get(distance, distance)
    return source


def read_safetensors(file: Input, options: Options) -> Source:
    safetensors = require("safetensors", "reading safetensors")
    open_file = partial(safetensors.safe_open, file.unpacked_path(), framework="numpy")

    def read(name: str, rows: slice) -> Array:
        with open_file() as tensors:  # A mapping for each block, so that its pages are given back.
            tensor = tensors.get_slice(name)
            if tensor.get_dtype() == "BF16":
                require("ml_dtypes", "reading bfloat16")  # It teaches NumPy the type.
            block: Array = tensor[rows]
            return block

    def members() -> Iterator[tuple[str, StoredArray]]:
        with open_file() as tensors:
            for name in tensors.keys():  # noqa: SIM118 (it is no dict)
                if shape := tuple(tensors.get_slice(name).get_shape()):
                    yield name, StoredArray.sliced(shape, partial(read, name))

    return arrays.read_arrays(dict(members()), options)

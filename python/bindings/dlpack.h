// DLPack 1.0 capsules and stream numbers: https://dmlc.github.io/dlpack/latest/python_spec.html
//
// DLPack's header is not used, because Debian's is version 0.6, which lacks versioned tensors, and
// pip cannot install a later one by itself. nanobind declares the tensor, and dlpack.cc the rest.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "nearfield/types.h"
#include "tensor.h"

namespace nearfield::python::dlpack {

/// CUDA's legacy default stream is null to the library and 1 to DLPack.
[[nodiscard]] Stream stream_of(std::uintptr_t number) noexcept;
[[nodiscard]] std::uintptr_t number_of(Stream stream) noexcept;

/// What __dlpack_device__ returns.
[[nodiscard]] nb::tuple device_of(Location location);

/// Exports an array through the C exchange API of DLPack 1.3, which is much quicker than __dlpack__
/// but does not synchronize streams. Returns null if the array's type lacks that API, or if the
/// array's producer is not on `stream`.
[[nodiscard]] nb::object capsule_by_exchange(nb::handle array, Stream stream);

/// Views the tensor in a capsule, without an owner. The capsule is left unconsumed: it frees the
/// tensor when it dies, with the GIL held. `name` is the argument's, for errors.
[[nodiscard]] Tensor view_capsule(nb::handle capsule, const char* name);

struct CapsuleOptions {
  bool is_versioned = false;  ///< True for DLPack 1.x; false for 0.x, which has no flags.
  bool is_copy = false;       ///< The tensor is a copy that only this consumer holds.
};

/// A capsule that shares the tensor's memory and its owner.
[[nodiscard]] nb::object to_capsule(const Tensor& tensor, CapsuleOptions options);

}  // namespace nearfield::python::dlpack

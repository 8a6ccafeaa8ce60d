// DLPack 1.0 capsules and stream numbers: https://dmlc.github.io/dlpack/latest/python_spec.html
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

/// An array's capsule through its type's table of C functions (DLPack 1.3), which takes a small
/// part of the time of __dlpack__ but orders no streams. Null if there is no such table, or if the
/// array's producer works on another stream than `stream`.
[[nodiscard]] nb::object capsule_by_exchange(nb::handle array, Stream stream);

/// Views the tensor in a capsule, without an owner. The capsule is left unconsumed: it frees the
/// tensor when it dies, with the GIL held. `name` is the argument's, for errors.
[[nodiscard]] Tensor view_capsule(nb::handle capsule, const char* name);

struct CapsuleOptions {
  bool is_versioned = false;  ///< DLPack 1.x, and not 0.x, which has no flags.
  bool is_copy = false;       ///< The tensor was copied for this consumer, which alone has it.
};

/// A capsule that shares the tensor's memory and its owner.
[[nodiscard]] nb::object to_capsule(const Tensor& tensor, CapsuleOptions options);

}  // namespace nearfield::python::dlpack

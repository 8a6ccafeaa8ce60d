// NumPy arrays, through NumPy's C API: the buffer protocol costs three times as much.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "hints.h"
#include "tensor.h"

namespace nearfield::python {

/// Called once, at import.
void import_numpy();

/// Whether `value` is exactly an ndarray. A subclass, such as a masked array, may give its memory
/// another meaning.
[[nodiscard]] bool is_plain_ndarray(nb::handle value) noexcept;
[[nodiscard]] bool is_numpy_bool(nb::handle value) noexcept;
[[nodiscard]] bool is_numpy_integer(nb::handle value) noexcept;

/// Views an ndarray, without an owner. Empty unless its elements are of a DType and in the
/// machine's byte order.
[[nodiscard]] std::optional<Tensor> view_numpy(nb::handle ndarray);

/// An ndarray that shares a host tensor's memory and its owner. Not for kBF16, which NumPy lacks.
[[nodiscard]] nb::object to_numpy(Tensor tensor);
[[nodiscard]] hint::NumpyDtype numpy_dtype(DType dtype);

}  // namespace nearfield::python

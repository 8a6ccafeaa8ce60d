#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nearfield/matrix_view.h"

namespace nearfield::python {

namespace nb = nanobind;

using Shape = std::vector<std::size_t>;

/// A MatrixView with any number of axes: the form in which arrays pass to and from Python.
struct Tensor {
  void* data = nullptr;
  DType dtype = DType::kF32;
  Shape shape{};
  std::vector<std::ptrdiff_t> strides{};  ///< In bytes.
  Location location{};
  bool read_only = false;
  std::shared_ptr<const void> owner{};

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] bool is_contiguous() const;

  /// Flattens to a matrix whose columns are the last axis. Returns nothing if the other axes
  /// cannot be stepped through with a single stride.
  [[nodiscard]] std::optional<MatrixView> matrix() const;
};

[[nodiscard]] std::vector<std::ptrdiff_t> contiguous_strides(const Shape& shape, DType dtype);

/// Views a contiguous matrix as a writable tensor of another shape with the same size.
[[nodiscard]] Tensor reshaped(MatrixView view, Shape shape);

/// `shape` with one more axis at its end.
[[nodiscard]] Shape extended(Shape shape, std::size_t extent);

[[nodiscard]] nb::tuple to_tuple(const Shape& shape);

/// Formats a shape as Python does: "(3,)".
[[nodiscard]] std::string to_text(const Shape& shape);

/// NumPy's name, such as "float32".
[[nodiscard]] const char* name_of(DType dtype) noexcept;
[[nodiscard]] nb::dlpack::dtype dlpack_dtype(DType dtype) noexcept;
[[nodiscard]] std::optional<DType> from_dlpack_dtype(nb::dlpack::dtype dtype) noexcept;

}  // namespace nearfield::python

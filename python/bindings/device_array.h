#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <utility>
#include <variant>

#include "hints.h"
#include "ndarray.h"
#include "nearfield/array.h"
#include "tensor.h"

namespace nearfield::python {

/// Python's view of an array on a GPU: a shape and strides over memory that a kernel may still be
/// writing.
class DeviceArray {
 public:
  using Memory =
      std::variant<Array<float>, Array<std::int64_t>, Array<std::int32_t>, Array<std::uint8_t>>;

  /// Every element of `tensor` lies within `memory`.
  DeviceArray(Tensor tensor, Memory memory)
      : tensor_(std::move(tensor)), memory_(std::move(memory)) {}

  [[nodiscard]] const Tensor& tensor() const noexcept { return tensor_; }
  [[nodiscard]] const Memory& memory() const noexcept { return memory_; }

  /// Makes `stream` wait until the array is written. The host does not wait.
  void order_before(Stream stream) const;

  /// Waits for the array, after which any stream may read it.
  void ready_for_any_stream() const;

  /// Enqueues a copy on `stream`. The copy is writable, on the same GPU, with the same strides.
  [[nodiscard]] DeviceArray copy(Stream stream) const;

  /// Waits for the array and copies it to the host.
  [[nodiscard]] Tensor download() const;
  [[nodiscard]] hint::NumpyArray to_host() const { return to_numpy(download()); }

 private:
  Tensor tensor_;
  Memory memory_;
};

/// A result in the given shape: a NumPy array if it is on the host, else a DeviceArray.
template <class T>
[[nodiscard]] hint::Any to_python(const Array<T>& array, Shape shape) {
  Tensor tensor = reshaped(array.view(), std::move(shape));
  return tensor.location.is_host() ? to_numpy(std::move(tensor))
                                   : nb::cast(DeviceArray(std::move(tensor), array));
}

/// A read-only NumPy array or DeviceArray over a matrix that is fully written. `axes` is 2 for the
/// whole matrix, or 1 for its first column.
[[nodiscard]] hint::Any to_python(const MatrixView& view, std::size_t axes);

}  // namespace nearfield::python

#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <utility>
#include <variant>

#include "ndarray.h"
#include "nearfield/array.h"
#include "tensor.h"

namespace nearfield::python {

/// An array on a GPU, as Python sees it: a layout over memory that may still be being written.
class DeviceArray {
 public:
  using Memory =
      std::variant<Array<float>, Array<std::int64_t>, Array<std::int32_t>, Array<std::uint8_t>>;

  /// Every element of `tensor` lies within `memory`.
  DeviceArray(Tensor tensor, Memory memory)
      : tensor_(std::move(tensor)), memory_(std::move(memory)) {}

  [[nodiscard]] const Tensor& tensor() const noexcept { return tensor_; }
  [[nodiscard]] const Memory& memory() const noexcept { return memory_; }

  void order_before(Stream stream) const;

  /// Waits for the array, after which any stream may read it.
  void ready_for_any_stream() const;

  /// A writable copy on the same GPU, with the same strides, that is made on `stream`.
  [[nodiscard]] DeviceArray copy(Stream stream) const;

  /// Waits for the array and copies it to the host.
  [[nodiscard]] Tensor download() const;
  [[nodiscard]] nb::object to_host() const { return to_numpy(download()); }

 private:
  Tensor tensor_;
  Memory memory_;
};

/// A result in the given shape: a NumPy array if it is on the host, else a DeviceArray.
template <class T>
[[nodiscard]] nb::object to_python(const Array<T>& array, Shape shape) {
  Tensor tensor = reshaped(array.view(), std::move(shape));
  return tensor.location.is_host() ? to_numpy(std::move(tensor))
                                   : nb::cast(DeviceArray(std::move(tensor), array));
}

/// The same, read-only, for storage that is complete. With one axis, it is the first column.
[[nodiscard]] nb::object to_python(const MatrixView& view, std::size_t axes);

}  // namespace nearfield::python

// Reads single elements of any DType, on the host or on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/half.h"
#include "base/portable.h"
#include "nearfield/matrix_view.h"

namespace nearfield {

/// Host arrays may be unaligned. Device arrays are checked for alignment on entry.
template <class T>
NEARFIELD_PORTABLE T load_element(const std::byte* address) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return *reinterpret_cast<const T*>(address);
#else
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
#endif
}

NEARFIELD_PORTABLE constexpr bool is_integer(DType dtype) {
  return dtype >= DType::kI8 && dtype <= DType::kU64;
}

/// Reads an integer or a bool. Values above the range of int64 saturate.
NEARFIELD_PORTABLE std::int64_t load_integer(const std::byte* address, DType dtype) {
  switch (dtype) {
    case DType::kI8:
      return load_element<std::int8_t>(address);
    case DType::kI16:
      return load_element<std::int16_t>(address);
    case DType::kI32:
      return load_element<std::int32_t>(address);
    case DType::kI64:
      return load_element<std::int64_t>(address);
    case DType::kU8:
      return load_element<std::uint8_t>(address);
    case DType::kU16:
      return load_element<std::uint16_t>(address);
    case DType::kU32:
      return load_element<std::uint32_t>(address);
    case DType::kU64: {
      const auto value = load_element<std::int64_t>(address);
      return value < 0 ? INT64_MAX : value;
    }
    default:
      return load_element<std::uint8_t>(address) != 0 ? 1 : 0;
  }
}

/// Reads any element, rounded to float32.
NEARFIELD_PORTABLE float load_float(const std::byte* address, DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return load_element<float>(address);
    case DType::kF16:
      return to_float(load_element<Half>(address));
    case DType::kBF16:
      return bits_as<float>(std::uint32_t{load_element<std::uint16_t>(address)} << 16);
    case DType::kF64:
      return static_cast<float>(load_element<double>(address));
    case DType::kU64:
      return static_cast<float>(load_element<std::uint64_t>(address));
    default:
      return static_cast<float>(load_integer(address, dtype));
  }
}

/// A MatrixView without its location and owner: a plain struct that loops and kernels can copy.
struct Elements {
  const std::byte* data;
  DType dtype;
  std::size_t rows;
  std::size_t cols;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t col_stride;

  [[nodiscard]] NEARFIELD_PORTABLE std::size_t size() const { return rows * cols; }

  [[nodiscard]] NEARFIELD_PORTABLE const std::byte* at(std::size_t row, std::size_t col) const {
    return data + static_cast<std::ptrdiff_t>(row) * row_stride +
           static_cast<std::ptrdiff_t>(col) * col_stride;
  }
  [[nodiscard]] NEARFIELD_PORTABLE float real(std::size_t row, std::size_t col) const {
    return load_float(at(row, col), dtype);
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::int64_t integer(std::size_t row, std::size_t col) const {
    return load_integer(at(row, col), dtype);
  }
  /// The element at a row-major index.
  [[nodiscard]] NEARFIELD_PORTABLE std::int64_t integer(std::size_t index) const {
    return rows == 1 ? integer(0, index) : integer(index / cols, index % cols);
  }
};

[[nodiscard]] inline Elements elements_of(const MatrixView& view) {
  return {.data = static_cast<const std::byte*>(view.data),
          .dtype = view.dtype,
          .rows = view.rows,
          .cols = view.cols,
          .row_stride = view.row_stride,
          .col_stride = view.col_stride};
}

/// Converts one row of a host matrix to `source.cols` adjacent floats.
void read_row(const Elements& source, std::size_t row, float* out);

}  // namespace nearfield

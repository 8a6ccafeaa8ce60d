#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>

#include "nearfield/types.h"

namespace nearfield {

/// The element types that input may have. Vectors of any of them are read as float32.
enum class DType : std::uint8_t {
  kF16,
  kBF16,
  kF32,
  kF64,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kBool
};

[[nodiscard]] constexpr std::size_t size_of(DType dtype) noexcept {
  using enum DType;
  if (dtype == kI8 || dtype == kU8 || dtype == kBool) {
    return 1;
  }
  if (dtype == kF16 || dtype == kBF16 || dtype == kI16 || dtype == kU16) {
    return 2;
  }
  return dtype == kF32 || dtype == kI32 || dtype == kU32 ? 4 : 8;
}

template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
[[nodiscard]] constexpr DType dtype_of() noexcept {
  using enum DType;
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kF32 : kF64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? kI8 : kU8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? kI16 : kU16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? kI32 : kU32;
  } else {
    return std::is_signed_v<T> ? kI64 : kU64;
  }
}

/// A read-only view of a matrix, on the host or on a GPU. nearfield never writes through it.
///
/// Host memory must live until the call returns. Device memory must live until the call's work on
/// its stream is done; set `owner`, and nearfield keeps the memory alive that long.
struct MatrixView {
  const void* data = nullptr;  ///< The element in row 0, column 0.
  DType dtype = DType::kF32;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::ptrdiff_t row_stride = 0;  ///< In bytes. Either stride may be zero or negative.
  std::ptrdiff_t col_stride = 0;
  Location location{};
  std::shared_ptr<const void> owner{};

  /// Views a contiguous row-major matrix.
  [[nodiscard]] static MatrixView of(const void* data, DType dtype, std::size_t rows,
                                     std::size_t cols, Location location = {}) noexcept {
    return {.data = data,
            .dtype = dtype,
            .rows = rows,
            .cols = cols,
            .row_stride = static_cast<std::ptrdiff_t>(cols * size_of(dtype)),
            .col_stride = static_cast<std::ptrdiff_t>(size_of(dtype)),
            .location = location};
  }

  template <class T>
  [[nodiscard]] static MatrixView of(const T* data, std::size_t rows, std::size_t cols,
                                     Location location = {}) noexcept {
    return of(data, dtype_of<T>(), rows, cols, location);
  }

  /// Views a vector, array or span on the host as one row.
  template <class Range>
  [[nodiscard]] static MatrixView of(const Range& values) noexcept {
    return of(std::data(values), 1, std::size(values));
  }

  /// `count` rows, from row `first` on. Throws kInvalidArgument if they are out of range.
  [[nodiscard]] MatrixView slice(std::size_t first, std::size_t count) const;
};

}  // namespace nearfield

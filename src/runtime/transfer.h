// Copies the caller's matrices to the host or into staging memory, whatever their strides.
#pragma once

#include <cstddef>

#include "base/cancellation.h"
#include "nearfield/matrix_view.h"

namespace nearfield::runtime {

[[nodiscard]] inline std::size_t dense_bytes(const MatrixView& view) noexcept {
  return view.rows * view.cols * size_of(view.dtype);
}

/// Copies a host matrix to `target` with no gaps, row after row. Large ones use all threads, since
/// one cannot keep up with the bus.
void pack(const MatrixView& view, void* target, Cancellation& cancellation);

/// The matrix on the host: itself, or a copy that its view owns, made after the work on `stream`.
[[nodiscard]] MatrixView download(const MatrixView& view, Stream stream,
                                  Cancellation& cancellation);

}  // namespace nearfield::runtime

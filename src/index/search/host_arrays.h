// Copies a call's arrays to the host. As on a device, a bad value throws if the array was on the
// host, and is only noted if it was on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/call.h"

namespace nearfield::index {

/// Row numbers on the host, as a matrix of their shape.
struct HostNumbers {
  /// Checks `view`, and waits for it. Numbers out of range in a device array become -1.
  HostNumbers(runtime::Call& host, const MatrixView& view, std::size_t row_count, const char* name);

  [[nodiscard]] MatrixView view() const { return MatrixView::of(numbers.data(), rows, cols); }

  std::size_t rows;
  std::size_t cols;
  std::vector<std::int64_t> numbers;
  std::vector<std::size_t> out_of_range;  ///< The positions of those.
};

/// Queries on the host.
struct HostQueries {
  /// Checks `given`, and waits for it. Bad queries in a device array are replaced by harmless ones.
  HostQueries(runtime::Call& host, const compute::RowFormat& format, const MatrixView& given);

  MatrixView view;
  std::vector<std::int32_t> status;
};

}  // namespace nearfield::index

#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/row_table.h"
#include "nearfield/matrix_view.h"
#include "runtime/call.h"

namespace nearfield::index {

/// An even sample of the good rows among some, on the host, as QuantizeArgs takes them.
class Sample {
 public:
  /// `rows` may be anywhere, and have `total` rows between them. `host` is a call on the CPU.
  Sample(const compute::RowFormat& format, std::span<const MatrixView> rows, std::size_t total,
         runtime::Call& host);

  [[nodiscard]] std::size_t size() const noexcept { return values_.size() / stride_; }
  [[nodiscard]] std::size_t dim() const noexcept { return dim_; }
  [[nodiscard]] const float* row(std::size_t index) const { return &values_[index * stride_]; }
  /// With the padding of each row.
  [[nodiscard]] MatrixView view() const { return MatrixView::of(values_.data(), size(), stride_); }

 private:
  void add(Metric metric, const MatrixView& rows, runtime::Call& host);

  std::size_t dim_;
  std::size_t stride_;
  std::vector<float> values_;
};

}  // namespace nearfield::index

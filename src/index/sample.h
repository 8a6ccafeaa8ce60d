#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "compute/row_table.h"
#include "nearfield/matrix_view.h"
#include "runtime/call.h"

namespace nearfield::index {

/// An even sample of the good rows among some, on the host, as QuantizeArgs takes them.
class Sample {
 public:
  /// Samples the first `total` of `rows`, which may be anywhere, and may be bad.
  Sample(const compute::RowFormat& format, std::span<const MatrixView> rows, std::size_t total,
         std::optional<Stream> stream, Cancellation& cancellation);

  /// How many rows it stands for.
  [[nodiscard]] std::size_t population() const noexcept { return population_; }
  [[nodiscard]] std::size_t size() const noexcept { return values_.size() / stride_; }
  [[nodiscard]] std::size_t dim() const noexcept { return dim_; }
  [[nodiscard]] const float* row(std::size_t index) const { return &values_[index * stride_]; }
  /// With the padding of each row.
  [[nodiscard]] MatrixView view() const { return MatrixView::of(values_.data(), size(), stride_); }

 private:
  void add(const compute::RowFormat& format, const MatrixView& rows, runtime::Call& host);

  std::size_t population_;
  std::size_t dim_;
  std::size_t stride_;
  std::vector<float> values_;
};

}  // namespace nearfield::index

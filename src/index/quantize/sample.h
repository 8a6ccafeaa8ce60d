#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "compute/row_table.h"
#include "index/segment/shard.h"
#include "nearfield/corpus.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Evenly spaced rows to train a codebook on: on the host, and encoded as QuantizeArgs takes them.
class Sample {
 public:
  /// Samples the first `total` rows of `shards` followed by `more`. Both may be on any device. Bad
  /// rows are skipped.
  Sample(const compute::RowFormat& format, Shards shards, const MatrixView& more, std::size_t total,
         std::optional<Stream> stream, Cancellation& cancellation);

  /// How many rows the sample was drawn from.
  [[nodiscard]] std::size_t population() const noexcept { return population_; }
  [[nodiscard]] std::size_t size() const noexcept { return values_.size() / stride_; }
  [[nodiscard]] std::size_t dim() const noexcept { return dim_; }
  [[nodiscard]] const float* row(std::size_t index) const { return &values_[index * stride_]; }
  /// The rows, including their padding.
  [[nodiscard]] MatrixView view() const { return MatrixView::of(values_.data(), size(), stride_); }

 private:
  void add(const compute::RowFormat& format, const MatrixView& rows, runtime::Call& host);

  std::size_t population_;
  std::size_t dim_;
  std::size_t stride_;
  std::vector<float> values_;
};

}  // namespace nearfield::index

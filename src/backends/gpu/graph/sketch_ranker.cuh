// Ranks scattered rows for one query by their sketches, as compute::SketchWalk says.
#pragma once

#include <cstdint>

#include "backends/gpu/graph/ranker.cuh"
#include "backends/gpu/sketch/products.cuh"

namespace nearfield::gpu {

/// Has the calls of Ranker that a search needs. Its keys hold estimates until its precision is
/// kDirect. Every thread of the block keeps the same precision.
template <class Element, unsigned kDepth>
class SketchRanker {
 public:
  static constexpr bool kEstimates = true;

  NEARFIELD_DEVICE explicit SketchRanker(const RankerView& view)
      : view_(view), direct_(view), target_(view.scan.table, view.target_bytes()) {}

  NEARFIELD_DEVICE void aim_at_query(std::uint32_t query) {
    direct_.aim_at_query(query);
    target_.aim_at(direct_.target());
    precision_ = compute::Precision::kCoarse;
  }

  [[nodiscard]] NEARFIELD_DEVICE compute::Precision precision() const { return precision_; }
  NEARFIELD_DEVICE void set_precision(compute::Precision precision) { precision_ = precision; }

  /// The scale of a row's sketch.
  [[nodiscard]] NEARFIELD_DEVICE float scale_of(std::uint32_t row) const {
    return locate_sketch(table(), row).load_factors().at(precision_, 0).scale;
  }
  /// As SketchTarget::noise.
  [[nodiscard]] NEARFIELD_DEVICE float noise(float row_scale, float estimate) const {
    return target_.terms().noise(precision_, row_scale, estimate, table().dim);
  }

  NEARFIELD_DEVICE void prefetch_row(std::uint32_t row) const {
    if (precision_ == compute::Precision::kDirect) {
      direct_.prefetch_row(row);
      return;
    }
    const SketchedRow stored = locate_sketch(table(), row);
    prefetch(stored.factors);
    NEARFIELD_NO_UNROLL
    for (std::uint32_t at = 0; at < table().plane_bytes; at += kQuadBytes) {
      prefetch(stored.high + at);
      if (precision_ == compute::Precision::kFine) {
        prefetch(stored.low + at);
      }
    }
  }

  [[nodiscard]] NEARFIELD_DEVICE compute::Key rank(std::uint32_t row) const {
    if (precision_ == compute::Precision::kDirect) {
      return direct_.rank(row);
    }
    const SketchedRow stored = locate_sketch(table(), row);
    const compute::SketchFactors factors = stored.load_factors();
    const compute::SketchTarget& terms = target_.terms();
    const std::int32_t high = target_.multiply_high(stored.high);
    const std::int32_t product = precision_ == compute::Precision::kCoarse
                                     ? terms.coarse_product(high)
                                     : terms.fine_product(high, target_.multiply_low(stored.low));
    return row != compute::kNoRow
               ? compute::make_key(
                     terms.estimate(product, factors.at(precision_, table().error_unit)), row)
               : compute::kNoKey;
  }

 private:
  [[nodiscard]] NEARFIELD_DEVICE const TableView& table() const { return view_.scan.table; }

  const RankerView& view_;
  Ranker<Element> direct_;
  SharedTarget<kDepth, false> target_;
  compute::Precision precision_ = compute::Precision::kCoarse;
};

}  // namespace nearfield::gpu

#include "backends/cpu/graph/sketch_ranker.h"

#include <cmath>

namespace nearfield::cpu {

using compute::Key;
using compute::Precision;
using compute::SketchWalk;

// NOLINTNEXTLINE(*-member-init): the query and the arrays are written before they are read.
SketchRanker::SketchRanker(const compute::RowTable& table, std::int8_t* scratch)
    : table_(CpuTable::of(table)), scratch_(scratch) {}

bool SketchRanker::aim_at(const float* query) noexcept {
  query_ = kernels_.round_query(table_.format(), table_.centre(), query, scratch_);
  return !std::isnan(query_.terms.scale);
}

std::span<const Key> SketchRanker::rank(std::span<const std::uint32_t> rows, Precision precision,
                                        Key bound) noexcept {
  SketchBatch& batch = batches_[1 - waiting_];
  table_.gather_sketches(rows, precision, batch);
  return {keys_.data(), kernels_.rank_sketches(query_, precision, batch, bound, keys_.data())};
}

std::span<const Key> SketchRanker::rank_behind(std::span<const std::uint32_t> rows,
                                               Precision precision, Key bound) noexcept {
  const SketchBatch& due = batches_[waiting_];
  waiting_ = 1 - waiting_;
  table_.gather_sketches(rows, precision, batches_[waiting_]);
  return {keys_.data(), kernels_.rank_sketches(query_, precision, due, bound, keys_.data())};
}

float SketchRanker::noise_of(Key key, Precision precision) const noexcept {
  const float scale = table_.locate_sketch(compute::row_of(key)).factors->at(precision, 0).scale;
  return query_.terms.noise(precision, scale, compute::merit_of(key), query_.dim);
}

bool SketchRanker::is_blurred(std::span<const Key> beam, Precision precision) const noexcept {
  const Key quarter = beam[beam.size() / 4];
  const float spread = compute::merit_of(quarter) - compute::merit_of(beam.back());
  return !(spread > SketchWalk::kLeastSpread * noise_of(quarter, precision));
}

bool SketchRanker::is_lost(std::span<const Key> beam, Precision precision) const noexcept {
  // No distance is less than 0. Products have no such limit, so the best one stands in for it.
  const bool is_dot = query_.terms.metric == Metric::kDot;
  const float best = is_dot ? compute::merit_of(beam.front()) : 0.0F;
  const float least_spread = is_dot ? 0.25F : 4.0F;
  return !(best - compute::merit_of(beam.back()) > least_spread * noise_of(beam.back(), precision));
}

bool SketchRanker::is_cramped(std::span<const Key> beam, std::size_t k, Key bound,
                              Precision precision) const noexcept {
  if (bound == compute::kNoKey) {
    return false;
  }
  const Key middle = beam[(k - 1) / 2];
  const float margin = compute::merit_of(middle) - compute::merit_of(bound);
  return !(margin > SketchWalk::kLeastMargin * noise_of(middle, precision));
}

Key SketchRanker::finalist_floor(std::span<const Key> beam, std::size_t k,
                                 Precision precision) const noexcept {
  if (beam.size() <= k) {
    return compute::kNoKey;
  }
  const Key last = beam[k - 1];
  const float margin = SketchWalk::kFinalistSpread * noise_of(last, precision);
  return compute::floor_key(compute::merit_of(last) - margin);
}

std::size_t SketchRanker::list_finalists(std::span<const Key> beam, std::size_t k,
                                         Precision precision, std::uint32_t* rows) const noexcept {
  const Key floor = finalist_floor(beam, k, precision);
  // Rows that are near a query have about the same scale, but those with the same product need not.
  const auto is_noisy = [&](Key key) {
    return query_.terms.metric == Metric::kDot &&
           compute::merit_of(beam[k - 1]) - compute::merit_of(key) <=
               SketchWalk::kFinalistSpread * noise_of(key, precision);
  };
  std::size_t count = 0;
  for (const Key key : beam) {
    rows[count] = compute::row_of(key);
    count += static_cast<std::size_t>(key > floor || is_noisy(key));
  }
  return count;
}

}  // namespace nearfield::cpu

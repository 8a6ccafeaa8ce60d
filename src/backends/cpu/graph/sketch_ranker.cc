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

std::size_t SketchRanker::list_finalists(std::span<const Key> beam, std::size_t k,
                                         Precision precision, std::uint32_t* rows) const noexcept {
  const bool is_short = beam.size() <= k;
  const float least = is_short ? 0 : compute::merit_of(beam[k - 1]);
  const float least_noise = is_short ? 0 : noise_of(beam[k - 1], precision);
  std::size_t count = 0;
  for (std::size_t rank = 0; rank < beam.size(); ++rank) {
    rows[count] = compute::row_of(beam[rank]);
    // Rows differ in scale, and so in noise.
    count += static_cast<std::size_t>(
        rank < k ||
        least - compute::merit_of(beam[rank]) <=
            SketchWalk::kFinalistSpread * std::max(least_noise, noise_of(beam[rank], precision)));
  }
  return count;
}

}  // namespace nearfield::cpu

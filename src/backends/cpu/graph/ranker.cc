#include "backends/cpu/graph/ranker.h"

#include <algorithm>
#include <array>

#include "compute/linking.h"

namespace nearfield::cpu {

// NOLINTNEXTLINE(*-member-init): the arrays are written before they are read.
Ranker::Ranker(const compute::RowTable& table, float* scratch)
    : table_(CpuTable::of(table)), scratch_(scratch) {}

void Ranker::aim_at_query(const float* query) noexcept {
  target_ = query;
  target_norm_ = nullptr;
}

void Ranker::aim_at_row(std::uint32_t row) noexcept {
  const CpuTable::Place place = table_.locate(row);
  const compute::RowFormat& format = table_.format();
  target_ = reinterpret_cast<const float*>(place.vector);
  target_norm_ = place.norm;
  if (format.is_coded()) {
    const compute::CodeView& code = table_.code();
    for (std::uint32_t index = 0; index < code.target_words(); ++index) {
      scratch_[index] =
          bits_as<float>(code.target_word(place.vector, {place.norm[0], place.norm[1]}, index));
    }
    target_ = scratch_;
    return;
  }
  if (format.storage != Storage::kF32) {
    kernels_.widen(compute::dtype_for(format.storage), place.vector, format.dim, scratch_);
    target_ = scratch_;
  }
  if (format.metric == Metric::kCosine) {
    kernels_.scale(target_, format.dim, 1.0 / *place.norm, scratch_);
    target_ = scratch_;
  }
}

void Ranker::rank_codes(std::span<const std::uint32_t> rows) noexcept {
  const compute::CodeView& code = table_.code();
  std::array<const float*, RowBatch::kCapacity> factors;
  batch_.size = rows.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const CpuTable::Place place = table_.locate(rows[i]);
    __builtin_prefetch(place.vector);
    __builtin_prefetch(place.norm);
    batch_.vectors[i] = place.vector;
    factors[i] = place.norm;
  }
  std::array<std::int32_t, RowBatch::kCapacity> products;
  kernels_.multiply_codes(code, target_, batch_, products.data());
  const compute::TargetTerms terms{target_[0], target_[1]};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const compute::Factors row{factors[i][0], factors[i][1]};
    const float merit = target_norm_ != nullptr
                            ? compute::code_closeness(code, products[i], terms, row)
                            : compute::code_merit(code.metric, products[i], row, terms);
    keys_[i] = compute::make_key(merit, rows[i]);
  }
}

std::span<compute::Key> Ranker::rank(std::span<const std::uint32_t> rows) noexcept {
  const compute::RowFormat& format = table_.format();
  if (format.is_coded()) {
    rank_codes(rows);
    return std::span(keys_).first(rows.size());
  }
  const Metric metric = format.metric;
  const bool is_link = target_norm_ != nullptr;
  // Reading a norm costs one more cache miss. A graph has no bad rows to detect, so read it only if
  // the score needs it.
  const bool needs_norms = metric == Metric::kCosine || (is_link && metric == Metric::kDot);
  batch_.size = rows.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const CpuTable::Place place = table_.locate(rows[i]);
    __builtin_prefetch(place.vector);  // The kernel fetches the rest as it goes.
    batch_.vectors[i] = place.vector;
    batch_.norms[i] = needs_norms ? *place.norm : 1.0F;
  }

  std::array<float, RowBatch::kCapacity> merits;
  kernels_.score({is_link ? compute::link_metric(metric) : metric, format.storage, format.dim},
                 target_, batch_, merits.data());
  const float target_norm = is_link && needs_norms ? *target_norm_ : 1.0F;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const float merit =
        is_link ? compute::closeness(metric, merits[i], target_norm, batch_.norms[i]) : merits[i];
    keys_[i] = compute::make_key(merit, rows[i]);
  }
  return std::span(keys_).first(rows.size());
}

}  // namespace nearfield::cpu

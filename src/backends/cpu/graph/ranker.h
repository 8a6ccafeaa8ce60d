#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/row_batch.h"
#include "backends/cpu/table.h"
#include "compute/ranking.h"

namespace nearfield::cpu {

/// Scores scattered rows against one target and returns their keys. The target is a query, scored
/// by the direct score, or a stored row, scored by compute::closeness. For one thread.
class Ranker {
 public:
  /// `scratch` has room for one target.
  Ranker(const compute::RowTable& table, float* scratch);

  void aim_at_query(const float* query) noexcept;
  void aim_at_row(std::uint32_t row) noexcept;

  /// Takes up to RowBatch::kCapacity rows. The keys last until the next call.
  [[nodiscard]] std::span<compute::Key> rank(std::span<const std::uint32_t> rows) noexcept;

 private:
  void rank_codes(std::span<const std::uint32_t> rows) noexcept;

  const CpuTable& table_;
  const Kernels& kernels_ = best_kernels();
  float* scratch_;
  const float* target_ = nullptr;
  const float* target_norm_ = nullptr;  ///< Null for a query.
  RowBatch batch_;
  std::array<compute::Key, RowBatch::kCapacity> keys_;
};

}  // namespace nearfield::cpu

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/sketch_batch.h"
#include "backends/cpu/table.h"
#include "compute/ranking.h"
#include "compute/sketch.h"
#include "compute/sketch_walk.h"

namespace nearfield::cpu {

/// Ranks scattered rows for one query by their sketches, and says how far the estimates in the keys
/// can be trusted. For one thread.
class SketchRanker {
 public:
  /// `scratch` has room for the integers of one target.
  SketchRanker(const compute::RowTable& table, std::int8_t* scratch);

  /// Returns false if the query is too long to have estimates.
  [[nodiscard]] bool aim_at(const float* query) noexcept;

  /// Returns the keys that beat `bound`, of up to SketchBatch::kCapacity rows. They last until the
  /// next call.
  [[nodiscard]] std::span<const compute::Key> rank(std::span<const std::uint32_t> rows,
                                                   compute::Precision precision,
                                                   compute::Key bound) noexcept;

  /// Like `rank`, but one call behind: prefetches `rows`, and ranks those of the call before.
  [[nodiscard]] std::span<const compute::Key> rank_behind(std::span<const std::uint32_t> rows,
                                                          compute::Precision precision,
                                                          compute::Key bound) noexcept;
  /// Whether rank_behind has rows left to rank.
  [[nodiscard]] bool is_behind() const noexcept { return batches_[waiting_].size != 0; }
  void forget() noexcept { batches_[waiting_].size = 0; }

  /// Whether a beam's estimates are too close together to be told apart, as SketchWalk defines it.
  [[nodiscard]] bool is_blurred(std::span<const compute::Key> beam,
                                compute::Precision precision) const noexcept;

  /// Like is_blurred, for a guiding beam, which is too short for its spread to mean much: whether
  /// all its rows seem to be as good as a row can be.
  [[nodiscard]] bool is_lost(std::span<const compute::Key> beam,
                             compute::Precision precision) const noexcept;

  /// Whether the beam of a walk that has ended is cramped, as SketchWalk defines it. The keys that
  /// were left out do not beat `bound`.
  [[nodiscard]] bool is_cramped(std::span<const compute::Key> beam, std::size_t k,
                                compute::Key bound, compute::Precision precision) const noexcept;

  /// Returns the key that a row of the usual scale must beat to have a chance of being among a
  /// beam's best k.
  [[nodiscard]] compute::Key finalist_floor(std::span<const compute::Key> beam, std::size_t k,
                                            compute::Precision precision) const noexcept;

  /// Writes the rows of a beam that may be among its best k, and returns how many there are.
  [[nodiscard]] std::size_t list_finalists(std::span<const compute::Key> beam, std::size_t k,
                                           compute::Precision precision,
                                           std::uint32_t* rows) const noexcept;

 private:
  [[nodiscard]] float noise_of(compute::Key key, compute::Precision precision) const noexcept;

  const CpuTable& table_;
  const Kernels& kernels_ = best_kernels();
  std::int8_t* scratch_;
  SketchQuery query_;
  std::array<SketchBatch, 2> batches_;
  std::size_t waiting_ = 0;  ///< Which batch rank_behind ranks next.
  std::array<compute::Key, SketchBatch::kCapacity> keys_;
};

}  // namespace nearfield::cpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "compute/operations.h"
#include "index/row_map.h"
#include "nearfield/search.h"

namespace nearfield::index {

/// Keeps the best rows of each query among those found in several pieces, on the host.
class Merger {
 public:
  Merger(std::size_t queries, std::size_t k, Metric metric, float least_merit = -compute::kInfinity)
      : k_(k),
        floor_(compute::floor_key(least_merit)),
        lower_is_better_(metric == Metric::kEuclidean),
        best_(queries * k, compute::kNoKey) {}

  /// Results by the local numbers of `rows`, none of which has been added before.
  void add(const Neighbors& found, const RowMap& rows);
  /// Adds those of one query of `found`, its `source`, to this merger's `query`. Threads may add
  /// to different queries at once.
  void add(std::size_t query, const Neighbors& found, std::size_t source, const RowMap& rows);

  /// A query whose status is not kOk gets no rows.
  void write(const compute::Results& results, std::span<const std::int32_t> status) const;

 private:
  std::size_t k_;
  compute::Key floor_;
  bool lower_is_better_;
  std::vector<compute::Key> best_;  ///< k for each query, best first.
};

}  // namespace nearfield::index

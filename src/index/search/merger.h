// Merges the top-k lists of several searches on the host, and delivers the outcome.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "index/placement/corpus_impl.h"
#include "index/search/query.h"

namespace nearfield::index {

/// Keeps each query's best k rows among all that are added.
class Merger {
 public:
  Merger(std::size_t queries, std::size_t k, Metric metric, float least_merit = -compute::kInfinity)
      : k_(k),
        floor_(compute::floor_key(least_merit)),
        lower_is_better_(compute::is_distance(metric)),
        best_(queries * k, compute::kNoKey) {}

  /// Adds results that have the local numbers of `rows`. No row may be added twice.
  void add(const Neighbors& found, const RowMap& rows);
  /// Adds the results of query `source` in `found` to this merger's `query`. Threads may add to
  /// different queries at once.
  void add(std::size_t query, const Neighbors& found, std::size_t source, const RowMap& rows);

  /// A query whose status is not kOk gets no rows.
  void write(const compute::Results& results, std::span<const std::int32_t> status) const;

 private:
  std::size_t k_;
  compute::Key floor_;
  bool lower_is_better_;
  std::vector<compute::Key> best_;  ///< k for each query, best first.
};

inline constexpr std::size_t kMergeStepBytes = 4 * runtime::kStepBytes;

/// How many queries, with k rows each, to merge at a time in about `bytes` of memory.
[[nodiscard]] std::size_t merge_step_size(const compute::RowFormat& format, std::size_t k,
                                          std::size_t bytes = kMergeStepBytes);

/// Has `rank(first, count, results)` write each `step` of the query's results to host memory, and
/// delivers them where the caller wants them, which may be a GPU. Leaves their plan empty.
[[nodiscard]] Neighbors merge_in_steps(
    const CorpusImpl& corpus, const Query& query, std::size_t k, std::size_t step,
    Cancellation& cancellation,
    const std::function<void(std::size_t, std::size_t, const compute::Results&)>& rank);

}  // namespace nearfield::index

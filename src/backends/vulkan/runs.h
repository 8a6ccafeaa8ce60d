// Sorted lists of keys, or *runs*. A shader that ranks or sorts leaves a run for each workgroup,
// and those are then merged.
#pragma once

#include <cstddef>

#include "backends/vulkan/commands.h"
#include "compute/operations.h"

namespace nearfield::vulkan {

/// How many lists each query has, and how long they are.
struct RunShape {
  std::size_t lists = 0;
  std::size_t size = 0;

  /// The scratch for one query's lists, and for merging them into the best k.
  [[nodiscard]] std::size_t bytes_to_merge(std::size_t k) const;
};

/// The runs that sorting `cols` keys starts with.
[[nodiscard]] RunShape tiles_of(std::size_t cols);

/// How many queries to take at once if each needs `bytes_each` of scratch: at least one.
[[nodiscard]] std::size_t queries_per_part(const Commands& commands,
                                           const compute::Workspace& workspace, std::size_t queries,
                                           std::size_t bytes_each);

[[nodiscard]] RunsView allocate_runs(Commands& commands, compute::Workspace& workspace,
                                     std::size_t queries, RunShape shape);

/// Returns one list for each query that is wanted, with its best k keys or fewer.
[[nodiscard]] RunsView merge(Commands& commands, compute::Workspace& workspace, RunsView runs,
                             const QueriesView& queries, std::size_t k);

/// Sorts each row of a matrix of keys, greatest first.
[[nodiscard]] RunsView sort(Commands& commands, compute::Workspace& workspace, Address keys,
                            std::size_t rows, std::size_t cols);

/// Writes results from one list for each query, which may be empty.
void publish(Commands& commands, const RunsView& runs, const QueriesView& queries,
             const compute::Results& results, bool lower_is_better);

}  // namespace nearfield::vulkan

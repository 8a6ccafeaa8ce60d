// Groups a search's results by the values of a key.
#pragma once

#include <cstddef>
#include <functional>

#include <string>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {

struct ResultGroup {
  std::string value{};  ///< As JSON, spelt as in the first record that was found with it.
  std::vector<ScoredRow> rows{};
};

/// A batch of queries that can be run again, with narrower filters.
struct GroupedSearch {
  Selection all{};  ///< The whole batch, with its filters.
  /// As Ranker::run.
  std::function<std::vector<Ranked>(const Selection&, std::size_t depth)> run{};
  bool has_distances = false;
  bool is_fused = false;
  bool has_inner_queries = false;
};

/// The `count` best groups after the first `offset`, each with its best `group_size` rows.
struct GroupPage {
  std::size_t offset = 0;
  std::size_t count = 0;
  std::size_t group_size = 1;
};

/// Each query's page of groups. A record is in one for each value that it has at any of `keys`,
/// which name values of different types.
[[nodiscard]] std::vector<std::vector<ResultGroup>> find_groups(const RecordStore& records,
                                                                const GroupedSearch& search,
                                                                const Strings& keys,
                                                                const GroupPage& page,
                                                                Cancellation& cancellation);

/// As `find_groups`, for k groups of `options.group_by`.
[[nodiscard]] std::vector<std::vector<ResultGroup>> best_groups(const State& state, Ranker& ranker,
                                                                std::size_t k,
                                                                const QueryOptions& options,
                                                                Cancellation& cancellation);

}  // namespace nearfield::collection

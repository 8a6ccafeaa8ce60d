// Groups a search's results by the values of a key.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {

struct ResultGroup {
  std::string value{};  ///< As JSON, spelt as in the first record that was found with it.
  std::vector<ScoredRow> rows{};
};

/// For each query, the k best groups of `options.group_by` after the first `options.offset`, each
/// with its best `options.group_size` rows.
[[nodiscard]] std::vector<std::vector<ResultGroup>> best_groups(const State& state, Ranker& ranker,
                                                                std::size_t k,
                                                                const QueryOptions& options,
                                                                Cancellation& cancellation);

}  // namespace nearfield::collection

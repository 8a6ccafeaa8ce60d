// A *compound* search is more than one search of one field: it has queries inside its query, pages,
// groups or diversity.
#pragma once

#include <cstddef>

#include "collection/search/field_search.h"

namespace nearfield::collection {

[[nodiscard]] Ranking rank_compound(const State& state, const Query& query, std::size_t k,
                                    const QueryOptions& options, Cancellation& cancellation);

/// As `rank_compound`, padded to k results for each query. It takes no `group_by`.
[[nodiscard]] Neighbors find_compound(const State& state, const Query& query, std::size_t k,
                                      const QueryOptions& options, Cancellation& cancellation);

}  // namespace nearfield::collection
